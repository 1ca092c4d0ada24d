"""Runs a built batch, and counts what became of its seeds."""

import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

HARMLESS = ("same", "left out")
NO_DEVICE = 77


class NoDeviceError(Exception):
    pass


@dataclass(frozen=True)
class Outcome:
    source: str
    seed: int
    verdict: str
    detail: str

    @property
    def is_failure(self) -> bool:
        return self.verdict not in HARMLESS

    def __str__(self) -> str:
        return f"{self.source} {self.seed}: {self.verdict}: {self.detail}"


def run(program: Path) -> list[Outcome]:
    """Reads the lines that harness/compare.cpp prints."""
    ended = subprocess.run([program], check=False, capture_output=True, text=True, errors="replace")
    if ended.returncode == NO_DEVICE:
        raise NoDeviceError(ended.stderr.strip())
    lines = re.findall(r"^(\w+) (\d+): ([a-z ]+): (.*)$", ended.stdout, flags=re.MULTILINE)
    outcomes = [Outcome(source, int(seed), *rest) for source, seed, *rest in lines]
    if ended.returncode != int(any(outcome.is_failure for outcome in outcomes)):
        raise RuntimeError(
            f"{program} ended with status {ended.returncode}: {ended.stderr.strip()}"
        )
    return outcomes


def summary(outcomes: list[Outcome]) -> str:
    lines = []
    for source in sorted({outcome.source for outcome in outcomes}):
        counts = Counter(outcome.verdict for outcome in outcomes if outcome.source == source)
        verdicts = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        lines.append(f"{source}: {counts.total()} seeds: {verdicts}")
    return "\n".join(lines)
