"""GPU kernels in ordinary C++, on the tensors of PyTorch, NumPy, CuPy and JAX."""

from ._attention import attention
from ._core import __version__
from ._errors import CompileError, Error, InternalError, UnsupportedError
from ._functions import Function, Kernel
from ._libraries import Lines
from ._module import Module, compile, load
from ._operations import argmax, argmin, matmul, max, mean, min, product, softmax, sum
from ._process import checker, prepare, sync
from ._products import convolve, linear
from ._quantized import (
    Format,
    Packed,
    Scaled,
    dequantize,
    from_awq,
    from_gptq,
    from_mxfp4,
    pack,
    quantize,
)
from ._torch import torch_op

__all__ = [
    "CompileError",
    "Error",
    "Format",
    "Function",
    "InternalError",
    "Kernel",
    "Lines",
    "Module",
    "Packed",
    "Scaled",
    "UnsupportedError",
    "__version__",
    "argmax",
    "argmin",
    "attention",
    "checker",
    "compile",
    "convolve",
    "dequantize",
    "from_awq",
    "from_gptq",
    "from_mxfp4",
    "linear",
    "load",
    "matmul",
    "max",
    "mean",
    "min",
    "pack",
    "prepare",
    "product",
    "quantize",
    "softmax",
    "sum",
    "sync",
    "torch_op",
]
