"""Scans, sorts, selections, norms and random numbers. None has a gradient."""

from __future__ import annotations

import sys
from typing import Any

from ._operations import Tensor, native


def _call(library: str, name: str, *arguments: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch is None:
        return native(library)[name](*arguments)
    if torch.compiler.is_compiling():
        return torch.compiler.disable(_call)(library, name, *arguments)
    if torch.is_grad_enabled() and any(getattr(one, "requires_grad", False) for one in arguments):
        raise NotImplementedError("this operation has no gradient; use torch.no_grad() or detach()")
    return native(library)[name](*arguments)


def _change(library: str, name: str, out: Tensor, *arguments: Any) -> Tensor:
    _call(library, name, out, *arguments)
    if hasattr(out, "requires_grad"):
        sys.modules["torch"].autograd.graph.increment_version(out)
    return out


def scan(
    x: Any, op: str = "sum", axis: int = -1, *, exclusive: bool = False, offsets: Any = None
) -> Any:
    """The running "sum", "product", "min" or "max" along `axis`. It gives the same bits every time.

    Integers give int64, but for uint64 itself, and fp8 gives float32. With `offsets`, which rise,
    it starts anew at each of them.
    """
    return _call("scans", "scan", x, op, axis, exclusive, offsets)


def reduce_by_key(keys: Any, values: Any, op: str = "sum") -> Any:
    """`(keys, totals, count)`, of which the first `count` are those of each run of equal keys."""
    return _call("scans", "reduce_by_key", keys, values, op)


def sort(x: Any, axis: int = -1, *, descending: bool = False, offsets: Any = None) -> Any:
    """A stable sort, in which -0 equals 0 and NaN is above all. `offsets` are as for `scan`."""
    return _call("sorts", "sort", x, axis, descending, offsets)


def argsort(x: Any, axis: int = -1, *, descending: bool = False, offsets: Any = None) -> Any:
    """The int64 indices that `sort` takes its results from."""
    return _call("sorts", "argsort", x, axis, descending, offsets)


def top_k(x: Any, k: int, axis: int = -1, *, largest: bool = True) -> Any:
    """`(values, indices)` of the `k` largest along `axis`, in order. Ties go to the first."""
    return _call("sorts", "top_k", x, k, axis, largest)


def search_sorted(sorted: Any, x: Any, *, right: bool = False) -> Any:
    """For each of `x`, how many of `sorted` are below it, or with `right`, not above it."""
    return _call("sorts", "search_sorted", sorted, x, right)


def select(x: Any, mask: Any) -> Any:
    """`(items, count)`, where `items[:count]` is `x[mask]`. The count stays on the device."""
    return _call("selections", "select_where", x, mask, False)


def partition(x: Any, mask: Any) -> Any:
    """As `select`, and `items[count:]` is `x[~mask]`."""
    return _call("selections", "select_where", x, mask, True)


def unique(x: Any) -> Any:
    """As `select`, of the first of each run of neighbours that are equal to `sort`, as NaNs are."""
    return _call("selections", "unique", x)


def histogram(x: Any, bins: int, range: tuple[float, float] | None = None) -> Any:
    """The int64 counts of even bins, from `range[0]` up to but not including `range[1]`.

    Without a range, integers are their own bins. What falls in none is ignored.
    """
    return _call("selections", "histogram", x, bins, range)


def gather(x: Any, indices: Any, axis: int = 0) -> Any:
    """`numpy.take` for indices of one axis, and else `numpy.take_along_axis`. None is negative."""
    return _call("selections", "gather", x, indices, axis)


def scatter(out: Tensor, x: Any, indices: Any, axis: int = 0) -> Tensor:
    """Puts `x` where `gather(out, indices, axis)` reads. No two indices may lead to one place."""
    return _change("selections", "scatter", out, x, indices, axis)


def log_softmax(x: Any, axis: int = -1) -> Any:
    """The logarithm of `softmax`, with no overflow."""
    return _call("norms", "log_softmax", x, axis)


def rms_norm(x: Any, weight: Any, eps: float = 1e-6, *, residual: Any = None) -> Any:
    """Along the last axis. With a `residual`, it gives the norm of `x + residual`, and that sum."""
    results = _call("norms", "rms_norm", x, weight, eps, residual)
    return results[0] if residual is None else tuple(results)


def layer_norm(x: Any, weight: Any, bias: Any, eps: float = 1e-5, *, residual: Any = None) -> Any:
    """Along the last axis. A `residual` is as for `rms_norm`."""
    results = _call("norms", "layer_norm", x, weight, bias, eps, residual)
    return results[0] if residual is None else tuple(results)


def fill_uniform(out: Tensor, seed: int, low: float = 0, high: float = 1) -> Tensor:
    """Floats or integers from `low` up to but not including `high`, the same on every device."""
    return _change("random", "fill_uniform", out, seed, low, high)


def fill_normal(out: Tensor, seed: int, mean: float = 0, deviation: float = 1) -> Tensor:
    """Normally distributed floats, the same on every device."""
    return _change("random", "fill_normal", out, seed, mean, deviation)


def fill_bernoulli(out: Tensor, seed: int, probability: float = 0.5) -> Tensor:
    """True or 1 with that probability, the same on every device."""
    return _change("random", "fill_bernoulli", out, seed, probability)
