"""The methods of a collection, and their arguments."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from .. import _arrays, _checks
from .._arrays import Array
from .._checks import Path
from .._errors import ArgumentError, ArgumentTypeError, Error, file_error
from . import columns, encoding
from .backend import Backend, Batch, Hit, Ids, Json, Query, Row

Filter: TypeAlias = Mapping[str, Any]

_PAGE_ROWS = 1_000


@dataclasses.dataclass(frozen=True)
class CollectionInfo:
    """The state of a collection at one moment."""

    name: str
    rows: int
    id_type: str | None
    """``"string"`` or ``"integer"``, or None before the first row."""
    dim: int
    kind: str
    metric: str
    storage: str
    transform: str | None
    lists: int
    """1 for Flat, and for IVF until it is trained."""
    trained: bool
    device: str
    on_disk: bool
    bytes: int
    """Memory held by its index."""


class Collection:
    """Vectors with string or integer ids and JSON metadata. ``Database`` gives them out.

    Any methods may run at once in several threads. A change that has returned is on disk, a change
    is seen whole or not at all, and a call that fails changes nothing.

    A filter is a dict such as ``{"colour": "red", "price": {"$lt": 10}}``. Its operators are
    ``$eq $ne $lt $lte $gt $gte $in $nin $exists $all $prefix $and $or $not``.
    """

    def __init__(
        self, backend: Callable[[], Backend], name: str, settings: Mapping[str, Any]
    ) -> None:
        self._backend, self._name = backend, name
        self._columns = _arrays.columns(settings["dim"], settings["storage"])

    @property
    def name(self) -> str:
        """Its name in the database."""
        return self._name

    def upsert(
        self,
        x: Array,
        ids: Any = None,
        metadata: Any = None,
        *,
        replacing: Filter | None = None,
    ) -> list[Any]:
        """Stores the rows x [n, dim], in place of any with the same ids, and returns their ids.

        Args:
            ids: All strings or all integers, as the collection's first were. By default integers
                that count on from the largest ever held.
            metadata: A dict for each row; or columns, as a data frame, an Arrow table or a dict of
                lists. A row that is given none keeps its own, and ``{}`` clears it. When x is one
                vector of shape [dim], a dict is that row's.
            replacing: A filter. The other rows that match it are removed, in the same change.
        """
        if isinstance(ids, set | frozenset):
            raise ArgumentTypeError("ids: got a set, which has no order to match the rows'")
        framework, array = _arrays.numbers(x, "vectors", _arrays.VECTOR_DTYPES)
        if array.ndim == 1 and array.shape[0] and isinstance(metadata, Mapping):
            metadata = [metadata]
        vectors = self._matrix(_arrays.to_numpy(framework, array), "vectors")
        given = None if ids is None else columns.ids(ids, "ids")
        if given is not None and len(given) != len(vectors):
            raise ArgumentError(f"ids: got {len(given)} for {len(vectors)} rows")
        texts = None if metadata is None else columns.metadata(metadata, len(vectors))
        stale = encoding.one_filter(replacing, "replacing")
        return self._backend().upsert(self._name, Batch(vectors, given, texts), stale)

    def search(
        self,
        q: Array | None = None,
        k: int | None = 10,
        where: Filter | Sequence[Filter | None] | None = None,
        offset: int = 0,
        group_by: str | None = None,
        with_vectors: bool = False,
        *,
        like: Any = None,
        with_metadata: bool = True,
        nprobe: int | None = None,
        recall: float | None = None,
        radius: float | None = None,
        allow: Any = None,
        deny: Any = None,
        threads: int | None = None,
    ) -> list[list[Hit]]:
        """Finds the k best rows for each query, and returns a list of hits for each, best first.

        Args:
            q: The queries [n, dim]. One vector is a batch of one.
            where: A filter for all queries, or a list with a filter or None for each.
            offset: Hits to pass over. Pages with the same k never repeat a hit.
            group_by: A field. Of the rows that share a value there, only the best is a hit.
            like: In place of q, the ids of stored rows. Each is left out of its own hits.
            nprobe: IVF lists to probe.
            recall: The recall for IVF to reach, in place of nprobe: 0.95 by default, 1 is exact.
            radius: Only rows at least as good as this are hits. With ``k=None``, all of them are.
            allow: Only these ids may be hits.
            deny: These ids may not be.
        """
        if (q is None) == (like is None):
            raise ArgumentError("give one of q, the queries, and like, the ids of stored rows")
        vectors = None if q is None else self._matrix(q, "queries")
        stored = None if like is None else columns.ids(like, "like")
        query = Query(
            vectors,
            stored,
            0 if k is None and radius is not None else _checks.integer(k, "k"),
            _checks.integer(offset, "offset", low=0),
            None if where is None else _filters(where, stored if vectors is None else vectors),
            None if group_by is None else _field_name(group_by, "group_by"),
            None if allow is None else self._chosen(allow, "allow"),
            None if deny is None else self._chosen(deny, "deny"),
            _checks.count(nprobe, "nprobe"),
            0.0 if recall is None else _checks.recall(recall),
            None if radius is None else _finite(radius, "radius"),
            _checks.threads(threads),
        )
        return self._backend().search(self._name, query, bool(with_metadata), bool(with_vectors))

    def measure_recall(
        self,
        q: Array,
        k: int = 10,
        where: Filter | None = None,
        *,
        nprobe: int | None = None,
        recall: float | None = None,
    ) -> float:
        """The share of the exact hits that ``search`` finds when it is given these arguments."""
        query = Query(
            vectors=self._matrix(q, "queries"),
            like=None,
            k=_checks.integer(k, "k"),
            offset=0,
            where=encoding.one_filter(where, "where"),
            group_by=None,
            allow=None,
            deny=None,
            nprobe=_checks.count(nprobe, "nprobe"),
            recall=0.0 if recall is None else _checks.recall(recall),
            radius=None,
            threads=0,
        )
        return self._backend().measure_recall(self._name, query)

    def get(self, ids: Any, *, with_vectors: bool = True) -> list[Row | None]:
        """The row of each id, or None for an id that is unknown."""
        return self._backend().get(self._name, columns.ids(ids, "ids"), bool(with_vectors))

    def scroll(self, where: Filter | None = None, *, with_vectors: bool = True) -> Iterator[Row]:
        """The rows that match, by rising integer id or in the order that string ids were added.

        Rows may change meanwhile. One that matches throughout comes exactly once.
        """
        text = encoding.one_filter(where, "where")

        def page(cursor: Any) -> tuple[list[Row], Any]:
            return self._backend().scroll(self._name, text, cursor, _PAGE_ROWS, bool(with_vectors))

        def rows_from(rows: list[Row], cursor: Any) -> Iterator[Row]:
            yield from rows
            while cursor is not None:
                rows, cursor = page(cursor)
                yield from rows

        return rows_from(*page(None))  # The first page is read now, so a bad filter fails here.

    def count(self, where: Filter | None = None) -> int:
        """The number of rows that match."""
        return self._backend().count(self._name, encoding.one_filter(where, "where"))

    def update(
        self,
        ids: Any = None,
        where: Filter | None = None,
        set: Mapping[str, Any] | None = None,
        unset: str | Iterable[str] | None = None,
    ) -> int:
        """Writes the fields in set and deletes those in unset, and returns the number of rows.

        The rows are chosen as for ``remove``. Their vectors and other fields stay. As in a filter,
        a dotted name reaches into nested objects.
        """
        selection = self._selection(ids, where)
        written = encoding.one_object(set, "set")
        return self._backend().update(self._name, *selection, written, _field_names(unset))

    def remove(self, ids: Any = None, where: Filter | None = None) -> int:
        """Removes the rows that have one of the ids and match the filter, and returns their number.

        Give either or both. Unknown ids are skipped, and ``where={}`` matches every row.
        """
        return self._backend().remove(self._name, *self._selection(ids, where))

    def rebuild(
        self,
        kind: str | None = None,
        storage: str | None = None,
        lists: int | None = None,
        *,
        on_disk: bool | None = None,
    ) -> None:
        """Gives it another kind of index. Ids, metadata and the fitted transform stay, and so do
        the options that are not given. Searches go on meanwhile, and changes wait."""
        self._backend().rebuild(
            self._name,
            None if kind is None else _checks.text(kind, "kind"),
            None if storage is None else _checks.text(storage, "storage"),
            _checks.count(lists, "lists"),
            None if on_disk is None else bool(on_disk),
        )

    def train(self, x: Array | None = None) -> None:
        """As ``Index.train``. It is optional: an IVF collection trains itself as it grows."""
        self._backend().learn(
            self._name, "train", None if x is None else self._matrix(x, "vectors")
        )

    def calibrate(self, q: Array | None = None) -> None:
        """As ``Index.calibrate``: real queries q make IVF searches faster. None drops them."""
        queries = None if q is None else self._matrix(q, "queries")
        self._backend().learn(self._name, "calibrate", queries)

    def backup(self, path: Path) -> None:
        """Writes the collection, as of one moment, to a file that ``Database.restore`` opens.

        The file is replaced atomically and durably.
        """
        target = os.path.realpath(_checks.path(path))
        self._backend().check_backup_path(target)
        folder = os.path.dirname(target)
        partial = os.path.join(folder, b".backup-%b" % os.urandom(8).hex().encode())
        try:
            with open(partial, "xb+") as file:
                with contextlib.suppress(FileNotFoundError):  # A private file stays private.
                    os.fchmod(file.fileno(), os.stat(target).st_mode & 0o777)
                self._backend().backup(self._name, file)
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, target)
            _sync(folder)
        except Error:
            raise
        except OSError as error:
            raise file_error(error.errno, f"{os.fsdecode(path)}: {error.strerror}") from None
        finally:
            with contextlib.suppress(OSError):
                os.remove(partial)

    def info(self) -> CollectionInfo:
        """Its size and settings, all taken at one moment."""
        state = self._backend().info(self._name)
        state |= {"name": self._name}
        state.setdefault("on_disk", False)
        state.setdefault("id_type", "integer" if state["largest_id"] >= 0 else None)
        return CollectionInfo(*(state[field.name] for field in dataclasses.fields(CollectionInfo)))

    def __len__(self) -> int:
        return self.count()

    def __bool__(self) -> bool:
        """True even when empty, so that ``collection or default`` keeps the collection."""
        return True

    def __contains__(self, one: int | str) -> bool:
        return self.get([one], with_vectors=False)[0] is not None

    def __repr__(self) -> str:
        return f"<gsearch.Collection {self._name!r}>"

    def _matrix(self, value: Array, name: str) -> NDArray[Any]:
        return _arrays.to_numpy(*_arrays.matrix(value, name, self._columns))

    def _selection(self, ids: Any, where: Filter | None) -> tuple[Ids | None, Json]:
        if ids is None and where is None:
            raise ArgumentError("give ids or where to choose the rows; where={} chooses them all")
        chosen = None if ids is None else self._chosen(ids, "ids")
        return chosen, encoding.one_filter(where, "where")

    def _chosen(self, value: Any, name: str) -> Ids:
        """Ids that choose some rows, which a caller might try to do with a mask."""
        ids = columns.ids(value, name)
        if not isinstance(ids, tuple) and _arrays.could_be_mask(ids):
            state = self._backend().info(self._name)
            _arrays.refuse_mask(name, len(ids), state["rows"], state["largest_id"])
        return ids


def _filters(where: Any, queries: Any) -> Json | tuple[Json, ...]:
    if not isinstance(where, list | tuple):
        return encoding.one_filter(where, "where")
    if len(where) != len(queries):
        raise ArgumentError(
            f"where: got a list of {len(where)} filters for {len(queries)} queries, expected one "
            'for each; to apply them all, give {"$and": [...]}'
        )
    return encoding.many_filters(list(where), "where") or None


def _field_name(value: Any, name: str) -> str:
    """Unlike other text, it may hold NUL."""
    _checks.text(value.replace("\0", "") if isinstance(value, str) else value, name)
    return str.__str__(value)


def _field_names(unset: Any) -> Json:
    if unset is None:
        return None
    if isinstance(unset, Mapping) or not isinstance(unset, Iterable):
        raise _checks.wrong_type("unset", unset, "the names of fields")
    names = [unset] if isinstance(unset, str) else unset
    return encoding.dumps([_field_name(name, "unset") for name in names])


def _finite(value: Any, name: str) -> float:
    number = _checks.real(value, name)
    if not math.isfinite(number):
        raise ArgumentError(f"{name}: got {number}, expected a finite number")
    return number


def _sync(folder: bytes) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
