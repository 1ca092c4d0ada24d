"""What a statement can name."""

from dataclasses import dataclass, field, replace
from itertools import count

from fuzz.dice import Dice


@dataclass(frozen=True)
class Array:
    """An argument, a slice, a local array, a row of one, or a pointer."""

    name: str
    item: str
    is_writable: bool
    # An expression. A pointer has none.
    length: str | None
    # Where the length is a constant, the harness cannot fit it to the indices.
    fixed: int | None = None

    @property
    def can_slice(self) -> bool:
        return self.length is not None and self.fixed is None


@dataclass(frozen=True)
class Grid:
    name: str
    item: str
    rows: int
    columns: int


@dataclass(frozen=True)
class Variable:
    name: str
    type: str
    # A constant that it is meant to stay below.
    limit: int | None = None


@dataclass(frozen=True)
class Stack:
    array: Array
    top: str


@dataclass
class Program:
    dice: Dice
    # Whether many units run it. They write global memory only through `own_arrays`.
    is_parallel: bool
    statements_left: int
    arguments: list[Variable] = field(default_factory=list)
    # Each with the number of items that a unit owns.
    own_arrays: list[tuple[Array, int]] = field(default_factory=list)
    names: "count[int]" = field(default_factory=count)


@dataclass
class Scope:
    program: Program
    arrays: list[Array] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)
    stacks: list[Stack] = field(default_factory=list)
    # Of the loops around, from the outermost.
    counters: list[Variable] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    loops: int = 0
    # Whether `continue` would still reach the step of the nearest loop.
    can_continue: bool = False

    @property
    def dice(self) -> Dice:
        return self.program.dice

    def fresh(self, stem: str) -> str:
        return f"{stem}_{next(self.program.names)}"

    def inner(self) -> "Scope":
        return replace(
            self,
            arrays=list(self.arrays),
            counters=list(self.counters),
            variables=list(self.variables),
        )

    def in_loop(self, *counters: Variable, can_continue: bool = True) -> "Scope":
        scope = replace(self.inner(), loops=self.loops + 1, can_continue=can_continue)
        scope.counters += counters
        return scope

    def argument(self) -> str:
        return self.dice.pick(self.program.arguments).name

    def counter(self) -> str:
        """Mostly that of the nearest loop."""
        if not self.counters:
            return self.dice.pick([self.argument(), "unit"])
        return (self.dice.pick(self.counters) if self.dice.one_in(3) else self.counters[-1]).name

    def constant_lengths(self) -> list[int]:
        sides = [side for grid in self.grids for side in (grid.rows, grid.columns)]
        return sides + [array.fixed for array in self.arrays if array.fixed is not None]
