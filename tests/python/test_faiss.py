"""What gsearch.faiss does where FAISS cannot serve as the reference."""

import errno
import pickle
import runpy
import sys
from pathlib import Path

import gsearch
import gsearch.faiss as faiss
import numpy as np
import pytest
from support import exact_values, need


def ivf(rows):
    index = faiss.index_factory(12, "IVF4,Flat")
    index.train(rows)
    return index


def search_with_max_codes(rows):
    index = ivf(rows)
    index.max_codes = 10
    index.search(rows, 1)


def unequal_quantizer(rows):
    quantizer = faiss.IndexFlatIP(12)
    quantizer.add(rows[:4])
    faiss.IndexIVFFlat(quantizer, 12, 4).add(rows)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda x: faiss.IndexLSH, "IndexLSH"),
        (lambda x: faiss.IndexIVFPQ, "IndexIVFPQ; to save memory.*on_disk"),
        (lambda x: faiss.ScalarQuantizer.QT_4bit, "QT_4bit"),
        (lambda x: faiss.index_factory(12, "IVF4,PQ4"), "'PQ4'"),
        (lambda x: faiss.index_factory(12, "OPQ4,Flat"), "'OPQ4'.*to save memory"),
        (lambda x: faiss.index_factory(12, "HNSW8,SQ8"), "'HNSW8,SQ8'"),
        (lambda x: faiss.index_factory(12, "IVF4,Flat", faiss.METRIC_L1), "IVF with a metric"),
        (lambda x: faiss.index_binary_factory(16, "BIVF4"), "BIVF4"),
        (lambda x: faiss.IndexHNSWFlat(12, 4).hnsw.levels, "HNSW.levels"),
        (lambda x: setattr(faiss.PCAMatrix(12, 4), "balanced_bins", 2), "balanced_bins"),
        (lambda x: faiss.Clustering(12, 2).train(x, faiss.IndexFlatIP(12)), "if spherical"),
        (lambda x: faiss.IndexFlat(12, 4), "METRIC_Lp"),
        (lambda x: faiss.IndexFlatL2(12).sa_encode, "IndexFlatL2.sa_encode"),
        (lambda x: setattr(faiss.IndexFlatL2(12), "nprobe", 2), "IndexFlatL2.nprobe"),
        (lambda x: setattr(faiss.IndexFlatL2(12), "ntotal", 2), "IndexFlatL2.ntotal"),
        (lambda x: faiss.SearchParametersIVF(quantizer_params=1), "quantizer_params"),
        (lambda x: faiss.Kmeans(12, 2, int_centroids=True), "int_centroids"),
        (lambda x: faiss.Kmeans(12, 2).train(x, weights=x[:, 0]), "weights"),
        (lambda x: faiss.IndexIVFFlat(ivf(x), 12, 4), "quantizer"),
        (lambda x: faiss.read_index("file", 8), "io_flags"),
        (search_with_max_codes, "max_codes"),
        (unequal_quantizer, "another metric"),
    ],
)
def test_anything_else_is_refused_by_name(rows, call, name):
    with pytest.raises(gsearch.UnsupportedError, match=name):
        call(rows)


@pytest.mark.parametrize(
    ("description", "name"),
    [
        ("IDMap,PQ2", "byte 37: .*PQ.*to save memory"),
        ("HNSW4,SQ8", "HNSW SQ"),
        ("PCA2,SQ4", "4bit"),
        ("Pad8,Flat", "RmDT"),
    ],
)
def test_other_index_files_are_refused_by_name(tmp_path, description, name):
    real = need("faiss")
    real.write_index(real.index_factory(4, description), str(tmp_path / "other"))
    with pytest.raises(gsearch.UnsupportedError, match=f"other: .*{name}"):
        faiss.read_index(tmp_path / "other")


@pytest.mark.parametrize(
    ("description", "metric"),
    [("IDMap,PCA2,IVF2,SQ8", 1), ("IDMap2,L2norm,HNSW2", 1), ("IDMap,Flat", 2), ("BHNSW2", None)],
)
@pytest.mark.parametrize("writer", ["faiss", "gsearch.faiss"])
def test_a_damaged_file_opens_or_gets_an_error_that_names_it(rows, description, metric, writer):
    package, x, read = need(writer), rows[:5, :3].copy(), faiss.deserialize_index
    if metric is None:
        index, read = package.index_binary_factory(8, description), faiss.deserialize_index_binary
        index.add(np.packbits(x > 0, axis=1))
        good = package.serialize_index_binary(index)
    else:
        index = package.index_factory(3, description, metric)
        index.train(x)
        index.add_with_ids(x, np.arange(5))
        good = package.serialize_index(index)
    for place in range(len(good)):
        if place == len(good) - 32 and "HNSW" in description and package is faiss:
            assert read(good[:place]).ntotal == 5  # This is the whole index that FAISS reads.
        else:
            with pytest.raises(gsearch.Error, match=r"^data: "):
                read(good[:place])
        damaged = good.copy()
        damaged[place] ^= 0x81
        try:
            assert read(damaged).ntotal == 5
        except gsearch.Error as error:
            assert str(error).startswith("data: ")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path, index = tmp_path / "index", faiss.IndexPreTransform(faiss.IndexHNSWFlat(4, 8))
    (tmp_path / "link").symlink_to(path)
    path.touch(0o640)
    faiss.write_index(index, tmp_path / "link")
    before, index.index.hnsw.efSearch = path.read_bytes(), -1
    with pytest.raises(gsearch.ArgumentError, match="efSearch"):
        faiss.write_index(index, path)
    assert before and (path.read_bytes(), path.stat().st_mode & 0o777) == (before, 0o640)
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["index", "link"]
    with pytest.raises(FileNotFoundError, match="missing"):
        faiss.write_index(index, tmp_path / "missing" / "index")


@pytest.mark.parametrize("description", ["Flat", "HNSW8"])
def test_mapping_names_a_folder_that_cannot_take_the_rows(tmp_path, monkeypatch, rows, description):
    index = faiss.index_factory(12, description)
    index.add(rows)
    faiss.write_index(index, tmp_path / "index")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    with pytest.raises(FileNotFoundError, match=r"keep the rows in .*missing") as caught:
        faiss.read_index(tmp_path / "index", faiss.IO_FLAG_MMAP)
    assert caught.value.errno == errno.ENOENT


def test_a_fresh_selector_is_asked_only_about_hits(rng):
    rows, asked = rng.normal(size=(20_000, 12)).astype(np.float32), []
    index = faiss.IndexIDMap(faiss.IndexFlatL2(12))
    index.add_with_ids(rows, np.arange(20_000) + 1)
    odd = faiss.PyCallbackIDSelector(lambda id: asked.append(id) or id % 2)
    found = index.search(rows[:1], 10, params=faiss.SearchParameters(sel=odd))[1]
    assert (
        found[0].tolist()
        == (np.argsort(exact_values(rows[:1], rows[::2])[0])[:10] * 2 + 1).tolist()
    )
    assert len(asked) < 200


@pytest.mark.parametrize("description", ["Flat", "IDMap2,Flat", "IVF8,Flat", "HNSW8"])
def test_the_first_look_up_by_id_builds_no_table(rng, description):
    rows, index = (
        rng.normal(size=(4000, 12)).astype(np.float32),
        faiss.index_factory(12, description),
    )
    index.train(rows)
    if "IVF" in description:
        index.make_direct_map()
    for batch in np.split(np.arange(4000), 8):
        if description in ("Flat", "HNSW8"):
            index.add(rows[batch])
        else:
            index.add_with_ids(rows[batch], 3999 - batch)
    for one in index, faiss.clone_index(index):
        held, lookup = one._store.engine.info().bytes, one._store._lookup
        assert one.reconstruct(9).tolist() == rows[9 if lookup is None else 3990].tolist()
        assert one._store.engine.info().bytes == held and one._store._lookup is lookup


def test_features_can_be_tested_for():
    assert hasattr(faiss, "IndexIVFFlat") and not hasattr(faiss, "IndexIVFPQ")


def test_removal_through_an_id_map_over_ivf_keeps_ids_right(rows):
    index = faiss.IndexIDMap2(ivf(rows))
    index.add_with_ids(rows, np.arange(600) + 1000)
    assert index.remove_ids(np.arange(1000, 1100)) == 100
    assert index.search(rows[100:], 1)[1][:, 0].tolist() == list(range(1100, 1600))
    assert index.reconstruct(1599).tolist() == rows[599].tolist()


def test_a_change_behind_an_id_map_is_caught(rows):
    index = faiss.IndexIDMap(faiss.IndexFlatL2(12))
    index.index.add(rows)
    with pytest.raises(gsearch.ArgumentError, match="only through"):
        index.search(rows, 1)


def test_a_failed_add_changes_nothing(rows):
    index = faiss.IndexIDMap(faiss.IndexFlatL2(12))
    with pytest.raises(gsearch.ArgumentError, match="row 0"):
        index.add_with_ids(rows * np.nan, np.arange(600))
    index.add_with_ids(rows[:2], [8, 9])
    assert index.search(rows[1:2], 3)[1].tolist() == [[9, 8, -1]]


@pytest.mark.parametrize("description", ["IDMap,Flat", "IVF1,Flat"])
def test_a_missing_hit_stays_missing_as_an_index_grows_and_shrinks(rows, description):
    index = faiss.index_factory(12, description)
    index.train(rows)

    def check(ids):
        for one in (index, pickle.loads(pickle.dumps(index))):
            distances, found = one.search(rows[:1], len(ids) + 1)
            assert (sorted(found[0, :-1]), found[0, -1]) == (ids, -1)
            assert distances[0, -1] == np.finfo(np.float32).max

    for count in range(1, 12):
        index.add_with_ids(rows[count : count + 1], [count])
        check(list(range(1, count + 1)))
    for count in range(10, -1, -1):
        index.remove_ids([count + 1])
        check(list(range(1, count + 1)))


def test_a_real_faiss_file(samples):
    index = faiss.read_index(samples / "hotel-buddy/ivf_index.faiss")
    distances, ids = index.search(index.reconstruct(1)[None], 3)
    assert (index.nlist, index.nprobe, ids.tolist()) == (11, 5, [[1, 9, 51]])
    np.testing.assert_allclose(distances, [[0, 0.698645, 1.372456]], atol=1e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_langchains_vector_store(tmp_path, monkeypatch, rows):
    store_class = need("langchain_community.vectorstores.faiss").FAISS
    monkeypatch.setitem(sys.modules, "faiss", faiss)

    class RowEmbeddings(need("langchain_core.embeddings").Embeddings):
        def embed_query(self, text):
            return rows[int(text)].tolist()

        def embed_documents(self, texts):
            return [self.embed_query(text) for text in texts]

    def texts(documents):
        return [int(document.page_content) for document in documents]

    def batch(numbers):
        names = [str(number) for number in numbers]
        return {"texts": names, "metadatas": [{"odd": n % 2} for n in numbers], "ids": names}

    store = store_class.from_texts(embedding=RowEmbeddings(), **batch(range(40)))
    assert isinstance(store.index, faiss.IndexFlatL2)
    store.add_texts(**batch(range(40, 50)))
    store.merge_from(store_class.from_texts(embedding=RowEmbeddings(), **batch(range(50, 60))))
    order = np.argsort(exact_values(rows[55:56], rows[:60])[0]).tolist()
    assert texts(store.similarity_search("55", 5)) == order[:5]
    even = [number for number in order if number % 2 == 0]
    assert texts(store.similarity_search("55", 2, filter={"odd": 0})) == even[:2]

    store.delete([str(order[1]), str(order[3])])
    del order[3], order[1]
    assert texts(store.similarity_search("55", 100)) == order
    assert texts(store.max_marginal_relevance_search("55", 3, lambda_mult=1))[0] == 55

    store.save_local(str(tmp_path))
    loaded = store_class.load_local(
        str(tmp_path), RowEmbeddings(), allow_dangerous_deserialization=True
    )
    loaded.add_texts(**batch([99]))
    assert texts(loaded.similarity_search("99", 1)) == [99]
    assert [n for n in texts(loaded.similarity_search("55", 100)) if n != 99] == order


def test_files_pass_through_callbacks_as_faiss_has_them(tmp_path, rows):
    real, path = need("faiss"), tmp_path / "index.faiss"
    index = ivf(rows)
    index.add(rows)
    with path.open("wb") as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))
    for package in faiss, real:
        with path.open("rb") as file:
            again = package.read_index(package.PyCallbackIOReader(file.read))
        assert again.search(rows[:9], 3)[1].tolist() == index.search(rows[:9], 3)[1].tolist()


@pytest.mark.parametrize("description", [None, "HNSW8", "L2norm,Flat"])
def test_hugging_face_datasets_save_over_an_old_file(tmp_path, monkeypatch, rows, description):
    faiss.normalize_L2(rows)
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    dataset = need("datasets").Dataset.from_dict({"vector": rows.tolist(), "row": range(600)})
    monkeypatch.setitem(sys.modules, "faiss", faiss)
    path = tmp_path / "index.faiss"
    path.write_bytes(b"old")
    dataset.add_faiss_index("vector", string_factory=description)
    dataset.save_faiss_index("vector", path)
    dataset.load_faiss_index("again", path)
    assert isinstance(
        dataset.get_index("again").faiss_index, type(dataset.get_index("vector").faiss_index)
    )
    nearest = np.argsort(exact_values(rows[7:8], rows)[0])[:3].tolist()
    assert dataset.get_nearest_examples("again", rows[7], 3).examples["row"] == nearest


def test_a_lone_vector_is_refused_as_in_faiss(rows):
    with pytest.raises(AssertionError, match="shape"):
        faiss.IndexFlatL2(12).search(rows[0], 1)


def test_a_file_whose_quantizer_has_another_metric_keeps_its_recall(tmp_path, rng):
    real, path = need("faiss"), str(tmp_path / "index.faiss")
    x = (rng.normal(size=(4200, 16)) * rng.uniform(0.2, 5, (4200, 1))).astype(np.float32)
    rows, queries = x[200:], x[:200]
    truth = np.argsort(exact_values(queries, rows))[:, :10]
    theirs = real.IndexIVFFlat(real.IndexFlatIP(16), 16, 32)
    theirs.train(rows)
    theirs.add(rows)
    theirs.nprobe = 4
    real.write_index(theirs, path)
    ours = faiss.read_index(path)
    faiss.write_index(ours, path)

    def hits(index):
        return sum(map(len, map(np.intersect1d, index.search(queries, 10)[1], truth)))

    assert min(hits(ours), hits(real.read_index(path))) >= hits(theirs)
    assert ours.reconstruct(77).tolist() == rows[77].tolist()


def test_the_first_releases_pickles_open_whole_and_can_be_changed():
    folder = Path(__file__).with_name("data-v1")
    maker = runpy.run_path(folder / "indexes.py")
    rows, pickled = maker["ROWS"], pickle.loads((folder / "indexes.pickle").read_bytes())
    assert np.array_equal(pickled.pop("native").get(np.arange(40)), rows)
    assert list(pickled) == maker["FACTORIES"]
    for factory, old in pickled.items():
        new = maker["make"](factory)
        assert type(old) is type(new)
        for _ in range(2):
            assert faiss.serialize_index(old).tobytes() == faiss.serialize_index(new).tobytes()
            assert np.array_equal(old.search(rows, 5), new.search(rows, 5))
            for index in (old, new):
                maker["add"](index, factory, 30, 10)
                assert index.remove_ids(np.array([10, 97])) > 0
