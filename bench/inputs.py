#!/usr/bin/env python3
"""Measures what it costs to get vectors from a file: time against NumPy and memory, and peak RSS.

It needs the gsearch program and the gsearch Python package.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import gsearch
import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float32]


def medians(rounds: int, *jobs: Callable[[], object]) -> list[float]:
    """Runs the jobs in turns."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, seconds, strict=True):
            start = time.perf_counter()
            result = job()
            taken.append(time.perf_counter() - start)
            del result
    return [statistics.median(taken) for taken in seconds]


def call(*words: object) -> None:
    quiet = subprocess.DEVNULL
    subprocess.run([str(word) for word in words], stdout=quiet, stderr=quiet, check=True)


def peak_megabytes(*words: object) -> float:
    """The last high-water mark seen. A child's rusage would include this process's own."""
    peak = 0
    quiet = subprocess.DEVNULL
    with subprocess.Popen([str(word) for word in words], stdout=quiet, stderr=quiet) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    peak = int(line.split()[1])
            time.sleep(0.002)
    if process.returncode:
        raise SystemExit(f"failed: {words}")
    return peak * 1024 / 1e6


def measure_build(program: str, base: Path, rows: Rows, folder: Path, rounds: int) -> None:
    def add() -> gsearch.Index:
        index = gsearch.Index(rows.shape[1], device="cpu")
        index.add(rows)
        return index

    # With no queries, search is the whole of a build but for the save.
    np.save(folder / "none.npy", rows[:0])
    build = [program, "search", base, folder / "none.npy", "--device", "cpu"]
    memory, file = medians(rounds, add, lambda: call(*build))
    print(f"add from memory {memory:.3f} s, from the file {file:.3f} s: {file / memory:.2f}x")
    size = rows.nbytes / 1e6
    built = peak_megabytes(program, "build", base, "-o", os.devnull, "--device", "cpu")
    converted = peak_megabytes(program, "convert", base, os.devnull, "--to", "npy")
    print(f"rows {size:.0f} MB; peak RSS: build {built:.0f} MB, convert {converted:.0f} MB")


def measure_text(program: str, rows: Rows, folder: Path, rounds: int) -> None:
    def compare(name: str, path: Path, reference: Callable[[], object]) -> None:
        convert = [program, "convert", path, os.devnull, "--to", "fvecs"]
        theirs, ours = medians(rounds, reference, lambda: call(*convert))
        size = path.stat().st_size / 1e6
        print(
            f"{name}: {size:.0f} MB, loadtxt {theirs:.3f} s, gsearch {ours:.3f} s: "
            f"{theirs / ours:.1f}x as fast; peak RSS {peak_megabytes(*convert):.0f} MB"
        )

    table, other = folder / "rows.csv", folder / "rows.txt"

    def loadtxt() -> object:
        return np.loadtxt(table, "f4", delimiter=",")

    for form in ("%.18e", "%g"):
        np.savetxt(table, rows, form, ",")
        compare(f"CSV {form}", table, loadtxt)
    # loadtxt cannot read these, so it is given the same numbers as plain CSV.
    lines = table.read_text().splitlines()
    other.write_text("".join(f"w{i} {line.replace(',', ' ')}\n" for i, line in enumerate(lines)))
    compare("GloVe", other, loadtxt)
    other.write_text("".join(f'{i},"[{line}]"\n' for i, line in enumerate(lines)))
    compare("CSV with quoted vectors", other, loadtxt)
    other.write_text("".join(f'{{"id":{i},"v":[{line}]}}\n' for i, line in enumerate(lines)))
    compare("JSON Lines", other, loadtxt)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", type=Path, help="an .fvecs file")
    parser.add_argument("--gsearch", default="gsearch", help="the program")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--text-values", type=int, default=4_000_000, help="0 skips text")
    args = parser.parse_args()

    words = np.fromfile(args.base, "i4")
    rows = words.reshape(-1, words[0] + 1)[:, 1:].copy().view("f4")
    del words
    machine = json.loads(subprocess.check_output([args.gsearch, "info", "--json"]))
    print(
        f"{args.base.name}: {rows.shape}, {machine['devices'][0]['model']}, NumPy {np.__version__}"
    )
    with tempfile.TemporaryDirectory() as folder:
        measure_build(args.gsearch, args.base, rows, Path(folder), args.rounds)
        if args.text_values:
            some = rows[: args.text_values // rows.shape[1]]
            measure_text(args.gsearch, some, Path(folder), args.rounds)


if __name__ == "__main__":
    main()
