"""Times the Python package against PyTorch, and its cost for each call against Triton's."""

import argparse
import importlib
from functools import partial

import contests
import cube
import torch

ADD = """
[[cube::kernel]] void add(const cube::Array<float>& a, const cube::Array<float>& b,
                          cube::Array<float>& out) {
  const std::size_t i = cube::absolute_pos();
  if (i < out.len()) out[i] = a[i] + b[i];
}
"""


def call(bench: contests.Contests, options: argparse.Namespace) -> None:
    module = contests.module(options, ADD)
    a, b, out, other = (torch.randn(1024, device=bench.device) for _ in range(4))

    def ours() -> None:
        module.add[4, 256](a, b, out)

    def with_triton() -> None:
        triton_add[(4,)](a, b, other, 1024, BLOCK=256)

    peer = "Triton" if bench.is_on_gpu else "PyTorch"
    theirs: contests.Work = partial(torch.add, a, b, out=other)
    if bench.is_on_gpu:
        triton_add, theirs = importlib.import_module("triton_add").add, with_triton
    ours()
    theirs()
    torch.testing.assert_close(out, other)
    bench.run_on_host("python/call", peer, ours, theirs)


def matmul(bench: contests.Contests, options: argparse.Namespace) -> None:
    for m, n, k in options.product or [(4096, 4096, 4096), (16, 4096, 4096)]:
        a, b = (torch.randn(rows, k, device=bench.device).to(options.dtype) for rows in (m, n))
        ours, theirs = partial(cube.matmul, a, b.T), partial(torch.matmul, a, b.T)
        bench.run(
            f"python/matmul/{m}x{n}x{k}", "PyTorch", ours, theirs, rtol=0.02, atol=k**0.5 / 50
        )


def rows(bench: contests.Contests, options: argparse.Namespace) -> None:
    for shape in options.shape or [(8192, 8192)]:
        x = torch.randn(shape, device=bench.device).to(options.dtype)
        for name, atol in {"sum": 0.5, "argmax": 0, "softmax": 1e-6}.items():
            ours, theirs = (partial(getattr(library, name), x, -1) for library in (cube, torch))
            label = f"python/{name}/{'x'.join(map(str, shape))}"
            bench.run(label, "PyTorch", ours, theirs, rtol=0.02 * (atol > 0), atol=atol)


def main() -> None:
    groups = {"call": call, "matmul": matmul, "rows": rows}
    parser = contests.parser(__doc__)
    parser.add_argument("--group", choices=groups)
    parser.add_argument("--product", type=contests.shape, action="append", metavar="MxNxK")
    parser.add_argument("--shape", type=contests.shape, action="append", help="for the rows")
    parser.add_argument("--dtype", choices=["bfloat16", "float16", "float32"], default="bfloat16")
    options = parser.parse_args()
    options.dtype = getattr(torch, options.dtype)
    bench = contests.Contests(options)
    torch.manual_seed(1)
    for name, run in groups.items():
        if options.group in (None, name):
            run(bench, options)


if __name__ == "__main__":
    main()
