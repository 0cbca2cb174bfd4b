"""Operations that keep no index."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _checks, _core
from ._arrays import Array
from ._errors import DeviceError
from ._frameworks import Framework
from ._index import Index


def knn(
    queries: Array,
    vectors: Array,
    k: int,
    metric: str = "l2",
    *,
    device: str | None = None,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """The exact k nearest vectors to each query, as ``(distances, row numbers)``.

    It builds a Flat index and drops it, so keep an ``Index`` to search the same rows again.
    By default it runs where the vectors are.
    """
    framework, rows = _arrays.matrix(vectors, "vectors")
    dim = rows.shape[1] or _arrays.matrix(queries, "queries", 1)[1].shape[1]
    index = Index(dim, metric=metric, device=_device_for(framework, device), threads=threads)
    if rows.shape[0]:
        index.add(rows)
    return index.search(queries, k)


def kmeans(
    x: Array,
    k: int,
    metric: str = "l2",
    *,
    iterations: int = 10,
    seed: int = 0,
    rows_per_cluster: int = 256,
    initial: Array | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """Clusters x [n, dim], and returns ``(centroids [k, dim], assignments [n])``.

    Under ``"ip"`` and ``"cosine"`` the centroids have unit length. A larger input is sampled down
    to rows_per_cluster for the iterations, which start from the centroids in initial if given. The
    same input and seed give the same bits anywhere. By default it runs where x is.
    """
    return run_kmeans(x, k, metric, iterations, seed, rows_per_cluster, initial, device, threads)


def run_kmeans(
    x: Array,
    k: int,
    metric: str,
    iterations: int,
    seed: int,
    rows_per_cluster: int,
    initial: Array | None,
    device: str | None,
    threads: int | None,
    objectives: NDArray[np.float64] | None = None,
    assign: bool = True,
) -> tuple[Array, Array]:
    """``kmeans``, which can also report each iteration, and skip the pass over all of x."""
    framework, rows = _arrays.matrix(x, "vectors")
    clusters = _checks.integer(k, "k", high=max(rows.shape[0], 1))
    centroids = framework.empty((clusters, rows.shape[1]), "float32")
    assignments = framework.empty((rows.shape[0] if assign else 0,), "int64")
    framework.wait()
    _core.kmeans(
        _arrays.export(framework, rows),
        framework.export(centroids),
        metric=_checks.text(metric, "metric"),
        iterations=_checks.integer(iterations, "iterations", high=_checks.INT_MAX),
        rows_per_cluster=_checks.integer(rows_per_cluster, "rows_per_cluster"),
        seed=_checks.seed(seed),
        device=_device_for(framework, device),
        threads=_checks.threads(threads),
        initial=None if initial is None else _arrays.to_numpy(*_arrays.matrix(initial, "initial")),
        assignments=framework.export(assignments) if assign else None,
        objectives=objectives,
    )
    return framework.finish(centroids), framework.finish(assignments)


@dataclass(frozen=True)
class Device:
    """A processor that an index can run on."""

    name: str
    """``"cpu"`` or ``"cuda:N"``."""
    model: str
    kernels: str
    """The CPU tier, such as ``"avx2"``, or the card's architecture."""
    blas: str
    memory_bytes: int


def describe_device(device: str = "auto") -> Device:
    """Describes a device. If it cannot be used, ``DeviceError`` says why."""
    return Device(*_core.describe_device(_checks.device(device)))


def devices() -> list[Device]:
    """The CPU, then every GPU that works."""
    found = [describe_device("cpu")]
    while True:
        try:
            found.append(describe_device(f"cuda:{len(found) - 1}"))
        except DeviceError:
            return found


def _device_for(framework: Framework, device: str | None) -> str:
    if device is not None:
        return _checks.device(device)
    return "cpu" if framework.gpu is None else f"cuda:{framework.gpu}"
