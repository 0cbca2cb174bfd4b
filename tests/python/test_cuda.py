import os
from pathlib import Path

from support import run_python


def test_cuda_arrays_on_the_emulator(emulator):
    # A process loads one CUDA module for good, so these tests get their own.
    code = "import sys, pytest; sys.exit(pytest.main(['-q', '-pno:cacheprovider', sys.argv[1]]))"
    cases = Path(__file__).with_name("on_emulator.py")
    assert "passed" in run_python(code, cases, GSEARCH_CUDA_MODULE=emulator)


def test_auto_warns_once_of_a_card_that_it_cannot_use(emulator):
    code = """
        import warnings, gsearch
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            gsearch.Index(4, device="cpu")
            assert not caught
            assert [gsearch.Index(4).device for _ in range(3)] == ["cpu"] * 3
        (only,) = caught
        print(only.category.__name__, only.filename, only.message)
    """
    # The stand-in for NVML, which reports a card, is beside the emulator.
    machine = {"GSEARCH_CUDA_MODULE": emulator, "LD_LIBRARY_PATH": os.path.dirname(emulator)}
    said = run_python(code, GSEARCH_SIMT_DRIVER="12040", **machine)
    assert said.startswith("RuntimeWarning <string> device auto chose the CPU")
    assert "the driver is too old" in said
