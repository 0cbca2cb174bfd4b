"""An IVF index with its rows on disk, against the same index in memory and against the disk."""

import os
import resource
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import gsearch
import numpy as np
from harness.dataset import Dataset, Rows, write_vecs
from harness.session import GIGA, MEGA, Session, at_least, at_most, timer
from harness.tuning import K
from harness.worker import resident_bytes

SEARCH_BYTES_A_ROW = 160
BUILD_BYTES_A_ROW, BUILD_BYTES = 300, 200 * MEGA
COLD_BYTES_A_QUERY = MEGA
BATCH_ROWS = 10_000
COLD_QUERIES = 100
PAGE, SECTOR = 4096, 512
# The parts that need an index in memory, or that grow a collection, take at most this many rows.
MOST_COMPARED_ROWS = 500_000
COPY_STEP, MOST_COPIED_BYTES = 4 << 20, 4 << 30
# A made row lies between two of the set's, up to this share of the way from one to the other.
MOST_MIX = 0.4


def batches(data: Dataset, rows: int) -> Iterator[Rows]:
    """The set's own rows, and after them synthetic ones."""
    random, base = np.random.default_rng(0), data.base
    for first in range(0, rows, BATCH_ROWS):
        numbers = np.arange(first, min(first + BATCH_ROWS, rows))
        mix = random.random((len(numbers), 1), np.float32) * np.float32(MOST_MIX)
        mix[numbers < len(base)] = 0
        own = base[numbers % len(base)]
        yield own + mix * (base[random.integers(len(base), size=len(numbers))] - own)


def _send_rows(file: IO[bytes], data: Dataset, rows: int) -> None:
    """Writes them in the format fbin, and closes the file."""
    with file:
        file.write(np.array([rows, data.base.shape[1]], "<u4").tobytes())
        for batch in batches(data, rows):
            file.write(batch.data)


def _heap_of(process: int) -> int:
    for line in Path(f"/proc/{process}/status").read_text().splitlines():
        if line.startswith("RssAnon"):
            return int(line.split()[1]) * 1024
    return 0


class Usage(NamedTuple):
    seconds: float
    heap: int  # the most at any of 100 looks a second
    computing: float  # the seconds of all its threads outside the kernel
    read: int
    written: int

    def traffic(self) -> str:
        return f"read {self.read / GIGA:.1f} GB, wrote {self.written / GIGA:.1f} GB"


def _watch(
    session: Session, folder: Path, *words: object, feed: Callable[[IO[bytes]], None] | None = None
) -> Usage:
    """Runs a command of the program, with feed writing its standard input."""
    command = map(str, [session.program, *words, "--device", "cpu", "--threads", session.threads])
    before, began, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0
    with (
        subprocess.Popen(
            list(command),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pipesize=1 << 20,
            env={**os.environ, "TMPDIR": str(folder)},
        ) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        assert process.stdin
        if feed:
            pool.submit(feed, process.stdin)  # if it fails, so does the command
        while process.poll() is None:
            peak = max(peak, _heap_of(process.pid))
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"{words[0]} failed")
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    read, written = after.ru_inblock - before.ru_inblock, after.ru_oublock - before.ru_oublock
    return Usage(seconds, peak, after.ru_utime - before.ru_utime, read * SECTOR, written * SECTOR)


def _copy_seconds(path: Path) -> float:
    """The time to read a file from the disk, write it beside itself and sync that. A large file's
    is scaled from its first bytes, since the disk may have no room for two."""
    size, copy = path.stat().st_size, path.with_suffix(".copy")
    steps = min(size, MOST_COPIED_BYTES) // COPY_STEP + 1
    os.sync()  # the disk may still be busy with what came before
    _evict(path, 0, steps * COPY_STEP)
    began = time.perf_counter()
    with path.open("rb") as source, copy.open("wb") as target:
        copied = sum(target.write(source.read(COPY_STEP)) for _ in range(steps))
        target.flush()
        os.fsync(target.fileno())
    seconds = time.perf_counter() - began
    copy.unlink()
    return seconds * size / copied


def _sections(path: Path) -> dict[str, tuple[int, int]]:
    """The offset and the bytes of each section of an index file."""
    found, offset = {}, 64
    with path.open("rb") as file:
        while frame := os.pread(file.fileno(), 64, offset):
            size = int.from_bytes(frame[16:24], "little")
            found[frame[:8].rstrip(b"\0").decode()] = offset + 64, size
            offset += 64 + (size + 8 + 63) // 64 * 64
    return found


def search_file_bytes(path: Path) -> int:
    """The bytes of a mapped file that searches by recall keep in the page cache, but for rows."""
    return sum(_sections(path)[section][1] for section in ("ids", "bits", "blocks"))


def _bytes_read() -> int:
    lines = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(lines["read_bytes"])


def _evict(path: Path, offset: int, size: int) -> None:
    """Takes bytes of a file that nothing has mapped out of the page cache."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), offset, size, os.POSIX_FADV_DONTNEED)


def _page_seconds(path: Path, offset: int, size: int) -> float:
    """The disk's own median time for one page."""
    _evict(path, offset, size)
    pages = np.random.default_rng(0).permutation(size // PAGE)[:200] + offset // PAGE
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        return statistics.median(timer(os.pread, file.fileno(), PAGE, PAGE * p)() for p in pages)


def _cold(session: Session, name: str, path: Path, queries: Rows) -> None:
    """Each query meets a new mapping, with none of its full rows or int8 codes in the cache."""
    sections, times, read = _sections(path), [], 0
    for query in queries[:COLD_QUERIES]:
        for section in ("codes", "rows"):
            _evict(path, *sections[section])
        index = gsearch.load(path, mmap=True, threads=1)
        before = _bytes_read()
        times.append(timer(index.search, query[None], K)())
        read += _bytes_read() - before
        del index
    if not read:
        print(f"{path.parent} is in memory, so nothing can be read cold: give --cache")
        return
    figures = read / len(times) / MEGA, COLD_BYTES_A_QUERY / MEGA
    session.report(name, "Read by a cold query, and the cap", "MB", figures, at_most(1))
    figures = statistics.median(times) * 1e3, _page_seconds(path, *sections["rows"]) * 1e3
    session.report(name, "A cold query, and one page from the disk", "ms", figures)


def _search_memory(session: Session, name: str, path: Path, queries: Rows, rows: int) -> None:
    before = resident_bytes("RssAnon")
    index = gsearch.load(path, mmap=True, threads=session.threads)
    speed = len(queries) / timer(index.search, queries, K)()
    heap, cached = resident_bytes("RssAnon") - before, search_file_bytes(path)
    recall = index.measure_recall(queries[:500], K)
    note = f"{heap / MEGA:.0f} MB of heap; recall {recall:.3f}; a first batch at {speed:,.0f} q/s"
    figures = (heap + cached) / rows, SEARCH_BYTES_A_ROW
    session.report(name, "Memory to search, and the cap", "B/row", figures, at_most(1), note)


def _warm(session: Session, name: str, path: Path, memory: gsearch.Index, queries: Rows) -> None:
    mapped = gsearch.load(path, mmap=True, threads=session.threads)
    if not np.array_equal(mapped.search(queries, K), memory.search(queries, K)):
        raise SystemExit("the mapped index and the one in memory differ")

    def one_by_one(index: gsearch.Index) -> None:
        for query in queries[:500]:
            index.search(query[None], K)

    speeds = session.speeds(len(queries), *(timer(i.search, queries, K) for i in (mapped, memory)))
    session.report(name, "Mapped and cached, a batch", "q/s", speeds, at_least(0.8))
    speeds = session.speeds(len(queries[:500]), *(timer(one_by_one, i) for i in (mapped, memory)))
    session.report(name, "Mapped and cached, one query", "q/s", speeds, at_least(0.8))


def _grow(session: Session, name: str, folder: Path, data: Dataset, rows: int) -> None:
    """The collection is in a server, so that its heap can be watched from here."""
    words = [session.program, "serve", "--data", str(folder), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            url, peak = server.stdout.readline().split()[-1].decode(), 0
            with gsearch.connect(url) as db, ThreadPoolExecutor(1) as pool:
                dim, threads = data.base.shape[1], session.threads
                collection = db.create("x", dim, "ivf", data.metric, threads=threads, on_disk=True)
                for batch in batches(data, rows):
                    adding = pool.submit(collection.upsert, batch)
                    while not wait([adding], 0.01).done:
                        peak = max(peak, _heap_of(server.pid))
                    adding.result()
        finally:
            server.terminate()
    figures = peak / MEGA, (BUILD_BYTES_A_ROW * rows + BUILD_BYTES) / MEGA
    session.report(
        name, "Peak heap of a growing collection, and the cap", "MB", figures, at_most(1)
    )


def _build(session: Session, name: str, path: Path, data: Dataset, rows: int, source: str) -> Usage:
    """source is a file of the rows, or "-" to pipe them."""
    feed = partial(_send_rows, data=data, rows=rows) if source == "-" else None
    options = ["--format", "fbin", "--kind", "ivf", "--metric", data.metric]
    usage = _watch(session, path.parent, "build", source, "-o", path, *options, feed=feed)
    figures = usage.heap / MEGA, (BUILD_BYTES_A_ROW * rows + BUILD_BYTES) / MEGA
    note = f"{rows:,} rows, in a file of {path.stat().st_size / GIGA:.1f} GB"
    session.report(name, "Peak heap of a build, and the cap", "MB", figures, at_most(1), note)
    return usage


def _use(session: Session, name: str, path: Path, queries: Rows, rows: int) -> None:
    """Searches a file, and adds to it if the disk has room for the new one."""
    _search_memory(session, name, path, queries, rows)
    _cold(session, name, path, queries)
    size, vectors = path.stat().st_size, path.with_suffix(".fvecs")
    if shutil.disk_usage(path.parent).free < 1.05 * size:
        print(f"{name}: the disk has no room for a second file, so nothing is added")
        return
    write_vecs(vectors, queries[:100], "<f4")
    copy = _copy_seconds(path)
    _evict(path, 0, size)
    usage = _watch(session, path.parent, "add", path, vectors)
    work = "Add 100 rows, and a plain copy of the file"
    session.report(name, work, "s", (usage.seconds, copy), note=usage.traffic(), speedup=True)
    figures = usage.heap / MEGA, size / MEGA
    session.report(name, "Peak heap to add 100 rows, and the file", "MB", figures)


def _within_memory(session: Session, name: str, data: Dataset, queries: Rows, rows: int) -> None:
    with session.scratch() as folder:
        vectors, path = folder / "rows.fbin", folder / "index.gsi"
        _send_rows(vectors.open("wb"), data, rows)
        with vectors.open("rb") as file:
            os.fsync(file.fileno())
        seconds = _build(session, name, path, data, rows, str(vectors)).seconds
        began = time.perf_counter()
        memory = session.index(data, "ivf", gsearch.read_vectors(vectors, mmap=True))
        memory.save(path)
        times = seconds, time.perf_counter() - began
        work = "Build and save, on disk and in memory"
        session.report(name, work, "s", times, at_least(0.5), speedup=True)
        _warm(session, name, path, memory, queries)
        del memory
        vectors.unlink()
        _use(session, name, path, queries, rows)
        path.unlink()
        _grow(session, name, folder / "data", data, rows)


def _past_memory(session: Session, name: str, data: Dataset, queries: Rows, rows: int) -> None:
    """With no build in memory to compare, the two limits are the disk and the arithmetic."""
    with session.scratch() as folder:
        path = folder / "index.gsi"
        usage = _build(session, name, path, data, rows, "-")
        work, times = "Build from a pipe, and a plain copy", (usage.seconds, _copy_seconds(path))
        session.report(name, work, "s", times, note=usage.traffic(), speedup=True)
        times = usage.seconds, usage.computing / session.threads
        session.report(name, "The same, and its computing alone", "s", times, speedup=True)
        _use(session, name, path, queries, rows)


def beyond_memory(session: Session, data: Dataset) -> None:
    """--disk-rows sets the size. Rows past MOST_COMPARED_ROWS are piped to the build, and need
    about 1.2 times their index file on the disk of --cache."""
    rows, queries = session.disk_rows or len(data.base), data.queries[: session.batch]
    fitting = gsearch.describe_device("cpu").memory_bytes // (4 * data.base[0].nbytes)
    compared = min(rows, MOST_COMPARED_ROWS, fitting)

    def name(count: int) -> str:
        return data.name if count == len(data.base) else f"{data.name} {count / MEGA:.3g}M"

    if rows > len(data.base):
        print(f"The rows of {data.name} past its first {len(data.base):,} are synthetic")
    if rows > compared:
        _past_memory(session, name(rows), data, queries, rows)
    _within_memory(session, name(compared), data, queries, compared)
