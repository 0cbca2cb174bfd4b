"""The options of a search: filters, effort and statistics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _arrays, _checks, _core, _frameworks
from ._arrays import Array
from ._errors import ArgumentTypeError


class IdSet:
    """An unchanging set of ids for ``allow`` or ``deny``.

    It remembers which rows it matched, so it is cheaper than an array from the second search on.
    """

    __slots__ = ("_bitmap", "_handle", "_values")

    def __init__(self, ids: Array) -> None:
        self.__setstate__((np.array(_arrays.to_numpy(*_arrays.id_array(ids, "ids"))), False))

    @classmethod
    def from_mask(cls, mask: Array) -> IdSet:
        """The ids i for which ``mask[i]`` is true."""
        flags = _frameworks.of(mask).to_numpy(mask)
        if flags.ndim != 1 or (flags.size and flags.dtype != bool):
            raise ArgumentTypeError(
                f"mask: got {flags.dtype} of shape {flags.shape}, expected booleans of shape [n]"
            )
        made = cls.__new__(cls)
        made.__setstate__((np.packbits(flags.astype(bool), bitorder="little"), True))
        return made

    def __getstate__(self) -> tuple[Array, bool]:
        return self._values, self._bitmap

    def __setstate__(self, state: tuple[Array, bool]) -> None:
        self._values, self._bitmap = state
        create = _core.IdSet.from_bitmap if self._bitmap else _core.IdSet.from_ids
        self._handle = create(self._values)


@dataclass
class SearchStats:
    """What a search did, summed over its queries. Pass one as ``stats`` to have it filled in."""

    lists_probed: int = 0
    rows_screened: int = 0
    """Rows given a cheap bound."""
    rows_scored: int = 0
    """Rows given the reference distance."""
    fallbacks: int = 0
    """Queries that left the fast screen because too many rows survived it."""


def plan_search(
    nprobe: int | None,
    recall: float | None,
    allow: Array | IdSet | None,
    deny: Array | IdSet | None,
    strict_nprobe: bool,
    threads: int | None,
    stats: SearchStats | None,
    stream: int,
) -> _core.Search:
    if stats is not None and not isinstance(stats, SearchStats):
        raise _checks.wrong_type("stats", stats, "a SearchStats")
    return _core.Search(
        0 if nprobe is None else _checks.integer(nprobe, "nprobe"),
        0.0 if recall is None else _checks.recall(recall),
        bool(strict_nprobe),
        0 if threads is None else _checks.threads(threads),
        None if allow is None else _filter(allow, "allow"),
        None if deny is None else _filter(deny, "deny"),
        stream,
        stats is not None,
    )


def report(search: _core.Search, stats: SearchStats) -> None:
    stats.lists_probed, stats.rows_screened, stats.rows_scored, stats.fallbacks = search.stats()


def _filter(ids: Array | IdSet, name: str) -> Any:
    return ids._handle if isinstance(ids, IdSet) else _arrays.ready_ids(ids, name)
