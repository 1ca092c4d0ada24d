"""Builds a source with cubecc, through the disk cache."""

from __future__ import annotations

import codecs
import dataclasses
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

from . import _core
from ._description import ROOT
from ._errors import CompileError
from ._source import Source

_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")


class Built(NamedTuple):
    code: bytes
    #: With the user's headers as they were.
    source: Source


class _Header(NamedTuple):
    path: str
    digest: str
    is_users: bool


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@functools.cache
def runtime_identity() -> str:
    """Built code runs only with the runtime that it was linked to."""
    return _digest((ROOT / "lib/libcube.so").read_bytes())


def build(source: Source, instance: str = "") -> Built:
    """The source's functions, or else one `instance` of a template, such as `scale<float>`."""
    files = {path: _digest(content) for path, content in source.files.items()}
    variables = [os.environ.get(name) for name in _SEARCH_PATHS]
    settings = [source.path, source.flags, source.folder, instance, files, variables]
    key = json.dumps([_core.__version__, runtime_identity(), str(ROOT), *settings], sort_keys=True)
    return _find_cached(key, source) or _build_and_store(key, source, instance)


def _find_cached(key: str, source: Source) -> Built | None:
    entry = _core.load_cached(key)
    if entry is None:
        return None
    listing, _, code = entry.partition(b"\n")
    files = dict(source.files)
    for path, digest, is_users in json.loads(listing):
        try:
            content = Path(path).read_bytes()
        except OSError:
            return None
        if _digest(content) != digest:
            return None
        if is_users:
            files[path] = content
    return Built(code, dataclasses.replace(source, files=files))


def _build_and_store(key: str, source: Source, instance: str) -> Built:
    started = time.time()
    code, paths = _run_cubecc(source, instance)
    installed = (Path("/usr"), Path(sys.prefix, "include").resolve(), ROOT.resolve())
    known = {os.path.normpath(path) for path in source.files}
    files = dict(source.files)
    headers = []
    for path in paths:
        if os.path.normpath(path) in known:
            continue
        content = Path(path).read_bytes()
        is_users = not any(map(Path(path).resolve().is_relative_to, installed))
        headers.append(_Header(path, _digest(content), is_users))
        if is_users:
            files[path] = content
    # A header that was saved meanwhile may not be the one that clang read.
    if not any(started < os.stat(header.path).st_ctime for header in headers):
        _core.store_cached(key, json.dumps(headers).encode() + b"\n" + code)
    return Built(code, dataclasses.replace(source, files=files))


def _run_cubecc(source: Source, instance: str) -> tuple[bytes, list[str]]:
    """Gives the library, and the paths of what it depends on."""
    folder = source.folder if os.path.isdir(source.folder) else "/"
    with tempfile.TemporaryDirectory(prefix="cube-") as name:
        scratch = Path(name)
        command: list[str | Path] = [ROOT / "bin/cubecc", "-O2", "-shared", "-fPIC", "-s"]
        command += ["-fvisibility=hidden", "-Wl,-z,defs", "-include", "cube/python/module.hpp"]
        command += [f"-fplugin-arg-cube-python{instance and '=' + instance}"]
        command += [f"-ffile-prefix-map={ROOT.resolve()}/include/="]
        command += ["-ivfsoverlay", _write_overlay(source, scratch)]
        command += ["-MD", "-MT", "module", "-MF", scratch / "headers", "-o", scratch / "module"]
        command += ["-iquote", os.path.dirname(source.path), _write_main(source, scratch)]
        command += [ROOT / "lib/libcube.so", *source.flags]
        run = subprocess.run(
            command,
            check=False,
            cwd=folder,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if run.returncode != 0:
            raise CompileError(run.stderr.strip() or f"clang ended with status {run.returncode}")
        if run.stderr and not instance:
            warnings.warn(run.stderr.strip(), stacklevel=6)
        paths = _prerequisites(os.fsdecode((scratch / "headers").read_bytes()))
        headers = [os.path.join(folder, path) for path in paths if not path.startswith(name)]
        return (scratch / "module").read_bytes(), headers


def _write_main(source: Source, scratch: Path) -> Path:
    """It is alone in its folder, which is the first place where its headers are looked for."""
    name = "".join(f"\\{byte:03o}" for byte in os.fsencode(source.name))
    content = source.files[source.path].removeprefix(codecs.BOM_UTF8)
    main = scratch / "source/main.cpp"
    main.parent.mkdir()
    main.write_bytes(f'#line 1 "{name}"\n'.encode() + content)
    return main


def _write_overlay(source: Source, scratch: Path) -> Path:
    roots = []
    for number, (path, content) in enumerate(source.files.items()):
        copy = scratch / f"{number}.txt"
        copy.write_bytes(content)
        roots.append({"type": "file", "name": path, "external-contents": str(copy)})
    overlay = {"version": 0, "use-external-names": False, "roots": roots}
    (scratch / "overlay").write_bytes(os.fsencode(json.dumps(overlay, ensure_ascii=False)))
    return scratch / "overlay"


def _prerequisites(rule: str) -> list[str]:
    """Of a rule in Make's syntax."""
    words = re.findall(r"(?:\\[ #]|\S)+", rule.replace("\\\n", " "))[1:]
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]
