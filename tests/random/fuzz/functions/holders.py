"""Unions, variants, optionals and raw bytes, which hold different types at different times."""

from fuzz.dice import Dice
from fuzz.functions import pointers
from fuzz.functions.expressions import condition, spell, value
from fuzz.functions.integers import U64
from fuzz.functions.scope import Holder, HolderType, Scope, Term

POINTER = "u64*"
PAYLOADS = ["bool", "char", "u8", "i16", "char16_t", "u32", "i64", "float", "double", POINTER]
# Each variant takes longer to compile than many functions do, so this many seeds share theirs.
SEEDS_PER_LIBRARY_TYPE = 200


def payloads(dice: Dice, count: int) -> tuple[str, ...]:
    """Bools and pointers are the least like plain bytes, so they come up most."""
    favoured = dice.some(["bool", POINTER], dice.below(3))
    others = dice.some([name for name in PAYLOADS if name not in favoured], count - len(favoured))
    return tuple(dice.some(favoured + others, count))


def library_types(seed: int) -> list[HolderType]:
    dice = Dice(seed // SEEDS_PER_LIBRARY_TYPE)
    mixed = payloads(dice, 3)
    return [
        HolderType(f"std::variant<{', '.join(mixed)}>", "variant", mixed),
        *(HolderType(f"std::optional<{name}>", "optional", (name,)) for name in payloads(dice, 2)),
    ]


def define_union(union: HolderType) -> str:
    members = list(enumerate(union.payloads))
    fields = " ".join(f"{name} m{i};" for i, name in members)
    reads = "".join(f"u.tag == {i} ? digest(u.m{i}) + {i} : " for i, _ in members)
    return (
        f"struct {union.name} {{\nu8 tag;\nunion {{ {fields} }};\n}};\n"
        "using fuzz::held;\n"
        f"u64 held(const {union.name}& u) {{ return {reads}0; }}\n"
    )


def payload(scope: Scope, name: str, targets: tuple[Term, ...]) -> str:
    if name == POINTER:
        return pointers.address(scope, U64, targets, is_nullable=True)
    if name in ("float", "double"):
        return f"{name}(i16({value(scope, 1)})) / 8"  # Exact, and never a NaN.
    return f"{name}({value(scope, 1)})"


def store(scope: Scope, holder: Holder, text: str) -> str:
    """A statement that puts any of its payloads in the holder that `text` names."""
    dice = scope.dice
    index = dice.below(len(holder.type.payloads))
    item = payload(scope, holder.type.payloads[index], holder.targets)
    match holder.type.family:
        case "union":
            change = f"auto& u = {text}; u.tag = {index}; u.m{index} = item;"
            return f"{{ const auto item = {item}; {change} }}\n"
        case "bytes":
            return f"{text}.put({item}, {'true' if dice.one_in(3) else 'false'});\n"
        case "variant" if dice.one_in(2):
            return f"{text}.emplace<{index}>({item});\n"
        case "optional" if dice.one_in(3):
            return f"{text}.reset();\n"
        case _:
            return f"{text} = {item};\n"


def add(scope: Scope, holder: Holder) -> None:
    scope.holders.append(holder)
    scope.readings.append(Term(f"held({holder.text})", U64))


def declare(scope: Scope, holder_type: HolderType, is_array: bool = False) -> str:
    name = scope.fresh("h")
    holder = Holder(f"{name}[@]" if is_array else name, holder_type, tuple(scope.addressable(U64)))
    text = f"{holder_type.name} {name}{'[3]' if is_array else ''}{{}};\n"
    text += store(scope, holder, spell(scope, holder.text))
    add(scope, holder)
    return text


def declare_copy(scope: Scope, source: Holder) -> str:
    name, original = scope.fresh("h"), spell(scope, source.text)
    add(scope, Holder(name, source.type, (*source.targets, *scope.addressable(U64))))
    if scope.dice.one_in(3):
        return f"{source.type.name} {name};\nstd::memcpy(&{name}, &{original}, sizeof({name}));\n"
    return f"auto {name} = {original};\n"


def use(scope: Scope) -> str:
    dice = scope.dice
    if not scope.holders or dice.one_in(5):
        text = declare(scope, dice.pick(scope.program.holder_types), dice.one_in(5))
        return text + use(scope)
    holder = dice.pick(scope.holders)
    text = spell(scope, holder.text)
    sources = [
        other
        for other in scope.holders + scope.program.global_holders
        if other.type == holder.type and set(other.targets) <= set(holder.targets)
    ]
    if dice.one_in(8):
        piece = dice.pick(["1", "4", "5", f"u8({value(scope, 1)}) % 8 + 1"])
        original = spell(scope, dice.pick(sources).text)
        return f"{{ const auto from = {original}; copy_in_pieces({text}, from, {piece}); }}\n"
    if len(sources) > 1 and dice.one_in(2):
        a, b = (spell(scope, source.text) for source in dice.some(sources, 2))
        return f"{text} = {condition(scope)} ? {a} : {b};\n"
    guard = "" if dice.one_in(3) else f"if ({condition(scope)}) "
    return guard + store(scope, holder, text)
