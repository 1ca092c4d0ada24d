"""GPU kernels in ordinary C++, on the tensors of PyTorch, NumPy, CuPy and JAX."""

from ._attention import attention
from ._core import __version__
from ._errors import CompileError, Error, InternalError, UnsupportedError
from ._functions import Function, Kernel
from ._libraries import Lines
from ._module import Module, compile, load
from ._operations import argmax, argmin, matmul, max, mean, min, product, softmax, sum
from ._process import checker, sync
from ._torch import torch_op

__all__ = [
    "CompileError",
    "Error",
    "Function",
    "InternalError",
    "Kernel",
    "Lines",
    "Module",
    "UnsupportedError",
    "__version__",
    "argmax",
    "argmin",
    "attention",
    "checker",
    "compile",
    "load",
    "matmul",
    "max",
    "mean",
    "min",
    "product",
    "softmax",
    "sum",
    "sync",
    "torch_op",
]
