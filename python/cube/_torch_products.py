"""The products as PyTorch's own operations, for `torch.compile`. They have no gradients."""

from typing import Any

import torch
from torch import Tensor

from ._operations import native
from ._quantized import BLOCKS

_FINISH = "Tensor? bias, str activation, str dtype"


@torch.library.custom_op(
    "cube::linear",
    mutates_args=(),
    schema=f"(Tensor?[] x, Tensor?[] weights, SymInt[] packing, SymInt[] shape, {_FINISH},"
    " Tensor? offsets, Tensor? gather, bool[] options) -> Tensor",
)
def _linear(x: Any, weights: Any, packing: Any, shape: Any, *rest: Any) -> Any:
    *finish, offsets, gather, options = rest
    parts = [weights[i : i + len(x)] for i in range(0, len(weights), len(x))]
    packing = (*packing[:3], *map(bool, packing[3:])) if packing else None
    return native("products")["linear"](
        x, parts, packing, shape, None, finish, offsets, gather, *options
    )


@_linear.register_fake
def _(x: Any, weights: Any, packing: Any, shape: Any, *rest: Any) -> Any:
    _, _, dtype, _, gather, _ = rest
    rows = x[0].shape[0] if gather is None else gather.numel()
    return x[0].new_empty((rows, shape[-2]), dtype=getattr(torch, dtype))


def traced_linear(
    x: Any, parts: Any, packing: Any, shape: Any, out: Any, finish: Any, offsets: Any, *rest: Any
) -> Any:
    weights = [tensor for part in parts for tensor in part]
    numbers = [int(number) for number in packing or ()]
    result = _linear(x, weights, numbers, list(shape), *finish, offsets, *rest)
    if out is None:
        return result
    if offsets is not None:
        rows = torch.arange(out.shape[0], device=out.device)[:, None]
        result = torch.where((rows >= offsets[0]) & (rows < offsets[-1]), result, out)
    return out.copy_(result)


@torch.library.custom_op(
    "cube::convolve",
    mutates_args=(),
    schema="(Tensor images, Tensor filters, SymInt[] stride, SymInt[] padding, SymInt[] dilation,"
    f" SymInt groups, SymInt[] padding_after, bool channels_first, {_FINISH}) -> Tensor",
)
def convolve(images: Tensor, filters: Tensor, *rest: Any) -> Any:
    return native("products")["convolve"](images, filters, rest[:-3], rest[-3:])


@convolve.register_fake
def _(images: Tensor, filters: Tensor, *rest: Any) -> Tensor:
    stride, before, dilation, _, after, channels_first, _, _, dtype = rest
    axes = slice(2, None) if channels_first else slice(1, -1)
    extents = []
    for i, (extent, taps) in enumerate(zip(images.shape[axes], filters.shape[axes], strict=True)):
        step, first, gap, last = (one[i % len(one)] for one in (stride, before, dilation, after))
        extents.append((extent + first + last - gap * (taps - 1) - 1) // step + 1)
    shape = (images.shape[0], *extents, filters.shape[0])
    result = images.new_empty(shape, dtype=getattr(torch, dtype))
    return result.movedim(-1, 1) if channels_first else result


@torch.library.custom_op("cube::scale", mutates_args=())
def scale(numbers: Tensor, dtype: str, block: int) -> tuple[Tensor, Tensor]:
    values, scales = native("quantize")["scale"](numbers, dtype, block)
    return values, scales


@scale.register_fake
def _(numbers: Tensor, dtype: str, block: int) -> tuple[Tensor, Tensor]:
    *outer, rows, columns = numbers.shape
    name = BLOCKS[block]
    down = {"tensor": 1, "128x128": (rows + 127) // 128}.get(name, rows)
    across = (columns + 127) // 128 if name.endswith("x128") else 1
    scales = numbers.new_empty((*outer, down, across), dtype=torch.float32)
    return numbers.new_empty(numbers.shape, dtype=getattr(torch, dtype)), scales
