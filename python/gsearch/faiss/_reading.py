"""Indexes and transforms from the bytes of a FAISS file. ``_layout`` has the plan."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._errors import ArgumentError, Error, FormatError, LimitError, UnsupportedError
from .._index import Index as Engine
from .._index import Placement, disk_of, rebuild
from . import _common, _layout
from ._base import Index
from ._binary import (
    IndexBinary,
    IndexBinaryFlat,
    IndexBinaryHNSW,
    IndexBinaryIDMap,
    IndexBinaryIDMap2,
)
from ._common import METRIC_INNER_PRODUCT, METRIC_L2
from ._flat import IndexFlat, IndexScalarQuantizer, ScalarQuantizer, StoredIndex, flat_index
from ._hnsw import HNSW, IndexHNSWFlat
from ._ivf import IndexIVF, IndexIVFFlat, IndexIVFScalarQuantizer
from ._numbering import Int64s
from ._transforms import LinearTransform, NormalizationTransform, PCAMatrix, VectorTransform
from ._vectors import Vector
from ._wrappers import IndexIDMap, IndexIDMap2, IndexPreTransform, layers

_Item = TypeVar("_Item")
_MOST_NESTING = 8
_BATCH_BYTES = 16 << 20
_FLAT_CODES = b"IxF2", b"IxFI", b"IxFl"
_QTYPES = {
    "f32": None,
    "u8": ScalarQuantizer.QT_8bit,
    "f16": ScalarQuantizer.QT_fp16,
    "bf16": ScalarQuantizer.QT_bf16,
}
_ID_MAPS: dict[bytes, type[IndexIDMap]] = {
    b"IxMp": IndexIDMap,
    b"IxM2": IndexIDMap2,
    b"IBMp": IndexBinaryIDMap,
    b"IBM2": IndexBinaryIDMap2,
}


class Header(NamedTuple):
    d: int
    rows: int
    note: bytes
    trained: bool
    metric: int


class Input:
    """A place in a file's bytes. Nothing is read at or past ``end``."""

    def __init__(self, name: str, content: NDArray[np.uint8], on_disk: bool = False) -> None:
        self.name, self.content, self.at, self.end = name, content, 0, len(content)
        self.on_disk = on_disk  # Where the index is to keep its rows.
        self.appendix: Input | None = None  # Until it has been read.
        self._headers = 0

    def error(self, cause: str, kind: type[Error] = FormatError) -> Error:
        return kind(f"{self.name}: byte {self.at}: {cause}")

    def array(self, dtype: Any, count: int) -> NDArray[Any]:
        size = count * np.dtype(dtype).itemsize
        if not 0 <= size <= self.end - self.at:
            left = self.end - self.at
            raise self.error(
                f"the file is cut short or damaged: expected {size} bytes, but {left} remain"
            )
        self.at += size
        values: NDArray[Any] = self.content[self.at - size : self.at].view(dtype)
        return values

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.array(np.uint8, struct.calcsize(layout)).data)

    def vector(self, dtype: Any, count: int | None = None) -> NDArray[Any]:
        (stated,) = self.unpack("<q")
        if count not in (None, stated):
            raise self.error(f"got a count of {stated}, expected {count}")
        return self.array(dtype, stated)

    def next_code(self) -> bytes:
        return self.content[self.at : self.end][:4].tobytes()

    def header(self) -> Header:
        """Reads an index's code and its header."""
        self._headers += 1
        if self._headers > 2 * _MOST_NESTING:  # Some are read twice.
            raise self.error(f"indexes nest more than {_MOST_NESTING} deep", LimitError)
        if self.unpack("4s")[0].startswith(b"IB"):
            d, _, rows, trained, metric = self.unpack(_layout.BINARY_HEADER.format)
            return Header(d, rows, _layout.NO_NOTE, trained, metric)
        d, rows, note, trained, metric = self.unpack(_layout.HEADER.format)
        if metric not in (METRIC_L2, METRIC_INNER_PRODUCT):
            self.unpack("<f")
        return Header(d, rows, note, trained, metric)

    def next_header(self) -> Header:
        at, header = self.at, self.header()
        self.at = at
        return header

    def cut_off_appendix(self) -> None:
        ending = self.content[-_layout.APPENDIX_END.size :].tobytes()
        if len(ending) < _layout.APPENDIX_END.size or not ending.endswith(_layout.APPENDIX_TAG):
            return
        size, _ = _layout.APPENDIX_END.unpack(ending)
        if not len(ending) <= size <= self.end:
            raise self.error(f"the file is damaged: it cannot hold HNSW lists of {size} bytes")
        self.appendix = Input(self.name, self.content[: -len(ending)])
        self.appendix.at = self.end = self.end - size

    def expect_end(self) -> None:
        if self.at != self.end:
            raise self.error(f"expected the end of the file, but {self.end - self.at} bytes remain")


def whole(file: Input, take: Callable[[Input], _Item]) -> _Item:
    file.cut_off_appendix()
    try:
        item = take(file)
    except Error as error:
        # A constructor has refused the file's values. An error of the system's names its own place.
        if not (error.args[-1].startswith(file.name) or isinstance(error, OSError)):
            raise file.error(str(error), type(error)) from None
        raise
    file.expect_end()
    if file.appendix is not None:
        raise file.error("got the lists of an HNSW index after something that is no Flat index")
    return item


def take_index(file: Input) -> Index:
    code = file.next_code()
    if code.startswith(b"IB"):
        raise file.error("this is a binary index: use read_index_binary", ArgumentError)
    if code in _ID_MAPS:
        return _take_id_map(file, take_index)
    if code == b"IxPT":
        file.header()
        chain = [take_transform(file) for _ in range(file.unpack("<i")[0])]
        index = IndexPreTransform(take_index(file))
        for transform in reversed(chain):
            index.prepend_transform(transform)
        return index
    if code == b"IHNf":
        file.header()
        return _as_hnsw(file, _take_graph(file), _take_stored(file))
    return _take_stored(file)


def take_binary_index(file: Input) -> IndexBinary:
    code = file.next_code()
    if code in (b"IBMp", b"IBM2"):
        return cast(IndexBinary, _take_id_map(file, take_binary_index))
    graph = None
    if code == b"IBHf":
        file.header()
        graph, code = _take_graph(file), file.next_code()
    if code != b"IBxF":
        cause = f"FAISS index type {code!r} is not supported as a binary index, only Flat and HNSW"
        raise file.error(cause, UnsupportedError)
    d, rows, *_ = file.header()
    index: IndexBinary = IndexBinaryFlat(d)
    if graph is not None or file.appendix is not None:
        index = IndexBinaryHNSW(d)
        index.hnsw = graph or index.hnsw
    _fill(file, index, file.vector(np.uint8, rows * (d // 8)).reshape(rows, d // 8))
    return index


def _fill(file: Input, index: Index, rows: NDArray[Any]) -> None:
    """Gives an empty index rows that lie in the file, and an HNSW index what the appendix holds."""
    store, lists = index._store, None
    assert isinstance(store.engine, Engine)
    engine = store.engine.copy(on_disk=file.on_disk)
    if file.appendix is not None and isinstance(index, IndexHNSWFlat | IndexBinaryHNSW):
        appendix, file.appendix = file.appendix, None
        *settings, count = appendix.unpack(_layout.HNSW_SETTINGS.format)
        index.hnsw = _graph(*settings)
        if count:
            centroids = appendix.array(rows.dtype, count * rows.shape[1])
            engine.set_centroids(centroids.reshape(count, -1).copy())
            lists, store.lists_serve_until = appendix.array(np.int32, len(rows)), 2 * len(rows) + 1
        appendix.expect_end()
    _add_in_batches(engine, rows, lists)
    store.hold(engine)


def _add_in_batches(engine: Engine, rows: NDArray[Any], lists: NDArray[np.int32] | None) -> None:
    """The rows are copied a batch at a time, since nothing in a file is aligned."""
    # Lists that are filled one after another are written only once. But that reads the file out of
    # order, which is slow if it is larger than memory.
    order = np.arange(len(rows))
    if lists is not None and not engine._settings.on_disk:
        order = lists.argsort(kind="stable")
    step = max(_BATCH_BYTES // (rows.itemsize * rows.shape[1]), 1)
    for first in range(0, len(rows), step):
        ids = order[first : first + step]
        batch, homes = (
            rows.view(np.uint8)[ids].view(rows.dtype),
            None if lists is None else lists[ids],
        )
        try:
            engine._handle.add(batch, ids, None, np.empty_like(ids), False, 0, homes)
        except Error as error:
            if error.row is not None:
                error._renumber(int(ids[error.row]))
            raise


def _take_id_map(file: Input, take: Callable[[Input], Index]) -> Index:
    """The ids come last. The wrapper's own header may be wrong, as OpenSearch's are, so the header
    of the index inside tells where they start."""
    kind = _ID_MAPS[file.next_code()]
    file.header()
    rows, end = file.next_header().rows, file.end
    file.end = min(max(end - 8 - 8 * rows, file.at), end)
    inner = take(file)
    file.end = end
    if any(isinstance(layer, IndexIDMap) for layer in layers(inner)):
        raise file.error("an id map inside another is not supported", UnsupportedError)
    ids, places = file.vector(np.int64, inner.ntotal), inner._naming.columns()[1]
    if ((places < 0) | (places >= len(ids))).any():
        raise file.error(f"a list has an id that is no place in the id map of {len(ids)}")
    store, centroids_version = inner._store, inner._store.centroids_version
    store.hold(store.engine, ids[places])
    store.centroids_version = centroids_version
    wrapper = kind.__new__(kind)
    wrapper._wrap(inner)
    wrapper._take_ids()
    return wrapper


def _take_graph(file: Input) -> HNSW:
    """Keeps the graph's settings, and steps over its links."""
    file.vector(np.float64)
    links_below = file.vector(np.int32)
    for dtype in np.int32, np.int64, np.int32:
        file.vector(dtype)
    _, _, building, searching, _ = file.unpack("<5i")
    return _graph(int(links_below[1]) // 2 if len(links_below) > 1 else 32, searching, building)


def _graph(links: int, searching: int, building: int) -> HNSW:
    graph = HNSW(links)
    graph.efSearch, graph.efConstruction = searching, building
    return graph


def _as_hnsw(file: Input, graph: HNSW, rows: StoredIndex) -> StoredIndex:
    if not isinstance(rows, IndexFlat):
        raise file.error(f"got an {type(rows).__name__} for the rows of an HNSW Flat index")
    index = IndexHNSWFlat(rows.d, 1, rows.metric_type)
    index.hnsw = graph
    if rows.ntotal:
        assert isinstance(rows._store.engine, Engine)
        index._store.hold(rebuild(rows._store.engine, "ivf"))
    return index


def _take_stored(file: Input) -> StoredIndex:
    """Reads an index that holds rows, which reaches to ``file.end``."""
    code = file.next_code()
    index: StoredIndex
    if code == b"IxFl" or (code in _FLAT_CODES and file.appendix is not None):
        d, rows, _, _, metric = file.header()
        index = flat_index(d, metric) if file.appendix is None else IndexHNSWFlat(d, 1, metric)
        _fill(file, index, file.vector(np.float32, rows * d).reshape(rows, d))
        return index
    if code not in (*_FLAT_CODES, b"IxSQ", b"IwFl", b"IwSq", b"IwSQ"):
        return _import(file, None, None)
    _, _, note, trained, _ = file.next_header()
    storage = qtype = None
    if note.startswith(_layout.SQ_TAG):
        _, name, trained, qtype = _layout.SQ_NOTE.unpack(note)
        storage = name.rstrip(b"\0").decode(errors="replace")
    index = _import(file, storage, qtype)
    if index._qtype == ScalarQuantizer.QT_8bit:
        index.is_trained = trained
    return index


def _import(file: Input, storage: str | None, qtype: int | None) -> StoredIndex:
    """With no storage, the file's codes tell both that and the code type."""
    placement, file_ids = Placement.of("cpu", _common.threads, None), io.BytesIO()
    disk = disk_of(file.on_disk, None)
    try:
        content = file.content[file.at : file.end]
        handle, nprobe, codes = _core.import_faiss(
            content, None, storage, file_ids, *placement, disk
        )
    except Error as error:  # The library knows neither the file's name nor where this part starts.
        cause = _common.with_advice(error.args[-1].removeprefix("data"))
        cause = re.sub(r"(?<=^: byte )\d+", lambda byte: str(int(byte[0]) + file.at), cause)
        error._reword(file.name + (cause if cause.startswith(":") else f": {cause}"))
        raise
    file.at = file.end
    ids = np.frombuffer(file_ids.getbuffer(), np.int64)
    qtype = _QTYPES[codes] if storage is None else qtype
    index = _around(Engine._around(handle, placement, disk), ids, qtype)
    if isinstance(index, IndexIVF):
        index.nprobe = nprobe
    return index


def _around(engine: Engine, ids: Int64s, qtype: int | None) -> StoredIndex:
    info = engine.info()
    if info.metric not in ("l2", "ip"):
        raise _common.unsupported(f"the metric {info.metric} in this place")
    d, metric = info.dim, _common.metric_number(info.metric)
    flat = flat_index(d, metric)
    if info.kind == "flat":
        index = flat if qtype is None else IndexScalarQuantizer(d, qtype, metric)
        index._store.hold(engine)
        return index
    if info.trained:
        flat.add(engine.centroids())
    lists = info.lists if info.trained else info.lists_wanted
    ivf = (
        IndexIVFFlat(flat, d, lists, metric)
        if qtype is None
        else IndexIVFScalarQuantizer(flat, d, lists, qtype, metric)
    )
    ivf._store.hold(engine, ids)
    if info.trained:  # Setting the centroids again could move rows out of the file's lists.
        ivf._store.centroids_version = flat._store.version
    return ivf


def take_transform(file: Input) -> VectorTransform:
    (code,) = file.unpack("4s")
    transform: VectorTransform
    if code == b"VNrm":
        transform = NormalizationTransform(1, *file.unpack("<f"))
    elif code in (b"Pcam", b"PcAm", b"LTra", b"rrot"):
        linear = LinearTransform(1, 1) if code in (b"LTra", b"rrot") else _take_pca(file, code)
        (linear.have_bias,) = file.unpack("?")
        linear.A, linear.b = Vector(file.vector(np.float32)), Vector(file.vector(np.float32))
        transform = linear
    else:
        cause = f"FAISS transform {code!r} is not supported, only PCA, a matrix and L2norm"
        raise file.error(cause, UnsupportedError)
    transform.d_in, transform.d_out, transform.is_trained = file.unpack("<ii?")
    keeps_width = code != b"VNrm" or transform.d_in == transform.d_out
    if min(transform.d_in, transform.d_out) < 1 or not keeps_width:
        raise file.error(f"got a transform from {transform.d_in} to {transform.d_out} dimensions")
    if isinstance(transform, LinearTransform) and transform.is_trained:
        transform.set_is_orthonormal()
    return transform


def _take_pca(file: Input, code: bytes) -> PCAMatrix:
    pca = PCAMatrix(1, 1, *file.unpack("<f"))
    if code == b"Pcam":  # The older code has no epsilon.
        (pca.epsilon,) = file.unpack("<f")
    pca.random_rotation, _ = file.unpack("<?i")
    pca.mean, pca.eigenvalues, pca.PCAMat = (Vector(file.vector(np.float32)) for _ in range(3))
    return pca
