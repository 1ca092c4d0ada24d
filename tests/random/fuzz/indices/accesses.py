"""Statements that read and write items."""

from fuzz.indices import expressions
from fuzz.indices.expressions import any_array, index, index_for, load_from, term
from fuzz.indices.items import FLOATS, STRUCTS, any_integer, as_integer, as_stored, fields
from fuzz.indices.scope import Array, Scope


def observe(value: str) -> str:
    return f"sum = sum * 31 + u64({value});\n"


def value(scope: Scope) -> str:
    dice = scope.dice
    if dice.one_in(3):
        array = any_array(scope)
        return load_from(scope, array, index_for(scope, array, 1))
    return dice.pick([f"{term(scope)} + {dice.between(1, 9)}", "sum % 13", "sum + 1"])


def read_at(scope: Scope, array: Array, at: str) -> str:
    if array.item not in STRUCTS or scope.dice.one_in(2):
        return observe(load_from(scope, array, at))
    copy = scope.fresh("item")
    used = scope.dice.some(fields(array.item), scope.dice.between(1, 4))
    uses = "".join(observe(as_integer(copy + field, number)) for field, number in used)
    return f"const {array.item} {copy} = {array.name}[{at}];\n{uses}"


def write_at(scope: Scope, array: Array, at: str) -> str:
    dice, place = scope.dice, f"{array.name}[{at}]"
    alike = [other for other in scope.arrays if other.item == array.item]
    if alike and dice.one_in(3):
        source = dice.pick(alike)
        return f"{place} = {source.name}[{index_for(scope, source, 1)}];\n"
    if array.item in STRUCTS and dice.one_in(2):
        numbers = [as_stored(value(scope), number) for _, number in fields(array.item)]
        return f"{place} = {array.item}{{{', '.join(numbers)}}};\n"
    text = ""
    for field, number in dice.some(fields(array.item), dice.between(1, 4)):
        operator = "=" if number in FLOATS else dice.pick(["=", "=", "=", "^=", "+="])
        text += f"{place}{field} {operator} {as_stored(value(scope), number)};\n"
    return text


def access_at(scope: Scope, array: Array, at: str) -> str:
    is_write = array.is_writable and not scope.dice.one_in(3)
    return write_at(scope, array, at) if is_write else read_at(scope, array, at)


def read(scope: Scope) -> str:
    array = any_array(scope)
    return read_at(scope, array, index_for(scope, array))


def write(scope: Scope) -> str:
    dice = scope.dice
    if scope.program.own_arrays and not dice.one_in(3):
        array, share = dice.pick(scope.program.own_arrays)
        places = [str(place) for place in range(share)]
        if dice.one_in(2):
            places = [expressions.index_below(scope, share, 1)]
        return "".join(write_at(scope, array, f"unit * {share} + {place}") for place in places)
    array = any_array(scope, to_write=True)
    return write_at(scope, array, index_for(scope, array))


def around(scope: Scope, centre: str) -> list[str]:
    dice, n = scope.dice, scope.argument()
    offsets = dice.pick(
        [
            [" - 1", "", " + 1"],
            [" - 1", " + 1"],
            ["", " + 1"],
            ["", " + 1", " + 2"],
            [" + 2", "", " + 5"],
            ["", f" + {n}", f" + {n} + 1"],
            [f" - {n}", "", f" + {n}"],
        ]
    )
    if "-" in offsets[0] and not dice.one_in(3):
        centre = f"{any_integer(dice)}({centre} + {scope.argument()})"
    places = [centre + offset for offset in offsets]
    return dice.some(places, len(places)) if dice.one_in(3) else places


def neighbours(scope: Scope) -> str:
    """Whose checks may be merged."""
    array = any_array(scope)
    places = around(scope, index(scope, 1))
    if scope.dice.one_in(2):
        return observe(" + ".join(f"3 * u64({load_from(scope, array, at)})" for at in places))
    return "".join(access_at(scope, array, at) for at in places)


def adjacent(scope: Scope) -> str:
    """Whose loads and stores may be merged, unless one between them touches the same items."""
    dice = scope.dice
    roomy = [array for array in scope.arrays if array.fixed is None or array.fixed >= 8]
    source = dice.pick(roomy)
    targets = [array for array in roomy if array.is_writable and array.item == source.item]
    width = dice.pick([2, 2, 3, 4, 4, 4, 8])
    step = dice.pick([width, width, width, 1, 2])
    first = f"{step} * {index(scope, dice.below(2))} + {dice.pick([0, 0, 0, 1, 2])}"
    places = [f"{first} + {offset}" for offset in range(width)]
    if dice.one_in(4):
        places = dice.some(places, width)
    if not targets or dice.one_in(3):
        if dice.one_in(2):
            return "".join(observe(load_from(scope, source, at)) for at in places)
        act = write_at if source.is_writable else read_at
        return "".join(act(scope, source, at) for at in places[:4])
    target, shift = dice.pick(targets), dice.pick(["", "", " + 1", f" + {width}"])
    names = [scope.fresh("item") for _ in places]
    pairs = list(zip(names, places, strict=True))
    loads = [f"const {source.item} {name} = {source.name}[{at}];\n" for name, at in pairs]
    stores = [f"{target.name}[{at}{shift}] = {name};\n" for name, at in pairs]
    if dice.one_in(2):
        return "".join(loads + stores)
    return "".join(load + store for load, store in zip(loads, stores, strict=True))


def leave(scope: Scope) -> str:
    ways = (
        ["return sum;"]
        + ["break;"] * 2 * (scope.loops > 0)
        + ["continue;"] * 2 * scope.can_continue
    )
    return scope.dice.pick(ways)


def guarded(scope: Scope) -> str:
    dice, array = scope.dice, any_array(scope)
    at, text = index(scope), ""
    if dice.one_in(2):
        name = scope.fresh("at")
        at, text = name, f"const {any_integer(dice)} {name} = {at};\n"
    length = scope.argument() if array.length is None or dice.one_in(5) else array.length
    test = expressions.is_within(scope, at, length)
    item = load_from(scope, array, at)
    places = dice.some(around(scope, at), 2) if dice.one_in(5) else [at]
    accesses = "".join(access_at(scope, array, place) for place in places)
    return text + dice.pick(
        [
            f"if ({test}) {{\n{accesses}}}\n",
            f"if ({test}) {{\n{accesses}}}\n",
            f"if (!({test})) {leave(scope)}\n{accesses}",
            observe(f"{test} ? i64({item}) : i64(-1)"),
            f"if ({test} && {item} > 2) {observe(at)}",
            (
                f"if ({test}) {{\n{accesses}}} else if ({expressions.condition(scope)}) {{\n"
                f"{access_at(scope, array, at)}}}\n"
            ),
        ]
    )


def divide(scope: Scope) -> str:
    """Of any number at all, which an index seldom is."""
    dice = scope.dice
    mixed = f"(sum + {term(scope)}) * 0x9e3779b97f4a7c15 >> {dice.pick([0, 0, 1, 32, 50])}"
    dividend = dice.pick([mixed, mixed, f"{scope.argument()} - {term(scope)}"])
    return observe(
        f"{any_integer(dice)}({dividend}) {dice.pick('/%')} {expressions.divisor(scope)}"
    )


def push_or_pop(scope: Scope) -> str:
    dice = scope.dice
    stack = dice.pick(scope.stacks)
    name, top = stack.array.name, stack.top
    if dice.one_in(3):
        test = dice.pick([f"{top} > 0", f"{top} != 0", f"{top} != 0", expressions.condition(scope)])
        return f"if ({test}) {observe(f'{name}[--{top}]')}"
    room = f"{top} {'<=' if expressions.slip(scope) else '<'} {stack.array.length}"
    test = dice.pick([room, room, expressions.condition(scope)])
    return f"if ({test}) {name}[{top}++] = {value(scope)};\n"


def take_slice(scope: Scope) -> str:
    dice = scope.dice
    whole = dice.pick([array for array in scope.arrays if array.can_slice])
    first = dice.pick([index(scope, 1), scope.argument(), "0", "1"])
    count = dice.pick([scope.argument(), str(dice.between(2, 9))])
    last = dice.pick([f"{first} + {count}", f"{first} + {count}", count, str(whole.length)])
    name, method = scope.fresh("part"), "slice_mut" if whole.is_writable else "slice"
    part = Array(name, whole.item, whole.is_writable, f"{name}.len()")
    use = access_at(scope, part, index_for(scope, part, 1))
    scope.arrays.append(part)
    return f"const auto {name} = {whole.name}.{method}({first}, {last});\n{use}"


def take_pointer(scope: Scope) -> str:
    whole = scope.dice.pick([array for array in scope.arrays if array.length is not None])
    pointer = Array(scope.fresh("row"), whole.item, whole.is_writable, None)
    start = f"std::begin({whole.name}) + {index_for(scope, whole)}"
    use = access_at(scope, pointer, index_for(scope, pointer, 1))
    scope.arrays.append(pointer)
    return f"const auto {pointer.name} = {start};\n{use}"
