"""Each program runs on FAISS and on gsearch.faiss, and what it yields must agree."""

import copy
import pickle

import gsearch.faiss
import numpy as np
import pytest
from faiss_pair import (
    CENTROIDS,
    IDS,
    IP,
    L2,
    D,
    Hits,
    Q,
    Ranges,
    X,
    assert_agree,
    compare,
    every_metric,
    failure,
    fill,
    make,
    real,
)
from support import assert_same_bits

EXACT = ["Flat", "SQfp16", "IDMap,Flat", "IDMap2,Flat", "IDMap2,SQfp16", "IVF8,Flat"]
DESCRIPTIONS = [*EXACT, "IDMap,IVF8,Flat"]


@every_metric
@pytest.mark.parametrize("description", DESCRIPTIONS)
def test_search(description, metric):
    def program(faiss):
        index = make(faiss, description, metric)
        yield type(index).__name__, index.d, index.metric_type, index.is_trained
        yield Hits(index.search(Q, 3))
        fill(index, description)
        yield index.ntotal
        for k in 1, 10, 600:
            yield Hits(index.search(Q, k))
        yield index.search(Q[:0], 4)
        yield index.assign(Q, 2)
        yield Hits(index.search(np.asfortranarray(Q, np.float64), 2))
        yield Ranges(index.range_search(Q, 18 if metric == L2 else 7))
        index.reset()
        yield index.ntotal, index.is_trained, Hits(index.search(Q, 1))

    compare(program)


@every_metric
@pytest.mark.parametrize("description", EXACT)
@pytest.mark.parametrize("seed", range(3))
def test_random_changes(description, metric, seed):
    def program(faiss):
        rng, index = np.random.default_rng(seed), make(faiss, description, metric)
        for _ in range(25):
            rows = rng.normal(size=(rng.integers(0, 30), D)).astype(np.float32)
            action = rng.integers(4)
            if action == 0 and "IDMap" not in description:
                index.add(rows)
            elif action <= 1 and description not in ("Flat", "SQfp16"):
                index.add_with_ids(rows, rng.integers(0, 100, len(rows)))  # They repeat.
            elif action == 2:
                yield index.remove_ids(rng.integers(0, 100, 10))
            elif action == 3:
                yield index.remove_ids(faiss.IDSelectorRange(5, 5 + int(rng.integers(8))))
            yield index.ntotal, Hits(index.search(Q, 6))
            if "IDMap" in description:
                yield faiss.vector_to_array(index.id_map)

    compare(program)


@every_metric
@pytest.mark.parametrize("description", ["Flat", "IVF8,Flat"])
def test_range_search_leaves_out_the_radius(description, metric):
    def program(faiss):
        index = make(faiss, description, metric)
        index.add(np.outer([1, 2, 3], np.eye(D)[0]).astype(np.float32))
        for radius in 0, 1, 2, 4, 5, float("inf"), -1:
            yield Ranges(index.range_search(np.eye(D, dtype=np.float32)[:1], radius))

    compare(program)


@pytest.mark.parametrize("description", ["Flat", "IDMap,Flat", "IVF8,Flat"])
def test_selectors(description):
    def program(faiss):
        index = make(faiss, description)
        if description == "Flat":
            index.add(X)
        else:
            index.add_with_ids(X, np.arange(500)[::-1] * 2)
        few, bitmap = np.arange(0, 300, 7), np.packbits(X[:, 0] > 0, bitorder="little")
        batch, span = faiss.IDSelectorBatch(few), faiss.IDSelectorRange(100, 260)
        selectors = [
            batch,
            span,
            faiss.IDSelectorAll(),
            faiss.IDSelectorArray(5, faiss.swig_ptr(few)),
            faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap)),
            faiss.IDSelectorNot(span),
            faiss.IDSelectorAnd(batch, span),
            faiss.IDSelectorOr(batch, span),
            faiss.IDSelectorXOr(batch, span),
            faiss.PyCallbackIDSelector(lambda id: id % 3 == 0),
        ]

        def params(selector):
            if "IVF" in description:
                return faiss.SearchParametersIVF(sel=selector, nprobe=2)
            return faiss.SearchParameters(sel=selector)

        for selector in selectors:
            yield tuple(selector.is_member(id) for id in (0, 7, 105, 260, 9999))
            yield Hits(index.search(Q, 8, params=params(selector)))
            yield Ranges(index.range_search(Q, 20, params=params(selector)))
        # What a selector picked is cached, and must follow changes to it and to the index.
        reused = params(selectors[4])
        yield Hits(index.search(Q, 8, params=reused))
        bitmap ^= 255
        yield Hits(index.search(Q, 8, params=reused))
        yield index.remove_ids(span), Hits(index.search(Q, 8, params=reused))

    compare(program)


def filled_alike(faiss, description):
    """An index of 4,000 rows with the ids 0 to 3,999, whose lists no k-means has chosen."""
    rows = np.random.default_rng(0).normal(size=(4000, D)).astype(np.float32)
    index = faiss.index_factory(D, description)
    if "IVF" in description:
        index.quantizer.add(rows[: index.nlist])
    index.train(rows)
    index.add_with_ids(rows, np.arange(len(rows)))
    return index


def search_with(faiss, index, selector):
    kind = faiss.SearchParametersIVF if hasattr(index, "nlist") else faiss.SearchParameters
    return index.search(Q[:1], 5, params=kind(sel=selector))


@pytest.mark.parametrize("description", ["IDMap,Flat", "IVF16,Flat"])
def test_a_callback_is_asked_only_about_ids_that_faiss_would_ask_about(description):
    def program(faiss):
        index, is_odd = filled_alike(faiss, description), {id: id % 2 == 1 for id in range(4000)}
        odd = faiss.PyCallbackIDSelector(is_odd.__getitem__)
        removed = search_with(faiss, index, odd)[1][0]
        index.remove_ids(removed)
        for id in removed:
            del is_odd[id]
        yield Hits(search_with(faiss, index, odd))
        few = faiss.IDSelectorBatch(np.r_[removed, 10:40, 9999])
        yield Hits(search_with(faiss, index, faiss.IDSelectorAnd(few, odd)))
        # The left side of a pair may guard the right side.
        low, high = faiss.IDSelectorRange(0, 2000), faiss.IDSelectorRange(2000, 4000)
        low_odd = faiss.PyCallbackIDSelector([id % 2 == 1 for id in range(2000)].__getitem__)
        low_even = faiss.IDSelectorNot(low_odd)
        yield Hits(search_with(faiss, index, faiss.IDSelectorAnd(low, low_odd)))
        yield Hits(search_with(faiss, index, faiss.IDSelectorOr(high, low_even)))

    compare(program)


@pytest.mark.parametrize("description", ["IDMap,Flat", "IVF16,Flat"])
def test_a_selector_is_not_changed_by_the_array_of_an_earlier_one(description):
    def program(faiss):
        index = filled_alike(faiss, description)
        first, second = np.arange(60), np.arange(60)
        yield Hits(search_with(faiss, index, faiss.IDSelectorArray(first)))
        first += 100
        yield Hits(search_with(faiss, index, faiss.IDSelectorArray(second)))

    compare(program)


@pytest.mark.parametrize("description", ["Flat", "SQfp16", "IDMap2,Flat", "IVF8,Flat"])
def test_reconstruct(description):
    def program(faiss):
        index = make(faiss, description)
        if "IVF" in description:
            index.set_direct_map_type(faiss.DirectMap.Hashtable)
        keys = np.arange(500) if description in ("Flat", "SQfp16") else IDS
        for end in range(400, 500, 20):
            fill(index, description, slice(index.ntotal, end))
            yield index.reconstruct(int(keys[end - 1])), index.reconstruct_batch(keys[:end:9])
        yield failure(lambda: index.reconstruct(600))
        yield index.search_and_reconstruct(Q, 3)
        if keys is not IDS:
            index.remove_ids(np.array([0, 17]))
            yield index.reconstruct_n(10, 20), index.reconstruct_n(), index.code_size
            yield failure(lambda: index.reconstruct_n(470, 20))

    compare(program)


@pytest.mark.parametrize("description", ["Flat", "IDMap2,Flat", "IVF8,Flat"])
def test_merge_and_copies(description):
    def program(faiss):
        index = fill(make(faiss, description), description, slice(300))
        other = fill(make(faiss, description), description, slice(300, None))
        index.merge_from(other, 0 if description == "Flat" else 5)
        yield index.ntotal, other.ntotal, Hits(index.search(Q, 5))
        copies = faiss.clone_index(index), copy.deepcopy(index), pickle.loads(pickle.dumps(index))
        index.reset()
        for clone in (*copies, faiss.deserialize_index(faiss.serialize_index(copies[0]))):
            yield Hits(clone.search(Q, 5))

    compare(program)


@every_metric
@pytest.mark.parametrize("description", [*DESCRIPTIONS, "IVF8,SQfp16"])
@pytest.mark.parametrize(("writer", "reader"), [(real, gsearch.faiss), (gsearch.faiss, real)])
def test_files_cross_over(tmp_path, description, metric, writer, reader):
    path, index = str(tmp_path / "index"), fill(make(writer, description, metric), description)
    if description != "IDMap,IVF8,Flat":  # There FAISS's own removal corrupts the ids.
        index.remove_ids(np.array([3, IDS[5]]))
    if "ID" in description or "IVF" in description:
        index.add_with_ids(Q[:2] * 1.5, np.array([IDS[0], -5]))
    writer.write_index(index, path)
    loaded = reader.read_index(path)
    assert (loaded.ntotal, loaded.metric_type) == (index.ntotal, metric)
    if description.startswith(("IDMap", "SQ", "IVF8,Flat")):
        assert type(loaded).__name__ == type(index).__name__
    assert_agree(Hits(loaded.search(Q, 7)), Hits(index.search(Q, 7)))
    for side in index, loaded:
        fill(side, description, slice(40))
    assert_agree(loaded.search(Q, 7)[0], index.search(Q, 7)[0], 2e-3)


@pytest.mark.parametrize("description", ["Flat", "IDMap2,Flat", "IVF8,Flat"])
@pytest.mark.parametrize(("writer", "reader"), [(real, gsearch.faiss), (gsearch.faiss, real)])
def test_new_indexes_cross_over(description, writer, reader):
    index = reader.deserialize_index(writer.serialize_index(writer.index_factory(D, description)))
    assert (index.ntotal, index.is_trained) == (0, "IVF" not in description)
    index.train(X)
    assert getattr(index, "nlist", 8) == 8
    assert fill(index, description).search(X[:1], 1)[0][0, 0] < 1e-5


@every_metric
def test_ivf_trained_by_each_side(metric):
    def program(faiss):
        quantizer = faiss.IndexFlatL2(D)  # Also under inner product, as many programs have it.
        index = faiss.IndexIVFFlat(quantizer, D, 6, metric)
        yield index.is_trained, index.nprobe, index.nlist, index.cp.niter, index.cp.spherical
        yield failure(lambda: index.add(X)), failure(lambda: index.search(Q, 1))
        yield failure(lambda: index.train(X[:5]))
        index.train(X)
        index.add(X)
        yield index.is_trained, quantizer.ntotal, sum(map(index.invlists.list_size, range(6)))
        # One probe finds exactly the rows of the quantizer's nearest list.
        found = index.search(Q[:1], 500)[1][0]
        nearest = quantizer.assign(X, 1)[:, 0] == quantizer.assign(Q[:1], 1)[0, 0]
        yield sorted(found[found >= 0]) == np.flatnonzero(nearest).tolist()
        faiss.ParameterSpace().set_index_parameters(index, "nprobe=100")
        yield index.nprobe, Hits(index.search(Q, 10))

    compare(program)


def test_half_precision_ivf_agrees_up_to_its_rounding():
    def program(faiss):
        index = fill(make(faiss, "IVF8,SQfp16"), "IVF8,SQfp16")
        yield type(index).__name__, index.code_size, Hits(index.search(Q, 5))

    compare(program, tolerance=2e-3)


def test_misuse_fails_alike():
    def program(faiss):
        flat, mapped = faiss.IndexFlatL2(D), faiss.IndexIDMap(faiss.IndexFlatIP(D))
        flat.add(X)
        ivf = make(faiss, "IVF8,Flat")
        for call in (
            lambda: flat.add(X[:, :3]),
            lambda: flat.search(Q, 0),
            lambda: flat.search(Q[:, :3].copy(), 1),
            lambda: flat.add_with_ids(X, IDS),
            lambda: flat.merge_from(faiss.IndexFlatL2(3)),
            lambda: mapped.add(X),
            lambda: mapped.add_with_ids(X, IDS[:3]),
            lambda: mapped.reconstruct(0),
            lambda: faiss.IndexIDMap(flat),
            lambda: ivf.search(Q, 1, params=faiss.SearchParameters()),
            lambda: ivf.search(Q, 1, params=faiss.SearchParametersIVF(nprobe=0)),
            lambda: faiss.index_factory(D, "Nonsense"),
            lambda: faiss.read_index("no such file"),
        ):
            assert failure(call)
            yield failure(call)
        yield hasattr(mapped, "nprobe"), flat.ntotal

    compare(program)


def test_functions():
    def program(faiss):
        x = X.copy()
        x[3] = 0
        yield faiss.normalize_L2(x), x
        yield Hits(faiss.knn(Q, X, 4)), Hits(faiss.knn(Q, X[:2], 4, faiss.METRIC_INNER_PRODUCT))
        distances, ids = np.empty((25, 2), np.float32), np.empty((25, 2), np.int64)
        fill(faiss.IndexFlatIP(D), "Flat").search(Q, 2, D=distances, I=ids)
        yield Hits((distances, ids))

    compare(program)


@pytest.mark.parametrize("spherical", [False, True])
def test_kmeans_from_the_same_start(spherical):
    def program(faiss):
        kmeans = faiss.Kmeans(D, 8, niter=4, spherical=spherical, seed=1)
        objective = kmeans.train(X, init_centroids=CENTROIDS)
        yield kmeans.centroids, kmeans.obj, objective == kmeans.obj[-1], kmeans.assign(Q)
        yield Hits(kmeans.index.search(Q, 2)), len(kmeans.iteration_stats)

    compare(program)


def test_kmeans_from_its_own_start_is_as_good():
    ours, theirs = (faiss.Kmeans(D, 10, nredo=2).train(X) for faiss in (gsearch.faiss, real))
    assert ours == pytest.approx(theirs, rel=0.02)


@pytest.mark.parametrize("description", ["Flat", "IDMap2,Flat", "IVF8,Flat"])
def test_selectors_on_an_index_large_enough_to_test_only_the_hits(description):
    rng = np.random.default_rng(5)
    rows, ids = rng.normal(size=(60_000, D)).astype(np.float32), rng.integers(-9, 50_000, 60_000)

    def program(faiss):
        rng, index = np.random.default_rng(6), make(faiss, description)
        if description == "Flat":
            index.add(rows)
        else:
            index.add_with_ids(rows, ids)
        bitmaps = [np.packbits(rng.random(50_000) < share) for share in (0.5, 0.1, 0.002)]
        batches = [faiss.IDSelectorBatch(rng.integers(0, 50_000, n)) for n in (0, 3, 900, 30_000)]
        ranges = [faiss.IDSelectorRange(*ends) for ends in [(0, 30_000), (9, 99), (59_000, 10**9)]]
        selectors = [*map(faiss.IDSelectorBitmap, bitmaps), *batches, *ranges]
        selectors += [faiss.IDSelectorNot(one) for one in (batches[2], ranges[0])]
        for pair in faiss.IDSelectorAnd, faiss.IDSelectorOr, faiss.IDSelectorXOr:
            selectors += [pair(batches[2], ranges[0]), pair(batches[2], ranges[1])]
        kind = faiss.SearchParametersIVF if "IVF" in description else faiss.SearchParameters
        for selector in selectors:
            yield Ranges(index.range_search(Q[:2], 9, params=kind(sel=selector)))
            yield index.remove_ids(rng.integers(0, 50_000, 5))
            for first in 0, 2, 4, 6:  # The later ones have paid for testing every row.
                yield Hits(index.search(Q[first : first + 2], 12, params=kind(sel=selector)))
        for selector in selectors * 2:
            yield Hits(index.search(Q[:1], 12, params=kind(sel=selector)))
        if faiss is gsearch.faiss:
            assert (index._filtering._listed is not None) == ("IVF" in description)

    compare(program)


@pytest.mark.parametrize("own_ids", [False, True])
def test_selectors_and_list_sizes_follow_changes_to_an_ivf_index(own_ids):
    def id_of(numbers):  # The later ones need more than 32 bits.
        return numbers * 7 - 500 + (numbers > 23_000) * 2**40 if own_ids else numbers

    def program(faiss):
        rng, index = np.random.default_rng(9), faiss.index_factory(D, "IVF64,Flat")
        index.quantizer.add(X[:64])
        index.train(X)
        yield index.invlists.list_size(63)
        for step, count in enumerate([20_000, 1, 30, 0, 3000, 1, 1, 0, 50, 1]):
            rows = rng.normal(size=(count, D)).astype(np.float32)
            rows[:3] = (Q[0] + rng.normal(size=(3, D)) / 9)[:count]  # These must be the best hits.
            first = index.ntotal
            if own_ids:
                index.add_with_ids(rows, id_of(np.arange(first, first + count)))
            else:
                index.add(rows)
            picked = np.append(rng.integers(0, 20_000, 300), np.arange(first - 3, first + 3))
            picked = id_of(picked)
            bits = np.packbits(np.isin(np.arange(170_000), picked), bitorder="little")
            for selector in faiss.IDSelectorBatch(picked[-40:]), faiss.IDSelectorBitmap(bits):
                params = faiss.SearchParametersIVF(sel=selector, nprobe=8)
                yield Hits(index.search(Q[:1], 30, params=params))
                yield index.remove_ids(picked[-2:-1]), Hits(index.search(Q[:2], 30, params=params))
            if step == 6:  # So many that the columns are closed up.
                yield index.remove_ids(faiss.IDSelectorRange(0, 60_000 if own_ids else 9000))
            yield tuple(map(index.invlists.list_size, range(64)))

    compare(program)


@pytest.mark.parametrize("description", ["IDMap2,Flat", "IVF8,Flat"])
def test_ids_stay_findable_through_single_changes(description):
    def program(faiss):
        rng, index = np.random.default_rng(8), make(faiss, description)
        if "IVF" in description:
            index.set_direct_map_type(faiss.DirectMap.Hashtable)
        index.add_with_ids(X[:60], np.arange(60))
        held = set(range(60))
        for row, key in zip(X, rng.integers(-3, 70, len(X)).tolist(), strict=True):
            if key in held:
                yield index.reconstruct(key), index.remove_ids(np.array([key]))
                yield failure(lambda key=key: index.reconstruct(key))
            else:
                index.add_with_ids(row[None], np.array([key]))
            held ^= {key}
            yield index.reconstruct_batch(np.array(sorted(held)))
        yield Hits(faiss.deserialize_index(faiss.serialize_index(index)).search(Q, 5))

    compare(program)


def test_uint64_ids_are_read_as_signed():
    def program(faiss):
        index, ids = make(faiss, "IDMap,Flat"), np.array([1, 2**63 + 5, 2**64 - 2], np.uint64)
        index.add_with_ids(X[:3], ids)
        yield Hits(index.search(Q, 3)), index.remove_ids(ids[1:2]), Hits(index.search(Q, 3))

    compare(program)


@pytest.mark.parametrize(
    "name", ["L1", "Linf", "Canberra", "BrayCurtis", "JensenShannon", "Jaccard"]
)
def test_other_metrics(name):
    rows, queries = np.abs(X), np.abs(Q)

    def program(faiss):
        metric = getattr(faiss, f"METRIC_{name}")
        index = make(faiss, "IDMap2,Flat", metric)
        index.add_with_ids(rows, IDS)
        distances, ids = index.search(queries, 7)
        yield metric, faiss.is_similarity_metric(metric), Hits((distances, ids))
        yield Hits(faiss.knn(queries, rows[:3], 5, metric))
        yield Ranges(index.range_search(queries, float(distances[0, 4:6].mean())))
        for reader in gsearch.faiss, real:
            yield Hits(reader.deserialize_index(faiss.serialize_index(index)).search(queries, 7))

    compare(program)


def test_knn_of_a_few_queries_has_the_bits_of_an_index():
    rows = np.concatenate([X, X[:50]])  # Each of these ties with its copy.
    for metric in L2, IP:
        index = gsearch.faiss.IndexFlat(D, metric)
        index.add(rows)
        assert_same_bits(gsearch.faiss.knn(Q[:3], rows, 90, metric), index.search(Q[:3], 90))
        compare(lambda faiss, metric=metric: [Hits(faiss.knn(Q[:1], X, 9, metric))])
    with pytest.raises(gsearch.ArgumentError, match="row 0"):
        gsearch.faiss.knn(Q[:1], rows * np.nan, 1)


def test_clustering_from_the_same_start():
    def program(faiss):
        cp = faiss.ClusteringParameters()
        cp.niter = 4
        clustering, index = faiss.Clustering(D, 8, cp), faiss.IndexFlatL2(D)
        clustering.max_points_per_centroid = 10**7
        faiss.copy_array_to_vector(CENTROIDS.ravel(), clustering.centroids)
        clustering.train(X, index)
        stats = clustering.iteration_stats
        yield faiss.vector_float_to_array(clustering.centroids), Hits(index.search(Q, 2))
        yield np.array([stats.at(i).obj for i in range(stats.size())])

    compare(program)


def test_constants_and_tests_for_a_gpu():
    if gsearch.faiss.get_num_gpus() or real.get_num_gpus():
        pytest.skip("this machine has a GPU")

    def program(faiss):
        yield tuple(
            getattr(faiss, name)
            for name in gsearch.faiss.__all__
            if name[:3].isupper() and "_" in name
        )
        yield tuple(hasattr(faiss, name) for name in gsearch.faiss.__all__)
        yield tuple(hasattr(faiss, name) for name in gsearch.faiss._gpu.__all__)
        yield "GPU" in faiss.get_compile_options()
        yield [int(part) for part in faiss.__version__.split(".")] >= [1, 7, 4]

    compare(program)
