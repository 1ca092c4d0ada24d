import math

import cube
import numpy as np
import pytest

RANDOM = np.random.default_rng(1)


def numbers(*shape):
    return RANDOM.integers(-8, 9, shape) / 8


def silu(x):
    return x / (1 + np.exp(-x))


def test_linear_takes_a_bias_and_any_leading_axes(library):
    x, weights, bias = numbers(2, 3, 24), numbers(10, 24), numbers(10)
    found = cube.linear(*(library.array(one, "float16") for one in (x, weights, bias)))
    np.testing.assert_array_equal(library.read(found), x @ weights.T + bias)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("relu", lambda x: np.maximum(x, 0)),
        ("gelu", lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5))),
        ("gelu_tanh", lambda x: x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))),
        (None, silu),
    ],
)
def test_a_pair_is_gated(name, function):
    x, gate, up = (numbers(*shape).astype("float32") for shape in [(3, 16), (8, 16), (8, 16)])
    found = cube.linear(x, (gate, up), activation=name)
    np.testing.assert_allclose(found, function(x @ gate.T) * (x @ up.T), atol=1e-5)


def test_packed_weights_are_what_their_codes_say(library):
    codes, zeros = RANDOM.integers(0, 16, (10, 64)), RANDOM.integers(0, 16, (10, 2))
    scales, x = numbers(10, 2), numbers(3, 64)
    packed = cube.pack(
        cube.Format("int4", 32, has_zeros=True),
        library.array(codes, "uint8"),
        *(library.array(one, "float16") for one in (scales, zeros)),
    )
    weights = (codes - zeros.repeat(32, 1)) * scales.repeat(32, 1)
    np.testing.assert_array_equal(library.read(cube.dequantize(packed)), weights)
    found = cube.linear(library.array(x, "float16"), packed, dtype="float32")
    np.testing.assert_array_equal(library.read(found), x @ weights.T)


def test_checkpoints_give_their_weights():
    codes = RANDOM.integers(0, 16, (32, 8)).astype("uint32")
    shifts, scales = 4 * np.arange(8, dtype="uint32"), np.full((1, 8), 0.5, "float16")
    threes = np.array([[0x33333333]], "int32")
    by_columns = (codes.reshape(4, 8, 8) << shifts[:, None]).sum(1, dtype="uint32").view("int32")
    by_rows = (codes[:, [0, 2, 4, 6, 1, 3, 5, 7]] << shifts).sum(1, dtype="uint32").view("int32")
    gptq = cube.from_gptq(by_columns, threes, scales)
    awq = cube.from_awq(by_rows[:, None], threes, scales)
    np.testing.assert_array_equal(cube.dequantize(gptq), (codes.T - 4.0) / 2)
    np.testing.assert_array_equal(cube.dequantize(awq), (codes.T - 3.0) / 2)
    floats = cube.from_mxfp4(
        np.full((1, 1, 16), 0xF1, "uint8"), np.array([[128]], "uint8"), dtype="float16"
    )
    np.testing.assert_array_equal(cube.dequantize(floats), [[1, -12] * 16])


def test_grouped_rows_are_gathered_and_the_rest_are_left(mutable):
    x, weights, bias, rows = numbers(4, 16), numbers(3, 8, 16), numbers(3, 8), [3, 0, 0, 2, 1]
    out = mutable.array(np.full((5, 8), 7))
    cube.linear(
        *(mutable.array(one) for one in (x, weights, bias)),
        offsets=mutable.array([0, 1, 1, 4], "int32"),
        gather=mutable.array(rows, "int32"),
        out=out,
    )
    expected = [weights[g] @ x[row] + bias[g] for g, row in zip([0, 2, 2, 2], rows, strict=False)]
    np.testing.assert_array_equal(mutable.read(out), [*expected, [7] * 8])


def test_bare_int8_gives_int32(library):
    x, weights = RANDOM.integers(-127, 128, (3, 32)), RANDOM.integers(-127, 128, (8, 32))
    found = library.read(cube.linear(library.array(x, "int8"), library.array(weights, "int8")))
    assert found.dtype == "int32"
    np.testing.assert_array_equal(found, x @ weights.T)


@pytest.mark.parametrize("channels_first", [False, True])
def test_convolution_is_pytorchs(pytorch, channels_first):
    torch = pytorch.module
    images, filters, bias = numbers(2, 8, 6, 7), numbers(12, 4, 3, 2), numbers(12)
    expected = torch.conv2d(*map(torch.tensor, (images, filters, bias)), (2, 1), 1, 1, 2).relu()
    axis = 1 if channels_first else -1
    tensors = [pytorch.array(one, "float16").movedim(1, axis) for one in (images, filters)]

    def convolve(*all):
        return cube.convolve(
            *all, (2, 1), 1, 1, 2, channels_first=channels_first, activation="relu"
        )

    for call in (convolve, torch.compile(convolve, fullgraph=True)):
        found = call(*tensors, pytorch.array(bias)).movedim(axis, 1)
        np.testing.assert_array_equal(pytorch.read(found), expected)


def test_quantized_layers_compile(pytorch):
    torch = pytorch.module
    x, gate, up, down = (numbers(*shape) for shape in [(5, 64), (160, 64), (160, 64), (16, 160)])
    pair = [cube.quantize(pytorch.array(one), cube.Format("int8")) for one in (gate, up)]
    last = cube.quantize(pytorch.array(down), torch.float8_e4m3fn, block="128x128")

    def layer(x):
        hidden = cube.quantize(cube.linear(x, pair), torch.float8_e4m3fn, block="1x128")
        return cube.linear(hidden, last)

    found = torch.compile(layer, fullgraph=True)(pytorch.array(x, "bfloat16"))
    expected = (silu(x @ gate.T) * (x @ up.T)) @ down.T
    assert np.linalg.norm(pytorch.read(found) - expected) < 0.06 * np.linalg.norm(expected)
    assert torch.equal(found, layer(pytorch.array(x, "bfloat16")))


def test_prepare_runs_nothing_and_passes_on_errors(mutable):
    x, out = mutable.array(np.ones((20, 16))), mutable.array(np.zeros((20, 20)))
    cube.prepare(lambda m: cube.linear(x[:m], x, out=out[:m], few_kernels=True), range(1, 21))
    assert not mutable.read(out).any()
    with pytest.raises(ZeroDivisionError):
        cube.prepare(lambda m: 1 / m, [0])
    assert (mutable.read(cube.linear(x, x, few_kernels=True)) == 16).all()


def test_refusals_say_what_would_fit():
    x, out = np.ones((2, 32), "float16"), np.ones((2, 2), "float16")
    packed = cube.quantize(x, cube.Format("nf4"), dtype="bfloat16")
    for kind, message, call in [
        (
            TypeError,
            "holds float16, and the weights were packed for bfloat16",
            lambda: cube.linear(x, packed),
        ),
        (TypeError, "the weights hold float32", lambda: cube.linear(x, x.astype("float32"))),
        (ValueError, r"\[2, 32\] and weights of \[2, 16\]", lambda: cube.linear(x, x[:, :16])),
        (ValueError, r"'bias' has the shape \[32\], not \[2\]", lambda: cube.linear(x, x, x[0])),
        (ValueError, "one shape and one format", lambda: cube.linear(x, (x, packed))),
        (ValueError, "'out' overlaps 'bias'", lambda: cube.linear(x, x, out[1], out=out)),
        (ValueError, "'activation' is 'tanh'", lambda: cube.linear(x, x, activation="tanh")),
        (ValueError, "channels_first", lambda: cube.convolve(x[None], x[None, :, :3])),
        (ValueError, "power of two", lambda: cube.quantize(x, cube.Format("int4", run=24))),
        (ValueError, "cube.Format", lambda: cube.quantize(x, "int4")),
    ]:
        with pytest.raises(kind, match=message):
            call()
