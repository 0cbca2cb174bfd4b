import pickle

import gsearch
import numpy as np
import pytest
from support import assert_nearest, assert_same_bits, exact_values, filled


@pytest.mark.parametrize("metric", ["l2", "ip", "cosine"])
def test_knn(rows, queries, metric):
    answer = gsearch.knn(queries, rows, 7, metric)
    assert_nearest(answer, exact_values(queries, rows, metric), largest=metric != "l2")


def test_knn_over_no_rows():
    assert gsearch.knn([[1, 2]], [], 2)[1].tolist() == [[-1, -1]]


def test_kmeans_finds_separate_clusters(rng):
    centres = np.array([[0, 0], [50, 0], [0, 50]])
    x = centres[np.arange(300) % 3] + rng.normal(size=(300, 2))
    centroids, assignments = gsearch.kmeans(x, 3, initial=centres + 5)
    assert assignments.tolist() == [0, 1, 2] * 100
    np.testing.assert_allclose(centroids, [x[i::3].mean(axis=0) for i in range(3)], atol=1e-5)


def test_kmeans_depends_on_the_seed_alone(rows):
    first = gsearch.kmeans(rows, 8, seed=3, threads=1)
    assert_same_bits(gsearch.kmeans(rows, 8, seed=3, threads=2), first)
    assert not np.array_equal(gsearch.kmeans(rows, 8, seed=4)[0], first[0])
    with pytest.raises(gsearch.ArgumentError, match="601"):
        gsearch.kmeans(rows, 601)


@pytest.mark.parametrize("largest", [False, True])
@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "i8", "i1"])
def test_top_k_matches_a_stable_sort(rng, dtype, largest):
    values = rng.integers(-9, 9, (3, 50, 4)).astype(dtype).transpose(0, 2, 1)
    order = np.argsort(-values if largest else values, kind="stable")[..., :6]
    expected = np.take_along_axis(values, order, -1), order
    assert_same_bits(gsearch.top_k(values, 6, largest=largest), expected)


def test_top_k_ranks_nan_last_and_pads():
    assert gsearch.top_k([np.nan, 2.0, 1.0], 4)[1].tolist() == [2, 1, 0, -1]


def test_evaluate_broadcasts_and_reduces(rows, queries):
    got = gsearch.evaluate("sum(abs(q - x)) * scale", q=queries[:, None], x=rows, scale=0.5)
    assert (got.shape, got.dtype) == ((20, 600), np.float32)
    np.testing.assert_allclose(got, np.abs(queries[:, None] - rows).sum(axis=2) / 2, rtol=1e-5)


def test_evaluate_keeps_integers_and_doubles():
    assert gsearch.evaluate("threads + 1", {"threads": [2**53]}).tolist() == [2**53 + 1]
    assert gsearch.evaluate("a + b", a=np.ones(1), b=1e-12).tolist() == [1 + 1e-12]


def test_evaluate_with_several_results():
    low, high = gsearch.evaluate("min(a), max(a)", a=[[1.0, 5, 3]])
    assert (low.tolist(), high.tolist()) == ([1], [5])


@pytest.mark.parametrize(
    ("text", "words"), [("a + nope", "column 5.*nope"), ("a + b", r"2.*3"), ("a % 0", "zero")]
)
def test_bad_expressions(text, words):
    with pytest.raises(gsearch.ArgumentError, match=words):
        gsearch.evaluate(text, a=[1, 2], b=[1, 2, 3])


def test_a_metric_with_constants_survives_pickling(rows, queries):
    weights = np.linspace(0.1, 2, 12, dtype=np.float32)
    index = filled(rows, metric="sum(w * abs(q - x))", constants={"w": weights})
    index = pickle.loads(pickle.dumps(index))
    assert_same_bits([index.constants["w"]], [weights])
    values = (weights * np.abs(queries[:, None].astype(float) - rows)).sum(axis=2)
    assert_nearest(index.search(queries, 5), values)


def test_a_transform_applies_to_rows_and_queries(rows, queries):
    index = filled(rows, transform="truncate:4")
    assert (index.dim, index.info().stored_dim, index.transform) == (12, 4, "truncate:4")
    assert_same_bits([index.get([3])], [rows[3:4, :4]])
    assert_nearest(index.search(queries, 5), exact_values(queries[:, :4], rows[:, :4]))


def test_devices():
    cpu = gsearch.devices()[0]
    assert cpu == gsearch.describe_device("cpu")
    assert cpu.name == "cpu" and cpu.kernels and cpu.memory_bytes > 0
