"""Building and changing an index file whose rows do not fit in the memory that is allowed."""

import os
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import (
    SANITIZED,
    bin_bytes,
    clustered,
    command,
    hits,
    ids_of,
    info,
    nearest,
    normal,
    read,
    refusal,
    run,
    save,
    write,
)

CPU = ("--device", "cpu", "--threads", 1)


def within(megabytes):
    """Caps the heap. A mapping of a file does not count."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)}


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's shadow memory counts toward the cap")
def test_build_add_and_remove_need_no_memory_for_the_rows():
    rows = np.random.default_rng(0).integers(256, size=(150_000, 256), dtype=np.uint8)
    base, extra = save("base.npy", rows[:-100]), save("extra.npy", rows[-100:])
    cap = within(150)  # the rows and their codes take 195 MB
    assert "out of memory" in refusal("search", base, extra, *CPU, **cap)
    run("build", base, "-o", "x.gsi", "--kind", "ivf", "--lists", 16, *CPU, **cap)
    run("add", "x.gsi", extra, *CPU, **cap)
    run("remove", "x.gsi", "149999", *CPU, **cap)
    found = hits("x.gsi", extra, "-k", 1, "--mmap", "--recall", 1, *CPU, **cap)
    assert [found[query] for query in range(99)] == [[(149_900 + i, 0)] for i in range(99)]
    assert found[99][0][0] != 149_999
    assert sorted(os.listdir()) == ["base.npy", "extra.npy", "x.gsi"]


@pytest.mark.parametrize("kind", ["flat", "ivf"])
def test_a_pipe_is_built_on_disk_into_the_same_bytes(kind):
    content = bin_bytes(clustered(3000, 24))
    run("build", write("base.fbin", content), "-o", "memory.gsi", "--kind", kind)
    run("build", "-", "--format", "fbin", "-o", "disk.gsi", "--kind", kind, *CPU, stdin=content)
    assert Path("disk.gsi").read_bytes() == Path("memory.gsi").read_bytes()


def test_several_files_count_on_from_one_another():
    rows, queries = clustered(3000, 8), clustered(20, 8, seed=1)
    parts = save("a.npy", rows[:1000]), write("b.fbin", bin_bytes(rows[1000:1100]))
    piped = Path(save("c.npy", rows[1100:])).read_bytes()
    done = run("build", *parts, "-", "-o", "x.gsi", "--kind", "ivf", stdin=piped)
    assert b"3000 rows" in done.stdout
    found = hits("x.gsi", save("q.npy", queries), "--recall", 1)
    assert ids_of(found) == nearest(rows, queries, 10).tolist()


def test_a_fault_in_any_of_several_files_writes_nothing():
    first, bad = save("a.npy", normal(5, 4)), normal(5, 4)
    bad[3, 1] = np.nan
    assert "b.npy" in refusal("build", first, save("b.npy", normal(5, 3)), "-o", "x.gsi")
    assert "c.npy: row 3" in refusal("build", first, save("c.npy", bad), "-o", "x.gsi")
    assert "absent.npy" in refusal("build", first, "absent.npy", "-o", "x.gsi")
    assert "--ids" in refusal("build", first, first, "--ids", "1,2", "-o", "x.gsi", status=2)
    assert not Path("x.gsi").exists()
    run("build", first, "-o", "x.gsi")
    assert "same file" in refusal("build", first, "x.gsi", "-o", "x.gsi", status=2)
    assert info("x.gsi")["rows"] == 5


@pytest.mark.parametrize(("output", "share"), [("x.gsi", 4), ("x.faiss", 0.75)])
def test_rows_that_the_disk_cannot_hold_are_refused_at_once(output, share):
    """The rows take this share of the free disk. A FAISS file lies beside all the working files."""
    disk, dim = os.statvfs("."), 4096
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    rows = int(max(disk.f_bavail * disk.f_frsize * share, memory)) // (4 * dim) + 1
    if not disk.f_blocks or rows >= 2**31:
        pytest.skip("this disk has no size that a file could pass")
    with Path("sparse.u8bin").open("wb") as file:
        file.write(np.array([rows, dim], "<u4").tobytes())
        file.truncate(8 + rows * dim)
    message = refusal("build", "sparse.u8bin", "-o", output, *CPU)
    Path("sparse.u8bin").unlink()
    assert f"{rows} rows need at least" in message


def test_output_to_a_pipe_needs_no_temporary_folder():
    content = bin_bytes(normal(2200, 1024))  # more than the 8 MB that a reader holds
    run("build", write("base.fbin", content), "-o", "x.gsi")
    words = "build", "-", "--format", "fbin", "-o", "-", *CPU
    done = run(*words, stdin=content, env={"TMPDIR": "absent"})
    assert done.stdout == Path("x.gsi").read_bytes()
    assert "absent (TMPDIR picks the folder)" in done.errors


def on_small_disk(megabytes, script, **options):
    """Runs a shell script, in which the folder disk is a file system of that size."""
    Path("disk").mkdir()
    words = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = f"mount -t tmpfs -o size={megabytes}m tmpfs disk"
    if not shutil.which("unshare") or subprocess.run([*words, mount]).returncode:
        pytest.skip("this user cannot mount a small file system of its own")
    subprocess.run([*words, f"{mount}; {script}", *command()], check=True, timeout=120, **options)


@pytest.mark.parametrize("source", ["base.npy", "-"])
def test_a_disk_with_room_for_the_file_alone_is_enough(source):
    """Bytes grow fourfold as they are stored, which the size of the input does not show."""
    rows = np.random.default_rng(0).integers(256, size=(2100, 8192), dtype=np.uint8)
    run("build", save("base.npy", rows), "-o", "x.gsi", *CPU)
    script = f'cat base.npy | "$0" build {source} -o disk/x.gsi --device cpu; cmp x.gsi disk/x.gsi'
    on_small_disk(Path("x.gsi").stat().st_size // 2**20 + 1, script)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's shadow memory counts toward the cap")
def test_an_add_needs_no_working_copy_of_the_rows():
    rows = np.random.default_rng(0).integers(256, size=(150_000, 256), dtype=np.uint8)
    run("build", save("base.npy", rows[:-100]), "-o", "x.gsi", *CPU)
    most = Path("x.gsi").stat().st_size // 512

    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
    run("add", "x.gsi", save("extra.npy", rows[-100:]), *CPU, **within(150))
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - before < 1.2 * most
    run("verify", "x.gsi")
    assert np.array_equal(read("x.gsi"), rows)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's shadow memory counts toward the cap")
def test_an_add_loads_no_rows_where_the_disk_has_little_more_than_a_second_file():
    rows = np.random.default_rng(0).integers(256, size=(150_000, 256), dtype=np.uint8)
    run("build", save("base.npy", rows[:-100]), "-o", "x.gsi", *CPU)
    script = (
        f'cp x.gsi disk; "$0" add disk/x.gsi {save("extra.npy", rows[-100:])} '
        "--device cpu --threads 1; cp disk/x.gsi ."
    )
    on_small_disk(int(2.3 * Path("x.gsi").stat().st_size) >> 20, script, **within(150))
    assert np.array_equal(read("x.gsi"), rows)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's shadow memory counts toward the cap")
def test_a_faiss_file_is_written_and_imported_with_no_memory_for_the_rows():
    rows = np.random.default_rng(0).integers(256, size=(150_000, 256), dtype=np.uint8)
    if shutil.disk_usage(".").free < 12 * 4 * rows.size:
        pytest.skip("on a disk this full, the rows stay in memory")
    run("convert", save("base.npy", rows), "x.faiss", *CPU, **within(150))
    run("convert", "x.faiss", "x.gsi", *CPU, **within(150))
    assert np.array_equal(read("x.gsi"), rows)
