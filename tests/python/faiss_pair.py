"""Running a program on FAISS and on gsearch.faiss, and comparing what it yields."""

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
every_metric = pytest.mark.parametrize("metric", [L2, IP])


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
