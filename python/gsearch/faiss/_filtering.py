"""Searching under a selector without asking it about every row.

The engine filters by a set of serial numbers. A selector that can list its few ids gives that set
cheaply. In an IVF index, so does asking it about the rows of the probed lists. A selector that
passes too many rows for either is asked about the hits of a wider search with no filter. Once such
searches have cost as much as asking about every row would, that is done after all, and the set is
kept while the selector and the index stay the same.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._index import Index as Engine
from .._search import IdSet
from ._numbering import Int64s
from ._selectors import IDSelector, Mask
from ._store import Ids, Naming

Hits = tuple[Any, Int64s]
Allowed = Int64s | IdSet
Search = Callable[[int, Allowed | None], Hits]
"""Takes k and the serial numbers that are allowed, and gives distances and serial numbers."""

# Times, in units of testing one id against a range. `bench/compare.py faiss-layer` shows them.
_HIT_COST = 100  # one more hit in a search, or one more id in a set
_ROUND_COST = 20_000  # one more search of a few lists, and the calls to NumPy after it
_SCAN_COST = 3  # one row in a search of a Flat index
# ListedRows reads its lists again once as many rows have been added as this many lists hold.
_LISTS_OF_NEW_ROWS = 4


class ListedRows:
    """The serial numbers and ids in those lists of an IVF engine that have been probed.

    A list is read once, and then outlasts changes. A row that has been removed since may pass, as
    the engine will not find it, and those added since are counted as part of every list.
    """

    def __init__(self, engine: Engine, naming: Naming, version: object) -> None:
        self.version, self._engine, self._naming = version, engine, naming
        self._centroids = Engine(engine.dim, metric=engine.metric, device="cpu", threads=1)
        self._centroids.add(engine.centroids())
        self._lists_wanted = len(self._centroids)
        # The first serial number that they may lack, and each list's ids and serial numbers.
        self._known: tuple[int, dict[int, NDArray[Any]]] = naming.store._next_serial, {}

    def passing(
        self, selector: IDSelector, queries: NDArray[Any], nprobe: int
    ) -> tuple[Int64s, int]:
        """Serial numbers that pass, among them all that do in the probed lists, and the number of
        rows that were tested."""
        store, (first_new, known) = self._naming.store, self._known
        if (store._next_serial - first_new) * self._lists_wanted > _LISTS_OF_NEW_ROWS * store.size:
            first_new, known = self._known = store._next_serial, {}
        probed = set(self._centroids.search(queries, nprobe)[1].ravel().tolist())
        if unread := [number for number in probed if number not in known]:
            known.update(self._read(unread))
        pieces = [known[number] for number in probed]
        if first_new < store._next_serial:
            pieces.append(self._with_ids(store.added_since(first_new)))
        ids, serials = np.concatenate(pieces, axis=1)
        if selector._calls_back():
            present = self._engine.contains(serials)
            ids, serials = ids[present], serials[present]
        passed = selector._mask(ids.astype(np.int64, copy=False))
        return serials.compress(passed).astype(np.int64, copy=False), len(ids)

    def _read(self, numbers: list[int]) -> Iterator[tuple[int, NDArray[Any]]]:
        get_list = self._engine._handle.get_list
        spans = [*pairwise(accumulate(map(get_list, numbers), initial=0))]
        serials = np.empty(spans[-1][1], np.int64)
        for number, (start, end) in zip(numbers, spans, strict=True):
            get_list(number, serials[start:end])
        rows = self._with_ids(serials)
        return zip(numbers, [rows[:, start:end] for start, end in spans], strict=True)

    def _with_ids(self, serials: Int64s) -> NDArray[Any]:
        """In 32 bits where they fit, since reading them is much of a search's time."""
        rows = np.array((self._naming.of(serials), serials))
        fits = rows.min(initial=0) >= -(2**31) and rows.max(initial=0) < 2**31
        return rows.astype(np.int32) if fits else rows


class Filtering:
    """What selectors have found out about an index, while its rows stay in their lists."""

    def __init__(self, naming: Naming) -> None:
        self.version, self._naming = naming.store.lists_version, naming
        self._last: Selection | None = None
        self._listed: ListedRows | None = None

    def select(self, selector: IDSelector) -> Selection:
        last, state = self._last, (self._naming.store.version, selector._state())
        if last is None or last.state != state:
            last = self._last = Selection(state, self._naming, selector._cost())
        return last

    def search(
        self,
        selector: IDSelector,
        queries: NDArray[Any],
        k: int,
        effort: tuple[int | None, float | None],
        run: Search,
    ) -> Hits:
        """The best k that pass for each query. A missing hit has any distance."""
        selection, count, width = self.select(selector), len(queries), 3 * k + 8
        rows, nprobe = self._naming.store.size, effort[0]
        overhead = rows * _SCAN_COST if effort == (None, None) else _ROUND_COST
        if nprobe is not None and (listed := self._listed_rows(count * nprobe)):
            # Listing the selector's ids wins only while that is quicker than a search.
            most = overhead // _HIT_COST if self._naming.finds_ids_at_once() else -1
            allowed = selection.allowed(selector, count * width, overhead, most)
            if allowed is not None:
                return run(k, allowed)
            serials, probed = listed.passing(selector, queries, nprobe)
            selection.credit -= probed * selector._cost()
            width = max(width, 2 * (k + 1) * probed // (len(serials) + 1))
            if len(serials) <= count * width:
                return run(k, serials)
        while (allowed := selection.allowed(selector, count * width, overhead)) is None:
            distances, serials = run(width, None)
            passed = serials >= 0
            exhausted = ~passed[:, -1]
            passed[passed] = selector._mask(self._naming.of(serials[passed]))
            fewest = int(passed.sum(axis=1).min(initial=k, where=~exhausted))
            if fewest >= k:
                best = np.arange(count)[:, None], (~passed).argsort(axis=1, kind="stable")[:, :k]
                return distances[best], np.where(passed[best], serials[best], -1)
            width = width * 2 * (k + 1) // (fewest + 1)
        return run(k, allowed)

    def _listed_rows(self, probes: int) -> ListedRows | None:
        """None unless so many probes reach only a small part of the rows."""
        naming, engine = self._naming, self._naming.store.engine
        if not isinstance(engine, Engine) or not 0 < probes <= engine._settings.lists_wanted // 4:
            return None
        # Positions, unlike ids, shift with a removal.
        version = naming.store.lists_version if isinstance(naming, Ids) else naming.store.version
        if self._listed is None or self._listed.version is not version:
            self._listed = ListedRows(engine, naming, version)
        return self._listed


class Selection:
    """The serial numbers that one selector passes, found when that has become worth it."""

    def __init__(self, state: object, naming: Naming, cost: int) -> None:
        self.state, self._naming = state, naming
        self.credit = naming.store.size * cost
        self._allowed: Allowed | None = None

    def allowed(
        self, selector: IDSelector, hits: int, overhead: int = _ROUND_COST, most: int | None = None
    ) -> Allowed | None:
        """The set to filter by, or None if it is cheaper to test this many hits of a search that
        takes overhead. most is the number of ids that it is worth listing."""
        if self._allowed is not None:
            # A set takes longer to make than an array to use, but then remembers its rows.
            self._allowed = as_set(self._allowed)
            return self._allowed
        self.credit -= overhead + hits * (_HIT_COST + selector._cost())
        rows = self._naming.store.size
        if self.credit <= 0:
            most = rows // 32
        elif most is None:
            # A selector of m ids passes one hit in rows / m. Here listing and testing cost alike.
            most = math.isqrt(hits * rows)
        members = selector._members(most) if most >= 0 else None
        if members is not None:
            # These may be the user's own array, which can change while this selection is kept.
            self._allowed = self._naming.every(members).copy()
        elif self.credit <= 0:
            serials, ids = self._naming.columns()
            self._allowed = _subset(serials, selector._mask(ids))
        return self._allowed


def as_set(serials: Allowed) -> IdSet:
    if isinstance(serials, IdSet):
        return serials
    allowed = IdSet(serials)
    allowed._could_be_mask = False  # They may well be just 0 and 1, repeated.
    return allowed


def _subset(serials: Int64s, passed: Mask) -> Allowed:
    are_places = len(serials) > 0 and serials[-1] == len(serials) - 1
    return IdSet.from_mask(passed) if are_places else serials.compress(passed)
