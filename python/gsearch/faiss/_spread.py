"""One engine's work spread over several GPUs, as replicas or as shards."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._errors import Error
from .._index import Index as Engine
from ._numbering import Int64s

_Result = TypeVar("_Result")


class Spread:
    """Has those methods of an engine that this package calls, and gives the same answers.

    Replicas each hold every row and share out the queries. Of n shards, the one numbered i holds
    the rows whose ids leave the remainder i when divided by n.
    """

    _search_plain = None

    def __init__(self, parts: list[Engine], sharded: bool) -> None:
        self.parts, self.sharded = parts, sharded
        first = parts[0]
        self.dim, self.storage, self.device = first.dim, first.storage, first.device
        self._sign = -1 if first.metric == "ip" else 1
        self._distinct = parts if sharded else parts[:1]

    def __len__(self) -> int:
        return sum(map(len, self._distinct))

    def _held_by(self, number: int, ids: Int64s) -> Any:
        return np.flatnonzero(ids % len(self.parts) == number) if self.sharded else slice(None)

    def add(self, rows: NDArray[Any], ids: Int64s) -> None:
        try:
            for number, part in enumerate(self.parts):
                held = self._held_by(number, ids)
                part.add(rows[held], ids[held])
        except BaseException as error:
            self.remove(ids)
            if self.sharded and isinstance(error, Error) and error.row is not None:
                error._renumber(int(held[error.row]))
            raise

    def remove(self, ids: Int64s) -> None:
        for part in self.parts:
            part._handle.remove(ids)

    def set_centroids(self, centroids: NDArray[Any]) -> None:
        for part in self.parts:
            part.set_centroids(centroids)

    def list_size(self, number: int) -> int:
        return sum(part._handle.get_list(number) for part in self._distinct)

    def contains(self, ids: Int64s) -> NDArray[np.bool_]:
        return np.asarray(np.any([part.contains(ids) for part in self._distinct], axis=0))

    def get(self, ids: Int64s) -> NDArray[Any]:
        none = self.parts[0].get(ids[:0])
        rows = np.empty((len(ids), none.shape[1]), none.dtype)
        for number, part in enumerate(self._distinct):
            held = self._held_by(number, ids)
            rows[held] = part.get(ids[held])
        return rows

    def _on_each(self, queries: Any, call: Callable[[Engine, Any], _Result]) -> list[_Result]:
        count = len(self.parts)
        shares = [queries] * count if self.sharded else np.array_split(queries, count)
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(call, self.parts, shares))

    def search(self, queries: Any, k: int, *effort: Any, **options: Any) -> tuple[Any, Any]:
        found = self._on_each(queries, lambda part, q: part.search(q, k, *effort, **options))
        distances, ids = _joined(found, axis=int(self.sharded))
        if not self.sharded:
            return distances, ids
        best = np.lexsort((ids, self._sign * distances, ids < 0))[:, :k]
        return np.take_along_axis(distances, best, 1), np.take_along_axis(ids, best, 1)

    def range_search(self, queries: Any, *limits: Any, **options: Any) -> tuple[Any, Any, Any]:
        """As an engine's, but a query's hits are in no particular order."""
        found = self._on_each(queries, lambda part, q: part.range_search(q, *limits, **options))
        counts = np.concatenate([np.diff(offsets) for offsets, _, _ in found])
        owners = np.repeat(np.arange(len(counts)) % max(len(queries), 1), counts)
        order = np.argsort(owners, kind="stable")
        distances, ids = _joined([hits[1:] for hits in found], axis=0)
        return owners[order].searchsorted(np.arange(len(queries) + 1)), distances[order], ids[order]


def _joined(pairs: Iterable[tuple[Any, ...]], axis: int) -> list[Any]:
    return [np.concatenate(arrays, axis) for arrays in zip(*pairs, strict=True)]


def spread(engine: Engine, places: list[tuple[str, int | None]], sharded: bool) -> Spread:
    """Copies of the engine, or of its shards, for each device and its cap on scratch memory."""
    parts = []
    for number, (device, scratch_bytes) in enumerate(places):
        source = engine
        if sharded:  # The shard is cut on the host, as the whole may not fit on one card.
            source, ids = engine.copy("cpu"), engine.ids()
            source._handle.remove(ids[ids % len(places) != number])
        parts.append(source.copy(device, scratch_bytes=scratch_bytes))
    return Spread(parts, sharded)


def gathered(engine: Engine | Spread) -> Engine:
    """One engine with all the rows. It is a copy only if they were in shards."""
    if isinstance(engine, Engine):
        return engine
    if not engine.sharded:
        return engine.parts[0]
    whole = engine.parts[0].copy("cpu")
    for part in engine.parts[1:]:
        whole.merge(part.copy("cpu"))
    return whole


def emptied(engine: Engine | Spread, storage: str | None, keep_lists: bool) -> Engine | Spread:
    """A new engine in the same place, with the same settings but for any storage given."""
    if isinstance(engine, Engine):
        return _emptied(engine, storage, keep_lists)
    return Spread([_emptied(part, storage, keep_lists) for part in engine.parts], engine.sharded)


def _emptied(engine: Engine, storage: str | None, keep_lists: bool) -> Engine:
    info, placement = engine.info(), engine._placement
    return Engine(
        info.dim,
        info.kind,
        info.metric,
        storage or info.storage,
        (info.lists_wanted or None) if keep_lists else None,
        device=placement.device,
        threads=placement.threads or None,
        scratch_bytes=placement.scratch_bytes or None,
        on_disk=engine._disk is not None,
    )
