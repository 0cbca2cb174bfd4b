"""The exceptions of the package, and which one each status of the library becomes."""

from __future__ import annotations

import errno
from typing import Any


class Error(RuntimeError):
    """The base of every error that the package raises."""

    not_applied: Any = None
    """The ids that a ``ShardedIndex`` did not apply, when a change fails on some of its shards.
    None if the call was refused before any shard saw it."""


class ArgumentError(Error, ValueError):
    """A bad argument, or an option that does not apply."""


class ArgumentTypeError(ArgumentError, TypeError):
    """An argument of the wrong type."""


class DuplicateIdError(ArgumentError):
    """A row already has this id."""


class LimitError(Error, ValueError):
    """The request is past a stated limit."""


class ReadOnlyError(Error, ValueError):
    """A change to a memory-mapped index."""


class FormatError(Error, ValueError):
    """A file is damaged, or is not what it claims to be."""


class UnsupportedError(Error, ValueError, NotImplementedError):
    """Well formed, but beyond this release."""


class NotFoundError(Error, KeyError):
    """No row has this id."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError would put the message in quotes.


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory ran out."""


class DeviceError(Error):
    """The device is missing or has failed."""


class FileError(OSError, Error):
    """The system refused a read or a write. ``errno`` says why."""


class MissingFileError(FileError, FileNotFoundError):
    """The file, or its folder, does not exist."""


class FilePermissionError(FileError, PermissionError):
    """The file may not be read or written."""


_BY_STATUS: dict[str, type[Error]] = {
    "invalid": ArgumentError,
    "out_of_memory": OutOfMemoryError,
    "device": DeviceError,
    "format": FormatError,
    "unsupported": UnsupportedError,
    "not_found": NotFoundError,
    "exists": DuplicateIdError,
    "limit": LimitError,
    "read_only": ReadOnlyError,
}

_BY_ERRNO: dict[int, type[FileError]] = {
    errno.ENOENT: MissingFileError,
    errno.EACCES: FilePermissionError,
    errno.EPERM: FilePermissionError,
}


def file_error(number: int | None, message: str) -> FileError:
    """The error for a system call that failed with this errno."""
    if not number:
        return FileError(message)
    return _BY_ERRNO.get(number, FileError)(number, message)


def from_status(status: str, message: bytes, system_errno: int) -> Error:
    """The error for a failed call into the library."""
    text = message.decode(errors="backslashreplace")
    if status in ("io", "no_space"):
        return file_error(system_errno, text)
    return _BY_STATUS.get(status, Error)(text)
