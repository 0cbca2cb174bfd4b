#!/usr/bin/env python3
"""Measures gsearch against FAISS and other engines, in turns, in one run, on the same threads.

cases (the first six are the default):
  flat         exact search against IndexFlat
  ivf          IVF search and training against IndexIVFFlat
  blas         the blas tier against FAISS on the same OpenBLAS kernels
  inseparable  rows that the int8 screen cannot tell apart
  memory       index size and search scratch
  scaling      a set against a tenth of it
  file         save, load and mmap against plain writes and reads
  recall       asking for a recall against the best nprobe
  grown        IVF grown from empty against one built at once
  churn        speed and memory after every row is replaced twice
  filters      speed and recall under allow lists
  single-rows  adding and removing one row at a time, at two sizes
  latency      p99 of single queries under steady adds
  storage      memory in f32, f16 and i8
  limits       Flat search as a share of the int8 peak and of read bandwidth
  peers        the best of FAISS, ScaNN, hnswlib and USearch at each recall
  tenfold      ten times a set against the set; 10 million rows with --sets sift
  past-int32   one add of more than 2^31 coordinates

Needs the gsearch package, bench/requirements.txt and the sets from bench/make_sets.py.
"""

import argparse
import os
import sys
from pathlib import Path

import gsearch
from harness import against_faiss, dataset, growth, limits, living, peers, persistence, truth
from harness.engines import Engine, Faiss, Gsearch
from harness.fair_blas import better_kernels
from harness.session import Session, print_line, started

PER_SET = {
    "flat": against_faiss.flat,
    "ivf": against_faiss.ivf,
    "blas": against_faiss.blas,
    "memory": growth.memory,
    "scaling": growth.scaling,
    "file": persistence.persistence,
    "recall": living.asked_recall,
    "grown": living.grown,
    "churn": living.churn,
    "filters": living.filters,
    "single-rows": living.single_rows,
    "latency": living.latency,
    "storage": living.storage,
    "limits": limits.limits,
    "peers": peers.peers,
    "tenfold": growth.tenfold,
}
DEFAULT_CASES = ["flat", "ivf", "blas", "inseparable", "memory", "scaling"]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def names(text: str) -> list[str]:
        return text.split(",")

    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", default=DEFAULT_CASES)
    add("--sets", type=names, default=dataset.MAIN_SETS, help="default: fashion,sift,text")
    add("--folder", type=Path, default=dataset.DEFAULT_FOLDER, help="where the sets are")
    add("--rows", type=int, help="use only a set's first rows, for a quick look")
    add("--batch", type=int, default=5_000, help="queries in an IVF batch (default: %(default)s)")
    add("--threads", type=int, default=2, help="default: %(default)s")
    add("--rounds", type=int, default=3, help="least turns for each side (default: %(default)s)")
    add("--seconds", type=float, default=1, help="least time for a figure (default: %(default)s)")
    add("--peers", type=names, default=peers.FAMILIES, help="from " + ",".join(peers.FAMILIES))
    add("--thorough", action="store_true", help="try more builds of each peer")
    add("--cache", type=Path, metavar="DIR", help="keep the peers' indexes here between runs")
    add("--plots", type=Path, metavar="DIR", help="draw the peers' curves here, as SET.svg")
    add("--json", type=Path, metavar="FILE", help="also write every figure here")
    add("--check", action="store_true", help="exit with 1 if a target is missed")
    args = parser.parse_args()
    for word, given, known in (
        ("case", args.cases, [*PER_SET, "inseparable", "past-int32"]),
        ("set", args.sets, dataset.METRICS),
        ("peer", args.peers, peers.FAMILIES),
    ):
        for name in set(given).difference(known):
            parser.error(f"unknown {word} {name!r}: choose from {', '.join(known)}")
    if min(args.batch, args.threads, args.rounds) < 1 or (args.rows or 2_000) < 2_000:
        parser.error("--batch, --threads and --rounds must be positive, and --rows at least 2000")
    return args


def describe_machine(session: Session) -> None:
    session.machine = {"cpu": gsearch.describe_device("cpu").model, "threads": session.threads}
    print(f"{session.machine['cpu']}, {session.threads} threads")

    def describe(name: str, engine: Engine) -> None:
        with started(engine) as worker:
            session.machine[name] = worker.describe()

    describe("gsearch", Gsearch("l2", session.threads))
    describe("faiss", Faiss("l2", session.threads))
    tier = session.machine["gsearch"]["kernels"]
    if wanted := better_kernels(tier, session.faiss_kernels()):
        os.environ["OPENBLAS_CORETYPE"] = wanted
        describe("faiss", Faiss("l2", session.threads))
        if better_kernels(tier, session.faiss_kernels()):
            sys.exit(f"FAISS's OpenBLAS runs {session.faiss_kernels()} when asked for {wanted}")
    for name in ("gsearch", "faiss"):
        print(name, "; ".join(session.machine[name].values()))
    print()


def main() -> int:
    args = parse()
    # Workers inherit this environment. Pinned kernels would keep FAISS from its best.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(args.threads)
    session = Session(
        threads=args.threads,
        rounds=args.rounds,
        seconds=args.seconds,
        batch=args.batch,
        cache=args.cache,
        plots=args.plots,
        peers=args.peers,
        thorough=args.thorough,
        json_path=args.json,
    )
    describe_machine(session)
    print_line("set", "work", "gsearch", "other", "unit", "ratio", "target", "")

    cases = [PER_SET[case] for case in args.cases if case in PER_SET]
    for name in args.sets if cases else ():
        data = dataset.load(args.folder, name)
        if args.rows and args.rows < len(data.base):
            queries = data.queries[: max(args.batch, against_faiss.FLAT_BATCH)]
            data = truth.from_rows(name, data.metric, data.base[: args.rows].copy(), queries)
        session.machine.setdefault("sets", {})[name] = data.base.shape
        for case in cases:
            case(session, data)
    if "inseparable" in args.cases:
        against_faiss.inseparable(session, args.rows or 100_000)
    if "past-int32" in args.cases:
        growth.past_int32(session)

    missed = sum(result.met is False for result in session.results)
    print(f"\n{sum(result.met is True for result in session.results)} targets met, {missed} missed")
    return 1 if args.check and missed else 0


if __name__ == "__main__":
    sys.exit(main())
