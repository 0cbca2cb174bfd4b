"""The functions that read and write FAISS's files, at a path, in memory or through a callback."""

from __future__ import annotations

import contextlib
import io
import mmap
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._checks import Path
from .._errors import Error, FormatError, file_error
from . import _common, _reading, _writing
from ._base import Index
from ._binary import IndexBinary
from ._streams import Reader, Writer, read_to_end
from ._transforms import VectorTransform

IO_FLAG_READ_ONLY = 2
IO_FLAG_MMAP_IFC = 512
IO_FLAG_MMAP = 0x646F0008

_Item = TypeVar("_Item")


def write_index(index: Index, fname: Path | Writer, io_flags: int = 0) -> None:
    """Writes a file that FAISS opens too, to a writer or to a path, which it replaces whole."""
    if io_flags:
        raise _common.unsupported(f"io_flags={io_flags} in write_index")
    _write(_writing.put_index, _of_kind(index, binary=False), fname)


def write_index_binary(index: IndexBinary, fname: Path | Writer) -> None:
    """``write_index`` for a binary index."""
    _write(_writing.put_index, _of_kind(index, binary=True), fname)


def write_VectorTransform(transform: VectorTransform, fname: Path | Writer) -> None:
    """``write_index`` for a transform."""
    _write(_writing.put_transform, transform, fname)


def read_index(fname: Path | Reader, io_flags: int = 0) -> Index:
    """Reads a FAISS file. Either flag for mapping makes an index with its rows ``on_disk``."""
    return _reading.whole(_open(fname, io_flags), _reading.take_index)


def read_index_binary(fname: Path | Reader, io_flags: int = 0) -> IndexBinary:
    """``read_index`` for a binary index."""
    return _reading.whole(_open(fname, io_flags), _reading.take_binary_index)


def read_VectorTransform(fname: Path | Reader) -> VectorTransform:
    """``read_index`` for a transform."""
    return _reading.whole(_open(fname, 0), _reading.take_transform)


def serialize_index(index: Index) -> NDArray[np.uint8]:
    """The bytes that ``write_index`` would write."""
    return _serialized(_of_kind(index, binary=False))


def serialize_index_binary(index: IndexBinary) -> NDArray[np.uint8]:
    """The bytes that ``write_index_binary`` would write."""
    return _serialized(_of_kind(index, binary=True))


def deserialize_index(data: Any) -> Index:
    """The inverse of ``serialize_index``."""
    return _reading.whole(_in_memory(data), _reading.take_index)


def deserialize_index_binary(data: Any) -> IndexBinary:
    """The inverse of ``serialize_index_binary``."""
    return _reading.whole(_in_memory(data), _reading.take_binary_index)


def _of_kind(index: Index, binary: bool) -> Index:
    if not isinstance(index, Index) or isinstance(index._innermost(), IndexBinary) != binary:
        raise _checks.wrong_type("index", index, "a binary index" if binary else "a float index")
    return index


def _serialized(index: Index) -> NDArray[np.uint8]:
    file = io.BytesIO()
    _writing.put_index(_writing.Output(file.write), index)
    return np.frombuffer(file.getbuffer(), np.uint8)


def _write(put: Callable[[_writing.Output, _Item], None], item: _Item, to: Path | Writer) -> None:
    if isinstance(to, Writer):
        put(_writing.Output(to.write), item)
        return
    path = os.fsdecode(_checks.path(to))
    with _naming_failures(path), _replacing(os.path.realpath(path)) as file:
        put(_writing.Output(file.write), item)


@contextlib.contextmanager
def _naming_failures(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, Error):
            raise
        raise file_error(error.errno, f"{path}: {error.strerror}") from None


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    """A file that takes the place of the one at path only once it is whole and on the disk."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
        with open(path, "wb") as file:
            yield file
        return
    folder = os.path.dirname(path)
    temporary = os.path.join(folder, f".gsearch-{secrets.token_hex(8)}")
    try:
        with open(temporary, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _open(source: Path | Reader, io_flags: int) -> _reading.Input:
    if io_flags & ~IO_FLAG_READ_ONLY not in (0, IO_FLAG_MMAP, IO_FLAG_MMAP_IFC):
        raise _common.unsupported(f"io_flags={io_flags} in read_index")
    on_disk = bool(io_flags & ~IO_FLAG_READ_ONLY)
    if isinstance(source, Reader):
        return _reading.Input("data", np.frombuffer(read_to_end(source), np.uint8), on_disk)
    path = os.fsdecode(_checks.path(source))
    with _naming_failures(path), open(path, "rb") as file:
        has_size = os.fstat(file.fileno()).st_size > 0  # A pipe has none, and cannot be mapped.
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if has_size else file.read()
    if not len(content):
        raise FormatError(f"{path}: the file is empty")
    return _reading.Input(path, np.frombuffer(content, np.uint8), on_disk)


def _in_memory(data: Any) -> _reading.Input:
    content = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data
    if not isinstance(content, np.ndarray) or content.dtype != np.uint8 or content.ndim != 1:
        raise _checks.wrong_type("data", data, "a uint8 array with one axis")
    return _reading.Input("data", np.ascontiguousarray(content))
