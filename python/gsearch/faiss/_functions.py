"""FAISS's free functions."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from . import _common
from ._base import Floats, Index
from ._common import METRIC_L2
from ._flat import (
    IndexFlat,
    IndexIDMap,
    IndexIDMap2,
    IndexScalarQuantizer,
    Int64Vector,
    ScalarQuantizer,
)
from ._ivf import IndexIVFFlat, IndexIVFScalarQuantizer
from ._numbering import Int64s

_ID_MAPS = {"IDMap": IndexIDMap, "IDMap2": IndexIDMap2}
_IVF = re.compile(r"IVF([0-9]{1,18})([kM]?)(?:\(Flat\))?")
_SUFFIXES = {"": 1, "k": 2**10, "M": 2**20}


def index_factory(d: int, description: str, metric: int = METRIC_L2) -> Index:
    """Makes an index from ``[IDMap,|IDMap2,][IVF<n>,]Flat`` or the same with ``SQfp16``."""
    parts = _checks.text(description, "description").split(",")
    wrapper = None
    if len(parts) > 1 and parts[0] in _ID_MAPS:
        wrapper = _ID_MAPS[parts.pop(0)]
    elif len(parts) > 1 and parts[-1] in _ID_MAPS:
        wrapper = _ID_MAPS[parts.pop()]
    ivf = _IVF.fullmatch(parts[0]) if len(parts) > 1 else None
    if ivf:
        parts.pop(0)
    if parts not in (["Flat"], ["SQfp16"]):
        unknown = [part for part in parts if part not in ("Flat", "SQfp16")] or parts
        raise _common.unsupported(
            f"{','.join(unknown)!r} in the index description {description!r}; it has Flat and "
            "SQfp16, alone or after IVF<n>, with or without IDMap or IDMap2"
        )

    half = ScalarQuantizer.QT_fp16 if parts == ["SQfp16"] else None
    index: Index
    if ivf:
        quantizer, nlist = IndexFlat(d, metric), int(ivf[1]) * _SUFFIXES[ivf[2]]
        if half is None:
            index = IndexIVFFlat(quantizer, d, nlist, metric)
        else:
            index = IndexIVFScalarQuantizer(quantizer, d, nlist, half, metric)
    else:
        index = IndexFlat(d, metric) if half is None else IndexScalarQuantizer(d, half, metric)
    return wrapper(index) if wrapper else index


def knn(
    xq: Any, xb: Any, k: int, metric: int = METRIC_L2, metric_arg: float = 0.0
) -> tuple[Floats, Int64s]:
    """The exact k nearest rows of xb to each row of xq, as ``(D, I)``."""
    rows = _common.matrix(xb)
    index = IndexFlat(rows.shape[1], metric)
    index.add(rows)
    return index.search(xq, k)


def normalize_L2(x: Floats) -> None:
    """Scales each row of a float32 matrix to unit length, in place. Zero rows stay zero."""
    if not isinstance(x, np.ndarray) or x.dtype != np.float32 or not x.flags.writeable:
        raise _checks.wrong_type("x", x, "a writable float32 NumPy array")
    rows = _common.matrix(x)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    lengths[lengths == 0] = 1
    x /= lengths[:, None]


def vector_to_array(vector: Int64Vector) -> Int64s:
    """A copy of an ``id_map``."""
    if not isinstance(vector, Int64Vector):
        raise _checks.wrong_type("vector", vector, "the id_map of an IndexIDMap")
    return vector._ids.array().copy()


def swig_ptr(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself, flat. Selectors take it where FAISS's take a pointer."""
    if not isinstance(array, np.ndarray) or not array.flags.c_contiguous:
        raise _checks.wrong_type("array", array, "a contiguous NumPy array")
    return array.reshape(-1)


def downcast_index(index: Index) -> Index:
    """The index itself, which already has its own class."""
    return index
