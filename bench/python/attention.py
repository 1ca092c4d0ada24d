"""Times attention against cuDNN and FlexAttention, and compares its errors with FlashAttention's."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import contests
import cube
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, flex_attention, sdpa_kernel

EXAMPLE = """
#include "attention.hpp"
using Heads = cube::Tensor<cube::bf16>;
[[cube::export]] Heads attend(const cube::Client& client, const Heads& q, const Heads& k,
                              const Heads& v, bool is_causal) {
  const auto out = client.empty_tensor<cube::bf16>(q.shape());
  example::attention::launch(client, q, k, v, out, is_causal);
  return out;
}
"""
SHAPES = [(4, 16, 4096, 128), (1, 16, 16384, 128), (16, 16, 1024, 128), (4, 32, 4096, 64)]
CACHES = [(1, 32, 8, 32768, 128), (32, 32, 8, 4096, 128)]
CLOSE = {"rtol": 0.02, "atol": 0.02}
WINDOW, CAP = 1024, 30.0


def pytorchs(backend: Any, *tensors: Tensor, **options: Any) -> Any:
    with sdpa_kernel(backend):
        return torch.nn.functional.scaled_dot_product_attention(*tensors, **options)


attention: Callable[..., Any] = cube.attention
cudnn = partial(pytorchs, SDPBackend.CUDNN_ATTENTION)


def problems(
    options: argparse.Namespace, shapes: list[Any]
) -> Iterator[tuple[str, bool, list[Tensor]]]:
    for shape in options.shape or shapes:
        tensors = [torch.randn(shape, device="cuda", dtype=options.dtype) for _ in range(3)]
        for is_causal in (False, True):
            yield (
                f"{'x'.join(map(str, shape))}/{'causal' if is_causal else 'full'}",
                is_causal,
                tensors,
            )


def forward(bench: contests.Contests, options: argparse.Namespace) -> None:
    for name, is_causal, tensors in problems(options, SHAPES):
        ours, theirs = (partial(call, *tensors, is_causal=is_causal) for call in (attention, cudnn))
        bench.run(f"attention/forward/{name}", "cuDNN", ours, theirs, **CLOSE)


def gradients(
    attend: Callable[..., Tensor], tensors: list[Tensor], of_out: Tensor
) -> contests.Work:
    inputs = [tensor.detach().requires_grad_() for tensor in tensors]
    return partial(torch.autograd.grad, attend(*inputs), inputs, of_out, retain_graph=True)


def backward(bench: contests.Contests, options: argparse.Namespace) -> None:
    for name, is_causal, tensors in problems(options, SHAPES):
        of_out = torch.randn_like(tensors[0])
        ours, theirs = (
            gradients(partial(call, is_causal=is_causal), tensors, of_out)
            for call in (attention, cudnn)
        )
        bench.run(f"attention/backward/{name}", "cuDNN", ours, theirs, rtol=0.05, atol=0.05)


def custom(bench: contests.Contests, options: argparse.Namespace) -> None:
    """All are causal. FlexAttention's block mask is made beforehand, and is not timed."""
    compiled = torch.compile(flex_attention.flex_attention, dynamic=False)
    for shape in options.shape or SHAPES[:1]:
        _, heads, length, _ = shape
        tensors = [torch.randn(shape, device="cuda", dtype=options.dtype) for _ in range(3)]
        slopes = torch.exp2(-8 * torch.arange(1, heads + 1, device="cuda") / heads)
        ids = (torch.rand(length, device="cuda") < 6 / length).cumsum(0).int()
        variants: dict[str, tuple[dict[str, Any], Any, Any]] = {
            "alibi": ({"alibi": slopes}, biased_by(slopes), None),
            "soft_cap": ({"soft_cap": CAP}, lambda x, b, h, q, k: CAP * torch.tanh(x / CAP), None),
            "window": ({"window": WINDOW}, None, lambda b, h, q, k: q - k <= WINDOW),
            "documents": ({"documents": ids}, None, partial(same_document, ids)),
        }
        for name, (ours, score, mask) in variants.items():
            keeps = flex_attention.and_masks(
                lambda b, h, q, k: k <= q, *[mask] * (mask is not None)
            )
            blocks = flex_attention.create_block_mask(keeps, None, None, length, length)
            bench.run(
                f"attention/custom/{name}/{'x'.join(map(str, shape))}",
                "FlexAttention",
                partial(attention, *tensors, is_causal=True, **ours),
                partial(
                    compiled,
                    *tensors,
                    score_mod=score,
                    block_mask=blocks,
                ),
                **CLOSE,
            )


def same_document(ids: Tensor, batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
    return ids[query] == ids[key]


def biased_by(slopes: Tensor) -> Callable[..., Tensor]:
    return lambda x, b, h, q, k: x + slopes[h] * (k - q)


def decode(bench: contests.Contests, options: argparse.Namespace) -> None:
    for shape in options.cache or CACHES:
        batch, heads, key_heads, length, size = shape
        q = torch.randn(batch, heads, 1, size, device="cuda", dtype=options.dtype)
        cache = [
            torch.randn(batch, key_heads, length, size, device="cuda", dtype=q.dtype) for _ in "kv"
        ]
        lengths = torch.full((batch,), length, device="cuda", dtype=torch.int32)
        theirs = partial(cudnn, q, *cache, enable_gqa=True)
        name = f"attention/decode/{'x'.join(map(str, shape))}"
        bench.run(
            f"{name}/dense",
            "cuDNN",
            partial(attention, q, *cache, key_lengths=lengths),
            theirs,
            **CLOSE,
        )
        for page in options.page or (16, 256):
            order = torch.randperm(batch * length // page, device="cuda")
            pages = [x.unflatten(2, (-1, page)).transpose(1, 2).flatten(0, 1)[order] for x in cache]
            table = order.argsort().int().view(batch, -1)
            ours = partial(attention, q, *pages, key_lengths=lengths, page_table=table)
            bench.run(f"{name}/pages_of_{page}", "cuDNN", ours, theirs, **CLOSE)


def example(bench: contests.Contests, options: argparse.Namespace) -> None:
    module = contests.module(
        options, EXAMPLE, include_dirs=[Path(__file__).parents[2] / "examples"]
    )
    for name, is_causal, tensors in problems(options, SHAPES[:1]):
        flat = [tensor.flatten(0, 1) for tensor in tensors]
        library = partial(attention, *flat, is_causal=is_causal)
        bench.run(
            f"attention/example/{name}",
            "the library",
            partial(module.attend, *flat, is_causal),
            library,
            **CLOSE,
        )


def errors(_: contests.Contests, options: argparse.Namespace) -> None:
    """Against double precision: of the result, and of the gradients of q, k and v."""
    for name, is_causal, tensors in problems(
        options, [(1, 4, 2048, size) for size in (64, 128, 256)]
    ):
        of_out = torch.randn_like(tensors[0])
        found = []
        for call, dtype in (
            (partial(pytorchs, SDPBackend.MATH), torch.float64),
            (attention, options.dtype),
            (partial(pytorchs, SDPBackend.FLASH_ATTENTION), options.dtype),
        ):
            attend, inputs = partial(call, is_causal=is_causal), [x.to(dtype) for x in tensors]
            of_inputs: Any = gradients(attend, inputs, of_out.to(dtype))()
            found.append([attend(*inputs), *of_inputs])
        for norm, label in ((2, "root mean square"), (torch.inf, "greatest")):
            ratios = [
                torch.dist(ours.double(), exact, norm) / torch.dist(flash.double(), exact, norm)
                for exact, ours, flash in zip(*found, strict=True)
            ]
            print(f"{name}: {label} error over FlashAttention's:", *(f"{x:.2f}" for x in ratios))


def main() -> None:
    groups = {run.__name__: run for run in (forward, custom, decode, backward, example, errors)}
    parser = contests.parser(__doc__)
    parser.add_argument("--group", choices=groups, action="append")
    parser.add_argument(
        "--shape", type=contests.shape, action="append", metavar="BATCHxHEADSxLENGTHxSIZE"
    )
    parser.add_argument(
        "--cache", type=contests.shape, action="append", metavar="BATCHxHEADSxKEY_HEADSxLENGTHxSIZE"
    )
    parser.add_argument("--page", type=int, action="append", help="a page size for decoding")
    parser.add_argument("--dtype", choices=["bfloat16", "float16"], default="bfloat16")
    options = parser.parse_args()
    options.dtype = getattr(torch, options.dtype)
    bench = contests.Contests(options)
    torch.manual_seed(1)
    for name in options.group or groups:
        groups[name](bench, options)
        bench.print_mean(f"attention/{name}/")


if __name__ == "__main__":
    main()
