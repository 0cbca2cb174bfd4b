"""Each program runs on FAISS and on gsearch.faiss, and what it yields must agree."""

import copy
import pickle

import gsearch.faiss
import numpy as np
import pytest
from support import need

real = need("faiss")

D = 16
RNG = np.random.default_rng(3)
X = RNG.normal(size=(500, D)).astype(np.float32)
Q = RNG.normal(size=(25, D)).astype(np.float32)
CENTROIDS = X[:8] / np.linalg.norm(X[:8], axis=1, keepdims=True)
IDS = RNG.permutation(5000)[:500] * 2**33 - 77
L2, IP = 1, 0


class Hits(tuple):
    """(D, I), in which ids may swap where distances tie."""


class Ranges(tuple):
    """(lims, D, I), in which each query's hits may come in any order."""


def assert_agree(ours, theirs, tolerance=1e-4):
    if isinstance(theirs, Ranges):
        assert_agree(ours[0], theirs[0])
        query = np.repeat(np.arange(len(ours[0]) - 1), np.diff(ours[0]).astype(int))
        a, b = (np.lexsort((side[1], side[2], query)) for side in (ours, theirs))
        assert_agree((ours[1][a], ours[2][a]), (theirs[1][b], theirs[2][b]), tolerance)
    elif isinstance(theirs, Hits):
        assert_agree(ours[0], theirs[0], tolerance)
        assert (ours[1].shape, ours[1].dtype) == (theirs[1].shape, theirs[1].dtype)
        for query, rank in np.argwhere(ours[1] != theirs[1]):
            values = theirs[0][query]
            tied = np.isclose(values, values[rank], rtol=tolerance, atol=tolerance)
            assert tied[-1] or ours[1][query, rank] in theirs[1][query, tied]
        assert (ours[1] == theirs[1]).mean() > 0.95
    elif isinstance(theirs, tuple):
        for a, b in zip(ours, theirs, strict=True):
            assert_agree(a, b, tolerance)
    elif isinstance(theirs, np.ndarray) and theirs.dtype.kind == "f":
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    else:
        assert ours == theirs


def compare(program, *arguments, tolerance=1e-4):
    ours, theirs = (list(program(faiss, *arguments)) for faiss in (gsearch.faiss, real))
    assert theirs
    assert_agree(tuple(ours), tuple(theirs), tolerance)


def make(faiss, description, metric=L2):
    """A trained index. Both sides get the same centroids, as their k-means differ."""
    index = faiss.index_factory(D, description, metric)
    if "IVF" in description:
        ivf = faiss.extract_index_ivf(index)
        ivf.quantizer.add(CENTROIDS)
        index.train(X)
        ivf.nprobe = 3
    return index


def fill(index, description, part=slice(None)):
    if description in ("Flat", "SQfp16"):
        index.add(X[part])
    else:
        index.add_with_ids(X[part], IDS[part])
    return index


def failure(call):
    try:
        call()
    except AssertionError:
        return AssertionError
    except RuntimeError:
        return RuntimeError
    return None


EXACT = ["Flat", "SQfp16", "IDMap,Flat", "IDMap2,Flat", "IDMap2,SQfp16", "IVF8,Flat"]
DESCRIPTIONS = [*EXACT, "IDMap,IVF8,Flat"]
every_metric = pytest.mark.parametrize("metric", [L2, IP])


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
