"""The library's operations. Their C++ is in python/operations/, and comes built."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from ._description import ROOT, NativeLibrary
from ._dtypes import name_of

Tensor = TypeVar("Tensor")


@functools.cache
def native(library: str) -> dict[str, Callable[..., Any]]:
    built = NativeLibrary(ROOT / "lib/operations" / f"{library}.so")
    return {one.name: built.bind(one) for one in built.declarations}


def is_traced(*tensors: object) -> bool:
    """Whether PyTorch must see the call as an operation: to compile it, or for its gradient."""
    torch = sys.modules.get("torch")
    if torch is None:
        return False
    must = False
    for tensor in tensors:
        if not isinstance(tensor, torch.Tensor):
            continue
        if torch.compiler.is_compiling():
            return True
        if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
            raise NotImplementedError("Cube's operations have no forward-mode derivatives")
        must |= tensor.requires_grad and torch.is_grad_enabled()
        must |= type(tensor) not in (torch.Tensor, torch.nn.Parameter)
        must |= torch._C._are_functorch_transforms_active()
    return must


def matmul(
    a: Tensor,
    b: Tensor,
    *,
    out: Tensor | None = None,
    dtype: object = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    allow_tf32: bool = False,
    fast_accumulation: bool = False,
    tune: bool = False,
    batch_invariant: bool = False,
    few_kernels: bool = False,
) -> Tensor:
    """`alpha * a @ b + beta * out`, added up in float32. Shapes are as for `numpy.matmul`.

    Both hold float32, float16, bfloat16 or fp8, with any strides. The result has their type, or
    bfloat16 for fp8, unless `dtype` or `out` names another of those.

    `allow_tf32` and `fast_accumulation` (for fp8) give up digits for speed on a GPU. `tune` times
    plans once for problems like this one, and keeps the fastest on disk. `batch_invariant` makes a
    row's bits the same however many rows come with it. `few_kernels` takes one of three plans.
    """
    name = None if dtype is None else name_of(dtype)
    options = (allow_tf32, fast_accumulation, tune, batch_invariant, few_kernels)
    result: Tensor
    if is_traced(a, b, out):
        from . import _torch_operations

        result = _torch_operations.traced_matmul(a, b, out, name, alpha, beta, *options)
    else:
        result = native("matmul")["matmul"](a, b, out, name, alpha, beta, *options)
        if hasattr(out, "requires_grad"):
            sys.modules["torch"].autograd.graph.increment_version(out)
    return result if out is None else out


def _reduce(name: str, x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    result: Tensor
    if is_traced(x):
        from . import _torch_operations

        result = _torch_operations.reduce(x, name, axis, keepdims)
    else:
        result = native("reductions")[name](x, axis, keepdims)
    return result


def sum(x: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The sum along `axis`, or of all. Integers give int64, but for uint64 itself."""
    return _reduce("sum", x, axis, keepdims)


def product(x: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The product along `axis`, or of all. Its type is that of `sum`."""
    return _reduce("product", x, axis, keepdims)


def mean(x: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The mean along `axis`, or of all. Integers give float64."""
    return _reduce("mean", x, axis, keepdims)


def min(x: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The least along `axis`, or of all. It is NaN if any is."""
    return _reduce("min", x, axis, keepdims)


def max(x: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The greatest along `axis`, or of all. It is NaN if any is."""
    return _reduce("max", x, axis, keepdims)


def argmin(x: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The int64 index of the first NaN or else the first least. Over all axes it is row-major."""
    return _reduce("argmin", x, axis, keepdims)


def argmax(x: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The int64 index of the first NaN or else the first greatest. Over all axes it is row-major."""
    return _reduce("argmax", x, axis, keepdims)


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """The softmax of floats along `axis`. It is fastest along one whose numbers are adjacent."""
    result: Tensor
    if is_traced(x):
        from . import _torch_operations

        result = _torch_operations.softmax(x, axis)
    else:
        result = native("softmax")["softmax"](x, axis)
    return result
