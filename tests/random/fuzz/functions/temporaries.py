"""Conditions that make temporaries, whose destructors show which were made and in what order."""

from fuzz.functions.expressions import condition, spell, value
from fuzz.functions.scope import Scope


def noisy_condition(scope: Scope, depth: int) -> str:
    dice = scope.dice
    if depth <= 0 or dice.one_in(5):
        if dice.one_in(2):
            return condition(scope)
        return f"Noisy{{log, {dice.between(1, 99)}}}.pass({condition(scope)})"
    a, b = noisy_condition(scope, depth - 2), noisy_condition(scope, depth - 1)
    match dice.below(5):
        case 0 | 1:
            return f"({a} && {b})"
        case 2:
            return f"({a} || {b})"
        case 3:
            return f"!({b} {dice.pick(['&&', '||'])} {a})"
        case _:
            return f"({a} ? {b} : {noisy_condition(scope, depth - 2)})"


def any_condition(scope: Scope) -> str:
    return noisy_condition(scope, 2) if scope.dice.one_in(4) else condition(scope)


def use(scope: Scope) -> str:
    target, test = spell(scope, scope.dice.pick(scope.variables).text), noisy_condition(scope, 3)
    if scope.dice.one_in(2):
        return f"{target} = {test};\n"
    return f"{target} = {test} ? Noisy{{log, 100}}.pass(true) : {value(scope, 1)};\n"
