"""Times other engines on the files that the GPU benchmark wrote, and prints a JSON line a case.

Usage: gpu_peers.py FOLDER cuda|cpu

Inputs and outputs are on the device, as they are for gsearch. A peer that is missing, or that
fails, gets a line with the reason.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

Search = Callable[[Any, int], Any]
# A tile of scores takes 1 GiB in fp32, which is what gsearch's default scratch gives it or less.
TILE_QUERIES, TILE_ROWS = 1024, 262144


def tiled_torch(rows: Any, dtype: Any) -> Search:
    rows = rows.to(dtype)
    norms = rows.float().square().sum(1).to(dtype)

    def search_tile(queries: Any, k: int) -> Any:
        values, ids = [], []
        for first in range(0, len(rows), TILE_ROWS):
            tile = slice(first, first + TILE_ROWS)
            scores = torch.addmm(norms[tile], queries, rows[tile].T, alpha=-2)
            best = scores.topk(min(k, scores.shape[1]), largest=False, sorted=False)
            values.append(best.values)
            ids.append(best.indices + first)
        return torch.cat(ids, 1).gather(1, torch.cat(values, 1).topk(k, largest=False).indices)

    return lambda queries, k: torch.cat(
        [search_tile(tile, k) for tile in queries.to(dtype).split(TILE_QUERIES)]
    )


def faiss_flat(rows: Any) -> Search:
    import faiss
    import faiss.contrib.torch_utils  # lets an index take tensors

    resources = faiss.StandardGpuResources()
    index = faiss.GpuIndexFlatL2(resources, rows.shape[1])
    index.add(rows)
    return lambda queries, k: index.search(queries, k)[1]


def cuvs_flat(rows: Any) -> Search:
    from cuvs.neighbors import brute_force

    index = brute_force.build(rows, metric="sqeuclidean")
    return lambda queries, k: torch.as_tensor(
        brute_force.search(index, queries, k)[1], device=rows.device
    )


PEERS: dict[str, Callable[[Any], Search]] = {
    "torch fp32": lambda rows: tiled_torch(rows, torch.float32),
    "torch fp16": lambda rows: tiled_torch(rows, torch.float16),
    "faiss-gpu": faiss_flat,
    "cuvs": cuvs_flat,
}


def load(path: Path, dtype: Any, columns: int) -> Any:
    count = path.stat().st_size // dtype.itemsize
    return torch.from_file(str(path), size=count, dtype=dtype).reshape(-1, columns)


def measure(search: Search, queries: Any, truth: Any) -> dict[str, float]:
    k = truth.shape[1]
    times = []
    for _ in range(4):
        start = time.perf_counter()
        ids = search(queries, k)
        if queries.is_cuda:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    recall = (ids.cpu()[:, :, None] == truth[:, None, :]).any(2).float().mean().item()
    milliseconds = 1000 * statistics.median(times[1:])
    return {"queries": len(queries), "k": k, "ms": milliseconds, "recall": recall}


def main() -> None:
    folder, device = Path(sys.argv[1]), sys.argv[2]
    torch.set_float32_matmul_precision("highest")  # no TF32
    for dim in (128, 768):
        rows = load(folder / f"rows_{dim}", torch.float32, dim).to(device)
        queries = load(folder / f"queries_{dim}", torch.float32, dim).to(device)
        for name, build in PEERS.items():
            try:
                search = build(rows)
                for k, batch in ((10, len(queries)), (100, len(queries)), (10, 1)):
                    truth = load(folder / f"truth_{dim}_{k}", torch.int64, k)
                    figures = measure(search, queries[:batch], truth[:batch])
                    print(json.dumps({"peer": name, "dim": dim, **figures}), flush=True)
                del search
            except Exception as error:  # another project's failure is not ours
                print(json.dumps({"peer": name, "skipped": repr(error)}), flush=True)


if __name__ == "__main__":
    main()
