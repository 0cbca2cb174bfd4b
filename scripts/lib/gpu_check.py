"""Builds gsearch, tests it on this machine's GPU, benchmarks it and writes a report.

It needs nvcc, CMake, a C and a C++ compiler, and the library's own dependencies, which
CMAKE_PREFIX_PATH may name. It uses no network. PyTorch, faiss-gpu, cuVS and compute-sanitizer are
used if present, and reported as skipped if not. It fails on a wrong result, not on a missed target.
"""

import argparse
import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpu_report import Record, judge_targets, markdown

ROOT = Path(__file__).resolve().parents[2]
# The stages share this, whatever their own limits add up to.
TOTAL_SECONDS = 590
SANITIZED = ["scan_every", "scan_k_at", "scan_probed", "scan_range", "rows_read", "select"]
SANITIZED_TENSORS = ["--scale", "0.05", "elementwise/wide", "graph/slices", "graph/faults"]
SANITIZER_REFUSED = re.compile(r"not supported|Failed to initialize|before first instrumented")


class Check:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.emulator: bool = arguments.emulator
        self.build: Path = arguments.build.resolve()
        self.out: Path = arguments.out or self.build / "report"
        self.out.mkdir(parents=True, exist_ok=True)
        self.deadline = time.monotonic() + TOTAL_SECONDS
        self.stages: list[Record] = []
        module = "tests/simt/simt.so" if self.emulator else "lib/gsearch/cuda.so"
        self.environment = {**os.environ, "GSEARCH_CUDA_MODULE": str(self.build / module)}
        self.prefix = "simt" if self.emulator else "gpu"

    def program(self, name: str) -> str:
        return str(self.build / "bin" / name)

    def record(self, name: str, result: str, note: str = "", seconds: float = 0) -> None:
        self.stages.append({"name": name, "result": result, "seconds": seconds, "note": note})

    def run(self, name: str, limit: float, command: list[str], **variables: str) -> str:
        """Runs one stage, keeps its log, and returns its output."""
        print(f"gpu-check: {name}", file=sys.stderr, flush=True)
        start, log = time.monotonic(), self.out / f"{name}.log"
        with log.open("w") as file:
            try:
                process = subprocess.Popen(
                    command,
                    stdout=file,
                    stderr=file,
                    env={**self.environment, **variables},
                    start_new_session=True,
                )
            except OSError as error:
                self.record(name, "failed", str(error))
                return ""
            try:
                status = process.wait(max(min(limit, self.deadline - start), 1))
                result = "passed" if status == 0 else "failed"
            except subprocess.TimeoutExpired:
                result = "timed out"
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
        output = log.read_text(errors="replace")
        last_line = output.strip().rpartition("\n")[2][:200]
        note = "" if result == "passed" else f"{last_line} (see {log.name})"
        self.record(name, result, note, time.monotonic() - start)
        return output

    def has_failed(self) -> bool:
        return any(stage["result"] in ("failed", "timed out") for stage in self.stages)

    def compile(self) -> None:
        if not (self.build / "CMakeCache.txt").exists():
            cuda = ["-DCMAKE_CUDA_FLAGS=-lineinfo", "-DGSEARCH_SIMT=OFF"]
            options = ["-DGSEARCH_CUDA=OFF"] if self.emulator else cuda
            self.run("configure", 60, ["cmake", "-S", str(ROOT), "-B", str(self.build), *options])
        module = "gsearch_simt" if self.emulator else "gsearch_cuda"
        targets = [
            f"{self.prefix}_checks",
            f"{self.prefix}_ceilings",
            "gpu_benchmark",
            "conformance",
            *([] if self.emulator else ["tensor_checks"]),
        ]
        jobs = str(len(os.sched_getaffinity(0)))
        command = ["cmake", "--build", str(self.build), "-j", jobs, "--target", module, *targets]
        if not self.has_failed():
            self.run("build", 300, command)

    def describe_card(self) -> Record:
        side = "64" if self.emulator else "8192"
        found = records(self.run("ceilings", 30, [self.program(f"{self.prefix}_ceilings"), side]))
        return {
            **(found[0] if found else {}),
            "driver": first_line(
                "nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"
            ),
            "commit": first_line("git", "-C", str(ROOT), "describe", "--always", "--dirty"),
        }

    def test(self) -> None:
        """On the emulator only a sample runs, since CTest runs the whole of each."""
        checks = self.program(f"{self.prefix}_checks")
        output = self.run("bound", 60, [checks, "bound_that" if self.emulator else "bound"])
        self.stages[-1]["note"] += "".join(re.findall(r"largest error.*", output))
        self.run("kernels", 90, [checks, *(["rows"] if self.emulator else [])])
        if not self.emulator:
            # Races between blocks do not show every time.
            for turn in (2, 3):
                self.run(f"kernels_{turn}", 30, [checks, "scan", "select", "threads"])
        sample = ["--scale", "0.05", "ids/"] if self.emulator else []
        output = self.run(
            "conformance", 150, [self.program("conformance"), "--device", "cuda", *sample]
        )
        self.stages[-1]["note"] = self.stages[-1]["note"] or output.strip().rpartition("\n")[2]

        if not self.emulator:
            tensors = [self.program("tensor_checks"), "--device", "cuda", "--scale", "0.05"]
            self.run("tensors", 90, tensors)

    def sanitize(self) -> None:
        beside_nvcc = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parent
        path = f"{os.environ.get('PATH', '')}{os.pathsep}{beside_nvcc}"
        sanitizer = None if self.emulator else shutil.which("compute-sanitizer", path=path)
        kernels = [self.program("gpu_checks"), *SANITIZED]
        generated = [self.program("tensor_checks"), "--device", "cuda", *SANITIZED_TENSORS]
        tools = ("memcheck", "initcheck", "racecheck", "synccheck")
        stages = [*((t, t, kernels) for t in tools), ("memcheck_tensors", "memcheck", generated)]
        for name, tool, program in stages:
            if not sanitizer:
                self.record(name, "skipped", "it needs compute-sanitizer and a card")
                continue
            command = [sanitizer, "--tool", tool, "--error-exitcode", "1"]
            if tool in ("racecheck", "synccheck"):
                command += ["--kernel-name", "kns=2gs3gpu"]  # ours, by their mangled namespace
            # A pool would hide overruns within its blocks.
            output = self.run(name, 60, [*command, *program], GSEARCH_CUDA_POOL="0")
            if self.stages[-1]["result"] != "passed" and SANITIZER_REFUSED.search(output):
                self.stages[-1].update(result="skipped", note="the tool refused this device")

    def benchmark(self) -> tuple[list[Record], list[Record]]:
        sizes = ["200", "3"] if self.emulator else ["1000000", "10000"]
        peers = []
        with tempfile.TemporaryDirectory(dir=self.build) as folder:
            cases = records(
                self.run("benchmark", 150, [self.program("gpu_benchmark"), folder, *sizes])
            )
            if any(case.get("exact") is False for case in cases):
                self.stages[-1].update(result="failed", note="a result is wrong")
            if self.stages[-1]["result"] != "passed":
                self.record("peers", "skipped", "the benchmark did not pass")
            elif not importlib.util.find_spec("torch"):
                self.record("peers", "skipped", "PyTorch is not installed")
            else:
                script = str(Path(__file__).with_name("gpu_peers.py"))
                device = "cpu" if self.emulator else "cuda"
                peers = records(self.run("peers", 120, [sys.executable, script, folder, device]))
        large = [f"{case['elements']} elements" for case in cases if case["work"] == "large"]
        if large and all(case["exact"] for case in cases if case["work"] == "large"):
            self.record("large", "passed", large[0])
        elif not large:
            self.record("large", "skipped", "it needs 32 GB on the card")
        return cases, peers


def records(output: str) -> list[Record]:
    return [json.loads(line) for line in output.splitlines() if re.fullmatch(r'\{".*\}', line)]


def first_line(*command: str) -> str:
    if not shutil.which(command[0]):
        return "unknown"
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout.partition("\n")[0] if done.returncode == 0 else "unknown"


def main() -> int:
    parser = argparse.ArgumentParser("gpu-check", description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build/gpu-check", help="build folder")
    parser.add_argument("--out", type=Path, help="for the report and logs (default: BUILD/report)")
    parser.add_argument("--emulator", action="store_true", help="try this script with no GPU")
    check = Check(parser.parse_args())
    report: Record = {"emulator": check.emulator, "card": {}, "cases": [], "peers": []}
    check.compile()
    if not check.has_failed():
        report["card"] = check.describe_card()
    if not check.has_failed():
        check.test()
        report["cases"], report["peers"] = check.benchmark()
        check.sanitize()
    report["stages"] = check.stages
    report["targets"] = judge_targets(report["cases"], report["peers"], report["card"])
    text = markdown(report)
    (check.out / "report.json").write_text(json.dumps(report, indent=1) + "\n")
    (check.out / "report.md").write_text(text)
    print(f"{text}\nThe report and the logs are in {check.out}")
    return 1 if check.has_failed() else 0


if __name__ == "__main__":
    sys.exit(main())
