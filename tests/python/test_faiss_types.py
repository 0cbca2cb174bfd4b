"""Scalar quantizers, HNSW, transforms and binary indexes, and their files, against FAISS's."""

import pickle

import gsearch.faiss
import numpy as np
import pytest
from faiss_pair import (
    IDS,
    RNG,
    D,
    Hits,
    Q,
    Ranges,
    X,
    assert_agree,
    compare,
    every_metric,
    failure,
    real,
)
from support import assert_same_bits


@pytest.mark.parametrize("description", ["SQ8", "IVF8,SQ8", "SQbf16", "IVF8,SQbf16"])
def test_scalar_quantizers_are_trained_and_sized_alike(description):
    def program(faiss):
        index = faiss.index_factory(D, description)
        yield type(index).__name__, index.is_trained, index.code_size, failure(lambda: index.add(X))
        index = faiss.deserialize_index(faiss.serialize_index(faiss.index_factory(D, description)))
        yield index.is_trained
        index.train(X)
        index.add(X)
        yield index.is_trained, index.search(X[:30], 1)[1]

    compare(program)


@pytest.mark.parametrize(
    ("rows", "storage"),
    [(X, "i8"), (X * np.arange(1, D + 1), "i8"), (X + 20, "f16"), (X + 5000, "f32")],
)
def test_sq8_rounds_about_as_finely_as_faiss(rows, storage):
    rows, errors = rows.astype(np.float32), []
    for faiss in real, gsearch.faiss:
        index = faiss.index_factory(D, "SQ8")
        index.train(rows)
        index.add(rows)
        errors.append(np.linalg.norm(index.reconstruct_n(0, len(rows)) - rows))
    assert errors[1] <= 2 * errors[0]
    again = faiss.deserialize_index(faiss.serialize_index(index))
    assert (type(again), again.code_size) == (type(index), D)
    assert again._store.engine.storage == index._store.engine.storage == storage
    assert_same_bits([again.reconstruct_n()], [index.reconstruct_n()])


@every_metric
@pytest.mark.parametrize(
    "description",
    [
        "SQ8",
        "SQbf16",
        "IDMap,SQ8",
        "IVF8,SQ8",
        "IVF8,SQbf16",
        "IVF8_HNSW8,Flat",
        "HNSW8",
        "IDMap2,HNSW8,Flat",
        "L2norm,Flat",
        "PCA8,IDMap,Flat",
        "IDMap2,PCAW8,L2norm,Flat",
        "IDMap,PCAR8,IVF8,SQfp16",
    ],
)
@pytest.mark.parametrize(("writer", "reader"), [(real, gsearch.faiss), (gsearch.faiss, real)])
def test_files_of_more_types_cross_over(description, metric, writer, reader):
    index = writer.index_factory(D, description, metric)
    index.train(X)
    if "IDMap" in description:
        index.add_with_ids(X, IDS)
    else:
        index.add(X)
    if "IVF" in description:
        writer.ParameterSpace().set_index_parameter(index, "nprobe", 3)
    elif "HNSW" in description:
        writer.ParameterSpace().set_index_parameter(index, "efSearch", 500)
    expected, file = Hits(index.search(Q, 7)), writer.serialize_index(index)
    loaded = reader.deserialize_index(file)
    assert (loaded.d, loaded.ntotal, loaded.metric_type) == (D, len(X), metric)
    assert_agree(Hits(loaded.search(Q, 7)), expected)
    again = writer.deserialize_index(reader.serialize_index(loaded))
    assert_agree(Hits(again.search(Q, 7)), expected)
    assert_agree(Hits(pickle.loads(pickle.dumps(loaded)).search(Q, 7)), expected)


@every_metric
def test_hnsw_has_the_recall_of_the_graph_and_more_with_efsearch(metric):
    rows, queries = np.split(np.random.default_rng(4).normal(size=(6200, 24)).astype("f4"), [6000])
    truth = real.knn(queries, rows, 10, metric)[1]

    def recall(index, **how):
        return np.mean([*map(np.isin, index.search(queries, 10, **how)[1], truth)])

    theirs, ours = (faiss.IndexHNSWFlat(24, 16, metric) for faiss in (real, gsearch.faiss))
    recalls = []
    for index in theirs, ours:
        assert (index.is_trained, index.hnsw.efSearch, index.hnsw.efConstruction) == (True, 16, 40)
        index.hnsw.efConstruction = 30
        index.add(rows)
        recalls.append(recall(index))
        index.hnsw.efSearch = 64
    assert recalls[0] <= recalls[1] < recall(ours)
    assert recall(ours, params=gsearch.faiss.SearchParametersHNSW(efSearch=2)) < recalls[1]
    for faiss, index in (real, theirs), (gsearch.faiss, ours):
        loaded = gsearch.faiss.deserialize_index(faiss.serialize_index(index))
        graph = loaded.hnsw
        assert (graph.efSearch, graph.efConstruction, graph.nb_neighbors(1)) == (64, 30, 16)
        assert recall(loaded) >= 0.99 and loaded._store.engine.lists > 1
        assert loaded.reconstruct(77).tolist() == rows[77].tolist()


LARGE = np.abs(RNG.normal(size=(9000, D))).astype(np.float32)


@pytest.mark.parametrize("metric", ["L2", "INNER_PRODUCT", "L1", "bits"])
def test_our_hnsw_files_keep_their_lists(tmp_path, metric):
    faiss, path, rows, suffix = gsearch.faiss, str(tmp_path / "index"), LARGE, ""
    if metric == "bits":
        rows, suffix = np.packbits(np.tile(LARGE, 4) > RNG.random(4 * D), axis=1), "_binary"
        index, exact = faiss.IndexBinaryHNSW(4 * D, 8), faiss.IndexBinaryFlat(4 * D)
    else:
        number = getattr(faiss, f"METRIC_{metric}")
        index, exact = faiss.IndexHNSWFlat(D, 8, number), faiss.IndexFlat(D, number)
    for one in index, exact:
        # Lists that have grown with the rows are not those that a new training would find.
        for batch in np.split(rows[:3000], 6):
            one.add(batch)
        one.remove_ids(np.arange(5, 50))
    index.hnsw.efSearch, queries = 20, rows[-20:]
    getattr(faiss, f"write_index{suffix}")(index, path)

    theirs = getattr(real, f"read_index{suffix}")(path)
    assert_agree(theirs.search(queries, 5)[0], exact.search(queries, 5)[0])
    if metric in ("L2", "INNER_PRODUCT"):
        assert_same_bits(gsearch.import_faiss(path).search(queries, 5), exact.search(queries, 5))

    loaded, emptied = (getattr(faiss, f"read_index{suffix}")(path) for _ in range(2))
    before, after = index._store.engine, loaded._store.engine
    assert (type(loaded), loaded.hnsw.efSearch, after.lists > 1) == (type(index), 20, True)
    assert_same_bits(*([one.centroids(), one.assignments()] for one in (after, before)))
    assert_same_bits(loaded.search(queries, 5), index.search(queries, 5))
    emptied.reset()
    for one in loaded, emptied:  # The file's number of lists does not bind them.
        one.add(rows)
        assert one._store.engine.lists > before.lists and not one._store.engine.info().lists_wanted
        assert one.reconstruct(one.ntotal - 1).tolist() == rows[-1].tolist()


@pytest.mark.parametrize("description", ["SQ8", "IVF8,SQ8", "IVF8,SQfp16", "IVF8,SQbf16"])
@pytest.mark.parametrize("trained", [False, True])
def test_faiss_scalar_quantizer_files_keep_their_type(description, trained):
    index = real.index_factory(D, description)
    if trained:
        index.train(X)
        index.add(X)
    file = real.serialize_index(index)

    def program(faiss):
        loaded = faiss.deserialize_index(file)
        for one in loaded, faiss.deserialize_index(faiss.serialize_index(loaded)):
            yield type(one).__name__, one.code_size, one.is_trained, one.ntotal
            if trained:
                yield Hits(one.search(Q, 5))

    compare(program)


@pytest.mark.parametrize("flag", ["IO_FLAG_MMAP", "IO_FLAG_MMAP_IFC"])
@pytest.mark.parametrize("writer", [real, gsearch.faiss])
@pytest.mark.parametrize("description", ["Flat", "IVF8,Flat", "IDMap2,HNSW8", "SQ8", "BFlat"])
def test_a_mapped_file_leaves_its_rows_out_of_the_heap(tmp_path, description, writer, flag):
    faiss, path, rows = gsearch.faiss, str(tmp_path / "index"), np.tile(LARGE[:1500], 32)
    if description == "BFlat":
        index, rows, suffix = writer.IndexBinaryFlat(4096), (rows * 50).astype(np.uint8), "_binary"
    else:
        index, suffix = writer.index_factory(rows.shape[1], description), ""
        index.train(rows)
    if "IDMap" in description:
        index.add_with_ids(rows, np.arange(len(rows)) * 3)
    else:
        index.add(rows)
    getattr(writer, f"write_index{suffix}")(index, path)
    read = getattr(faiss, f"read_index{suffix}")
    whole, mapped = read(path), read(path, getattr(faiss, flag) | faiss.IO_FLAG_READ_ONLY)
    assert type(mapped) is type(whole)
    held, left = (one._store.engine.info().bytes for one in (whole, mapped))
    assert held - left >= rows.size and mapped._store.engine.info().on_disk
    for one in whole, mapped:
        one.remove_ids(np.array([3, 9]))
    for one in mapped, faiss.clone_index(mapped), pickle.loads(pickle.dumps(mapped)):
        assert_same_bits(one.search(rows[:9], 5), whole.search(rows[:9], 5))


WIDE = (X * np.geomspace(0.5, 8, D) + 3).astype(np.float32)  # Its axes are well apart.


@pytest.mark.parametrize("eigen_power", [0, -0.5])
@pytest.mark.parametrize("count", [500, 12])
def test_pca(tmp_path, eigen_power, count):
    def program(faiss):
        pca, path = faiss.PCAMatrix(D, 5, eigen_power), str(tmp_path / "pca")
        yield pca.is_trained, failure(lambda: pca.apply(Q)), failure(lambda: pca.train(WIDE[:3]))
        pca.train(WIDE[:count])
        matrix = faiss.vector_to_array(pca.A).reshape(pca.d_out, pca.d_in)
        signs = np.sign(matrix[:, -1])  # An axis may point either way.
        yield matrix * signs[:, None], faiss.vector_to_array(pca.b) * signs, pca.is_orthonormal
        yield faiss.vector_to_array(pca.mean), faiss.vector_to_array(pca.eigenvalues)[:5]
        yield pca.apply_py(Q) * signs
        yield failure(lambda: pca.reverse_transform(X[:, :5])) or pca.reverse_transform(
            pca.apply(Q)
        )
        faiss.write_VectorTransform(pca, path)
        for reader in gsearch.faiss, real:
            yield reader.read_VectorTransform(path).apply(Q) * signs

    compare(program, tolerance=2e-3)


@pytest.mark.parametrize(
    "description", ["L2norm,Flat", "PCA6,Flat", "PCAR6,L2norm,Flat", "IDMap2,PCA6,Flat"]
)
def test_pre_transforms(description):
    def program(faiss):
        index = faiss.index_factory(D, description)
        yield type(index).__name__, index.d, index.is_trained
        index.train(WIDE)
        if "IDMap" in description:
            index.add_with_ids(WIDE, np.arange(500)[::-1])
        else:
            index.add(WIDE)
            yield index.chain.size(), index.index.d, index.index.ntotal
        yield index.remove_ids(np.arange(3, 40)), Hits(index.search(WIDE[:20] + 1, 5))
        some = faiss.SearchParameters(sel=faiss.IDSelectorRange(100, 200))
        yield Hits(index.search(WIDE[:20], 5, params=some)), index.reconstruct(50)

    compare(program, tolerance=2e-3)


BITS, BIT_QUERIES = (np.packbits(RNG.random((n, 72)) < 0.5, axis=1) for n in (500, 25))


@pytest.mark.parametrize("mapped", [False, True])
def test_binary_flat(tmp_path, mapped):
    def program(faiss):
        index, path = faiss.index_binary_factory(72, "BFlat"), str(tmp_path / "bits")
        yield type(index).__name__, index.d, index.code_size, index.search(BIT_QUERIES, 2)
        yield failure(lambda: index.add(BITS[:, :3])), failure(lambda: faiss.IndexBinaryFlat(9))
        if mapped:
            index = faiss.IndexBinaryIDMap2(index)
            index.add_with_ids(BITS, np.arange(500) * 3)
        else:
            index.add(BITS)
        yield index.search(BIT_QUERIES, 9), index.reconstruct(33)
        yield Ranges(index.range_search(BIT_QUERIES, 28))
        yield index.remove_ids(np.arange(5, 90)), index.ntotal
        some = faiss.SearchParameters(sel=faiss.IDSelectorRange(100, 200))
        yield index.search(BIT_QUERIES, 9, params=some)
        faiss.write_index_binary(index, path)
        for reader in gsearch.faiss, real:
            yield reader.read_index_binary(path).search(BIT_QUERIES, 9)

    compare(program)


def test_binary_hnsw_files_open_for_their_rows():
    index, exact = real.IndexBinaryHNSW(72, 8), real.IndexBinaryFlat(72)
    index.add(BITS)
    exact.add(BITS)
    ours = gsearch.faiss.deserialize_index_binary(real.serialize_index_binary(index))
    assert (type(ours).__name__, ours.hnsw.nb_neighbors(1)) == ("IndexBinaryHNSW", 8)
    back = real.deserialize_index_binary(gsearch.faiss.serialize_index_binary(ours))
    for side in ours, back:
        assert_agree(side.search(BIT_QUERIES, 5), exact.search(BIT_QUERIES, 5))
