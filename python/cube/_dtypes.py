"""The types of numbers, by the names that the libraries share."""

CPP_TYPES = {
    "bool": "bool",
    "complex128": "std::complex<double>",
    "complex64": "std::complex<float>",
    "float64": "double",
    "float32": "float",
    "float16": "cube::f16",
    "bfloat16": "cube::bf16",
    "float8_e4m3fn": "cube::e4m3",
    "float8_e5m2": "cube::e5m2",
    **{
        f"{kind}{bits}": f"std::{kind}{bits}_t"
        for kind in ("int", "uint")
        for bits in (8, 16, 32, 64)
    },
}


def name_of(dtype: object) -> str:
    """Of a library's dtype or scalar type, or of a name itself."""
    return str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
