"""Builds and runs batches of programs."""

import subprocess
from pathlib import Path

from fuzz import outcomes
from fuzz.outcomes import Outcome
from fuzz.sources import HARNESS, Source

# The programs narrow, compare signs and leave variables unused on purpose.
OPTIONS = ["-O0", "-w"]
COMPILE_SECONDS = 1200


class CompileError(Exception):
    pass


class Builder:
    """Compiles in `scratch`, and leaves the programs in `kept` if that is given."""

    def __init__(
        self, cubecc: Path, sources: list[Source], scratch: Path, kept: Path | None
    ) -> None:
        self._cubecc = cubecc
        self._scratch = scratch
        self._kept = kept
        for source in sources:
            joined = scratch / f"{source.name}.cpp"
            joined.write_text("".join(f'#include "{HARNESS / name}"\n' for name in source.linked))
            self._compile("-c", joined, "-o", self._object(source))
            header = HARNESS / source.header
            self._compile("-fpch-instantiate-templates", header, "-o", self._pch(source))

    def check(self, source: Source, programs: dict[int, str]) -> list[Outcome]:
        """A batch that does not compile is halved until the programs at fault stand alone."""
        seeds = list(programs)
        file = self._scratch / f"{source.name}_{seeds[0]}_{seeds[-1]}.cpp"
        program = (self._kept or self._scratch) / file.stem
        file.write_text(source.batch(programs))
        try:
            harness = ["-include-pch", self._pch(source), self._object(source)]
            self._compile(*map(str, harness), file, "-fuse-ld=lld", "-s", "-o", program)
        except CompileError as error:
            if len(seeds) == 1:
                return [Outcome(source.name, seeds[0], "not compiled", str(error))]
            halves = seeds[: len(seeds) // 2], seeds[len(seeds) // 2 :]
            return [
                o for half in halves for o in self.check(source, {s: programs[s] for s in half})
            ]
        results = outcomes.run(program)
        if self._kept is None:
            program.unlink()
        return results

    def _object(self, source: Source) -> Path:
        return self._scratch / f"{source.name}.o"

    def _pch(self, source: Source) -> Path:
        return self._scratch / f"{source.name}.pch"

    def _compile(self, *arguments: str | Path) -> None:
        command = [self._cubecc, *OPTIONS, *arguments]
        try:
            subprocess.run(
                command, check=True, capture_output=True, text=True, timeout=COMPILE_SECONDS
            )
        except subprocess.TimeoutExpired as error:
            raise CompileError(f"the compiler took over {COMPILE_SECONDS} s") from error
        except subprocess.CalledProcessError as error:
            errors = [line for line in error.stderr.splitlines() if "error" in line]
            raise CompileError(errors[0] if errors else error.stderr) from error
