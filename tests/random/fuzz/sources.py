"""Where programs come from, and the C++ file that holds a batch of them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from fuzz import csmith
from fuzz.functions import holders, program

HARNESS = Path(__file__).parent.parent / "harness"


@dataclass(frozen=True)
class Source:
    name: str
    generate: Callable[[int], str]
    # In `HARNESS`: what the programs use.
    header: str
    seeds_per_batch: int
    inputs: int
    comptime_variants: int

    def split(self, seeds: range) -> list[list[int]]:
        return [list(run) for _, run in groupby(seeds, lambda seed: seed // self.seeds_per_batch)]

    def batch(self, programs: dict[int, str]) -> str:
        definitions = "".join(
            f'namespace seed_{seed} {{\n#line 1 "{self.name}_{seed}"\n{text}}}\n\n'
            for seed, text in programs.items()
        )
        cases = "".join(
            f"case {seed}: return seed_{seed}::run(x, y, n, table);\n" for seed in programs
        )
        seeds = ", ".join(map(str, programs))
        return (
            f"namespace fuzz {{\n\n{definitions}"
            "u64 run_seed(u32 seed, u64 x, u64 y, u32 n, const Table& table) {\n"
            f"switch (seed) {{\n{cases}}}\nreturn 0;\n}}\n\n}}\n\n"
            "int main() {\n"
            "return fuzz::compare({fuzz::run_seed, fuzz::launch<fuzz::run_seed>,\n"
            f'"{self.name}", {self.inputs}, {self.comptime_variants}, {{{seeds}}}}});\n}}\n'
        )

    def reproducer(self, seed: int, text: str) -> str:
        """A program that needs no other file."""
        files = ["compare.hpp", "compare.cpp", self.header]
        harness = "".join((HARNESS / name).read_text() for name in files)
        harness = re.sub(r'^(#pragma once|#include ".*)\n', "", harness, flags=re.MULTILINE)
        silence = '#pragma clang diagnostic ignored "-Weverything"'
        return f"{silence}\n{harness}\n{self.batch({seed: text})}"


SOURCES = [
    Source(
        "functions",
        program.generate,
        "functions.hpp",
        seeds_per_batch=holders.SEEDS_PER_LIBRARY_TYPE,
        inputs=16,
        comptime_variants=3,
    ),
    Source(
        "csmith", csmith.generate, "csmith.hpp", seeds_per_batch=50, inputs=3, comptime_variants=1
    ),
]
