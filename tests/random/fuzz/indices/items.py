"""The types that harness/indices/types.hpp defines."""

from fuzz.dice import Dice

SIGNED = ("i32", "i64", "i16")
FLOATS = ("f32", "f64")

# The types of the fields a, b, c and d.
STRUCTS = {
    "Pair": ("i32", "i32"),
    "Triple": ("i32", "f32", "u32"),
    "Four": ("i32", "i32", "i32", "i32"),
    "Quad": ("i32", "u32", "f32", "i32"),
    "Small": ("u8", "u8", "i16"),
    "Mixed": ("u8", "i16", "i32", "i64"),
    "Wide": ("f64", "i64", "i32", "i16"),
}


def any_integer(dice: Dice) -> str:
    return dice.weighted({"i32": 9, "u32": 4, "u64": 4, "i64": 2, "i16": 1, "u8": 1})


def any_item(dice: Dice) -> str:
    if dice.one_in(3):
        return dice.pick(list(STRUCTS))
    return dice.pick(FLOATS) if dice.one_in(6) else any_integer(dice)


def fields(item: str) -> list[tuple[str, str]]:
    """How to reach each number of an item, and its type."""
    if item not in STRUCTS:
        return [("", item)]
    return [(f".{name}", number) for name, number in zip("abcd", STRUCTS[item], strict=False)]


def as_integer(place: str, number: str) -> str:
    return f"i32({place})" if number in FLOATS else place


def as_stored(value: str, number: str) -> str:
    """Floats hold only small whole numbers, so that they convert back."""
    return f"{number}(u8({value}))" if number in FLOATS else f"{number}({value})"
