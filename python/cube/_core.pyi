from collections.abc import Callable
from typing import Any

__version__: str

def open_library(path: bytes, /) -> tuple[object, str]:
    """Loads a built module for good, and gives a handle and its description."""

def memory_file(content: bytes, /) -> str:
    """The path of a file that lasts as long as the process."""

def bind(
    handle: object,
    entry: int,
    name: str,
    is_kernel: bool,
    needs_client: bool,
    parameters: list[tuple[str, bool, bool]],
    /,
) -> Callable[..., Any]:
    """A parameter is its name, whether it has a default, and whether it is comptime.

    A kernel's result first takes `(count, dim)`, and whether the launch is checked.
    """

def load_cached(key: str, /) -> bytes | None: ...
def store_cached(key: str, content: bytes, /) -> None: ...
def dtype_of(value: object, /) -> str | None:
    """None if it is no tensor."""

def export_tensor(holder: object, is_versioned: bool, /) -> object:
    """A DLPack capsule."""

def use_host_device(name: str, /) -> str:
    """Sets this thread's device for host memory, and gives the one before."""

def prepare(work: Callable[[], object], /) -> None: ...
def add_nvrtc_folder(folder: bytes, /) -> None: ...
def sync() -> None: ...
def raise_known_failure() -> None: ...
def forget_clients() -> None: ...
def fail_at_exit() -> None:
    """Makes the process's exit status 1."""
