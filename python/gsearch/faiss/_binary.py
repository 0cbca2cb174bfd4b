"""Indexes of bit vectors, packed 8 to a byte, under the Hamming distance."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._errors import ArgumentError, ArgumentTypeError
from .._index import Index as Engine
from . import _common
from ._base import Effort, Floats, Index
from ._common import METRIC_L2
from ._flat import StoredIndex
from ._hnsw import HNSW
from ._selectors import SearchParameters
from ._wrappers import IndexIDMap


class IndexBinary(Index):
    """The base of the binary types. ``d`` counts bits, rows are uint8 and distances are int32."""

    _converts = True

    @property
    def code_size(self) -> int:
        """The bytes in a row."""
        return self.d // 8


class StoredBits(IndexBinary, StoredIndex):
    """A binary index that is not a wrapper."""

    def _create_binary(self, d: int, kind: str) -> None:
        if _checks.integer(d, "d") % 8:
            raise ArgumentError(f"d: got {d} bits, expected a multiple of 8")
        self._hold(Engine(d, kind, "hamming", "bit", device="cpu", threads=_common.threads))
        self._metric = METRIC_L2  # As FAISS reports it.

    def _build(self) -> str:
        return f"rows of {self.d} bits"

    def _to_engine(self, x: Any) -> NDArray[Any]:
        rows = _common.matrix(x, self.code_size)
        if rows.dtype != np.uint8:
            raise ArgumentTypeError(f"x: got {rows.dtype} values, expected bits packed in uint8")
        return rows

    def _distances(self, distances: Floats) -> Any:
        return np.minimum(distances, self.d).astype(np.int32)  # A missing hit's is infinite.

    def _worst(self) -> Any:
        return np.iinfo(np.int32).max


class IndexBinaryFlat(StoredBits):
    """Exact search. A row's id is its position."""

    def __init__(self, d: int) -> None:
        self._create_binary(d, "flat")


class IndexBinaryHNSW(StoredBits):
    """Approximate search, at a recall that ``hnsw.efSearch`` raises. There is no graph."""

    hnsw = HNSW()

    def __init__(self, d: int, M: int = 32) -> None:
        self.hnsw = HNSW(M)
        self._create_binary(d, "ivf")

    def _effort(self, params: SearchParameters | None) -> Effort:
        return self.hnsw._effort(params)


class IndexBinaryIDMap(IndexBinary, IndexIDMap):
    """Gives the rows of an empty binary index the caller's ids."""

    def __init__(self, index: IndexBinary) -> None:
        if not isinstance(index, IndexBinary):
            raise _checks.wrong_type("index", index, "a binary index")
        super().__init__(index)


class IndexBinaryIDMap2(IndexBinaryIDMap):
    """To ``IndexBinaryIDMap`` as ``IndexIDMap2`` is to ``IndexIDMap``."""

    _keeps_lookup = True


def index_binary_factory(d: int, description: str) -> IndexBinary:
    """Makes an index from ``BFlat`` or ``BHNSW<n>``, alone or after ``IDMap`` or ``IDMap2``."""
    found = re.fullmatch(
        r"(IDMap2?,)?(?:BFlat|BHNSW([0-9]{1,9}))", _checks.text(description, "description")
    )
    if not found:
        raise _common.unsupported(
            f"the binary index description {description!r}; it has BFlat and BHNSW<n>"
        )
    index = IndexBinaryHNSW(d, int(found[2])) if found[2] else IndexBinaryFlat(d)
    if not found[1]:
        return index
    return IndexBinaryIDMap(index) if found[1] == "IDMap," else IndexBinaryIDMap2(index)
