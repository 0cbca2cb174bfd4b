"""The part of CuPy that gsearch uses, over the CUDA emulator's device memory."""

import ctypes as c
from pathlib import Path
from types import SimpleNamespace

import gsearch
import numpy as np

_DTYPES = ["float32", "float16", "bfloat16", "float64", "int8", "uint8", "int32", "int64"]


def _struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


_Sizes = c.c_int64 * 8
_Device = _struct(type=c.c_int, ordinal=c.c_int32)
_View = _struct(
    data=c.c_void_p,
    dtype=c.c_int,
    device=_Device,
    rank=c.c_int16,
    read_only=c.c_bool,
    shape=_Sizes,
    strides=_Sizes,
)

_maps = Path("/proc/self/maps").read_text().splitlines()
_library = c.CDLL(next(line.split(maxsplit=5)[5] for line in _maps if "/libgsearch.so" in line))
_library.gs_tensor_view.restype = _View
_new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)
_CAPSULE_NAME = b"dltensor"

# The current card and stream, and a record of each wait.
state = SimpleNamespace(device=0, stream=0, waits=0)


class Device:
    def __init__(self, id):
        self.id = id

    def __enter__(self):
        self._outer, state.device = state.device, self.id

    def __exit__(self, *_):
        state.device = self._outer


def _wait():
    state.waits += 1


cuda = SimpleNamespace(
    get_current_stream=lambda: SimpleNamespace(ptr=state.stream, synchronize=_wait)
)


class ndarray:
    def __init__(self, shape, dtype):
        self.shape, self.ndim, self.dtype = shape, len(shape), np.dtype(dtype)
        self.device = Device(state.device)
        code = _DTYPES.index("uint8" if self.dtype == bool else self.dtype.name)
        self._tensor, card = c.c_void_p(), _Device(1, state.device)
        create = _library.gs_tensor_create
        assert create(code, self.ndim, _Sizes(*shape), card, c.byref(self._tensor), None) == 0
        self._view = _library.gs_tensor_view(self._tensor)
        self._exported = []

    def _host_view(self, host):
        view = _View.from_buffer_copy(self._view)
        view.data, view.device = host.ctypes.data, _Device(0, 0)
        return view

    def get(self):
        host = np.empty(self.shape, self.dtype)
        assert _library.gs_view_copy(self._view, None, self._host_view(host), None) == 0
        return host

    def __dlpack__(self, stream):
        assert (state.device, stream) == (self.device.id, state.stream or 1)
        managed = (c.c_int64 * 8)()  # A DLManagedTensor with no deleter.
        assert _library.gs_view_to_dlpack(c.byref(self._view), managed, None) == 0
        self._exported.append(managed)
        return _new_capsule(managed, _CAPSULE_NAME, None)

    def __array__(self, *_, **__):
        raise TypeError("as in CuPy, nothing is copied to the host unasked")


empty = ndarray


def asarray(host):
    host = np.ascontiguousarray(host)
    array = ndarray(host.shape, host.dtype)
    assert _library.gs_view_copy(array._host_view(host), None, array._view, None) == 0
    return array


assert len(gsearch.devices()) == 3, "the emulator has two cards"
