"""Threads, signals and worker processes."""

import contextlib
import io
import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import gsearch
import numpy as np
import pytest
from support import assert_same_bits, filled, run_python


@pytest.fixture(scope="module")
def large():
    return np.random.default_rng(1).normal(size=(30_000, 64)).astype(np.float32)


@contextlib.contextmanager
def on_alarm(handler):
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_a_search_lets_other_threads_run(large):
    index, events, started = filled(large), [], threading.Event()

    def search():
        started.set()
        index.search(large[:3000], 10)
        events.append("searched")

    # With no forced switches, this thread can only go on if the search itself lets go of the GIL.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=search)
        thread.start()
        started.wait()
        events.append("ran")
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert events == ["ran", "searched"]


def test_searches_see_each_add_whole():
    index = gsearch.Index(4)

    def add():
        for _ in range(150):
            index.add(np.ones((10, 4)))

    def look():
        hits = (index.range_search(np.ones(4), 1)[2] for _ in range(100))
        counts = [len(found) for found in hits] + [len(index.ids()) for _ in range(100)]
        index.save(io.BytesIO())
        return {count % 10 for count in counts}

    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(job) for job in (look, add, look)]
        assert [job.result() for job in jobs] == [{0}, None, {0}]


@pytest.mark.parametrize("call", ["search", "kmeans", "add"])
def test_ctrl_c_stops_a_long_call(call):
    # Left alone, each would outlast run_python's limit or change the index.
    code = """
        import os, signal, sys, threading
        import numpy as np, gsearch
        x = np.random.default_rng(0).normal(size=(100_000, 256)).astype(np.float32)
        index = gsearch.Index(256, threads=1)
        index.add(x)
        many = np.broadcast_to(x[0], (2_000_000, 256))
        calls = {
            "search": lambda: index.search(many, 1),
            "kmeans": lambda: gsearch.kmeans(x, 5000, iterations=100_000, threads=1),
            "add": lambda: index.add(many),
        }
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            calls[sys.argv[1]]()
        except KeyboardInterrupt:
            print("interrupted", len(index), index.search(x[7], 1)[1].item())
    """
    assert run_python(code, call) == "interrupted 100000 7\n"


def test_a_signal_handler_cannot_reenter_the_busy_index(large):
    index, many = filled(large), np.broadcast_to(large[0], (2_000_000, 64))
    with on_alarm(lambda *_: index.remove([0])), pytest.raises(gsearch.Error, match="handler"):
        index.search(many, 1)
    assert len(index) == len(large)


def search_in_worker(index, queries):
    return index.search(queries, 5)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_worker_processes_take_an_index_and_return_its_errors(rows, queries, method):
    index = filled(rows)
    expected = index.search(queries, 5)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_same_bits(pool.apply_async(search_in_worker, (index, queries)).get(120), expected)
        with pytest.raises(gsearch.ArgumentError, match=r"1 columns.*12"):
            pool.apply_async(search_in_worker, (index, [1])).get(120)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_searches_the_inherited_index(large):
    index = filled(large)
    expected = index.search(large[:200], 5)
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(index.search(large[:200], 5)), daemon=True)
    child.start()
    assert receiver.poll(120)
    assert_same_bits(receiver.recv(), expected)
    child.join()


def test_exit_while_a_daemon_thread_searches():
    code = """
        import threading, time, numpy as np, gsearch
        index = gsearch.Index(8)
        index.add(np.ones((1000, 8)))
        def search():
            while True:
                index.search(np.ones((20, 8)), 3)
        for _ in range(3):
            threading.Thread(target=search, daemon=True).start()
        time.sleep(0.1)
        print("done")
    """
    assert run_python(code) == "done\n"
