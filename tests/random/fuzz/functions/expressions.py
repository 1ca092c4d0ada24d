"""Integer expressions, which change nothing."""

import re

from fuzz.functions.integers import BOOL, Integer, common, promoted, sized
from fuzz.functions.scope import Scope, Term


def spell(scope: Scope, text: str, depth: int = 1) -> str:
    """Fills in the indices of a term's text."""

    def index(hole: re.Match[str]) -> str:
        count = 3 if hole[0] == "@" else 9
        if depth <= 0 or scope.dice.one_in(3):
            return str(scope.dice.below(count))
        return f"u32({value(scope, depth - 1)}) % {count}"

    return re.sub("[@#]", index, text)


def literal(scope: Scope) -> Term:
    dice, kind = scope.dice, scope.any_integer()
    bits = (dice.below(5) - 1) % 2**64 if dice.one_in(2) else dice.bits()
    return Term(f"{kind}({bits >> (dice.below(64) if dice.one_in(2) else 0):#x}U)", kind)


def leaf(scope: Scope, depth: int = 0) -> Term:
    terms = scope.variables + scope.readings
    if not terms or scope.dice.one_in(5):
        return literal(scope)
    term = scope.dice.pick(terms)
    text = spell(scope, term.text, depth)
    # A bit-field's own promotion depends on its width.
    return Term(f"{term.kind}({text})" if term.is_bit_field else text, term.kind)


def divisor(scope: Scope, term: Term) -> str:
    """Neither 0 nor -1."""
    return f"(-2 - i32({term} & 63))" if scope.dice.one_in(3) else f"(1 + i32({term} & 255))"


def arithmetic(scope: Scope, a: Term, b: Term) -> Term:
    kind, left = common(a.kind, b.kind), a.text
    if kind.is_signed and a.kind.bits + b.kind.bits > 24:
        kind = sized(kind.bits, False)  # It could overflow, and this wraps.
        left = f"{kind}({a})"
    return Term(f"({left} {scope.dice.pick('+-*')} {b})", kind)


def value(scope: Scope, depth: int) -> Term:
    dice = scope.dice
    if depth <= 0 or dice.one_in(5):
        return leaf(scope, depth)
    a, b = value(scope, depth - 1), value(scope, depth - 1)
    wide = promoted(a.kind)
    match dice.below(10):
        case 0 | 1 | 2:
            return arithmetic(scope, a, b)
        case 3:
            return Term(f"({a} {dice.pick('&|^')} {b})", common(a.kind, b.kind))
        case 4:
            return Term(f"({a} {dice.pick('/%')} {divisor(scope, b)})", wide)
        case 5:
            return Term(f"({a} {dice.pick(['<<', '>>'])} ({b} & {wide.bits - 1}))", wide)
        case 6:
            symbol = dice.pick(["<", "<=", ">", ">=", "==", "!=", "&&", "||"])
            return Term(f"({a} {symbol} {b})", BOOL)
        case 7:
            return Term(f"({condition(scope)} ? +{a} : +{b})", common(a.kind, b.kind))
        case 8:
            return Term(f"(~{a})", wide)
        case _:
            kind = scope.any_integer()
            return Term(f"{kind}({a})", kind)


def condition(scope: Scope) -> str:
    """Holds often, and fails often."""
    a = value(scope, scope.dice.below(2))
    if scope.dice.one_in(2):
        return f"{a} % {scope.dice.between(2, 4)} == 0"
    return f"{a} < {leaf(scope)}"


def items(scope: Scope, kind: Integer, count: int) -> str:
    """A braced list."""
    return (
        "{" + ", ".join(f"{kind}({value(scope, scope.dice.below(2))})" for _ in range(count)) + "}"
    )


def place(scope: Scope, first: Term) -> str:
    """`first`, or one of it and another variable of its type."""
    text = spell(scope, first.text)
    if first.is_bit_field or scope.dice.one_in(2):
        return text
    other = scope.dice.pick(scope.addressable(first.kind))
    return f"({condition(scope)} ? {text} : {spell(scope, other.text)})"


def record(scope: Scope) -> str:
    dice = scope.dice
    if scope.records and not dice.one_in(3):
        return f"({condition(scope)} ? {dice.pick(scope.records)} : {dice.pick(scope.records)})"
    a, b, _ = scope.program.record_fields
    return f"Record{{{a}({value(scope, 1)}), {items(scope, b, dice.below(4))}}}"


def step(scope: Scope) -> str:
    """A pointer to a function from `u64` to `u64`."""
    dice = scope.dice
    names = [f"&{name}" for name in scope.program.steps] + scope.step_pointers
    match dice.below(3):
        case 0:
            return f"({condition(scope)} ? {dice.pick(names)} : {dice.pick(names)})"
        case 1:
            return f"nth_step(u32({leaf(scope.only(scope.stable))}))"
        case _:
            return dice.pick(names)


def observe(scope: Scope, term: Term) -> str:
    """A statement that makes the function's result depend on the term."""
    return f"note(log, {spell(scope, term.text, 0)});\n"


def observe_new(scope: Scope, outer: Scope) -> str:
    """Observes what can change, of all that `scope` has and `outer` has not."""
    old = outer.variables + outer.readings + outer.results + scope.stable
    new = [term for term in scope.variables + scope.readings + scope.results if term not in old]
    return "".join(observe(scope, term) for term in new)
