"""Counts the special functions of Boost.Math that give in a kernel what they give natively."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent
FUNCTIONS_PER_PROGRAM = 12


def read_calls() -> list[str]:
    lines = (HERE / "calls.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def build(cubecc: Path, calls: list[str], program: Path) -> None:
    source = program.with_suffix(".cpp")
    source.write_text(
        '#include "compare.hpp"\nint main() {\n'
        + "".join(f"COMPARE({call});\n" for call in calls)
        + "}\n"
    )
    subprocess.run([cubecc, "-w", "-s", "-I", HERE, source, "-o", program], check=True)
    source.unlink()


def run(program: Path) -> list[str]:
    """A line for each call, with its verdict."""
    output = subprocess.run([program], check=True, stdout=subprocess.PIPE, text=True).stdout
    print(output, end="", flush=True)
    return output.splitlines()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent.parent / "build")
    parser.add_argument("--only", default="", help="a pattern that the calls must hold")
    parser.add_argument("--keep", type=Path, help="leave the programs in this folder")
    parser.add_argument("--run", type=Path, help="run the programs that were kept there")
    options = parser.parse_args()
    os.environ.setdefault("CUBE_DEVICE", "cpu")

    calls = [call for call in read_calls() if re.search(options.only, call)]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)

        def build_and_run(first: int) -> list[str]:
            program = folder.resolve() / f"boost_math_{first}"
            build(options.build / "bin/cubecc", calls[first:][:FUNCTIONS_PER_PROGRAM], program)
            return run(program)

        if options.run:
            batches = pool.map(run, sorted(options.run.resolve().glob("boost_math_*")))
        else:
            batches = pool.map(build_and_run, range(0, len(calls), FUNCTIONS_PER_PROGRAM))
        verdicts = [line for batch in batches for line in batch]

    agreeing = sum(verdict.endswith(": agrees") for verdict in verdicts)
    print(f"{agreeing} of {len(verdicts)} agree with native code")
    return 0 if verdicts and agreeing >= 0.9 * len(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
