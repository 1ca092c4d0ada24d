"""C++'s integer types, and the type that arithmetic on them has."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Integer:
    name: str
    bits: int
    is_signed: bool

    def __str__(self) -> str:
        return self.name


def sized(bits: int, is_signed: bool) -> Integer:
    return Integer(f"{'i' if is_signed else 'u'}{bits}", bits, is_signed)


U64 = sized(64, False)
U32 = sized(32, False)
I32 = sized(32, True)
BOOL = Integer("bool", 1, False)
INTEGERS = [*(sized(bits, sign) for bits in (8, 16, 32, 64) for sign in (False, True)), BOOL]


def promoted(kind: Integer) -> Integer:
    return I32 if kind.bits < 32 else kind


def common(a: Integer, b: Integer) -> Integer:
    return max(promoted(a), promoted(b), key=lambda kind: (kind.bits, not kind.is_signed))
