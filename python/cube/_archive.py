"""The file that `Module.save` writes. docs/python.md gives its format."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Mapping

from ._build import build, runtime_identity
from ._errors import CompileError, Error
from ._source import Source

FORMAT = 1
MAGIC = b"PK\x03\x04"


def pack(source: Source, builds: Mapping[str, bytes]) -> bytes:
    """`builds` has the module's own code under "", and that of each instance under its name."""
    manifest = {
        "format": FORMAT,
        "runtime": runtime_identity(),
        "path": source.path,
        "flags": source.flags,
        "folder": source.folder,
        "files": list(source.files),
        "builds": list(builds),
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("module.json", json.dumps(manifest, indent=1))
        for folder, contents in (("files", source.files), ("builds", builds)):
            for number, content in enumerate(contents.values()):
                archive.writestr(f"{folder}/{number}", content)
    return buffer.getvalue()


def unpack(content: bytes, name: str) -> tuple[Source, dict[str, bytes]]:
    """What another build of Cube saved is built again from its source."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            manifest = json.loads(archive.read("module.json"))
            if manifest["format"] != FORMAT:
                raise Error(f"{name} has the format {manifest['format']}, and needs a later Cube")
            files, builds = (
                {key: archive.read(f"{folder}/{i}") for i, key in enumerate(manifest[folder])}
                for folder in ("files", "builds")
            )
        source = Source(manifest["path"], tuple(manifest["flags"]), manifest["folder"], files)
        if manifest["runtime"] == runtime_identity():
            return source, builds
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise Error(f"{name} is damaged, or is no saved module: {error}") from error
    try:
        return source, {instance: build(source, instance).code for instance in builds}
    except CompileError as error:
        reason = f"another build of Cube saved {name}, so it must be compiled again"
        raise CompileError(f"{reason}:\n{error}") from None
