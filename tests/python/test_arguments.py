import dataclasses
import enum
import http
import pickle
import re

import cube
import numpy as np
import pytest
from numpy.testing import assert_array_equal


def floats(*values):
    return np.array(values, "float32")


def raises(kind, text):
    return pytest.raises(kind, match=re.escape(text))


def test_arguments_go_by_position_name_or_default(kernels, mutable):
    x = mutable.array([1, 2, 3])
    kernels.power[1, 32](x, 0.5, exponent=3)
    kernels.power[(1, 1), [2, 2]](values=x)
    assert_array_equal(mutable.read(x), [0.25, 16, 182.25])


def test_a_call_that_does_not_fit_says_how(kernels):
    x = floats(1)
    launch = kernels.power[1, 1]
    for call, kind, text in [
        (lambda: launch(), TypeError, "power() is missing the argument 'values'"),
        (lambda: launch(x, 1, 2, 3), TypeError, "takes 3 arguments, and was given 4"),
        (lambda: launch(x, base=1), TypeError, "has no parameter 'base'"),
        (lambda: launch(x, 1, factor=1), TypeError, "was given 'factor' twice"),
        (lambda: launch(x, "1"), TypeError, "'factor' must be a float, not str"),
        (lambda: launch(x, 1, 2.0), TypeError, "'exponent' must be an int, not float"),
        (lambda: launch(x, 1, 2**31), ValueError, "'exponent' is 2147483648, and must be from"),
        (lambda: launch([1.0]), TypeError, "'values' must be a tensor, not list"),
        (lambda: kernels.power(x), TypeError, "as in power[count, 256](...)"),
        (lambda: kernels.power[1](x), TypeError, "as in power[count, 256](...)"),
        (lambda: kernels.power[-1, 1](x), ValueError, "'count' is -1"),
        (lambda: kernels.power[1, (1, 1, 1, 1)](x), ValueError, "'dim' has 4 items"),
        (lambda: kernels.power[1, 2000](x), cube.Error, "from 1 to 1024"),
        (lambda: kernels.lookup[1, 1](x, {}), TypeError, "takes 'table', a std::map<int, int>"),
    ]:
        with raises(kind, text):
            call()
    assert x == 1


class Mode(enum.Enum):
    Multiply = "by name"


@dataclasses.dataclass
class Step:
    mode: object
    operands: tuple
    repeats: int


@pytest.mark.parametrize(
    "step",
    [
        {"mode": "Multiply", "operands": [2, 3], "repeats": 2},
        (-100, 100, 5, np.array([2, 3]), 2),
        Step(Mode.Multiply, (2, 3), 2),
    ],
)
def test_structs_enums_lists_and_strings(kernels, step):
    x = floats(1, 2, 50)
    kernels.apply[1, 3](x, step, [10, 20], "negate")
    assert_array_equal(x, [-34, -48, -100])


def test_each_comptime_value_has_its_own_kernel(kernels):
    x = floats(0)
    step = {"mode": pickle.loads(pickle.dumps(kernels.Mode.Add)), "operands": (1, 0)}
    kernels.apply[1, 1](x, step, [], "", bias=floats(0.5))
    kernels.apply[1, 1](x, step | {"repeats": 3}, range(4), "negate", None)
    assert x == -(1.5 + 3 + 6)


def test_a_wrong_part_is_named_by_its_path(kernels):
    good = {"mode": "Add", "operands": [1, 2]}
    for step, kind, text in [
        (good | {"operands": [1, "2"]}, TypeError, "'step.operands[1]' must be a float, not str"),
        (good | {"operands": [1]}, ValueError, "'step.operands' has 1 items, and must have 2"),
        (good | {"mode": "Sub"}, ValueError, "'step.mode' is 'Sub', and must be one of Add, Mul"),
        (good | {"hihg": 1}, TypeError, "'step' has no field 'hihg'"),
        ({"mode": "Add"}, TypeError, "'step' is missing the field 'operands'"),
        (good | {"mode": http.HTTPStatus.OK}, ValueError, "'step.mode' is 'OK'"),
        (3, TypeError, "'step' must be a dict, a tuple or an object with the fields low, high"),
    ]:
        with raises(kind, text):
            kernels.apply[1, 1](floats(0), step, [], "")


def test_values_come_back_as_they_went(kernels):
    step = {"low": 1.0, "high": 2.0, "mode": -1, "operands": [3.0, 4.0], "repeats": 7}
    given = (-128, 2**64 - 1, True, 1.5, 'naïve "text"', step, None)
    assert kernels.echo(*given) == given
    assert kernels.echo(np.int8(1), np.uint64(2), np.False_, 257, "", step, 2)[:4] == (1, 2, 0, 256)
    for index, value in [(0, 128), (1, -1), (1, 2**64)]:
        with raises(ValueError, f"is {value}, and must be from"):
            kernels.echo(*given[:index], value, *given[index + 1 :])
    with raises(ValueError, "'text' has a null character"):
        kernels.echo(*given[:4], "a\0b", *given[5:])
    with raises(TypeError, "could change 'list', which Python would not see"):
        kernels.append([])
    with raises(TypeError, "'flag' must be a bool"):
        kernels.echo(0, 0, 2, *given[3:])


def test_exceptions_become_pythons(kernels):
    for kind, expected, text in [
        (0, ValueError, "not"),
        (1, cube.Error, "nor"),
        (2, RuntimeError, "caf"),
    ]:
        with raises(expected, text):
            kernels.fail(kind)


def test_namesakes_are_told_apart_by_their_namespaces(kernels):
    assert (kernels["first::version"](), kernels.second.version()) == (42, 2)
    with raises(AttributeError, "module['first::version'] or module['second::version']"):
        kernels.version()
    with raises(AttributeError, "[[cube::export]]"):
        kernels.missing()


def test_help_has_the_signature_and_the_comment(kernels):
    assert kernels.power.__doc__ == (
        "power(values: Array<float> &, factor: float = 1, exponent: int = 2)\n\n"
        "Raises each value to a power."
    )


def test_a_template_takes_its_types_from_tensors_and_the_rest_by_name(kernels):
    x, y = np.arange(3.0), np.arange(3, dtype="int16")
    kernels.scale[1, 3](x, 0.5, Times=2)
    kernels.scale[1, 3](factor=3, values=y)
    assert_array_equal(x, [0, 0.25, 0.5])
    assert_array_equal(y, [0, 3, 6])
    with raises(TypeError, "'values' must be a tensor"):
        kernels.scale[1, 3]([1], 2)
    with raises(TypeError, "'values' holds records"):
        kernels.scale[1, 3](x.view([("a", "float64")]), 2)
    with raises(TypeError, "'Times' must be an int, a bool, a dtype or a C++ name"):
        kernels.scale[1, 3](x, 2, Times="1>; int x = f<2")


def test_templates_of_other_forms():
    module = cube.compile("""
        enum class Sign { Plus, Minus };
        template <class Out, Sign S, class In>
        [[cube::export]] cube::Array<Out> convert(const cube::Client& client, cube::Slice<In> in,
                                                  auto offset, In factor = In(2)) {
          auto out = client.empty<Out>(in.len());
          cube::for_each(client, in.len(), [&](std::size_t i) {
            out[i] = Out(in[i] * factor + (S == Sign::Plus ? offset : -offset));
          });
          return out;
        }
        [[cube::export]] void whole(std::integral auto) {}
        [[cube::export]] void twice(int) {}
        [[cube::export]] void twice(float) {}
    """)
    result = module.convert(floats(1, 2), 10, Out=np.int8, S="Minus")
    assert (result.dtype, result.tolist()) == ("int8", [-8, -6])
    with raises(TypeError, "missing the template argument 'Out'"):
        module.convert(floats(1), 0)
    with raises(ValueError, "'S' is 2, and must be one of Plus, Minus"):
        module.convert(floats(1), 0, Out=float, S=2)
    with raises(cube.CompileError, "there is no whole<double>: a constraint fails"):
        module.whole(1.5)
    with raises(TypeError, "twice() is overloaded"):
        module.twice(1)


def test_an_instance_never_gets_its_own_copy_of_a_variable():
    module = cube.compile("""
        int level = 0;
        [[cube::export]] void set_level(int value) { level = value; }
        template <class T> [[cube::kernel]] void read(cube::Array<T>& out) { out[0] = level; }
        template void read<float>(cube::Array<float>&);
    """)
    x = floats(0)
    module.set_level(7)
    module.read[1, 1](x)
    assert x == 7
    with raises(cube.CompileError, "its own copy of 'level'"):
        module.read[1, 1](np.zeros(1))
