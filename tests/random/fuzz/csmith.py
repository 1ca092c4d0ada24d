"""Turns a program of csmith's into a function whose local struct holds the program's globals."""

import re
import subprocess
import tempfile

from fuzz.dice import Dice

# Csmith points at the members of packed structs, which is undefined.
FORM = ["--lang-cpp", "--cpp11", "--no-argc", "--no-packed-struct", "--no-hash-value-printf"]
# Each seed takes one value of each.
SIZES = {
    "--max-funcs": [2, 3, 4],
    "--max-block-depth": [2, 3, 4],
    "--max-block-size": [2, 3, 4],
    "--max-expr-complexity": [2, 4, 6],
    "--max-array-dim": [1, 2, 3],
    "--max-array-len-per-dim": [3, 4, 5],
    "--max-struct-fields": [3, 6],
}
# Csmith's sizes vary a thousandfold whatever the options, so it is asked until one is in range.
LETTERS_OF_CODE = range(2_500, 14_000)

# How the program is reached: as it is, by a bare address, or from the bottom of a recursion.
ENTRIES = [
    "program.main(x, y, n)",
    "program.main(x, y, n)",
    "through_memory(&program, x)->main(x, y, n)",
    "at_depth(x % 3, [&] { return program.main(x, y, n); })",
]

PARTS = re.compile(
    r"Struct/Union Declarations --- \*/(?P<types>.*)"
    r"/\* --- GLOBAL VARIABLES --- \*/(?P<globals>.*)"
    r"/\* --- FORWARD DECLARATIONS.*"
    r"/\* --- FUNCTIONS --- \*/(?P<functions>.*)"
    r"int main \(void\)(?P<main>.*)platform_main_end",
    re.DOTALL,
)


def without_comments(text: str) -> str:
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


def ask_csmith(dice: Dice) -> dict[str, str]:
    sizes = [word for name, values in SIZES.items() for word in (name, str(dice.pick(values)))]
    command = ["csmith", "--seed", str(dice.below(2**31)), *FORM, *sizes]
    # It leaves a file in its working folder.
    with tempfile.TemporaryDirectory() as folder:
        text = subprocess.run(
            command, cwd=folder, check=True, capture_output=True, text=True
        ).stdout
    parts = PARTS.search(text)
    if parts is None:
        raise ValueError(f"'{' '.join(command)}' printed a program of an unknown form")
    return {name: without_comments(part) for name, part in parts.groupdict().items()}


def generate(seed: int) -> str:
    """Defines `run`, with the parameters that harness/compare.hpp describes."""
    dice = Dice(seed)
    parts = ask_csmith(dice)
    while len(parts["functions"]) not in LETTERS_OF_CODE:
        parts = ask_csmith(dice)

    has_calls = dice.one_in(2)
    functions = re.sub(
        r"^static ",
        lambda _: "[[gnu::noinline]] " if has_calls and dice.one_in(2) else "",
        parts["functions"],
        flags=re.MULTILINE,
    )
    members = re.sub(r"^static ", "", parts["globals"], flags=re.MULTILINE) + functions
    # Csmith's programs are defined whatever their integers start as.
    integers = re.findall(r"^static u?int\d+_t (g_\d+) =", parts["globals"], flags=re.MULTILINE)
    inputs = "".join(f"{name} ^= {dice.pick('xyn')};\n" for name in integers if dice.one_in(2))
    main = re.sub(r"transparent_crc\((.*?), \".*", r"hash = mix(hash, \1);", parts["main"])
    main = re.sub(r".*(print_hash_value|platform_main_begin|crc32_gentab).*\n", "", main)
    return (
        f"{parts['types']}struct Program {{{members}"
        f"u64 main(u64 x, u64 y, u32 n) {{\nu64 hash = 0;\n{inputs}{main}}}\n"
        "return hash;\n}\n};\n"
        "u64 run(u64 x, u64 y, u32 n, const Table&) {\n"
        f"Program program;\nreturn {dice.pick(ENTRIES)};\n}}\n"
    )
