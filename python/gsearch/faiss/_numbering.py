"""Columns of numbers, one for each row of an index, and finding rows by their ids."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Int64s = NDArray[np.int64]


class Numbering:
    """Numbers may repeat. While they are 0 to n - 1, as they mostly are, none is stored."""

    def __init__(self, size: int = 0) -> None:
        self.size = size
        self._room: Int64s | None = None  # The first `size` entries are the numbers.

    def __getstate__(self) -> dict[str, Any]:
        return {"size": self.size, "_room": None if self._room is None else self.array()}

    def array(self) -> Int64s:
        return np.arange(self.size) if self._room is None else self._room[: self.size]

    def extend(self, numbers: Int64s) -> None:
        end = self.size + len(numbers)
        if self._room is None and np.array_equal(numbers, np.arange(self.size, end)):
            self.size = end
            return
        if self._room is None or end > len(self._room):
            room = np.zeros(max(end, self.size * 3 // 2), np.int64)
            room[: self.size] = self.array()
            self._room = room
        self._room[self.size : end] = numbers
        self.size = end

    def delete(self, places: Int64s) -> None:
        """Closes up the entries at these places, which rise."""
        numbers, first = self.array(), places[0]
        if self._room is None or not self._room.flags.writeable:
            numbers = self._room = np.require(numbers, requirements="W")
        self.size -= len(places)
        if places[-1] - first < len(places):
            numbers[first : self.size] = numbers[places[-1] + 1 :]
        else:
            numbers[first : self.size] = np.delete(numbers[first:], places - first)

    def at(self, places: Any) -> Any:
        """The numbers at these places, or at one."""
        return places if self._room is None else self._room[places]

    def rank(self, numbers: Int64s) -> Int64s:
        """The inverse of ``at``, for numbers that rise and are all present."""
        return numbers if self._room is None else self._room[: self.size].searchsorted(numbers)


class Lookup:
    """Finds the serial numbers that have an id. It may also give those of removed rows.

    The rows that there were at first are sorted and later ones are hashed, so that a change between
    two look-ups costs time only for its own rows.
    """

    def __init__(self, ids: Int64s, serials: Int64s) -> None:
        order = ids.argsort()
        self._ids: Int64s = ids[order]
        self._has_repeats = bool((self._ids[1:] == self._ids[:-1]).any())
        if self._has_repeats:  # Only then does it matter that the sort is stable, which is slower.
            order = ids.argsort(kind="stable")
        self._serials: Int64s = serials[order]
        self._recent: dict[int, list[int]] = {}
        self._changes_left = len(ids) // 4 + 64

    def can_follow(self, changed_rows: int) -> bool:
        """Counts a change, and says whether following it still beats sorting again."""
        self._changes_left -= changed_rows
        return self._changes_left > 0

    def add(self, ids: Int64s, serials: Int64s) -> None:
        for id, serial in zip(ids.tolist(), serials.tolist(), strict=True):
            self._recent.setdefault(id, []).append(serial)

    def forget(self, ids: Int64s) -> None:
        """Keeps an id that is removed and added again and again from piling up serial numbers."""
        for id in ids.tolist() if self._recent else ():
            self._recent.pop(id, None)

    def every(self, ids: Int64s) -> Int64s:
        """The serial numbers that have any of the ids."""
        starts = self._ids.searchsorted(ids)
        if self._has_repeats or not len(self._ids):
            counts = self._ids.searchsorted(ids, "right") - starts
            steps = np.arange(counts.sum())
            serials = self._serials[(starts - counts.cumsum() + counts).repeat(counts) + steps]
        else:
            serials = self._serials[starts[self._ids.take(starts, mode="clip") == ids]]
        if not self._recent:
            return np.asarray(serials)
        recent = [serial for id in ids.tolist() for serial in self._recent.get(id, ())]
        return np.append(serials, np.array(recent, np.int64))

    def last(self, id: int) -> int:
        """The highest serial number that has the id, or -1."""
        if id in self._recent:
            return self._recent[id][-1]
        place = int(self._ids.searchsorted(id, "right")) - 1
        return self._serials.item(place) if place >= 0 and self._ids.item(place) == id else -1

    def last_of_each(self, ids: Int64s) -> Int64s:
        serials = np.full(len(ids), -1)
        if len(self._ids):
            places = self._ids.searchsorted(ids, "right") - 1
            serials = np.where(self._ids[places] == ids, self._serials[places], -1)
        for place, id in enumerate(ids.tolist() if self._recent else ()):
            if id in self._recent:
                serials[place] = self._recent[id][-1]
        return serials
