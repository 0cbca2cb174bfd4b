"""Opens the indexes that the first release pickled, which kept their ids outside the store."""

from __future__ import annotations

from ._base import Index
from ._flat import ScalarQuantizer, StoredIndex
from ._ivf import IndexIVF
from ._store import Ids, Positions
from ._wrappers import IndexIDMap


def migrate(index: Index) -> None:
    """Pickle restores an inner index before its wrapper, so the wrapper's ids are the last set."""
    if not isinstance(index, StoredIndex | IndexIDMap):
        return
    old, store = vars(index), index._store
    store.ids = old.pop("_ids", None)
    if isinstance(index, IndexIDMap):
        store.changed_by_position = store.ids.size != store.size
        index._take_ids()
        return
    index._qtype = ScalarQuantizer.QT_fp16 if store.engine.storage == "f16" else None
    index._naming = Positions(store)
    if isinstance(index, IndexIVF):
        index._naming, store.keeps_positions = Ids(store), False
        store.centroids_version = old.pop("_centroids_version", None)
        old.pop("_sizes", None)
