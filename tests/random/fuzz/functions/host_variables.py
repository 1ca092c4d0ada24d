"""Globals, which a kernel only reads: numbers, and holders that may point to those."""

from fuzz.functions import holders
from fuzz.functions.integers import U64
from fuzz.functions.scope import Holder, HolderType, Program, Scope, Term


def define_holder(scope: Scope, holder_type: HolderType, numbers: Term) -> str:
    dice, name = scope.dice, scope.fresh("g")
    # A host's pointer in raw bytes is a bare address, which only the host device can follow.
    targets = () if holder_type.family == "bytes" else (numbers,)
    holder = Holder(f"{name}[@]", holder_type, targets)
    scope.program.global_holders.append(holder)
    items = [
        f"[] {{\n{holder_type.name} h{{}};\n{holders.store(scope, holder, 'h')}return h;\n}}()"
        for _ in range(3)
    ]
    storage = dice.pick(["", "static ", "const "])
    return f"{storage}{holder_type.name} {name}[3] = {{{', '.join(items)}}};\n"


def define(program: Program) -> str:
    dice, scope = program.dice, Scope(program)
    name = scope.fresh("g")
    numbers = Term(f"{name}[@]", U64)
    program.global_numbers.append(numbers)
    values = ", ".join(f"{dice.bits() >> dice.below(64):#x}U" for _ in range(3))
    return f"{dice.pick(['', 'static '])}u64 {name}[3] = {{{values}}};\n" + "".join(
        define_holder(scope, holder_type, numbers)
        for holder_type in dice.some(program.holder_types, 3)
    )


def use(scope: Scope) -> str:
    dice = scope.dice
    source = dice.pick(scope.program.global_holders)
    scope.readings += [*scope.program.global_numbers, Term(f"held({source.text})", U64)]
    return holders.declare_copy(scope, source)
