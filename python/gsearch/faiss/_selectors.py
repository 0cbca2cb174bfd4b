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

_MOST_TABLE_BYTES = 64 << 20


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

    def _members(self, most: int) -> Int64s | None:
        """The ids that pass, if there are at most about so many and they are quick to list."""
        return None

    def _cost(self) -> int:
        """About the time that ``_mask`` takes for an id, where a range's is 1."""
        return 100

    def _calls_back(self) -> bool:
        """Whether ``_mask`` runs the user's code, which may fail on an id that no row has."""
        return type(self)._mask is IDSelector._mask


class IDSelectorAll(IDSelector):
    """Every id."""

    def _mask(self, ids: Int64s) -> Mask:
        return np.ones(len(ids), bool)

    def _state(self) -> Hashable:
        return "all"

    def _cost(self) -> int:
        return 1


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

    def _members(self, most: int) -> Int64s | None:
        count = max(int(self.imax) - int(self.imin), 0)
        return np.arange(count) + self.imin if count <= most else None

    def _cost(self) -> int:
        return 1


class IDSelectorArray(IDSelector):
    """The ids in an array, which is not copied. It takes ``(ids)`` or ``(n, swig_ptr(ids))``."""

    def __init__(self, *arguments: Any) -> None:
        self._ids = _common.id_array(_leading_part(arguments))

    def _mask(self, ids: Int64s) -> Mask:
        return np.isin(ids, self._ids)

    def _state(self) -> Hashable:
        return "array", self._ids.tobytes()

    def _members(self, most: int) -> Int64s | None:
        return self._ids if len(self._ids) <= most else None

    def _cost(self) -> int:
        return 4


class IDSelectorBatch(IDSelectorArray):
    """The ids in an array, which is copied. It takes ``(ids)`` or ``(n, swig_ptr(ids))``."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._ids = np.sort(self._ids)
        self._identity = object()

    def _mask(self, ids: Int64s) -> Mask:
        own = self._ids
        if not len(own):
            return np.zeros(len(ids), bool)
        if len(ids) > 16 * len(own) + 256:  # A small table of their low bits rules out most ids.
            low_bits = (32 << len(own).bit_length()) - 1
            table = np.zeros(low_bits + 1, bool)
            table[own & low_bits] = True
            passed: Mask = table.take(ids & low_bits)
            places = passed.nonzero()[0]
            passed[places] = self._search(ids[places])
            return passed
        # A binary search for an id takes about as long as clearing this many bytes of a table.
        if int(own[-1]) - int(own[0]) + 32 * len(own) < min(256 * len(ids), _MOST_TABLE_BYTES):
            table = np.zeros(own[-1] - own[0] + 2, bool)
            table[own - own[0]] = True
            places = np.minimum((ids - own[0]).view(np.uint64), len(table) - 1)
            return np.asarray(table.take(places.view(np.int64)))
        return self._search(ids)

    def _search(self, ids: Int64s) -> Mask:
        mask: Mask = self._ids.take(self._ids.searchsorted(ids), mode="clip") == ids
        return mask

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
        passed: Mask = ids.view(np.uint64) < 8 * len(self._bitmap)  # A negative id becomes huge.
        if len(ids) > len(self._bitmap) > 0:
            passed &= _bits(self._bitmap).take(ids, mode="clip")
        elif len(self._bitmap):
            shifts = ids.astype(np.uint8) & 7
            passed &= (self._bitmap.take(ids >> 3, mode="clip") >> shifts & 1).view(bool)
        return passed

    def _state(self) -> Hashable:
        return "bitmap", self._bitmap.tobytes()

    def _members(self, most: int) -> Int64s | None:
        if np.count_nonzero(self._bitmap) > min(most, len(self._bitmap) // 2):
            return None
        places = (self._bitmap != 0).nonzero()[0]
        bits = _bits(self._bitmap[places]).nonzero()[0]
        ids: Int64s = places[bits >> 3] * 8 + (bits & 7)
        return ids

    def _cost(self) -> int:
        return 2


def _bits(bitmap: NDArray[np.uint8]) -> Mask:
    return np.unpackbits(bitmap, bitorder="little").view(bool)


class IDSelectorNot(IDSelector):
    """The ids that another selector leaves out."""

    def __init__(self, sel: IDSelector) -> None:
        self._inner = checked(sel)

    def _mask(self, ids: Int64s) -> Mask:
        return ~self._inner._mask(ids)

    def _state(self) -> Hashable:
        return "not", self._inner._state()

    def _cost(self) -> int:
        return self._inner._cost()

    def _calls_back(self) -> bool:
        return self._inner._calls_back()


class _Pair(IDSelector):
    _combine: np.ufunc

    def __init__(self, lhs: IDSelector, rhs: IDSelector) -> None:
        self._sides = checked(lhs), checked(rhs)

    def _mask(self, ids: Int64s) -> Mask:
        left, right = self._sides
        mask: Mask = left._mask(ids)
        if right._calls_back() and self._combine is not np.logical_xor:
            # As in FAISS, the user's code is asked only where the left side leaves the answer open.
            places = (mask if self._combine is np.logical_and else ~mask).nonzero()[0]
            mask[places] = right._mask(ids[places])
        else:
            mask = self._combine(mask, right._mask(ids))
        return mask

    def _state(self) -> Hashable:
        return type(self), *(side._state() for side in self._sides)

    def _members(self, most: int) -> Int64s | None:
        if self._calls_back():  # The ids that a side lists need not be in the index.
            return None
        listed = [ids for side in self._sides if (ids := side._members(most)) is not None]
        if len(listed) < (1 if self._combine is np.logical_and else 2):
            return None
        candidates = np.concatenate(listed)
        return candidates[self._mask(candidates)]

    def _cost(self) -> int:
        return sum(side._cost() for side in self._sides)

    def _calls_back(self) -> bool:
        return any(side._calls_back() for side in self._sides)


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
    """The ids for which a function returns true."""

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


class SearchParametersHNSW(SearchParameters):
    """Options for one search of an HNSW index. As in FAISS, efSearch is 16 unless set here."""

    efSearch = 16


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
