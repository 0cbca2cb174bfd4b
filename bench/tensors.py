#!/usr/bin/env python3
"""Measures tensor operations and expression metrics against their rivals, in turns, in one run.

  ops      elementwise operations and reductions against NumPy and the memory bandwidth
  metrics  Flat search under expressions against FAISS and SciPy; needs the gsearch package

Needs NumPy, and for metrics SciPy, faiss-cpu and the sets from bench/make_sets.py.
"""

import argparse
import ctypes
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import dataset
from numpy.typing import NDArray

Array = NDArray[Any]
Work = Callable[[], object]
DTYPES = {"float32": 0, "float16": 1, "float64": 3}
SUM, MAX = 0, 1


class View(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int),
        ("device", ctypes.c_int * 2),
        ("rank", ctypes.c_int16),
        ("read_only", ctypes.c_bool),
        ("shape", ctypes.c_int64 * 8),
        ("strides", ctypes.c_int64 * 8),
    )


class OpOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("threads", ctypes.c_int),
        ("stream", ctypes.c_void_p),
        ("reduction", ctypes.c_int),
    )


def view_of(array: Array) -> View:
    strides = tuple(stride // array.itemsize for stride in array.strides)
    dtype = DTYPES[array.dtype.name]
    return View(array.ctypes.data, dtype, (0, 0), array.ndim, False, array.shape, strides)


def median_seconds(works: list[Work], rounds: int) -> list[float]:
    seconds: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, taken in zip(works, seconds, strict=True):
            start = time.perf_counter()
            work()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in seconds]


@dataclass
class Case:
    name: str
    op: str
    inputs: list[Array]
    out: Array
    numpy: Callable[..., object]  # takes the inputs, and out by name
    reduction: int = SUM

    def ours(self, library: ctypes.CDLL, threads: int) -> Work:
        """The call, with its arguments made beforehand so that ctypes is not what is timed."""
        op = next(op for op in range(256) if library.gs_op_name(op) == self.op.encode())
        inputs = (View * len(self.inputs))(*map(view_of, self.inputs))
        options = ctypes.byref(OpOptions(ctypes.sizeof(OpOptions), threads, None, self.reduction))
        out = view_of(self.out)

        def call() -> None:
            if library.gs_op_assign(op, inputs, len(inputs), options, out, None):
                raise SystemExit(f"{self.name} failed")

        return call


def op_cases(a: Array, b: Array, c: Array) -> Iterator[Case]:
    def squares(rows: Array, out: Array) -> None:
        np.einsum("ij,ij->i", rows, rows, out=out[:, 0])

    def along(reduce: Callable[..., object], axis: int | None) -> Callable[..., object]:
        return partial(reduce, axis=axis, keepdims=True)

    def narrow(array: Array, width: int) -> Array:
        return array.reshape(-1, width)

    yield Case("a + b", "add", [a, b], c, np.add)
    yield Case("abs(a)", "abs", [a], c, np.abs)
    for name in ("sqrt", "exp", "log", "tanh", "sin"):
        yield Case(f"{name}(a)", name, [a], c, getattr(np, name))
    yield Case("pow(a, b)", "pow", [a, b], c, np.power)
    for dtype, rows in ((np.float64, len(a) // 2), (np.float16, len(a))):
        x, y, z = (array[:rows].astype(dtype) for array in (a, b, c))
        yield Case(f"a * b, {x.dtype.name}", "multiply", [x, y], z, np.multiply)
        yield Case(f"exp(a), {x.dtype.name}", "exp", [x], z, np.exp)
        if dtype is np.float64:
            yield Case("pow(a, b), float64", "pow", [x, y], z, np.power)
    column = np.empty((a.size // 128, 1), np.float32)
    yield Case("row sums", "copy", [a], column[: len(a)], along(np.sum, 1))
    yield Case("row maxima", "copy", [a], column[: len(a)], along(np.max, 1), MAX)
    yield Case("row norms, 128 wide", "square", [narrow(a, 128)], column, squares)
    yield Case("column sums", "copy", [a], c[:1], along(np.sum, 0))
    yield Case("sum of all", "copy", [a], c[:1, :1], along(np.sum, None))
    yield Case("a - row", "subtract", [a, b[0]], c, np.subtract)
    yield Case("a / column", "divide", [a, b[:, :1].copy()], c, np.divide)
    yield Case("a - row, 4 wide", "subtract", [narrow(a, 4), b[0, :4]], narrow(c, 4), np.subtract)
    half = narrow(c, a.shape[1] // 2)[: len(a)]
    yield Case("every other column", "add", [a[:, ::2], b[:, ::2]], half, np.add)
    yield Case("padded rows", "add", [a[:, :-5], b[:, :-5]], c[:, :-5], np.add)
    yield Case("reversed", "negate", [a[::-1, ::-1]], c, np.negative)
    x, y, z = (array.reshape(-1)[: 4000**2].reshape(4000, 4000) for array in (a, b, c))
    yield Case("a + transposed", "add", [x, y.T], z, np.add)


def measure_ops(args: argparse.Namespace) -> None:
    library = ctypes.CDLL(str(args.library))
    library.gs_op_name.restype = ctypes.c_char_p
    random = np.random.default_rng(0)
    a, b, c = (random.random((args.megabytes * 256, 1024), np.float32) + 1 for _ in range(3))
    sources, targets = np.array_split(a, args.threads), np.array_split(c, args.threads)
    print(f"{'':22} {'GB/s':>6} {'of limit':>9} {'x NumPy':>8} {'1 thread':>9}")
    with ThreadPoolExecutor(args.threads) as pool:
        for case in op_cases(a, b, c):
            case.numpy(*case.inputs, out=case.out)
            wanted = case.out[::97].copy()
            case.out[::97] = 0
            case.ours(library, args.threads)()
            np.testing.assert_allclose(case.out[::97], wanted, rtol=1e-3, atol=1e-6)
            # The limit is a plain read for a reduction, and memcpy for the rest, on every thread.
            reduces = case.out.size < case.inputs[0].size
            plain: list[Any] = [np.max, sources] if reduces else [np.copyto, targets, sources]
            limit, ours, alone, theirs = median_seconds(
                [
                    partial(lambda work: list(pool.map(*work)), plain),
                    case.ours(library, args.threads),
                    case.ours(library, 1),
                    partial(case.numpy, *case.inputs, out=case.out),
                ],
                args.rounds,
            )
            speed = sum(array.nbytes for array in [*case.inputs, case.out]) / ours
            share = speed * limit / (a.nbytes * (1 if reduces else 2))
            print(
                f"{case.name:22} {speed / 1e9:6.1f} {share:9.0%} {theirs / ours:8.2f}"
                f" {theirs / alone:9.2f}"
            )


def measure_metric(rows: Array, queries: Array, metric: str, args: argparse.Namespace) -> None:
    import faiss  # here, since the ops case needs none of these
    import gsearch
    from scipy.spatial.distance import cdist

    faiss_metric, scipy_metric = {
        "sum(abs(q - x))": (faiss.METRIC_L1, "cityblock"),
        "linf": (faiss.METRIC_Linf, "chebyshev"),
        "braycurtis": (faiss.METRIC_BrayCurtis, "braycurtis"),
    }[metric]
    faiss.omp_set_num_threads(args.threads)
    ours = gsearch.Index(rows.shape[1], metric=metric, device="cpu", threads=args.threads)
    theirs = faiss.IndexFlat(rows.shape[1], faiss_metric)
    ours.add(rows)
    theirs.add(rows)
    wide, few = rows.astype(float), queries[:8]
    np.testing.assert_allclose(ours.search(few, 10)[0], theirs.search(few, 10)[0], rtol=1e-4)

    def singly(index: Any) -> None:
        for query in few:
            index.search(query[None], 10)

    batch, faiss_batch, single, faiss_single, scipy = median_seconds(
        [
            partial(ours.search, queries, 10),
            partial(theirs.search, queries, 10),
            partial(singly, ours),
            partial(singly, theirs),
            lambda: np.argpartition(cdist(few, wide, scipy_metric), 10),
        ],
        args.rounds,
    )
    print(
        f"{metric:18} {len(queries) / batch:9.0f} {faiss_batch / batch:8.1f}"
        f" {scipy / len(few) * len(queries) / batch:8.1f} {faiss_single / single:18.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("case", choices=["ops", "metrics"])
    add("--library", type=Path, default=Path("build/release/lib/libgsearch.so"))
    add("--megabytes", type=int, default=256, help="in each array (default: %(default)s)")
    add("--folder", type=Path, default=dataset.DEFAULT_FOLDER, help="where the sets are")
    add("--sets", nargs="+", default=dataset.MAIN_SETS)
    add("--metrics", nargs="+", default=["sum(abs(q - x))"], help="or linf, braycurtis")
    add("--rows", type=int, default=200_000, help="the most rows of a set (default: %(default)s)")
    add("--threads", type=int, default=2, help="default: %(default)s")
    add("--rounds", type=int, default=5, help="turns for each side (default: %(default)s)")
    args = parser.parse_args()
    if args.case == "ops":
        measure_ops(args)
        return
    for name in args.sets:
        base, queries, _ = (dataset.read_vecs(p, "<f4") for p in dataset.paths(args.folder, name))
        print(f"{name:18} queries/s  x FAISS  x SciPy  x FAISS, one query")
        for metric in args.metrics:
            measure_metric(np.array(base[: args.rows]), np.array(queries[:128]), metric, args)


if __name__ == "__main__":
    main()
