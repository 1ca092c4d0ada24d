import gc
import re
import weakref

import cube
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def raises(kind, text):
    return pytest.raises(kind, match=re.escape(text))


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn"])
def test_narrow_floats_are_written_in_place(kernels, mutable, dtype):
    x = mutable.array([1, -2, 3], dtype)
    kernels.scale[1, 32](x, 1.5)
    assert_array_equal(mutable.read(x), [1.5, -3, 4.5])


def test_tensors_and_views_take_any_strides(kernels, mutable):
    values = np.arange(30).reshape(5, 6)
    source, target = mutable.array(values), mutable.array(np.zeros((4, 5)))
    kernels.copy_matrix[(1, 1), (8, 8)](source[1:, ::2].T, target[1:, :4])
    expected = np.zeros((4, 5))
    expected[1:, :4] = values[1:, ::2].T
    assert_array_equal(mutable.read(target), expected)


def test_pointers_spans_and_sequences(kernels, mutable):
    out, one, two = mutable.array([0, 0]), mutable.array([1, 2]), mutable.array([10, 20])
    kernels.through_pointers[1, 2](out, None, one)
    kernels.through_pointers[1, 2](one, two, out)
    kernels.add_all[1, 2]([one, two], out)
    assert_array_equal(mutable.read(out), [22, 34])


def test_lines_have_the_width_that_is_asked_for(kernels, mutable):
    x = mutable.array(np.zeros(8))
    kernels.line_widths[1, 2](cube.Lines(x, 4))
    kernels.line_widths[1, 1](x)
    assert_array_equal(mutable.read(x), [5] + [4] * 7)
    with raises(ValueError, "'lines' does not make such lines"):
        kernels.line_widths[1, 1](cube.Lines(x[:6], 4))


def test_structs_lie_along_the_last_axis(kernels):
    points = np.array([[1, 2, 3], [4, 5, 6]], "float32")
    out = np.array([(0.5, 1), (0.25, -3)], [("weight", "float32"), ("tag", "int32")])
    kernels.gather_items[1, 2](points, out)
    assert out.tolist() == [(7.5, 2), (34.25, -6)]
    with raises(ValueError, "its last axis must be the 3 adjacent numbers of a Point"):
        kernels.gather_items[1, 2](points.T, out)
    with raises(TypeError, "'points' holds int32, and must hold float32"):
        kernels.gather_items[1, 2](points.astype("int32"), out)


@pytest.mark.parametrize("fields", ["x:i4 y:i4 z:i4", "z:f4 y:f4 x:f4", "x:>f4 y:>f4 z:>f4"])
def test_a_structured_array_must_have_the_structs_fields(kernels, fields):
    points = np.zeros(1, [tuple(field.split(":")) for field in fields.split()])
    with raises(TypeError, "whose fields are not those of a Point"):
        kernels.gather_items[1, 1](points, np.zeros((1, 8), "uint8"))
    with raises(TypeError, "'x' holds records"):
        cube.sum(points)
    kernels.gather_items[1, 1](np.zeros(1, [("xyz", "f4", 3)]), np.zeros((1, 8), "uint8"))


def test_complex_numbers_pass_both_ways(kernels):
    assert kernels.squares(np.complex64([1j, 2 + 1j])).tolist() == [-1, 3 + 4j]


def test_a_wrong_type_or_stride_names_the_parameter(kernels, library):
    x = library.array(np.zeros((2, 2)))
    with raises(TypeError, "add(): 'b' holds float16, and must hold float32"):
        kernels.add[1, 1](x, library.array([1], "float16"), x)
    if library.is_mutable:
        with raises(ValueError, "add(): 'out' must be contiguous"):
            kernels.add[1, 1](x, x, x.T)


def test_what_numpy_can_hold_and_cube_cannot_is_refused(kernels):
    x = np.zeros(8, "float32")
    for tensor, text in [
        (x[::-1], "'x' has a negative stride"),
        (x.reshape([1] * 8 + [8]), "'x' has 9 axes"),
        (x.view("uint8")[1:5].view("float32"), "'x' "),
        (x.astype(">f4"), "'x' cannot be shared by its library"),
    ]:
        with raises(ValueError, text):
            kernels.same(tensor)
    assert kernels.same(x[:1][::-1]).shape == (1,)


def test_a_read_only_array_can_be_read_and_not_written(kernels):
    fixed, out = np.frombuffer(np.float32([1, 2]).tobytes(), "float32"), np.zeros(2, "float32")
    kernels.add[1, 2](fixed, fixed, out)
    assert_array_equal(out, [2, 4])
    with raises(ValueError, "add(): 'out' is read-only"):
        kernels.add[1, 2](out, out, fixed)
    with raises(ValueError, "'out' is read-only"):
        kernels.through_pointers[1, 2](fixed, None, out)
    assert_array_equal(fixed, [1, 2])
    assert not kernels.same(fixed).flags.writeable


def test_a_read_only_view_of_the_output_is_a_fair_input(kernels):
    out = np.ones(2, "float32")
    view = out.view()
    view.flags.writeable = False
    kernels.add[1, 2](view, view, out)
    assert_array_equal(out, [2, 2])


def test_jax_arrays_are_read_only(kernels):
    x = pytest.importorskip("jax.numpy").ones(2, "float32")
    with raises(ValueError, "'values' is read-only"):
        kernels.power[1, 2](x)


def test_a_matmul_with_an_epilogue_gives_a_tensor_of_the_same_library(kernels, library):
    random = np.random.default_rng(1)
    x, weights, bias = (random.normal(size=shape) for shape in [(9, 20), (20, 7), 7])
    y = kernels.dense_relu(library.array(x), library.array(weights), library.array(bias))
    assert type(y) is type(library.array(x))
    assert_allclose(library.read(y), np.maximum(x @ weights + bias, 0), atol=1e-5)


def test_a_call_with_no_tensor_gives_numpys(kernels):
    zeros, points = kernels.reshaped((2, 3))
    assert (zeros.shape, zeros.strides, zeros.flags.writeable) == ((3, 2), (4, 12), True)
    assert points.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_empty_tensors_pass_both_ways(kernels, library):
    assert kernels.triple(library.array(np.zeros((0, 3)))).shape == (0,)


def test_a_result_keeps_its_memory_and_a_call_keeps_nothing(kernels):
    x = np.arange(4, dtype="float32")
    alive = weakref.ref(x)
    kernels.power[1, 4](x)
    with pytest.raises(TypeError):
        kernels.power[1, 4](x, "wrong")
    result = kernels.same(x)
    del x
    gc.collect()
    assert result.tolist() == [0, 1, 4, 9]
    del result
    assert alive() is None


def test_any_object_that_speaks_the_first_dlpack_will_do(kernels):
    class Old:
        def __init__(self, array):
            self.__dlpack_device__ = array.__dlpack_device__
            self.array = array

        def __dlpack__(self, stream=None):
            return self.array.__dlpack__()

    assert np.from_dlpack(kernels.triple(Old(np.float32([1, 2])))).tolist() == [3, 6]
