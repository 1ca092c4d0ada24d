"""The small forms of activations and weights, and the ways to and from them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, overload

from ._dtypes import name_of
from ._operations import is_traced, native

# The C++ enumerator, the bits, and the usual run.
_KINDS = {
    "int2": (0, 2, 128),
    "int4": (0, 4, 128),
    "int8": (0, 8, 128),
    "fp8": (1, 8, 0),
    "code_book": (2, 0, 64),
    "nf4": (3, 4, 64),
    "mxfp4": (4, 4, 32),
}
BLOCKS = ("tensor", "row", "1x128", "128x128")


@dataclass(frozen=True, eq=False)
class Format:
    """What the codes of packed weights stand for.

    kind: "int2", "int4", "int8", "fp8", "nf4", "mxfp4", or "code_book" with a `code_book` of 4, 16
        or 256 float32.
    run: how many weights in a row share a scale: a power of two from 16 on, or 0 for all. By
        default it is 128 for integers, 0 for fp8, 64 for code books, and for mxfp4 always 32.
    has_zeros: whether integers have a zero point for each run.
    """

    kind: str
    run: int | None = None
    has_zeros: bool = False
    code_book: Any = None

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise ValueError(f"Format(): 'kind' is {self.kind!r}, and not one of {list(_KINDS)}")
        if (self.code_book is not None) != (self.kind == "code_book"):
            raise ValueError("Format(): a 'code_book' goes with that kind, and only with that")
        if self.has_zeros and not self.kind.startswith("int"):
            raise ValueError("Format(): only integers have zero points")
        if self.kind == "mxfp4" and self.run not in (None, 32):
            raise ValueError("Format(): the 'run' of mxfp4 is 32")


@dataclass(frozen=True, eq=False)
class Scaled:
    """fp8 or int8 that stands for `values * scales`.

    `scales` is float32, with the rank of `values`. Each of its last two extents is 1, that of
    `values` over 128 and rounded up, or for rows, that of `values`.
    """

    values: Any
    scales: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)


@dataclass(frozen=True, eq=False)
class Packed:
    """Weights in the order that the kernel reads them, for activations of `dtype`.

    The layout of `words` may change between releases, so store the checkpoint and not this.
    """

    format: Format
    dtype: str
    shape: tuple[int, ...]
    words: Any
    order: Any = None


def packing_of(format: Format, dtype: str) -> tuple[int, int, int, bool, bool]:
    kind, bits, run = _KINDS[format.kind]
    run = run if format.run is None else format.run
    return kind, bits, run, format.has_zeros, dtype == "float16"


def tensors_of(operand: Any) -> list[Any]:
    """The fields of the C++ `Operand`."""
    if isinstance(operand, Packed):
        return [operand.words, None, operand.order, operand.format.code_book]
    if isinstance(operand, Scaled):
        return [operand.values, operand.scales, None, None]
    return [operand, None, None, None]


def _half_for(function: str, dtype: object, like: Any) -> str:
    """By default float16 for what holds that, and bfloat16 for the rest."""
    if dtype is None:
        return "float16" if name_of(getattr(like, "dtype", None)) == "float16" else "bfloat16"
    if name_of(dtype) not in ("float16", "bfloat16"):
        raise TypeError(f"{function}(): 'dtype' must be float16 or bfloat16, not {name_of(dtype)}")
    return name_of(dtype)


def _packed(format: Format | None, dtype: str, parts: tuple[Any, ...]) -> Packed:
    words, order, shape, bits, run = parts
    return Packed(format or Format(f"int{bits}", run, True), dtype, tuple(shape), words, order)


@overload
def quantize(numbers: Any, format: Format, *, dtype: object = None) -> Packed: ...
@overload
def quantize(numbers: Any, format: object, *, block: str) -> Scaled: ...
def quantize(
    numbers: Any, format: object, *, dtype: object = None, block: str | None = None
) -> Packed | Scaled:
    """Rounds a matrix, or a stack of them, to the nearest codes.

    With a `Format`, it gives `Packed` weights for activations of `dtype`. With the dtype int8 or
    one of fp8, it gives a `Scaled`, with a scale for each `block`: "tensor", "row", "1x128" or
    "128x128".
    """
    if isinstance(format, Format) and block is None:
        half = _half_for("quantize", dtype, numbers)
        numbers = numbers.detach() if hasattr(numbers, "detach") else numbers
        parts = native("quantize")["quantize"](numbers, packing_of(format, half), format.code_book)
        return _packed(format, half, parts)
    if isinstance(format, Format) or dtype is not None or block not in BLOCKS:
        raise ValueError(
            "quantize(): give a cube.Format, such as Format('int4'), or else int8 or a type of fp8"
            f" with a 'block' among {BLOCKS}"
        )
    if is_traced(numbers):
        from . import _torch_products

        return Scaled(*_torch_products.scale(numbers, name_of(format), BLOCKS.index(block)))
    return Scaled(*native("quantize")["scale"](numbers, name_of(format), BLOCKS.index(block)))


def dequantize(numbers: Packed | Scaled) -> Any:
    """The numbers that a product multiplies: a `Packed` in its dtype, and a `Scaled` in float32."""
    if isinstance(numbers, Scaled):
        return native("quantize")["unscale"](numbers.values, numbers.scales)
    if not isinstance(numbers, Packed):
        raise TypeError("dequantize(): 'numbers' must be a cube.Packed or a cube.Scaled")
    packing = packing_of(numbers.format, numbers.dtype)
    return native("quantize")["unpack"](tensors_of(numbers), packing, numbers.shape)


def pack(
    format: Format, codes: Any, scales: Any, zeros: Any = None, *, dtype: object = None
) -> Packed:
    """From weights that are already quantized.

    `codes` is [n, k] or [groups, n, k]: uint8, or int8 for integers, or float8_e4m3fn for fp8.
    `scales` and `zeros` have a float for each run of each row, or broadcast to that. Zero points are
    whole numbers, and are signed if the codes are.
    """
    half = _half_for("pack", dtype, scales)
    packing = packing_of(format, half)
    parts = native("quantize")["pack"](codes, scales, zeros, packing, format.code_book)
    return _packed(format, half, parts)


def from_gptq(
    qweight: Any,
    qzeros: Any,
    scales: Any,
    g_idx: Any = None,
    *,
    is_v2: bool = False,
    dtype: object = None,
) -> Packed:
    """From the tensors of a layer in a GPTQ checkpoint. `is_v2` is for the format `gptq_v2`."""
    half = _half_for("from_gptq", dtype, scales)
    convert = native("quantize")["from_gptq"]
    return _packed(None, half, convert(qweight, qzeros, scales, g_idx, is_v2, half == "float16"))


def from_awq(qweight: Any, qzeros: Any, scales: Any, *, dtype: object = None) -> Packed:
    """From the tensors of a layer in an AWQ checkpoint, in its GEMM layout."""
    half = _half_for("from_awq", dtype, scales)
    parts = native("quantize")["from_awq"](qweight, qzeros, scales, half == "float16")
    return _packed(None, half, parts)


def from_mxfp4(codes: Any, exponents: Any, *, dtype: object = None) -> Packed:
    """From uint8: two codes to a byte with the first in the low bits, and an exponent for each 32.

    `codes` is [..., n, k / 2], or [..., n, k / 32, 16].
    """
    if len(codes.shape) == len(exponents.shape) + 1:
        codes = codes.reshape(*codes.shape[:-2], -1)
    half = _half_for("from_mxfp4", dtype, codes)
    parts = native("quantize")["from_mxfp4"](codes, exponents, half == "float16")
    return _packed(Format("mxfp4"), half, parts)
