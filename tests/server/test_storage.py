"""The data folder: restarts, snapshots, a full disk, backups and old versions."""

import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from harness import ids_of, normal, npy, run, wait_until

VERSION_1 = Path(__file__).parent / "data-v1"


def fill(client, name="x", **options):
    rows = normal(1, 500, 8)
    index = client.create(name, dim=8, **options)
    index.add(rows, metadata=[{"n": i} if i % 3 else None for i in range(500)])
    index.remove(list(range(0, 500, 7)))
    index.add(rows[:2], ids=[1, 900], labels=["one", None], metadata=[{"n": -1}, {}])
    return index


def observe(index):
    described = {k: v for k, v in index.get().ok().items() if k not in ("name", "bytes")}
    queries = normal(2, 5, 8)
    found = index.search(queries, k=30, where={"n": {"$lt": 300}}, with_metadata=True)
    return described, found, index.search(queries), index.row(1), index.row(900)


def refused_start(folder):
    result = run("serve", "--data", folder, "--listen", "127.0.0.1:0")
    assert result.returncode == 1, result.stderr
    return result.stderr


@pytest.mark.parametrize("storage", ["f32", "f16", "bf16", "i8"])
@pytest.mark.parametrize("snapshot_bytes", ["1", "1G"])
def test_a_restart_gives_the_same_answers(serve, storage, snapshot_bytes):
    server = serve("--snapshot-bytes", snapshot_bytes)
    index = fill(server.client(), kind="ivf", storage=storage, seed=3, threads=1)
    index.post("/train").ok()
    index.post("/calibrate", {"queries": normal(3, 100, 8)}).ok()
    index.remove(index.add(normal(4, 1, 8)))
    before = observe(index)
    assert observe(server.crash_and_restart().index("x")) == before
    server.stop()
    server.start()
    index = server.client().index("x")
    assert observe(index) == before
    assert index.add(normal(4, 1, 8)) == [902]


def test_a_cap_on_working_memory_changes_no_answer(serve):
    free = observe(fill(serve(data="free").client(), kind="ivf"))
    capped = serve("--scratch-bytes", "64K")
    assert observe(fill(capped.client(), kind="ivf")) == free
    assert observe(capped.crash_and_restart().index("x")) == free


def test_a_change_of_many_slices_is_replayed_whole(serve):
    rows, labels = normal(5, 9000, 64), [str(i) for i in range(9000)]
    server = serve()
    index = server.client().create("x", dim=64)
    index.add(rows.round(1).astype(int), labels=labels)
    index.post("/vectors", npy(np.asfortranarray(rows))).ok()
    index = server.crash_and_restart().index("x")
    assert index.get().ok()["changes"] == 2
    for i in (0, 4095, 8999):
        assert index.row(i)["label"] == labels[i]
        assert np.array_equal(np.float32(index.row(9000 + i)["vector"]), rows[i])


def database_bytes(server, suffix=""):
    (path,) = server.data.rglob("data.sqlite" + suffix)
    return path.stat().st_size


def test_snapshots_keep_the_journal_and_the_folder_small(serve):
    server = serve("--snapshot-bytes", "1M")
    index = server.client().create("x", dim=256)
    for seed in range(40):
        index.post("/vectors", npy(normal(seed, 500, 256), np.arange(500))).ok()
    wait_until(lambda: index.metric("journal_bytes") < 2**20)
    index = server.crash_and_restart().index("x")
    assert index.metric("journal_bytes") < 2**20
    assert np.array_equal(np.float32(index.row(9)["vector"]), normal(39, 500, 256)[9])
    wait_until(lambda: database_bytes(server) < 2 * 2**20)
    server.stop()
    assert sum(path.stat().st_size for path in server.data.rglob("*")) < 4 * 2**20


def test_giving_back_a_long_journal_needs_little_room(serve):
    rows = normal(1, 2000, 256)
    first = serve("--snapshot-bytes", "1G")
    index = first.client().create("x", dim=256)
    for _ in range(20):
        index.post("/vectors", npy(rows, np.arange(2000))).ok()
    # These pages lie behind the journal's, and have to move.
    index.add(rows[:100], ids=list(range(100)), metadata=[{"a": "x" * 5000}] * 100)
    first.stop()
    assert database_bytes(first) > 38 * 2**20

    server = serve("--snapshot-bytes", "1M")
    wait_until(lambda: database_bytes(server) < 4 * 2**20)
    assert database_bytes(server, "-wal") < 16 * 2**20
    index = server.crash_and_restart().index("x")
    assert (index.rows(), index.row(99)["metadata"]) == (2000, {"a": "x" * 5000})


# What follows the saving of a snapshot that holds 20 changes.
CLEANING_UP = [
    "UPDATE trimmed SET number = 20; DELETE FROM changes WHERE number <= 5",
    "DELETE FROM changes",
    "PRAGMA incremental_vacuum",
]


@pytest.mark.parametrize("steps_done", range(len(CLEANING_UP) + 1))
def test_space_comes_back_after_a_crash_at_any_step_of_a_snapshot(serve, tmp_path, steps_done):
    first = serve("--snapshot-bytes", "1G", data="first")
    index = first.client().create("x", dim=256)
    for seed in range(20):
        index.post("/vectors", npy(normal(seed, 500, 256), np.arange(500))).ok()
    snapshot = index.get("/snapshot").data
    first.stop()
    (first.data / "indexes/1/index.gsi").write_bytes(snapshot)
    with closing(sqlite3.connect(first.data / "indexes/1/data.sqlite")) as database:
        database.executescript(
            ";".join(["PRAGMA wal_autocheckpoint = 0", *CLEANING_UP[:steps_done]])
        )
        # Copied while it is open, the database is as a crash leaves it: with no checkpoint.
        shutil.copytree(first.data, tmp_path / "data", ignore=shutil.ignore_patterns("*-shm"))
    assert (tmp_path / "data/indexes/1/data.sqlite").stat().st_size > 9 * 2**20

    server = serve("--snapshot-bytes", "1M")
    wait_until(lambda: database_bytes(server) < 2**20)
    index = server.crash_and_restart().index("x")
    assert (index.get().ok()["changes"], index.metric("journal_bytes")) == (20, 0)
    assert np.array_equal(np.float32(index.row(9)["vector"]), normal(19, 500, 256)[9])


def add_until_full(index):
    """Returns the rows that were acknowledged."""
    for batch in range(200):
        rows = normal(batch, 100, 256)
        reply = index.post(
            "/vectors", {"vectors": rows.astype(int), "metadata": [{"b": batch}] * 100}
        )
        if reply.status != 200:
            assert reply.refused(507) == "no_space"
            assert index.rows() == 100 * batch > 0
            assert index.search(rows[:1], where={"b": batch}) == [[]]
            assert len(index.search(rows[:1], k=200, where={"b": 0}, with_metadata=True)[0]) == 100
            return 100 * batch
    pytest.fail("the disk never filled")


def test_a_file_size_limit_gives_507_and_loses_nothing(serve):
    server = serve()
    index = server.client().create("x", dim=256)
    _, hard = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2**20, hard))
    rows = add_until_full(index)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (hard, hard))
    assert index.add(normal(0, 1, 256)) == [rows]
    assert server.crash_and_restart().index("x").rows() == rows + 1


def test_a_server_starts_and_searches_with_no_room_for_a_snapshot(serve):
    rows = normal(1, 500, 256)
    first = serve()
    first.client().create("x", dim=256).post("/vectors", npy(rows)).ok()
    first.kill()
    cramped = serve("--snapshot-bytes", "1", prefix=["sh", "-c", 'ulimit -f 128; exec "$@"', "sh"])
    client = cramped.client()
    index = client.index("x")
    wait_until(lambda: index.metric("snapshot_failures_total") > 0)
    index.get("/backup").refused(507)
    index.put("/snapshot", bytes(2**20)).refused(507)
    index.post("/remove", {"ids": [7]}).refused(507)
    assert ids_of(index.search(rows[7:8], k=1)) == [[7]]
    cramped.stop()
    assert serve().client().index("x").rows() == 500


def test_a_full_disk_gives_507_and_deleting_an_index_frees_it(serve, tmp_path):
    (tmp_path / "data").mkdir()
    mount = 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(tmp_path / "data")]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("this user cannot mount a small file system of its own")
    client = serve(prefix=prefix).client()
    ballast, index = client.create("ballast", dim=256), client.create("x", dim=256)
    ballast.post("/vectors", npy(normal(0, 1000, 256))).ok()
    rows = add_until_full(index)
    client.index("y").put("/snapshot", bytes(2**22)).refused(507)
    ballast.delete().ok()
    wait_until(lambda: index.post("/vectors", npy(normal(0, 100, 256))).status == 200)
    assert (client.names(), index.rows()) == (["x"], rows + 100)


def test_a_backup_restores_rows_and_metadata_on_another_server(serve, client):
    source = fill(client, kind="ivf", metric="ip")
    other = serve()
    replaced = other.client().create("y", dim=3)
    replaced.add([[1, 2, 3]], ids=[3], metadata=[{"n": 0}])
    replaced.put("/backup", source.get("/backup").data).ok(200)
    assert observe(replaced) == observe(source)
    assert observe(other.crash_and_restart().index("y")) == observe(source)


def test_a_snapshot_has_no_metadata(client):
    index = fill(client)
    index.put("/snapshot", index.get("/snapshot").data).ok(200)
    assert (index.row(1)["label"], index.row(1)["metadata"]) == ("one", None)


def test_a_damaged_upload_leaves_the_index_as_it_was(server, client):
    index = fill(client)
    before = observe(index)
    snapshot, backup = index.get("/snapshot").data, index.get("/backup").data
    index.put("/snapshot", backup).refused(400, "/backup")
    index.put("/backup", snapshot).refused(400, "/snapshot")
    index.put("/backup", backup.replace(b'"version":1', b'"version":2')).refused(400, "version 2")
    index.put("/backup", backup.replace(b'{"n":17}', b'{"n":18}')).refused(400, "checksum")
    index.put("/backup", backup[: backup.rindex(b'{"id"')]).refused(400, "cut short")
    for route, whole in (("/snapshot", snapshot), ("/backup", backup)):
        flipped = bytearray(whole)
        flipped[len(snapshot) // 2] ^= 1
        for damaged in (b"", whole[:100], whole[:1000], whole[:-1], whole + b"x", bytes(flipped)):
            index.put(route, damaged).refused(400)
    assert observe(index) == before
    wait_until(lambda: len(list((server.data / "indexes").iterdir())) == 1)


def test_a_second_server_on_the_folder_is_refused(server, client):
    assert "in use by another" in refused_start(server.data)
    assert client.names() == []


def test_a_folder_of_another_version_or_owner_is_refused_untouched(tmp_path):
    (tmp_path / "indexes/1").mkdir(parents=True)
    assert "not a gsearch data folder" in refused_start(tmp_path)
    (tmp_path / "format").write_text("gsearch-data 2\n")
    assert "version 2" in refused_start(tmp_path)
    (tmp_path / "format").write_text("gsearch-data 1\n")
    assert "names" in refused_start(tmp_path)
    assert (tmp_path / "indexes/1").exists()


@pytest.mark.parametrize("file", ["index.gsi", "data.sqlite"])
@pytest.mark.parametrize("size", [0, 100])
def test_a_damaged_file_stops_the_start_and_is_named(serve, file, size):
    server = serve()
    fill(server.client(), "precious")
    server.stop()
    (server.data / "indexes/1" / file).write_bytes(b"x" * size)
    assert '"precious" (indexes/1)' in refused_start(server.data)


def test_a_stale_snapshot_is_noticed(serve):
    server = serve("--snapshot-bytes", "16K")
    client = server.client()
    index = client.create("x", dim=8)
    snapshot = server.data / "indexes/1/index.gsi"
    stale = snapshot.read_bytes()
    index.add(normal(1, 1000, 8))
    wait_until(lambda: index.metric("snapshots_total") == 1)
    server.stop()
    snapshot.write_bytes(stale)
    assert "another time" in refused_start(server.data)


def test_version_1_still_opens(serve, tmp_path):
    """The folder must never be made again: it stands for what users have on their disks."""
    shutil.copytree(VERSION_1 / "folder", tmp_path / "data")
    server = serve()
    client = server.client()
    assert client.names() == ["lists", "shop"]
    client.index("restored").put("/backup", (VERSION_1 / "shop.backup").read_bytes()).ok(201)
    for shop in (client.index("shop"), client.index("restored")):
        assert shop.rows() == 100
        assert shop.row(1) == {"id": 1, "vector": [1, 0], "metadata": {"n": 1, "tags": ["a", "b"]}}
        assert shop.row(5) == {"id": 5, "vector": [0.5, 9], "metadata": {"n": -5}, "label": "five"}
        assert ids_of(shop.search([[0, 0]], where={"n": {"$lt": 3}})) == [[1, 2, 5]]
        assert ids_of(shop.search([[0, 0]], k=2, where={"tags": "b"})) == [[1, 2]]
        assert shop.row(2**62)["vector"] == [200, 100]
        assert shop.add([[0, 0]]) == [2**62 + 1]
    lists = client.index("lists")
    described = lists.get().ok()
    assert [described[k] for k in ("rows", "lists", "storage", "threads")] == [64, 2, "f16", 1]
    assert lists.search([[3, 1, 99]], k=1, recall=1) == [[{"id": 3, "distance": 2}]]
    assert server.crash_and_restart().index("shop").rows() == 101
