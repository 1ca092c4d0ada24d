"""Modules of C++, from text, from a file or as they were saved."""

from __future__ import annotations

import collections
import enum
import os
import types
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import _archive, _core
from ._build import build
from ._description import Declaration, NativeLibrary, library_from, refusing
from ._errors import CompileError
from ._functions import Function, Kernel
from ._source import AnyPath, Source
from ._templates import Template


class Module:
    """Its attributes are the kernels, the exported functions and their enums.

    One in a namespace is `module.physics.step` or `module["physics::step"]`, and `module.step` too
    unless it has a namesake.
    """

    def __init__(self, source: Source, builds: dict[str, bytes]) -> None:
        self._source = source
        self._builds = builds
        library = library_from(builds[""])
        families = collections.defaultdict(list)
        for declaration in library.declarations:
            families[declaration.name].append(declaration)
        self._members: dict[str, Any] = {
            name: self._member(library, family) for name, family in families.items()
        }
        self._members.update({name: self._enum(name, one) for name, one in library.enums.items()})
        for name, member in self._members.items():
            *path, last = name.split("::")
            scope: Any = self
            for part in path:
                scope = vars(scope).setdefault(part, types.SimpleNamespace())
            vars(scope).setdefault(last, member)
        uses = collections.Counter(map(_unqualified, self._members))
        for name, member in self._members.items():
            if uses[_unqualified(name)] == 1:
                vars(self).setdefault(_unqualified(name), member)

    def _enum(self, name: str, values: dict[str, int]) -> Any:
        create: Any = enum.IntEnum
        made = create(_unqualified(name), values, qualname=name)
        made.__reduce_ex__ = lambda member, _: (_enumerator, (self, name, member.name))
        return made

    def _member(self, library: NativeLibrary, family: list[Declaration]) -> Kernel | Function:
        declaration, *overloads = [one for one in family if one.template_arguments is None]
        entry: Callable[..., Any]
        if overloads:
            entry = refusing(f"{declaration.name}() is overloaded: give each form its own name")
        elif declaration.template is None or declaration.refusal is not None:
            entry = library.bind(declaration)
        else:
            instances = {
                tuple(one.template_arguments): library.bind(one)
                for one in family
                if one.template_arguments is not None
            }
            entry = Template(declaration, instances, self._instantiate, library.enums)
        return (Kernel if declaration.is_kernel else Function)(self, declaration, entry)

    def _instantiate(self, instance: str) -> Callable[..., Any]:
        if instance not in self._builds:
            try:
                self._builds[instance] = build(self._source, instance).code
            except CompileError as error:
                if "<overloaded function type>" not in str(error):
                    raise
                reason = "a constraint fails, or an argument is of the wrong kind or out of range"
                raise CompileError(f"there is no {instance}: {reason}") from None
        library = library_from(self._builds[instance])
        return library.bind(library.declarations[0])

    def __getitem__(self, name: str) -> Any:
        return self._members[name]

    def __getattr__(self, name: str) -> Any:
        members = vars(self).get("_members", {})
        if namesakes := [one for one in members if _unqualified(one) == name]:
            choices = " or ".join(f"module[{one!r}]" for one in namesakes)
            raise AttributeError(f"'{name}' could be {choices}")
        raise AttributeError(
            f"the module has no '{name}'; mark a function [[cube::kernel]] or [[cube::export]]. "
            f"It has: {', '.join(members) or 'nothing'}"
        )

    def __repr__(self) -> str:
        return f"<cube.Module {self._source.name}: {', '.join(self._members)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self._source, dict(self._builds))

    def save(self, path: AnyPath) -> None:
        """Writes a file that `cube.load` opens with no clang.

        It has the source, and the instances of templates that have been called so far.
        """
        draft = Path(f"{os.fspath(path)}.{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(_archive.pack(self._source, dict(self._builds)))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _unqualified(name: str) -> str:
    return name.rpartition("::")[2]


def _enumerator(module: Module, enumeration: str, name: str) -> Any:
    return module[enumeration][name]


def _module_of(source: Source) -> Module:
    _core.raise_known_failure()
    code, source = build(source)
    return Module(source, {"": code})


def compile(
    source: str, *, include_dirs: Sequence[AnyPath] = (), flags: Sequence[str] = ()
) -> Module:
    """Builds C++ text, or finds it in the cache. `flags` go to clang, after `-O2`.

    Raises `cube.CompileError` with clang's message.
    """
    return _module_of(Source.of_text(source, include_dirs, flags))


def load(
    path: AnyPath, *, include_dirs: Sequence[AnyPath] = (), flags: Sequence[str] = ()
) -> Module:
    """As `compile` for a file of C++. It also opens what `Module.save` wrote."""
    content = Path(path).read_bytes()
    if not content.startswith(_archive.MAGIC):
        return _module_of(Source.of_file(Path(path).resolve(), content, include_dirs, flags))
    if include_dirs or flags:
        raise ValueError(f"{os.fspath(path)} is a saved module, which has its own flags")
    return Module(*_archive.unpack(content, os.fspath(path)))
