"""Indexes around another index, with which they share one store."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._errors import ArgumentError
from . import _common
from ._base import Effort, Floats, Index
from ._common import Fields
from ._numbering import Int64s
from ._selectors import SearchParameters
from ._store import Ids, Naming, Positions
from ._transforms import VectorTransform
from ._vectors import Vector


class Wrapper(Index):
    """Leaves everything to the index inside."""

    own_fields = False

    def _wrap(self, index: Index) -> None:
        if not isinstance(index, Index):
            raise _checks.wrong_type("index", index, "an index")
        self._index, self._store, self._metric = index, index._store, index._metric
        self._converts = index._converts

    @property
    def index(self) -> Index:
        """The index inside."""
        return self._index

    @property
    def d(self) -> int:
        return self._index.d

    @property
    def is_trained(self) -> bool:
        return self._index.is_trained

    def train(self, x: Any) -> None:
        self._index.train(x)

    def _innermost(self) -> Index:
        return self._index._innermost()

    def _to_engine(self, x: Any) -> NDArray[Any]:
        return self._index._to_engine(x)

    def _from_engine(self, rows: NDArray[Any]) -> NDArray[Any]:
        return self._index._from_engine(rows)

    def _distances(self, distances: Floats) -> Any:
        return self._index._distances(distances)

    def _worst(self) -> Any:
        return self._index._worst()

    def _require_training(self) -> None:
        self._index._require_training()

    def _effort(self, params: SearchParameters | None) -> Effort:
        return self._index._effort(params)


class IdVector(Vector):
    """The ids of an ``IndexIDMap``, as they are at each moment."""

    def __init__(self, ids: Ids) -> None:
        self._ids = ids

    def _array(self) -> Int64s:
        return self._ids.columns()[1]

    def size(self) -> int:
        return self._ids.store.size

    def at(self, position: int) -> int:
        serials = self._ids.store.serials.at(np.array([self._checked(position)]))
        return self._ids.of(serials).item()


class IndexIDMap(Wrapper):
    """Gives the rows of an empty index the caller's ids. The index inside has positions."""

    _naming: Ids
    _keeps_lookup = False

    def __init__(self, index: Index) -> None:
        self._wrap(index)
        if any(isinstance(layer, IndexIDMap) for layer in layers(index)):
            raise _common.unsupported("an IndexIDMap around another IndexIDMap")
        if index.ntotal:
            raise ArgumentError(f"index must be empty on input, but has {index.ntotal} rows")
        self._store.clear()
        self._take_ids()

    def _take_ids(self) -> None:
        self._naming, self._innermost()._naming = Ids(self._store), Positions(self._store)
        self._store.keeps_positions = True
        self._store.keeps_lookup |= self._keeps_lookup
        self._store.prepare_lookups()

    @property
    def id_map(self) -> IdVector:
        """The id of the row at each position."""
        return IdVector(self._naming)

    def add(self, x: Any) -> None:
        """Always an error: use ``add_with_ids``."""
        raise ArgumentError("add does not make sense with IndexIDMap, use add_with_ids")

    def _build(self) -> str:
        return f"an id map around {self._index._build()}"


class IndexIDMap2(IndexIDMap):
    """An ``IndexIDMap`` that sorts its ids as they are added, and not at the first look-up."""

    _keeps_lookup = True


class Chain(Fields):
    """The transforms of an ``IndexPreTransform``, the first to be applied first."""

    def __init__(self, transforms: list[VectorTransform]) -> None:
        self._transforms = transforms

    def size(self) -> int:
        """The number of transforms."""
        return len(self._transforms)

    def at(self, position: int) -> VectorTransform:
        """One of them."""
        return self._transforms[_checks.integer(position, "position", 0, self.size() - 1)]


class IndexPreTransform(Wrapper):
    """Transforms rows and queries for another index. It takes ``([transform,] index)``."""

    def __init__(self, *arguments: Any) -> None:
        if len(arguments) not in (1, 2):
            raise _common.ShapeError(f"got {len(arguments)} arguments, expected [transform,] index")
        self._wrap(arguments[-1])
        self._converts = True
        self._chain: list[VectorTransform] = []
        for transform in arguments[:-1]:
            self.prepend_transform(transform)

    @property
    def _naming(self) -> Naming:  # type: ignore[override]  # An id map around this replaces it.
        return self._index._naming

    @property
    def chain(self) -> Chain:
        """The transforms."""
        return Chain(self._chain)

    @property
    def d(self) -> int:
        return self._chain[0].d_in if self._chain else self._index.d

    @property
    def is_trained(self) -> bool:
        return self._index.is_trained and all(step.is_trained for step in self._chain)

    def prepend_transform(self, ltrans: VectorTransform) -> None:
        """Puts a transform before the others."""
        if not isinstance(ltrans, VectorTransform):
            raise _checks.wrong_type("ltrans", ltrans, "a VectorTransform")
        if ltrans.d_out != self.d:
            raise ArgumentError(f"the transform gives d={ltrans.d_out}, expected {self.d}")
        self._chain.insert(0, ltrans)

    def train(self, x: Any) -> None:
        """Trains each transform, and then the index, that is not trained yet."""
        rows = _common.matrix(x, self.d)
        for step in self._chain:
            if not step.is_trained:
                step.train(rows)
            if self.is_trained:
                return
            rows = step.apply(rows)
        self._index.train(rows)

    def add(self, x: Any) -> None:
        self._index.add(self._transformed(x))

    def _transformed(self, x: Any) -> NDArray[Any]:
        rows = _common.matrix(x, self.d)
        for step in self._chain:
            rows = step.apply(rows)
        return rows

    def _to_engine(self, x: Any) -> NDArray[Any]:
        return self._index._to_engine(self._transformed(x))

    def _from_engine(self, rows: NDArray[Any]) -> NDArray[Any]:
        rows = self._index._from_engine(rows)
        for step in reversed(self._chain):
            rows = step.reverse_transform(rows)
        return rows

    def _build(self) -> str:
        return ", then ".join([*(step._build() for step in self._chain), self._index._build()])


def layers(index: Index) -> list[Index]:
    """The index, and each that is inside it."""
    if not isinstance(index, Index):
        raise _checks.wrong_type("index", index, "an index")
    return [index, *layers(index._index)] if isinstance(index, Wrapper) else [index]
