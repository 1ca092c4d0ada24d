"""The types, helpers and entry point of one seed."""

from fuzz.dice import Dice
from fuzz.functions import calls, expressions, holders, host_variables, statements
from fuzz.functions.integers import INTEGERS, U32, U64
from fuzz.functions.scope import Helper, HolderType, Parameter, Program, Scope, Term


def define_record(program: Program) -> str:
    a, b, c = program.record_fields
    return (
        f"struct Record {{\n{a} a;\n{b} b[3];\n{c} c : {program.dice.between(1, c.bits)};\n"
        "u64 digest() const { return mix(mix(a, c), mix(mix(b[0], b[1]), b[2])); }\n};\n"
    )


def body(scope: Scope, size: int, must_loop: bool, itself: Helper | None = None) -> str:
    scope.program.budget = size
    text = statements.loop(scope, 1) if must_loop else ""
    while scope.program.budget > 0:
        text += statements.statement(scope, 3)
    if itself is not None:
        for _ in range(scope.dice.between(1, 2)):
            text += f"if (depth != 0) {calls.call_helper(scope, itself)}"
            text += statements.statement(scope, 1)
    text += expressions.observe_new(scope, Scope(scope.program))
    # What a global pointer leads to has an address only once the kernel has named it.
    named = "".join(expressions.observe(scope, term) for term in scope.program.global_numbers)
    return f"{{\nu64 log = 0;\n{named}{text}{statements.return_statement(scope)}}}\n"


def define_helper(program: Program) -> str:
    dice, scope = program.dice, Scope(program)
    name = scope.fresh("helper")
    parameters = [calls.number(scope, "x", U64), *calls.parameters(scope, dice.below(4))]
    is_step = len(parameters) == 1
    scope.returns_record = not is_step and dice.one_in(5)
    itself = None
    if not is_step and dice.one_in(4):
        deeper = Parameter("u32 depth", lambda _caller, _setup: "depth - 1")
        itself = Helper(name, scope.returns_record, [*parameters, deeper])
        parameters.append(
            Parameter("u32 depth", lambda caller, _: f"u32({expressions.leaf(caller)}) % 3")
        )
    declarations = ", ".join(parameter.declaration for parameter in parameters)
    text = body(scope, dice.between(1, 2), must_loop=not dice.one_in(5), itself=itself)
    program.helpers.append(Helper(name, scope.returns_record, parameters))
    if is_step:
        program.steps.append(name)
    head = f"{'Record' if scope.returns_record else 'u64'} {name}({declarations})"
    return f"{'[[gnu::noinline]] ' if dice.one_in(3) else ''}{head} {text}"


def define_entry(program: Program) -> str:
    scope = Scope(program, variables=[Term("x", U64), Term("y", U64)])
    scope.add_stable(Term("n", U32))
    scope.add_stable(Term("table.items[@]", U32))
    size = program.dice.pick([2, 3, 4, 4, 5, 6, 16])
    return f"u64 run(u64 x, u64 y, u32 n, const Table& table) {body(scope, size, must_loop=False)}"


def generate(seed: int) -> str:
    """Defines `run`, with the parameters that harness/compare.hpp describes."""
    dice = Dice(seed)
    program = Program(dice, [dice.pick(INTEGERS) for _ in range(3)])
    union = HolderType("Union", "union", holders.payloads(dice, dice.between(2, 3)))
    raw = HolderType("Bytes", "bytes", holders.payloads(dice, 3))
    program.holder_types = [union, union, raw, *holders.library_types(seed)]
    variables = host_variables.define(program) if dice.one_in(3) else ""
    helpers = [define_helper(program) for _ in range(dice.pick([0, 1, 1, 1, 2]))]
    types = define_record(program) + holders.define_union(union)
    return "".join([types, variables, *helpers, define_entry(program)])
