"""Saving, loading and mapping an index, against plain reads and writes of the same bytes."""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gsearch
import numpy as np

from .dataset import Dataset
from .session import Session, at_most
from .tuning import K
from .worker import resident_bytes

MEGA = 1e6


def _timer(action: Callable[[], object]) -> Callable[[], float]:
    def timer() -> float:
        began = time.perf_counter()
        result = action()
        seconds = time.perf_counter() - began
        del result  # freeing it is not part of the work
        return seconds

    return timer


def _write(path: Path, content: bytes) -> None:
    with path.open("wb", buffering=0) as file:
        left = memoryview(content)
        while left:
            left = left[file.write(left) :]
        os.fsync(file.fileno())


def _heap_bytes(load: Callable[[], gsearch.Index], data: Dataset) -> int:
    """Anonymous memory held by a loaded index that has been searched."""
    before = resident_bytes("RssAnon")
    index = load()
    index.search(data.queries[:100], K)
    return max(1, resident_bytes("RssAnon") - before)


def persistence(session: Session, data: Dataset) -> None:
    """Files go beside the cache, or to the temporary folder. Reads come from the page cache."""
    if session.cache:
        session.cache.mkdir(parents=True, exist_ok=True)
    for kind in ("flat", "ivf"):
        with tempfile.TemporaryDirectory(dir=session.cache) as folder:
            path, plain = Path(folder, "index.gsi"), Path(folder, "plain")
            index = gsearch.Index(
                data.base.shape[1], kind, data.metric, device="cpu", threads=session.threads
            )
            index.add(data.base)
            index.save(path)
            content = path.read_bytes()
            load = partial(gsearch.load, path, device="cpu", threads=session.threads)
            mapped = partial(load, mmap=True)

            actions = partial(index.save, path), partial(_write, plain, content)
            times = session.in_turns(*map(_timer, actions))
            note = f"{len(content) / MEGA:,.0f} MB"
            session.report(data.name, f"Save, {kind}", "s", times, at_most(2.5), note)

            # NumPy reads into huge pages, which is the fastest plain read into new memory.
            read = partial(np.fromfile, path, np.uint8)
            *times, opening = session.in_turns(_timer(load), _timer(read), _timer(mapped))
            session.report(data.name, f"Load, {kind}", "s", times, at_most(2.5))
            session.report(data.name, f"Open with mmap, {kind}", "s", (opening, times[1]))

            heap = _heap_bytes(mapped, data)
            scanned = heap + len(content) - data.base.nbytes
            figures = scanned / MEGA, _heap_bytes(load, data) / MEGA
            note = f"{heap / MEGA:.1f} MB of heap, and all of the file but its rows"
            session.report(
                data.name, f"Memory with mmap, {kind}", "MB", figures, at_most(0.4), note
            )
