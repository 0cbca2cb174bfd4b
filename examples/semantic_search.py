"""Searches a folder of text files by meaning, with the all-MiniLM-L6-v2 model.

    pip install onnxruntime 'tokenizers>=1' huggingface_hub
    python examples/semantic_search.py docs "how do I split an index over machines?"
    python examples/semantic_search.py docs "what happens after a crash?" --only 'server*'

The first run downloads the model (90 MB) and saves an index. Later runs embed only the files that
have changed, and delete the passages of those that are gone.
"""

from __future__ import annotations

import argparse
import fnmatch
import hashlib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import gsearch
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

MODEL = "Xenova/all-MiniLM-L6-v2"  # The ONNX export of sentence-transformers/all-MiniLM-L6-v2.
DIM = 384
MAX_TOKENS = 256
PASSAGE_WORDS = 120  # Well inside the model's window.
BATCH = 32


class Passage(NamedTuple):
    """Kept as its row's label, so the index file is all that a search needs."""

    file: str
    digest: str
    line: int
    text: str


class Embedder:
    def __init__(self) -> None:
        tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        tokenizer.truncation = Truncation(MAX_TOKENS)
        tokenizer.padding = Padding()
        self._tokenizer = tokenizer.compile()
        self._model = onnxruntime.InferenceSession(
            hf_hub_download(MODEL, "onnx/model.onnx"), providers=["CPUExecutionProvider"]
        )

    def __call__(self, texts: list[str]) -> NDArray[np.float32]:
        vectors = np.empty((len(texts), DIM), np.float32)
        for start in range(0, len(texts), BATCH):
            encoded = self._tokenizer.encode_batch(texts[start : start + BATCH])
            tokens = np.array([one.ids for one in encoded])
            mask = np.array([one.attention_mask for one in encoded])
            inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * tokens}
            states = self._model.run(None, inputs)[0]
            # The model's embedding is the mean over tokens. Under cosine the sum does as well.
            vectors[start : start + BATCH] = (states * mask[:, :, None]).sum(axis=1)
        return vectors


def split(text: str) -> Iterator[tuple[int, str]]:
    """Each paragraph with its first line's number, cut up if it is long."""
    line, position = 1, 0
    for paragraph in re.finditer(r"\S.*(?:\n.*\S.*)*", text):
        line += text.count("\n", position, paragraph.start())
        position = paragraph.start()
        words = paragraph[0].split()
        for start in range(0, len(words), PASSAGE_WORDS):
            yield line, " ".join(words[start : start + PASSAGE_WORDS])


def read_passages(index: gsearch.Index, ids: list[int]) -> dict[int, Passage]:
    labels = zip(ids, index.labels(ids), strict=True)
    return {row: Passage(*json.loads(label)) for row, label in labels if label is not None}


def update(index: gsearch.Index, folder: Path, embed: Embedder) -> tuple[int, int]:
    """Makes the index match the folder. Returns the passages added and deleted."""
    known = read_passages(index, index.ids().tolist())
    indexed = {(passage.file, passage.digest) for passage in known.values()}
    present, added = set(), 0
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() not in (".txt", ".md", ".rst") or not path.is_file():
            continue
        content = path.read_bytes()
        version = path.relative_to(folder).as_posix(), hashlib.sha256(content).hexdigest()[:16]
        present.add(version)
        if version not in indexed:
            text = content.decode("utf-8-sig", errors="replace")
            passages = [Passage(*version, line, words) for line, words in split(text)]
            vectors = embed([passage.text for passage in passages])
            index.add(vectors, labels=[json.dumps(passage) for passage in passages])
            added += len(passages)
    stale = [row for row, passage in known.items() if passage[:2] not in present]
    return added, index.remove(stale)


def main() -> None:
    parser = argparse.ArgumentParser(description="Search a folder of text files by meaning.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    parser.add_argument("-k", type=int, default=5, help="passages to show")
    parser.add_argument("--only", metavar="PATTERN", help="search only the files that match")
    parser.add_argument("--index", type=Path, help="default: FOLDER/.passages.gsi")
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")

    saved = arguments.index or arguments.folder / ".passages.gsi"
    index = gsearch.load(saved) if saved.exists() else gsearch.Index(DIM, metric="cosine")
    embed = Embedder()
    added, deleted = update(index, arguments.folder, embed)
    if added or deleted:
        index.save(saved)
    print(f"{len(index)} passages: {added} added, {deleted} deleted", file=sys.stderr)

    allow = None
    if arguments.only is not None:
        passages = read_passages(index, index.ids().tolist()).items()
        allow = [row for row, passage in passages if fnmatch.fnmatch(passage.file, arguments.only)]
    similarities, ids = index.search(embed([arguments.question]), arguments.k, allow=allow)
    hits = read_passages(index, [row for row in ids[0].tolist() if row != -1])
    for similarity, passage in zip(similarities[0], hits.values(), strict=False):
        print(f"{similarity:.3f}  {passage.file}:{passage.line}  {passage.text[:200]}")


if __name__ == "__main__":
    try:
        main()
    except (gsearch.Error, OSError) as error:
        sys.exit(f"semantic_search: {error}")
