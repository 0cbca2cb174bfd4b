"""What a folder and a server both do, and the values that pass to and from them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ids: TypeAlias = NDArray[Any] | tuple[str, ...]
"""An array of integers, or one or more strings."""
Json: TypeAlias = bytes | None
"""JSON text in UTF-8, or None for what was not given."""


def listed(ids: Ids) -> list[Any]:
    return list(ids) if isinstance(ids, tuple) else ids.tolist()


@dataclass(slots=True, eq=False)
class Row:
    """A stored row."""

    id: Any
    """An int or a str, as the collection's ids are."""
    metadata: dict[str, Any]
    """Empty if the row has none."""
    vector: NDArray[np.float32] | None
    """As stored, after any transform. None unless it was asked for."""
    label: str | None
    """The label that an index file, the command or a REST call gave the row."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Row) and _values(self) == _values(other)


@dataclass(slots=True, eq=False)
class Hit(Row):
    """A row that a search found."""

    distance: float
    """Its distance from the query, or under ``ip`` and ``cosine`` its similarity."""


def _values(row: Row) -> tuple[Any, ...]:
    vector = None if row.vector is None else row.vector.tolist()
    return row.id, row.metadata, vector, row.label, getattr(row, "distance", None)


class Query(NamedTuple):
    """A search, in which a number that is 0 means the default. collections.cpp reads the fields by
    their places, and ``remote`` sends them under their names."""

    vectors: NDArray[Any] | None
    like: Ids | None
    k: int
    offset: int
    where: Json | tuple[Json, ...]
    group_by: str | None
    allow: Ids | None
    deny: Ids | None
    nprobe: int
    recall: float
    radius: float | None
    threads: int


class Batch(NamedTuple):
    """The rows of an upsert."""

    vectors: NDArray[Any]
    ids: Ids | None
    metadata: tuple[Json, ...] | None


class Backend(ABC):
    """Each method is the one of ``Database`` or ``Collection``, with its arguments converted."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def create(self, name: str, settings: dict[str, Any]) -> None: ...

    @abstractmethod
    def drop(self, name: str) -> None: ...

    @abstractmethod
    def info(self, name: str) -> dict[str, Any]: ...

    @abstractmethod
    def rebuild(
        self, name: str, kind: str | None, storage: str | None, lists: int, on_disk: bool | None
    ) -> None: ...

    @abstractmethod
    def learn(self, name: str, method: str, vectors: NDArray[Any] | None) -> None:
        """method is "train" or "calibrate"."""

    def check_backup_path(self, path: bytes) -> None:  # noqa: B027 - a server's folder is its own
        """Refuses a path where the data folder keeps, or may come to keep, a file of its own."""

    @abstractmethod
    def backup(self, name: str, file: BinaryIO) -> None: ...

    @abstractmethod
    def restore(self, name: str, file: BinaryIO) -> None: ...

    @abstractmethod
    def upsert(self, name: str, batch: Batch, replacing: Json) -> list[Any]: ...

    @abstractmethod
    def update(self, name: str, ids: Ids | None, where: Json, set: Json, unset: Json) -> int: ...

    @abstractmethod
    def remove(self, name: str, ids: Ids | None, where: Json) -> int: ...

    @abstractmethod
    def count(self, name: str, where: Json) -> int: ...

    @abstractmethod
    def get(self, name: str, ids: Ids, with_vectors: bool) -> list[Row | None]: ...

    @abstractmethod
    def scroll(
        self, name: str, where: Json, cursor: Any, limit: int, with_vectors: bool
    ) -> tuple[list[Row], Any]:
        """A page and the next one's cursor, which is None before the first and after the last."""

    @abstractmethod
    def search(
        self, name: str, query: Query, with_metadata: bool, with_vectors: bool
    ) -> list[list[Hit]]: ...

    @abstractmethod
    def measure_recall(self, name: str, query: Query) -> float: ...
