"""The methods that ``Index`` and ``ShardedIndex`` have in common, and their arguments."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _checks
from ._arrays import Array
from ._errors import ArgumentError, ArgumentTypeError, at_row
from ._frameworks import Framework
from ._search import IdSet, SearchOptions, SearchStats

Labels = tuple[bytes | None, ...]


@dataclass(frozen=True)
class IndexInfo:
    """The state of an index at one moment."""

    dim: int
    stored_dim: int
    """The width of a row after the transform; under ``bit`` storage, in bytes."""
    rows: int
    kind: str
    metric: str
    transform: str | None
    transform_fitted: bool
    storage: str
    device: str
    threads: int
    lists: int
    """1 for Flat, and for IVF until it is trained."""
    lists_wanted: int
    """The number of lists that the caller fixed, or 0."""
    trained: bool
    """Whether it has centroids."""
    mapped: bool
    rows_on_host: bool
    """Whether it is on a card that has its codes but not its full rows."""
    bit_codes_only: bool
    """Whether that card has room only for the codes of a search by recall."""
    on_disk: bool
    seed: int
    largest_id: int
    """The largest id ever held, or -1."""
    labels: int
    """Rows that have a label."""
    changes: int
    """Changes made since it was created."""
    bytes: int
    """Memory held on the host and the device. Mapped pages do not count."""


class IndexInterface:
    """Converts the arguments of a call, and leaves the work to a private method of the subclass."""

    _settings: IndexInfo
    """The state when the index was opened, of which only the fields that never change are read."""
    _search_plain: Callable[..., tuple[Array, Array] | None] | None = None
    """A fast path for the commonest search. It gives None for arguments that need converting."""

    def add(
        self, x: Array, ids: Array | None = None, *, labels: Iterable[str | None] | None = None
    ) -> Array:
        """Adds the rows x [n, dim], and returns their ids.

        Ids are integers from 0 to 2**63 - 1. By default they count on from the largest ever held.
        An id that is present or repeated raises ``DuplicateIdError``. ``labels`` names each row.
        """
        return self._put(*self._batch(x, ids, labels), replace=False)

    def upsert(self, x: Array, ids: Array, *, labels: Iterable[str | None] | None = None) -> Array:
        """Like ``add``, but a row whose id is present replaces the old one."""
        return self._put(*self._batch(x, ids, labels), replace=True)

    def train(self, x: Array | None = None) -> None:
        """Finds new IVF lists by k-means over x, or over the stored rows.

        This is optional: an IVF index trains itself as it grows. It also fits a ``center`` or
        ``pca`` transform, which the first ``add`` does otherwise.
        """
        self._learn("train", None if x is None else _arrays.matrix(x, "vectors", self._columns))

    def calibrate(self, q: Array | None = None) -> None:
        """Learns from some hundreds of real queries q how much sooner an IVF search can stop.

        It only adds speed: a search reaches its recall without it. Later queries should be like q.
        None drops the calibration.
        """
        self._learn("calibrate", None if q is None else _arrays.matrix(q, "queries", self._columns))

    def set_centroids(self, centroids: Array) -> None:
        """Takes IVF centroids [lists, dim] as they are, and fixes the number of lists."""
        self._learn("set_centroids", _arrays.matrix(centroids, "centroids", self._columns))

    def search(
        self,
        q: Array,
        k: int,
        nprobe: int | None = None,
        recall: float | None = None,
        allow: Array | IdSet | None = None,
        deny: Array | IdSet | None = None,
        *,
        radius: float | None = None,
        strict_nprobe: bool = False,
        threads: int | None = None,
        stats: SearchStats | None = None,
    ) -> tuple[Array, Array]:
        """Finds the k best rows for each query, and returns ``(distances, ids)``, both [n, k].

        Hits come best first, and ties go to the smaller id. A missing hit has id -1 and an
        infinite distance. One vector is a batch of one query.

        Args:
            nprobe: IVF lists to probe. More are probed until k rows are found.
            recall: The recall for IVF to reach, in place of nprobe: 0.95 by default, 1 is exact.
            allow: Only these ids may be returned.
            deny: These ids may not be.
            radius: Only rows at least as good as this may be returned.
            strict_nprobe: Probe no more than nprobe lists, even for fewer than k hits.
            threads: In place of the index's own setting.
            stats: Filled in with what the search did.
        """
        plain = self._search_plain
        if allow is None and deny is None and radius is None and stats is None and plain:
            found = plain(q, k, nprobe, recall, strict_nprobe, threads)
            if found is not None:
                return found
        allow, deny = self._filter(allow, "allow"), self._filter(deny, "deny")
        options = SearchOptions(nprobe, recall, allow, deny, radius, strict_nprobe, threads, stats)
        framework, queries = _arrays.matrix(q, "queries", self._columns)
        return self._search(framework, queries, _checks.integer(k, "k"), options)

    def range_search(
        self,
        q: Array,
        radius: float,
        nprobe: int | None = None,
        recall: float | None = None,
        allow: Array | IdSet | None = None,
        deny: Array | IdSet | None = None,
        max_results: int = 10_000_000,
        *,
        strict_nprobe: bool = False,
        threads: int | None = None,
        stats: SearchStats | None = None,
    ) -> tuple[Array, Array, Array]:
        """Finds every row at least as good as radius, and returns ``(offsets, distances, ids)``.

        Query i's hits are ``offsets[i]:offsets[i + 1]``, best first. More than max_results hits in
        all raise ``LimitError``. The other arguments are those of ``search``.
        """
        allow, deny = self._filter(allow, "allow"), self._filter(deny, "deny")
        options = SearchOptions(nprobe, recall, allow, deny, None, strict_nprobe, threads, stats)
        framework, queries = _arrays.matrix(q, "queries", self._columns)
        limits = _checks.real(radius, "radius"), _checks.integer(max_results, "max_results")
        offsets, distances, ids = self._range_search(framework, queries, limits, options)
        return framework.adopt(offsets), framework.adopt(distances), framework.adopt(ids)

    def measure_recall(
        self,
        queries: Array,
        k: int,
        nprobe: int | None = None,
        recall: float | None = None,
        allow: Array | IdSet | None = None,
        deny: Array | IdSet | None = None,
        *,
        radius: float | None = None,
        strict_nprobe: bool = False,
        threads: int | None = None,
        stats: SearchStats | None = None,
    ) -> float:
        """The share of the exact hits that ``search`` finds when it is given these arguments.

        A hit that ties with its query's k-th exact distance counts as found. The call costs an
        exact search, under the same filters, which ``stats`` leaves out.
        """
        allow, deny = self._filter(allow, "allow"), self._filter(deny, "deny")
        options = SearchOptions(nprobe, recall, allow, deny, radius, strict_nprobe, threads, stats)
        framework, rows = _arrays.matrix(queries, "queries", self._columns)
        if not rows.shape[0]:
            raise ArgumentError("queries: got none, expected 1 or more")
        return self._measure_recall(framework, rows, _checks.integer(k, "k"), options)

    def labels(self, ids: Array) -> list[Any]:
        """Each row's label, or None where it has none. An unknown id raises ``NotFoundError``.

        The ids [n, k] that ``search`` returns give a list for each query, with None for id -1.
        """
        wanted, shape = _arrays.flat_ids(ids, "ids")
        found = self._labels(wanted)
        if len(shape) < 2:
            return found
        return [found[row * shape[1] : (row + 1) * shape[1]] for row in range(shape[0])]

    @abstractmethod
    def contains(self, ids: Array) -> Array:
        """For each id, whether the index holds it."""

    @abstractmethod
    def info(self) -> IndexInfo:
        """Sizes and settings."""

    @property
    def dim(self) -> int:
        """The width of a vector; under ``bit`` storage, in bits."""
        return self._settings.dim

    @property
    def _columns(self) -> int:
        return _arrays.columns(self._settings.dim, self._settings.storage)

    @property
    def _row_dtype(self) -> str:
        """Of the rows and centroids that are read back."""
        return "uint8" if self._settings.storage == "bit" else "float32"

    @property
    def kind(self) -> str:
        """``"flat"`` or ``"ivf"``."""
        return self._settings.kind

    @property
    def metric(self) -> str:
        """The metric's name or expression."""
        return self._settings.metric

    @property
    def transform(self) -> str | None:
        """What is applied to rows and queries."""
        return self._settings.transform

    @property
    def storage(self) -> str:
        """The type that rows are kept in."""
        return self._settings.storage

    @property
    def lists(self) -> int:
        """1 for Flat, and for IVF until it is trained. The lists of shards add up."""
        return self.info().lists

    def __bool__(self) -> bool:
        """True even when empty, so that ``index or default`` keeps the index."""
        return True

    def __contains__(self, one: int) -> bool:
        return bool(self.contains([one])[0])

    def _chosen(self, ids: Array, name: str) -> NDArray[Any]:
        """Ids that choose some rows, which a caller might try to do with a mask."""
        array = _arrays.to_numpy(*_arrays.id_array(ids, name))
        if not _arrays.could_be_mask(array):
            return array
        info = self.info()
        _arrays.refuse_mask(name, len(array), info.rows, info.largest_id)
        # Without the repeats, a shard cannot take its part of them for a mask of its own rows.
        return np.unique(array)

    def _filter(self, ids: Array | IdSet | None, name: str) -> NDArray[Any] | IdSet | None:
        if not isinstance(ids, IdSet):
            return None if ids is None else self._chosen(ids, name)
        return self._chosen(ids._values, name) if ids._could_be_mask else ids

    def _batch(
        self, x: Array, ids: Array | None, labels: Iterable[str | None] | None
    ) -> tuple[Framework, Any, Array | None, Labels | None]:
        if isinstance(ids, set | frozenset):
            raise ArgumentTypeError("ids: got a set, which has no order to match the rows'")
        framework, rows = _arrays.matrix(x, "vectors", self._columns)
        if labels is None:
            return framework, rows, ids, None
        if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
            raise _checks.wrong_type("labels", labels, "a string or None for each row")
        items = labels.to_pylist() if hasattr(labels, "to_pylist") else labels  # Arrow's arrays
        encoded = tuple(_encode_label(label, row) for row, label in enumerate(items))
        if len(encoded) != rows.shape[0]:
            raise ArgumentError(f"labels: got {len(encoded)} for {rows.shape[0]} rows")
        return framework, rows, ids, encoded

    @abstractmethod
    def _put(
        self, framework: Framework, rows: Any, ids: Any, labels: Labels | None, replace: bool
    ) -> Array: ...

    @abstractmethod
    def _learn(self, method: str, matrix: tuple[Framework, Any] | None) -> None: ...

    @abstractmethod
    def _search(
        self, framework: Framework, queries: Any, k: int, options: SearchOptions
    ) -> tuple[Array, Array]: ...

    @abstractmethod
    def _range_search(
        self, framework: Framework, queries: Any, limits: tuple[float, int], options: SearchOptions
    ) -> tuple[Any, Any, Any]:
        """limits is the radius and the most hits. The results are NumPy's."""

    @abstractmethod
    def _measure_recall(
        self, framework: Framework, queries: Any, k: int, options: SearchOptions
    ) -> float: ...

    @abstractmethod
    def _labels(self, ids: NDArray[Any]) -> list[str | None]: ...


def _encode_label(label: object, row: int) -> bytes | None:
    """Files may hold any bytes. Those that are not UTF-8 survive as they do in file names."""
    if not isinstance(label, str):
        if _arrays.is_missing(label):
            return None
        cause = f"got {type(label).__name__}, expected a string or None"
        raise at_row(ArgumentTypeError, "labels", row, None, cause)
    try:
        return label.encode(errors="surrogateescape")
    except UnicodeError as error:
        raise at_row(ArgumentError, "labels", row, None, str(error)) from None
