"""What is particular to each library of tensors. `_core` calls these."""

from __future__ import annotations

import importlib
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _core

_DLPACK_VERSION = (1, 1)
_HOST, _CUDA, _CUDA_MANAGED = 1, 2, 13
# CUDA's default stream is 0, which DLPack spells as 1.
_DEFAULT_STREAM = 1
# DLPack's codes for the types that NumPy has only through ml_dtypes.
_NARROW_CODES = {"bfloat16": 4, "float8_e4m3fn": 10, "float8_e5m2": 12}
# The code for opaque items, here for the bytes of a structured array.
_RECORDS_CODE = 3


@dataclass(frozen=True)
class Lines:
    """A tensor for a parameter whose items are `cube::Line`s, with `width` numbers in each."""

    tensor: Any
    width: int


class Result(NamedTuple):
    """A tensor that C++ has returned. Its strides count numbers."""

    holder: object
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    gpu: int
    address: int
    is_read_only: bool
    #: What the library's `allocate` gave, if that is where it lies, and how many bytes in.
    memory: Any
    offset: int


class _Shared:
    """Offers a result through DLPack.

    The work on it is done, or is on the stream that its library will use.
    """

    def __init__(self, result: Result) -> None:
        self._result = result

    def __dlpack__(self, *, max_version: tuple[int, int] | None = None, **_: object) -> object:
        return _core.export_tensor(self._result.holder, (max_version or (0, 0)) >= (1, 0))

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_HOST, 0) if self._result.gpu < 0 else (_CUDA, self._result.gpu)


class Library:
    """Any that speaks DLPack."""

    exchange_api: object = None
    exchange_veto: object = None
    is_immutable = False
    has_allocator = False

    def current_stream(self, gpu: int) -> int | None:
        """None if the library has no such thing. A call on its tensors then waits for the GPU."""
        return None

    def export(self, tensor: Any, stream: int | None) -> tuple[Any, ...]:
        """A capsule that is ready on `stream`, the library's own stream, and perhaps a type code."""
        kind, index = tensor.__dlpack_device__()
        if kind not in (_CUDA, _CUDA_MANAGED):
            return _capsule_of(tensor), None
        own = self.current_stream(index)
        wanted = own if stream is None else stream
        return _capsule_of(tensor, stream=wanted or _DEFAULT_STREAM), own

    def allocate(self, like: Any, size: int) -> tuple[object, int] | None:
        """Bytes on the device of `like` that are reused in its stream's order, and their address.

        With None, they come from Cube's pool.
        """
        return None

    def receive(self, like: Any, fields: tuple[Any, ...]) -> Any:
        return self.tensor_of(like, Result(*fields))

    def tensor_of(self, like: Any, result: Result) -> Any:
        if hasattr(like, "__array_namespace__"):
            return like.__array_namespace__().from_dlpack(_Shared(result))
        return _Shared(result)


def _capsule_of(tensor: Any, **options: object) -> object:
    try:
        return tensor.__dlpack__(max_version=_DLPACK_VERSION, **options)
    except TypeError:  # The protocol's way to say that it knows only the first version.
        return tensor.__dlpack__(**options)


class _ArrayInterface:
    def __init__(self, result: Result, size: int) -> None:
        self._holder = result.holder
        self.__array_interface__ = {
            "version": 3,
            "typestr": f"|V{size}",
            "data": (result.address, result.is_read_only),
            "shape": result.shape,
            "strides": tuple(stride * size for stride in result.strides),
        }


class _NumPy(Library):
    def export(self, tensor: Any, stream: int | None) -> tuple[Any, ...]:
        dtype = tensor.dtype
        if dtype.names is not None:
            return _capsule_of(tensor[..., None].view("uint8")), None, _RECORDS_CODE
        code = _NARROW_CODES.get(dtype.type.__name__)
        if code is not None:
            return _capsule_of(tensor.view(f"u{dtype.itemsize}")), None, code
        return _capsule_of(tensor), None

    def tensor_of(self, like: Any, result: Result) -> Any:
        # Many versions of NumPy make all that comes through DLPack read-only.
        numpy = importlib.import_module("numpy")
        if result.dtype in _NARROW_CODES:
            importlib.import_module("ml_dtypes")
        dtype = numpy.dtype(result.dtype)
        if result.address == 0:
            return numpy.empty(result.shape, dtype)
        return numpy.asarray(_ArrayInterface(result, dtype.itemsize)).view(dtype)


def _numbers_in(dtype: Any, offset: int = 0) -> list[tuple[int, str]]:
    if dtype.names is not None:
        parts = [dtype.fields[name][:2] for name in dtype.names]
    elif dtype.subdtype is not None:
        parts = [(dtype.base, at) for at in range(0, dtype.itemsize, dtype.base.itemsize)]
    else:
        return [(offset, str(dtype))]
    return sorted(number for part, at in parts for number in _numbers_in(part, offset + at))


def records_fit(array: Any, numbers: list[tuple[int, str]], offsets: dict[str, int]) -> bool:
    """Whether a structured array has a struct's numbers, and no field where its namesake is not."""
    fields = array.dtype.fields
    agree = all(offsets.get(name, field[1]) == field[1] for name, field in fields.items())
    return agree and _numbers_in(array.dtype) == sorted(numbers)


class _Torch(Library):
    has_allocator = True

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self.exchange_api = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        self.exchange_veto = torch.Tensor.is_neg

    def current_stream(self, gpu: int) -> int:
        return int(self._torch.cuda.current_stream(gpu).cuda_stream)

    def export(self, tensor: Any, stream: int | None) -> tuple[Any, ...]:
        if tensor.is_neg():
            raise BufferError("its memory holds the negated numbers; call resolve_neg()")
        return super().export(tensor.detach(), stream)

    def allocate(self, like: Any, size: int) -> tuple[object, int]:
        storage = self._torch.UntypedStorage(size, device=like.device)
        return storage, storage.data_ptr()

    def tensor_of(self, like: Any, result: Result) -> Any:
        dtype = getattr(self._torch, result.dtype)
        if result.address == 0:
            return self._torch.empty(result.shape, dtype=dtype, device=like.device)
        if result.memory is None:
            return self._torch.from_dlpack(_Shared(result))
        # Not through DLPack, whose tensors `record_stream` and `resize_` do not work on.
        tensor = self._torch.empty(0, dtype=dtype, device=like.device)
        offset = result.offset // dtype.itemsize
        return tensor.set_(result.memory, offset, result.shape, result.strides)


class _CuPy(Library):
    has_allocator = True

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def current_stream(self, gpu: int) -> int:
        return int(self._cupy.cuda.get_current_stream(gpu).ptr)

    def allocate(self, like: Any, size: int) -> tuple[object, int] | None:
        with like.device:
            # Unlike PyTorch, CuPy would reuse the memory while the graph still has its address.
            if self._cupy.cuda.get_current_stream().is_capturing():
                return None
            memory = self._cupy.cuda.alloc(size)
        return memory, memory.ptr

    def tensor_of(self, like: Any, result: Result) -> Any:
        with like.device:
            return self._cupy.from_dlpack(_Shared(result))


class _Jax(Library):
    is_immutable = True

    def tensor_of(self, like: Any, result: Result) -> Any:
        view = super().tensor_of(like, result)
        if result.gpu < 0:
            return view
        # JAX hands foreign memory back while its own work on that is still queued.
        return like.__array_namespace__().array(view, copy=True).block_until_ready()


NUMPY = _NumPy()


def library_for(kind: type) -> Library | None:
    """None if objects of this type are no tensors."""

    def is_of(module: str, name: str) -> bool:
        return issubclass(kind, getattr(sys.modules.get(module), name, ()))

    if not hasattr(kind, "__dlpack__") or is_of("numpy", "generic"):
        return None
    if is_of("numpy", "ndarray"):
        return NUMPY
    if is_of("torch", "Tensor"):
        return _Torch(sys.modules["torch"])
    if is_of("cupy", "ndarray"):
        return _CuPy(sys.modules["cupy"])
    return _Jax() if is_of("jax", "Array") else Library()
