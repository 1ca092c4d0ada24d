"""Where programs come from, and the C++ file that holds a batch of them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from fuzz import csmith
from fuzz.functions import holders
from fuzz.functions import program as functions
from fuzz.indices import program as indices

HARNESS = Path(__file__).parent.parent / "harness"

# From a source's name and the text of each seed, the definitions and `main`.
Wrap = Callable[[str, dict[int, str]], str]


@dataclass(frozen=True)
class Source:
    name: str
    generate: Callable[[int], str]
    wrap: Wrap
    # In `HARNESS`: what the programs use.
    header: str
    # In `HARNESS` too: what they are linked with.
    linked: tuple[str, ...]
    seeds_per_batch: int

    def split(self, seeds: range) -> list[list[int]]:
        return [list(run) for _, run in groupby(seeds, lambda seed: seed // self.seeds_per_batch)]

    def batch(self, programs: dict[int, str]) -> str:
        return self.wrap(self.name, programs)

    def reproducer(self, seed: int, text: str) -> str:
        """A program that needs no other file."""
        seen: set[Path] = set()
        harness = "".join(expand(HARNESS / name, seen) for name in (*self.linked, self.header))
        silence = '#pragma clang diagnostic ignored "-Weverything"'
        return f"{silence}\n{harness}\n{self.batch({seed: text})}"


def expand(file: Path, seen: set[Path]) -> str:
    """The file's text, with that of the harness's files that it is the first to include."""
    if file.resolve() in seen:
        return ""
    seen.add(file.resolve())
    text = file.read_text().replace("#pragma once\n", "")
    return re.sub(r'#include "(.*)"\n', lambda line: expand(file.parent / line[1], seen), text)


def against_native(name: str, programs: dict[int, str], inputs: int, comptime_variants: int) -> str:
    definitions = "".join(
        f'namespace seed_{seed} {{\n#line 1 "{name}_{seed}"\n{text}}}\n\n'
        for seed, text in programs.items()
    )
    cases = "".join(f"case {seed}: return seed_{seed}::run(x, y, n, table);\n" for seed in programs)
    seeds = ", ".join(map(str, programs))
    return (
        f"namespace fuzz {{\n\n{definitions}"
        "u64 run_seed(u32 seed, u64 x, u64 y, u32 n, const Table& table) {\n"
        f"switch (seed) {{\n{cases}}}\nreturn 0;\n}}\n\n}}\n\n"
        "int main() {\n"
        "return fuzz::compare({fuzz::run_seed, fuzz::launch<fuzz::run_seed>,\n"
        f'"{name}", {inputs}, {comptime_variants}, {{{seeds}}}}});\n}}\n'
    )


def against_model(name: str, programs: dict[int, str]) -> str:
    definitions = "".join(
        f'namespace fuzz::{types}::seed_{seed} {{\n#line 1 "{name}_{seed}"\n{text}}}\n\n'
        for seed, text in programs.items()
        for types in ("kernel_types", "model_types")
    )
    listed = "".join(
        f"indices::program<seed_{seed}::body, model_types::seed_{seed}::body, "
        f"seed_{seed}::is_parallel>({seed}, seed_{seed}::units_per_cube),\n"
        for seed in programs
    )
    return (
        f"{definitions}int main() {{\nusing namespace fuzz;\nusing namespace kernel_types;\n"
        f"return indices::judge({{\n{listed}}});\n}}\n"
    )


COMPARISON = ("seeds.cpp", "compare.cpp")

SOURCES = [
    Source(
        "functions",
        functions.generate,
        partial(against_native, inputs=16, comptime_variants=3),
        "functions.hpp",
        COMPARISON,
        seeds_per_batch=holders.SEEDS_PER_LIBRARY_TYPE,
    ),
    Source(
        "csmith",
        csmith.generate,
        partial(against_native, inputs=3, comptime_variants=1),
        "csmith.hpp",
        COMPARISON,
        seeds_per_batch=50,
    ),
    Source(
        "indices",
        indices.generate,
        against_model,
        "indices/program.hpp",
        ("seeds.cpp", "indices/predict.cpp", "indices/choose.cpp", "indices/judge.cpp"),
        seeds_per_batch=200,
    ),
]
