"""Calls a Cube kernel on PyTorch tensors, eagerly and in a CUDA graph, with no copy.

Usage: python3 swiglu.py build/lib/libexample_swiglu.so
"""

import argparse
import ctypes
from pathlib import Path

import torch
from torch.utils.dlpack import from_dlpack, to_dlpack

CAPSULE_NAME = b"dltensor"
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


class Swiglu:
    """silu(gate) * up, on PyTorch's current stream."""

    def __init__(self, path: Path) -> None:
        self._library = ctypes.CDLL(str(path.resolve()))

    def into(self, gate: torch.Tensor, up: torch.Tensor, out: torch.Tensor) -> None:
        self._call("swiglu_into", [gate, up, out])

    def new(self, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        result = ctypes.c_void_p()
        self._call("swiglu_new", [gate, up], ctypes.addressof(result))
        return from_dlpack(new_capsule(result, CAPSULE_NAME, None))

    def _call(self, name: str, tensors: list[torch.Tensor], *others: int) -> None:
        # The library only borrows the tensors. PyTorch reuses their memory in the stream's order.
        capsules = [to_dlpack(tensor) for tensor in tensors]
        pointers = [capsule_pointer(capsule, CAPSULE_NAME) for capsule in capsules]
        stream = torch.cuda.current_stream(tensors[0].device).cuda_stream
        function = self._library[name]
        function.restype = ctypes.c_char_p
        problem = function(*map(ctypes.c_void_p, [*pointers, *others, stream]))
        if problem is not None:
            raise RuntimeError(problem.decode())


def reference(both: torch.Tensor) -> torch.Tensor:
    gate, up = both.chunk(2, dim=1)
    return torch.nn.functional.silu(gate) * up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    swiglu = Swiglu(parser.parse_args().library)

    torch.manual_seed(1)
    both = torch.randn(1000, 2 * 777, device="cuda")
    out = torch.empty(1000, 777, device="cuda")

    # Nothing has been launched yet: the kernel is compiled during the capture.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        gate, up = (2 * both).chunk(2, dim=1)
        swiglu.into(gate, up, out)
        total = out + swiglu.new(gate, up)
    for _ in range(3):
        both.normal_()
        graph.replay()
        torch.testing.assert_close(total, 2 * reference(2 * both))
    print("In a CUDA graph, Cube matches PyTorch")

    gate, up = both.chunk(2, dim=1)
    torch.testing.assert_close(swiglu.new(gate.T, up.T), reference(both).T)
    print("Eagerly, on transposed views, Cube matches PyTorch")


if __name__ == "__main__":
    main()
