"""The products of models: quantized, scaled, grouped and gated ones, and convolution."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from ._dtypes import name_of
from ._operations import is_traced, native
from ._quantized import Packed, Scaled, packing_of, tensors_of

_RESULTS = ("float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int32")
_NUMBERS = (*_RESULTS[:-1], "int8")
_ACTIVATIONS = (None, "relu", "gelu", "gelu_tanh", "silu")


def _type_of(operand: Any) -> str:
    if isinstance(operand, Packed):
        return operand.dtype
    return name_of(getattr(tensors_of(operand)[0], "dtype", type(operand)))


def _finish(
    function: str, operands: Sequence[Any], bias: Any, activation: str | None, dtype: object
) -> tuple[Any, str, str]:
    """The fields of the C++ `Finish`."""
    own, *others = (_type_of(operand) for operand in operands)
    if own not in _NUMBERS:
        raise TypeError(f"{function}() takes {', '.join(_NUMBERS)}, and not {own}")
    for other, operand in zip(others, operands[1:], strict=True):
        if other != own:
            how = "were packed for" if isinstance(operand, Packed) else "hold"
            raise TypeError(f"{function}(): the input holds {own}, and the weights {how} {other}")
    if activation not in _ACTIVATIONS:
        raise ValueError(f"{function}(): 'activation' is {activation!r}, not in {_ACTIVATIONS}")
    has_scales = any(isinstance(operand, Scaled) for operand in operands)
    if dtype is not None:
        result = name_of(dtype)
    elif own == "int8" and bias is None and activation is None and not has_scales:
        result = "int32"
    else:
        result = own if own in ("float32", "float16") else "bfloat16"
    if result not in _RESULTS:
        raise TypeError(f"{function}() gives {', '.join(_RESULTS)}, and not {result}")
    return bias, activation or "none", result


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
    constant_weights: bool = False,
) -> Any:
    """`activation(x @ weights.T + bias)`, where `x` is [..., k] and the weights are [n, k].

    x: float32, float16, bfloat16, fp8 or int8, or a `Scaled` of [m, k].
    weights: the same, or `Packed`. A pair `(gate, up)` gives `activation(x @ gate.T) * (x @ up.T)`.
    activation: "relu", "gelu", "gelu_tanh" or "silu". For a pair it is "silu" by default, and
        there is no `bias`.
    dtype: of the result. By default that of `x`, or bfloat16 for numbers of one byte, or int32
        where those are bare sums of int8.
    offsets: int32 of [groups + 1], with weights of [groups, n, k]. Group `i` has the rows from
        `offsets[i]` up to `offsets[i + 1]`, and others are not written. `bias` may be [groups, n].
    gather: int32. Row `i` of the product is then row `gather[i]` of `x`.
    fast_accumulation: gives up digits of fp8's sums for speed.
    batch_invariant: makes a row's bits the same however many rows come with it.
    few_kernels: takes one of three plans, by the number of rows.
    constant_weights: promises that nothing still queued writes the weights, so that one or two
        rows' product may fetch them while the launches before it run.
    """
    parts = list(weights) if isinstance(weights, tuple | list) else [weights]
    if isinstance(x, Packed) or len(getattr(x, "shape", ())) == 0:
        raise TypeError("linear(): 'x' must be a tensor of [..., k] or a cube.Scaled")
    if len(parts) not in (1, 2) or not all(hasattr(part, "shape") for part in parts):
        raise TypeError("linear(): 'weights' must be a tensor, a Scaled, a Packed, or two of them")
    if out is not None and dtype is None:
        dtype = getattr(out, "dtype", None)
    packing = _packing(parts)
    activation = activation or ("silu" if len(parts) == 2 else None)
    finish = _finish("linear", [x, *parts], bias, activation, dtype)
    outer = tuple(x.shape[:-1])
    is_flattened = len(outer) != 1 and out is None and gather is None and hasattr(x, "reshape")
    rows = tensors_of(x.reshape(-1, x.shape[-1]) if is_flattened else x)
    stored = [tensors_of(part) for part in parts]
    operands = (rows, stored, packing, tuple(parts[0].shape))
    rest = (finish, offsets, gather)
    options = (fast_accumulation, batch_invariant, few_kernels, constant_weights)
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
    if min([*strides, *before, *dilations, *after, groups]) < 0:
        raise ValueError("convolve(): no stride, padding, dilation or groups may be negative")
    finish = _finish("convolve", [images, filters], bias, activation, dtype)
    if is_traced(images, filters, bias):
        from . import _torch_products

        return _torch_products.convolve(images, filters, *convolution, *finish)
    return native("products")["convolve"](images, filters, convolution, finish)
