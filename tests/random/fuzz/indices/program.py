"""The parameters, locals and statements of one seed."""

from collections.abc import Callable

from fuzz.dice import Dice
from fuzz.indices import accesses, expressions, loops
from fuzz.indices.accesses import observe
from fuzz.indices.items import any_integer, any_item, as_integer, as_stored, fields
from fuzz.indices.scope import Array, Grid, Program, Scope, Stack, Variable

DEEPEST_NEST = 3


def block(scope: Scope) -> str:
    text = statement(scope)
    while scope.program.statements_left > 0 and scope.dice.one_in(2):
        text += statement(scope)
    return text


def loop(scope: Scope) -> str:
    return loops.loop(scope, block)


def branch(scope: Scope) -> str:
    text = f"if ({expressions.condition(scope)}) {{\n{block(scope.inner())}}}"
    return text + (f" else {{\n{block(scope.inner())}}}\n" if scope.dice.one_in(3) else "\n")


def leave(scope: Scope) -> str:
    return f"if ({expressions.condition(scope)}) {accesses.leave(scope)}\n{accesses.read(scope)}"


def change(scope: Scope) -> str:
    """Of a variable, a loop's own counter, or an argument that may be its bound."""
    dice = scope.dice
    name = dice.pick(scope.variables * 2 + scope.counters * 2 + scope.program.arguments[:1]).name
    text = dice.pick(
        [
            f"++{name};\n",
            f"++{name};\n",
            f"--{name};\n",
            f"{name} += {dice.pick(['2', scope.argument(), expressions.load(scope)])};\n",
            f"{name} = {expressions.index(scope)};\n",
        ]
    )
    if not dice.one_in(3):
        text = f"if ({expressions.condition(scope)}) {text}"
    return text + accesses.access_at(scope, expressions.any_array(scope), name)


def statement(scope: Scope) -> str:
    scope.program.statements_left -= 1
    can_nest = scope.program.statements_left > 0
    kinds: dict[Callable[[Scope], str], int] = {
        accesses.read: 6,
        accesses.write: 9 if scope.program.is_parallel else 6,
        accesses.guarded: 5,
        accesses.neighbours: 3,
        accesses.adjacent: 3,
        accesses.divide: 2,
        accesses.take_slice: 1,
        accesses.take_pointer: 1,
        accesses.push_or_pop: 5 * len(scope.stacks),
        change: 3,
        leave: 2,
        branch: 2 * can_nest,
        loop: (30 if scope.loops == 0 else 14) * (can_nest and scope.loops < DEEPEST_NEST),
    }
    return scope.dice.weighted(kinds)(scope)


def declare_parameters(scope: Scope) -> str:
    dice, program = scope.dice, scope.program
    parameters = [f"{dice.pick(['i32', 'i32', 'u32', 'u64'])} unit"]
    # Arrays of one type can overlap.
    usual = any_item(dice)
    for position in range(dice.between(2, 4)):
        is_writable = position == 1 or (position > 1 and dice.one_in(3))
        item = any_item(dice) if dice.one_in(3) else usual
        name = scope.fresh("out" if is_writable else "in")
        array = Array(name, item, is_writable, f"{name}.len()")
        if is_writable and program.is_parallel:
            program.own_arrays.append((array, dice.pick([1, 1, 2, 3, 4])))
        else:
            scope.arrays.append(array)
        parameters.append(f"{'InOut' if is_writable else 'In'}<{item}> {name}")
    for _ in range(dice.between(2, 4)):
        program.arguments.append(Variable(scope.fresh("n"), any_integer(dice)))
    return ", ".join(parameters + [f"{each.type} {each.name}" for each in program.arguments])


def declare_locals(scope: Scope) -> tuple[str, str]:
    """Also gives the statements that show what they hold at the end."""
    dice = scope.dice
    start = end = ""

    def use(item: str, place: str, around: str, position: str) -> None:
        nonlocal start, end
        field, number = dice.pick(fields(item))
        if not dice.one_in(3):
            start += f"{around} {place}{field} = {as_stored(f'{position} + 1', number)};\n"
        numbers = [f"u64({as_integer(place + path, kind)})" for path, kind in fields(item)]
        end += f"{around} {observe(' + 7 * '.join(numbers))}"

    def over(counter: str, length: int) -> str:
        return f"for (i32 {counter} = 0; {counter} < {length}; ++{counter})"

    def local(item: str, stem: str) -> Array:
        nonlocal start
        length = dice.pick([2, 3, 4, 4, 5, 6, 8, 8, 16])
        array = Array(scope.fresh(stem), item, True, str(length), length)
        start += f"Local<{item}, {length}> {array.name} = {{}};\n"
        use(item, f"{array.name}[k]", over("k", length), "k")
        return array

    if scope.program.is_parallel or dice.one_in(2):
        scope.arrays.insert(0, local(any_item(dice), "local"))
    if dice.one_in(4):
        grid = Grid(scope.fresh("grid"), any_item(dice), dice.between(2, 6), dice.between(2, 6))
        start += f"Grid<{grid.item}, {grid.rows}, {grid.columns}> {grid.name} = {{}};\n"
        around = f"{over('k', grid.rows)} {over('m', grid.columns)}"
        use(grid.item, f"{grid.name}[k][m]", around, "8 * k + m")
        scope.grids.append(grid)
    if dice.one_in(6):
        scope.stacks.append(Stack(local("i32", "stack"), scope.fresh("top")))
        start += f"{any_integer(dice)} {scope.stacks[0].top} = 0;\n"
    if dice.one_in(2):
        scope.variables.append(Variable(scope.fresh("v"), any_integer(dice)))
        first = dice.pick(["0", "0", "1", scope.argument()])
        start += f"{scope.variables[0].type} {scope.variables[0].name} = {first};\n"
    return start, end


def generate(seed: int) -> str:
    """The function `body`, and how it is launched."""
    dice = Dice(seed)
    program = Program(dice, is_parallel=dice.one_in(4), statements_left=dice.between(2, 7))
    scope = Scope(program)
    parameters = declare_parameters(scope)
    start, end = declare_locals(scope)
    text = ""
    while program.statements_left > 0:
        text += statement(scope)
    if program.is_parallel:
        text += accesses.write(scope)
    return (
        f"u64 body({parameters}) {{\nu64 sum = 0;\n{start}{text}{end}return sum;\n}}\n"
        f"constexpr bool is_parallel = {str(program.is_parallel).lower()};\n"
        f"constexpr unsigned units_per_cube = {dice.pick([1, 3, 4, 8, 8, 32])};\n"
    )
