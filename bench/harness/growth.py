"""Memory, and how the costs grow with the rows."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import truth
from .dataset import Dataset, Rows
from .engines import Engine, Gsearch
from .session import Session, at_least, at_most, started
from .tuning import K
from .worker import Worker, resident_bytes

MEGA = 1e6
SCALING_QUERIES = 1_000


def _scratch_bytes(engine: Engine, queries: Rows, count: int) -> int:
    """The peak of resident memory during a search of count queries, less its input and output."""
    batch = np.resize(queries, (count, queries.shape[1]))
    before = resident_bytes()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    distances, ids = engine.index.search(batch, K)
    return max(1, int(resident_bytes("VmHWM") - before - distances.nbytes - ids.nbytes))


def memory(session: Session, data: Dataset) -> None:
    for kind in ("flat", "ivf"):
        with started(Gsearch(data.metric, session.threads, {"kind": kind})) as worker:
            figures = worker.build(data.base).bytes / MEGA, data.base.nbytes / MEGA
            session.report(data.name, f"Memory, {kind}, against raw", "MB", figures, at_most(1.4))
    with started(Gsearch(data.metric, session.threads)) as worker:
        worker.build(data.base[:2_000])
        sizes = [worker.call(_scratch_bytes, data.queries, n) / MEGA for n in (200_000, 20_000)]
        session.report(data.name, "Scratch, 200,000 against 20,000 queries", "MB", sizes)


def scaling(session: Session, data: Dataset) -> None:
    engine = Gsearch(data.metric, session.threads)
    with started(engine) as whole, started(engine) as tenth:
        part = data.base[: len(data.base) // 10]
        sizes = whole.build(data.base).bytes / MEGA, tenth.build(part).bytes / MEGA
        adds = session.in_turns(
            lambda: whole.build(data.base).seconds, lambda: tenth.build(part).seconds
        )
        queries = data.queries[:SCALING_QUERIES]
        searches = session.in_turns(whole.timer(queries, K), tenth.timer(queries, K))
    for work, unit, figures in (
        ("add", "s", adds),
        ("search", "s", searches),
        ("memory", "MB", sizes),
    ):
        session.report(data.name, f"10x the rows, Flat {work}", unit, figures, at_most(11))


def _tenfold(data: Dataset) -> NDArray[Any]:
    """The rows and nine noisy copies, each about as far from its original as a nearest neighbour.

    Sets of bytes stay bytes, which keeps the input small.
    """
    nearest = data.base[data.truth[:, 0]] - data.queries
    spread = float(np.sqrt(np.median(np.mean(nearest**2, axis=1))))
    whole = np.array_equal(data.queries, data.queries.astype(np.uint8))
    rows = np.empty((10, *data.base.shape), np.uint8 if whole else np.float32)
    rows[0] = data.base
    rng = np.random.default_rng(1)
    for copy in rows[1:]:
        noisy = data.base + spread * rng.standard_normal(data.base.shape, np.float32)
        copy[:] = noisy.round().clip(0, 255) if whole else noisy
    return rows.reshape(-1, data.base.shape[1])


def _calibrate(engine: Engine, queries: Rows) -> None:
    engine.index.calibrate(queries)


def _measure(session: Session, data: Dataset, kind: str, worker: Worker) -> list[float]:
    built = worker.build(data.base)
    if kind == "ivf":
        # A row's neighbours are its own copies, so held-out rows would make the search look easy.
        worker.call(_calibrate, data.queries[-SCALING_QUERIES:])
    queries = data.queries[: SCALING_QUERIES if kind == "flat" else session.batch]
    return [
        built.seconds,
        built.bytes / MEGA,
        len(queries) / session.in_turns(worker.timer(queries, K))[0],
    ]


def tenfold(session: Session, data: Dataset) -> None:
    """Ten times the set against the set. The larger one's truth is the exact Flat result."""
    large = replace(data, base=_tenfold(data))
    queries = data.queries[:SCALING_QUERIES]
    for kind in ("flat", "ivf"):
        figures, recalls = [], []
        for rows in (large, data):
            with started(Gsearch(data.metric, session.threads, {"kind": kind})) as worker:
                figures.append(_measure(session, rows, kind, worker))
                found = worker.search(queries, K)[1]
            if kind == "flat" and rows is large:
                large = rows = replace(large, truth=found)
            recalls.append(truth.recall(rows, found))
        note = f"recall {recalls[0]:.3f}; {recalls[1]:.3f}" if kind == "ivf" else ""
        steps = (("build", "s", ""), ("memory", "MB", ""), ("search", "q/s", note))
        for (work, unit, remark), *pair in zip(steps, *figures, strict=True):
            label = f"{len(large.base):,} rows, {kind} {work}"
            session.report(data.name, label, unit, pair, note=remark)


def _search_past_int32(engine: Engine) -> tuple[float, float]:
    dim = 128
    noise = np.random.default_rng(1).integers(2**63, size=2**28 + 2**17)
    rows: NDArray[Any] = noise.view(np.uint8).reshape(-1, dim)
    began = time.perf_counter()
    engine.build(rows)
    seconds = time.perf_counter() - began
    wanted = np.array([0, 2**24 - 1, 2**24, len(rows) - 1])
    distances, ids = engine.index.search(rows[wanted], 1)
    return float(np.sum((ids[:, 0] == wanted) & (distances[:, 0] == 0))), seconds


def past_int32(session: Session) -> None:
    """One add of more than 2^31 coordinates. Rows on both sides of that offset must be found."""
    with started(Gsearch("l2", session.threads, {"storage": "i8"})) as worker:
        found, seconds = worker.call(_search_past_int32)
    note = f"added in {seconds:.0f} s"
    session.report("random", "Past 2^31 coordinates", "found", (found, 4), at_least(1), note)
