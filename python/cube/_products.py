"""The products of models: quantized, scaled, grouped and gated ones, and convolution."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from ._dtypes import name_of
from ._operations import is_traced, native
from ._quantized import Packed, Scaled, packing_of, tensors_of


def _result_type(operands: Sequence[Any], dtype: object, is_bare: bool) -> str:
    if dtype is not None:
        return name_of(dtype)
    own = name_of(getattr(tensors_of(operands[0])[0], "dtype", None))
    if own == "int8" and is_bare and not any(isinstance(one, Scaled) for one in operands):
        return "int32"
    return own if own in ("float32", "float16") else "bfloat16"


def _packing(parts: Sequence[Any]) -> tuple[int, int, int, bool, bool] | None:
    first, last = (
        packing_of(part.format, part.dtype) if isinstance(part, Packed) else None
        for part in (parts[0], parts[-1])
    )
    if first != last or tuple(parts[0].shape) != tuple(parts[-1].shape):
        raise ValueError("linear(): a pair of 'weights' must have one shape and one format")
    return first


def linear(
    x: Any,
    weights: Any,
    bias: Any = None,
    *,
    activation: str | None = None,
    out: Any = None,
    dtype: object = None,
    offsets: Any = None,
    gather: Any = None,
    fast_accumulation: bool = False,
    batch_invariant: bool = False,
    few_kernels: bool = False,
) -> Any:
    """`activation(x @ weights.T + bias)`, where `x` is [..., k] and the weights are [n, k].

    x: float32, float16, bfloat16, fp8 or int8, or a `Scaled` of [m, k].
    weights: the same, or `Packed`. A pair `(gate, up)` gives `activation(x @ gate.T) * (x @ up.T)`.
    activation: "relu", "gelu", "gelu_tanh" or "silu". For a pair it is "silu" by default.
    dtype: of the result. By default that of `x`, or bfloat16 for numbers of one byte, or int32
        where those are bare sums of int8.
    offsets: int32 of [groups + 1], with weights of [groups, n, k]. Group `i` has the rows from
        `offsets[i]` up to `offsets[i + 1]`, and others are not written. `bias` may be [groups, n].
    gather: int32. Row `i` of the product is then row `gather[i]` of `x`.
    fast_accumulation: gives up digits of fp8's sums for speed.
    batch_invariant: makes a row's bits the same however many rows come with it.
    few_kernels: takes one of three plans, by the number of rows.
    """
    parts = list(weights) if isinstance(weights, tuple | list) else [weights]
    if isinstance(x, Packed) or not hasattr(x, "shape"):
        raise TypeError("linear(): 'x' must be a tensor or a cube.Scaled")
    if len(parts) not in (1, 2) or not all(hasattr(part, "shape") for part in parts):
        raise TypeError("linear(): 'weights' must be a tensor, a Scaled, a Packed, or two of them")
    if out is not None and dtype is None:
        dtype = getattr(out, "dtype", None)
    activation = activation or ("silu" if len(parts) == 2 else "none")
    name = _result_type([x, *parts], dtype, bias is None and activation == "none")
    outer = tuple(x.shape[:-1])
    is_flattened = len(outer) != 1 and out is None and gather is None and hasattr(x, "reshape")
    rows = tensors_of(x.reshape(-1, x.shape[-1]) if is_flattened else x)
    stored = [tensors_of(part) for part in parts]
    operands = (rows, stored, _packing(parts), tuple(parts[0].shape))
    rest = ((bias, activation, name), offsets, gather)
    options = (fast_accumulation, batch_invariant, few_kernels)
    if is_traced(*rows, *stored[0], *stored[-1], bias, out):
        from . import _torch_products

        result = _torch_products.traced_linear(*operands, out, *rest, list(options))
    else:
        result = native("products")["linear"](*operands, out, *rest, *options)
        if hasattr(out, "requires_grad"):
            sys.modules["torch"].autograd.graph.increment_version(out)
    if out is not None:
        return out
    return result.reshape(*outer, result.shape[-1]) if is_flattened else result


def convolve(
    images: Any,
    filters: Any,
    bias: Any = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    *,
    padding_after: int | Sequence[int] | None = None,
    channels_first: bool = False,
    activation: str | None = None,
    dtype: object = None,
) -> Any:
    """A convolution along 1 to 3 axes, as models mean it: the filters are not flipped.

    The images are [batch, axes..., channels], and the filters [filters, axes..., channels of a
    group]. With `channels_first`, the channels are axis 1 of both and of the result, as in PyTorch.
    They lie last in the result's memory either way, and that is the fastest for the operands too.

    `padding_after` is for zeros after each axis that differ from those before it. The types,
    `bias`, `activation` and `dtype` are as for `linear`.
    """
    strides, before, dilations, after = (
        list(one) if isinstance(one, Sequence) else [one]
        for one in (stride, padding, dilation, padding if padding_after is None else padding_after)
    )
    convolution = (strides, before, dilations, groups, after, channels_first)
    name = _result_type([images], dtype, bias is None and activation is None)
    finish = (bias, activation or "none", name)
    if is_traced(images, filters, bias):
        from . import _torch_products

        return _torch_products.convolve(images, filters, *convolution, *finish)
    return native("products")["convolve"](images, filters, convolution, finish)
