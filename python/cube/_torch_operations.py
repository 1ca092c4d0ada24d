"""The library's operations as PyTorch's own, for `torch.compile` and for gradients."""

from typing import Any

import torch
from torch import Tensor

from . import _operations
from ._dtypes import name_of
from ._operations import native


def _product_type(a: Tensor, dtype: str | None) -> torch.dtype:
    default = torch.bfloat16 if a.dtype.itemsize == 1 else a.dtype
    return default if dtype is None else getattr(torch, dtype)


@torch.library.custom_op("cube::matmul", mutates_args=())
def matmul(a: Tensor, b: Tensor, dtype: str | None, alpha: float, options: list[bool]) -> Tensor:
    result: Tensor = native("matmul")["matmul"](a, b, None, dtype, alpha, 0, *options)
    return result


@matmul.register_fake
def _(a: Tensor, b: Tensor, dtype: str | None, *_: object) -> Tensor:
    shape = torch.matmul(a.float(), b.float()).shape
    return a.new_empty(shape, dtype=_product_type(a, dtype))


def _save_matmul(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, _, ctx.alpha, (ctx.allow_tf32, *_) = inputs
    ctx.save_for_backward(a, b)


def _matmul_gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b = ctx.saved_tensors
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    grad = grad.unsqueeze(-1) if b.ndim == 1 else grad
    grad = grad.unsqueeze(-2) if a.ndim == 1 else grad
    working = _product_type(a, None)

    def gradient(x: Tensor, y: Tensor, like: Tensor, operand: Tensor) -> Tensor:
        x, y = x.to(working), y.to(working)
        product = _operations.matmul(x, y, alpha=ctx.alpha, allow_tf32=ctx.allow_tf32)
        return product.sum_to_size(like.shape).reshape(operand.shape).to(operand.dtype)

    of_a = gradient(grad, right.mT, left, a) if ctx.needs_input_grad[0] else None
    of_b = gradient(left.mT, grad, right, b) if ctx.needs_input_grad[1] else None
    return of_a, of_b, None, None, None


matmul.register_autograd(_matmul_gradients, setup_context=_save_matmul)


def traced_matmul(
    a: Any, b: Any, out: Any, dtype: str | None, alpha: float, beta: float, *options: bool
) -> Any:
    for name, value in (("a", a), ("b", b), ("out", a if out is None else out)):
        if not isinstance(value, Tensor):
            raise TypeError(f"matmul(): '{name}' must be PyTorch's, as PyTorch follows this call")
    if out is None:
        if beta != 0:
            raise ValueError("matmul(): 'beta' needs an 'out'")
        return matmul(a, b, dtype, alpha, list(options))
    if beta == 0:
        return out.copy_(matmul(a, b, name_of(out.dtype), alpha, list(options)))
    return out.copy_(matmul(a, b, "float32", alpha, list(options)) + beta * out.float())


@torch.library.custom_op("cube::reduce", mutates_args=())
def reduce(x: Tensor, name: str, axis: int | None, keepdims: bool) -> Tensor:
    result: Tensor = native("reductions")[name](x, axis, keepdims)
    return result


@reduce.register_fake
def _(x: Tensor, name: str, axis: int | None, keepdims: bool) -> Tensor:
    dtype = x.dtype
    if name in ("argmin", "argmax"):
        dtype = torch.int64
    elif name == "mean" and not dtype.is_floating_point:
        dtype = torch.float64
    elif name in ("sum", "product") and not dtype.is_floating_point and dtype != torch.uint64:
        dtype = torch.int64
    return x.new_empty(x.float().sum(axis, keepdim=keepdims).shape, dtype=dtype)


def _save_reduction(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.operation, ctx.axis, ctx.keepdims = inputs
    ctx.shape = x.shape
    if ctx.operation not in ("sum", "mean"):
        ctx.save_for_backward(x, output)


def _product_of_the_others(x: Tensor, axis: int | None) -> Tensor:
    zeros = x == 0
    rest = _operations.product(x.masked_fill(zeros, 1), axis, keepdims=True)
    other_zeros = zeros.sum(axis, keepdim=True) - zeros.long()
    return (rest / x.masked_fill(zeros, 1)).masked_fill(other_zeros > 0, 0)


def _reduction_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    def spread(reduced: Tensor) -> Tensor:
        keeps = ctx.keepdims or ctx.axis is None
        return (reduced if keeps else reduced.unsqueeze(ctx.axis)).expand(ctx.shape)

    grad = spread(grad)
    if ctx.operation == "mean":
        grad = grad / (grad.numel() if ctx.axis is None else ctx.shape[ctx.axis])
    elif ctx.operation == "product":
        grad = grad * _product_of_the_others(ctx.saved_tensors[0], ctx.axis)
    elif ctx.operation != "sum":
        x, extreme = ctx.saved_tensors
        ties = x == spread(extreme)
        grad = grad * ties / ties.sum(ctx.axis, keepdim=True)
    return grad, None, None, None


reduce.register_autograd(_reduction_gradient, setup_context=_save_reduction)


@torch.library.custom_op("cube::softmax", mutates_args=())
def softmax(x: Tensor, axis: int) -> Tensor:
    result: Tensor = native("softmax")["softmax"](x, axis)
    return result


@softmax.register_fake
def _(x: Tensor, axis: int) -> Tensor:
    return x.new_empty(x.shape)


def _save_softmax(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.axis = inputs[1]
    ctx.save_for_backward(output)


def _softmax_gradient(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
    (y,) = ctx.saved_tensors
    return y * (grad - _operations.sum(grad * y, ctx.axis, keepdims=True)), None


softmax.register_autograd(_softmax_gradient, setup_context=_save_softmax)
