"""Times quantized, grouped and gated products, and convolution, against PyTorch's."""

import argparse
import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import contests
import cube
import torch
from torch import Tensor

LAYER = (14336, 4096)
INT4_ROWS = {"few": (1, 4, 16), "some": (64, 128), "many": (512, 4096)}
# Experts, rows, n and k.
MIXTURES = [
    (8, 256, 14336, 4096),
    (8, 8192, 14336, 4096),
    (64, 256, 2048, 2048),
    (64, 32768, 2048, 2048),
]
# Images, side, channels, filters, taps and stride.
CONVOLUTIONS = [
    (128, 56, 64, 64, 3, 1),
    (128, 14, 256, 256, 3, 1),
    (128, 56, 128, 128, 3, 2),
    (8, 64, 320, 320, 3, 1),
]
STEM = (128, 224, 3, 64, 7, 2)
CLOSE = {"rtol": 0.02, "atol": 0.03}
BYTES_PAST_THE_CACHE = 160 << 20


def normal(*shape: int, terms: int = 1) -> Tensor:
    """A sum of `terms` products with them is of the order of 1."""
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16) * terms**-0.5


def in_turn(work: Callable[[Any], object], make: Callable[[], Any], size: int) -> contests.Work:
    """Each call gets another copy of the same weights."""
    copies = itertools.cycle([make() for _ in range(BYTES_PAST_THE_CACHE // size + 1)])
    return lambda: work(next(copies))


def name_of(*numbers: int) -> str:
    return "x".join(map(str, numbers))


def bare(x: Tensor, weights: Tensor) -> contests.Work:
    return in_turn(partial(torch.nn.functional.linear, x), weights.clone, weights.nbytes)


def int4(bench: contests.Contests, options: argparse.Namespace) -> None:
    n, k = options.layer
    pack = partial(cube.quantize, normal(n, k, terms=k), cube.Format("int4"))
    weights = cube.dequantize(pack())
    for group, counts in INT4_ROWS.items():
        for m in counts:
            x = normal(m, k)
            ours = in_turn(partial(cube.linear, x), pack, n * k // 2)
            name = f"products/int4/{group}/{name_of(m, n, k)}"
            bench.run(name, "cuBLAS's bf16", ours, bare(x, weights), **CLOSE)


def scaled_mm(x: cube.Scaled, x_scales: Tensor, weights: cube.Scaled) -> Tensor:
    return torch._scaled_mm(
        x.values, weights.values.T, x_scales, weights.scales.T, out_dtype=torch.bfloat16
    )


def fp8(bench: contests.Contests, options: argparse.Namespace) -> None:
    n, k = options.layer
    numbers = normal(n, k, terms=k)
    blocks = {"tensor": ("tensor", "tensor"), "row": ("row", "row"), "block": ("1x128", "128x128")}
    for (name, (of_x, of_weights)), m in itertools.product(blocks.items(), (16, 4096)):
        x = cube.quantize(normal(m, k), torch.float8_e4m3fn, block=of_x)
        make = partial(cube.quantize, numbers, torch.float8_e4m3fn, block=of_weights)
        by_columns = x.scales.T.contiguous().T if name == "block" else x.scales
        ours, theirs = (
            in_turn(work, make, n * k)
            for work in (partial(cube.linear, x), partial(scaled_mm, x, by_columns))
        )
        bench.run(f"products/fp8/{name}/{name_of(m, n, k)}", "_scaled_mm", ours, theirs, **CLOSE)


def int8(bench: contests.Contests, options: argparse.Namespace) -> None:
    n, k = options.layer
    x, weights = ((normal(rows, k) * 30).to(torch.int8) for rows in (4096, n))
    ours = in_turn(partial(cube.linear, x), weights.clone, n * k)
    theirs = in_turn(lambda copy: torch._int_mm(x, copy.T), weights.clone, n * k)
    bench.run(f"products/int8/{name_of(4096, n, k)}", "cuBLAS", ours, theirs)


def grouped(bench: contests.Contests, options: argparse.Namespace) -> None:
    """Each row goes to an expert at random."""
    for experts, m, n, k in options.mixture or MIXTURES:
        x, weights = normal(m, k), normal(experts, n, k, terms=k)
        counts = torch.randint(experts, (m,), device="cuda").bincount(minlength=experts)
        offsets = torch.nn.functional.pad(counts.cumsum(0), (1, 0)).int()
        ours = partial(cube.linear, x, weights, offsets=offsets)
        theirs = partial(torch._grouped_mm, x, weights.mT, offsets[1:].clone())
        name = f"products/grouped/{name_of(experts, m, n, k)}"
        bench.run(name, "_grouped_mm", ours, theirs, **CLOSE)


def gated(bench: contests.Contests, options: argparse.Namespace) -> None:
    n, k = options.layer
    x, both = normal(4096, k), normal(2 * n, k, terms=k)
    ours = partial(cube.linear, x, both.chunk(2))
    theirs = partial(torch.nn.functional.linear, x, both)
    gate, up = theirs().float().chunk(2, 1)
    expected = (torch.nn.functional.silu(gate) * up).bfloat16()
    name = f"products/gated/{name_of(4096, n, k)}"
    bench.run(name, "the bare product", ours, theirs, expected=expected, **CLOSE)


def convolve(bench: contests.Contests, group: str, shape: Sequence[int]) -> None:
    batch, side, channels, count, taps, stride = shape
    images = normal(batch, side, side, channels).movedim(-1, 1)
    filters = normal(count, taps, taps, channels, terms=taps * taps * channels).movedim(-1, 1)
    arguments = (images, filters, None, stride, taps // 2)
    ours = partial(cube.convolve, *arguments, channels_first=True)
    theirs = partial(torch.conv2d, *arguments)
    bench.run(f"products/{group}/{name_of(*shape)}", "cuDNN", ours, theirs, **CLOSE)


def convolution(bench: contests.Contests, options: argparse.Namespace) -> None:
    for shape in options.convolution or CONVOLUTIONS:
        convolve(bench, "convolution", shape)


def stem(bench: contests.Contests, _: argparse.Namespace) -> None:
    convolve(bench, "stem", STEM)


def main() -> None:
    groups = {run.__name__: run for run in (int4, fp8, int8, grouped, gated, convolution, stem)}
    parser = contests.parser(__doc__)
    parser.add_argument("--group", choices=groups, action="append")
    parser.add_argument("--layer", type=contests.shape, default=LAYER, metavar="NxK")
    parser.add_argument("--mixture", type=contests.shape, action="append", metavar="EXPERTSxMxNxK")
    parser.add_argument(
        "--convolution",
        type=contests.shape,
        action="append",
        metavar="IMAGESxSIDExCHANNELSxFILTERSxTAPSxSTRIDE",
    )
    options = parser.parse_args()
    bench = contests.Contests(options)
    torch.manual_seed(1)
    torch.backends.cudnn.benchmark = True
    for name in options.group or groups:
        groups[name](bench, options)
        bench.print_mean(f"products/{name}/")


if __name__ == "__main__":
    main()
