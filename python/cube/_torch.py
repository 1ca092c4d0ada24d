"""Makes a kernel or an exported function an operation of `torch.library`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ._description import Parameter
from ._functions import Function, Kernel

_Values = dict[str, Any]
_TENSOR_KINDS = ("tensor", "array")
_SCHEMA_TYPES = {
    "tensor": "Tensor",
    "array": "Tensor",
    "bool": "bool",
    "int": "int",
    "enum": "int",
    "float": "float",
    "number": "Scalar",
    "str": "str",
}


def torch_op(
    name: str,
    function: Kernel | Function,
    *,
    grid: object = None,
    outputs: Mapping[str, Callable[..., Any]] | None = None,
    arguments: Mapping[str, object] | None = None,
    fake: Callable[..., Any] | None = None,
    backward: Callable[..., Any] | None = None,
    mutates: Collection[str] | None = None,
) -> Callable[..., Any]:
    """Registers `function` as the operation `name`, such as "mine::swiglu", and gives that.

    The operation takes the C++ parameters but for the `outputs`, and returns those. Each callable
    below gets the arguments that it names.

    grid: for a kernel, gives `(count, dim)`.
    outputs: for each parameter that the operation allocates, gives an empty tensor.
    arguments: gives what the C++ gets for these parameters, those of a template too. The operation
        still takes such a parameter if its callable names it.
    fake: for a function that returns tensors, gives empty ones like them. They come first among
        the results, and `backward` knows them as `result`.
    backward: first takes the gradient of each result. It gives one for each tensor among the
        operation's parameters, or None.
    mutates: the other parameters that it writes to. By default, those that are not const.
    """
    import torch

    operation = _Operation(function, grid, arguments or {}, outputs or {}, fake, mutates)
    registered = torch.library.custom_op(
        name, operation.run, mutates_args=operation.mutated, schema=operation.schema()
    )
    registered.register_fake(operation.pretend)
    if backward is not None:
        gradients = _Gradients(operation, backward)
        registered.register_autograd(gradients.compute, setup_context=gradients.save)
    result: Callable[..., Any] = registered
    return result


def _is_function(value: object) -> bool:
    return callable(value) and not isinstance(value, type)


def _parameters_of(value: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(value).parameters.values()) if _is_function(value) else []


def _contiguous(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_contiguous(item) for item in value]
    return None if value is None else value.contiguous()


class _ByName:
    """A callable of the user's, with the names that it asks for after its `leading` parameters.

    Anything else stands for itself.
    """

    def __init__(self, role: str, function: Any, known: list[str], leading: int = 0) -> None:
        self._function = function if _is_function(function) else lambda *_: function
        self.names = []
        for parameter in _parameters_of(function)[leading:]:
            if parameter.kind == parameter.VAR_KEYWORD:
                self.names = known
            elif parameter.name in known:
                self.names.append(parameter.name)
            elif parameter.default is parameter.empty:
                choices = ", ".join(known)
                raise TypeError(f"{role} takes '{parameter.name}', and may take only {choices}")

    def __call__(self, values: _Values, *leading: object) -> Any:
        return self._function(*leading, **{name: values[name] for name in self.names})


def _innermost(kind: list[Any]) -> str:
    return _innermost(kind[1]) if kind[0] in ("optional", "list") else str(kind[0])


def _schema_type(kind: list[Any], alias: str = "") -> str:
    if kind[0] in ("optional", "list"):
        return _schema_type(kind[1], alias) + ("?" if kind[0] == "optional" else "[]")
    return _SCHEMA_TYPES[kind[0]] + alias


class _Operation:
    def __init__(
        self,
        function: Kernel | Function,
        grid: object,
        arguments: Mapping[str, object],
        outputs: Mapping[str, Callable[..., Any]],
        fake: Callable[..., Any] | None,
        mutates: Collection[str] | None,
    ) -> None:
        declaration = function._declaration
        self._function = function
        given = {
            name
            for name, value in arguments.items()
            if name not in [one.name for one in _parameters_of(value)]
        }
        self.inputs = [one for one in declaration.parameters if one.name not in {*outputs, *given}]
        self.input_names = [one.name for one in self.inputs]
        self._flat = {one.name for one in declaration.parameters if _innermost(one.kind) == "array"}
        all_names = [one.name for one in declaration.parameters]
        known = [*self.input_names, *outputs]
        written = [one.name for one in self.inputs if one.is_written]
        self.mutated = written if mutates is None else list(mutates)
        for name in [*outputs, *self.mutated, *arguments]:
            if name not in [*all_names, *(one.name for one in declaration.template or [])]:
                raise TypeError(f"{declaration.name}() has no parameter '{name}'")

        result = declaration.result
        returned = result[1:] if result[0] == "tuple" else [] if result[0] == "none" else [result]
        if any(kind[0] not in _TENSOR_KINDS for kind in returned):
            raise TypeError(
                f"{declaration.name}() must return nothing, a tensor or a tuple of them"
            )
        if bool(returned) != (fake is not None):
            raise TypeError("give 'fake' for a function that returns tensors, and for no other")
        if declaration.is_kernel != (grid is not None):
            raise TypeError("give 'grid' for a kernel, and for no other function")
        self.returned_count = len(returned)
        self.result_count = len(returned) + len(outputs)
        self.outputs = {
            name: _ByName(f"the output '{name}'", make, self.input_names)
            for name, make in outputs.items()
        }
        self._arguments = {
            name: _ByName(f"the argument '{name}'", value, known)
            for name, value in arguments.items()
        }
        self._grid = None if grid is None else _ByName("'grid'", grid, known)
        self._fake = fake and _ByName("'fake'", fake, self.input_names)

    def schema(self) -> str:
        parameters = ", ".join(self._declare(one, i) for i, one in enumerate(self.inputs))
        results = ", ".join(["Tensor"] * self.result_count)
        return f"({parameters}) -> " + (results if self.result_count == 1 else f"({results})")

    def _declare(self, parameter: Parameter, number: int) -> str:
        if _innermost(parameter.kind) not in _SCHEMA_TYPES:
            raise TypeError(
                f"an operation cannot take '{parameter.name}', a {parameter.type}; give it in "
                "'arguments'"
            )
        spelled = _schema_type(parameter.kind, f"(a{number}!)" * (parameter.name in self.mutated))
        if _innermost(parameter.kind) == "int" and not parameter.is_comptime:
            # Else torch.compile would specialise on each value.
            spelled = spelled.replace("int", "SymInt")
        if not parameter.has_default:
            return f"{spelled} {parameter.name}"
        if parameter.default is None:
            return f"{spelled.removesuffix('?')}? {parameter.name}=None"
        return f"{spelled} {parameter.name}={parameter.default}"

    def _values(self, args: tuple[Any, ...]) -> _Values:
        values = {one.name: one.default for one in self.inputs}
        values.update(zip(self.input_names, args, strict=False))
        for name in self._flat.intersection(values).difference(self.mutated):
            values[name] = _contiguous(values[name])
        made = {name: make(values) for name, make in self.outputs.items()}
        return values | made | {name: _contiguous(made[name]) for name in self._flat & made.keys()}

    def _results(self, returned: Any, values: _Values) -> Any:
        results = [returned] if self.returned_count == 1 else list(returned or ())
        results += [values[name] for name in self.outputs]
        return results[0] if len(results) == 1 else tuple(results) or None

    def run(self, *args: Any) -> Any:
        values = self._values(args)
        left_out = {one.name for one in self.inputs if one.has_default and values[one.name] is None}
        given = {name: value for name, value in values.items() if name not in left_out}
        given |= {name: make(values) for name, make in self._arguments.items()}
        function: Any = self._function
        call = function[tuple(self._grid(values))] if self._grid else function
        return self._results(call(**given), values)

    def pretend(self, *args: Any) -> Any:
        values = self._values(args)
        return self._results(self._fake(values) if self._fake else None, values)


class _Gradients:
    """Only the tensors that `backward` names are kept for it."""

    def __init__(self, operation: _Operation, backward: Callable[..., Any]) -> None:
        self._operation = operation
        known = [*operation.input_names, *operation.outputs]
        known += ["result"] * (operation.returned_count > 0)
        self._backward = _ByName("'backward'", backward, known, operation.result_count)
        self._tensors = [
            one.name for one in operation.inputs if _innermost(one.kind) in _TENSOR_KINDS
        ]

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        import torch
        from torch.utils._pytree import tree_flatten

        operation = self._operation
        results = (output,) if operation.result_count == 1 else output
        count = operation.returned_count
        values = {"result": results[0] if count == 1 else results[:count]}
        values.update(zip(operation.input_names, inputs, strict=True))
        values.update(zip(operation.outputs, results[count:], strict=True))
        leaves, ctx.layout = tree_flatten({name: values[name] for name in self._backward.names})
        ctx.others = [None if torch.is_tensor(leaf) else leaf for leaf in leaves]
        ctx.save_for_backward(*[leaf if torch.is_tensor(leaf) else None for leaf in leaves])

    def compute(self, ctx: Any, *grads: Any) -> tuple[Any, ...]:
        pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
        values = ctx.layout.unflatten([other if saved is None else saved for saved, other in pairs])
        found = self._backward(values, *grads)
        found = found if isinstance(found, tuple) else (found,)
        if len(found) != len(self._tensors):
            raise TypeError(
                f"'backward' gave {len(found)} gradients, and must give one or None for each of "
                + ", ".join(self._tensors)
            )
        by_name = dict(zip(self._tensors, found, strict=True))
        return tuple(by_name.get(name) for name in self._operation.input_names)
