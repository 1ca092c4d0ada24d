import cube
import numpy as np
import pytest

RANDOM = np.random.default_rng(1)


def model(q, k, v, bias=0.0):
    k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], axis=-3) for x in (k, v))
    weights = np.exp(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1]) + bias)
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def numbers(*shape):
    return RANDOM.integers(-8, 9, shape) / 8


def test_causal_is_as_in_pytorch_for_any_library(library):
    q, k, v = numbers(2, 4, 5, 16), numbers(2, 2, 9, 16), numbers(2, 2, 9, 8)
    found = cube.attention(*(library.array(x, "float16") for x in (q, k, v)), is_causal=True)
    expected = model(q, k, v, np.where(np.tri(5, 9), 0, -np.inf))
    np.testing.assert_allclose(library.read(found), expected, atol=2e-3)


def test_a_paged_cache_is_causal_from_its_end(mutable):
    q, pages = numbers(1, 2, 2, 8), numbers(3, 1, 4, 8)
    pages[1] = np.nan
    found, sums = cube.attention(
        *(mutable.array(x, "float16") for x in (q, pages, pages)),
        is_causal=True,
        key_lengths=mutable.array([6], "int32"),
        page_table=mutable.array([[2, 0, 1]], "int32"),
        return_lse=True,
    )
    keys = np.concatenate([pages[2], pages[0]], axis=1)[None, :, :6]
    bias = np.where(np.tri(2, 6, 4), 0, -np.inf)
    np.testing.assert_allclose(mutable.read(found), model(q, keys, keys, bias), atol=2e-3)
    scores = q @ keys.swapaxes(-1, -2) / np.sqrt(8) + bias
    np.testing.assert_allclose(mutable.read(sums), np.log(np.exp(scores).sum(-1)), atol=1e-4)


def test_what_does_not_fit_is_named():
    x = np.zeros((1, 2, 3, 8), np.float16)
    with pytest.raises(ValueError, match=r"q of \[1, 2, 3, 8\], k of \[1, 2, 3, 4\]"):
        cube.attention(x, x[..., :4], x)
    with pytest.raises(TypeError, match="'query'"):
        cube.attention(x.astype("float32"), x, x)
    with pytest.raises(ValueError, match=r"'attn_mask' has the shape \[2, 2\]"):
        cube.attention(x, x, x, np.ones((2, 2), bool))
    with pytest.raises(NotImplementedError, match="dropout"):
        cube.attention(x, x, x, dropout_p=0.1)


@pytest.mark.parametrize("mask_type", ["bool", "float16"])
def test_gradients_are_pytorchs_with_a_mask_and_a_broadcast_batch(pytorch, mask_type):
    torch = pytorch.module
    shapes = [(2, 2, 2, 7, 8), (2, 1, 40, 8), (2, 1, 40, 8)]
    inputs = [pytorch.array(numbers(*shape), "float16").requires_grad_() for shape in shapes]
    mask = pytorch.array(numbers(2, 7, 40)).to(getattr(torch, mask_type))
    exact = [x.detach().double().requires_grad_() for x in inputs]
    found = cube.attention(*inputs, mask, enable_gqa=True)
    wide = mask if mask_type == "bool" else mask.double()
    expected = torch.nn.functional.scaled_dot_product_attention(*exact, wide)
    for result in (found, expected):
        (result * result).sum().backward()
    for ours, theirs in zip(
        [found, *(x.grad for x in inputs)], [expected, *(x.grad for x in exact)], strict=True
    ):
        torch.testing.assert_close(ours.double(), theirs, atol=3e-3, rtol=3e-3)


def test_it_compiles_with_gradients_for_sinks_and_the_log_sum_exp(pytorch):
    torch = pytorch.module
    x = pytorch.array(numbers(1, 2, 6, 8), "float16").requires_grad_()
    sinks = pytorch.array([0.5, -1]).requires_grad_()

    def ours(x, sinks):
        out, sums = cube.attention(x, x, x, window=2, sinks=sinks, return_lse=True)
        return out.float().sum() + (sums * sums).sum()

    def theirs(x, sinks):
        near = torch.ones(6, 6, device=x.device).tril().triu(-2).log()
        scores = x.float() @ x.float().mT / 8**0.5 + near
        sums = torch.logaddexp(scores.logsumexp(-1), sinks[:, None])
        return ((scores - sums[..., None]).exp() @ x.float()).sum() + (sums * sums).sum()

    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
    found, expected = (
        torch.autograd.grad(loss(x, sinks), (x, sinks)) for loss in (compiled, theirs)
    )
    torch.testing.assert_close(found, expected, atol=1e-2, rtol=1e-2)
