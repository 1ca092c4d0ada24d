import re

import cube
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

FLOATS = ["float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
INTEGERS = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
REDUCTIONS = {"sum": np.sum, "product": np.prod, "mean": np.mean, "min": np.min, "max": np.max}
REDUCTIONS |= {"argmin": np.argmin, "argmax": np.argmax}


def small_integers(*shape):
    return np.random.default_rng(sum(shape)).integers(-2, 3, shape)


def dtype_of(tensor):
    return str(tensor.dtype).removeprefix("torch.")


@pytest.mark.parametrize(
    "left, right",
    [((33, 70), (70, 9)), ((70,), (70, 9)), ((3, 5, 70), (70,)), ((70,), (70,))]
    + [((2, 1, 5, 6), (3, 6, 4)), ((6,), (2, 6, 4)), ((3, 0), (0, 2)), ((0, 3), (3, 2))],
)
def test_matmul_takes_numpys_shapes(library, left, right):
    a, b = small_integers(*left), small_integers(*right)
    result = library.read(cube.matmul(library.array(a), library.array(b)))
    assert result.shape == (a @ b).shape
    assert_array_equal(result, a @ b)


@pytest.mark.parametrize("dtype", FLOATS[1:])
def test_matmul_of_each_type_with_transposed_weights(library, dtype):
    a, b = small_integers(16, 32), small_integers(48, 32)
    x, weights = library.array(a, dtype), library.array(b, dtype)
    result = cube.matmul(x, weights.T)
    assert dtype_of(result) == ("bfloat16" if "float8" in dtype else dtype)
    assert_array_equal(library.read(result), a @ b.T)
    assert dtype_of(cube.matmul(x, weights.T, dtype=library.array([1]).dtype)) == "float32"


def test_matmul_adds_to_its_output(mutable):
    a, b, c = small_integers(4, 5), small_integers(5, 6), small_integers(6, 4)
    out = mutable.array(c).T
    assert cube.matmul(mutable.array(a), mutable.array(b), out=out, alpha=2, beta=3) is out
    assert_array_equal(mutable.read(out), 2 * a @ b + 3 * c.T)


def test_mistakes_name_the_parameter():
    a, square = np.ones((2, 3), "float32"), np.ones((3, 3), "float32")
    for call, kind, text in [
        (lambda: cube.matmul(a, a), ValueError, "'a' has the shape [2, 3] and 'b' has [2, 3]"),
        (lambda: cube.matmul(a, np.ones((3, 2))), TypeError, "'b' holds float64, and must hold"),
        (lambda: cube.matmul(a, a.T.astype("f2")), TypeError, "'a' and 'b' must hold the same"),
        (lambda: cube.matmul(a, a.T, out=a), ValueError, "'out' has the shape [2, 3], not [2, 2]"),
        (lambda: cube.matmul(a, square, out=a), ValueError, "'out' overlaps 'a'"),
        (lambda: cube.matmul(a, a.T, dtype="int8"), ValueError, "'dtype' is 'int8'"),
        (lambda: cube.matmul(a, a.T, beta=1), ValueError, "'beta' needs an 'out'"),
        (lambda: cube.sum(a, 2), ValueError, "sum(): 'axis' is 2, and 'x' has the shape [2, 3]"),
        (lambda: cube.max(a[:0], 0), ValueError, "nothing to choose from"),
        (lambda: cube.softmax(np.arange(3)), TypeError, "softmax(): 'x' holds int64"),
    ]:
        with pytest.raises(kind, match=re.escape(text)):
            call()


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions_agree_with_numpy(library, name):
    values = np.random.default_rng(2).uniform(0.9, 1.1, (3, 70, 5))
    x = library.array(values, "float64")
    for axis, keepdims in [(None, False), (None, True), (0, False), (-2, True), (2, False)]:
        expected = REDUCTIONS[name](values, axis, keepdims=keepdims)
        result = library.read(getattr(cube, name)(x, axis, keepdims=keepdims))
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        assert_allclose(result, expected, rtol=1e-12)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_reductions_of_each_type(library, dtype):
    values = np.array([[0, 1, 1], [1, 0, 0]])
    x = library.array(values, dtype)
    assert_array_equal(library.read(cube.sum(x, 1)), [2, 1])
    assert_array_equal(library.read(cube.argmax(x, 1)), [1, 0])
    assert library.read(cube.mean(x)) == 0.5
    assert dtype_of(cube.sum(x, 1)) == (dtype if dtype in [*FLOATS, "uint64"] else "int64")
    assert dtype_of(cube.max(x)) == dtype


@pytest.mark.parametrize("axis", [0, -1])
def test_softmax_along_any_axis(library, axis):
    values = np.random.default_rng(3).normal(size=(5, 3000)).astype("float32")
    values[1, 2], values[3] = -np.inf, values[3] + 50
    powers = np.exp(values.astype("float64"))
    expected = powers / powers.sum(axis, keepdims=True)
    assert_allclose(library.read(cube.softmax(library.array(values), axis)), expected, rtol=2e-5)
