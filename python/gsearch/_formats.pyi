from typing import Any

from numpy.typing import NDArray

def read_file(
    path: bytes, settings: dict[str, str], truth: bool
) -> tuple[
    NDArray[Any],
    NDArray[Any] | None,
    list[bytes | None] | None,
    NDArray[Any] | None,
    str,
    list[bytes],
]: ...
