"""Parquet and Arrow files."""

import json
import subprocess
import sys

import gsearch
import numpy as np
import pytest
from support import assert_same_bits, need, run_python

arrow, parquet, pandas = need("pyarrow"), need("pyarrow.parquet"), need("pandas")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name="x.parquet", /, **columns):
    table = arrow.table(columns)
    if name.endswith(".parquet"):
        parquet.write_table(table, name, row_group_size=250, write_page_checksum=True)
    else:
        new = arrow.ipc.new_stream if name.endswith(".arrow") else arrow.ipc.new_file
        with new(name, table.schema) as writer:
            writer.write_table(table, max_chunksize=250)
    return name


every_format = pytest.mark.parametrize("name", ["x.parquet", "x.arrow", "x.feather"])


@every_format
@pytest.mark.parametrize("kind", ["list", "large", "fixed", "tensor"])
def test_vectors_and_ids(rows, name, kind):
    column = arrow.FixedShapeTensorArray.from_numpy_ndarray(rows)
    if kind != "tensor":
        types = {
            "list": arrow.list_,
            "large": arrow.large_list,
            "fixed": lambda t: arrow.list_(t, 12),
        }
        column = arrow.array(list(rows), types[kind](arrow.float32()))
    ids = np.arange(600) + 2**60
    read = gsearch.read_file(write(name, text=["a"] * 600, doc_id=ids, emb=column, year=ids % 7))
    assert_same_bits([read.vectors, read.ids], [rows, ids])
    assert read.labels is None and read.vectors.flags.writeable
    assert_same_bits([gsearch.read_vectors(name, max_rows=300, dim=12)], [rows[:300]])
    assert gsearch.read_file(name, renumber=True).ids is None


def test_frames_as_pandas_saves_them(rows):
    frame = pandas.DataFrame(rows, columns=[f"e{i}" for i in range(12)])
    frame.iloc[[5, 1, 8]].to_parquet("no extension")
    read = gsearch.read_file("no extension")
    assert_same_bits([read.vectors, read.ids], [rows[[5, 1, 8]], [5, 1, 8]])
    frame.assign(word=pandas.Categorical(["é", None] * 300), price=np.float32(1)).to_parquet("x.pq")
    with pytest.raises(gsearch.FormatError, match="give columns"):
        gsearch.read_file("x.pq")
    read = gsearch.read_file("x.pq", columns="e2:e4,1")
    assert_same_bits([read.vectors], [rows[:, [0, 2, 3, 4]]])
    assert (read.labels[:2], read.format) == (["é", None], "parquet")


@pytest.mark.parametrize("embedding", ["[0.5, 1.5]", [[0.5, 1.5]], b"12345678"])
def test_tokens_are_not_taken_for_embeddings_that_are_no_lists(embedding):
    name = write(embedding=[embedding], tokens=[[101, 102]])
    with pytest.raises(gsearch.FormatError, match="'tokens' or 'embedding'; give vector_column"):
        gsearch.read_file(name)
    assert gsearch.read_vectors(write(embedding=[[0.5]], has_embedding=[True])).tolist() == [[0.5]]


@pytest.mark.parametrize("column", ["docid", "keys", "item_no", "itemNumber", "id_doc"])
def test_a_name_that_suggests_ids_is_not_passed_over(column):
    name = write(**{column: [7]}, turkey=[1], v=[[1.0]])
    with pytest.raises(gsearch.FormatError, match=f"give id_column='{column}'"):
        gsearch.read_file(name)
    assert gsearch.read_file(name, id_column=column).ids.tolist() == [7]
    assert gsearch.read_file(name, id_column="none").ids is None
    assert gsearch.read_file(name, renumber=True).ids is None
    assert gsearch.read_file(write(turkey=[1], v=[[1.0]])).ids is None


@every_format
def test_a_counter_is_not_taken_for_a_coordinate(name):
    write(name, row=[1001, 1002, 1003], red=[9, 0, 4], green=[5, 5, 7])
    with pytest.raises(gsearch.FormatError, match=r"no coordinate; give id_column='row'"):
        gsearch.read_file(name)
    for settings in {"id_column": "row"}, {"dim": 2}:
        read = gsearch.read_file(name, **settings)
        assert read.ids.tolist() == [1001, 1002, 1003]
        assert read.vectors.tolist() == [[9, 5], [0, 5], [4, 7]]


@pytest.mark.parametrize(
    "columns",
    [
        {"row": [1, 2, 3], "red": [9, 0, 4], "green": [5, 5, 7]},
        {"row": [1001, 1002, 1003], "red": [9, 0, 4], "green": [5, 5, 7]},
        {"row": [1001, 1002, 1003], "red": [9, 0, 4], "green": [5, 5, 7], "id": [8, 2, 5]},
        {"red": [9, 0, 4], "year": [2020, 2020, 2021], "green": [5, 5, 7]},
        {"key": [1, 2, 3], "red": [9, 0, 4], "green": [5, 5, 7], "id": [8, 2, 5]},
        {"row": [1001, 1002, 1003], "red": [9000, 1000, 4000]},
        {"row": [1.0, 2.0, 3.0], "red": [9.5, 0.5, 4.5], "green": [5.0, 5.5, 7.0]},
        {"row": [1.0, 2.0, 4.0], "red": [9.5, 0.5, 4.5], "green": [5.0, 5.5, 7.0]},
        {"row": [1.0, 2.0], "red": [9.5, 0.5], "green": [5.0, 5.5]},
        {"red": [9, 0, 4], "row": [1, 2, 3], "green": [5, 5, 7]},
        {"e0": [1001, 1002, 1003], "e1": [9, 0, 4], "e2": [5, 5, 7]},
        {"row": [1, 2, 3]},
    ],
)
def test_a_counter_is_read_as_it_is_in_csv(columns):
    def outcome(name, **settings):
        try:
            read = gsearch.read_file(name, **settings)
        except gsearch.Error:
            return "refused"
        return read.vectors.tolist(), None if read.ids is None else read.ids.tolist()

    pandas.DataFrame(columns).to_csv("x.csv", index=False)
    name = write(**columns)
    for given in {}, {"dim": 2}, {"dim": 3}, {"renumber": True}, {"columns": "first:last"}:
        assert outcome(name, **given) == outcome("x.csv", **given), given
    assert outcome(name, id_column="none") == outcome("x.csv", id_column="none")


@pytest.mark.parametrize("column", ["docid", "SKU", "order no.", "doc/key", "a:no", "turkey"])
def test_names_raise_the_same_doubt_as_in_json(tmp_path, column):
    (tmp_path / "x.jsonl").write_text(json.dumps({column: 7, "v": [1.0]}))
    refused = []
    for name in "x.jsonl", write(**{column: [7]}, v=[[1.0]]):
        try:
            gsearch.read_file(name)
        except gsearch.FormatError:
            refused.append(name)
    assert len(refused) == (2 if column in ("docid", "SKU", "order no.") else 0)


def test_settings_settle_what_has_two_readings():
    name = write(a=[[1.0]], b=[[2.0]], doc_id=["d"], chunk_id=[4])
    with pytest.raises(gsearch.FormatError, match="'a' or 'b'; give vector_column"):
        gsearch.read_file(name)
    with pytest.raises(gsearch.FormatError, match="'doc_id' or 'chunk_id'; give id_column"):
        gsearch.read_file(name, vector_column="b")
    read = gsearch.read_file(name, vector_column=2, id_column="doc_id")
    assert (read.vectors.tolist(), read.ids, read.labels) == ([[2]], None, ["d"])
    with pytest.raises(gsearch.ArgumentError, match=r"^header does not apply"):
        gsearch.read_file(name, header=True)
    with pytest.raises(FileNotFoundError):
        gsearch.read_file("absent.parquet")


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"v": [[1.0], None]}, "'v': row 1: the cell is empty"),
        ({"v": [[1.0], [1.0, 2.0]]}, "'v': row 1: got 2 values, expected 1"),
        ({"v": [[1.0, 2.0], [1.0, None]]}, "'v': row 1, column 1: the value is empty"),
        ({"v": [[1.0, 2.0], [np.nan, 1e39]]}, "'v': row 1, column 0: got nan"),
        ({"v": [[1.0], [2.0]], "id": [1, None]}, "'id': row 1: the cell is empty"),
        ({"v": [[1.0], [2.0]], "id": [1, 2.5]}, "'id': row 1: got 2.5"),
        (
            {"v": [[1.0], [2.0]], "id": np.uint64([1, 2**63])},
            "'id': row 1: got 9223372036854775808",
        ),
        ({"embedding": ["[1, 2]"], "score": [0.5]}, "give columns"),
        ({"text": ["a"]}, "no column holds"),
    ],
)
def test_a_bad_cell_has_its_place(columns, words):
    with pytest.raises(gsearch.Error, match=rf"^x\.parquet: .*{words}"):
        gsearch.read_file(write(**columns))


@every_format
def test_damage_names_the_file_and_the_cause(tmp_path, rows, name):
    content = (tmp_path / write(name, v=list(rows))).read_bytes()
    damaged = [b"", content[:-20], content[: len(content) // 2], bytes(range(256))]
    if name == "x.parquet":
        damaged.append(content[:999] + bytes([content[999] ^ 1]) + content[1000:])
    for bad in damaged:
        (tmp_path / name).write_bytes(bad)
        with pytest.raises(gsearch.FormatError, match=f"^{name}: cannot read it as .*: .+"):
            gsearch.read_file(name)


@every_format
def test_the_line_that_the_program_gives_converts_the_file(rows, name):
    write(name, id=[7, 3], v=list(rows[:2]), day=np.array(["2020-01-02"] * 2, "M8[D]"))
    program = [sys.executable, "-m", "gsearch"]
    said = subprocess.run([*program, "info", name], capture_output=True, text=True).stderr
    assert ("Parquet" if name == "x.parquet" else "Arrow") in said
    line = said.partition("convert it with: python3")[2]
    subprocess.run(sys.executable + line, shell=True, check=True)
    read = gsearch.read_file("rows.jsonl")
    assert_same_bits([read.vectors, read.ids], [rows[:2], [7, 3]])
    with open("rows.jsonl") as file:
        assert json.loads(file.readline())["day"] == "2020-01-02"


def test_without_pyarrow_the_extra_is_named():
    code = """
        import sys, gsearch
        sys.modules["pyarrow"] = None
        try:
            gsearch.read_file(sys.argv[1])
        except gsearch.UnsupportedError as error:
            print(error)
    """
    assert "gsearch[arrow]" in run_python(code, write(v=[[1.0]]))
