"""The index that runs in this process."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _attributes, _checks, _core
from ._arrays import Array
from ._checks import Path
from ._errors import ArgumentError
from ._frameworks import Framework
from ._interface import IndexInfo, IndexInterface, Labels
from ._search import SearchOptions

_Self = TypeVar("_Self", bound="Index")


class Placement(NamedTuple):
    """Where an index runs. The device "auto" is kept as it was given, so that an index that is
    unpickled in another process chooses among the devices there."""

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


def disk_of(on_disk: bool, folder: Path | None) -> bytes | None:
    """Where the rows are, as the binding takes it: None in memory, or else a folder, which is
    empty for the temporary one."""
    if folder is not None and not on_disk:
        raise ArgumentError("folder: applies only with on_disk")
    if not on_disk:
        return None
    return b"" if folder is None else _checks.path(folder)


_given_warnings: set[str] = set()


def warn_of_card() -> None:
    """Says once if "auto" has had to do without a card. Call it after a device was chosen, from a
    function that a public one calls."""
    text = _core.device_warning()
    if text is not None and text not in _given_warnings:
        _given_warnings.add(text)
        warnings.warn(text, RuntimeWarning, stacklevel=4)


class _LazyFile:
    """Stands for an index's file in its state. A pickle holds the file's bytes in its place, and
    ``copy`` and ``deepcopy`` pass it on as it is, so that they write no file."""

    def __init__(self, handle: _core.Index) -> None:
        self.handle = handle

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        file = io.BytesIO()
        self.handle.save(file)
        return bytes, (file.getvalue(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> _LazyFile:
        return self


class Index(IndexInterface):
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
        storage: ``"f32"``, ``"f16"``, ``"bf16"`` or ``"i8"``. Or ``"bit"`` with the metric
            ``"hamming"``: dim then counts bits, and rows are packed as by ``numpy.packbits``.
        lists: The number of IVF lists. By default it is chosen, and grown, from the size.
        transform: Applied to rows and queries, such as ``"center,pca:128,normalize"``.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
        threads: The most that one call uses. By default, every core.
        constants: Arrays by name, for the metric and the transform. They are saved with the index.
        seed: For training.
        scratch_bytes: A cap on one call's working memory.
        on_disk: Keeps the full rows in working files; "auto" then means the CPU. The files go
            when the index does, so ``save`` it as any other.
        folder: For those files. By default it is ``$TMPDIR``, or else /var/tmp.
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
        on_disk: bool = False,
        folder: Path | None = None,
    ) -> None:
        placement = Placement.of(device, threads, scratch_bytes)
        settings = checked_settings(dim, kind, metric, storage, lists, transform, constants, seed)
        disk = disk_of(on_disk, folder)
        self._hold(_core.create(settings | placement._asdict() | {"disk": disk}), placement, disk)

    def _hold(self, handle: _core.Index, placement: Placement, disk: bytes | None = None) -> None:
        self._disk = disk
        self._handle = handle
        self._placement = placement
        self._search_plain = handle.search_plain
        self._settings = IndexInfo(**handle.info())
        device = self._settings.device
        self._gpu = None if device == "cpu" else int(device.partition(":")[2])
        warn_of_card()

    @staticmethod
    def _around(handle: _core.Index, placement: Placement, disk: bytes | None = None) -> Index:
        index = Index.__new__(Index)
        index._hold(handle, placement, disk)
        return index

    def _put(
        self, framework: Framework, rows: Any, ids: Any, labels: Labels | None, replace: bool
    ) -> Array:
        assigned = framework.empty((rows.shape[0],), "int64")
        self._handle.add(
            _arrays.export(framework, rows),
            None if ids is None else _arrays.ready_ids(ids, "ids"),
            labels,
            framework.export(assigned),
            replace,
            framework.stream_for(self._gpu),
        )
        return framework.finish(assigned)

    def remove(self, ids: Array) -> int:
        """Removes rows, and returns how many there were. Unknown ids are skipped."""
        return self._handle.remove(self._chosen(ids, "ids"))

    def merge(self, other: Index) -> None:
        """Adds every row of other, with its id and label. ``dim`` and ``metric`` must agree."""
        if not isinstance(other, Index):
            raise _checks.wrong_type("other", other, "an Index")
        self._handle.merge(other._handle)

    def _learn(self, method: str, matrix: tuple[Framework, Any] | None) -> None:
        rows = None if matrix is None else _arrays.export(*matrix)
        stream = 0 if matrix is None else matrix[0].stream_for(self._gpu)
        getattr(self._handle, method)(rows, stream)

    def _search(
        self, framework: Framework, queries: Any, k: int, options: SearchOptions
    ) -> tuple[Array, Array]:
        shape = (queries.shape[0], k)
        distances, ids = framework.empty(shape, "float32"), framework.empty(shape, "int64")
        how = options.plan(framework.stream_for(self._gpu))
        outputs = framework.export(distances), framework.export(ids)
        self._handle.search(_arrays.export(framework, queries), how, *outputs)
        options.report([how.stats()])
        return framework.finish(distances), framework.finish(ids)

    def _range_search(
        self, framework: Framework, queries: Any, limits: tuple[float, int], options: SearchOptions
    ) -> tuple[Any, Any, Any]:
        how = options.plan(framework.stream_for(self._gpu))
        found = self._handle.range_search(_arrays.export(framework, queries), how, *limits)
        options.report([how.stats()])
        return found

    def _measure_recall(
        self, framework: Framework, queries: Any, k: int, options: SearchOptions
    ) -> float:
        how = options.plan(framework.stream_for(self._gpu))
        recall = self._handle.measure_recall(_arrays.export(framework, queries), how, k)
        options.report([how.stats()])
        return recall

    def get(self, ids: Array) -> Array:
        """The rows as stored, after any transform. An unknown id raises ``NotFoundError``."""
        framework, wanted = _arrays.id_array(ids, "ids")
        rows = framework.empty((wanted.shape[0], self._settings.stored_dim), self._row_dtype)
        framework.wait()
        self._handle.get(_arrays.export(framework, wanted), framework.export(rows))
        return framework.finish(rows)

    def contains(self, ids: Array) -> Array:
        framework, wanted = _arrays.id_array(ids, "ids")
        present = np.empty(wanted.shape[0], bool)
        framework.wait()
        self._handle.contains(_arrays.export(framework, wanted), present.view(np.uint8))
        return framework.adopt(present)

    def _labels(self, ids: NDArray[Any]) -> list[str | None]:
        return self._handle.get_labels(ids)

    def ids(self) -> NDArray[np.int64]:
        """Every id, in rising order."""
        return self._read_whole(lambda info: (info.rows,), np.int64, self._handle.get_ids)

    def assignments(self) -> NDArray[np.int64]:
        """The list that holds each row, in the order of ``ids()``."""
        return self._read_whole(
            lambda info: (info.rows,),
            np.int64,
            lambda lists: self._handle.get_ids(np.empty_like(lists), lists),
        )

    def centroids(self) -> NDArray[Any]:
        """The centroids of a trained IVF index, [lists, dim]."""
        fill = self._handle.get_centroids
        return self._read_whole(lambda info: (info.lists, info.stored_dim), self._row_dtype, fill)

    def _read_whole(
        self, shape: Callable[[IndexInfo], tuple[int, ...]], dtype: Any, fill: Callable[[Any], None]
    ) -> NDArray[Any]:
        """Reads again if another thread changed the size after the array was allocated."""
        while True:
            info = self.info()
            array = np.empty(shape(info), dtype)
            try:
                fill(array)
                return array
            except ArgumentError:
                if self.info().changes == info.changes:
                    raise

    def save(self, path: Path | BinaryIO) -> None:
        """Replaces the file atomically and durably, or writes to a binary file object."""
        self._handle.save(path if hasattr(path, "write") else _checks.path(path))

    def copy(
        self: _Self,
        device: str | None = None,
        threads: int | None = None,
        *,
        scratch_bytes: int | None = None,
        on_disk: bool | None = None,
        folder: Path | None = None,
    ) -> _Self:
        """An independent, writable copy with the same answers, by default in the same place.

        A subclass keeps its class and its attributes, as under ``copy.copy``.
        """
        placement = Placement.of(
            self._placement.device if device is None else device,
            (self._placement.threads or None) if threads is None else threads,
            (self._placement.scratch_bytes or None) if scratch_bytes is None else scratch_bytes,
        )
        if on_disk is None:
            on_disk = self._disk is not None
        disk = disk_of(on_disk, (self._disk or None) if on_disk and folder is None else folder)
        other = type(self).__new__(type(self))
        Index.__setstate__(other, Index.__getstate__(self) | {"placement": placement, "disk": disk})
        return other

    def info(self) -> IndexInfo:
        """Sizes and settings, all taken at one moment."""
        return IndexInfo(**self._handle.info())

    @property
    def constants(self) -> dict[str, NDArray[Any]]:
        """Copies of the arrays that the metric and the transform use."""
        return {name: array.copy() for name, array in self._handle.constants().items()}

    @property
    def device(self) -> str:
        """``"cpu"`` or ``"cuda:N"``."""
        return self._settings.device

    def __len__(self) -> int:
        return self._handle.rows()

    def __repr__(self) -> str:
        info = self.info()
        return (
            f"<gsearch.Index dim={info.dim} rows={info.rows} kind={info.kind!r} "
            f"metric={info.metric!r} storage={info.storage!r} device={info.device!r}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        own = ("_handle", "_placement", "_disk", "_search_plain", "_settings", "_gpu")
        return {
            "file": _LazyFile(self._handle),
            "placement": (*self._placement,),
            "disk": self._disk,
            "attributes": _attributes.of(self, own),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        file, placement = state["file"], Placement(*state["placement"])
        if isinstance(file, _LazyFile):
            self._hold(file.handle.copy(*placement, state["disk"]), placement, state["disk"])
        else:  # A pickle has been in memory whole, and may be on a machine without the folder.
            self._hold(_core.load(io.BytesIO(file), False, *placement), placement)
        _attributes.restore(self, state["attributes"])


def load(
    path: Path | BinaryIO,
    device: str = "auto",
    mmap: bool = False,
    threads: int | None = None,
    *,
    scratch_bytes: int | None = None,
    on_disk: bool = False,
    folder: Path | None = None,
) -> Index:
    """Opens an index file, or reads one from a binary file object.

    With mmap the rows stay on disk, and the index is read-only; "auto" then means the CPU. With
    on_disk they are copied to working files in folder, and it can be changed. With both, it can be
    changed and only new rows go to folder. Damage raises ``FormatError``: with mmap alone, in the
    first call that reads the damaged part.
    """
    placement = Placement.of(device, threads, scratch_bytes)
    source = path if hasattr(path, "read") else _checks.path(path)
    disk = disk_of(on_disk, folder)
    return Index._around(_core.load(source, bool(mmap), *placement, disk), placement, disk)


def rebuild(
    index: Index,
    kind: str | None = None,
    storage: str | None = None,
    lists: int | None = None,
    *,
    seed: int | None = None,
) -> Index:
    """A new index with the same rows, ids, labels, metric and fitted transform, on the same device.

    kind, storage and seed stay as they are unless given. Without lists, an IVF index chooses their
    number from its size.
    """
    if not isinstance(index, Index):
        raise _checks.wrong_type("index", index, "an Index")
    old = index.info()
    handle = index._handle.rebuild(
        _checks.text(old.kind if kind is None else kind, "kind"),
        _checks.text(old.storage if storage is None else storage, "storage"),
        _checks.count(lists, "lists"),
        _checks.seed(old.seed if seed is None else seed),
        *index._placement,
        index._disk,
    )
    return Index._around(handle, index._placement, index._disk)


def verify(path: Path) -> None:
    """Checks every byte of an index file, and raises ``FormatError`` if it is damaged."""
    _core.verify(_checks.path(path))


def checked_settings(
    dim: int,
    kind: str,
    metric: str,
    storage: str,
    lists: int | None,
    transform: str | None,
    constants: Mapping[str, Array] | None,
    seed: int,
) -> dict[str, Any]:
    """The arguments of ``Index`` that are saved with it, as the binding takes them."""
    return {
        "dim": _checks.integer(dim, "dim"),
        "kind": _checks.text(kind, "kind"),
        "metric": _checks.text(metric, "metric"),
        "storage": _checks.text(storage, "storage"),
        "lists": _checks.count(lists, "lists"),
        "transform": None if transform is None else _checks.text(transform, "transform"),
        "constants": _on_host({} if constants is None else constants),
        "seed": _checks.seed(seed),
    }


def _on_host(constants: Mapping[str, Array]) -> dict[str, NDArray[Any]]:
    if not isinstance(constants, Mapping):
        raise _checks.wrong_type("constants", constants, "a dict of arrays")
    return {
        _checks.text(name, "a constant's name"): _arrays.to_numpy(*_arrays.tensor(value, name))
        for name, value in constants.items()
    }
