"""What every FAISS index can do."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _attributes, _checks
from .._errors import ArgumentError, NotFoundError
from .._index import Index as Engine
from . import _common, _selectors
from ._common import FLOAT_MAX, METRIC_INNER_PRODUCT, Fields, METRIC_Jaccard, ShapeError
from ._filtering import Allowed, Filtering, Hits, as_set
from ._numbering import Int64s
from ._selectors import IDSelector, SearchParameters
from ._store import Naming, Positions, Store

Floats = NDArray[np.float32]
Effort = tuple[int | None, float | None]
"""The engine's nprobe and recall."""

# A range search cannot know how many hits it will test against a selector, and takes it to be this.
_RANGE_HITS = 100
_INTEGERS = int, np.int64


class Index(Fields):
    """The base of the index types. As in FAISS, searches may run at once, but changes may not."""

    verbose = False
    metric_arg = 0.0
    referenced_objects: list[Any] | None = None

    _store: Store
    _naming: Naming
    _metric: int
    _converts = False  # Whether _to_engine, _from_engine or _distances change any value.
    _filtering: Filtering | None = None

    @property
    def d(self) -> int:
        """The width of a vector."""
        return self._store.engine.dim

    @property
    def ntotal(self) -> int:
        """The number of rows."""
        return self._store.size

    @property
    def metric_type(self) -> int:
        """One of the ``METRIC_`` constants."""
        return self._metric

    @property
    def is_trained(self) -> bool:
        """Whether rows can be added."""
        return True

    def train(self, x: Any) -> None:
        """Learns what the index needs from x. A Flat index needs nothing."""
        self._to_engine(x)

    def add(self, x: Any) -> None:
        """Adds rows, with ids that count on from ``ntotal``."""
        self._append(self._to_engine(x), None)

    def add_with_ids(self, x: Any, ids: Any) -> None:
        """Adds rows with the given ids, which may repeat."""
        if isinstance(self._naming, Positions):
            raise _common.unsupported(
                f"add_with_ids on {type(self).__name__}, and nor does FAISS: use IndexIDMap"
            )
        rows, given = self._to_engine(x), _common.id_array(ids)
        if len(given) != len(rows):
            raise ShapeError(f"ids: got {len(given)} for {len(rows)} rows")
        self._append(rows, given)

    def remove_ids(self, sel: Any) -> int:
        """Removes the rows that a selector or an array of ids picks, and returns their number."""
        naming, few = self._naming, self.ntotal // 32  # More are found faster by testing every id.
        ids = sel._members(few) if isinstance(sel, IDSelector) else _common.id_array(sel)
        if ids is not None:
            return naming.remove(naming.every(ids), ids)
        serials, ids = naming.columns()
        return naming.remove(serials[sel._mask(ids)], None)

    def reset(self) -> None:
        """Removes every row. Training is kept."""
        self._store.clear()

    def merge_from(self, other: Index, add_id: int = 0) -> None:
        """Moves other's rows here, adding add_id to their ids, and leaves other empty."""
        self.check_compatible_for_merge(other)
        if isinstance(self._naming, Positions) and add_id:
            raise ArgumentError(f"add_id: got {add_id}, but a Flat index numbers its own rows")
        serials, ids = other._naming.columns()
        shift = _checks.integer(add_id, "add_id", -_checks.INT64_MAX)
        self._append(other._store.engine.get(serials), ids + shift)
        other.reset()

    def check_compatible_for_merge(self, other: Index) -> None:
        """Raises an error unless ``merge_from`` would take other."""
        if not isinstance(other, Index):
            raise _checks.wrong_type("other", other, "an index")
        if other._store is self._store:
            raise ArgumentError("an index cannot be merged into itself")
        if other._build() != self._build():
            raise ArgumentError(f"cannot merge {other._build()} into {self._build()}")

    def search(
        self,
        x: Any,
        k: int,
        *,
        params: SearchParameters | None = None,
        D: Floats | None = None,
        I: Int64s | None = None,  # noqa: E741 (FAISS's name)
    ) -> tuple[Floats, Int64s]:
        """The k nearest rows to each query, as ``(D, I)``. A missing hit has id -1."""
        distances, ids, _ = self._search(x, k, params)
        if D is None and I is None:
            return distances, ids
        return _common.deliver(distances, D, "D"), _common.deliver(ids, I, "I")

    def assign(self, x: Any, k: int, labels: Int64s | None = None) -> Int64s:
        """The ids that ``search`` finds."""
        return _common.deliver(self._search(x, k, None)[1], labels, "labels")

    def search_and_reconstruct(
        self,
        x: Any,
        k: int,
        *,
        params: SearchParameters | None = None,
        D: Floats | None = None,
        I: Int64s | None = None,  # noqa: E741 (FAISS's name)
        R: Floats | None = None,
    ) -> tuple[Floats, Int64s, Floats]:
        """``search``, and the rows found as R [n, k, d]. A missing hit's row is NaN."""
        distances, ids, serials = self._search(x, k, params)
        found = self._from_engine(self._store.engine.get(serials[serials >= 0]))
        rows = np.full((*ids.shape, found.shape[1]), np.nan, np.float32)
        rows[serials >= 0] = found
        return (
            _common.deliver(distances, D, "D"),
            _common.deliver(ids, I, "I"),
            _common.deliver(rows, R, "R"),
        )

    def range_search(
        self, x: Any, thresh: float, *, params: SearchParameters | None = None
    ) -> tuple[NDArray[np.uint64], Floats, Int64s]:
        """The rows strictly better than thresh, as ``(lims, D, I)``, in the order of adding."""
        queries, (nprobe, recall) = self._to_engine(x), self._effort(params)
        sign = np.float32(-1 if self._metric == METRIC_Jaccard else 1)
        # The engine includes its radius, so it gets the next float on the better side.
        better = np.float32(np.inf if self._metric == METRIC_INNER_PRODUCT else -np.inf)
        with np.errstate(over="ignore"):
            radius = np.nextafter(sign * np.float32(_checks.real(thresh, "thresh")), better)
        selector, naming, allowed = _selector_in(params), self._naming, None
        if selector is not None:
            allowed = self._filters().select(selector).allowed(selector, len(queries) * _RANGE_HITS)
        offsets, distances, serials = self._store.engine.range_search(
            queries,
            float(radius),
            nprobe,
            recall,
            allow=None if allowed is None else as_set(allowed),
            max_results=_checks.INT64_MAX,
            strict_nprobe=nprobe is not None,
            threads=_common.threads,
        )
        owners = np.repeat(np.arange(len(queries)), np.diff(offsets))
        order = np.lexsort((serials, owners))
        if selector is not None and allowed is None:
            order = order[selector._mask(naming.of(serials[order]))]
            offsets = owners[order].searchsorted(np.arange(len(offsets)))
        return offsets.astype(np.uint64), sign * distances[order], naming.of(serials[order])

    def reconstruct(self, key: int, x: Floats | None = None) -> Floats:
        """The row with this id."""
        engine = self._store.engine
        # Programs call this in loops, so the commonest case skips the checks that arrays need.
        if type(key) in _INTEGERS and x is None and type(engine) is Engine and not self._converts:
            row = np.empty((1, engine._settings.dim), np.float32)
            try:
                engine._handle.get(np.array([self._naming.last(int(key))], np.int64), row)
                return row[0]  # type: ignore[no-any-return]
            except (NotFoundError, OverflowError):
                pass  # The call below words the error.
        return _common.deliver(self._rows(_common.id_array([key], "key"))[0], x, "x")

    def reconstruct_n(self, n0: int = 0, ni: int = -1, x: Floats | None = None) -> Floats:
        """The ni rows with ids from n0 on. By default, up to ``ntotal``."""
        first = _checks.integer(n0, "n0", low=0)
        count = _checks.integer(ni, "ni", low=-1, high=self.ntotal)
        end = self.ntotal if count == -1 else first + count
        return _common.deliver(self._rows(np.arange(first, end)), x, "x")

    def reconstruct_batch(self, key: Any, x: Floats | None = None) -> Floats:
        """The rows with these ids."""
        return _common.deliver(self._rows(_common.id_array(key, "key")), x, "x")

    def __getstate__(self) -> dict[str, Any]:
        return _attributes.of(self, ["_filtering"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        _attributes.restore(self, state)
        if "_store" in state and "_naming" not in state:
            from ._migration import migrate

            migrate(self)

    def __copy__(self) -> Index:
        """A copy shares nothing, as in FAISS."""
        return copy.deepcopy(self)

    def _innermost(self) -> Index:
        """The index that is no wrapper."""
        return self

    def _build(self) -> str:
        """What two indexes must have in common to be merged."""
        raise NotImplementedError

    def _to_engine(self, x: Any) -> NDArray[Any]:
        """The caller's rows or queries, checked, as the engine takes them."""
        return _common.matrix(x, self.d)

    def _from_engine(self, rows: NDArray[Any]) -> NDArray[Any]:
        return rows

    def _distances(self, distances: Floats) -> Any:
        return -distances if self._metric == METRIC_Jaccard else distances

    def _require_training(self) -> None:
        """Raises an error unless the engine is ready for rows and queries."""

    def _effort(self, params: SearchParameters | None) -> Effort:
        return None, None

    def _append(self, rows: NDArray[Any], ids: Int64s | None) -> None:
        self._require_training()
        self._naming.add(rows, ids)

    def _rows(self, keys: Int64s) -> NDArray[Any]:
        engine, serials = self._store.engine, self._naming.last_of_each(keys)
        try:
            return self._from_engine(engine.get(serials))
        except NotFoundError:
            raise NotFoundError(f"key {keys[~engine.contains(serials)][0]} not found") from None

    def _search(self, x: Any, k: int, params: SearchParameters | None) -> tuple[Any, Any, Int64s]:
        """Distances, ids and serial numbers."""
        nprobe, recall = self._effort(params)
        plain, found = self._store.engine._search_plain, None
        # On a small index, going through engine.search adds noticeable time. Unlike the engine,
        # FAISS takes no lone vector for a batch.
        if params is None and type(x) is np.ndarray and x.ndim == 2 and not self._converts:
            found = plain and plain(x, k, nprobe, recall, nprobe is not None, _common.threads)
        distances, serials = found or self._find(x, k, params, (nprobe, recall))
        if self._converts:
            distances = self._distances(distances)
        ids = self._naming.of(serials)
        # Missing hits come last, so for one query a look at its last hit can rule them out.
        if len(serials) != 1 or serials.item(-1) < 0:
            missing = serials < 0
            ids[missing], distances[missing] = -1, self._worst()
        return distances, ids, serials

    def _worst(self) -> Any:
        """A missing hit's distance. FAISS gives the largest float, not infinity."""
        return -FLOAT_MAX if _common.is_similarity_metric(self._metric) else FLOAT_MAX

    def _find(self, x: Any, k: int, params: SearchParameters | None, effort: Effort) -> Hits:
        queries, k, selector = self._to_engine(x), _common.positive_k(k), _selector_in(params)
        engine, strict = self._store.engine, effort[0] is not None

        def run(width: int, allowed: Allowed | None) -> Hits:
            plain, threads = engine._search_plain, _common.threads
            found = plain and plain(queries, width, *effort, strict, threads, allowed)
            return found or engine.search(
                queries,
                width,
                *effort,
                None if allowed is None else as_set(allowed),
                strict_nprobe=strict,
                threads=threads,
            )

        if selector is None:
            return run(k, None)
        return self._filters().search(selector, queries, k, effort, run)

    def _filters(self) -> Filtering:
        filtering = self._filtering
        if filtering is None or filtering.version is not self._store.lists_version:
            filtering = self._filtering = Filtering(self._naming)
        return filtering


def _selector_in(params: SearchParameters | None) -> IDSelector | None:
    if params is not None and not isinstance(params, SearchParameters):
        raise _checks.wrong_type("params", params, "SearchParameters")
    return None if params is None or params.sel is None else _selectors.checked(params.sel)
