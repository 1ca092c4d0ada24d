import cube
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def numbers(*shape, below=50):
    return np.random.default_rng(sum(shape)).integers(0, below, shape) - 3


def test_scans_agree_with_numpy(library):
    x = numbers(3, 700)
    tensor = library.array(x, "int32")
    assert_array_equal(library.read(cube.scan(tensor)), np.cumsum(x, -1))
    assert_array_equal(library.read(cube.scan(tensor, "max", 0)), np.maximum.accumulate(x, 0))
    flags, offsets = library.array([1, 1, 1, 1, 1], "bool"), library.array([0, 2, 5], "int64")
    assert_array_equal(
        library.read(cube.scan(flags, exclusive=True, offsets=offsets)), [0, 1, 0, 1, 2]
    )
    assert cube.scan(library.array(np.zeros((0, 4)))).shape == (0, 4)


def test_sorts_agree_with_numpy(library):
    x = numbers(20_000).astype("float32")
    x[::97], x[1::97] = np.nan, -0.0
    tensor = library.array(x)
    assert_array_equal(library.read(cube.argsort(tensor)), np.argsort(x, kind="stable"))
    in_order = cube.sort(tensor)
    assert_array_equal(library.read(in_order), np.sort(x))
    found = cube.search_sorted(in_order, library.array([-9, 0, 7.5, np.nan]), right=True)
    assert_array_equal(library.read(found), np.sort(x).searchsorted([-9, 0, 7.5, np.nan], "right"))


def test_top_k_gives_ties_to_the_first(library):
    x = numbers(2, 900)
    tensor = library.array(x, "bfloat16")
    values, indices = cube.top_k(tensor, 30)
    assert_array_equal(library.read(indices), np.argsort(-x, kind="stable")[:, :30])
    assert_array_equal(library.read(values), library.read(cube.gather(tensor, indices, -1)))


def test_selections_agree_with_numpy(library):
    x = numbers(500, below=4)
    tensor, mask = library.array(x), library.array(x < -1, "bool")

    def counted(*results):
        *tensors, count = map(library.read, results)
        return [one[:count] for one in tensors]

    assert_array_equal(counted(*cube.select(tensor, mask)), [x[x < -1]])
    assert_array_equal(library.read(cube.partition(tensor, mask)[0]), [*x[x < -1], *x[x >= -1]])
    starts = np.flatnonzero(np.diff(x, prepend=99))
    assert_array_equal(counted(*cube.unique(tensor)), [x[starts]])
    assert_array_equal(
        counted(*cube.reduce_by_key(tensor, tensor)), [x[starts], np.add.reduceat(x, starts)]
    )
    assert_array_equal(library.read(cube.histogram(tensor, 2, (-3, 1))), np.bincount((x + 3) // 2))


def test_scatter_changes_its_output(mutable):
    out = mutable.array(np.zeros((3, 2)))
    cube.scatter(out, mutable.array([[1, 2], [3, 4]]), mutable.array([2, 0], "int64"))
    assert_array_equal(mutable.read(out), [[3, 4], [0, 0], [1, 2]])


def test_norms_agree_with_pytorch(pytorch):
    torch = pytorch.module
    x, residual, (weight, bias) = (pytorch.array(numbers(rows, 2, 96)[0]) for rows in (1, 2, 3))
    functions = torch.nn.functional
    torch.testing.assert_close(cube.log_softmax(x, 0), x.log_softmax(0))
    torch.testing.assert_close(cube.rms_norm(x, weight), functions.rms_norm(x, [96], weight, 1e-6))
    torch.testing.assert_close(
        cube.layer_norm(x, weight, bias, residual=residual),
        (functions.layer_norm(x + residual, [96], weight, bias), x + residual),
        rtol=1e-4,
        atol=1e-4,
    )
    compiled = torch.compile(lambda x: cube.sort(2 * x) + 1, backend="eager")
    torch.testing.assert_close(compiled(x), (2 * x).sort()[0] + 1)
    with pytest.raises(NotImplementedError, match="no gradient"):
        cube.rms_norm(x, weight.clone().requires_grad_())


def test_random_numbers_depend_on_the_seed_alone(mutable):
    # The first word of Philox's published vector for a zero key and counter.
    first = mutable.read(cube.fill_uniform(mutable.array(np.zeros(1)), 0))
    assert first == (0x6627E8D5 >> 8) / 2**24
    drawn = mutable.read(cube.fill_normal(mutable.array(np.zeros((100, 100))).T, 7, 1, 2))
    with cube.checker():
        assert_array_equal(drawn, cube.fill_normal(np.zeros((100, 100), "float32"), 7, 1, 2))
    assert_allclose([drawn.mean(), drawn.std()], [1, 2], atol=0.08)
    flags = cube.fill_bernoulli(mutable.array(np.zeros(10_000), "bool"), 7, 0.2)
    assert_allclose(mutable.read(flags).mean(), 0.2, atol=0.02)


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda x: cube.scan(x, "mean"), ValueError, "'op' is 'mean'"),
        (lambda x: cube.sort(x, 1), ValueError, "'axis' is 1"),
        (lambda x: cube.top_k(x, 5), ValueError, "'k' is 5"),
        (lambda x: cube.histogram(x, 5), ValueError, "need a 'range'"),
        (lambda x: cube.search_sorted(x, x.astype("int8")), TypeError, "one type"),
        (lambda x: cube.rms_norm(x, x[:2]), ValueError, "its last axis"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones(4, "float32"))
