"""A built library, and what the plugin says of its functions."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _core

#: Cube's installed tree: cubecc, the plugin, the headers and the libraries.
ROOT = Path(__file__).absolute().parent / "_root"


@dataclass(frozen=True)
class Parameter:
    name: str
    #: Such as `["optional", ["list", ["int"]]]`.
    kind: list[Any]
    type: str
    is_written: bool
    is_comptime: bool
    has_default: bool
    #: None unless it is a constant number.
    default: bool | int | float | None = None


@dataclass(frozen=True)
class TemplateParameter:
    name: str
    has_default: bool
    #: The indices of the parameters that are tensors of this type.
    held_by: list[int]
    #: Of those that are of this type themselves.
    type_of: list[int]
    #: The name of its type, if it is a value of an enum.
    enum: str | None


@dataclass(frozen=True)
class Declaration:
    name: str
    doc: str
    is_kernel: bool
    needs_client: bool
    parameters: list[Parameter]
    result: list[Any]
    #: Why Python cannot call it.
    refusal: str | None = None
    entry: int | None = None
    template: list[TemplateParameter] | None = None
    #: Those of an instance of a template.
    template_arguments: list[str] | None = None


class NativeLibrary:
    def __init__(self, path: str | Path) -> None:
        self._handle, text = _core.open_library(os.fsencode(path))
        description = json.loads(text)
        self.declarations = [_declaration(**fields) for fields in description["functions"]]
        self.enums: dict[str, dict[str, int]] = {
            name: dict(values) for name, values in description["enums"].items()
        }

    def bind(self, declaration: Declaration) -> Callable[..., Any]:
        if declaration.entry is None:
            return refusing(f"{declaration.name}() {declaration.refusal}")
        parameters = [(p.name, p.has_default, p.is_comptime) for p in declaration.parameters]
        flags = declaration.is_kernel, declaration.needs_client
        return _core.bind(self._handle, declaration.entry, declaration.name, *flags, parameters)


def _declaration(parameters: list[Any], template: Any = None, **fields: Any) -> Declaration:
    return Declaration(
        parameters=[Parameter(**one) for one in parameters],
        template=template and [TemplateParameter(**one) for one in template],
        **fields,
    )


def refusing(message: str) -> Callable[..., Any]:
    def refuse(*_: object, **__: object) -> None:
        raise TypeError(message)

    return refuse


@functools.cache
def library_from(code: bytes) -> NativeLibrary:
    """The same code is loaded once, so that its kernels are compiled once."""
    return NativeLibrary(_core.memory_file(code))
