"""Loops of every shape. Each is given the function that writes its body."""

from collections.abc import Callable
from dataclasses import dataclass

from fuzz.indices import accesses, expressions
from fuzz.indices.accesses import observe
from fuzz.indices.expressions import load, load_from, slip
from fuzz.indices.items import SIGNED, any_integer, as_integer, fields
from fuzz.indices.scope import Array, Scope, Variable

Body = Callable[[Scope], str]


@dataclass(frozen=True)
class Span:
    """A counter that is meant to take the values from `first` up to `last`."""

    counter: Variable
    first: str
    last: str


def any_span(scope: Scope) -> Span:
    dice = scope.dice
    name, number = scope.fresh("i"), any_integer(dice)
    first = dice.pick(["0"] * 6 + ["1", "1", scope.argument(), expressions.term(scope)])
    if scope.counters and dice.one_in(3):
        outer = dice.pick(scope.counters)
        if dice.one_in(2):
            last = dice.pick([outer.name, f"{outer.name} + 1"])
            return Span(Variable(name, number, outer.limit), "0", last)
        first = dice.pick([outer.name, f"{outer.name} + 1"])
    if dice.one_in(3):
        limit = dice.pick([*scope.constant_lengths() * 2, dice.between(1, 9)])
        return Span(Variable(name, number, limit), first, str(limit))
    counter = Variable(name, number)
    if dice.one_in(8):
        starts = dice.pick([array for array in scope.arrays if not array.is_writable])
        row = expressions.term(scope)
        return Span(counter, load_from(scope, starts, row), load_from(scope, starts, f"{row} + 1"))
    length = dice.pick([array.length for array in scope.arrays if array.length is not None])
    n = scope.argument()
    lasts = [n, n, n, n, f"{n} - 1", length, f"{number}({length})", f"{number}({length}) - 1"]
    lasts += [f"{first} + {dice.pick([n, '3', '4'])}", load(scope), expressions.index(scope)]
    lasts.append(expressions.extreme(scope, n, length, "min"))
    return Span(counter, first, dice.pick(lasts))


def any_stride(scope: Scope) -> str:
    return scope.dice.pick(["2", "2", "3", "4", scope.argument(), scope.argument()])


def goes_on(scope: Scope, span: Span) -> str:
    i, last = span.counter.name, span.last
    if slip(scope):
        return f"{i} <= {last}"
    exact = [f"{i} != {last}"] * 2 if span.first == "0" else []
    return scope.dice.pick(
        [f"{i} < {last}"] * 5 + [f"{last} > {i}", f"{i} <= {last} - 1", f"{i} + 1 < {last}", *exact]
    )


def up(scope: Scope, body: Body) -> str:
    dice, span = scope.dice, any_span(scope)
    i, test = span.counter.name, goes_on(scope, span)
    step = f"++{i}"
    if "!=" not in test and dice.one_in(3):
        step = dice.pick([f"{i} += {any_stride(scope)}"] * 4 + [f"{i} = 2 * {i} + 1"])
    if dice.one_in(10):
        test += f" && {expressions.condition(scope)}"
    hint = dice.pick(["#pragma unroll\n", "#pragma unroll 2\n"]) if dice.one_in(12) else ""
    head = f"for ({span.counter.type} {i} = {span.first}; {test}; {step})"
    return f"{hint}{head} {{\n{body(scope.in_loop(span.counter))}}}\n"


def down(scope: Scope, body: Body) -> str:
    dice, span = scope.dice, any_span(scope)
    i, first, last = span.counter.name, span.first, span.last
    step = f"{i} -= {any_stride(scope)}" if dice.one_in(4) else f"--{i}"
    heads = [f"{last}; {i}-- > {first};", f"{last} - 1; {i} + 1 > {first}; --{i}"]
    if span.counter.type in SIGNED:
        heads += [f"{last} - 1; {i} >= {span.counter.type}({first}); {step}"] * 3
    else:
        heads = [heads[0], f"{last} - 1; {i} < {last}; {step}"]
    if span.counter.limit is None or slip(scope):
        heads.append(f"{last}; {i} > {first}; --{i}")
    head = f"for ({span.counter.type} {i} = {dice.pick(heads)})"
    return f"{head} {{\n{body(scope.in_loop(span.counter))}}}\n"


def tested_apart(scope: Scope, body: Body) -> str:
    """The counter outlives the loop, and steps somewhere in its body."""
    dice, span = scope.dice, any_span(scope)
    i, test = span.counter.name, goes_on(scope, span)
    inner = scope.in_loop(span.counter, can_continue=False)
    step = f"{i} += {any_stride(scope)};\n" if "!=" not in test and dice.one_in(4) else f"++{i};\n"
    before_test = accesses.read(inner)
    inside = body(inner) + step + (accesses.read(inner) if dice.one_in(4) else "")
    scope.variables.append(Variable(i, span.counter.type))
    return f"{span.counter.type} {i} = {span.first};\n" + dice.pick(
        [
            f"while ({test}) {{\n{inside}}}\n",
            f"do {{\n{inside}}} while ({test});\n",
            f"if ({test}) do {{\n{inside}}} while ({test});\n",
            f"for (;;) {{\n{before_test}if (!({test})) break;\n{inside}}}\n",
        ]
    )


def two_counters(scope: Scope, body: Body) -> str:
    span = any_span(scope)
    i, j, number = span.counter.name, scope.fresh("j"), span.counter.type
    head = scope.dice.pick(
        [
            f"{j} = {span.last} - 1; {i} < {j}; ++{i}, --{j}",
            f"{j} = {scope.argument()}; {goes_on(scope, span)}; ++{i}, {j} += {any_stride(scope)}",
        ]
    )
    inside = body(scope.in_loop(span.counter, Variable(j, number)))
    return f"for ({number} {i} = {span.first}, {head}) {{\n{inside}}}\n"


def window(scope: Scope, body: Body) -> str:
    """Counts from anywhere, such as just below where its type wraps around."""
    dice = scope.dice
    far, near = scope.fresh("far"), Variable(scope.fresh("i"), any_integer(dice))
    number = any_integer(dice)
    edges = {"u8": 2**8, "i16": 2**15, "u32": 2**32, "i32": 2**31 - 8, "i64": 2**32, "u64": 2**32}
    first = dice.pick([scope.argument(), f"{number}({edges[number] - dice.between(1, 6)})"])
    last = f"{number}({first} + {dice.pick([scope.argument(), str(dice.between(2, 7))])})"
    inside = body(scope.in_loop(near))
    test = f"{far} {dice.pick(['<', '!=', '!=', '<='])} {last}"
    return (
        f"for ({number} {far} = {first}; {test}; ++{far}) {{\n"
        f"{near.type} {near.name} = {far} - {first};\n{inside}}}\n"
    )


def walk(scope: Scope, body: Body) -> str:
    dice = scope.dice
    array = dice.pick([array for array in scope.arrays if array.length is not None])
    pointer = Array(scope.fresh("p"), array.item, array.is_writable, None)
    p, begin = pointer.name, f"std::begin({array.name})"
    first = dice.pick([begin, begin, f"{begin} + {expressions.term(scope)}"])
    last = dice.pick([f"std::end({array.name})", f"{begin} + {scope.argument()}"])
    head = dice.pick(
        [
            f"{begin}; {p} != {last}; ++{p}",
            f"{first}; {p} {'<=' if slip(scope) else '<'} {last}; ++{p}",
            f"{first}; {p} < {last}; {p} += {any_stride(scope)}",
            f"{last}; {p} {dice.pick(['>', '!='])} {first};",
            f"{first}; {last} - {p} > 1; {p} += 2",
        ]
    )
    field, number = dice.pick(fields(array.item))
    inner = scope.in_loop()
    inside = f"--{p};\n" if head.endswith(";") else ""
    inside += observe(as_integer(f"(*{p}){field}", number))
    if dice.one_in(2):
        position = Variable(scope.fresh("i"), any_integer(dice))
        inside += f"{position.type} {position.name} = {p} - {begin};\n"
        inner.counters.append(position)
    if array.is_writable and dice.one_in(2):
        inside += accesses.write_at(inner, pointer, "0")
    if array.fixed is None and "std::end" not in head:
        inner.arrays.append(pointer)
    return f"for (auto {p} = {head}) {{\n{inside}{body(inner)}}}\n"


def search(scope: Scope, _body: Body) -> str:
    """What it finds is then an index. Where there is no bound, a stray's 0 ends it."""
    dice, span = scope.dice, any_span(scope)
    array, i, number = expressions.any_array(scope), span.counter.name, span.counter.type
    key = dice.pick([scope.argument(), str(dice.between(1, 6))])
    item = load_from(scope, array, i)
    high, middle = scope.fresh("high"), scope.fresh("middle")
    text = dice.pick(
        [
            f"while ({goes_on(scope, span)} && {item} != {key}) ++{i};\n",
            f"while ({item} > 1) ++{i};\n",
            (
                f"for ({number} {high} = {span.last}; {i} < {high};) {{\n"
                f"const {number} {middle} = {i} + ({high} - {i}) / 2;\n"
                f"if ({load_from(scope, array, middle)} < {key}) {i} = {middle} + 1;\n"
                f"else {high} = {middle};\n}}\n"
            ),
            f"for (i32 {middle} = 0; {middle} < {key}; ++{middle}) {i} = {item};\n",
        ]
    )
    use = accesses.access_at(scope, array, i)
    scope.variables.append(Variable(i, number))
    return f"{number} {i} = {span.first};\n{text}{use}"


def drain(scope: Scope, body: Body) -> str:
    """Walks a tree with a stack."""
    dice = scope.dice
    stack = dice.pick(scope.stacks)
    name, top = stack.array.name, stack.top
    steps, node = scope.fresh("steps"), Variable(scope.fresh("node"), "i32")
    inner = scope.in_loop(node)
    pushes = "".join(
        f"{name}[{top}++] = {dice.pick([load(inner, 0), f'{node.name} + {child}'])};\n"
        for child in range(1, dice.between(2, 3))
    )
    test = dice.pick([f"{top} != 0", f"{top} > 0"])
    return (
        f"{name}[{top}++] = 0;\n"
        f"for (i32 {steps} = 0; {test} && {steps} < 20; ++{steps}) {{\n"
        f"i32 {node.name} = u8({name}[--{top}]);\n"
        f"if ({node.name} < {scope.argument()}) {{\n{pushes}}}\n{body(inner)}}}\n"
    )


def loop(scope: Scope, body: Body) -> str:
    shapes = {up: 12, down: 4, tested_apart: 4, two_counters: 2, window: 2, walk: 3, search: 2}
    return scope.dice.weighted({**shapes, drain: 4 * len(scope.stacks)})(scope, body)
