"""Id selectors and search parameters."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from . import _common
from ._common import Fields, ShapeError
from ._numbering import Int64s

Mask = NDArray[np.bool_]


class IDSelector(Fields):
    """A test on ids."""

    def is_member(self, id: int) -> bool:
        """Whether the id passes."""
        return bool(self._mask(_common.id_array([id]))[0])

    def _mask(self, ids: Int64s) -> Mask:
        """Which ids pass. A user's subclass need only define ``is_member``."""
        if type(self).is_member is IDSelector.is_member:
            raise _common.unsupported(f"{type(self).__name__}, which defines no is_member")
        return np.fromiter(map(self.is_member, ids.tolist()), bool, len(ids))

    def _state(self) -> Hashable:
        """Equal for as long as the selector picks the same ids, which lets an index cache them."""
        return object()


class IDSelectorAll(IDSelector):
    """Every id."""

    def _mask(self, ids: Int64s) -> Mask:
        return np.ones(len(ids), bool)

    def _state(self) -> Hashable:
        return "all"


class IDSelectorRange(IDSelector):
    """The ids from imin up to, but not including, imax."""

    imin = 0
    imax = 0
    assume_sorted = False

    def __init__(self, imin: int, imax: int, assume_sorted: bool = False) -> None:
        self.imin = _checks.integer(imin, "imin", low=-_checks.INT64_MAX - 1)
        self.imax = _checks.integer(imax, "imax", low=-_checks.INT64_MAX - 1)
        self.assume_sorted = assume_sorted

    def _mask(self, ids: Int64s) -> Mask:
        return (ids >= self.imin) & (ids < self.imax)

    def _state(self) -> Hashable:
        return "range", self.imin, self.imax


class IDSelectorArray(IDSelector):
    """The ids in an array, which is not copied. It takes ``(ids)`` or ``(n, swig_ptr(ids))``."""

    def __init__(self, *arguments: Any) -> None:
        self._ids = _common.id_array(_leading_part(arguments))

    def _mask(self, ids: Int64s) -> Mask:
        return np.isin(ids, self._ids)

    def _state(self) -> Hashable:
        return "array", self._ids.tobytes()


class IDSelectorBatch(IDSelectorArray):
    """The ids in an array, which is copied. It takes ``(ids)`` or ``(n, swig_ptr(ids))``."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._ids = self._ids.copy()
        self._identity = object()

    def _state(self) -> Hashable:
        return self._identity


class IDSelectorBitmap(IDSelector):
    """Id i is bit i % 8 of byte i // 8. It takes ``(bitmap)`` or ``(n, swig_ptr(bitmap))``."""

    def __init__(self, *arguments: Any) -> None:
        # Callers often give the number of bits for n, which FAISS lets pass.
        self._bitmap = np.asarray(_leading_part(arguments, may_be_shorter=True))
        if self._bitmap.dtype != np.uint8 or self._bitmap.ndim != 1:
            raise ShapeError("bitmap: expected a uint8 array with one axis")

    def _mask(self, ids: Int64s) -> Mask:
        passed = (ids >= 0) & (ids < 8 * len(self._bitmap))
        inside = ids[passed]
        passed[passed] = self._bitmap[inside >> 3] >> (inside & 7) & 1
        return passed

    def _state(self) -> Hashable:
        return "bitmap", self._bitmap.tobytes()


class IDSelectorNot(IDSelector):
    """The ids that another selector leaves out."""

    def __init__(self, sel: IDSelector) -> None:
        self._inner = checked(sel)

    def _mask(self, ids: Int64s) -> Mask:
        return ~self._inner._mask(ids)

    def _state(self) -> Hashable:
        return "not", self._inner._state()


class _Pair(IDSelector):
    _combine: np.ufunc

    def __init__(self, lhs: IDSelector, rhs: IDSelector) -> None:
        self._sides = checked(lhs), checked(rhs)

    def _mask(self, ids: Int64s) -> Mask:
        mask: Mask = self._combine(*(side._mask(ids) for side in self._sides))
        return mask

    def _state(self) -> Hashable:
        return type(self), *(side._state() for side in self._sides)


class IDSelectorAnd(_Pair):
    """The ids that both selectors pick."""

    _combine = np.logical_and


class IDSelectorOr(_Pair):
    """The ids that either selector picks."""

    _combine = np.logical_or


class IDSelectorXOr(_Pair):
    """The ids that exactly one of the selectors picks."""

    _combine = np.logical_xor


class PyCallbackIDSelector(IDSelector):
    """The ids for which a function returns true. Each search asks it about every row."""

    def __init__(self, callback: Callable[[int], bool]) -> None:
        self._callback = callback

    def is_member(self, id: int) -> bool:
        return bool(self._callback(id))


class SearchParameters(Fields):
    """Options for one search."""

    sel: IDSelector | None = None

    def __init__(self, **fields: Any) -> None:
        self._set_fields(fields)


class SearchParametersIVF(SearchParameters):
    """Options for one search of an IVF index. As in FAISS, nprobe is 1 unless it is set here."""

    nprobe = 1
    max_codes = 0


def checked(selector: object) -> IDSelector:
    if not isinstance(selector, IDSelector):
        raise _checks.wrong_type("sel", selector, "an IDSelector")
    return selector


def _leading_part(arguments: tuple[Any, ...], may_be_shorter: bool = False) -> Any:
    if len(arguments) == 1:
        return arguments[0]
    if len(arguments) != 2:
        raise ShapeError(f"got {len(arguments)} arguments, expected an array, or n and an array")
    n, array = _checks.integer(arguments[0], "n", low=0), arguments[1]
    if n > len(array) and not may_be_shorter:
        raise ShapeError(f"n: got {n} for an array of {len(array)}")
    return array[:n]
