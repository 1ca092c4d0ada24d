"""What belongs to the process as a whole: its failed checks, its devices, its forks and its exit."""

import atexit
import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from . import _core
from ._errors import Error

_Size = TypeVar("_Size")


def sync() -> None:
    """Waits for every GPU that Cube has used, and raises `cube.Error` for a failed check."""
    _core.sync()


def prepare(work: Callable[[_Size], object], sizes: Iterable[_Size]) -> None:
    """Compiles, in parallel, the kernels that `work(size)` launches for each size, and runs none."""

    def for_each_size() -> None:
        for size in sizes:
            work(size)

    _core.prepare(for_each_size)


@contextlib.contextmanager
def checker(architecture: str = "sm_90") -> Iterator[None]:
    """Runs this thread's calls on host tensors in the checker, which stands for such a GPU.

    It is slow, and finds races, unset memory and divergent barriers. The end of the block raises
    `cube.Error` for what it has found.
    """
    before = _core.use_host_device(f"cpu:{architecture}")
    try:
        yield
    finally:
        _core.use_host_device(before)
        _core.raise_known_failure()


def _report_at_exit() -> None:
    try:
        _core.sync()
    except Error as error:
        print(f"cube.Error: no call of cube.sync() followed this failure: {error}", file=sys.stderr)
        _core.fail_at_exit()


def _offer_packaged_nvrtc() -> None:
    """As PyTorch, CuPy and JAX install it with pip, or conda does."""
    folders = [Path(entry, "nvidia", name, "lib") for entry in sys.path for name in _NVRTC_PACKAGES]
    for folder in filter(os.path.isdir, [*folders, Path(sys.prefix, "lib")]):
        _core.add_nvrtc_folder(os.fsencode(folder.absolute()))


_NVRTC_PACKAGES = ("cu13", "cuda_nvrtc")

_offer_packaged_nvrtc()
atexit.register(_report_at_exit)
os.register_at_fork(after_in_child=_core.forget_clients)
