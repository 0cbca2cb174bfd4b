"""Run by test_cuda.py, in a process that has the emulator as its CUDA module."""

import pickle
import sys

import fake_cupy as cupy
import gsearch
import gsearch.faiss as faiss
import numpy as np
import pytest
from support import assert_same_bits, filled


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    vars(cupy.state).update(device=0, stream=0, waits=0)


@pytest.fixture
def rows(rng):
    return rng.normal(size=(80, 12)).astype(np.float32)


def from_card(arrays, card=0):
    assert [array.device.id for array in arrays] == [card] * len(arrays)
    return [array.get() for array in arrays]


@pytest.mark.parametrize("device", ["cpu", "cuda:0", "cuda:1"])
def test_results_come_back_on_the_callers_card(rows, queries, device):
    reference, index = filled(rows), gsearch.Index(12, device=device)
    with cupy.Device(1):
        x, q, some = map(cupy.asarray, (rows, queries[:4], np.arange(0, 80, 3)))
    assert_same_bits(from_card([index.add(x)], 1), [np.arange(80)])
    expected = reference.search(queries[:4], 3, allow=some.get())
    assert_same_bits(from_card(index.search(q, 3, allow=some), 1), expected)
    assert_same_bits(index.search(queries[:4], 3, allow=some), expected)
    expected = reference.range_search(queries[:4], 15)
    assert_same_bits(from_card(index.range_search(q, 15), 1), expected)
    assert_same_bits(from_card([index.get(some)], 1), [rows[::3]])
    assert index.remove(some) == 27
    assert not from_card([index.contains(some)], 1)[0].any()


@pytest.mark.parametrize(
    ("device", "current", "passed", "waits"),
    [("cuda:0", 0, 1, 0), ("cuda:0", 2, 2, 0), ("cpu", 2, 2, 0), ("cuda:1", 2, 0, 1)],
)
def test_the_callers_stream_orders_the_work(monkeypatch, rows, device, current, passed, waits):
    index, streams, search = filled(rows, device=device), [], gsearch._core.Search
    monkeypatch.setattr(gsearch._core, "Search", lambda *a: streams.append(a[7]) or search(*a))
    cupy.state.stream = current
    assert index.search(cupy.asarray(rows[7:8]), 1)[1].get().tolist() == [[7]]
    assert (streams, cupy.state.waits) == ([passed], waits)


def test_tools_run_where_their_input_is(rows):
    x = cupy.asarray(rows)
    assert_same_bits(from_card(gsearch.knn(x, x, 2)), gsearch.knn(rows, rows, 2))
    means = gsearch.kmeans(x, 3, iterations=2)
    assert_same_bits(from_card(means), gsearch.kmeans(rows, 3, iterations=2))
    assert_same_bits(from_card(gsearch.top_k(x, 3)), gsearch.top_k(rows, 3))
    assert_same_bits(from_card([gsearch.evaluate("a * b", a=rows[0], b=x)]), [rows[0] * rows])


def test_an_index_moves_between_devices(rows, queries):
    index = filled(rows, device="auto")
    moved = pickle.loads(pickle.dumps(index)), index.copy("cpu"), index.copy("cuda:1")
    assert [one.device for one in moved] == ["cuda:0", "cpu", "cuda:1"]
    for one in moved:
        assert_same_bits(one.search(queries[:3], 2), index.search(queries[:3], 2))


def test_faiss_indexes_go_to_a_card_and_back(rows, queries):
    index = faiss.index_factory(12, "IDMap,IVF4,Flat")
    index.train(rows)
    index.add_with_ids(rows[:60], np.arange(60) * 5)
    on_card = faiss.index_cpu_to_gpu(faiss.StandardGpuResources(), 1, index)
    assert (faiss.get_num_gpus(), on_card._store.engine.device) == (2, "cuda:1")
    for side in index, on_card:
        side.add_with_ids(rows[60:], np.arange(20))
        side.remove_ids([5, 10])
    back = faiss.index_gpu_to_cpu(on_card)
    assert back._store.engine.device == "cpu"
    for side in on_card, back:
        assert_same_bits(side.search(queries[:4], 30), index.search(queries[:4], 30))


def test_faiss_gpu_classes(rows, queries):
    resources, config = faiss.StandardGpuResources(), faiss.GpuIndexFlatConfig()
    resources.setTempMemory(100 << 20)
    config.device, config.useFloat16 = 1, True
    flat = faiss.GpuIndexFlatIP(resources, 12, config)
    flat.add(rows)
    assert (flat.getDevice(), flat._store.engine._placement.scratch_bytes) == (1, 100 << 20)
    expected = filled(rows, metric="ip", storage="f16").search(queries[:3], 5)
    back, other = faiss.index_gpu_to_cpu(flat), faiss.GpuIndexFlat(resources, 12, flat.metric_type)
    other.copyFrom(back)
    assert (type(back), other.getDevice()) == (faiss.IndexFlatIP, 0)
    for side in flat, back, other, faiss.deserialize_index(faiss.serialize_index(flat)):
        assert_same_bits(side.search(queries[:3], 5), expected)

    ivf, on_host = faiss.GpuIndexIVFFlat(resources, 12, 4), faiss.index_factory(12, "IVF4,Flat")
    ivf.train(rows)
    ivf.add(rows)
    ivf.setNumProbes(2)
    assert (ivf.nprobe, ivf.getNumProbes()) == (2, 2)
    faiss.GpuParameterSpace().set_index_parameter(ivf, "nprobe", 4)
    resources.setDefaultNullStreamAllDevices()
    resources.syncDefaultStreamCurrentDevice()
    resources.noTempMemory()
    ivf.copyTo(on_host)
    again = faiss.index_cpu_to_gpu(resources, 0, on_host)
    assert isinstance(again, faiss.GpuIndexIVFFlat)
    assert again._store.engine._placement.scratch_bytes == 64 << 20
    for side in ivf, on_host:
        assert_same_bits(side.search(queries[:3], 5), filled(rows).search(queries[:3], 5))


@pytest.mark.parametrize("shard", [False, True])
@pytest.mark.parametrize(("description", "metric"), [("IDMap2,Flat", 0), ("IVF4,Flat", 1)])
def test_faiss_indexes_spread_over_every_card(rows, queries, shard, description, metric):
    index, options = faiss.index_factory(12, description, metric), faiss.GpuMultipleClonerOptions()
    index.train(rows)
    index.add_with_ids(rows[:60], np.arange(60) * 5)
    options.shard = shard
    spread = faiss.index_cpu_to_all_gpus(index, options)
    parts = [(part.device, len(part)) for part in spread._store.engine.parts]
    assert parts == [(f"cuda:{card}", 30 if shard else 60) for card in (0, 1)]
    with pytest.raises(gsearch.ArgumentError, match="row 3"):
        spread.add_with_ids(rows[:4] * [[1], [1], [1], [np.nan]], np.arange(4))
    for side in index, spread:
        side.add_with_ids(rows[40:], np.arange(40))  # Some tie with an earlier row.
        assert side.remove_ids([5, 10]) == 4
    q, some = queries[:3], faiss.SearchParametersIVF(sel=faiss.IDSelectorRange(20, 200))
    reread = faiss.deserialize_index(faiss.serialize_index(spread))
    assert_same_bits(reread.search(q, 99)[:1], index.search(q, 99)[:1])
    for side in spread, faiss.index_gpu_to_cpu(spread):
        assert_same_bits(side.search(q, 99), index.search(q, 99))
        assert_same_bits(side.search(q[:1], 5, params=some), index.search(q[:1], 5, params=some))
        assert_same_bits(side.range_search(q, 20 * metric), index.range_search(q, 20 * metric))
        assert_same_bits([side.reconstruct_batch([39, 0, 55])], [rows[[79, 40, 11]]])
    spread.reset()
    assert spread.search(q[:1], 1)[1].tolist() == [[-1]]
