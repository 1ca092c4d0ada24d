"""Blocks and control flow."""

from collections.abc import Callable

from fuzz.functions import (
    calls,
    expressions,
    holders,
    host_variables,
    pointers,
    temporaries,
    variables,
)
from fuzz.functions.expressions import condition, leaf, value
from fuzz.functions.integers import I32
from fuzz.functions.scope import Scope, Term
from fuzz.functions.temporaries import any_condition


def block(outer: Scope, depth: int) -> str:
    scope = outer.nested()
    body = "".join(statement(scope, depth - 1) for _ in range(scope.dice.pick([1, 1, 2, 3])))
    return f"{{\n{body}{expressions.observe_new(scope, outer)}}}\n"


def branch(scope: Scope, depth: int) -> str:
    text = f"if ({any_condition(scope)}) {block(scope, depth)}"
    return f"{text}else {block(scope, depth)}" if scope.dice.one_in(2) else text


def loop(outer: Scope, depth: int) -> str:
    dice, counter = outer.dice, outer.fresh("n")
    limit = str(dice.below(5)) if dice.one_in(2) else f"i32({value(outer, 1)} & 3)"
    scope = outer.nested()
    scope.add_stable(Term(counter, I32))
    scope.can_break = scope.can_continue = True
    body = block(scope, depth)
    match dice.below(5):
        case 0:
            return f"{{\nint {counter} = 0;\ndo {body}while (++{counter} < {limit});\n}}\n"
        case 1:
            return f"{{\nint {counter} = {limit};\nwhile ({counter}-- > 0) {body}}}\n"
        case 2:
            count = f"u32({leaf(outer.only(outer.comptime))}) % 3"
            return f"for (int {counter} : cube::unroll({count})) {body}"
        case _:
            more = f" && {temporaries.noisy_condition(scope, 2)}" if dice.one_in(5) else ""
            return f"for (int {counter} = 0; {counter} < {limit}{more}; ++{counter}) {body}"


def selection(outer: Scope, depth: int) -> str:
    scope = outer.nested()
    scope.can_break = True
    text = f"switch ({value(scope, 1)} % 4) {{\n"
    for label in scope.dice.some(["case 0", "case 1", "default"], scope.dice.between(1, 3)):
        text += f"{label}: {block(scope, depth)}{'' if scope.dice.one_in(3) else 'break;'}\n"
    return text + "}\n"


def labelled(outer: Scope, depth: int) -> str:
    """A block that `goto` leaves, repeats or enters."""
    scope, label, counter = outer.nested(), outer.fresh("label"), outer.fresh("n")
    match scope.dice.below(3):
        case 0:
            scope.labels.append(label)
            return f"{{\n{block(scope, depth)}{block(scope, depth)}{label}:;\n}}\n"
        case 1:
            again = f"if (++{counter} < i32({value(scope, 1)} & 3)) goto {label};\n"
            return f"{{\nint {counter} = 0;\n{label}: {block(scope, depth)}{again}}}\n"
        case _:
            entry = f"if ({any_condition(scope)}) goto {label};\n"
            scope.can_break = scope.can_continue = True
            body = f"{block(scope, depth)}{label}: {block(scope, depth)}"
            return f"{{\nint {counter} = 0;\n{entry}for (; {counter} < 2; ++{counter}) {{\n{body}}}\n}}\n"


def return_statement(scope: Scope) -> str:
    if scope.returns_record:
        return (
            f"{{ Record result = {expressions.record(scope)}; result.a ^= log; return result; }}\n"
        )
    return f"return mix(log, {value(scope, 1)});\n"


def jump(scope: Scope) -> str:
    test = any_condition(scope)
    if scope.labels and not scope.dice.one_in(3):
        return f"if ({test}) goto {scope.dice.pick(scope.labels)};\n"
    if scope.can_continue and scope.dice.one_in(2):
        return f"if ({test}) continue;\n"
    if scope.can_break and not scope.dice.one_in(4):
        return f"if ({test}) break;\n"
    return f"if ({test} && {condition(scope)}) {return_statement(scope)}"


def on_exit(scope: Scope) -> str:
    return f"const OnExit {scope.fresh('g')}{{[&] {{ {variables.assign(scope)}}}}};\n"


def statement(scope: Scope, depth: int) -> str:
    scope.program.budget -= 1
    weights: dict[Callable[[Scope], str], int] = {
        variables.declare: 8,
        variables.assign: 8,
        pointers.declare: 1,
        pointers.use: 4,
        pointers.use_step: 1,
        holders.use: 6,
        host_variables.use: 6 if scope.program.global_holders else 0,
        temporaries.use: 2,
        calls.call: 6 if scope.program.helpers else 0,
        calls.untaken_call: 1,
        jump: 4 if scope.can_break or scope.labels else 1,
        on_exit: 1,
    }
    if depth > 0 and scope.program.budget > 0 and scope.dice.one_in(3):
        return scope.dice.weighted({branch: 3, loop: 4, selection: 1, labelled: 2})(scope, depth)
    return scope.dice.weighted(weights)(scope)
