"""npz and safetensors files, as NumPy and the safetensors package write them."""

import gzip
import json
import os
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from program import hits, ids_of, info, nearest, normal, read, read_all, refusal, run, write
from safetensors.numpy import save_file
from scipy import sparse

ROWS = normal(6, 4)
IDS = np.array([9, 2**40, 4, 1, 7, 3])
WORDS = ["né", "b", "", "日本", "e e", "😀"]
needs_npz = pytest.mark.skipif(os.environ.get("GSEARCH_NPZ") == "0", reason="built without libzip")


def npz(**arrays):
    np.savez("x.npz", **arrays)
    return "x.npz"


def packed(**arrays):
    np.savez_compressed("x.npz", **arrays)
    return "x.npz"


def tensors(**arrays):
    save_file(arrays, "x.safetensors", metadata={"format": "pt"})
    return "x.safetensors"


def with_header(header, data):
    text = json.dumps(header).encode()
    return write("x.safetensors", struct.pack("<Q", len(text)) + text + data)


every_writer = pytest.mark.parametrize(
    "save", [pytest.param(npz, marks=needs_npz), pytest.param(packed, marks=needs_npz), tensors]
)


@every_writer
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1", "i2", "i8"])
def test_one_array_of_any_name_and_type(save, dtype):
    rows = (abs(ROWS) * 50).astype(dtype)
    assert np.array_equal(read(save(anything=rows)), rows)


@every_writer
def test_many_blocks_with_their_ids_from_a_file_or_a_pipe(save):
    rows, ids = normal(9000, 64), np.arange(9000, dtype="i4")[::-1] * 3
    name = save(doc_ids=ids.copy(), embeddings=rows, norms=np.ones(9000))
    content = Path(name).read_bytes()
    assert ids_of(hits(name, name, "-k", 1, "--query-max-rows", 2)) == [[26997], [26994]]
    assert np.array_equal(read("-", stdin=content), rows)
    assert np.array_equal(read(write("x.gz", gzip.compress(content, 1)), "--max-rows", 5), rows[:5])
    run("build", name, "-o", "x.gsi")
    assert np.array_equal(read("x.gsi"), rows[::-1])
    assert np.array_equal(read(save(x=rows)), rows)


@every_writer
def test_several_arrays_need_a_name_unless_they_have_the_usual_ones(save):
    queries = normal(2, 4, 1)
    name = save(docs=ROWS, doc_ids=IDS, questions=queries, question_ids=IDS[:2])
    message = refusal("info", name)
    assert all(word in message for word in (name, "--dataset", "'docs'", "'questions'"))
    found = hits(name, name, "-k", 1, "--dataset", "docs", "--query-dataset", "questions")
    assert ids_of(found) == IDS[nearest(ROWS, queries, 1)].tolist()
    assert "no array is named 'rows'" in refusal("info", name, "--dataset", "rows")
    name = save(train=ROWS, test=queries)
    assert ids_of(hits(name, name, "-k", 2)) == nearest(ROWS, queries, 2).tolist()
    assert info(name)["format"] == name[2:]


@every_writer
def test_ids_that_are_in_doubt_are_refused(save):
    assert "--id-column" in refusal("info", save(x=ROWS, doc_id=IDS, chunk_id=IDS + 1))
    assert read_all(save(x=ROWS, doc_id=IDS, id=IDS[:, None] + 1))[0] == (IDS + 1).tolist()
    assert "one value for each of the 6 rows" in refusal("info", save(x=ROWS, ids=IDS[:5]))
    assert "row 3: got -1" in refusal("convert", save(x=ROWS, ids=IDS - 2), "x.csv")
    name = save(x=ROWS, ids=IDS / 2)
    assert "floats" in refusal("info", name)
    assert read_all(name, "--id-column", "none")[0] is read_all(name, "--renumber")[0] is None


@every_writer
@pytest.mark.parametrize("array", ["docid", "docids", "keys", "item_no"])
def test_a_name_that_suggests_ids_is_not_passed_over(save, array):
    name = save(x=ROWS, **{array: IDS})
    assert f"--id-column {array} or --id-column none" in refusal("info", name)
    assert read_all(name, "--id-column", array)[0] == IDS.tolist()
    assert read_all(name, "--id-column", "none")[0] is read_all(name, "--renumber")[0] is None
    assert read_all(name, "--label-column", array)[1] == list(map(str, IDS))
    assert read_all(save(x=ROWS, ids=IDS + 1, **{array: IDS}))[0] == (IDS + 1).tolist()
    for no_ids in IDS[:5], IDS / 2:
        assert read_all(save(x=ROWS, turkey=IDS, **{array: no_ids}))[0] is None


@every_writer
def test_a_list_of_ids(save):
    np.save("rows.npy", ROWS)
    found = hits("rows.npy", "rows.npy", "--allow", save(ids=np.array([2, 5]), x=ROWS))
    assert {one for ids in ids_of(found) for one in ids} == {2, 5}


@needs_npz
def test_strings_are_labels():
    assert read_all(npz(x=ROWS, words=WORDS))[:2] == (None, WORDS)
    assert read_all(npz(x=ROWS, ids=[w.encode() for w in WORDS]))[:2] == (None, WORDS)
    assert read_all(npz(x=ROWS, ids=IDS, labels=WORDS, text=WORDS))[:2] == (IDS.tolist(), WORDS)
    assert read_all(npz(x=ROWS, y=IDS), "--label-column", "y")[1] == list(map(str, IDS))


@needs_npz
@pytest.mark.skipif(
    os.environ.get("GSEARCH_COLLECTIONS") == "0", reason="built without collections"
)
def test_strings_are_a_collections_ids():
    run("add", "--data", "data", "docs", npz(x=ROWS, ids=[f"é{i}" for i in range(6)]))
    run("add", "--data", "data", "docs", npz(x=-ROWS, ids=IDS))
    found = run("search", "--data", "data", "docs", npz(q=[ROWS[4], -ROWS[0]]), "-k", 1).stdout
    assert [line.split("\t")[2] for line in found.decode().splitlines()] == ["é4", "9"]


@needs_npz
def test_column_order_and_byte_order():
    rows = np.asfortranarray(normal(5000, 64)).astype(">f4")
    assert np.array_equal(read(packed(x=rows)), rows)


def test_bf16_is_widened_exactly():
    bits = ROWS.view("u4") >> 16
    entry = {"dtype": "BF16", "shape": [6, 4], "data_offsets": [0, 48]}
    name = with_header({"x": entry}, bits.astype("u2").tobytes())
    assert np.array_equal(read(name), (bits << 16).view("f4"))


@needs_npz
def test_nothing_is_unpickled():
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("unpickled",)

    objects = np.array([Trap()] * 6)
    assert "pickled" in refusal("info", npz(embeddings=objects, ids=IDS))
    assert "--id-column none" in refusal("info", npz(x=ROWS, ids=objects))
    assert np.array_equal(read(npz(x=ROWS, notes=objects)), ROWS)
    assert not Path("unpickled").exists()


@needs_npz
def test_other_zip_archives_are_named():
    sparse.save_npz("x.npz", sparse.csr_matrix(ROWS))
    assert "sparse" in refusal("info", "x.npz")
    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.writestr("model/data.pkl", b"\x80\2.")
    assert "PyTorch" in refusal("info", "model.pt")


@every_writer
def test_a_file_that_is_cut_short_is_refused(save):
    name = save(x=ROWS, ids=IDS)
    content = Path(name).read_bytes()
    for size in 9, 40, len(content) // 2, len(content) - 1:
        message = refusal("convert", write(name, content[:size]), "out.npy")
        assert name in message and ("cut short" in message or "zip" in message)
    assert not Path("out.npy").exists()


@needs_npz
@pytest.mark.parametrize("save", [npz, packed])
@pytest.mark.parametrize("rows", [6, 9000])
def test_a_changed_value_in_an_npz_fails_its_checksum(save, rows):
    content = bytearray(Path(save(x=np.int32(normal(rows, 64) * 1e8))).read_bytes())
    content[len(content) // 2] ^= 1
    message = refusal("build", write("x.npz", content), "-o", "x.gsi")
    assert "x.npz" in message and "cannot read the zip archive" in message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"shape": [7, 4]}, "not the size of its 7 x 4"),
        ({"shape": [2**62, 2**62]}, "not the size"),
        ({"shape": [2, 3, 4]}, "3 axes"),
        ({"dtype": "F8_E4M3"}, "F8_E4M3"),
        ({"data_offsets": [0, 2**63 - 1]}, "cut short"),
        ({"data_offsets": [4, 96]}, "got 1"),
        ({"data_offsets": [96, 0]}, "data_offsets"),
        ({"shape": 3}, "a shape"),
    ],
)
def test_a_wrong_safetensors_header(change, words):
    entry = {"dtype": "F32", "shape": [6, 4], "data_offsets": [0, 96]}
    message = refusal("info", with_header({"x": entry | change}, ROWS.tobytes()))
    assert "x.safetensors" in message and words in message


@every_writer
def test_a_bad_value_has_its_place_and_neither_format_is_written(save):
    rows = ROWS.copy()
    rows[2, 1] = np.nan
    name = save(x=rows)
    assert f"{name}: row 2, column 1: got NaN" in refusal("build", name, "-o", "x.gsi")
    assert "does not write" in refusal("convert", name, "other" + name[1:], status=2)


@needs_npz
def test_a_damaged_name_does_not_hide_the_ids():
    path = Path(npz(vectors=ROWS, ids=IDS))
    before, _, after = path.read_bytes().rpartition(b"ids.npy")
    path.write_bytes(before + b"ids.npx" + after)
    assert "x.npz: cannot read the zip archive" in refusal("info", path.name)
