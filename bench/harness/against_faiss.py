"""Flat and IVF against their counterparts in FAISS."""

import numpy as np

from . import truth
from .dataset import LOW_RANK_SETS, Dataset, Rows
from .engines import Faiss, Gsearch
from .session import Session, Target, at_least, started
from .tuning import K, Knob, Tuner, list_count
from .worker import Worker

FLAT_BATCH = 2_000
SINGLE_QUERIES = 32


def speeds(
    session: Session, sides: tuple[Worker, ...], queries: Rows, k: int, single: bool = False
) -> list[float]:
    for side in sides:
        side.search(queries[:8], k, single=single)  # starts the threads
    times = session.in_turns(*(side.timer(queries, k, single=single) for side in sides))
    return [len(queries) / seconds for seconds in times]


def _recall_note(worker: Worker, data: Dataset, k: int) -> str:
    ids = worker.search(data.queries[:FLAT_BATCH], k)[1]
    return f"recall {truth.recall(data, ids):.5f}"


def flat(session: Session, data: Dataset) -> None:
    with (
        started(Gsearch(data.metric, session.threads)) as ours,
        started(Faiss(data.metric, session.threads)) as theirs,
    ):
        ours.build(data.base)
        theirs.build(data.base)
        batch = data.queries[:FLAT_BATCH]
        for k, target in ((10, Target(4, 1.5)), (100, Target(2.5, 1.2))):
            figures = speeds(session, (ours, theirs), batch, k)
            work = f"Flat, batch of {len(batch)}, k={k}"
            session.report(data.name, work, "q/s", figures, target, _recall_note(ours, data, k))
            if data.name in LOW_RANK_SETS:
                further = Target(8, 4) if k == 10 else Target(5, 3)
                session.report(
                    data.name, "  the same, against the higher target", "q/s", figures, further
                )
        figures = speeds(session, (ours, theirs), batch[:SINGLE_QUERIES], K, single=True)
        session.report(data.name, "Flat, one query at a time", "q/s", figures, Target(5, 3))


def ivf(session: Session, data: Dataset) -> None:
    lists = list_count(len(data.base))
    queries = data.queries[: session.batch]
    knob = Knob("nprobe", 1, lists)
    with started(Faiss(data.metric, session.threads, f"IVF{lists},Flat")) as theirs:
        with started(Gsearch(data.metric, session.threads, {"kind": "ivf", "lists": lists})) as own:
            times = session.in_turns(
                lambda: own.build(data.base).seconds, lambda: theirs.build(data.base).seconds
            )
            # Training fast means little if the lists are worse, so the note compares them.
            own_tuned = Tuner(own, data, len(queries), knob).tune(0.95)
        centroids = theirs.call(Faiss.centroids)
        with started(Gsearch(data.metric, session.threads, {"kind": "ivf"}, centroids)) as ours:
            ours.build(data.base)
            tuned = Tuner(ours, data, len(queries), knob).tune(0.95)
            if not tuned or not own_tuned:
                raise SystemExit(f"{data.name}: probing every list did not reach recall 0.95")
            setting, own_setting = tuned.setting, own_tuned.setting
            note = f"recall 0.95 needs nprobe {own_setting['nprobe']}; FAISS {setting['nprobe']}"
            work = f"IVF{lists} train + add"
            session.report(data.name, work, "s", times, Target(2, 1.2), note, speedup=True)

            recalls = [truth.recall(data, s.search(queries, K, setting)[1]) for s in (ours, theirs)]
            times = session.in_turns(*(side.timer(queries, K, setting) for side in (ours, theirs)))
            session.report(
                data.name,
                f"IVF{lists}, same lists, batch of {len(queries)}",
                "q/s",
                [len(queries) / seconds for seconds in times],
                Target(10, 5),
                f"nprobe {setting['nprobe']}, recall {recalls[0]:.4f}; FAISS {recalls[1]:.4f}",
            )


def _on_blas(session: Session, data: Dataset, queries: Rows) -> list[float]:
    """Speeds of the default tier, the blas tier held to FAISS's kernels, and FAISS."""
    kernels = session.faiss_kernels()
    same = {"OPENBLAS_CORETYPE": kernels} if kernels else {}
    with (
        started(Gsearch(data.metric, session.threads)) as default,
        started(Gsearch(data.metric, session.threads), {"GSEARCH_CPU": "blas", **same}) as ours,
        started(Faiss(data.metric, session.threads), same) as theirs,
    ):
        for side in (default, ours, theirs):
            side.build(data.base)
        session.machine["blas_case"] = {"gsearch": ours.describe(), "faiss": theirs.describe()}
        return speeds(session, (default, ours, theirs), queries, K)


def blas(session: Session, data: Dataset) -> None:
    figures = _on_blas(session, data, data.queries[:FLAT_BATCH])[1:]
    note = "; FAISS ".join(side["blas"] for side in session.machine["blas_case"].values())
    session.report(data.name, "Flat, blas tier", "q/s", figures, at_least(0.9), note)


def inseparable(session: Session, rows: int) -> None:
    """Two clusters far apart, each about as wide as one step of an int8 code."""
    rng = np.random.default_rng(1)
    centres = 100 * rng.standard_normal((2, 128), np.float32)
    points = centres[rng.integers(2, size=rows + FLAT_BATCH)]
    points += rng.standard_normal(points.shape, np.float32)
    data = Dataset("clusters", "l2", points[:rows], points[rows:], np.empty((0, 0), np.int64))
    default, on_blas, faiss = _on_blas(session, data, data.queries)
    work = "Flat, inseparable rows, against "
    session.report(data.name, work + "blas", "q/s", (default, on_blas), at_least(0.8))
    session.report(data.name, work + "FAISS", "q/s", (default, faiss), at_least(0.72))
