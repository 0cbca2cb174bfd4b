#!/usr/bin/env python3
"""Measures what the Python package adds: a call, a batch, the import, and shards on Ray.

Each figure is a ratio between two things that take turns in one run, from the best round of each.
It needs gsearch[ray], faiss-cpu and a set from bench/make_sets.py.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import gsearch
import numpy as np
from harness import dataset

K = 10
THREADS = 2
Work = Callable[[], object]


def seconds(work: Work, repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - start) / repeats


def best_in_turns(rounds: int, *timers: Callable[[], float]) -> list[float]:
    times = [[timer() for timer in timers] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def report(work: str, ours: float, other: str, theirs: float, target: float) -> bool:
    """Prints how many times faster ours is, and returns whether that meets the target."""
    scale, unit = (1e6, "us") if ours < 1e-3 else (1e3, "ms")
    met = theirs / ours >= target
    print(
        f"{work:34} {ours * scale:8.2f} {unit}   {other:26} {theirs * scale:8.2f} {unit}"
        f"   {theirs / ours:5.2f}x, target {target}: {'met' if met else 'MISSED'}"
    )
    return met


def measure_call(arguments: argparse.Namespace) -> bool:
    import faiss
    import gsearch.faiss

    rows = np.random.default_rng(0).normal(size=(100, 16)).astype(np.float32)

    def filled(package: ModuleType, description: str) -> Any:
        index = package.index_factory(16, description)
        index.train(rows)
        if description == "Flat":
            index.add(rows)
        else:
            index.add_with_ids(rows, np.arange(len(rows)) + 1000)
        return index

    native = gsearch.Index(16, device="cpu", threads=THREADS)
    native.add(rows)
    pairs = {"Index": (native, filled(faiss, "Flat"))}
    for name in ("Flat", "IDMap,Flat", "IVF2,Flat"):
        pairs[name] = filled(gsearch.faiss, name), filled(faiss, name)
    met = True
    # On so little work FAISS is at its best on one thread, so it is held to both settings.
    for threads in (1, THREADS):
        faiss.omp_set_num_threads(threads)
        for name, pair in pairs.items():
            timers = (partial(seconds, partial(one.search, rows[:1], K), 2000) for one in pair)
            ours, theirs = best_in_turns(5 * arguments.rounds, *timers)
            other = f"FAISS, {threads} thread(s)"
            met &= report(f"one query, 100 x 16, {name}", ours, other, theirs, 1)
    return met


def measure_batch(arguments: argparse.Namespace) -> bool:
    data = dataset.load(arguments.sets, arguments.set)
    index = gsearch.Index(data.base.shape[1], metric=data.metric, device="cpu", threads=THREADS)
    index.add(data.base)
    base, queries, truth = dataset.paths(arguments.sets, arguments.set)
    command = [sys.executable, "-m", "gsearch", "bench", str(base), str(queries), "--json"]
    command += ["--truth", str(truth), "-k", str(K), "--metric", data.metric, "--device", "cpu"]
    command += ["--threads", str(THREADS), "--batch", str(len(data.queries))]

    def in_c() -> float:
        run = json.loads(subprocess.check_output(command))["runs"][0]
        return len(data.queries) / float(run["qps"])

    def in_python() -> float:
        return min(seconds(partial(index.search, data.queries, K)) for _ in range(3))

    ours, theirs = best_in_turns(arguments.rounds, in_python, in_c)
    # The two run in different processes, whose memory layout alone moves the time by a few percent.
    return report(f"{len(data.queries)} queries, {data.name}", ours, "gsearch bench", theirs, 0.95)


def measure_import(arguments: argparse.Namespace) -> bool:
    def importing(module: str) -> float:
        code = f"from time import perf_counter as now; t = now(); import {module}; print(now() - t)"
        return float(subprocess.check_output([sys.executable, "-c", code]))

    timers = (partial(importing, module) for module in ("gsearch", "faiss"))
    ours, theirs = best_in_turns(3 * arguments.rounds, *timers)
    return report("import gsearch", ours, "import faiss", theirs, 1)


def measure_shards(arguments: argparse.Namespace) -> bool:
    import ray
    from gsearch.ray import ShardedIndex, start_local

    data = dataset.load(arguments.sets, arguments.set)
    queries = np.resize(data.queries, (arguments.queries, data.base.shape[1]))
    single = gsearch.Index(data.base.shape[1], metric=data.metric, device="cpu", threads=THREADS)
    single.add(data.base)
    start_local(num_cpus=THREADS, num_gpus=0)
    try:
        sharded = ShardedIndex(single.dim, THREADS, metric=data.metric, device="cpu", threads=1)
        sharded.add(data.base)
        answers = (index.search(data.queries, K) for index in (sharded, single))
        if any(a.tobytes() != b.tobytes() for a, b in zip(*answers, strict=True)):
            raise SystemExit("the shards' answer differs from the single index's")
        timers = (partial(seconds, partial(i.search, queries, K)) for i in (sharded, single))
        ours, theirs = best_in_turns(arguments.rounds, *timers)
    finally:
        ray.shutdown()
    work = f"{len(queries)} queries, {data.name}, 2 shards"
    return report(work, ours, "one index, 2 threads", theirs, 0.8)


MEASURES = {
    "call": measure_call,
    "batch": measure_batch,
    "import": measure_import,
    "shards": measure_shards,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=MEASURES, action="append")
    parser.add_argument("--set", choices=dataset.METRICS, default="fashion")
    parser.add_argument("--sets", type=Path, default=dataset.DEFAULT_FOLDER, help="their folder")
    parser.add_argument("--queries", type=int, default=5000, help="the batch for the shards")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    cpu = gsearch.describe_device("cpu")
    print(f"{cpu.model}, {cpu.kernels}")
    met = [MEASURES[name](arguments) for name in arguments.only or MEASURES]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
