"""Declarations of, and assignments to, integers, arrays, records and references."""

from fuzz.functions import expressions
from fuzz.functions.expressions import condition, items, place, spell, value
from fuzz.functions.integers import U64, Integer
from fuzz.functions.scope import Scope, Term


def declare_number(scope: Scope, kind: Integer) -> str:
    name = scope.fresh("v")
    text = f"{kind} {name} = {value(scope, 2)};\n"
    scope.variables.append(Term(name, kind))
    return text


def declare_row(scope: Scope, kind: Integer) -> str:
    name = scope.fresh("v")
    text = f"{kind} {name}[3] = {items(scope, kind, scope.dice.below(4))};\n"
    scope.add_row(name, kind)
    return text


def declare_grid(scope: Scope, kind: Integer) -> str:
    name = scope.fresh("v")
    rows = ", ".join(items(scope, kind, scope.dice.between(1, 2)) for _ in range(2))
    scope.grids.append(Term(name, kind))
    scope.add_row(f"{name}[@]", kind)
    return f"{kind} {name}[3][3] = {{{rows}}};\n"


def declare_record(scope: Scope) -> str:
    name = scope.fresh("v")
    text = f"Record {name} = {expressions.record(scope)};\n"
    scope.add_record(name)
    return text


def declare_reference(scope: Scope) -> str:
    name, target = scope.fresh("v"), scope.dice.pick(scope.addressable())
    text = f"auto& {name} = {place(scope, target)};\n"
    scope.variables.append(Term(name, target.kind))
    return text


def declare_comptime(scope: Scope) -> str:
    dice, name = scope.dice, scope.fresh("k")
    initial = value(scope.only(scope.comptime), 1).text
    if dice.one_in(2):
        initial = f"{dice.pick(scope.program.steps)}({initial})"
    term = Term(name, scope.any_integer())
    scope.add_stable(term)
    scope.comptime.append(term)
    return f"[[cube::comptime]] const {term.kind} {name} = {initial};\n"


def declare(scope: Scope) -> str:
    match scope.dice.below(9):
        case 0:
            return declare_row(scope, scope.any_integer())
        case 1:
            return declare_grid(scope, scope.any_integer())
        case 2:
            return declare_record(scope)
        case 3:
            return declare_reference(scope)
        case 4 | 5:
            return declare_comptime(scope)
        case 6:
            return declare_number(scope, U64)
        case _:
            return declare_number(scope, scope.any_integer())


def assign(scope: Scope) -> str:
    dice = scope.dice
    if scope.records and dice.one_in(6):
        return f"{dice.pick(scope.records)} = {expressions.record(scope)};\n"
    variable = dice.pick(scope.variables)
    target = place(scope, variable) if dice.one_in(3) else spell(scope, variable.text)
    right = value(scope, dice.pick([1, 1, 2, 3]))
    match dice.below(6):
        case 0:
            return f"{target} {dice.pick('+-*')}= u64({right});\n"
        case 1:
            return f"{target} {dice.pick(['^', '|', '>>'])}= ({right} & 7);\n"
        case 2:
            return f"{target} /= {expressions.divisor(scope, right)};\n"
        case 3:
            return f"{condition(scope)} && ({target} ^= {right});\n"
        case _:
            return f"{target} = {right};\n"
