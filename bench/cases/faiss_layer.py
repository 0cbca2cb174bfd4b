"""The small calls of gsearch.faiss on a large index, against FAISS's."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from statistics import median
from time import perf_counter
from types import ModuleType
from typing import Any

import numpy as np
from harness.dataset import Dataset
from harness.session import MEGA, Session, at_most
from harness.tuning import K

ROWS, LISTS, NPROBE, CALLS = 300_000, 512, 16, 15
Timer = Callable[[], float]


def microseconds(call: Callable[[], object], before: Callable[[], object] = int) -> float:
    times = []
    for _ in range(CALLS):
        before()
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return MEGA * median(times)


def selectors(faiss: ModuleType, ids: Any) -> dict[str, Callable[[], Any]]:
    """Each makes a selector that picks other ids than the last did."""
    rng, end = np.random.default_rng(0), int(ids.max()) + 1

    def some(size: int) -> Any:
        return ids[rng.integers(len(ids), size=size)]

    def span(share: float) -> Any:
        first = int(rng.integers(end // 2))
        return faiss.IDSelectorRange(first, first + int(end * share))

    def bitmap(bits: Any) -> Any:
        bits[rng.integers(len(bits))] ^= 1
        return faiss.IDSelectorBitmap(bits)

    half, few = (np.packbits(rng.random(end) < share) for share in (0.5, 0.01))
    return {
        "a batch of 100": lambda: faiss.IDSelectorBatch(some(100)),
        "a batch of 10,000": lambda: faiss.IDSelectorBatch(some(10_000)),
        "all but 100": lambda: faiss.IDSelectorNot(faiss.IDSelectorBatch(some(100))),
        "a range of half": partial(span, 0.5),
        "a range of 1%": partial(span, 0.01),
        "a bitmap of half": partial(bitmap, half),
        "a bitmap of 1%": partial(bitmap, few),
    }


def calls(faiss: ModuleType, data: Dataset, description: str) -> Iterator[tuple[str, Timer]]:
    rows, queries, turns = data.base[:ROWS], data.queries, count()
    index, ids = faiss.index_factory(rows.shape[1], description), np.arange(len(rows))
    parameters = faiss.SearchParameters
    if description == "Flat":
        index.add(rows)
    else:
        ids = np.random.default_rng(0).permutation(2 * len(rows))[: len(rows)]
        if "IVF" in description:
            index.quantizer.add(rows[:: len(rows) // LISTS][:LISTS])  # the same lists on both sides
            index.train(rows[:LISTS])
            parameters = partial(faiss.SearchParametersIVF, nprobe=NPROBE)
        index.add_with_ids(rows, ids)

    def search(selector: Callable[[], Any]) -> None:
        index.search(
            queries[next(turns) % len(queries)][None], K, params=parameters(sel=selector())
        )

    victims = iter(np.random.default_rng(1).permutation(ids[1 : len(ids) // 2]))
    kept, new_ids = int(ids[0]), count(int(ids.max()) + 1)

    def add() -> None:
        row = rows[next(turns) % len(rows)][None]
        if description == "Flat":
            index.add(row)
        else:
            index.add_with_ids(row, np.array([next(new_ids)]))

    def remove() -> None:
        index.remove_ids(np.array([next(victims)]))

    made = selectors(faiss, ids)
    for name, selector in made.items():
        yield f"search {name}", partial(microseconds, partial(search, selector))
    for change, before in ("an add", add), ("a removal", remove):
        for name in "a batch of 100", "a range of 1%", "a bitmap of 1%":
            call = partial(search, made[name])
            yield f"search {name} after {change}", partial(microseconds, call, before)
    if "IVF" in description:
        yield (
            "list_size after an add",
            partial(microseconds, lambda: index.invlists.list_size(0), add),
        )
    yield "remove one row", partial(microseconds, remove)
    if "IVF" in description:
        index.set_direct_map_type(faiss.DirectMap.Hashtable)
        yield "  with a direct map", partial(microseconds, remove)
    yield "reconstruct after that", partial(microseconds, partial(index.reconstruct, kept), remove)
    if description == "Flat":
        yield "knn, one query", partial(microseconds, partial(faiss.knn, queries[:1], rows, K))


def small_calls(session: Session, data: Dataset) -> None:
    import faiss
    import gsearch.faiss

    for package in faiss, gsearch.faiss:
        package.omp_set_num_threads(session.threads)
    for description in "Flat", "IDMap2,Flat", f"IVF{LISTS},Flat":
        sides = (calls(package, data, description) for package in (gsearch.faiss, faiss))
        for (name, ours), (_, theirs) in zip(*sides, strict=True):
            times = session.in_turns(ours, theirs)
            session.report(data.name, f"{description}: {name}", "us", times, at_most(2))
