import os
from pathlib import Path

import numpy as np
import pytest

pytest.register_assert_rewrite("support")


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
