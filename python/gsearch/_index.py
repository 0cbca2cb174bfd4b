"""The index."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _checks, _core, _search
from ._arrays import Array
from ._checks import Path
from ._errors import ArgumentError
from ._search import IdSet, SearchStats


@dataclass(frozen=True)
class IndexInfo:
    """The state of an index at one moment."""

    dim: int
    stored_dim: int
    """The width of a row after the transform."""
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
    seed: int
    largest_id: int
    """The largest id ever held, or -1."""
    labels: int
    """Rows that have a label."""
    changes: int
    """Changes made since it was created."""
    bytes: int
    """Memory held on the host and the device. Mapped pages do not count."""


class Placement(NamedTuple):
    """Where an index runs, as the caller put it: "auto" is settled again in another process."""

    device: str
    threads: int
    scratch_bytes: int

    @classmethod
    def of(cls, device: str, threads: int | None, scratch_bytes: int | None) -> Placement:
        return cls(
            _checks.device(device),
            _checks.threads(threads),
            _checks.count(scratch_bytes, "scratch_bytes"),
        )


class Index:
    """Vectors with ids, searched for the nearest to a query.

    Any methods may run at once in several threads. A change is seen whole or not at all, and a
    call that fails changes nothing. Results come back in the array library, and on the device, of
    the first argument.

    Args:
        dim: The width of a vector.
        kind: ``"flat"`` searches every row. ``"ivf"`` searches the lists nearest to the query.
        metric: ``"l2"`` (squared), ``"ip"`` or ``"cosine"``; ``"l1"``, ``"linf"``,
            ``"canberra"``, ``"braycurtis"``, ``"jensenshannon"`` or ``"jaccard"``; or an expression
            in ``q`` and ``x``, such as ``"sum(abs(q - x))"``, whose smallest value is best.
        storage: ``"f32"``, ``"f16"``, ``"bf16"`` or ``"i8"``.
        lists: The number of IVF lists. By default it is chosen, and grown, from the size.
        transform: Applied to rows and queries, such as ``"center,pca:128,normalize"``.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
        threads: The most that one call uses. By default, every core.
        constants: Arrays by name, for the metric and the transform. They are saved with the index.
        seed: For training and calibration.
        scratch_bytes: A cap on one call's working memory.
    """

    def __init__(
        self,
        dim: int,
        kind: str = "flat",
        metric: str = "l2",
        storage: str = "f32",
        lists: int | None = None,
        transform: str | None = None,
        device: str = "auto",
        threads: int | None = None,
        *,
        constants: Mapping[str, Array] | None = None,
        seed: int = 0,
        scratch_bytes: int | None = None,
    ) -> None:
        placement = Placement.of(device, threads, scratch_bytes)
        handle = _core.create(
            _checks.integer(dim, "dim"),
            _checks.text(kind, "kind"),
            _checks.text(metric, "metric"),
            _checks.text(storage, "storage"),
            _checks.count(lists, "lists"),
            None if transform is None else _checks.text(transform, "transform"),
            _on_host({} if constants is None else constants),
            _checks.seed(seed),
            *placement,
        )
        self._hold(handle, placement)

    def _hold(self, handle: _core.Index, placement: Placement) -> None:
        self._handle = handle
        self._placement = placement
        info = self.info()
        self._dim, self._stored_dim = info.dim, info.stored_dim
        self._gpu = None if info.device == "cpu" else int(info.device.partition(":")[2])

    @staticmethod
    def _around(handle: _core.Index, placement: Placement) -> Index:
        index = Index.__new__(Index)
        index._hold(handle, placement)
        return index

    def add(
        self, x: Array, ids: Array | None = None, *, labels: Iterable[str | None] | None = None
    ) -> Array:
        """Adds the rows x [n, dim], and returns their ids.

        Ids are integers from 0 to 2**63 - 1. By default they count on from the largest ever held.
        An id that is present or repeated raises ``DuplicateIdError``. ``labels`` names each row.
        """
        return self._put(x, ids, labels, replace=False)

    def upsert(self, x: Array, ids: Array, *, labels: Iterable[str | None] | None = None) -> Array:
        """Like ``add``, but a row whose id is present replaces the old one."""
        return self._put(x, ids, labels, replace=True)

    def _put(
        self, x: Array, ids: Array | None, labels: Iterable[str | None] | None, replace: bool
    ) -> Array:
        _arrays.check_order(ids)
        framework, rows = _arrays.matrix(x, "vectors", self._dim)
        assigned = framework.empty((rows.shape[0],), "int64")
        self._handle.add(
            _arrays.export(framework, rows),
            None if ids is None else _arrays.ready_ids(ids, "ids"),
            None if labels is None else encode_labels(labels),
            framework.export(assigned),
            replace,
            framework.stream_for(self._gpu),
        )
        return framework.finish(assigned)

    def remove(self, ids: Array) -> int:
        """Removes rows, and returns how many there were. Unknown ids are skipped."""
        return self._handle.remove(_arrays.ready_ids(ids, "ids"))

    def merge(self, other: Index) -> None:
        """Adds every row of other, with its id and label. ``dim`` and ``metric`` must agree."""
        if not isinstance(other, Index):
            raise _checks.wrong_type("other", other, "an Index")
        self._handle.merge(other._handle)

    def train(self, x: Array | None = None) -> None:
        """Finds new IVF lists by k-means over x, or over the stored rows.

        This is optional: an IVF index trains itself as it grows. It also fits a ``center`` or
        ``pca`` transform, which the first ``add`` does otherwise.
        """
        self._learn(self._handle.train, x, "vectors")

    def calibrate(self, q: Array | None = None) -> None:
        """Learns from the queries q how far IVF must probe for a recall.

        Use it when queries differ from the rows. None goes back to using held-out rows.
        """
        self._learn(self._handle.calibrate, q, "queries")

    def set_centroids(self, centroids: Array) -> None:
        """Takes IVF centroids [lists, dim] as they are, and fixes the number of lists."""
        self._learn(self._handle.set_centroids, centroids, "centroids")

    def _learn(self, change: Callable[[Any, int], None], x: Array | None, name: str) -> None:
        if x is None and name != "centroids":
            change(None, 0)
            return
        framework, rows = _arrays.matrix(x, name, self._dim)
        change(_arrays.export(framework, rows), framework.stream_for(self._gpu))

    def search(
        self,
        q: Array,
        k: int,
        nprobe: int | None = None,
        recall: float | None = None,
        allow: Array | IdSet | None = None,
        deny: Array | IdSet | None = None,
        *,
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
            strict_nprobe: Probe no more than nprobe lists, even for fewer than k hits.
            threads: In place of the index's own setting.
            stats: Filled in with what the search did.
        """
        if allow is None and deny is None and recall is None and stats is None:
            found = self._handle.search_plain(q, self._dim, k, nprobe, strict_nprobe, threads)
            if found is not None:
                return found
        framework, queries = _arrays.matrix(q, "queries", self._dim)
        shape = (queries.shape[0], _checks.integer(k, "k"))
        distances, ids = framework.empty(shape, "float32"), framework.empty(shape, "int64")
        stream = framework.stream_for(self._gpu)
        how = _search.plan_search(
            nprobe, recall, allow, deny, strict_nprobe, threads, stats, stream
        )
        outputs = framework.export(distances), framework.export(ids)
        self._handle.search(_arrays.export(framework, queries), how, *outputs)
        if stats is not None:
            _search.report(how, stats)
        return framework.finish(distances), framework.finish(ids)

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
        framework, queries = _arrays.matrix(q, "queries", self._dim)
        stream = framework.stream_for(self._gpu)
        how = _search.plan_search(
            nprobe, recall, allow, deny, strict_nprobe, threads, stats, stream
        )
        offsets, distances, ids = self._handle.range_search(
            _arrays.export(framework, queries),
            how,
            _checks.real(radius, "radius"),
            _checks.integer(max_results, "max_results"),
        )
        if stats is not None:
            _search.report(how, stats)
        return framework.adopt(offsets), framework.adopt(distances), framework.adopt(ids)

    def get(self, ids: Array) -> Array:
        """The rows as stored, after any transform. An unknown id raises ``NotFoundError``."""
        framework, wanted = _arrays.id_array(ids, "ids")
        rows = framework.empty((wanted.shape[0], self._stored_dim), "float32")
        framework.wait()
        self._handle.get(_arrays.export(framework, wanted), framework.export(rows))
        return framework.finish(rows)

    def contains(self, ids: Array) -> Array:
        """For each id, whether the index holds it."""
        framework, wanted = _arrays.id_array(ids, "ids")
        present = np.empty(wanted.shape[0], bool)
        framework.wait()
        self._handle.contains(_arrays.export(framework, wanted), present.view(np.uint8))
        return framework.adopt(present)

    def labels(self, ids: Array) -> list[str | None]:
        """Each row's label, or None where it has none. An unknown id raises ``NotFoundError``."""
        wanted = _arrays.to_numpy(*_arrays.id_array(ids, "ids"))
        return [decode_label(self._handle.get_label(one)) for one in wanted.tolist()]

    def ids(self) -> NDArray[np.int64]:
        """Every id, in rising order."""

        def read(info: IndexInfo) -> NDArray[Any]:
            ids = np.empty(info.rows, np.int64)
            self._handle.get_ids(ids, None)
            return ids

        return self._read_whole(read)

    def assignments(self) -> NDArray[np.int64]:
        """The list that holds each row, in the order of ``ids()``."""

        def read(info: IndexInfo) -> NDArray[Any]:
            lists = np.empty(info.rows, np.int64)
            self._handle.get_ids(np.empty_like(lists), lists)
            return lists

        return self._read_whole(read)

    def centroids(self) -> NDArray[np.float32]:
        """The centroids of a trained IVF index, [lists, dim]."""

        def read(info: IndexInfo) -> NDArray[Any]:
            centroids = np.empty((info.lists, self._stored_dim), np.float32)
            self._handle.get_centroids(centroids)
            return centroids

        return self._read_whole(read)

    def _read_whole(self, read: Callable[[IndexInfo], NDArray[Any]]) -> NDArray[Any]:
        """Reads again if another thread changed the size after the array was allocated."""
        while True:
            info = self.info()
            try:
                return read(info)
            except ArgumentError:
                if self.info().changes == info.changes:
                    raise

    def save(self, path: Path | BinaryIO) -> None:
        """Replaces the file atomically and durably, or writes to a binary file object."""
        self._handle.save(path if hasattr(path, "write") else _checks.path(path))

    def copy(
        self,
        device: str | None = None,
        threads: int | None = None,
        *,
        scratch_bytes: int | None = None,
    ) -> Index:
        """An independent, writable copy with the same answers, by default on the same device."""
        placement = Placement.of(
            self._placement.device if device is None else device,
            (self._placement.threads or None) if threads is None else threads,
            (self._placement.scratch_bytes or None) if scratch_bytes is None else scratch_bytes,
        )
        return Index._around(self._handle.copy(*placement), placement)

    def info(self) -> IndexInfo:
        """Sizes and settings, all taken at one moment."""
        return IndexInfo(**self._handle.info())

    @property
    def dim(self) -> int:
        """The width of a vector."""
        return self._dim

    @property
    def kind(self) -> str:
        """``"flat"`` or ``"ivf"``."""
        return self.info().kind

    @property
    def metric(self) -> str:
        """The metric's name or expression."""
        return self.info().metric

    @property
    def transform(self) -> str | None:
        """What is applied to rows and queries."""
        return self.info().transform

    @property
    def constants(self) -> dict[str, NDArray[Any]]:
        """Copies of the arrays that the metric and the transform use."""
        return {name: array.copy() for name, array in self._handle.constants().items()}

    @property
    def storage(self) -> str:
        """The type that rows are kept in."""
        return self.info().storage

    @property
    def device(self) -> str:
        """``"cpu"`` or ``"cuda:N"``."""
        return self.info().device

    @property
    def lists(self) -> int:
        """1 for Flat, and for IVF until it is trained."""
        return self.info().lists

    def __len__(self) -> int:
        return self._handle.rows()

    def __bool__(self) -> bool:
        """True even when empty, so that ``index or default`` keeps the index."""
        return True

    def __contains__(self, one: int) -> bool:
        return bool(self.contains([one])[0])

    def __repr__(self) -> str:
        info = self.info()
        return (
            f"<gsearch.Index dim={info.dim} rows={info.rows} kind={info.kind!r} "
            f"metric={info.metric!r} storage={info.storage!r} device={info.device!r}>"
        )

    def __copy__(self) -> Index:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Index:
        return self.copy()

    def __getstate__(self) -> dict[str, Any]:
        file = io.BytesIO()
        self.save(file)
        own = ("_handle", "_placement", "_dim", "_stored_dim", "_gpu")
        attributes = {name: value for name, value in vars(self).items() if name not in own}
        return {"file": file.getvalue(), "placement": (*self._placement,), "attributes": attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        placement = Placement(*state["placement"])
        self._hold(_core.load(io.BytesIO(state["file"]), False, *placement), placement)
        vars(self).update(state["attributes"])


def load(
    path: Path | BinaryIO,
    device: str = "auto",
    mmap: bool = False,
    threads: int | None = None,
    *,
    scratch_bytes: int | None = None,
) -> Index:
    """Opens an index file, or reads one from a binary file object.

    With mmap the rows stay on disk, and the index is read-only and runs on the CPU. A damaged file
    raises ``FormatError``; with mmap only its structure is checked, and ``verify`` does the rest.
    """
    placement = Placement.of(device, threads, scratch_bytes)
    source = path if hasattr(path, "read") else _checks.path(path)
    handle = _core.load(source, bool(mmap), *placement)
    return Index._around(handle, placement)


def verify(path: Path) -> None:
    """Checks every byte of an index file, and raises ``FormatError`` if it is damaged."""
    _core.verify(_checks.path(path))


def _on_host(constants: Mapping[str, Array]) -> dict[str, NDArray[Any]]:
    if not isinstance(constants, Mapping):
        raise _checks.wrong_type("constants", constants, "a dict of arrays")
    return {
        _checks.text(name, "a constant's name"): _arrays.to_numpy(*_arrays.tensor(value, name))
        for name, value in constants.items()
    }


def encode_labels(labels: Iterable[str | None]) -> tuple[bytes | None, ...]:
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise _checks.wrong_type("labels", labels, "a string or None for each row")
    return tuple(_encode_label(label, row) for row, label in enumerate(labels))


def _encode_label(label: str | None, row: int) -> bytes | None:
    if label is None:
        return None
    if not isinstance(label, str):
        raise _checks.wrong_type(f"labels[{row}]", label, "a string or None")
    try:
        return label.encode(errors="surrogateescape")
    except UnicodeError as error:
        raise ArgumentError(f"labels[{row}]: {error}") from None


def decode_label(label: bytes | None) -> str | None:
    """Files may hold any bytes. Those that are not UTF-8 survive as they do in file names."""
    return None if label is None else label.decode(errors="surrogateescape")
