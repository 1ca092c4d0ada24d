"""What the code at one point of a function may name."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, fields

from fuzz.dice import Dice
from fuzz.functions.integers import INTEGERS, Integer


@dataclass(frozen=True)
class Term:
    """An integer expression. Each `@` in it is yet to take an index below 3, and `#` below 9."""

    text: str
    kind: Integer
    is_bit_field: bool = False

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Pointer:
    """Points to one of `targets`, which all outlive it, or if `is_nullable` to nothing."""

    text: str
    kind: Integer
    targets: tuple[Term, ...]
    is_nullable: bool


@dataclass(frozen=True)
class HolderType:
    """A type whose bytes hold one of several others."""

    name: str
    family: str
    payloads: tuple[str, ...]


@dataclass(frozen=True)
class Holder:
    """An object of a `HolderType`. Any pointer that is put in it is to one of `targets`."""

    text: str
    type: HolderType
    targets: tuple[Term, ...]


@dataclass(frozen=True)
class Parameter:
    """`argument` gives what a caller passes, and adds to a list what must be declared first."""

    declaration: str
    argument: Callable[[Scope, list[str]], str]


@dataclass(frozen=True)
class Helper:
    name: str
    returns_record: bool
    parameters: list[Parameter]


@dataclass
class Program:
    """What the functions of one seed share."""

    dice: Dice
    record_fields: list[Integer]
    holder_types: list[HolderType] = field(default_factory=list)
    global_numbers: list[Term] = field(default_factory=list)
    global_holders: list[Holder] = field(default_factory=list)
    helpers: list[Helper] = field(default_factory=list)
    steps: list[str] = field(default_factory=lambda: ["twice", "scramble"])
    # How many more statements the function being written may nest.
    budget: int = 0
    names_used: int = 0


@dataclass
class Scope:
    program: Program
    variables: list[Term] = field(default_factory=list)
    # What can be read and not assigned.
    readings: list[Term] = field(default_factory=list)
    # The readings that expansion may know, depending on which arguments are comptime.
    stable: list[Term] = field(default_factory=list)
    # The readings that expansion always knows.
    comptime: list[Term] = field(default_factory=list)
    # What a call's arguments change, and so may be read only after it.
    results: list[Term] = field(default_factory=list)
    # Arrays of three items, and of three such rows.
    rows: list[Term] = field(default_factory=list)
    grids: list[Term] = field(default_factory=list)
    records: list[str] = field(default_factory=list)
    pointers: list[Pointer] = field(default_factory=list)
    holders: list[Holder] = field(default_factory=list)
    step_pointers: list[str] = field(default_factory=list)
    returns_record: bool = False
    can_break: bool = False
    can_continue: bool = False
    # Those that a `goto` from here may lead to.
    labels: list[str] = field(default_factory=list)

    @property
    def dice(self) -> Dice:
        return self.program.dice

    def any_integer(self) -> Integer:
        return self.dice.pick(INTEGERS)

    def fresh(self, letter: str) -> str:
        self.program.names_used += 1
        return f"{letter}{self.program.names_used}"

    def nested(self) -> Scope:
        inner = copy(self)
        for member in fields(self):
            if member.name != "program":
                setattr(inner, member.name, copy(getattr(self, member.name)))
        return inner

    def only(self, readings: list[Term]) -> Scope:
        """A scope with nothing else in it."""
        return Scope(self.program, readings=list(readings), stable=list(readings))

    def addressable(self, kind: Integer | None = None) -> list[Term]:
        return [v for v in self.variables if not v.is_bit_field and kind in (None, v.kind)]

    def add_stable(self, term: Term) -> None:
        self.readings.append(term)
        self.stable.append(term)

    def add_row(self, text: str, kind: Integer) -> None:
        self.rows.append(Term(text, kind))
        self.variables.append(Term(f"{text}[@]", kind))

    def add_record(self, name: str) -> None:
        a, b, c = self.program.record_fields
        self.records.append(name)
        self.variables += [Term(f"{name}.a", a), Term(f"{name}.c", c, is_bit_field=True)]
        self.add_row(f"{name}.b", b)
