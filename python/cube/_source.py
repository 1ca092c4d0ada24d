"""C++, with all that it takes to build the same module again."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

AnyPath = str | os.PathLike[str]

_TEXT_NAME = "<source>"


@dataclass(frozen=True)
class Source:
    #: Absolute, and among the `files`.
    path: str
    flags: tuple[str, ...]
    #: Where relative paths in the flags start, or nothing if there can be none.
    folder: str
    #: By their paths. Clang sees these in place of what is on disk.
    files: Mapping[str, bytes]

    @staticmethod
    def of_file(
        path: AnyPath, content: bytes, include_dirs: Sequence[AnyPath], flags: Sequence[str]
    ) -> Source:
        for name, value in (("include_dirs", include_dirs), ("flags", flags)):
            if isinstance(value, str | os.PathLike):
                raise TypeError(f"'{name}' must be a list, with an item for each")
        includes = [f"-I{Path(folder).resolve()}" for folder in include_dirs]
        folder = os.getcwd() if flags else ""
        return Source(os.fspath(path), (*includes, *flags), folder, {os.fspath(path): content})

    @staticmethod
    def of_text(text: str, include_dirs: Sequence[AnyPath], flags: Sequence[str]) -> Source:
        if not isinstance(text, str):
            raise TypeError(f"'source' must be a str, not {type(text).__name__}; see cube.load")
        # Text that names no file of its own is the same module wherever it is compiled.
        folder = os.getcwd() if "include" in text and '"' in text else "/"
        return Source.of_file(Path(folder, _TEXT_NAME), text.encode(), include_dirs, flags)

    @property
    def name(self) -> str:
        """As messages show it."""
        return _TEXT_NAME if os.path.basename(self.path) == _TEXT_NAME else self.path
