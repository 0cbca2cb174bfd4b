import copy
import json
import os
import pickle
import signal
import threading
import time

import gsearch
import numpy as np
import pytest
from support import assert_nearest, assert_same_bits, exact_values, filled, need, run_python

# Before Ray is imported, so that nothing in this file can leave loopback even by mistake.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
os.environ.pop("RAY_ADDRESS", None)
ray = need("ray")
sharding = need("gsearch.ray")
routing = need("gsearch.ray._routing")
ShardedIndex = sharding.ShardedIndex


@pytest.fixture(scope="module", autouse=True)
def local_ray():
    # By default Ray takes 20 seconds to see that a node has died.
    checks = {"health_check_initial_delay_ms": 1000, "health_check_period_ms": 500}
    sharding.start_local(
        num_cpus=2, num_gpus=0, object_store_memory=200 * 2**20, _system_config=checks
    )
    yield
    ray.shutdown()


@pytest.fixture
def rows(rng):
    """Few distinct values, so that ties cross the shards."""
    return rng.integers(1, 4, (600, 6)).astype(np.float32) * np.float32(0.7)


def assert_same_answers(sharded, single, queries):
    for k in 7, len(single) + 3:
        assert_same_bits(sharded.search(queries, k), single.search(queries, k))
    assert_same_bits([sharded.ids()], [single.ids()])


def kill(index, number):
    """As a crash would, with no word to Ray."""
    os.kill(ray.get(index.actors[number].call.remote(None, "ping")).value, signal.SIGKILL)


def test_routing_is_fixed_and_even():
    # SplitMix64's first outputs from seed 0 are published; these ids are the states behind them.
    states = np.array([0x9E3779B97F4A7C15, 0x3C6EF372FE94F82A], np.uint64).astype(np.int64)
    assert routing.shard_of(states, 4096).tolist() == [0xE22, 0x6E7]
    for step in 1, 6, 2**40:
        assert np.bincount(routing.shard_of(np.arange(60_000) * step, 6)).min() > 9600
    ids = np.arange(20_000)
    for old, new in (1, 3), (3, 2), (5, 7), (8, 4):
        moves = set(zip(routing.shard_of(ids, new), routing.shard_of(ids, old), strict=True))
        assert moves == {(n, o) for n in range(new) for o in routing.overlapping(n, new, old)}


def test_merging_puts_nan_after_infinity_and_before_missing_hits():
    inf, nan = np.inf, np.nan
    first = np.array([[1, nan, inf]], "f4"), np.array([[4, 2, -1]])
    second = np.array([[inf, nan, inf]], "f4"), np.array([[9, 1, -1]])
    assert routing.merge_nearest([first, second], False)[1].tolist() == [[4, 9, 1]]


def test_it_has_every_public_name_of_an_index():
    assert {name for name in dir(gsearch.Index) if name[0] != "_"} <= set(dir(ShardedIndex))


def test_ray_stays_on_loopback_with_no_dashboard():
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert "dashboard" not in ray._private.worker._global_node.all_processes


@pytest.mark.parametrize(("metric", "storage"), [("l2", "f32"), ("cosine", "f16")])
def test_every_method_matches_one_index(rows, queries, metric, storage):
    single = gsearch.Index(6, metric=metric, storage=storage)
    other = filled(rows[:50], np.arange(50) + 2**62, metric=metric, storage=storage)
    radius = 9 if metric == "l2" else 0.3

    def use(index):
        yield from index.search(queries, 2)
        yield index.add(rows[:400], labels=map(str, range(400)))
        yield index.remove(range(390, 450))
        yield index.add(rows[400:])
        yield index.upsert(queries[:2], [5, 2**53 + 1])
        index.merge(other)
        yield index.add(rows[:1])
        yield index.add([])
        yield from (len(index), index.get([2**53 + 1, 7, 7]), index.contains([395, 400]))
        yield from (index.labels([9, 8, 3]), index.info().largest_id, 395 in index)
        assert index.labels([[9, -1], [-1, 3]]) == [["9", None], [None, "3"]]
        yield from index.search(queries, 5, allow=range(0, 300, 3), deny=gsearch.IdSet([3, 6]))
        yield from index.search(queries, 2, allow=[])
        yield from index.search(queries, 9, radius=radius)
        yield from index.search(queries[:0], 2)
        yield from index.range_search(queries, radius, deny=range(100))

    with ShardedIndex(6, shards=3, metric=metric, storage=storage) as sharded:
        assert_same_bits(list(use(sharded)), list(use(single)))
        assert_same_answers(sharded, single, queries)
        hits = len(single.range_search(queries, radius)[2])
        assert len(sharded.range_search(queries, radius, max_results=hits)[2]) == hits > 100
        with pytest.raises(gsearch.LimitError):
            sharded.range_search(queries, radius, max_results=hits - 1)
        with pytest.raises(KeyError, match="395"):
            sharded.get([1, 395])
        with pytest.raises(gsearch.UnsupportedError):
            pickle.dumps(sharded)
    with pytest.raises(gsearch.ArgumentError, match="closed"):
        len(sharded)


def test_ivf_shards_and_their_copy(rows, queries):
    with ShardedIndex(6, 2, "ivf", lists=4) as index:
        index.train(rows)
        index.add(rows)
        index.calibrate(queries)
        stats = gsearch.SearchStats()
        assert_nearest(index.search(queries, 5, nprobe=4, stats=stats), exact_values(queries, rows))
        assert (index.lists, stats.lists_probed) == (8, 8 * len(queries))
        distances = exact_values(rows, index.centroids()).reshape(600, 2, 4)
        shard, nearest = np.divmod(index.assignments(), 4)
        assert shard.tolist() == routing.shard_of(index.ids(), 2).tolist()
        own = distances[range(600), shard]
        assert np.allclose(own[range(600), nearest], own.min(axis=1))
        with index.copy() as other:
            assert_same_bits(other.search(queries, 5, nprobe=1), index.search(queries, 5, nprobe=1))
            other.remove(range(600))
            assert len(index) == 600
            other.merge(index)
            assert_same_bits([other.get(range(600))], [rows])


@pytest.mark.parametrize("metric", ["l2", "ip"])
def test_measured_recall_is_that_of_one_index_with_the_same_lists(rows, queries, metric):
    single = gsearch.Index(6, "ivf", metric)
    options = [{}, {"radius": 12 if metric == "l2" else 1}, {"deny": range(0, 600, 2)}]
    with ShardedIndex(6, 2, "ivf", metric) as sharded:
        for index in single, sharded:
            index.set_centroids(queries)
            index.add(rows)
        for k, more in zip([20, 10**12, 20], options, strict=True):
            asked = {"queries": queries, "k": k, "nprobe": 1, "strict_nprobe": True, **more}
            assert 0 < sharded.measure_recall(**asked) == single.measure_recall(**asked) < 1
        assert sharded.measure_recall(queries, 3, recall=1, allow=iter(range(9))) == 1
        assert sharded.measure_recall(queries, 3, allow=[]) == 1


def test_subclasses_are_copied_and_merged(rows):
    class Named(ShardedIndex):
        pass

    class Locked(gsearch.Index):
        pass

    local = Locked(6, transform="center")
    local.lock = threading.Lock()  # It cannot be pickled.
    local.add(rows[:9], labels=list("abcdefghi"))
    with Named(6, 1, transform="center") as index:
        index.add(rows[:9], range(9, 18))
        index.merge(local)
        index.names = ["a"]
        with copy.deepcopy(index) as other:
            assert (type(other), other.names, other.labels([8])) == (Named, ["a"], ["i"])
            assert other.names is not index.names
            assert_same_answers(other, index, rows[:5])
        with pytest.raises(gsearch.ArgumentError, match="transform"):
            index.merge(filled(rows, range(100, 700), transform="center"))
        assert len(index) == 18


def test_a_failed_change_names_what_was_not_applied(rows):
    with ShardedIndex(6, 2, storage="f16") as index:
        bad = rows[:20].copy()
        bad[17, 2] = np.nan
        with pytest.raises(ValueError, match="row 17, column 2") as caught:
            index.add(bad)
        assert (caught.value.not_applied, len(index)) == (None, 0)

        bad[17, 2] = 70_000
        with pytest.raises(ValueError, match=r"row 17.*not applied") as caught:
            index.add(bad)
        assert (caught.value.row, caught.value.column) == (17, 2)
        missed = caught.value.not_applied.tolist()
        assert 17 in missed and 0 < len(index) < 20
        assert sorted(missed + index.ids().tolist()) == list(range(20))

        index.add(rows[missed], missed)
        with pytest.raises(gsearch.DuplicateIdError, match=r"no others were: 4\)"):
            index.add(rows[:1], [4])
        assert index.add(rows[:1]).tolist() == [20]


def test_a_dead_actor_is_restored_or_the_call_fails(tmp_path, rows, queries):
    single = filled(rows)
    with ShardedIndex(6, 2) as index:
        kill(index, 0)  # An empty shard has nothing to lose, even in the middle of a change.
        index.add(rows)
        index.save(tmp_path)
        index.remove([10**9])  # Changes nothing.
        ray.kill(index.actors[1])
        assert_same_answers(index, single, queries)

        added = index.add(rows[:40])
        kill(index, 0)
        for call in (
            lambda: index.search(queries, 1),
            lambda: len(index),
            lambda: index.save(tmp_path),
        ):
            with pytest.raises(sharding.ShardLostError, match=r"shard 0.*not saved"):
                call()
        with pytest.raises(sharding.ShardLostError) as caught:
            index.remove(range(50))
        assert caught.value.not_applied.tolist() == list(range(50))

        assert index.restore() == [0]
        kept = routing.shard_of(added, 2) == 1
        single.add(rows[:40][kept], added[kept])
        assert_same_answers(index, single, queries)
        assert len(list(tmp_path.iterdir())) == 3


def test_bit_vectors(tmp_path, rng):
    rows, options = (
        rng.integers(0, 256, (200, 2), np.uint8),
        {"metric": "hamming", "storage": "bit"},
    )
    single = gsearch.Index(16, **options)
    single.add(rows)
    with ShardedIndex(16, 2, **options) as index:
        index.add(rows)
        assert_same_answers(index, single, rows[:5])
        assert_same_bits([index.get([3, 4])], [rows[3:5]])
        index.save(tmp_path)
    with ShardedIndex.load(tmp_path, shards=1) as index:
        assert_same_answers(index, single, rows[:5])


def test_loading_with_another_number_of_shards(tmp_path, rng, queries):
    rows, options = rng.normal(size=(600, 6)), {"storage": "i8", "transform": "center,pca:4"}
    options["metric"], labels = "cosine", [f"{row}\0" if row % 3 else None for row in range(600)]
    single = filled(rows, **options)
    single.remove([599])
    with ShardedIndex(6, 2, **options) as index:
        index.add(rows, labels=labels)
        index.save(tmp_path)
        index.remove([599])
        index.save(tmp_path)
    assert len(list(tmp_path.iterdir())) == 3
    with sharding.load(tmp_path, mmap=True) as index:
        assert (index.shards, index.info().mapped) == (2, True)
        assert_same_answers(index, single, queries)
    with ShardedIndex.load(tmp_path, shards=3) as index:
        kill(index, 1)
        assert_same_answers(index, single, queries)
        assert index.labels(range(599)) == labels[:599]
        assert index.add(rows[:1]).tolist() == [600]

    next(tmp_path.glob("shard-1-*")).write_bytes(b"damaged")
    with pytest.raises(gsearch.FormatError, match="shard-1"):
        ShardedIndex.load(tmp_path, shards=1)


@pytest.mark.parametrize(
    "change",
    [{"shards": 2**40}, {"shards": "2"}, {"generation": "../../x"}, {"largest_id": None}, None],
)
def test_a_bad_manifest_is_refused(tmp_path, change):
    good = {"gsearch_sharded_format": 1, "shards": 1, "generation": "0" * 16, "largest_id": 3}
    (tmp_path / "manifest.json").write_text(json.dumps(good | change) if change else "[" * 4000)
    with pytest.raises(gsearch.FormatError, match=r"manifest\.json"):
        ShardedIndex.load(tmp_path)


def test_bad_arguments_start_no_actors(tmp_path):
    for options in {"shards": 0}, {"kind": "graph"}, {"device": "cuda:1"}, {"address": "auto"}:
        with pytest.raises(gsearch.ArgumentError, match=next(iter(options))):
            ShardedIndex(6, **options)
    with pytest.raises(gsearch.DeviceError, match="2 GPUs"):
        ShardedIndex(6, 2, device="cuda")
    with pytest.raises(gsearch.Error, match="no place"):
        ShardedIndex(6, 1, actor_options={"resources": {"absent": 1}}, start_timeout_s=0.3)
    with pytest.raises(FileNotFoundError):
        ShardedIndex.load(tmp_path)


def test_a_dataset_goes_to_the_shards_without_its_rows_coming_here(monkeypatch, rows, queries):
    data = need("ray.data")
    data.DataContext.get_current().enable_progress_bars = False
    pyarrow = need("pyarrow")
    tensors = data.from_numpy(np.array_split(rows, 3))
    lists = data.from_arrow(pyarrow.table({"vector": rows[:90].tolist(), "key": range(900, 990)}))
    single = filled(rows)
    single.add(rows[:90], range(900, 990))

    fetched, get = [], ray.get
    with ShardedIndex(6, 2) as index:
        with monkeypatch.context() as patch:
            patch.setattr(ray, "get", lambda *a, **k: fetched.append(get(*a, **k)) or fetched[-1])
            assert index.add_dataset(tensors, "data") == 600
        arrays = [value for value in fetched if hasattr(value, "shape")]
        assert arrays and all(value.shape == (200,) for value in arrays)
        assert index.add_dataset(lists, id_column="key") == 90
        assert_same_answers(index, single, queries)
        with pytest.raises(gsearch.DuplicateIdError, match="row 0 of the dataset") as caught:
            index.add_dataset(lists, id_column="key")
        assert caught.value.not_applied.tolist() == list(range(900, 990))
        assert index.add_dataset(lists, id_column="key", upsert=True) == 90
        with pytest.raises(gsearch.ArgumentError, match="no column 'vector'"):
            index.add_dataset(tensors)


def living_nodes():
    return {node["NodeID"] for node in ray.nodes() if node["Alive"]}


def wait_for_death(node):
    deadline = time.monotonic() + 120
    while node.node_id in living_nodes():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def nodes_of(index):
    where = lambda _: ray.get_runtime_context().get_node_id()  # noqa: E731
    return ray.get([actor.__ray_call__.remote(where) for actor in index.actors])


@pytest.fixture
def add_node():
    """Starts further nodes of the local Ray, each with its own processes, on loopback."""
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    started = []

    def add(num_cpus, **resources):
        settings = RayParams(
            gcs_address=ray.get_runtime_context().gcs_address,
            node_ip_address="127.0.0.1",
            num_cpus=num_cpus,
            num_gpus=0,
            resources={
                "TPU": 0,
                **resources,
            },  # Or Ray would look for one, as start_local explains.
            object_store_memory=100 * 2**20,
            include_dashboard=False,
        )
        node = Node(settings, head=False, shutdown_at_exit=False, spawn_reaper=False)
        started.append(node)
        while node.node_id not in living_nodes():
            assert node.remaining_processes_alive()
        return node

    yield add
    for node in started:
        node.kill_all_processes(check_alive=False, allow_graceful=True)
    for node in started:
        wait_for_death(node)


def test_shards_keep_off_a_node_that_has_no_cpus(rows, add_node):
    (worker,) = living_nodes()
    add_node(0)
    with ShardedIndex(6, 3) as index:
        assert nodes_of(index) == [worker] * 3
        assert index.add_dataset(need("ray.data").from_numpy(rows), "data") == 600


def test_a_node_dies_and_its_shards_move_to_another(tmp_path, rows, queries, add_node):
    doomed, kept, single = add_node(1, room=2), add_node(1, room=1), filled(rows)
    with ShardedIndex(6, 3, actor_options={"resources": {"room": 1}}) as index:
        index.add(rows)
        index.save(tmp_path)
        changed, unchanged = (n for n, node in enumerate(nodes_of(index)) if node == doomed.node_id)
        new = np.arange(1000, 1060)
        new = new[routing.shard_of(new, 3) != unchanged]
        index.add(rows[: len(new)], new)

        spare = add_node(1, room=2)
        doomed.kill_all_processes(check_alive=False, allow_graceful=False, wait=True)
        wait_for_death(doomed)
        with pytest.raises(sharding.ShardLostError, match=f"shard {changed}"):
            index.search(queries, 1)
        assert index.restore() == [changed]
        assert sorted(nodes_of(index)) == sorted([kept.node_id, spare.node_id, spare.node_id])
        survived = routing.shard_of(new, 3) != changed
        single.add(rows[: len(new)][survived], new[survived])
        assert_same_answers(index, single, queries)


def test_with_no_worker_yet_a_shard_asks_for_one(monkeypatch):
    monkeypatch.setattr(ray, "nodes", lambda: [{"NodeID": "ab", "Alive": True, "Resources": {}}])
    plan = need("gsearch.ray._cluster").plan
    assert plan(2, "cpu", None, None, None, None, 1, False, None).actor_options["num_cpus"] == 1
    chosen = plan(2, "cpu", None, None, None, {"num_cpus": 0}, 1, False, None).actor_options
    assert chosen["num_cpus"] == 0 and "label_selector" not in chosen


PROGRAM = """
    import sys, ray
    from gsearch.ray import ShardedIndex
    index = ShardedIndex(1, shards=1, address=(sys.argv[1:] or [None])[0])
    index.add([[5], [6]])
    print("answer", index.search([[7]], 1)[1].item(), ray.get_runtime_context().gcs_address)
"""


def test_joining_a_cluster():
    address = ray.get_runtime_context().gcs_address
    assert f"answer 1 {address}" in run_python(PROGRAM, address)


def test_with_no_ray_running_it_starts_its_own():
    printed = run_python(PROGRAM)
    assert "answer 1 127.0.0.1:" in printed
    assert ray.get_runtime_context().gcs_address not in printed


def test_shards_on_disk_answer_as_one_index_through_a_save_and_a_crash(rows, queries, tmp_path):
    single, place = filled(rows), {"on_disk": True, "folder": tmp_path}
    with ShardedIndex(6, shards=2, **place) as index:
        index.add(rows)
        index.save(tmp_path / "saved")
        kill(index, 0)
        assert_same_answers(index, single, queries)
        assert [info.on_disk for info in index.shard_info()] == [True, True]
    with ShardedIndex.load(tmp_path / "saved", shards=1, **place) as index:
        assert_same_answers(index, single, queries)
        assert index.info().on_disk


def test_shards_on_disk_run_on_a_card_that_is_asked_for(rows, queries, tmp_path, emulator):
    options = {"num_gpus": 0, "runtime_env": {"env_vars": {"GSEARCH_CUDA_MODULE": emulator}}}
    place = {"device": "cuda", "on_disk": True, "folder": tmp_path, "actor_options": options}
    single, queries = filled(rows), queries[:3]
    with ShardedIndex(6, shards=2, **place) as index:
        index.add(rows)
        assert index.remove([3, 5]) == single.remove([3, 5])
        assert_same_answers(index, single, queries)
        index.save(tmp_path / "saved")
    with ShardedIndex.load(tmp_path / "saved", shards=1, **place) as index:
        assert_same_answers(index, single, queries)
        (info,) = index.shard_info()
        assert (info.device, info.on_disk, info.rows_on_host) == ("cuda:0", True, True)
