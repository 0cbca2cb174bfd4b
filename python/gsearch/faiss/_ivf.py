"""Indexes that search the lists nearest to a query."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _checks
from .._errors import ArgumentError
from . import _clustering, _common
from ._base import Effort, Index
from ._clustering import ClusteringParameters
from ._common import METRIC_INNER_PRODUCT, METRIC_L2, Fields
from ._flat import IndexFlat, StoredIndex
from ._hnsw import IndexHNSWFlat
from ._selectors import SearchParameters, SearchParametersIVF
from ._spread import Spread
from ._store import Ids
from ._wrappers import layers


class DirectMap:
    """The arguments of ``set_direct_map_type``."""

    NoMap = 0
    Array = 1
    Hashtable = 2


class InvertedLists(Fields):
    """The sizes of an index's lists."""

    def __init__(self, index: IndexIVF) -> None:
        self._index = index

    @property
    def nlist(self) -> int:
        """The number of lists."""
        return self._index.nlist

    def list_size(self, list_no: int) -> int:
        """The rows in one list."""
        return self._index.get_list_size(list_no)


class IndexIVF(StoredIndex):
    """The base of the IVF types. A search probes exactly ``nprobe`` lists."""

    nprobe = 1
    max_codes = 0
    quantizer: Index = None  # type: ignore[assignment]  # Declares the field.
    cp = ClusteringParameters()
    # In FAISS these two change no result.
    own_fields = False
    parallel_mode = 0

    def _create_ivf(
        self, quantizer: Index, d: int, nlist: int, metric: int, qtype: int | None
    ) -> None:
        if not isinstance(quantizer, IndexFlat | IndexHNSWFlat):
            raise _common.unsupported(
                f"{type(quantizer).__name__} as a quantizer, only IndexFlat and IndexHNSWFlat"
            )
        if quantizer.d != d:
            raise ArgumentError(f"quantizer: got d={quantizer.d}, expected {d}")
        if not {metric, quantizer.metric_type} <= {METRIC_L2, METRIC_INNER_PRODUCT}:
            raise _common.unsupported("IVF with a metric other than L2 and inner product")
        self._nlist = _checks.integer(nlist, "nlist")
        self._create(d, metric, qtype, "ivf", self._nlist)
        self._naming, self._store.keeps_positions = Ids(self._store), False
        self._trained &= quantizer.ntotal == self._nlist
        self.quantizer = quantizer
        self.cp = ClusteringParameters(niter=10, spherical=metric == METRIC_INNER_PRODUCT)

    @property
    def nlist(self) -> int:
        """The number of lists."""
        return self._nlist

    @property
    def invlists(self) -> InvertedLists:
        """The sizes of the lists."""
        return InvertedLists(self)

    def train(self, x: Any) -> None:
        """Fills the quantizer by k-means, unless it already holds ``nlist`` centroids."""
        rows = _common.matrix(x, self.d)
        if self.quantizer.ntotal != self._nlist:
            spherical = self.cp.spherical or self.quantizer.metric_type != self._metric
            device = self._store.engine.device
            centroids, _ = _clustering.cluster(rows, self._nlist, self.cp, spherical, device)
            self.quantizer.reset()
            self.quantizer.add(centroids)
        super().train(rows)
        self._require_training()

    def get_list_size(self, list_no: int) -> int:
        """The rows in one list."""
        number = _checks.integer(list_no, "list_no", low=0, high=self._nlist - 1)
        engine = self._store.engine
        if not self.ntotal:  # The engine may have no lists yet.
            return 0
        return (
            engine.list_size(number)
            if isinstance(engine, Spread)
            else engine._handle.get_list(number)
        )

    def make_direct_map(self, new_maintain_direct_map: bool = True) -> None:
        """``reconstruct`` and ``remove_ids`` always work. This spares the first of them a sort."""
        self._store.keeps_lookup = bool(new_maintain_direct_map)
        self._store.prepare_lookups()

    def set_direct_map_type(self, type: int) -> None:
        """The same as ``make_direct_map``."""
        self.make_direct_map(type != DirectMap.NoMap)

    def _build(self) -> str:
        return f"{self._nlist} lists of {super()._build()}"

    def _require_training(self) -> None:
        """Also hands the engine the quantizer's centroids, which a caller may have put there."""
        quantizer = self.quantizer
        if self._trained and quantizer._store.version is self._store.centroids_version:
            return
        super()._require_training()
        if quantizer.ntotal != self._nlist:
            raise ArgumentError(
                f"the quantizer holds {quantizer.ntotal} centroids, expected {self._nlist}"
            )
        centroids = quantizer._rows(np.arange(self._nlist))
        # The engine picks lists by its own metric. The two agree on centroids of one length.
        lengths = np.linalg.norm(centroids, axis=1)
        if quantizer.metric_type != self._metric and not np.allclose(lengths, lengths[0], 1e-4, 0):
            raise _common.unsupported(
                "a quantizer with another metric than its index, unless its centroids have one "
                "length"
            )
        self._store.set_centroids(centroids, quantizer._store.version)

    def _effort(self, params: SearchParameters | None) -> Effort:
        self._require_training()
        if params is not None and not isinstance(params, SearchParametersIVF):
            raise _checks.wrong_type("params", params, "SearchParametersIVF")
        settings = self if params is None else params
        if settings.max_codes:
            raise _common.unsupported("max_codes")
        return _checks.integer(settings.nprobe, "nprobe"), None


class IndexIVFFlat(IndexIVF):
    """IVF with its rows in full precision."""

    def __init__(self, quantizer: Index, d: int, nlist: int, metric: int = METRIC_L2) -> None:
        self._create_ivf(quantizer, d, nlist, metric, None)


class IndexIVFScalarQuantizer(IndexIVF):
    """IVF with one or two bytes for a value. It rounds the rows themselves, never residuals."""

    def __init__(
        self,
        quantizer: Index,
        d: int,
        nlist: int,
        qtype: int,
        metric: int = METRIC_L2,
        by_residual: bool = True,
    ) -> None:
        self._create_ivf(quantizer, d, nlist, metric, qtype)


def try_extract_index_ivf(index: Index) -> IndexIVF | None:
    """The IVF index that index is or wraps, or None."""
    inner = layers(index)[-1]
    return inner if isinstance(inner, IndexIVF) else None


def extract_index_ivf(index: Index) -> IndexIVF:
    """The IVF index that index is or wraps."""
    inner = try_extract_index_ivf(index)
    if inner is None:
        raise _checks.wrong_type("index", index, "an IVF index")
    return inner
