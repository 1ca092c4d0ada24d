"""The command line of scripts/fuzz."""

import argparse
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz import outcomes
from fuzz.builder import Builder, CompileError
from fuzz.outcomes import NO_DEVICE, NoDeviceError, Outcome
from fuzz.sources import SOURCES, Source


def seed_range(text: str) -> range:
    ends = re.fullmatch(r"(\d+)\.\.(\d+)", text)
    if ends is None or not int(ends[1]) <= int(ends[2]) < 2**32:
        raise argparse.ArgumentTypeError(f"'{text}' is not FIRST..LAST, in order and below 2^32")
    return range(int(ends[1]), int(ends[2]) + 1)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/fuzz",
        description="Compares random programs in kernels against their native runs, "
        "on the device that CUBE_DEVICE names, or else the CPU device.",
    )
    work = parser.add_mutually_exclusive_group(required=True)
    work.add_argument("--seeds", type=seed_range, metavar="FIRST..LAST", help="both are included")
    work.add_argument("--run", type=Path, metavar="FOLDER", help="run what --keep left there")
    parser.add_argument("--source", choices=[s.name for s in SOURCES], help="by default, each")
    parser.add_argument(
        "--jobs", type=positive, default=os.cpu_count(), help="by default, one a core"
    )
    parser.add_argument(
        "--build",
        type=Path,
        default=Path(__file__).resolve().parents[3] / "build",
        metavar="FOLDER",
        help="where Cube is built or installed; by default, build",
    )
    parser.add_argument(
        "--failures",
        type=Path,
        metavar="FOLDER",
        help="where a program for each failure goes; by default, fuzz in the build folder",
    )
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="leave the built programs there"
    )
    return parser.parse_args()


def check_seeds(options: argparse.Namespace, scratch: Path) -> list[Outcome]:
    cubecc = options.build.resolve() / "bin/cubecc"
    if not cubecc.is_file():
        raise RuntimeError(f"{cubecc} is missing: build Cube, or name its folder with --build")
    failures: Path = options.failures or options.build / "fuzz"
    kept: Path | None = options.keep and options.keep.resolve()
    if kept is not None:
        kept.mkdir(parents=True, exist_ok=True)
    sources = [source for source in SOURCES if options.source in (None, source.name)]
    builder = Builder(cubecc, sources, scratch, kept)

    def check(source: Source, seeds: list[int]) -> list[Outcome]:
        programs = {seed: source.generate(seed) for seed in seeds}
        results = builder.check(source, programs)
        for failure in (outcome for outcome in results if outcome.is_failure):
            failures.mkdir(parents=True, exist_ok=True)
            file = failures / f"{source.name}_{failure.seed}.cpp"
            file.write_text(source.reproducer(failure.seed, programs[failure.seed]))
            print(f"{failure}\n  {file}", flush=True)
        return results

    batches = [(source, seeds) for source in sources for seeds in source.split(options.seeds)]
    with ThreadPoolExecutor(options.jobs) as pool:
        return [each for results in pool.map(lambda b: check(*b), batches) for each in results]


def run_kept(options: argparse.Namespace) -> list[Outcome]:
    names = [source.name for source in SOURCES if options.source in (None, source.name)]
    programs = [path for name in names for path in options.run.resolve().glob(f"{name}_*[0-9]")]
    if not programs:
        raise RuntimeError(f"{options.run} holds no program that --keep left")
    with ThreadPoolExecutor(options.jobs) as pool:
        results = [each for batch in pool.map(outcomes.run, sorted(programs)) for each in batch]
    for failure in (outcome for outcome in results if outcome.is_failure):
        print(failure)
    return results


def main() -> int:
    options = parse_options()
    device = os.environ["CUBE_DEVICE"] = os.environ.get("CUBE_DEVICE") or "cpu"
    try:
        with tempfile.TemporaryDirectory() as scratch:
            results = run_kept(options) if options.run else check_seeds(options, Path(scratch))
    except (CompileError, NoDeviceError, OSError, RuntimeError) as error:
        print(f"scripts/fuzz: {error}", file=sys.stderr)
        return NO_DEVICE if isinstance(error, NoDeviceError) else 2
    print(outcomes.summary(results))
    print(f"On {device}, in {sum(os.times()[:4]):.0f} s of CPU time")
    return int(any(outcome.is_failure for outcome in results))


sys.exit(main())
