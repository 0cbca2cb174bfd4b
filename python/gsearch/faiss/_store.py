"""A gsearch index, with the names that FAISS gives its rows.

gsearch's ids are unique and never change. FAISS's may repeat, be negative or shift on removal. So
the engine only ever holds serial numbers, which count the rows ever added. ``Positions`` and
``Ids`` translate between those and FAISS's two kinds of id.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _attributes
from .._errors import ArgumentError
from .._index import Index as Engine
from .._index import rebuild
from ._numbering import Int64s, Lookup, Numbering
from ._spread import Spread, emptied

_NO_IDS, _NO_FLAGS = np.empty(0, np.int64), np.empty(0, np.uint8)


class Store:
    """An index and its wrappers share one."""

    keeps_lookup = False  # Whether ids are sorted as they are added, or at the first look-up.
    # An HNSW index that got its lists from a file chooses new ones when it outgrows this size.
    lists_serve_until: int | None = None

    def __init__(self, engine: Engine | Spread, ids: Int64s | None = None) -> None:
        """The engine's ids must be 0 to n - 1."""
        # Closing up the columns after a removal reads them whole, as FAISS's Flat index does with
        # its rows. Where nothing needs a row's position, that waits until many have been removed.
        self.keeps_positions = True
        self.hold(engine, ids)

    def hold(self, engine: Engine | Spread, ids: Int64s | None = None) -> None:
        self.engine, self.size = engine, len(engine)
        self.version = object()  # Replaced on each change. Whatever is cached compares it.
        self.lists_version = object()  # Replaced when rows may have moved to other lists.
        self.centroids_version: object = None  # That of the quantizer whose centroids it has.
        self.changed_by_position = False
        self.serials = Numbering()
        self.ids: Numbering | None = None  # None while each row's id is its serial number.
        self._lookup: Lookup | None = None
        self._removed: list[Int64s] = []  # These are still in the columns.
        self._next_serial = 0
        self._record(np.arange(self.size), ids)

    def clear(self, storage: str | None = None) -> None:
        self.hold(emptied(self.engine, storage, keep_lists=self.lists_serve_until is None))
        self.lists_serve_until = None

    def set_centroids(self, centroids: NDArray[Any], version: object) -> None:
        self.engine.set_centroids(centroids)
        self.centroids_version, self.version, self.lists_version = version, object(), object()
        self.prepare_lookups()

    def __getstate__(self) -> dict[str, Any]:
        return _attributes.of(self, []) | {"_lookup": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "size" not in state:  # The first release's pickles have fewer attributes.
            Store.__init__(self, state["engine"])
        _attributes.restore(self, state)
        self.prepare_lookups()

    def add(self, rows: NDArray[Any], ids: Int64s | None) -> None:
        limit = self.lists_serve_until
        if limit and self.size + len(rows) > limit and isinstance(self.engine, Engine):
            self.engine, self.lists_serve_until = rebuild(self.engine), None
        serials = np.arange(self._next_serial, self._next_serial + len(rows))
        # Ctrl-C can raise after the engine has added the rows, so we ask the engine if it has them.
        try:
            self.engine.add(rows, serials)
        finally:
            if len(self.engine) != self.size:
                self.size, self.version = len(self.engine), object()
                self._record(serials, ids)

    def _record(self, serials: Int64s, ids: Int64s | None) -> None:
        ids = serials if ids is None else ids
        if self.ids is None and ids is not serials and not np.array_equal(ids, serials):
            self.ids = Numbering()
            self.ids.extend(self.serials.array())
        if self.ids is not None:
            self.ids.extend(ids)
        self.serials.extend(serials)
        self._next_serial += len(serials)
        if self._lookup and self._lookup.can_follow(len(ids)):
            self._lookup.add(ids, serials)
        else:
            self._lookup = None
        self.prepare_lookups()

    def prepare_lookups(self) -> None:
        """Makes any table that a look-up by id would, so that changes pay for it as in FAISS. Each
        lasts until a good share of the rows has changed. A Flat engine needs none of its own."""
        if isinstance(self.engine, Engine) and self.engine._settings.kind == "ivf":
            self.engine._handle.contains(_NO_IDS, _NO_FLAGS)
        if self.keeps_lookup and self.ids is not None and not self.changed_by_position:
            self.lookup()

    def remove(self, serials: Int64s, ids: Int64s | None = None) -> int:
        """Removes those that are present, and returns their number. ids, if given, are theirs."""
        before = self.size
        try:
            if isinstance(self.engine, Engine):
                self.engine._handle.remove(serials)
            else:
                self.engine.remove(serials)
        finally:
            self.size = len(self.engine)
            if self.size != before:
                self.version = object()
                self._removed.append(serials.copy())
                if len(self._removed) > 256:  # Each piece costs time whenever they are read.
                    self._removed = [np.concatenate(self._removed)]
                if self._lookup and not self._lookup.can_follow(before - self.size):
                    self._lookup = None
                if self._lookup and ids is not None:
                    self._lookup.forget(ids)
                if self.keeps_positions or self.size < self.serials.size * 3 // 4:
                    self._close_up()
        if self.keeps_lookup:
            self.prepare_lookups()
        return before - self.size

    def _removed_places(self) -> Int64s:
        serials = np.unique(np.concatenate(self._removed))
        places = self.serials.rank(serials)
        inside = (places >= 0) & (places < self.serials.size)
        serials, places = serials[inside], places[inside]
        found: Int64s = places[self.serials.at(places) == serials]
        return found

    def _close_up(self) -> None:
        places, self._removed = self._removed_places(), []
        self.serials.delete(places)
        if self.ids is not None:
            self.ids.delete(places)

    def columns(self) -> tuple[Int64s, Int64s]:
        """The serial number and the id of every row, in the order of adding."""
        serials = self.serials.array()
        ids = serials if self.ids is None else self.ids.array()
        if not self._removed:
            return serials, ids
        places = self._removed_places()
        return np.delete(serials, places), np.delete(ids, places)

    def added_since(self, serial: int) -> Int64s:
        """The serial numbers from this one on that are in the columns."""
        if serial == self._next_serial:
            return _NO_IDS
        first = self.serials.rank(np.array([serial]))[0]
        serials: Int64s = self.serials.at(np.arange(first, self.serials.size))
        return serials

    def lookup(self) -> Lookup:
        if self._lookup is None:
            serials, ids = self.columns()
            self._lookup = Lookup(ids, serials)
        return self._lookup


class Positions:
    """A row's id is its position, which shifts when a row before it is removed."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def of(self, serials: Int64s) -> Int64s:
        """The ids of these rows. That of serial number -1 is arbitrary."""
        return self.store.serials.rank(serials)

    def columns(self) -> tuple[Int64s, Int64s]:
        """The serial number and the id of every row."""
        return self.store.serials.array(), np.arange(self.store.size)

    def every(self, ids: Int64s) -> Int64s:
        """The serial numbers that have any of the ids, and perhaps some that no row has."""
        serials: Int64s = self.store.serials.at(ids[(ids >= 0) & (ids < self.store.size)])
        return serials

    def finds_ids_at_once(self) -> bool:
        """Whether ``every`` takes no time for other rows than those that it finds."""
        return True

    def last(self, id: int) -> int:
        """The serial number of the last row with this id, or one that no row has."""
        return int(self.store.serials.at(id)) if 0 <= id < self.store.size else -1

    def last_of_each(self, ids: Int64s) -> Int64s:
        serials, inside = np.full(len(ids), -1), (ids >= 0) & (ids < self.store.size)
        serials[inside] = self.store.serials.at(ids[inside])
        return serials

    def add(self, rows: NDArray[Any], ids: Int64s | None) -> None:
        self.store.add(rows, None)
        self.store.changed_by_position |= len(rows) > 0

    def remove(self, serials: Int64s, ids: Int64s | None) -> int:
        count = self.store.remove(serials)
        self.store.changed_by_position |= count > 0
        return count


class Ids:
    """A row keeps the id that it was given. The methods are those of ``Positions``."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def _checked(self) -> Store:
        if self.store.changed_by_position:
            raise ArgumentError(
                "the index inside has been changed, and its ids have not: change it only through "
                "its IndexIDMap"
            )
        return self.store

    def of(self, serials: Int64s) -> Int64s:
        store = self._checked()
        if store.ids is None or not store.size:
            return serials
        ids: Int64s = store.ids.at(store.serials.rank(serials))
        return ids

    def columns(self) -> tuple[Int64s, Int64s]:
        return self._checked().columns()

    def every(self, ids: Int64s) -> Int64s:
        store = self._checked()
        return ids if store.ids is None else store.lookup().every(ids)

    def finds_ids_at_once(self) -> bool:
        return self.store.ids is None or self.store._lookup is not None

    def last(self, id: int) -> int:
        store = self._checked()
        return id if store.ids is None else store.lookup().last(id)

    def last_of_each(self, ids: Int64s) -> Int64s:
        store = self._checked()
        return ids if store.ids is None else store.lookup().last_of_each(ids)

    def add(self, rows: NDArray[Any], ids: Int64s | None) -> None:
        store = self._checked()
        store.add(rows, np.arange(len(rows)) + store.size if ids is None else ids)

    def remove(self, serials: Int64s, ids: Int64s | None) -> int:
        return self.store.remove(serials, ids)


Naming = Positions | Ids
