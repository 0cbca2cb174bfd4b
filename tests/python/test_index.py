import copy
import errno
import gzip
import io
import pickle
import threading

import gsearch
import gsearch.faiss
import numpy as np
import pytest
from support import assert_nearest, assert_same_bits, exact_values, filled


@pytest.mark.parametrize("metric", ["l2", "ip", "cosine"])
@pytest.mark.parametrize("kind", ["flat", "ivf"])
def test_search_matches_float64_brute_force(rows, queries, metric, kind):
    index = filled(rows, metric=metric, kind=kind, lists=8 if kind == "ivf" else None)
    answer = index.search(queries, 10, recall=1)
    assert (answer[0].dtype, answer[1].dtype) == (np.float32, np.int64)
    assert_nearest(answer, exact_values(queries, rows, metric), largest=metric != "l2")


def test_missing_hits_and_empty_batches():
    index = gsearch.Index(2)
    assert index.add([]).shape == (0,)
    assert index.search([[1, 2]], 2)[1].tolist() == [[-1, -1]]
    index.add([[3, 4]])
    distances, ids = index.search([0, 0], 2)
    assert (distances.tolist(), ids.tolist()) == ([[25, np.inf]], [[0, -1]])
    assert index.search(np.empty((0, 2)), 3)[1].shape == (0, 3)
    assert [part.tolist() for part in index.range_search([], 1)] == [[0], [], []]


def test_ids_stay_fixed_through_changes():
    index = filled(np.arange(10.0)[:, None])
    assert index.remove([3, 3, 99]) == 1
    assert index.search([[7]], 1)[1].tolist() == [[7]]
    assert index.add([[50]]).tolist() == [10]
    assert index.upsert([[-1], [-2]], [7, 20]).tolist() == [7, 20]
    assert index.get([20, 7, 8]).tolist() == [[-2], [-1], [8]]
    assert index.ids().tolist() == [0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 20]
    assert index.contains([3, 4]).tolist() == [False, True]
    assert (3 in index, 4 in index, len(index)) == (False, True, 11)


@pytest.mark.parametrize("wrap", [list, tuple, iter, np.array, lambda ids: np.array(ids, "u8")])
def test_large_ids_come_back_unchanged(wrap):
    ids = [2**53 + 1, 2**63 - 1]
    index = gsearch.Index(1)
    assert index.add([[0], [1]], wrap(ids)).tolist() == ids
    assert index.search([[0]], 2)[1].tolist() == [ids]


def test_a_mix_of_integer_types_does_not_pass_through_floats():
    index = gsearch.Index(1)
    assert index.add([[0], [1]], [np.uint64(2**53 + 1), np.int8(1)]).tolist() == [2**53 + 1, 1]


def test_filters(rows, queries):
    index = filled(rows)
    allowed = np.arange(0, len(rows), 7)
    values = exact_values(queries, rows)
    values[:, np.arange(len(rows)) % 7 != 0] = np.inf
    mask = np.isfinite(values[0])
    stored = pickle.loads(pickle.dumps(gsearch.IdSet.from_mask(mask)))
    for allow in allowed, set(allowed.tolist()), range(0, 600, 7), gsearch.IdSet(allowed), stored:
        assert_nearest(index.search(queries, 5, allow=allow), values)
    for deny in np.flatnonzero(~mask), gsearch.IdSet.from_mask(~mask):
        assert_nearest(index.search(queries, 5, deny=deny), values)
    for nothing in [], set(), np.empty(0), gsearch.IdSet([]), gsearch.IdSet.from_mask([]):
        assert (index.search(queries, 2, allow=nothing)[1] == -1).all()


def test_range_search_includes_the_radius_and_has_a_limit():
    index = filled(np.array([[3.0], [1], [2], [10]]))
    offsets, distances, ids = index.range_search([[0], [100], [10]], 4)
    assert (offsets.tolist(), ids.tolist()) == ([0, 2, 2, 3], [1, 2, 3])
    assert distances.tolist() == [1, 4, 0]
    with pytest.raises(gsearch.LimitError):
        index.range_search([[0]], 4, max_results=1)


def test_the_best_k_within_a_radius():
    index = filled(np.array([[3.0], [1], [2], [10]]))
    distances, ids = index.search([[0], [9], [100]], 2, radius=9)
    assert ids.tolist() == [[1, 2], [3, -1], [-1, -1]]
    assert distances.tolist() == [[1, 4], [1, np.inf], [np.inf, np.inf]]


def test_strict_nprobe_centroids_and_statistics():
    index = gsearch.Index(1, kind="ivf")
    index.set_centroids([[0], [100]])
    index.add([[1], [99], [2]])
    assert index.centroids().tolist() == [[0], [100]]
    assert index.assignments().tolist() == [0, 1, 0]
    stats = gsearch.SearchStats()
    assert index.search([[0]], 3, nprobe=1)[1].tolist() == [[0, 2, 1]]
    found = index.search([[0]], 3, nprobe=1, strict_nprobe=True, threads=1, stats=stats)[1]
    assert (found.tolist(), stats.lists_probed) == ([[0, 2, -1]], 1)


def test_train_and_calibrate(rows, queries):
    index = gsearch.Index(12, "ivf", lists=5)
    index.train(rows)
    assert (index.info().trained, index.lists, len(index)) == (True, 5, 0)
    index.add(rows)
    changes = index.info().changes
    index.calibrate(queries)
    assert index.info().changes > changes
    index.train()
    index.calibrate()
    assert_nearest(index.search(queries, 3, nprobe=5), exact_values(queries, rows))


def test_merge_keeps_ids_and_labels():
    index, other = gsearch.Index(1), gsearch.Index(1)
    index.add([[0]], labels=["né"])
    other.add([[1], [2], [3]], [5, 6, 7], labels=[None, "", "x" * 1000])
    index.merge(other)
    assert index.labels([0, 5, 6, 7]) == ["né", None, "", "x" * 1000]
    assert len(other) == 3


def test_info_describes_the_index():
    index = gsearch.Index(3, "ivf", "cosine", "f16", None, None, "cpu", 1, seed=2**64 - 1)
    described = index.dim, index.kind, index.metric, index.storage, index.device, index.transform
    assert described == (3, "ivf", "cosine", "f16", "cpu", None)
    assert (index.info().threads, index.info().seed) == (1, 2**64 - 1)
    assert "dim=3 rows=0" in repr(index)


@pytest.mark.parametrize("mmap", [False, True])
def test_save_and_load(tmp_path, rows, queries, mmap):
    index, path = filled(rows, kind="ivf", lists=4), tmp_path / "né\udcff.gsi"
    index.save(path)
    gsearch.verify(path)
    loaded = gsearch.load(path, mmap=mmap)
    assert loaded.info().mapped == mmap
    assert_same_bits(loaded.search(queries, 5, nprobe=1), index.search(queries, 5, nprobe=1))
    if mmap:
        with pytest.raises(gsearch.ReadOnlyError):
            loaded.add(rows)
        assert pickle.loads(pickle.dumps(loaded)).remove([0]) == 1


def test_file_objects(tmp_path, rows, queries):
    index = filled(rows)
    with gzip.open(tmp_path / "index.gz", "wb") as file:
        index.save(file)
    with gzip.open(tmp_path / "index.gz") as file:
        assert_same_bits(gsearch.load(file).search(queries, 3), index.search(queries, 3))

    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:1000])

    whole, slow = io.BytesIO(), Slow()
    index.save(whole)
    index.save(slow)
    assert slow.getvalue() == whole.getvalue()


def test_a_file_objects_own_error_comes_through(rows):
    index = filled(rows)

    class Broken:
        def write(self, data):
            raise ZeroDivisionError

        read = write

    class Nosy:
        def write(self, data):
            index.add(rows)

    with pytest.raises(ZeroDivisionError):
        index.save(Broken())
    with pytest.raises(ZeroDivisionError):
        gsearch.load(Broken())
    with pytest.raises(gsearch.ArgumentError, match="binary"):
        gsearch.load(io.StringIO("text"))
    with pytest.raises(gsearch.ArgumentError, match="waiting"):
        index.save(Nosy())
    assert len(index) == len(rows)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, gsearch.Index.copy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_are_independent(rows, queries, clone):
    index = filled(rows, threads=1)
    other = clone(index)
    assert_same_bits(other.search(queries, 3), index.search(queries, 3))
    other.remove([0])
    assert (len(index), len(other), other.info().threads) == (600, 599, 1)


class Documents(gsearch.Index):
    __slots__ = ("__owner", "unset")

    def __init__(self, texts):
        super().__init__(2, metric="l1", transform="center")
        self.texts, self.__owner = texts, "me"

    def owner(self):
        return self.__owner


class Locked(gsearch.Index):
    def __getstate__(self):
        return super().__getstate__() | {"attributes": {}}

    def __setstate__(self, state):
        super().__setstate__(state)
        self.lock = threading.Lock()


class Tenant(gsearch.IdSet):
    pass


class Words(gsearch.faiss.IndexFlatL2):
    __slots__ = ("words",)


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, gsearch.Index.copy, through_pickle])
def test_a_copy_of_a_subclass_is_whole(clone):
    index = Documents(["near", "far"])
    index.add([[10, 10], [12, 12]], [4, 9], labels=index.texts)
    index.itself = index
    other = clone(index)
    index.remove([4])
    assert (type(other), other.texts, other.owner()) == (Documents, ["near", "far"], "me")
    is_deep = clone in (copy.deepcopy, through_pickle)
    assert (other.texts is not index.texts, other.itself is other) == (is_deep, is_deep)
    distances, ids = other.search([10, 10], 2)
    assert (distances.tolist(), ids.tolist()) == ([[0, 4]], [[4, 9]])
    assert other.labels(ids) == [["near", "far"]]


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, through_pickle])
def test_other_subclasses_keep_their_state(rows, clone):
    locked, tenant, words = Locked(2), Tenant([7]), Words(12)
    locked.lock, tenant.name, words.words = threading.Lock(), "a", ["b"]
    assert clone(locked).lock is not locked.lock
    assert (clone(tenant).name, clone(words).words, clone(words).d) == ("a", ["b"], 12)
    assert filled(rows).search(rows[0], 1, allow=clone(tenant))[1].item() == 7


def test_a_merge_refuses_rows_that_would_mean_something_else(rows):
    index = filled(rows[:300], transform="center")
    for options in {"transform": "center"}, {}, {"transform": "center", "metric": "ip"}:
        with pytest.raises(gsearch.ArgumentError, match=r"transform|metric"):
            index.merge(filled(rows[300:], range(300, 600), **options))
    alike = index.copy()
    alike.remove(range(300))
    alike.add(rows[300:])
    index.merge(alike)
    assert_nearest(index.search(rows[295:305], 3), exact_values(rows[295:305], rows))


def test_labels_take_what_search_returns():
    index = gsearch.Index(1)
    index.add([[0], [5]], labels=["a", "b"])
    ids = index.search([[1], [4]], 3)[1]
    for given in ids, ids.tolist(), list(ids), np.asfortranarray(ids):
        assert index.labels(given) == [["a", "b", None], ["b", "a", None]]
    assert (index.labels(ids[1]), index.labels(ids[:0])) == (["b", "a", None], [])


def test_the_recall_holds_with_the_lists_of_a_very_large_index():
    """These are the lists of 17 million rows, far more than the stopping rule is fitted to."""
    points = np.random.default_rng(0).standard_normal((100_300, 32)) / np.sqrt(np.arange(1, 33))
    queries, rows = np.split(points.astype(np.float32), [300])
    index = gsearch.Index(32, kind="ivf", lists=8192, device="cpu")
    index.train(rows)
    index.add(rows)
    values = (rows**2).sum(axis=1) - 2 * queries @ rows.T
    truth = np.argpartition(values, 10)[:, :10]
    for asked in (0.9, 0.95, 0.99):
        found = index.search(queries, 10, recall=asked)[1]
        assert sum(map(len, map(np.intersect1d, found, truth))) / truth.size >= asked - 0.005


@pytest.mark.parametrize("metric", ["l2", "ip"])
def test_measured_recall_is_that_against_brute_force(rows, queries, metric):
    index = filled(rows, kind="ivf", metric=metric, lists=24)
    index.train()
    values = exact_values(queries, rows, metric) * (1 if metric == "l2" else -1)
    values[:, :100] = np.inf
    found = index.search(queries, 10, nprobe=2, deny=range(100))[1]
    hits = sum(map(len, map(np.intersect1d, found, np.argsort(values)[:, :10])))
    stats = gsearch.SearchStats()
    measured = index.measure_recall(queries, 10, nprobe=2, deny=range(100), stats=stats)
    assert 0 < measured == hits / 200 < 1
    assert 2 * 20 <= stats.lists_probed < 24 * 20
    assert (
        index.measure_recall(queries, 10, recall=1) == filled(rows).measure_recall(queries, 9) == 1
    )


NAN_IN_ROW_17 = np.zeros((20, 2))
NAN_IN_ROW_17[17, 1] = np.nan
Q = [[0, 0]]


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda i: i.add(NAN_IN_ROW_17), ValueError, "row 17"),
        (lambda i: i.search(NAN_IN_ROW_17, 1), ValueError, "row 17"),
        (lambda i: i.add([[0, 1e20]]), ValueError, "row 0"),
        (lambda i: i.add([[1, 2, 3]]), ValueError, "3 columns.*2"),
        (lambda i: i.add([[1, 2], [3]]), ValueError, "vectors"),
        (lambda i: i.add(np.zeros((1, 1, 2))), ValueError, r"\(1, 1, 2\)"),
        (lambda i: i.add([["a", "b"]]), TypeError, "real numbers"),
        (lambda i: i.add([[1j, 0]]), TypeError, "complex"),
        (lambda i: i.add([[None, 0]]), TypeError, "object"),
        (lambda i: i.add(None), TypeError, "NoneType"),
        (lambda i: i.add(np.ma.masked_equal([[1.0, 2]], 1)), ValueError, "masked"),
        (lambda i: i.add(Q, [5]), gsearch.DuplicateIdError, "5"),
        (lambda i: i.add(Q * 2, [8, 8]), gsearch.DuplicateIdError, "8"),
        (lambda i: i.add(Q, [-1]), ValueError, "-1"),
        (lambda i: i.add(Q, [2**63]), ValueError, str(2**63)),
        (lambda i: i.add(Q, np.array([2**63], "u8")), ValueError, str(2**63)),
        (lambda i: i.add(Q, [1.5]), TypeError, "float"),
        (lambda i: i.add(Q, np.array([1.0])), TypeError, "float64"),
        (lambda i: i.add(Q, [1, 2]), ValueError, "ids"),
        (lambda i: i.add(Q * 2, {1, 2}), TypeError, "order"),
        (lambda i: i.add(Q, labels=["a", "b"]), ValueError, "labels"),
        (lambda i: i.add(Q, labels="a"), TypeError, "labels"),
        (lambda i: i.remove("5"), TypeError, "str"),
        (lambda i: i.get([6]), KeyError, "6"),
        (lambda i: i.labels([6]), KeyError, "6"),
        (lambda i: i.labels([[5, 5], [5]]), ValueError, "ids"),
        (lambda i: i.measure_recall([], 1), ValueError, "queries"),
        (lambda i: i.measure_recall(Q, 0), ValueError, "k"),
        (lambda i: i.search([0.0, 0, 0], 1), ValueError, "3 columns"),
        (lambda i: i.merge(3), TypeError, "Index"),
        (lambda i: i.search(Q, 0), ValueError, "k"),
        (lambda i: i.search(Q, 2.5), TypeError, "k"),
        (lambda i: i.search(Q, 2**70), ValueError, "k"),
        (lambda i: i.search(Q, 2**60), MemoryError, "shape"),
        (lambda i: i.search(Q, 1, nprobe=0), ValueError, "nprobe"),
        (lambda i: i.search(Q, 1, nprobe=2), ValueError, "nprobe"),
        (lambda i: i.search(Q, 1, recall=0), ValueError, "recall"),
        (lambda i: i.search(Q, 1, allow=[True]), TypeError, "from_mask"),
        (lambda i: i.search(Q, 1, allow=np.ones(1, bool)), TypeError, "from_mask"),
        (lambda i: i.range_search(Q, "1"), TypeError, "radius"),
        (lambda i: i.range_search(Q, np.nan), ValueError, "radius"),
        (lambda i: i.save("no/such/folder/index"), FileNotFoundError, "no/such/folder"),
        (lambda i: i.save("a\0b"), ValueError, "null"),
        (lambda i: i.save(3), TypeError, "path"),
        (lambda i: gsearch.load("no such file"), FileNotFoundError, "no such file"),
        (lambda i: gsearch.load(__file__), gsearch.FormatError, "test_index"),
        (lambda i: gsearch.Index(0), ValueError, "dim"),
        (lambda i: gsearch.Index(2, kind="hnsw"), ValueError, "hnsw"),
        (lambda i: gsearch.Index(2, metric=1), TypeError, "metric"),
        (lambda i: gsearch.Index(2, metric="\ud800"), ValueError, "metric"),
        (lambda i: gsearch.Index(2, lists=4), ValueError, "lists"),
        (lambda i: gsearch.Index(2, threads=2**40), ValueError, "threads"),
        (lambda i: gsearch.Index(2, device="cuda:99"), gsearch.DeviceError, "(?i)cuda"),
    ],
)
def test_errors_have_both_types_and_change_nothing(call, kind, words):
    index = gsearch.Index(2)
    index.add([[1, 1]], [5])
    with pytest.raises(kind, match=words) as caught:
        call(index)
    assert isinstance(caught.value, gsearch.Error)
    again = pickle.loads(pickle.dumps(caught.value))
    assert (type(again), str(again)) == (type(caught.value), str(caught.value))
    assert (index.ids().tolist(), index.info().changes) == ([5], 1)


def test_an_error_carries_its_row_and_column():
    index = gsearch.Index(2)
    for call, place in [
        (lambda: index.add(NAN_IN_ROW_17), (17, 1)),
        (lambda: index.search(NAN_IN_ROW_17, 1), (17, 1)),
        (lambda: index.add(Q * 3, [4, 5, -6]), (2, None)),
        (lambda: index.add(Q * 2, labels=["a", 3]), (1, None)),
        (lambda: index.add([[1, 2, 3]]), (None, None)),
    ]:
        with pytest.raises(gsearch.Error) as caught:
            call()
        again = pickle.loads(pickle.dumps(caught.value))
        assert (again.row, again.column) == place


def test_a_system_error_carries_its_errno(tmp_path):
    with pytest.raises(OSError) as caught:
        gsearch.load(tmp_path / "absent")
    assert caught.value.errno == errno.ENOENT


def test_rebuild_keeps_the_fitted_transform_the_ids_and_the_labels():
    index = gsearch.Index(2, transform="center", storage="f16")
    index.add([[10, 10], [12, 12], [50, 50]], [4, 7, 9], labels=["a", None, "c"])
    index.remove([9])
    other = gsearch.rebuild(index, "ivf", lists=2)
    info = other.info()
    assert (info.kind, info.storage, info.lists) == ("ivf", "f16", 2)
    distances, ids = other.search([[10, 10]], 2)
    assert (distances.tolist(), ids.tolist()) == ([[0, 8]], [[4, 7]])
    assert other.labels([4, 7]) == ["a", None]
    assert other.add([[0, 0]]).tolist() == [10] and len(index) == 2
    with pytest.raises(gsearch.ArgumentError, match="lists"):
        gsearch.rebuild(index, lists=2)


@pytest.mark.parametrize("form", [list, np.array, np.uint8, iter, gsearch.IdSet])
@pytest.mark.parametrize("gone", [[], [4]])
def test_a_mask_of_integers_is_not_taken_for_the_ids_0_and_1(rows, form, gone):
    index = filled(rows[:6])
    index.remove(gone)
    for mask in ([0, 0, 0, 1, 0, 1], [0] * len(index), [1] * len(index)):
        for name in ("allow", "deny"):
            for call in (index.search, index.range_search, index.measure_recall):
                with pytest.raises(gsearch.ArgumentError, match=f"{name}: .* could be a mask"):
                    call(rows[:1], 1, **{name: form(mask)})
        if form is not gsearch.IdSet:
            with pytest.raises(gsearch.ArgumentError, match="flatnonzero"):
                index.remove(form(mask))
    assert len(index) == 6 - len(gone)


def test_the_ids_0_and_1_are_still_ids_where_they_cannot_be_a_mask(rows):
    index = filled(rows[:4])
    assert index.search(rows[:1], 3, allow=gsearch.IdSet([1, 0, 1]))[1].tolist() == [[0, 1, -1]]
    assert index.remove([1, 1, 0]) == 2
    assert index.remove([1, 0, 3, 1]) == 1
    pair = filled(rows[:2])
    assert pair.remove(pair.ids()) == 2
