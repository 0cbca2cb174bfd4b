"""Indexes that search every row, and the wrappers that give rows their own ids."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._errors import ArgumentError, NotFoundError
from .._index import Index as Engine
from . import _common
from ._base import Floats, Index
from ._common import METRIC_INNER_PRODUCT, METRIC_L2, Fields
from ._numbering import Int64s, Numbering
from ._selectors import SearchParameters
from ._store import Store


class _ScalarQuantizerType(type):
    def __getattr__(cls, name: str) -> Any:
        raise _common.unsupported_name(f"ScalarQuantizer.{name}")


class ScalarQuantizer(metaclass=_ScalarQuantizerType):
    """The one code type that is supported."""

    QT_fp16 = 4


class StoredIndex(Index):
    """An index that holds its rows, and is not a wrapper."""

    @property
    def code_size(self) -> int:
        """Bytes in a stored row."""
        return self.d * (2 if self._store.engine.storage == "f16" else 4)

    def _create(self, d: int, metric: int, storage: str, lists: int | None = None) -> None:
        engine = Engine(
            d,
            "flat" if lists is None else "ivf",
            _common.metric_name(metric),
            storage,
            lists,
            device="cpu",
            threads=_common.threads,
        )
        self._store, self._metric = Store(engine), int(metric)


class IndexFlat(StoredIndex):
    """Exact search. A row's id is its position, so removing one renumbers those after it."""

    def __init__(self, d: int, metric: int = METRIC_L2) -> None:
        self._create(d, metric, "f32")


class IndexFlatL2(IndexFlat):
    """Exact search by squared Euclidean distance."""

    def __init__(self, d: int) -> None:
        super().__init__(d, METRIC_L2)


class IndexFlatIP(IndexFlat):
    """Exact search by inner product."""

    def __init__(self, d: int) -> None:
        super().__init__(d, METRIC_INNER_PRODUCT)


class IndexScalarQuantizer(StoredIndex):
    """A Flat index with its rows in half precision."""

    def __init__(self, d: int, qtype: int, metric: int = METRIC_L2) -> None:
        self._create(d, metric, storage_for(qtype))


def storage_for(qtype: int) -> str:
    if qtype != ScalarQuantizer.QT_fp16:
        raise _common.unsupported(f"scalar quantizer type {qtype}, only QT_fp16")
    return "f16"


class Int64Vector(Fields):
    """The ids of an ``IndexIDMap``, to be read with ``vector_to_array``, ``at`` and ``size``."""

    def __init__(self, ids: Numbering) -> None:
        self._ids = ids

    def size(self) -> int:
        """The number of ids."""
        return self._ids.size

    def at(self, position: int) -> int:
        """The id of the row at this position."""
        row = _checks.integer(position, "position", low=0)
        if row >= self._ids.size:
            raise NotFoundError(f"position {row} is past the {self._ids.size} rows")
        return int(self._ids.at(np.array([row]))[0])


class IndexIDMap(Index):
    """Gives the rows of an empty index the caller's ids."""

    own_fields = False
    _ids: Numbering

    def __init__(self, index: Index) -> None:
        if isinstance(index, IndexIDMap):
            raise _common.unsupported("an IndexIDMap around another IndexIDMap")
        if not isinstance(index, StoredIndex):
            raise _checks.wrong_type("index", index, "an index")
        if index.ntotal:
            raise ArgumentError(f"index must be empty on input, but has {index.ntotal} rows")
        self._index, self._store, self._metric = index, index._store, index._metric
        self._ids = Numbering()

    @property
    def index(self) -> Index:
        """The index inside, whose ids are positions."""
        return self._index

    @property
    def id_map(self) -> Int64Vector:
        """The id of the row at each position."""
        return Int64Vector(self._ids)

    @property
    def is_trained(self) -> bool:
        return self._index.is_trained

    def train(self, x: Any) -> None:
        self._index.train(x)

    def add(self, x: Any) -> None:
        """Always an error: use ``add_with_ids``."""
        raise ArgumentError("add does not make sense with IndexIDMap, use add_with_ids")

    def reconstruct_batch(self, key: Any, x: Floats | None = None) -> Floats:
        if not isinstance(self, IndexIDMap2):
            raise _common.unsupported("reconstruct on IndexIDMap, and nor does FAISS: use IDMap2")
        return super().reconstruct_batch(key, x)

    def _build(self) -> str:
        return f"an id map around {self._index._build()}"

    def _record_addition(self, ids: Int64s) -> None:
        super()._record_addition(ids)
        self._number_inner_rows()

    def _record_removal(self, removed: NDArray[np.bool_]) -> None:
        super()._record_removal(removed)
        self._number_inner_rows()

    def _number_inner_rows(self) -> None:
        if self._index._ids is not None:
            self._index._ids = Numbering(self.ntotal)

    def _numbering(self) -> Numbering:
        ids = self._ids
        if ids.size != self._store.serials.size:
            raise ArgumentError(
                f"the index inside has {self.ntotal} rows for {ids.size} ids: "
                "change it only through its IndexIDMap"
            )
        return ids

    def _require_training(self) -> None:
        self._numbering()
        self._index._require_training()

    def _nprobe(self, params: SearchParameters | None) -> int | None:
        self._numbering()
        return self._index._nprobe(params)


class IndexIDMap2(IndexIDMap):
    """An ``IndexIDMap`` that can also ``reconstruct`` a row from its id."""
