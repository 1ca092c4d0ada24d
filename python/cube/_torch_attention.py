"""Attention as PyTorch's own operation, for `torch.compile` and for gradients."""

from typing import Any

import torch
from torch import Tensor

from ._attention import NUMBERS, TENSORS
from ._operations import native

_VARIANT = ", ".join(f"Tensor? {name}" for name in TENSORS) + (
    ", bool is_causal, float? scale, SymInt? before, SymInt? after, float? soft_cap"
    ", float key_scale, float value_scale, bool repeatable"
)
_INPUTS = "Tensor query, Tensor key, Tensor value"
_SINKS = TENSORS.index("sinks")


@torch.library.custom_op(
    "cube::attention", mutates_args=(), schema=f"({_INPUTS}, {_VARIANT}) -> (Tensor, Tensor)"
)
def _forward(query: Tensor, key: Tensor, value: Tensor, *variant: Any) -> Any:
    return native("attention")["forward"](query, key, value, True, variant)


@_forward.register_fake
def _(query: Tensor, key: Tensor, value: Tensor, *variant: Any) -> tuple[Tensor, Tensor]:
    rows = query.shape[:-1]
    return query.new_empty((*rows, value.shape[-1])), query.new_empty(rows, dtype=torch.float32)


@torch.library.custom_op(
    "cube::attention_backward",
    mutates_args=(),
    schema=f"({_INPUTS}, Tensor out, Tensor sums, Tensor of_out, Tensor? of_sums, {_VARIANT})"
    " -> (Tensor, Tensor, Tensor, Tensor)",
)
def _backward(*arguments: Any) -> Any:
    return native("attention")["backward"](*arguments[:7], arguments[7:])


@_backward.register_fake
def _(*arguments: Any) -> tuple[Tensor, ...]:
    sinks = arguments[7 + _SINKS]
    of_sinks = arguments[4].new_empty(0 if sinks is None else sinks.numel())
    return *(tensor.new_empty(tensor.shape) for tensor in arguments[:3]), of_sinks


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.numbers = inputs[-len(NUMBERS) :]
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs[:3], *output, *inputs[3 : -len(NUMBERS)])


def _gradients(ctx: Any, of_out: Tensor | None, of_sums: Tensor | None) -> tuple[Any, ...]:
    query, key, value, out, sums, *tensors = ctx.saved_tensors
    for name, is_needed in zip(TENSORS, ctx.needs_input_grad[3:], strict=False):
        if is_needed and name != "sinks":
            raise NotImplementedError(f"attention() has no gradient for '{name}'")
    of_out = torch.zeros_like(out) if of_out is None else of_out
    *found, of_sinks = _backward(
        query, key, value, out, sums, of_out, of_sums, *tensors, *ctx.numbers
    )
    found += [None] * (len(TENSORS) + len(NUMBERS))
    if tensors[_SINKS] is not None:
        found[3 + _SINKS] = of_sinks.reshape(tensors[_SINKS].shape)
    return tuple(found)


_forward.register_autograd(_gradients, setup_context=_save)


def traced(
    query: Tensor, key: Tensor, value: Tensor, tensors: tuple[Any, ...], numbers: tuple[Any, ...]
) -> Any:
    """The axes before the heads broadcast, and become one."""
    mask, *others = tensors
    is_dense = all(tensor is None for tensor in tensors[TENSORS.index("query_offsets") :])
    if not is_dense or max(query.ndim, key.ndim, value.ndim) < 4:
        return _forward(query, key, value, *tensors, *numbers)
    batch = torch.broadcast_shapes(query.shape[:-3], key.shape[:-3], value.shape[:-3])

    def flat(tensor: Tensor) -> Tensor:
        tensor = tensor[(None,) * max(3 - tensor.ndim, 0)]
        return tensor.expand(*batch, -1, -1, -1).flatten(0, -4)

    mask = flat(mask) if mask is not None and len(batch) > 1 else mask
    results = _forward(flat(query), flat(key), flat(value), mask, *others, *numbers)
    return tuple(result.unflatten(0, batch) for result in results)
