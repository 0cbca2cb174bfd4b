#!/usr/bin/env python3
"""Measures `gsearch serve` on loopback, against the library and the disk in the same run.

cases (all but soak are the default):
  overhead  one JSON query beyond its search and parse, against a /healthz round trip
  search    32 connections against one, and a .npy batch against the library
  add       a durable .npy add against a plain write and fsync of the same bytes
  soak      mixed load at a fixed rate; fails on a 5xx or on growth in memory or descriptors

Needs NumPy, wrk, and for search and add the sift set from bench/make_sets.py.
"""

import argparse
import ctypes
import ctypes.util
import http.client
import io
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import dataset
from harness.dataset import Rows

DIM = 128
K = 10
JSON, NPY = "application/json", "application/x-npy"


class Client:
    def __init__(self, address: str) -> None:
        self.connection = http.client.HTTPConnection(address)

    def send(self, method: str, path: str, body: Any = None) -> tuple[int, bytes]:
        kind = NPY if isinstance(body, bytes) else JSON
        if isinstance(body, dict):
            body = json.dumps(body).encode()
        self.connection.request(method, path, body, {"Content-Type": kind} if body else {})
        response = self.connection.getresponse()
        return response.status, response.read()

    def call(self, method: str, path: str, body: Any = None) -> bytes:
        status, data = self.send(method, path, body)
        if status >= 300:
            raise SystemExit(f"{method} {path}: {status} {data.decode()}")
        return data

    def metric(self, name: str) -> float:
        lines = self.call("GET", "/metrics").decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


@dataclass
class Bench:
    args: argparse.Namespace
    scratch: Path

    @contextmanager
    def serving(self, *options: str) -> Iterator[str]:
        """Yields the address of a new server, which logs to a file as it would in service."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as data, open(f"{data}/log", "w") as log:
            command = [self.args.program, "serve", "--data", data, "--listen", "127.0.0.1:0"]
            keyless = {k: v for k, v in os.environ.items() if k != "GSEARCH_API_KEY"}
            with subprocess.Popen(
                [*command, *options], stdout=subprocess.PIPE, stderr=log, text=True, env=keyless
            ) as process:
                try:
                    assert process.stdout
                    yield process.stdout.readline().split("//")[1].strip()
                finally:
                    process.terminate()

    def wrk(self, address: str, path: str, connections: int, bodies: list[str]) -> float:
        """Requests a second. It posts the bodies in turn, or with none it gets the path."""
        script = self.scratch / "requests.lua"
        texts = ",".join(json.dumps(body) for body in bodies)
        script.write_text(
            f"local bodies, requests, turn = {{{texts}}}, {{}}, 0\n"
            "function init() for i, body in ipairs(bodies) do\n"
            f"  requests[i] = wrk.format('POST', nil, {{['Content-Type'] = '{JSON}'}}, body)\n"
            "end if #bodies == 0 then requests[1] = wrk.format() end end\n"
            "function request() turn = turn % #requests + 1 return requests[turn] end\n"
        )
        options = ["-t1", f"-c{connections}", f"-d{self.args.seconds}", "-s", str(script)]
        report = subprocess.check_output(["wrk", *options, f"http://{address}{path}"], text=True)
        if "Non-2xx" in report or "Socket errors" in report:
            raise SystemExit(report)
        return float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])

    def library(self, rows: Rows, queries: Rows, batch: int) -> float:
        """Queries a second with no server, from the same program."""
        files = [self.scratch / "rows.npy", self.scratch / "queries.npy"]
        np.save(files[0], rows)
        np.save(files[1], queries)
        command = [self.args.program, "bench", *files, "--kind", "flat", "--batch", str(batch)]
        return float(json.loads(subprocess.check_output([*command, "--json"]))["runs"][0]["qps"])

    def in_turns(self, *sides: Callable[[], float]) -> list[float]:
        samples = [[side() for side in sides] for _ in range(self.args.rounds)]
        return [statistics.median(column) for column in zip(*samples, strict=True)]

    def sift(self, part: int, count: int) -> Rows:
        path = dataset.paths(self.args.folder, "sift")[part]
        return np.array(dataset.read_vecs(path, "<f4")[:count], np.float32)


def npy(*arrays: Any) -> bytes:
    buffer = io.BytesIO()
    for array in arrays:
        np.save(buffer, array)
    return buffer.getvalue()


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report(work: str, ours: float, theirs: float, unit: str, target: str) -> None:
    print(f"{work:<44}{ours:>10,.1f}{theirs:>10,.1f} {unit:<5}{ours / theirs:>6.2f}  {target}")


def single_queries(queries: Rows) -> list[str]:
    return [json.dumps({"queries": [query], "k": K}) for query in queries.tolist()]


def parse_seconds(bodies: list[str]) -> float:
    """jansson's time for one body. One call parses many, so that ctypes adds nothing to it."""
    jansson = ctypes.CDLL(ctypes.util.find_library("jansson"))
    jansson.json_loads.restype = ctypes.c_void_p
    text, times = f"[{','.join(bodies)}]".encode(), []
    for _ in range(50):
        start = time.perf_counter()
        tree = jansson.json_loads(text, ctypes.c_size_t(0), None)
        times.append(time.perf_counter() - start)
        jansson.json_delete(ctypes.c_void_p(tree))
    return statistics.median(times) / len(bodies)


def overhead(bench: Bench) -> None:
    # With few rows the search is short, and an error in its time cannot hide the server's.
    vectors = np.random.default_rng(0).standard_normal((200, DIM), dtype=np.float32)
    rows, queries = vectors[:100], vectors[100:]
    bodies = single_queries(queries[:20])
    with bench.serving() as address:
        client = Client(address)
        client.call("PUT", "/v1/indexes/x", {"dim": DIM})
        client.call("POST", "/v1/indexes/x/vectors", npy(rows))
        health, whole, search, parse = bench.in_turns(
            lambda: 1e6 / bench.wrk(address, "/healthz", 1, []),
            lambda: 1e6 / bench.wrk(address, "/v1/indexes/x/search", 1, bodies),
            lambda: 1e6 / bench.library(rows, queries, 1),
            lambda: 1e6 * parse_seconds(bodies),
        )
    work = f"query {whole:.1f} - search {search:.1f} - parse {parse:.1f}"
    report(work, whole - search - parse, health, "us", "at most 2 x /healthz")


def load(client: Client, bodies: list[bytes]) -> None:
    for body in bodies:
        client.call("POST", "/v1/indexes/x/vectors", body)


def pieces(rows: Rows) -> list[bytes]:
    return [npy(rows[first : first + 100_000]) for first in range(0, len(rows), 100_000)]


def search(bench: Bench) -> None:
    rows, queries = bench.sift(0, bench.args.rows), bench.sift(1, 1000)
    path, bodies, body = "/v1/indexes/x/search", single_queries(queries), npy(queries)
    # No snapshot is to run beside the searches.
    with bench.serving("--snapshot-bytes", "1024G", "--idle-seconds", "600") as address:
        client = Client(address)
        client.call("PUT", "/v1/indexes/x", {"dim": DIM})
        load(client, pieces(rows))
        client.call("POST", path, body)
        library = bench.library(rows, queries, len(queries))
        batch, one, many = bench.in_turns(
            lambda: len(queries) / timed(lambda: client.call("POST", path, body)),
            lambda: bench.wrk(address, path, 1, bodies),
            lambda: bench.wrk(address, path, 32, bodies),
        )
    report("32 connections / one connection", many, one, "q/s", "3 (2 on AVX2), or")
    report("32 connections / library batch", many, library, "q/s", "0.7")
    report(".npy batch / library batch", batch, library, "q/s", "0.8")


def add(bench: Bench) -> None:
    bodies = pieces(bench.sift(0, bench.args.rows))
    megabytes = sum(map(len, bodies)) / 1e6

    def write_plainly() -> float:
        with tempfile.TemporaryFile(dir=bench.scratch) as file:
            start = time.perf_counter()
            for body in bodies:
                file.write(body)
                file.flush()
                os.fsync(file.fileno())
            return megabytes / (time.perf_counter() - start)

    def add_durably() -> float:
        with bench.serving() as address:
            client = Client(address)
            client.call("PUT", "/v1/indexes/x", {"dim": DIM})
            return megabytes / timed(lambda: load(client, bodies))

    ours, plain = bench.in_turns(add_durably, write_plainly)
    report("durable add / write and fsync", ours, plain, "MB/s", "0.15")


SOAK_ROWS = 20_000
SOAK_CLIENTS = 4


def mixed_request(rng: random.Random, pool: Rows) -> tuple[str, str, Any]:
    """Writes stay within a fixed set of ids, so the data does not grow."""
    index, ids = "/v1/indexes/x", rng.sample(range(SOAK_ROWS), 10)
    rows = pool[rng.sample(range(len(pool)), 10)]
    query = {"queries": rows[:1].tolist(), "k": K}
    where = {"group": rng.randrange(100)}
    upsert = {"vectors": rows.tolist(), "ids": ids, "metadata": [where] * 10}
    spare = f"/v1/indexes/spare{rng.randrange(3)}"
    mix = [
        (40, "POST", f"{index}/search", query),
        (15, "POST", f"{index}/search", query | {"where": where, "with_metadata": True}),
        (5, "POST", f"{index}/search?k=20", npy(rows)),
        (10, "GET", f"{index}/vectors/{ids[0]}", None),
        (15, "POST", f"{index}/vectors", upsert),
        (5, "POST", f"{index}/vectors", npy(rows, np.array(ids))),
        (3, "POST", f"{index}/remove", {"ids": ids}),
        (5, "POST", f"{index}/search", query | {"unknown": 1}),
        (0.5, "PUT", spare, {"dim": DIM}),
        (0.5, "DELETE", spare, None),
        (0.05, "GET", f"{index}/backup", None),
    ]
    return rng.choices(mix, [entry[0] for entry in mix])[0][1:]


def send_mixed_load(address: str, seed: int, pool: Rows, rate: float, end: float) -> Counter[int]:
    rng, statuses, due = random.Random(seed), Counter[int](), time.monotonic()
    client = Client(address)
    while (due := due + rng.expovariate(rate)) < end and time.monotonic() < end:
        time.sleep(max(0, due - time.monotonic()))
        statuses[client.send(*mixed_request(rng, pool))[0]] += 1
        if rng.random() < 0.05:
            client.connection.close()
    client.connection.close()
    return statuses


def soak(bench: Bench) -> None:
    seconds, rate = bench.args.soak_seconds, bench.args.soak_rate
    pool = np.random.default_rng(0).standard_normal((SOAK_ROWS, DIM), dtype=np.float32)
    with bench.serving("--snapshot-bytes", "4M") as address, ThreadPoolExecutor() as threads:
        client = Client(address)
        client.call("PUT", "/v1/indexes/x", {"dim": DIM, "kind": "ivf"})
        for first in range(0, SOAK_ROWS, 1000):
            metadata = [{"group": i % 100} for i in range(1000)]
            body = {"vectors": pool[first : first + 1000].tolist(), "metadata": metadata}
            client.call("POST", "/v1/indexes/x/vectors", body)
        time.sleep(2)
        descriptors, cpu = client.metric("process_open_fds"), client.metric("process_cpu_seconds")
        end = time.monotonic() + seconds
        running = [
            threads.submit(send_mixed_load, address, seed, pool, rate / SOAK_CLIENTS, end)
            for seed in range(SOAK_CLIENTS)
        ]
        memory = []
        while time.monotonic() < end:
            memory.append(client.metric("process_resident_memory_bytes") / 1e6)
            time.sleep(1)
        statuses = sum((future.result() for future in running), Counter[int]())
        for spare in range(3):
            client.send("DELETE", f"/v1/indexes/spare{spare}")
        time.sleep(2)
        leaked = client.metric("process_open_fds") - descriptors
        cores = (client.metric("process_cpu_seconds") - cpu) / seconds
        snapshots = client.metric("gsearch_snapshots_total")

    print(
        f"{statuses.total() / seconds:.0f} requests a second for {seconds} s on {cores:.2f} cores"
    )
    print(f"statuses {dict(sorted(statuses.items()))}, {snapshots:.0f} snapshots")
    # Removed rows stay until compaction, so memory is a sawtooth. Compare its peaks.
    peaks = [float(part.max()) for part in np.array_split(np.array(memory), 5)]
    print(f"peak MB in each fifth {[round(peak) for peak in peaks]}, descriptors {leaked:+.0f}")
    if max(statuses) >= 500 or leaked > 0 or peaks[-1] > 1.1 * max(peaks[:2]):
        sys.exit("the soak failed")


def main() -> None:
    cases = {case.__name__: case for case in (overhead, search, add, soak)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    option = parser.add_argument
    option("cases", nargs="*", metavar="CASE", default=["overhead", "search", "add"])
    option("--program", default="gsearch", help="default: gsearch on the PATH")
    option("--folder", type=Path, default=dataset.DEFAULT_FOLDER, help="where the sets are")
    option("--scratch", type=Path, default=".", help="a folder on the disk to measure")
    option("--rows", type=int, default=1_000_000, help="default: %(default)s")
    option("--rounds", type=int, default=3, help="turns for each side (default: %(default)s)")
    option("--seconds", type=int, default=2, help="for each run of wrk (default: %(default)s)")
    option("--soak-seconds", type=int, default=600, help="default: %(default)s")
    option("--soak-rate", type=float, default=200, help="requests a second (default: %(default)s)")
    args = parser.parse_args()
    if unknown := set(args.cases) - cases.keys():
        parser.error(f"unknown case {unknown.pop()}")
    if {"overhead", "search"} & set(args.cases) and not shutil.which("wrk"):
        parser.error("overhead and search need the load generator wrk on the PATH")
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        for case in args.cases:
            cases[case](Bench(args, Path(scratch)))


if __name__ == "__main__":
    main()
