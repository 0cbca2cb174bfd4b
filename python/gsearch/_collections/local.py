"""A data folder that is open in this process."""

from __future__ import annotations

import errno
import json
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .. import _db
from .._errors import ArgumentError, DuplicateIdError, file_error
from .._index import warn_of_card
from .backend import Backend, Batch, Hit, Ids, Json, Query, Row, listed

_parse = json.JSONDecoder().raw_decode


@dataclass
class _Opened:
    """The library opens a folder once, so this process's connections to it share that. A notebook's
    cell that connects can then be run twice."""

    folder: _db.Folder
    placement: tuple[str | None, int]
    connections: int = 0


# By process, device and inode: a forked child must not take its parent's folders for its own.
_opened: dict[tuple[int, int, int], _Opened] = {}
# Guards _opened. The garbage collector may close a connection on a thread that holds it.
_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


def _identify(path: bytes) -> tuple[int, int, int]:
    status = os.stat(path)
    return os.getpid(), status.st_dev, status.st_ino


class Local(Backend):
    def __init__(self, path: bytes, device: str | None, threads: int) -> None:
        with _lock:
            opened = _opened.get(_identify(path)) if os.path.exists(path) else None
            if opened is None:
                try:
                    opened = _Opened(_db.Folder(path, device, threads), (device, threads))
                except DuplicateIdError as error:
                    raise file_error(errno.EBUSY, str(error)) from None
            elif (device, threads) not in (opened.placement, (None, 0)):
                raise ArgumentError(
                    f"{os.fsdecode(path)} is open in this process with another device or threads: "
                    "close that connection first"
                )
            opened.connections += 1
            self._key = _identify(path)
            _opened[self._key] = opened
            self._folder = opened.folder

    def close(self) -> None:
        with _lock:
            _opened[self._key].connections -= 1
            if not _opened[self._key].connections:
                _opened.pop(self._key).folder.close()

    def names(self) -> list[str]:
        return self._folder.names()

    def create(self, name: str, settings: dict[str, Any]) -> None:
        self._folder.create(name, settings | {"disk": b"" if settings["on_disk"] else None})
        warn_of_card()

    def drop(self, name: str) -> None:
        self._folder.drop(name)

    def info(self, name: str) -> dict[str, Any]:
        return self._folder.info(name)

    def rebuild(
        self, name: str, kind: str | None, storage: str | None, lists: int, on_disk: bool | None
    ) -> None:
        self._folder.rebuild(name, kind, storage, lists, on_disk)

    def learn(self, name: str, method: str, vectors: NDArray[Any] | None) -> None:
        getattr(self._folder, method)(name, vectors)

    def check_backup_path(self, path: bytes) -> None:
        self._folder.check_backup_path(path)

    def backup(self, name: str, file: BinaryIO) -> None:
        self._folder.backup(name, file.fileno())

    def restore(self, name: str, file: BinaryIO) -> None:
        self._folder.restore(name, file.fileno())

    def upsert(self, name: str, batch: Batch, replacing: Json) -> list[Any]:
        vectors, ids, metadata = batch
        if ids is not None:
            self._folder.upsert(name, vectors, ids, None, metadata, replacing)
            return listed(ids)
        assigned = np.empty(len(vectors), np.int64)
        self._folder.upsert(name, vectors, None, assigned, metadata, replacing)
        return listed(assigned)

    def update(self, name: str, ids: Ids | None, where: Json, set: Json, unset: Json) -> int:
        return self._folder.update(name, ids, where, set, unset)

    def remove(self, name: str, ids: Ids | None, where: Json) -> int:
        return self._folder.remove(name, ids, where)

    def count(self, name: str, where: Json) -> int:
        return self._folder.count(name, where)

    def get(self, name: str, ids: Ids, with_vectors: bool) -> list[Row | None]:
        rows = map(Row, *_fields(self._folder.get(name, ids, with_vectors)))
        return [None if row.id is None else row for row in rows]

    def scroll(
        self, name: str, where: Json, cursor: Any, limit: int, with_vectors: bool
    ) -> tuple[list[Row], Any]:
        columns = self._folder.scroll(name, where, cursor or 0, limit, with_vectors)
        return list(map(Row, *_fields(columns))), None if columns[6] < 0 else columns[6]

    def search(
        self, name: str, query: Query, with_metadata: bool, with_vectors: bool
    ) -> list[list[Hit]]:
        columns = self._folder.search(name, query, with_metadata, with_vectors)
        hits = list(map(Hit, *_fields(columns), columns[1]))
        return [hits[start:stop] for start, stop in pairwise(columns[5])]

    def measure_recall(self, name: str, query: Query) -> float:
        return self._folder.measure_recall(name, query)


def _fields(columns: _db._Columns) -> tuple[Iterable[Any], ...]:
    """A column for each field of ``Row``."""
    ids, _, metadata, vectors, labels, _, _ = columns
    return (
        ids,
        [{} for _ in ids] if metadata is None else _parse(metadata)[0],
        repeat(None) if vectors is None else vectors,
        labels or repeat(None),
    )
