"""Indices, the items that they reach, and conditions."""

from collections.abc import Callable

from fuzz.indices.items import any_integer, as_integer, fields
from fuzz.indices.scope import Array, Scope

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


def slip(scope: Scope) -> int:
    """What to add to a bound: mostly nothing, and sometimes the usual mistake."""
    return int(scope.dice.one_in(8))


def term(scope: Scope) -> str:
    dice = scope.dice
    if scope.variables and dice.one_in(4):
        return dice.pick(scope.variables).name
    return dice.pick([scope.argument(), "unit"]) if dice.one_in(7) else scope.counter()


def divisor(scope: Scope) -> str:
    dice = scope.dice
    if dice.one_in(2):
        return scope.argument()
    return str(dice.pick([1, 2, 2, 3, 3, 4, 5, 7, 8, 16, 255, 2147483647, -1, -2, -3]))


def extreme(scope: Scope, a: str, b: str, which: str) -> str:
    number = any_integer(scope.dice)
    return f"std::{which}({number}({a}), {number}({b}))"


def index(scope: Scope, depth: int = 2) -> str:
    """In parentheses where it needs them. It is small and not negative, for some arguments."""
    dice = scope.dice
    if depth == 0 or dice.one_in(3):
        return term(scope)
    x, n, c = index(scope, depth - 1), scope.argument(), dice.between(1, 4)
    forms: dict[Callable[[], str], int] = {
        lambda: f"({x} + {c})": 4,
        lambda: f"({x} + {term(scope)})": 4,
        lambda: f"({x} + {n})": 3,
        lambda: f"({x} - {dice.pick([n, term(scope), '1'])})": 2,
        lambda: f"({n} - 1 - {x})": 2,
        lambda: f"({x} + {n} - {c})": 2,
        lambda: f"({c + 1} * {x} + {dice.below(c + 1)})": 4,
        lambda: f"({term(scope)} * {n} + {x})": 4,
        lambda: f"({x} * {term(scope)})": 1,
        lambda: f"({n} + {x} * {-c})": 1,
        lambda: f"({x} * ({x} + 1) / 2 + {term(scope)})": 1,
        lambda: f"({x} {dice.pick(['<<', '>>'])} {dice.between(1, 2)})": 2,
        lambda: f"({x} >> i32({n} & 31))": 1,
        lambda: f"({x} {dice.pick('&|^')} {dice.pick([n, '1', '3', '6', '15', '-4'])})": 3,
        lambda: f"({x} / {divisor(scope)})": 3,
        lambda: f"({x} % {divisor(scope)})": 3,
        lambda: extreme(scope, x, index(scope, depth - 1), dice.pick(["min", "max"])): 2,
        lambda: extreme(scope, extreme(scope, f"{x} - {c}", "0", "max"), f"{n} - 1", "min"): 2,
        lambda: f"{any_integer(dice)}({x})": 2,
        lambda: f"u8({x} + {dice.between(248, 255)})": 1,
        lambda: f"(u32({x}) - {c}U + u32({n}))": 1,
        lambda: f"({any_integer(dice)}({x} + {n}) - {n})": 1,
        lambda: either(scope, x, index(scope, depth - 1)): 1,
        lambda: load(scope, depth - 1): 4,
    }
    return dice.weighted(forms)()


def either(scope: Scope, a: str, b: str) -> str:
    number = any_integer(scope.dice)
    return f"({condition(scope, 0)} ? {number}({a}) : {number}({b}))"


def confined(scope: Scope, length: str, depth: int) -> str:
    """Any index, brought within the length by something that may not quite do so."""
    dice, x = scope.dice, index(scope, depth)
    last = length if slip(scope) else f"{length} - 1"
    forms: dict[Callable[[], str], int] = {
        lambda: f"({x} % ({last} + 1))": 2,
        lambda: f"(({x} + {length} - 1) % {length})": 1,
        lambda: f"({x} & ({last}))": 2,
        lambda: extreme(scope, x, last, "min"): 2,
        lambda: extreme(scope, extreme(scope, f"{x} - 1", "0", "max"), last, "min"): 2,
    }
    if length.isdecimal():
        forms[lambda: f"std::clamp(i32({x}), i32(0), i32({last}))"] = 1
        forms[lambda: f"(u8({x} * 37) * {length} >> 8)"] = 1
    return dice.weighted(forms)()


def index_below(scope: Scope, length: int, depth: int) -> str:
    dice = scope.dice
    fitting = [c for c in scope.counters if c.limit is not None and c.limit <= length]
    if fitting and not dice.one_in(4):
        counter = dice.pick(fitting)
        room = length - (counter.limit or 0)
        return dice.pick(
            [counter.name] * 3
            + [f"({length - 1} - {counter.name})", f"({counter.name} + {dice.below(room + 1)})"]
        )
    if dice.one_in(8):
        return str(dice.below(length))
    return index(scope, min(depth, 1)) if dice.one_in(4) else confined(scope, str(length), depth)


def index_for(scope: Scope, array: Array, depth: int = 2) -> str:
    dice = scope.dice
    if array.fixed is not None:
        return index_below(scope, array.fixed, depth)
    if array.length is None and dice.one_in(2):
        return str(dice.below(3))
    if array.length is not None and dice.one_in(10):
        return confined(scope, array.length, depth)
    return index(scope, depth)


def any_array(scope: Scope, to_write: bool = False, depth: int = 1) -> Array:
    """Mostly a late one, such as the pointer of the nearest loop."""
    dice = scope.dice
    if scope.grids and dice.one_in(4):
        grid = dice.pick(scope.grids)
        row = f"{grid.name}[{index_below(scope, grid.rows, depth)}]"
        return Array(row, grid.item, True, str(grid.columns), grid.columns)
    arrays = [array for array in scope.arrays if array.is_writable or not to_write]
    return arrays[-1] if dice.one_in(4) else dice.pick(arrays)


def load_from(scope: Scope, array: Array, at: str) -> str:
    field, number = scope.dice.pick(fields(array.item))
    return as_integer(f"{array.name}[{at}]{field}", number)


def load(scope: Scope, depth: int = 1) -> str:
    """Of an array that cannot be written, which is likely to hold small numbers."""
    array = scope.dice.pick([array for array in scope.arrays if not array.is_writable])
    return load_from(scope, array, index_for(scope, array, depth))


def condition(scope: Scope, depth: int = 1) -> str:
    dice = scope.dice
    if depth > 0 and dice.one_in(5):
        return f"({condition(scope, 0)} {dice.pick(['&&', '||'])} {condition(scope, 0)})"
    if dice.one_in(6):
        return f"({term(scope)} & {dice.between(1, 3)}) {dice.pick(['==', '!='])} 0"
    other = dice.pick([scope.argument(), term(scope), str(dice.below(9))])
    return f"{index(scope, depth)} {dice.pick(COMPARISONS)} {other}"


def is_within(scope: Scope, x: str, length: str) -> str:
    """A test that `x` is an index for the length, which is right, half right, or off by one."""
    dice = scope.dice
    less, greater = ("<=", ">=") if dice.one_in(4) else ("<", ">")
    number = any_integer(dice)
    return dice.pick(
        [
            f"{x} {less} {length}",
            f"{length} {greater} {x}",
            f"{x} {less} {number}({length})",
            f"{x} >= {-slip(scope)} && {x} {less} {number}({length})",
            f"!({x} < 0 || {x} {greater} {length} - 1)",
            f"{number}({x}) {less} {number}({length})",
            f"{x} + 1 {less} {length}",
            f"{x} > 0 && {x} {less} {length} - 1",
            f"{x} != {length}",
        ]
    )
