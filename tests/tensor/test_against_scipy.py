"""Named metrics against SciPy, and PCA against NumPy, through the gsearch program."""

import os
import subprocess

import numpy as np
import pytest

distance = pytest.importorskip("scipy.spatial.distance")


def all_distances(folder, rows, queries, *options):
    """Every query's distance to every row, and checks that the hits come best first."""
    np.save(folder / "rows.npy", rows)
    np.save(folder / "queries.npy", queries)
    program = os.environ["GSEARCH_BIN"]
    subprocess.run([program, "build", "rows.npy", "-o", "i.gsi", *options], cwd=folder, check=True)
    search = [program, "search", "i.gsi", "queries.npy", "-k", str(len(rows))]
    output = subprocess.run(search, cwd=folder, check=True, capture_output=True, text=True).stdout
    hits = np.loadtxt(output.splitlines()).reshape(len(queries), len(rows), 4)
    np.testing.assert_array_equal(hits[..., 3], np.sort(hits[..., 3]))
    return np.take_along_axis(hits[..., 3], hits[..., 2].argsort(), axis=1)


@pytest.mark.parametrize("dim", [3, 37, 128])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("l1", "cityblock"),
        ("linf", "chebyshev"),
        ("canberra", "canberra"),
        ("braycurtis", "braycurtis"),
        ("jensenshannon", "jensenshannon"),
        ("jaccard", "jaccard"),
    ],
)
def test_named_metric(tmp_path, ours, theirs, dim):
    random = np.random.default_rng(dim)
    data = random.normal(size=(210, dim)).astype(np.float32) * (random.random((210, dim)) < 0.7)
    if ours == "jensenshannon":
        data = np.abs(data)
        data[:, :2] += random.random((210, 2))  # SciPy can give NaN for equal distributions
    elif ours == "jaccard":
        data = (data > 0).astype(np.float32)
    if ours in ("canberra", "jaccard"):
        data[[0, -1]] = 0
    rows, queries = data[:200], data[200:]
    got = all_distances(tmp_path, rows, queries, "--metric", ours)
    wanted = distance.cdist(queries.astype(float), rows.astype(float), theirs)
    if ours == "jensenshannon":  # the root magnifies rounding near 0
        got, wanted = got**2, wanted**2
    np.testing.assert_allclose(got, wanted, rtol=2e-5, atol=2e-7)


def test_expressions_with_constants(tmp_path):
    random = np.random.default_rng(1)
    rows, queries = np.split(random.normal(size=(110, 12)).astype(np.float32), [100])
    inverse = np.linalg.inv(np.cov(rows.T))
    np.save(tmp_path / "m.npy", inverse)
    metric = ["--metric", "d = q - x; sqrt(dot(d, matmul(m, d)))", "--constant", "m=m.npy"]
    np.testing.assert_allclose(
        all_distances(tmp_path, rows, queries, *metric),
        distance.cdist(queries, rows, "mahalanobis", VI=inverse),
        rtol=1e-5,
    )
    np.testing.assert_allclose(
        all_distances(tmp_path, rows, queries, "--metric", "pow(sum(pow(abs(q-x), 3)), 1.0/3)"),
        distance.cdist(queries, rows, "minkowski", p=3),
        rtol=1e-5,
    )


@pytest.mark.parametrize(("count", "dim", "kept"), [(500, 40, 6), (30, 100, 5), (300, 8, 8)])
def test_pca(tmp_path, count, dim, kept):
    random = np.random.default_rng(dim)
    rotation = np.linalg.qr(random.normal(size=(dim, dim)))[0]
    spread = random.normal(size=(count, dim)) * 0.7 ** np.arange(dim)
    rows = (spread @ rotation + 5).astype(np.float32)
    centred = rows - rows.mean(axis=0, dtype=float)
    axes = np.linalg.svd(centred, full_matrices=False)[2][:kept]
    axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1))
    for axis in (0, 1, kept - 1):  # a metric of x[axis] reads that coordinate of the stored rows
        options = ["--transform", f"pca:{kept}", "--metric", f"x[{axis}]"]
        got = all_distances(tmp_path, rows, rows[:1], *options)
        np.testing.assert_allclose(got[0], centred @ axes[axis], atol=1e-5)

    unit = centred @ axes.T
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    got = all_distances(tmp_path, rows, rows[:9], "--transform", f"center,pca:{kept},normalize")
    np.testing.assert_allclose(got, distance.cdist(unit[:9], unit, "sqeuclidean"), atol=1e-4)
