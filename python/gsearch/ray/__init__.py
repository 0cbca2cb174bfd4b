"""An index spread over Ray actors. It needs the extra: ``pip install 'gsearch[ray]'``."""

from importlib.util import find_spec

if find_spec("ray") is None:
    raise ModuleNotFoundError("gsearch.ray needs Ray: pip install 'gsearch[ray]'", name="ray")

from ._cluster import start_local
from ._fleet import ShardLostError
from ._index import ShardedIndex

load = ShardedIndex.load

__all__ = ["ShardLostError", "ShardedIndex", "load", "start_local"]
