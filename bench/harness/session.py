"""What every case shares: the options, timing in turns, and the report."""

import json
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .engines import Engine
from .worker import Worker

# OpenMP and OpenBLAS threads spin for a while after a call. The next side must not pay for that.
SETTLE_SECONDS = 0.05


@dataclass(frozen=True)
class Target:
    """The least ratio that passes, by CPU tier; or the greatest, if at_most."""

    avx512: float
    avx2: float
    at_most: bool = False


def at_least(ratio: float) -> Target:
    return Target(ratio, ratio)


def at_most(ratio: float) -> Target:
    return Target(ratio, ratio, at_most=True)


@dataclass(frozen=True)
class Result:
    set: str
    work: str
    unit: str
    ours: float
    theirs: float
    ratio: float
    target: float | None
    met: bool | None
    note: str


@dataclass
class Session:
    threads: int
    rounds: int
    seconds: float
    batch: int
    cache: Path | None
    plots: Path | None
    peers: list[str]
    thorough: bool
    json_path: Path | None
    machine: dict[str, Any] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    def faiss_kernels(self) -> str:
        """The name of the OpenBLAS kernels that FAISS runs; empty if it has another BLAS."""
        found = re.search(r"openblas \S+ (\w+)", self.machine["faiss"]["blas"])
        return found[1] if found else ""

    def in_turns(self, *sides: Callable[[], float]) -> list[float]:
        """The median of each side's seconds. Turns go on until both the rounds and the time are up.

        Taking turns spreads any drift in the machine's speed over all sides alike.
        """
        samples: list[list[float]] = [[] for _ in sides]
        deadline = time.perf_counter() + self.seconds
        while len(samples[0]) < self.rounds or time.perf_counter() < deadline:
            for side, times in zip(sides, samples, strict=True):
                time.sleep(SETTLE_SECONDS)
                times.append(side())
        return [statistics.median(times) for times in samples]

    def report(
        self,
        name: str,
        work: str,
        unit: str,
        figures: Sequence[float],
        target: Target | None = None,
        note: str = "",
        *,
        speedup: bool = False,
    ) -> None:
        """Records ours / theirs or, for a speedup from two times, theirs / ours."""
        ours, theirs = figures
        ratio = theirs / ours if speedup else ours / theirs
        limit = met = None
        verdict = ""
        if target:
            vnni = self.machine["gsearch"]["kernels"] == "avx512"
            limit = target.avx512 if vnni else target.avx2
            met = ratio <= limit if target.at_most else ratio >= limit
            verdict = f"{'<=' if target.at_most else '>='} {limit:g} {'met' if met else 'MISSED'}"
        self.results.append(Result(name, work, unit, ours, theirs, ratio, limit, met, note))
        print_line(name, work, figure(ours), figure(theirs), unit, f"{ratio:.2f}", verdict, note)
        self.save()

    def save(self) -> None:
        """Writes the results so far, so that a run that is stopped keeps them."""
        if self.json_path:
            results = [asdict(result) for result in self.results]
            document = {"machine": self.machine, "results": results, **self.details}
            self.json_path.write_text(json.dumps(document, indent=1) + "\n")


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_line(*cells: str) -> None:
    print("{:<9}{:<40}{:>10}{:>10} {:<7}{:>6}  {:<15}{}".format(*cells).rstrip(), flush=True)


@contextmanager
def started(engine: Engine, environment: dict[str, str] | None = None) -> Iterator[Worker]:
    worker = Worker(engine, environment)
    try:
        yield worker
    finally:
        worker.close()
