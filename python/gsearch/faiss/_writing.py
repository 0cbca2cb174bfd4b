"""Indexes and transforms as the bytes of a FAISS file. ``_layout`` has the plan."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._errors import file_error
from .._index import Index as Engine
from . import _common, _layout
from ._base import Index
from ._binary import IndexBinary, IndexBinaryHNSW, IndexBinaryIDMap2
from ._common import METRIC_INNER_PRODUCT, METRIC_L2
from ._flat import CODES, ScalarQuantizer, StoredIndex
from ._hnsw import HNSW, IndexHNSW
from ._ivf import IndexIVF
from ._spread import gathered
from ._transforms import LinearTransform, NormalizationTransform, PCAMatrix, VectorTransform
from ._wrappers import IndexIDMap, IndexIDMap2, IndexPreTransform

_PIECE_BYTES = 2**20
_NO_ID_MAP = 1  # GS_FAISS_ID_MAP_NONE
_FLAT_CODES = {METRIC_L2: b"IxF2", METRIC_INNER_PRODUCT: b"IxFI"}


class Output:
    """Passes bytes to a function that, like a raw file's ``write``, may take only some."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self.note: bytes | None = None  # for the header at the start of the next piece

    def write(self, piece: bytes) -> None:
        if self.note is not None:
            end = _layout.NOTE_AT + len(self.note)
            piece, self.note = piece[: _layout.NOTE_AT] + self.note + piece[end:], None
        while piece:
            taken = self._write(piece)
            if taken == 0:
                raise file_error(None, "the writer accepted no bytes")
            piece = piece[taken:] if isinstance(taken, int) else b""

    def pack(self, layout: str, *values: object) -> None:
        self.write(struct.pack("<" + layout, *values))

    def vector(self, values: NDArray[Any]) -> None:
        self.pack("q", len(values))
        self.array(values)

    def array(self, values: NDArray[Any]) -> None:
        step = _PIECE_BYTES // values.itemsize
        for first in range(0, len(values), step):
            self.write(values[first : first + step].tobytes())


def put_index(out: Output, index: Index) -> None:
    _put_layer(out, index)
    stored = index._innermost()
    if isinstance(stored, IndexHNSW | IndexBinaryHNSW):
        _put_appendix(out, stored.hnsw, gathered(stored._store.engine))


def _put_appendix(out: Output, graph: HNSW, engine: Engine) -> None:
    lists = (
        [engine.centroids(), engine.assignments().astype(np.int32)] if engine.info().trained else []
    )
    settings = _layout.HNSW_SETTINGS.pack(
        graph.nb_neighbors(1),
        _checks.integer(graph.efSearch, "efSearch", high=_checks.INT_MAX),
        _checks.integer(graph.efConstruction, "efConstruction", high=_checks.INT_MAX),
        len(lists[0]) if lists else 0,
    )
    out.write(settings)
    for values in lists:
        out.array(values.ravel())
    size = len(settings) + sum(values.nbytes for values in lists) + _layout.APPENDIX_END.size
    out.write(_layout.APPENDIX_END.pack(size, _layout.APPENDIX_TAG))


def _put_layer(out: Output, index: Index) -> None:
    if isinstance(index, IndexIDMap):
        ids = index._naming.columns()[1]
        keyed = isinstance(index, IndexIDMap2 | IndexBinaryIDMap2)
        family = b"IB" if isinstance(index._innermost(), IndexBinary) else b"Ix"
        _put_header(out, family + (b"M2" if keyed else b"Mp"), index)
        _put_layer(out, index.index)
        out.vector(ids)
    elif isinstance(index, IndexPreTransform):
        _put_header(out, b"IxPT", index)
        out.pack("i", len(index._chain))
        for transform in index._chain:
            put_transform(out, transform)
        _put_layer(out, index.index)
    elif isinstance(index, IndexBinary):
        _put_header(out, b"IBxF", index)
        out.pack("q", index.ntotal * index.code_size)
        _put_rows(out, index)
    elif isinstance(index, StoredIndex):
        _put_stored(out, index)
    else:
        raise _common.unsupported(f"writing {type(index).__name__}")


def _put_header(out: Output, code: bytes, index: Index) -> None:
    d, rows, trained, metric = index.d, index.ntotal, index.is_trained, index.metric_type
    if code.startswith(b"IB"):
        out.write(code + _layout.BINARY_HEADER.pack(d, d // 8, rows, trained, metric))
        return
    trained |= isinstance(index, StoredIndex)  # It becomes a Flat index.
    out.write(code + _layout.HEADER.pack(d, rows, _layout.NO_NOTE, trained, metric))
    if metric not in _FLAT_CODES:
        out.pack("f", index.metric_arg)


def _put_rows(out: Output, index: Index) -> None:
    step = max(_PIECE_BYTES // (4 * index.d), 1)
    for first in range(0, index.ntotal, step):
        out.write(index._rows(np.arange(first, min(first + step, index.ntotal))).tobytes())


def _note(index: StoredIndex) -> bytes | None:
    """None if the file's own codes tell the index's type."""
    qtype, storage = index._qtype, index._store.engine.storage
    if qtype is None or (qtype != ScalarQuantizer.QT_8bit and storage == CODES[qtype][0]):
        return None
    return _layout.SQ_NOTE.pack(_layout.SQ_TAG, storage.encode(), index.is_trained, qtype)


def _put_stored(out: Output, index: StoredIndex) -> None:
    if isinstance(index, IndexIVF) and index.is_trained:
        index._require_training()
    out.note, engine = _note(index), index._store.engine
    if isinstance(index, IndexIVF) or (index._qtype is not None and engine.storage != "f32"):
        gathered(engine)._handle.export_faiss(
            out,
            nprobe=_checks.integer(index.nprobe, "nprobe") if isinstance(index, IndexIVF) else 0,
            id_map=_NO_ID_MAP,
            ids=index._naming.columns()[1],
            keep_f16=True,
        )
        return
    _put_header(out, _FLAT_CODES.get(index.metric_type, b"IxFl"), index)
    out.pack("q", index.ntotal * index.d)
    _put_rows(out, index)


def put_transform(out: Output, transform: VectorTransform) -> None:
    if isinstance(transform, NormalizationTransform):
        out.pack("4sf", b"VNrm", 2)
    elif not isinstance(transform, LinearTransform):
        raise _common.unsupported(f"writing {type(transform).__name__} as a transform")
    else:
        if isinstance(transform, PCAMatrix):
            pca = transform
            out.pack("4sff?i", b"Pcam", pca.eigen_power, pca.epsilon, pca.random_rotation, 0)
            for field in pca.mean, pca.eigenvalues, pca.PCAMat:
                out.vector(field._values)
        else:
            out.write(b"LTra")
        out.pack("?", transform.have_bias)
        out.vector(transform.A._values)
        out.vector(transform.b._values)
    out.pack("ii?", transform.d_in, transform.d_out, transform.is_trained)
