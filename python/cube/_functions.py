"""The kernels and functions of a module, as Python calls them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ._description import Declaration, Parameter

Sides = int | Sequence[int]


def _show(parameter: Parameter) -> str:
    default = "..." if parameter.default is None else parameter.default
    return f"{parameter.name}: {parameter.type}" + f" = {default}" * parameter.has_default


class _Member:
    def __init__(self, module: object, declaration: Declaration, entry: Callable[..., Any]) -> None:
        self._module = module
        self._declaration = declaration
        self._entry = entry
        self.__name__ = declaration.name
        self.__doc__ = f"{self._signature()}\n\n{declaration.doc}".strip()

    def _signature(self) -> str:
        names = ", ".join(one.name for one in self._declaration.template or [])
        parameters = ", ".join(map(_show, self._declaration.parameters))
        return f"{self.__name__}{names and f'<{names}>'}({parameters})"

    def __repr__(self) -> str:
        return f"<cube.{type(self).__name__} {self._signature()}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self._module, self.__name__)


class Function(_Member):
    """A C++ function that is marked `[[cube::export]]`."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._entry(*args, **kwargs)

    def __getitem__(self, geometry: object) -> NoReturn:
        raise TypeError(f"{self.__name__} is no kernel: call it as {self.__name__}(...)")


class Kernel(_Member):
    """A `[[cube::kernel]]`. `kernel[count, dim](...)` launches `count` cubes of `dim` units.

    Each of the two is a number, or up to three of them for x, y and z.
    """

    _is_checked = True

    def __getitem__(self, geometry: tuple[Sides, Sides]) -> Callable[..., None]:
        return functools.partial(self._entry, geometry, self._is_checked)

    def __call__(self, /, *args: object, **kwargs: object) -> None:
        raise TypeError(f"launch a kernel with its cubes, as in {self.__name__}[count, 256](...)")

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem if self._is_checked else _unchecked, (self._module, self.__name__)

    @functools.cached_property
    def unchecked(self) -> Kernel:
        """The same kernel with no checks of its indices, as by `cube::launch_unchecked`."""
        kernel = Kernel(self._module, self._declaration, self._entry)
        kernel._is_checked = False
        return kernel


def _unchecked(module: Any, name: str) -> Any:
    return module[name].unchecked
