"""Pointers, null ones too, alone and in arrays, and pointers to functions."""

from fuzz.functions import expressions
from fuzz.functions.expressions import condition, leaf, spell, value
from fuzz.functions.integers import BOOL, U64, Integer
from fuzz.functions.scope import Pointer, Scope, Term


def as_integer(scope: Scope, pointer: str) -> str:
    match scope.dice.below(4):
        case 0:
            return f"integer_in_call({pointer})"
        case 1:
            return f"integer_at_depth({pointer}, u32({leaf(scope)}) % 3)"
        case 2:
            return f"__builtin_bit_cast(u64, {pointer})"
        case _:
            return f"reinterpret_cast<u64>({pointer})"


def address(scope: Scope, kind: Integer, targets: tuple[Term, ...], is_nullable: bool) -> str:
    def one() -> str:
        if not targets or (is_nullable and scope.dice.one_in(2)):
            return f"static_cast<{kind}*>(nullptr)"
        return "&" + spell(scope, scope.dice.pick(targets).text)

    text = f"({condition(scope)} ? {one()} : {one()})" if scope.dice.one_in(3) else one()
    match scope.dice.below(20):
        case 0 | 1:
            return f"through_memory({text}, {leaf(scope)})"
        case 2:
            return f"pointer_from<{kind}>({as_integer(scope, text)})"
        case 3:
            return f"__builtin_bit_cast({kind}*, {as_integer(scope, text)})"
        case _:
            return text


def address_for(scope: Scope, pointer: Pointer) -> str:
    return address(scope, pointer.kind, pointer.targets, pointer.is_nullable)


def add(scope: Scope, pointer: Pointer) -> None:
    scope.pointers.append(pointer)
    if pointer.is_nullable:
        scope.readings.append(Term(f"value_or_one({pointer.text})", pointer.kind))
    else:
        scope.variables.append(Term(f"(*{pointer.text})", pointer.kind))


def declare(scope: Scope) -> str:
    dice, name = scope.dice, scope.fresh("p")
    kind = dice.pick(scope.addressable()).kind
    is_array = dice.one_in(3)
    pointer = Pointer(
        f"{name}[@]" if is_array else name, kind, tuple(scope.addressable(kind)), not dice.one_in(3)
    )
    first = address_for(scope, pointer)
    if not is_array:
        text = f"{kind}* {name} = {first};\n"
    elif dice.one_in(2):
        text = f"{kind}* {name}[3];\nfor (int i = 0; i < 3; ++i) {name}[i] = {first};\n"
    else:
        rest = ", ".join(address_for(scope, pointer) for _ in range(2))
        text = f"{kind}* {name}[3] = {{{first}, {rest}}};\n"
    add(scope, pointer)
    return text


def use(scope: Scope) -> str:
    if not scope.pointers:
        return declare(scope)
    pointer = scope.dice.pick(scope.pointers)
    text = spell(scope, pointer.text)
    match scope.dice.below(5):
        case 0:
            return f"if (auto* p = {text}) *p = {value(scope, 1)};\n"
        case 1:
            return expressions.observe(
                scope, Term(f"{text} == {address_for(scope, pointer)}", BOOL)
            )
        case 2:
            a, b = as_integer(scope, text), as_integer(scope, address_for(scope, pointer))
            return expressions.observe(scope, Term(f"{a} == {b}", BOOL))
        case _:
            return f"{text} = {address_for(scope, pointer)};\n"


def add_step(scope: Scope, name: str) -> None:
    scope.step_pointers.append(name)
    scope.readings += [
        Term(f"{name}({leaf(scope)})", U64),
        Term(f"({name} == {scope.dice.pick(scope.program.steps)})", BOOL),
    ]


def use_step(scope: Scope) -> str:
    if scope.step_pointers and scope.dice.one_in(2):
        return f"{scope.dice.pick(scope.step_pointers)} = {expressions.step(scope)};\n"
    name = scope.fresh("f")
    text = f"Step {name} = {expressions.step(scope)};\n"
    add_step(scope, name)
    return text
