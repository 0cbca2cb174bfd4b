import os
from pathlib import Path

import pytest
from support import run_python


def test_cuda_arrays_on_the_emulator():
    emulator = os.environ.get("GSEARCH_TEST_EMULATOR")
    if not emulator:
        pytest.skip("$GSEARCH_TEST_EMULATOR names no build of the CUDA emulator")
    # A process loads one CUDA module for good, so these tests get their own.
    code = "import sys, pytest; sys.exit(pytest.main(['-q', '-pno:cacheprovider', sys.argv[1]]))"
    cases = Path(__file__).with_name("on_emulator.py")
    assert "passed" in run_python(code, cases, GSEARCH_CUDA_MODULE=emulator)
