"""The parameters of helpers, and calls to them."""

from collections.abc import Callable

from fuzz.functions import expressions, holders, pointers, variables
from fuzz.functions.expressions import leaf, place, spell, value
from fuzz.functions.integers import U64, Integer
from fuzz.functions.scope import Helper, Holder, Parameter, Pointer, Scope, Term

# Each of these adds a parameter's name to the helper's scope.


def number(scope: Scope, name: str, kind: Integer) -> Parameter:
    scope.variables.append(Term(name, kind))
    return Parameter(f"{kind} {name}", lambda caller, _: value(caller, 1).text)


def reference(scope: Scope, name: str, kind: Integer) -> Parameter:
    def argument(caller: Scope, setup: list[str]) -> str:
        if not caller.addressable(kind):
            setup.append(variables.declare_number(caller, kind))
        return place(caller, caller.dice.pick(caller.addressable(kind)))

    scope.variables.append(Term(name, kind))
    return Parameter(f"{kind}& {name}", argument)


def const_reference(scope: Scope, name: str, kind: Integer) -> Parameter:
    scope.readings.append(Term(name, kind))
    return Parameter(f"const {kind}& {name}", lambda caller, _: leaf(caller).text)


def nullable_pointer(scope: Scope, name: str, kind: Integer) -> Parameter:
    def argument(caller: Scope, _: list[str]) -> str:
        return pointers.address(caller, kind, tuple(caller.addressable(kind)), is_nullable=True)

    pointers.add(scope, Pointer(name, kind, tuple(scope.addressable(kind)), is_nullable=True))
    return Parameter(f"{kind}* {name}", argument)


def row(scope: Scope, name: str, kind: Integer) -> Parameter:
    def argument(caller: Scope, setup: list[str]) -> str:
        if all(each.kind != kind for each in caller.rows):
            setup.append(variables.declare_row(caller, kind))
        return spell(caller, caller.dice.pick([r for r in caller.rows if r.kind == kind]).text)

    scope.add_row(name, kind)
    return Parameter(f"{kind}* {name}", argument)


def first_row(scope: Scope, name: str, kind: Integer) -> Parameter:
    """The helper walks from it through the other rows, which Cube allows as compilers do."""

    def argument(caller: Scope, setup: list[str]) -> str:
        if all(grid.kind != kind for grid in caller.grids):
            setup.append(variables.declare_grid(caller, kind))
        return f"{caller.dice.pick([grid for grid in caller.grids if grid.kind == kind])}[0]"

    scope.variables.append(Term(f"(+{name})[#]", kind))
    return Parameter(scope.dice.pick([f"{kind} (&{name})[3]", f"{kind}* {name}"]), argument)


def record(scope: Scope, name: str, _: Integer) -> Parameter:
    scope.add_record(name)
    return Parameter(f"Record {name}", lambda caller, _: expressions.record(caller))


def counted(scope: Scope, name: str, _: Integer) -> Parameter:
    def argument(caller: Scope, setup: list[str]) -> str:
        tally, original = caller.fresh("t"), caller.fresh("c")
        setup.append(f"u64 {tally} = 0;\nconst Counted {original}(&{tally});\n")
        caller.results.append(Term(tally, U64))
        return original

    scope.readings.append(Term(f"{name}.tally()", U64))
    return Parameter(f"Counted {name}", argument)


def step(scope: Scope, name: str, _: Integer) -> Parameter:
    pointers.add_step(scope, name)
    return Parameter(f"Step {name}", lambda caller, _: expressions.step(caller))


def holder(scope: Scope, name: str, _: Integer) -> Parameter:
    holder_type = scope.dice.pick(scope.program.holder_types)

    def argument(caller: Scope, setup: list[str]) -> str:
        if all(each.type != holder_type for each in caller.holders):
            setup.append(holders.declare(caller, holder_type))
        fitting = [each for each in caller.holders if each.type == holder_type]
        return spell(caller, caller.dice.pick(fitting).text)

    holders.add(scope, Holder(name, holder_type, targets=()))
    return Parameter(f"{holder_type.name}& {name}", argument)


KINDS: list[Callable[[Scope, str, Integer], Parameter]] = [
    number,
    reference,
    const_reference,
    nullable_pointer,
    row,
    first_row,
    record,
    counted,
    step,
    holder,
]


def parameters(scope: Scope, count: int) -> list[Parameter]:
    """No kind comes twice, so no holder takes a pointer from one that lives less long."""
    return [
        kind(scope, scope.fresh("a"), U64 if scope.dice.one_in(3) else scope.any_integer())
        for kind in scope.dice.some(KINDS, count)
    ]


def call(scope: Scope) -> str:
    return call_helper(scope, scope.dice.pick(scope.program.helpers))


def call_helper(scope: Scope, helper: Helper) -> str:
    """Half of all calls take only what may be known, since those can run natively."""
    dice = scope.dice
    caller = scope.only(scope.stable) if dice.one_in(2) else scope.nested()
    before = caller.nested()
    setup: list[str] = []
    arguments = ", ".join(each.argument(caller, setup) for each in helper.parameters)
    if not helper.returns_record:
        text = f"{spell(scope, dice.pick(scope.variables).text)} ^= {helper.name}({arguments});\n"
    elif scope.records:
        text = f"{dice.pick(scope.records)} = {helper.name}({arguments});\n"
    else:
        text = f"log ^= {helper.name}({arguments}).digest();\n"
    return f"{{\n{''.join(setup)}{text}{expressions.observe_new(caller, before)}}}\n"


def untaken_call(scope: Scope) -> str:
    """A call that would abort, crash or hang, under a condition that no unit meets."""
    dice = scope.dice
    known = f"u32({leaf(scope.only(scope.stable))})"
    device = f"u64({leaf(scope)})"
    if dice.one_in(4):
        # The first pass over this loop finds the pointer null, and no iteration that uses it does.
        return (
            "{\nconst u64 row[3] = {1, 2, 3};\nconst u64* previous = nullptr;\n"
            "for (u64 i = 0; i < 3; ++i) {\n"
            f"if (i * ({device} | 1) != 0) log += sum(previous, {known} % 3 + 1);\n"
            "previous = row;\n}\n}\n"
        )
    fault = dice.pick(
        [
            f"sum_of_odd({known} * 2)",
            f"sum(nullptr, {known} | 1)",
            f"sum_of_quotients({known} & 0)",
            f"steps_to_zero({known} | 1)",
        ]
    )
    return f"if (never({device})) log += {fault};\n"
