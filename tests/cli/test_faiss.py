"""Round trips through the real FAISS."""

import struct
from pathlib import Path

import numpy as np
import pytest
from program import (
    clustered,
    hits,
    ids_of,
    info,
    nearest,
    read,
    read_named,
    refusal,
    run,
    save,
    write,
)

faiss = pytest.importorskip("faiss")
faiss.omp_set_num_threads(1)

X, Q = clustered(1500, 16), clustered(25, 16, 1)
IDS = 2**53 + 3 * np.random.default_rng(0).permutation(len(X))
L2, IP = faiss.METRIC_L2, faiss.METRIC_INNER_PRODUCT


def made(factory, metric=L2, ids=None, rows=X):
    index = faiss.index_factory(16, factory, metric)
    index.train(X)
    if ids is None:
        index.add(rows)
    else:
        index.add_with_ids(rows, ids)
    faiss.write_index(index, "x.faiss")
    return index


def assert_same_answers(index, path, nprobe=None):
    flags = ["--nprobe", nprobe] if nprobe else []
    if nprobe:
        faiss.extract_index_ivf(index).nprobe = nprobe
    distances, ids = index.search(Q, 5)
    found = hits(path, save("q.npy", Q), "-k", 5, *flags)
    assert ids_of(found) == ids.tolist()
    ours = [[hit[1] for hit in found[query]] for query in sorted(found)]
    np.testing.assert_allclose(ours, distances, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("factory", "metric", "ids"),
    [
        ("Flat", L2, None),
        ("Flat", IP, None),
        ("SQfp16", L2, None),
        ("IDMap,Flat", L2, IDS),
        ("IDMap2,SQfp16", IP, IDS),
        ("L2norm,Flat", IP, None),
        ("IVF12,Flat", L2, IDS),
        ("IVF12,Flat", IP, None),
        ("IVF12,SQfp16", L2, IDS),
        ("IVF12,SQfp16", IP, None),
        ("SQ8", L2, None),
        ("SQbf16", IP, None),
        ("IVF12,SQ8", L2, IDS),
        ("IVF12_HNSW16,Flat", L2, None),
        ("IDMap,IVF12,Flat", L2, IDS),
        ("IDMap2,L2norm,IVF12,Flat", IP, IDS),
    ],
    ids=lambda value: value if isinstance(value, str | int) else "",
)
def test_from_faiss_and_back(factory, metric, ids):
    index = made(factory, metric, ids)
    run("convert", "x.faiss", "a.gsi")
    run("convert", "a.gsi", "y.faiss")
    for nprobe in (1, 3) if "IVF" in factory else (None,):
        assert_same_answers(index, "a.gsi", nprobe)
        assert_same_answers(faiss.read_index("y.faiss"), "x.faiss", nprobe)


@pytest.mark.parametrize("factory", ["BFlat", "BHNSW4", "BIVF12", "BIVF12_HNSW4"])
@pytest.mark.parametrize("wrapper", [None, "IndexBinaryIDMap", "IndexBinaryIDMap2"])
def test_binary_indexes_open_with_their_ids_and_lists(factory, wrapper):
    rows = np.random.default_rng(2).integers(0, 256, (len(X), 9), np.uint8)
    inner = faiss.index_binary_factory(72, factory)
    index = getattr(faiss, wrapper)(inner) if wrapper else inner
    ids = IDS if wrapper else np.arange(len(X))
    index.train(rows)
    index.add_with_ids(rows, ids) if wrapper else index.add(rows)
    faiss.write_index_binary(index, "x.faiss")
    run("convert", "x.faiss", "a.gsi")
    assert (info("a.gsi")["metric"], info("a.gsi")["rows"]) == ("hamming", len(X))

    queries, met, flags = rows[:20] ^ 1, [np.arange(len(X))] * 20, []
    if "IVF" in factory:
        # Of the centroids that tie, gsearch takes the first.
        centroids = inner.quantizer.reconstruct_n(0, 12)
        firsts = np.unpackbits(queries[:, None] ^ centroids, axis=2).sum(axis=2).argmin(axis=1)
        lists = inner.invlists
        met = [faiss.rev_swig_ptr(lists.get_ids(n), lists.list_size(n)) for n in firsts.tolist()]
        flags = ["--nprobe", 1]
    found = hits("a.gsi", save("q.npy", queries), "-k", 5, *flags)
    for number, (query, some) in enumerate(zip(queries, met, strict=True)):
        distances = np.unpackbits(rows[some] ^ query, axis=1).sum(axis=1)
        best = sorted(zip(distances.tolist(), ids[some].tolist(), strict=True))[:5]
        assert [(hit[1], hit[0]) for hit in found[number]] == best


def test_binary_files_that_cannot_be_read_say_why():
    index = faiss.IndexBinaryFlat(16)
    index.add(np.zeros((3, 2), np.uint8))
    sound = bytes(faiss.serialize_index_binary(index))
    for data, words in [
        (sound[:-1], "cut short"),
        (sound[:4] + struct.pack("<i", 24) + sound[8:], "bits in a code"),
        (b"IBMp" + sound[4:25] + bytes(faiss.serialize_index(faiss.IndexFlatL2(2))), "IxF2"),
        (bytes(faiss.serialize_index_binary(faiss.IndexBinaryHash(16, 4))), "binary hash"),
    ]:
        Path("x.faiss").write_bytes(data)
        assert words in refusal("convert", "x.faiss", "a.gsi")
    Path("x.faiss").write_bytes(sound)
    assert "holds bit vectors" in refusal("convert", "x.faiss", "a.gsi", "--metric", "l2")


def test_a_graph_opens_for_its_rows():
    made("IDMap,HNSW4", IP, IDS)
    run("convert", "x.faiss", "a.gsi")
    assert_same_answers(made("IDMap,Flat", IP, IDS), "a.gsi")


@pytest.mark.parametrize("metric", ["l2", "ip", "cosine"])
@pytest.mark.parametrize("kind", [[], ["--kind", "ivf", "--lists", 12]])
def test_to_faiss_and_back(metric, kind):
    run(
        "build",
        save("x.npy", X),
        "--ids",
        save("i.npy", IDS),
        "-o",
        "a.gsi",
        "--metric",
        metric,
        *kind,
    )
    run("remove", "a.gsi", save("gone.npy", IDS[::7]))
    run("convert", "a.gsi", "x.faiss")
    index = faiss.read_index("x.faiss")
    assert index.ntotal == len(X) - len(IDS[::7])
    assert_same_answers(index, "a.gsi", 2 if kind else None)
    index.add_with_ids(Q, np.arange(len(Q)))
    faiss.write_index(index, "y.faiss")
    assert info("y.faiss")["metric"] == metric
    assert_same_answers(index, "y.faiss", 2 if kind else None)


def test_plain_flat_is_written_byte_for_byte_as_faiss_writes_it():
    made("Flat")
    run("convert", save("x.npy", X), "y.faiss")
    assert Path("y.faiss").read_bytes() == Path("x.faiss").read_bytes()


@pytest.mark.parametrize("direct_map", [faiss.DirectMap.Array, faiss.DirectMap.Hashtable])
def test_sparse_lists_a_direct_map_and_nprobe(direct_map):
    index = made("IVF30,Flat", rows=X[:6])
    index.set_direct_map_type(direct_map)
    index.nprobe = 4
    faiss.write_index(index, "x.faiss")
    assert b"sprs" in Path("x.faiss").read_bytes()
    assert np.array_equal(read("x.faiss"), X[:6])
    assert info("x.faiss").items() >= {"lists": 30, "nprobe": 4}.items()
    run("convert", "x.faiss", "y.faiss")
    run("convert", "x.faiss", "z.faiss", "--nprobe", 9)
    assert [faiss.read_index(name).nprobe for name in ("y.faiss", "z.faiss")] == [4, 9]


def test_empty_indexes():
    for factory in ("Flat", "IVF12,Flat"):
        made(factory, rows=X[:0])
        run("convert", "x.faiss", "y.faiss")
        assert faiss.read_index("y.faiss").ntotal == info("x.faiss")["rows"] == 0
    faiss.write_index(faiss.index_factory(16, "IVF12,Flat"), "x.faiss")
    assert "untrained" in refusal("info", "x.faiss")


def test_metric_can_be_overridden():
    made("Flat", IP)
    cosine = hits("x.faiss", save("q.npy", Q), "--metric", "cosine")
    assert cosine == hits(save("x.npy", X), "q.npy", "--metric", "cosine")
    made("L2norm,Flat", L2)
    assert "--metric cosine" in refusal("search", "x.faiss", "q.npy")
    assert ids_of(hits("x.faiss", "q.npy", "--metric", "cosine")) == ids_of(cosine)


@pytest.mark.parametrize(("ids", "named"), [([8, 5, 8], "id 8 "), ([1, -4, 2], "id -4")])
def test_ids_that_we_cannot_hold(ids, named):
    made("IDMap,Flat", ids=np.int64(ids), rows=X[:3])
    message = refusal("convert", "x.faiss", "a.gsi")
    assert named in message and "--renumber" in message
    run("convert", "x.faiss", "a.gsi", "--renumber")
    assert read_named("a.gsi")[0] is None
    assert np.array_equal(read("a.gsi"), X[:3])


@pytest.mark.parametrize(
    ("factory", "metric", "named"),
    [
        ("HNSW4,SQ8", L2, "HNSW SQ"),
        ("IDMap,HNSW4,SQfp16", L2, "HNSW SQ"),
        ("PQ2x4np", L2, "PQ"),
        ("IVF4,PQ2x4fs", L2, "FastScan"),
        ("IVF4,SQ6", L2, "6bit"),
        ("SQ4", L2, "4bit"),
        ("PCA4,Flat", L2, "PCA"),
        ("RR16,Flat", L2, "rotation"),
        ("Flat,RFlat", L2, "refine"),
        ("Flat", faiss.METRIC_L1, "L1"),
        ("Flat", faiss.METRIC_Canberra, "Canberra"),
    ],
)
def test_other_types_are_refused_by_name(factory, metric, named):
    made(factory, metric, IDS[:9] if "IDMap" in factory else None, X[:9])
    assert named in refusal("info", "x.faiss")


def test_damaged_files():
    made("Flat", rows=X[:3])
    good = Path("x.faiss").read_bytes()
    huge = good[:8] + struct.pack("<q", 2**60) + good[16:]
    cases = {
        good[:-1]: "byte 45: the file is cut short",
        good + b"\0": "1 bytes remain",
        huge: "1152921504606846976 rows",
        b"IxZ\1" + good[4:]: "49 78 5a 01",
        (b"IxPT" + good[4:37] + bytes(4)) * 20 + good: "nest",
        good[:-4] + struct.pack("<f", np.nan): "row 2, column 15",
    }
    for content, named in cases.items():
        assert named in refusal("info", write("y.faiss", content))


def uneven(rng):
    return rng.standard_normal((3200, 16)) * rng.uniform(0.2, 5, (3200, 1))


def positive(rng):
    """Its lists under an inner product are so uneven that as many new ones would lose to them."""
    return rng.random((3200, 16))


def separate(rng):
    """FAISS misses next to nothing, so that a stray miss of ours could cost most of the lists."""
    centres = rng.standard_normal((100, 16)) * rng.uniform(5, 20, (100, 1))
    return centres[rng.integers(100, size=6200)] + rng.standard_normal((6200, 16))


@pytest.mark.parametrize(("make", "least_lists"), [(uneven, 64), (positive, 2), (separate, 32)])
def test_a_quantizer_with_another_metric_than_its_index(make, least_lists):
    q, x = np.split(make(np.random.default_rng(0)).astype("f4"), [200])
    index = faiss.IndexIVFFlat(faiss.IndexFlatIP(16), 16, 64)
    index.train(x)
    index.add_with_ids(x, 7 * np.arange(len(x)))
    faiss.write_index(index, "x.faiss")
    remarks = run("convert", "x.faiss", "y.faiss").errors
    rewritten, truth = faiss.read_index("y.faiss"), 7 * nearest(x, q, 10)

    def recall(found):
        return np.mean([np.isin(b, a) for a, b in zip(found, truth, strict=True)])

    for nprobe in (1, 4, 16):
        index.nprobe = rewritten.nprobe = nprobe
        theirs = recall(index.search(q, 10)[1])
        assert recall(ids_of(hits("x.faiss", save("q.npy", q), "--nprobe", nprobe))) >= theirs
        assert recall(rewritten.search(q, 10)[1]) >= theirs
    assert rewritten.nlist >= least_lists and f" {rewritten.nlist} new lists" in remarks

    def scanned(ivf):
        sizes = np.array([ivf.invlists.list_size(n) for n in range(ivf.nlist)])
        return sizes[ivf.quantizer.search(q, 1)[1]].mean()

    # Few lists remain only where the file's own were so uneven that FAISS scanned about as much.
    assert rewritten.nlist >= 32 or scanned(rewritten) <= 3 * scanned(index)


def test_centroids_of_one_length_are_ranked_alike_by_any_metric():
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(16), 16, 12, IP)
    index.train(X)
    index.add(X)
    faiss.write_index(index, "x.faiss")
    assert_same_answers(index, "x.faiss", 2)
