"""The program as a process: signals, terminals, outputs that fail, and memory."""

import contextlib
import fcntl
import os
import pty
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from program import SANITIZED, command, normal, refusal, run, save, vecs_bytes, write


def test_a_full_standard_output_is_a_failure():
    x = save("x.npy", normal(3, 2))
    for words in (["search", x, x], ["info", x], ["convert", x, "-", "--to", "csv"], ["--help"]):
        with open("/dev/full", "wb") as full:
            done = subprocess.run(command(*words), stdout=full, stderr=subprocess.PIPE, timeout=120)
        assert done.returncode == 1
        assert b"No space left" in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        "search x.npy x.npy -k 500",
        "search x.npy x.npy --radius 1e9",
        "convert x.npy - --to csv",
        "convert x.npy - --to fvecs",
        "convert x.npy - --to faiss",
        "build x.npy -o -",
    ],
)
def test_a_closed_pipe_is_a_failure_with_no_message(words):
    save("x.npy", normal(500, 1024))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command(*words.split()), **pipes) as process:
        assert process.stdout.read(1)
        process.stdout.close()
        assert process.wait(120) == 1
        assert process.stderr.read() == b""


def test_a_closed_pipe_that_was_named_is_reported():
    os.mkfifo("y.fvecs")
    words = command("convert", save("x.npy", normal(500, 1024)), "y.fvecs")
    with subprocess.Popen(words, stderr=subprocess.PIPE) as process:
        with open("y.fvecs", "rb") as pipe:
            assert pipe.read(1)
        assert process.wait(120) == 1
        assert b"y.fvecs: Broken pipe" in process.stderr.read()


@pytest.mark.parametrize("name", ["a.gsi", "a.faiss", "a.fvecs", "a.csv.gz"])
def test_a_write_that_fails_leaves_the_old_file(name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    x = save("x.npy", normal(300, 16))
    assert name in refusal("convert", x, write(name, "old"), preexec_fn=limit)
    assert Path(name).read_text() == "old"
    assert sorted(os.listdir()) == [name, x]


def test_bad_input_late_in_a_file_leaves_the_old_output():
    source = write("x.csv", "0.5,7\n" * 200_000 + "0.5,oops\n")
    assert "line 200001" in refusal("convert", source, write("a.fvecs", "old"))
    assert Path("a.fvecs").read_text() == "old"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_command_that_waits_for_input(number):
    words = command("convert", "-", write("a.fvecs", "old"))
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # This is more than a pipe holds, so the program is reading once the write returns.
        process.stdin.write(b"0.5,7\n" * 500_000)
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait(120) == 128 + number
        assert b"interrupted" in process.stderr.read()
    assert os.listdir() == ["a.fvecs"]
    assert Path("a.fvecs").read_text() == "old"


def test_ctrl_c_stops_a_command_that_waits_for_the_lock():
    run("build", save("x.npy", normal(3, 2)), "-o", "a.gsi")
    with open("a.gsi", "rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with subprocess.Popen(command("remove", "a.gsi", 1), stderr=subprocess.PIPE) as process:
            assert b"waiting" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 130


def test_progress_shows_on_a_terminal_and_ctrl_c_stops_the_work():
    x = save("x.npy", normal(400_000, 32))
    ours, theirs = pty.openpty()
    words = command("search", x, x, "-k", 1, "--threads", 1, "--device", "cpu")
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"\rsearch " not in shown:
            shown += os.read(ours, 1024)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    with contextlib.suppress(OSError):
        while True:
            shown += os.read(ours, 1024)
    os.close(ours)
    assert shown.endswith(b"%\x1b[K\r\x1b[Kgsearch: interrupted\r\n")


def test_no_progress_shows_elsewhere():
    words = command("info", "-", "--format", "fvecs")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(words, **pipes) as process:
        process.stdin.write(vecs_bytes(normal(1000, 100)))
        time.sleep(0.5)
        assert process.communicate(timeout=120)[1] == b""
        assert process.returncode == 0


def test_a_file_cannot_drive_the_terminal_through_a_message():
    message = refusal("info", write("x.csv", "1,2,3\n4,\x1b[2J,6\n7,8,9\n"))
    assert r"\x1b[2J" in message and "\x1b" not in message


@pytest.mark.skipif(SANITIZED, reason="sanitizers need more memory than the limit")
def test_convert_streams_within_a_limit_on_memory():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (40 << 20, 40 << 20))

    x = np.tile(normal(1000, 256), (64, 1))
    run("convert", "-", "a.npy", "--format", "fvecs", stdin=vecs_bytes(x), preexec_fn=limit)
    assert np.array_equal(np.load("a.npy"), x)


def test_an_input_that_shrinks_is_a_failure():
    x = save("x.npy", normal(30_000, 64))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("convert", x, "-", "--to", "fvecs"), **pipes) as process:
        process.stdout.read(1)
        os.truncate(x, 128)
        assert b"cut short" in process.communicate(timeout=120)[1]
        assert process.returncode == 1
