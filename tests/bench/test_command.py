"""gsearch bench, run as a user runs it."""

import json
import os
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

PROGRAM = os.environ["GSEARCH_BIN"]
SAMPLES = Path(os.environ.get("GSEARCH_SAMPLES", "absent"))


def run(*words):
    return subprocess.run([PROGRAM, *map(str, words)], capture_output=True, text=True, timeout=300)


def bench(*words):
    result = run("bench", *words, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def distances(base, queries):
    return ((queries[:, None].astype(np.float64) - base) ** 2).sum(axis=2)


@pytest.fixture
def save(tmp_path):
    def write(name, rows):
        np.save(tmp_path / name, rows)
        return tmp_path / f"{name}.npy"

    return write


@pytest.fixture
def rows():
    """Small integers: fp32 distances are exact, and many tie."""
    values = np.random.default_rng(1).integers(0, 5, (2040, 8)).astype(np.float32)
    return values[:2000], values[2000:]


@pytest.fixture
def files(save, rows):
    return save("base", rows[0]), save("queries", rows[1])


def test_flat_is_exact_and_reports_every_figure(files):
    report = bench(*files, "--device", "cpu", "--batch", 7)
    assert (report["rows"], report["dim"], report["device"]) == (2000, 8, "cpu")
    assert report["build_seconds"] > 0 and report["index_bytes"] > 2000 * 8 * 4
    (only,) = report["runs"]
    assert only["recall"] == 1 and only["qps"] > 0 and 0 < only["p50_ms"] <= only["p99_ms"]


def test_recall_is_that_of_the_search_commands_hits(files, rows):
    options = ["--kind", "ivf", "--lists", 16, "-k", 5]
    runs = bench(*files, *options, "--nprobe", "1,16")["runs"]
    hits = np.loadtxt(run("search", *files, *options, "--nprobe", 1).stdout.splitlines())
    true = distances(*rows)
    query, row = hits[:, 0].astype(int), hits[:, 2].astype(int)
    wanted = np.mean(true[query, row] <= np.sort(true, axis=1)[query, 4])
    assert wanted < 0.95
    assert [(r["nprobe"], r["recall"]) for r in runs] == [(1, pytest.approx(wanted)), (16, 1)]


def test_truth_that_breaks_ties_the_other_way_still_gives_1(files, rows, save):
    truth = 1999 - np.argsort(distances(*rows)[:, ::-1], axis=1, kind="stable")[:, :20]
    assert bench(*files, "--truth", save("truth", truth))["runs"][0]["recall"] == 1


def test_rounded_storage_is_judged_by_the_rows_as_given(save):
    # In bf16 the rows are equal, so the index returns row 0, which is the worst.
    base = save("base", np.array([[1000], [1000.25], [1000.5]], np.float32))
    queries = save("queries", np.array([[1001]], np.float32))
    assert bench(base, queries, "-k", 1, "--storage", "bf16")["runs"][0]["recall"] == 0


def test_truth_holds_the_base_files_ids(tmp_path, save):
    (tmp_path / "base.csv").write_text("id,x,y\n70,0,0\n50,1,0\n60,9,9\n")
    words = tmp_path / "base.csv", save("queries", np.array([[1.0, 0], [8, 8]])), "-k", 1
    assert bench(*words, "--truth", save("truth", [[50], [60]]))["runs"][0]["recall"] == 1


def test_k_past_the_rows(save):
    base = save("base", np.eye(3, dtype=np.float32))
    assert bench(base, base, "-k", 10**12)["runs"][0]["recall"] == 1


def test_table_and_plot(files, tmp_path):
    plot = tmp_path / "curve.svg"
    result = run("bench", *files, "--kind", "ivf", "--nprobe", "1,2", "--recall", 1, "--plot", plot)
    assert result.returncode == 0 and result.stderr == ""
    assert "2,000" in result.stdout and "1.0000" in result.stdout.splitlines()[-1]
    circles = ElementTree.parse(plot).findall("{http://www.w3.org/2000/svg}circle")
    places = [float(circle.get("cx")) for circle in circles]
    assert len(places) == 3 and 0 < places[0] < places[1] < places[2] < 760


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["-k", "0"], 2, "k"),
        (["--nprobe", "4"], 2, "--kind ivf"),
        (["--kind", "ivf", "--nprobe", "1,,2"], 2, "--nprobe"),
        (["--recall", "0"], 2, "--recall"),
        (["--recall", "0.9,1.5"], 2, "1.5"),
        (["--plot", "curve.png"], 2, ".svg"),
        (["--plot", "/no/such/folder/curve.svg"], 1, "/no/such/folder"),
        (["--frobnicate"], 2, "frobnicate"),
    ],
)
def test_bad_options(files, words, status, message):
    result = run("bench", *files, *words)
    assert (result.returncode, result.stdout) == (status, "") and message in result.stderr


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (np.zeros((39, 10), int), "39 rows"),
        (np.zeros((40, 9), int), "fewer than k = 10"),
        (np.eye(40, 10, -3, int) * 2000, "row 3, column 0: id 2000"),
    ],
)
def test_truth_that_does_not_fit(files, save, truth, message):
    result = run("bench", *files, "--truth", save("truth", truth))
    assert result.returncode == 1 and "truth.npy" in result.stderr and message in result.stderr


def test_queries_are_needed(files):
    result = run("bench", files[0])
    assert result.returncode == 2 and "QUERIES" in result.stderr


def test_ctrl_c_stops_it_and_spares_an_old_plot(files, tmp_path):
    plot = tmp_path / "curve.svg"
    plot.write_text("old")
    words = [PROGRAM, "bench", *files, "--recall", ",".join(["1"] * 100), "--plot", plot]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
        job.stdout.readline()
        job.send_signal(signal.SIGINT)
        errors = job.communicate(timeout=60)[1]
    assert job.returncode in (130, -signal.SIGINT) and "interrupted" in errors
    assert plot.read_text() == "old"


def test_hdf5_file_stands_alone(tmp_path, rows):
    h5py = pytest.importorskip("h5py")
    path = tmp_path / "set.hdf5"
    base, queries = rows[0] + 1, rows[1] + 1
    cosines = queries @ base.T.astype(np.float64) / np.linalg.norm(base, axis=1)
    with h5py.File(path, "w") as file:
        file.attrs["distance"] = "angular"
        file["train"], file["test"] = base, queries
        file["neighbors"] = np.argsort(-cosines, axis=1)[:, :10]
    for words, metric, truth in (
        ([], "cosine", "file"),
        (["-k", 11], "cosine", "computed"),
        (["--metric", "l2"], "l2", "computed"),
    ):
        report = bench(path, *words)
        assert (report["metric"], report["truth"], report["queries"]) == (metric, truth, 40)
        assert report["runs"][0]["recall"] > 0.99


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the folder of real sample files is absent")
def test_siftsmall_against_its_published_truth():
    base, queries, truth = (
        SAMPLES / "siftsmall" / f"siftsmall_{name}"
        for name in ("base.fvecs", "query.fvecs", "groundtruth.ivecs")
    )
    assert bench(base, queries, "--truth", truth, "-k", 100)["runs"][0]["recall"] == 1
