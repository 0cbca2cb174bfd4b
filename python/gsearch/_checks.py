"""Checks that scalar arguments fit their C types. The library judges their values."""

from __future__ import annotations

import operator
import os
from typing import Any

from ._errors import ArgumentError, ArgumentTypeError

INT64_MAX = 2**63 - 1
INT_MAX = 2**31 - 1

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def wrong_type(name: str, value: object, expected: str) -> ArgumentTypeError:
    return ArgumentTypeError(f"{name}: got {type(value).__name__}, expected {expected}")


def integer(value: Any, name: str, low: int = 1, high: int = INT64_MAX) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise wrong_type(name, value, "an integer") from None
    if number < low:
        raise ArgumentError(f"{name}: got {number}, expected at least {low}")
    if number > high:
        raise ArgumentError(f"{name}: got {number}, expected at most {high}")
    return number


def count(value: Any, name: str) -> int:
    """A positive option. None becomes 0, which is how the library says "the default"."""
    return 0 if value is None else integer(value, name)


def threads(value: Any) -> int:
    return 0 if value is None else integer(value, "threads", high=INT_MAX)


def seed(value: Any) -> int:
    return integer(value, "seed", 0, 2**64 - 1)


def real(value: Any, name: str) -> float:
    if isinstance(value, str | bytes):
        raise wrong_type(name, value, "a number")
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise wrong_type(name, value, "a number that fits a float") from None


def recall(value: Any) -> float:
    number = real(value, "recall")
    if not 0 < number <= 1:  # The library would take 0 for "the default".
        raise ArgumentError(f"recall: got {number}, expected more than 0 and at most 1")
    return number


def text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, value, "a string")
    if "\0" in value or value.encode(errors="replace").decode() != value:
        raise ArgumentError(f"{name}: {value!r} holds a null character or is not valid Unicode")
    return value


def device(value: Any) -> str:
    """A device's name. A ``torch.device`` prints as one."""
    return str(value) if type(value).__module__ == "torch" else text(value, "device")


def path(value: Any) -> bytes:
    try:
        encoded = os.fsencode(value)
    except (TypeError, UnicodeError):
        raise wrong_type("path", value, "a file's path") from None
    if b"\0" in encoded:
        raise ArgumentError(f"path: {value!r} holds a null character")
    return encoded
