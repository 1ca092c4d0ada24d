"""cube-bench's method and JSON, for peers that are called from Python."""

from __future__ import annotations

import argparse
import json
import random
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import cube
import torch

Work = Callable[[], object]
T = TypeVar("T")

REST_SECONDS = 0.03
BURST_US = 2000
# More launches than this may not fit in the driver's queue.
MAX_BURST_CALLS = 200
HOST_BATCH, HOST_ROUNDS = 200, 501


def parser(description: str | None) -> argparse.ArgumentParser:
    """With the options that `Contests` reads."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--json", type=Path, help="write the rows to this file")
    options.add_argument("--device", default="cuda", help="cuda (the default), or cpu for the host")
    options.add_argument("--rounds", type=int, default=15)
    options.add_argument(
        "--saved", type=Path, help="load the C++ module from here, or save it here"
    )
    return options


def module(options: argparse.Namespace, source: str, **settings: Any) -> cube.Module:
    """With `--saved`, a machine with clang builds it for one without."""
    if options.saved and options.saved.exists():
        return cube.load(options.saved)
    built = cube.compile(source, **settings)
    if options.saved:
        built.save(options.saved)
    return built


def shape(text: str) -> tuple[int, ...]:
    """Such as 4096x4096."""
    return tuple(map(int, text.split("x")))


class Contests:
    def __init__(self, options: argparse.Namespace) -> None:
        self.device = torch.device(options.device)
        self._options = options
        self._rows: list[dict[str, Any]] = []
        self._spin_cycles = 1 << 20
        print("On", torch.cuda.get_device_name() if self.is_on_gpu else "the host")

    @property
    def is_on_gpu(self) -> bool:
        return bool(self.device.type == "cuda")

    def run(
        self,
        name: str,
        peer: str,
        ours: Work,
        theirs: Work,
        *,
        expected: Any = None,
        **tolerances: float,
    ) -> None:
        """Compares our result with `expected`, or else theirs, and then times both on the device."""
        torch.testing.assert_close(ours(), theirs() if expected is None else expected, **tolerances)
        time_of = self._time_queued if self.is_on_gpu else self._time_on_host
        calls = {
            work: min(max(int(BURST_US / time_of(work, 2)), 1), MAX_BURST_CALLS)
            for work in (ours, theirs)
        }

        def turn(work: Work) -> float:
            time.sleep(REST_SECONDS)
            return time_of(work, calls[work])

        self._record(name, peer, _take_turns([ours, theirs, theirs], self._options.rounds, turn))

    def run_on_host(self, name: str, peer: str, ours: Work, theirs: Work) -> None:
        """Times the calls themselves, and not the work that they queue."""

        def turn(work: Work) -> float:
            cube.sync()
            return self._time_on_host(work, HOST_BATCH)

        self._record(name, peer, _take_turns([ours, theirs, theirs], HOST_ROUNDS, turn))

    def run_whole(
        self, name: str, peer: str, ours: Callable[[], float], theirs: Callable[[], float]
    ) -> None:
        """For long jobs, which time themselves and give their microseconds."""
        ours(), theirs()
        times = _take_turns([ours, theirs, theirs], self._options.rounds, lambda work: work())
        self._record(name, peer, times)

    def print_mean(self, prefix: str) -> None:
        speeds = [
            row["peer_us"] / row["ours_us"] for row in self._rows if row["name"].startswith(prefix)
        ]
        if speeds:
            mean = statistics.geometric_mean(speeds)
            print(
                f"{prefix}*: the geometric mean is {mean:.3f}, and the least is {min(speeds):.3f}"
            )

    @staticmethod
    def _time_on_host(work: Work, calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return (time.perf_counter() - start) * 1e6 / calls

    def _time_queued(self, work: Work, calls: int) -> float:
        """The GPU spins until all the calls are queued, so that the host's time is not counted."""
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        while self._spin_cycles < 1 << 31:
            torch.cuda._sleep(self._spin_cycles)
            start.record()
            for _ in range(calls):
                work()
            stop.record()
            was_covered = not start.query()
            stop.synchronize()
            if was_covered:
                return float(start.elapsed_time(stop)) * 1000 / calls
            self._spin_cycles *= 2
        raise RuntimeError(
            "a contender waits for the GPU, so it cannot be timed apart from the host"
        )

    def _record(self, name: str, peer: str, times: Sequence[float]) -> None:
        """The peer is entered twice, and the gap between its two times shows the noise."""
        cube.sync()
        ours, theirs = times[0], (times[1] + times[2]) / 2
        noise = f"noise {abs(times[1] / times[2] - 1):.1%}"
        print(
            f"{name:<52} {ours:>12.2f} us {theirs / ours:>8.3f} of {peer} ({theirs:.2f} us)  {noise}"
        )
        self._rows.append({"name": name, "peer": peer, "ours_us": ours, "peer_us": theirs})
        if self._options.json:
            self._options.json.write_text(json.dumps(self._rows, indent=1))


def _take_turns(contenders: list[T], rounds: int, turn: Callable[[T], float]) -> list[float]:
    samples: list[list[float]] = [[] for _ in contenders]
    order = list(range(len(contenders)))
    shuffler = random.Random(1)
    for _ in range(rounds):
        shuffler.shuffle(order)
        for i in order:
            samples[i].append(turn(contenders[i]))
    return [statistics.median(times) for times in samples]
