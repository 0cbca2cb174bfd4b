import os
from pathlib import Path

import gsearch
import numpy as np
import pytest

pytest.register_assert_rewrite("faiss_pair", "support")
from support import serving  # noqa: E402 - it is rewritten as it is imported


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def rows(rng):
    return rng.normal(size=(600, 12)).astype(np.float32)


@pytest.fixture
def queries(rng, rows):
    return rng.normal(size=(20, rows.shape[1])).astype(np.float32)


@pytest.fixture
def samples():
    folder = Path(os.environ.get("GSEARCH_SAMPLES", "no samples"))
    if not folder.is_dir():
        pytest.skip("$GSEARCH_SAMPLES names no folder of real files")
    return folder


@pytest.fixture
def emulator():
    path = os.environ.get("GSEARCH_TEST_EMULATOR")
    if not path:
        pytest.skip("$GSEARCH_TEST_EMULATOR names no build of the CUDA emulator")
    return path


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server") / "data") as address:
        yield address


@pytest.fixture(params=["folder", "server"])
def target(request, tmp_path):
    """What to connect to. A test that uses it runs against a folder, and again against a server."""
    if request.param == "folder":
        yield str(tmp_path / "data")
        return
    address = request.getfixturevalue("url")
    yield address
    with gsearch.connect(address) as left:
        for name in left:
            left.drop(name)


@pytest.fixture
def db(target):
    with gsearch.connect(target) as opened:
        yield opened
