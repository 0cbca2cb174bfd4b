"""Copying an index, on one device or to another."""

from __future__ import annotations

import copy

from .. import _checks, _tools
from . import _common
from ._base import Index
from ._common import Fields


class StandardGpuResources(Fields):
    """Stands in for FAISS's. The engine keeps its own streams and scratch memory."""


def get_num_gpus() -> int:
    """The GPUs that work."""
    return len(_tools.devices()) - 1


def clone_index(index: Index) -> Index:
    """An independent copy."""
    return _copy_to(index, None)


def index_cpu_to_gpu(
    provider: StandardGpuResources | None, device: int, index: Index, options: None = None
) -> Index:
    """A copy on that GPU, of the same class and with the same answers."""
    if options is not None:
        raise _common.unsupported("options in index_cpu_to_gpu")
    return _copy_to(index, f"cuda:{_checks.integer(device, 'device', low=0)}")


def index_gpu_to_cpu(index: Index) -> Index:
    """A copy on the CPU."""
    return _copy_to(index, "cpu")


def _copy_to(index: Index, device: str | None) -> Index:
    if not isinstance(index, Index):
        raise _checks.wrong_type("index", index, "an index")
    engine = index._store.engine
    return copy.deepcopy(index, {id(engine): engine.copy(device)})
