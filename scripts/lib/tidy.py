"""Runs clang-tidy once on each source file of a configured build, largest first."""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def is_clean(source: str, database: str) -> bool:
    command = ["clang-tidy", "--quiet", "-p", database, source]
    # The commands are GCC's, and Clang does not know all of its warnings.
    command += ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-error"]
    # The analyser's default of 225,000 states a function would take most of CI's time.
    for word in ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=10000"):
        command.append(f"--extra-arg={word}")
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        print(run.stdout or run.stderr, flush=True)
    return run.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="only files in these")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    build = args.build.resolve()

    # A file that several targets compile has several entries, and clang-tidy would run them all.
    entries = {
        entry["file"]: entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if not any(Path(entry["file"]).is_relative_to(p) for p in (build, ROOT / ".venv"))
        and any(Path(entry["file"]).resolve().is_relative_to(p.resolve()) for p in args.paths)
    }
    sources = sorted(entries, key=lambda source: -Path(source).stat().st_size)
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(args.jobs) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(list(entries.values())))
        clean = sum(pool.map(lambda source: is_clean(source, database), sources))
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return 0 if 0 < clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
