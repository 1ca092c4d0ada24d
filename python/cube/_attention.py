"""Attention, with the arguments of PyTorch's `scaled_dot_product_attention` and more."""

from __future__ import annotations

from typing import Any

from ._operations import is_traced, native

#: The tensors among the fields of `Variant` in attention.cpp, and then the rest.
TENSORS = (
    "attn_mask", "documents", "alibi", "sinks", "query_offsets", "key_offsets", "key_lengths", "page_table",
)  # fmt: skip
NUMBERS = (
    "is_causal", "scale", "before", "after", "soft_cap", "key_scale", "value_scale", "repeatable",
)  # fmt: skip


def attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    *,
    window: int | tuple[int | None, int | None] | None = None,
    documents: Any = None,
    alibi: Any = None,
    soft_cap: float | None = None,
    sinks: Any = None,
    query_offsets: Any = None,
    key_offsets: Any = None,
    key_lengths: Any = None,
    page_table: Any = None,
    key_scale: float = 1.0,
    value_scale: float = 1.0,
    return_lse: bool = False,
    repeatable: bool = False,
) -> Any:
    """`softmax(scale * query @ key.mT) @ value`, for [batch, heads, length, size] in 16 bits.

    The first arguments are PyTorch's. There is no dropout, and the heads of `key` may divide those
    of `query` whatever `enable_gqa` says. A query with no key to attend to gives zeros.

    is_causal: the first query stands at the first key, as in PyTorch. With offsets, lengths or
        pages, and for `window`, `documents` and `alibi`, the last query stands at the last key.
    window: how many keys before the query it sees, or `(before, after)`, where None is all.
    documents: int32 [keys] or [batch, keys]. A query sees the keys that have its own number.
    alibi: float32 slopes, one for each head.
    soft_cap: scores become `soft_cap * tanh(score / soft_cap)`, before `alibi` and `attn_mask`.
    sinks: one more float32 score for each head, which has no value.
    query_offsets, key_offsets: int32. That side is [rows, heads, size], and sequence `i` has the
        rows from `offsets[i]` up to `offsets[i + 1]`.
    key_lengths: int32, how many keys of each sequence count.
    page_table: int32 [batch, pages]. `key` and `value` are then [pages, heads, page size, size].
    key_scale, value_scale: what those are multiplied by. They may hold fp8.
    return_lse: also returns the float32 log-sum-exp of each query's scores.
    repeatable: makes the gradients the same bits every time.
    """
    if dropout_p != 0:
        raise NotImplementedError("attention(): there is no dropout, so 'dropout_p' must be 0")
    before, after = window if isinstance(window, tuple | list) else (window, window and 0)
    tensors = (
        attn_mask,
        documents,
        alibi,
        sinks,
        query_offsets,
        key_offsets,
        key_lengths,
        page_table,
    )
    numbers = (is_causal, scale, before, after, soft_cap, key_scale, value_scale, repeatable)
    if is_traced(query, key, value, *tensors) or _needs_pytorchs_broadcast(
        query, key, value, tensors
    ):
        from . import _torch_attention

        out, sums = _torch_attention.traced(query, key, value, tensors, numbers)
    else:
        out, sums = native("attention")["forward"](query, key, value, return_lse, tensors + numbers)
    return (out, sums) if return_lse else out


def _needs_pytorchs_broadcast(query: Any, key: Any, value: Any, tensors: tuple[Any, ...]) -> bool:
    is_dense = all(tensor is None for tensor in tensors[TENSORS.index("query_offsets") :])
    if not is_dense or not all(hasattr(x, "requires_grad") for x in (query, key, value)):
        return False
    return bool(query.ndim > 4 or not query.shape[:-3] == key.shape[:-3] == value.shape[:-3])
