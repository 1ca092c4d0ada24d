"""The peer of examples/llama: the same model in PyTorch, with each layer compiled."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

BACKENDS = [SDPBackend.CUDNN_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class TorchLlama:
    """One sequence of up to `room` tokens. It fuses the same weights as Cube's model does."""

    def __init__(self, checkpoint: Any, weights: Callable[..., Tensor], room: int) -> None:
        config = self._config = checkpoint.config
        width, hidden, size = config["width"], config["hidden"], config["head_size"]
        queries, keys = config["heads"] * size, config["key_heads"] * size

        def layer(name: str) -> list[Tensor]:
            parts = {"q": queries, "k": keys, "v": keys}.items()
            return [
                weights(f"{name}.input_layernorm", width),
                torch.cat([weights(f"{name}.self_attn.{x}_proj", n, width) for x, n in parts]),
                weights(f"{name}.self_attn.o_proj", width, queries),
                weights(f"{name}.post_attention_layernorm", width),
                torch.cat([weights(f"{name}.mlp.{x}_proj", hidden, width) for x in ("gate", "up")]),
                weights(f"{name}.mlp.down_proj", width, hidden),
                *(self._norm.new_zeros(1, config["key_heads"], room, size) for _ in "kv"),
            ]

        self._norm = weights("model.norm", width)
        self._embeddings = weights("model.embed_tokens", config["vocabulary"], width)
        is_tied = checkpoint.settings["tie_word_embeddings"]
        self._head = self._embeddings if is_tied else weights("lm_head", *self._embeddings.shape)
        count = checkpoint.settings["num_hidden_layers"]
        self._layers = [layer(f"model.layers.{i}") for i in range(count)]
        self._slots = torch.arange(room, device=self._norm.device)
        angles = self._slots[:, None] * torch.tensor(checkpoint.frequencies).to(self._norm.device)
        self._turns = torch.stack([angles.cos(), angles.sin()])
        self._begin, self._layer, self._end = (
            torch.compile(part, fullgraph=True, dynamic=False)
            for part in (self._run_begin, self._run_layer, self._run_end)
        )

    @property
    def step_bytes(self) -> int:
        """Of the weights that a step of decoding reads."""
        layers = sum(tensor.nbytes for layer in self._layers for tensor in layer[:-2])
        return int(layers + self._head.nbytes)

    def forward(self, tokens: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Takes a whole prompt or one more token, and gives the next token and its logits."""
        x, update, turns, mask = self._begin(tokens, positions)
        with sdpa_kernel(BACKENDS, set_priority=True):
            for layer in self._layers:
                x, update = self._layer(x, update, positions, turns, mask, *layer)
        token, logits = self._end(x, update)
        return token, logits

    def _run_begin(self, tokens: Tensor, positions: Tensor) -> tuple[Any, ...]:
        update = self._embeddings[tokens]
        mask = update.new_zeros(1, 1, 1, len(self._slots))
        mask = mask.masked_fill(self._slots > positions[-1], -torch.inf)
        return torch.zeros_like(update), update, self._turns[:, positions], mask

    def _run_layer(
        self, x: Tensor, update: Tensor, at: Tensor, turns: Tensor, mask: Tensor, *layer: Tensor
    ) -> tuple[Tensor, Tensor]:
        attention_norm, qkv, out, mlp_norm, gate_up, down, keys, values = layer
        heads, key_heads = self._config["heads"], self._config["key_heads"]
        x = x + update
        by_head = functional.linear(self._normed(x, attention_norm), qkv)
        by_head = by_head.view(1, len(x), heads + 2 * key_heads, -1).transpose(1, 2)
        q, k, v = by_head.split([heads, key_heads, key_heads], 1)
        q, k = _turned(q, *turns), _turned(k, *turns)
        keys[:, :, at], values[:, :, at] = k, v
        attend = functional.scaled_dot_product_attention
        if len(x) == 1:
            mixed = attend(q, keys, values, mask, enable_gqa=True)
        else:
            mixed = attend(q, k, v, is_causal=True, enable_gqa=True)
        x = x + functional.linear(mixed.transpose(1, 2).reshape(len(x), -1), out)
        gate, up = functional.linear(self._normed(x, mlp_norm), gate_up).chunk(2, -1)
        return x, functional.linear(functional.silu(gate) * up, down)

    def _run_end(self, x: Tensor, update: Tensor) -> tuple[Tensor, Tensor]:
        logits = functional.linear(self._normed(x[-1:] + update[-1:], self._norm), self._head)
        return logits.argmax(-1), logits

    def _normed(self, x: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(x, weight.shape, weight, self._config["epsilon"])


def _turned(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(x.dtype)
