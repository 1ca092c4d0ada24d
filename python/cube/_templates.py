"""Works out a template's arguments from those of a call."""

from __future__ import annotations

import enum
import operator
import re
from collections.abc import Callable
from typing import Any

from . import _core
from ._description import Declaration, TemplateParameter
from ._dtypes import CPP_TYPES, name_of
from ._libraries import Lines

_QUALIFIED_NAME = re.compile(r"[A-Za-z_]\w*(::[A-Za-z_]\w*)*")
_NUMBER_TYPES = {bool: "bool", int: "std::int64_t", float: "double"}


class Template:
    """Calls the instance that suits the arguments, which `instantiate` builds when first needed."""

    def __init__(
        self,
        declaration: Declaration,
        instances: dict[tuple[str, ...], Callable[..., Any]],
        instantiate: Callable[[str], Callable[..., Any]],
        enums: dict[str, dict[str, int]],
    ) -> None:
        self._enums = enums
        self._declaration = declaration
        self._instances = instances
        self._instantiate = instantiate
        # A kernel's entry first takes its geometry, and whether it is checked.
        self._first = 2 if declaration.is_kernel else 0

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        key = self._arguments(args[self._first :], kwargs)
        entry = self._instances.get(key)
        if entry is None:
            entry = self._instantiate(f"{self._declaration.name}<{', '.join(key)}>")
            self._instances[key] = entry
        return entry(*args, **kwargs)

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, ...]:
        """Takes the template's own out of `kwargs`."""
        parameters = self._declaration.template or []
        spelled = [
            self._spell(one, kwargs.pop(one.name))
            if one.name in kwargs
            else self._deduce(one, args, kwargs)
            for one in parameters
        ]
        while spelled and not spelled[-1] and parameters[len(spelled) - 1].has_default:
            spelled.pop()
        if "" in spelled:
            raise self._missing(parameters[spelled.index("")])
        return tuple(spelled)

    def _missing(self, parameter: TemplateParameter) -> TypeError:
        function = self._declaration
        if sources := parameter.held_by or parameter.type_of:
            wanted = "a tensor" if parameter.held_by else "a tensor or a number"
            name = function.parameters[sources[0]].name
            return TypeError(f"{function.name}(): '{name}' must be {wanted}, which gives its type")
        return TypeError(
            f"{function.name}() is missing the template argument '{parameter.name}': "
            f"give it by name, as in {parameter.name}=..."
        )

    def _deduce(
        self, parameter: TemplateParameter, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> str:
        for index in parameter.held_by + parameter.type_of:
            name = self._declaration.parameters[index].name
            value = args[index] if index < len(args) else kwargs.get(name)
            if index in parameter.held_by:
                while isinstance(value, list | tuple) and value:
                    value = value[0]
                found = self._type_in(name, value.tensor if isinstance(value, Lines) else value)
            elif held := self._type_in(name, value):
                found = f"cube::Tensor<{held}>"
            else:
                dtype = name_of(getattr(value, "dtype", ""))
                found = _NUMBER_TYPES.get(type(value)) or CPP_TYPES.get(dtype, "")
            if found:
                return found
        return ""

    def _type_in(self, name: str, value: object) -> str:
        try:
            dtype = _core.dtype_of(value)
        except (BufferError, RuntimeError) as error:
            problem = f"'{name}' cannot be shared by its library: {error}"
            raise ValueError(f"{self._declaration.name}(): {problem}") from None
        if dtype is not None and dtype not in CPP_TYPES:
            raise TypeError(f"{self._declaration.name}(): '{name}' holds {dtype}, which Cube lacks")
        return CPP_TYPES[dtype] if dtype else ""

    def _spell_enumerator(self, name: str, enumeration: str, value: Any) -> str:
        enumerators = self._enums.get(enumeration, {})
        given = value.name if isinstance(value, enum.Enum) else value
        for enumerator, number in enumerators.items():
            if given in (enumerator, number, f"{enumeration}::{enumerator}"):
                return f"{enumeration}::{enumerator}"
        problem = f"'{name}' is {value!r}, and must be one of {', '.join(enumerators)}"
        raise ValueError(f"{self._declaration.name}(): {problem}")

    def _spell(self, parameter: TemplateParameter, value: Any) -> str:
        """Only a number or a name reaches the C++."""
        name = parameter.name
        if parameter.enum is not None:
            return self._spell_enumerator(name, parameter.enum, value)
        if isinstance(value, type) and value in _NUMBER_TYPES:
            return _NUMBER_TYPES[value]
        if isinstance(value, bool):
            return "true" if value else "false"
        if hasattr(type(value), "__index__"):
            return str(operator.index(value))
        if name_of(value) in CPP_TYPES:
            return CPP_TYPES[name_of(value)]
        if isinstance(value, str) and _QUALIFIED_NAME.fullmatch(value):
            return value
        raise TypeError(
            f"{self._declaration.name}(): '{name}' must be an int, a bool, a dtype or a C++ name, "
            f"not {value!r}"
        )
