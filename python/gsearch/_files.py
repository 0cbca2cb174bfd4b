"""Vector files and FAISS files."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _checks, _core
from ._arrays import Array
from ._checks import Path
from ._errors import ArgumentTypeError, OutOfMemoryError, UnsupportedError
from ._index import Index, Placement


@dataclass(frozen=True)
class VectorFile:
    """What a file holds."""

    vectors: NDArray[Any]
    ids: NDArray[np.int64] | None
    labels: list[str | None] | None
    distances: NDArray[np.float32] | None
    """Those of a ground-truth file that has them."""
    format: str
    notes: list[str]
    """How the file was read, such as which columns were taken as what."""


def read_file(
    path: Path,
    *,
    truth: bool = False,
    mmap: bool = False,
    renumber: bool = False,
    **settings: str | int | Sequence[str] | None,
) -> VectorFile:
    """Reads any file that the gsearch command takes, or Parquet or Arrow, with ids and labels.

    With truth, the file holds each query's neighbours. With mmap the arrays may be read-only: a
    binary file is mapped, not copied, so it must not be overwritten while they live. renumber
    leaves out the file's ids. The settings are the command's flags: ``format``, ``dataset``,
    ``delimiter``, ``decimal``, ``header``, ``skip_rows``, ``id_column``, ``label_column``,
    ``vector_column``, ``columns``, ``dim`` and ``max_rows``.
    """
    if find_spec("._formats", __package__) is None:
        raise UnsupportedError(
            "this package was built without the file readers, which need zlib, libcsv and "
            "jansson: install their development packages, and then gsearch again"
        )
    from . import _formats, _tables  # Here, because they load HDF5.

    flags, known = {}, [flag.replace("-", "_") for flag in _formats.FLAGS]
    for name, value in settings.items():
        if name not in known:
            raise ArgumentTypeError(f"unknown setting {name!r}, expected one of {known}")
        if name == "columns" and isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        if value is not None:
            spelled = ("no", "yes")[value] if isinstance(value, bool) else str(value)
            flags[name.replace("_", "-")] = _checks.text(spelled, name)
    file = _checks.path(path)
    format = flags.get("format", "").lower() or _tables.format_of(file)
    if format is not None and format in _tables.FORMATS:
        vectors, ids, labels, notes = _tables.read(file, format, flags, bool(truth), bool(renumber))
        vectors = np.require(vectors, requirements=None if mmap else "W")
        return VectorFile(vectors, ids, labels, None, format, notes)
    vectors, ids, labels, distances, format, notes = _formats.read_file(
        file, flags, bool(truth), bool(renumber)
    )
    if not mmap:
        vectors, ids, distances = _copy(vectors), _copy(ids), _copy(distances)
    return VectorFile(vectors, ids, labels, distances, format, notes)


def read_vectors(path: Path, **settings: Any) -> NDArray[Any]:
    """Just the rows of ``read_file``: an array [n, dim] in the file's own dtype."""
    return read_file(path, **settings).vectors


def write_vectors(path: Path, x: Array, format: str | None = None) -> None:
    """Writes x [n, dim] in a binary format, by default the extension's. It is atomic.

    The formats are ``fvecs``, ``ivecs``, ``bvecs``, ``fbin``, ``u8bin``, ``i8bin``, ``ibin`` and
    ``npy``. A value that the format cannot hold is an error.
    """
    _core.write_vectors(
        _arrays.to_numpy(*_arrays.tensor(x, "vectors")),
        _checks.path(path),
        None if format is None else _checks.text(format, "format"),
    )


def import_faiss(
    path: Path,
    device: str = "auto",
    threads: int | None = None,
    *,
    metric: str | None = None,
    storage: str | None = None,
    renumber: bool = False,
    scratch_bytes: int | None = None,
) -> Index:
    """Opens a FAISS Flat, IVF or HNSW Flat file, binary or not, with its ids and any lists.

    metric and storage replace the file's own: say ``"cosine"`` if its inner product meant that.
    With renumber the ids are 0 to n - 1 in the file's order, for a file whose own ids repeat or are
    negative.
    """
    placement = Placement.of(device, threads, scratch_bytes)
    handle, *_ = _core.import_faiss(
        _checks.path(path),
        None if metric is None else _checks.text(metric, "metric"),
        None if storage is None else _checks.text(storage, "storage"),
        io.BytesIO() if renumber else None,
        *placement,
    )
    return Index._around(handle, placement)


def export_faiss(
    index: Index, path: Path, nprobe: int | None = None, *, drop_labels: bool = False
) -> None:
    """Writes a file that ``faiss.read_index`` opens, with nprobe as an IVF index's default.

    Such a file cannot hold labels, so an index that has some needs drop_labels.
    """
    if not isinstance(index, Index):
        raise _checks.wrong_type("index", index, "an Index")
    labelled = index.info().labels
    if labelled and not drop_labels:
        raise UnsupportedError(
            f"a FAISS file cannot hold the labels of {labelled} rows: keep "
            "index.labels(index.ids()) yourself, and give drop_labels=True"
        )
    index._handle.export_faiss(
        _checks.path(path), _checks.count(nprobe, "nprobe"), id_map=0, ids=None, keep_f16=False
    )


def _copy(array: NDArray[Any] | None) -> Any:
    try:
        return None if array is None else np.array(array)
    except MemoryError as error:
        raise OutOfMemoryError(f"{error}; mmap=True reads a file in place") from None
