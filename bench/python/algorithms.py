"""Times top-k against PyTorch's. `cube-bench algorithms` has the rest, whose peer is CUB."""

from functools import partial

import contests
import cube
import torch


def main() -> None:
    parser = contests.parser(__doc__)
    parser.add_argument("--shape", type=contests.shape, action="append", metavar="ROWSxLENxK")
    options = parser.parse_args()
    bench = contests.Contests(options)
    torch.manual_seed(1)
    for rows, length, k in options.shape or [(1, 128_000, 50), (64, 128_000, 50)]:
        for dtype in ("float32", "bfloat16"):
            x = torch.randn(rows, length, device=bench.device).to(getattr(torch, dtype))
            # PyTorch's own top-k settles ties in no stated way.
            expected = [part[:, :k] for part in x.sort(descending=True, stable=True)]
            ours, theirs = partial(cube.top_k, x, k), partial(torch.topk, x, k)
            name = f"algorithms/top_k/{dtype}/{rows}x{length}x{k}"
            bench.run(name, "PyTorch", ours, theirs, expected=expected, rtol=0, atol=0)


if __name__ == "__main__":
    main()
