"""What is a vector, an id and a label: one rule for tables and for JSON."""

import csv
import io
import json

import numpy as np
import pytest
from program import hits, read_all, refusal, run, write

IDS, ROWS = [7, 2, 9], [[0.5, 1, 2], [3, 4.25, 5], [6, 7, 8.5]]
WORDS = ["cat", "dog", "emu"]


def table(header, *columns, delimiter=","):
    rows = [[*cells, *row] for *cells, row in zip(*columns, ROWS, strict=True)]
    return "".join(delimiter.join(map(str, line)) + "\n" for line in [header.split(","), *rows])


def records(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def each_form(**columns):
    """The same fields as JSON Lines, JSON by rows and by columns, and CSV."""
    rows, text = records(**columns), io.StringIO()
    csv.writer(text).writerows([list(columns), *(row.values() for row in rows)])
    yield write("x.jsonl", "\n".join(map(json.dumps, rows)))
    yield write("rows.json", json.dumps(rows, indent=1))
    yield write("wrapped.json", json.dumps({"object": "list", "data": rows, "usage": {"n": 3}}))
    if "pages" not in columns:
        yield write("columns.json", json.dumps(columns))
    yield write("x.csv", text.getvalue())


@pytest.mark.parametrize(
    "name",
    ["id", "ID", "ids", "_id", "doc_id", "movieId", "docID", "Product ID", "item-id", "index"],
)
def test_names_of_ids(name):
    for values in (IDS, list(map(str, IDS))):
        for path in each_form(**{name: values, "v": ROWS}):
            assert read_all(path) == (IDS, None, ROWS)
    for names in ("0,1,2", "x,y,z"):
        assert read_all(write("x.csv", table(f"{name},{names}", IDS))) == (IDS, None, ROWS)


@pytest.mark.parametrize(
    ("columns", "ids", "labels"),
    [
        ({"id": IDS, "label": WORDS}, IDS, WORDS),
        ({"label": ["1", "2", "3"]}, None, ["1", "2", "3"]),
        ({"id": ["2", "b", "5"]}, None, ["2", "b", "5"]),
        ({"id": ["007", "8", "9"]}, None, ["007", "8", "9"]),
        ({"id": [5, 2**64 - 1, 6]}, None, ["5", str(2**64 - 1), "6"]),
        ({"doc_id": [1, 1, 1], "id": IDS, "text": WORDS}, IDS, None),
        ({"index": [0, 1, 2], "doc_id": IDS}, IDS, None),
    ],
)
def test_every_form_follows_one_rule(columns, ids, labels):
    for path in each_form(**columns, embedding=ROWS):
        assert read_all(path) == (ids, labels, ROWS)


@pytest.mark.parametrize(
    ("columns", "flag", "value", "expected"),
    [
        ({"doc_id": [1, 1, 2], "chunk_id": IDS}, "--id-column", "chunk_id", (IDS, None)),
        ({"docid": IDS}, "--id-column", "docid", (IDS, None)),
        ({"key": IDS}, "--id-column", "none", (None, None)),
        *(
            ({plural: IDS}, "--id-column", plural, (IDS, None))
            for plural in ("docids", "keys", "SKUs", "itemNumbers", "ids_doc", "indices")
        ),
        ({"id": [7, -1, 9]}, "--label-column", "id", (None, ["7", "-1", "9"])),
        ({"pages": [[1, 2]] * 3}, "--vector-column", "embedding", (None, None)),
    ],
)
@pytest.mark.parametrize("vectors", [ROWS, list(map(str, ROWS))], ids=["arrays", "strings"])
def test_two_readings_are_refused_in_every_form(columns, flag, value, expected, vectors):
    for path in each_form(**columns, embedding=vectors):
        assert flag in refusal("info", path)
        assert read_all(path, flag, value) == (*expected, ROWS)


@pytest.mark.parametrize("embedding", [None, "AAAAPwAAgD4=", {"values": [0.5]}, ["0.5"], [[0.5]]])
def test_another_array_does_not_stand_in_for_an_embedding_that_is_no_array(embedding):
    line = json.dumps({"pages": [1, 2], "embedding": embedding}) + "\n"
    assert "--vector-column" in refusal("info", write("x.jsonl", line * 2))


@pytest.mark.parametrize(
    "other", [{"text_embedding": "AAAAPw=="}, {"imageVec": None}, {"meta": {"embedding": [0.5]}}]
)
def test_nor_for_one_under_a_longer_name_or_in_an_object(other):
    line = json.dumps({"bbox": [1, 2]} | other) + "\n"
    assert "--vector-column" in refusal("info", write("x.jsonl", line * 2))
    line = json.dumps({"embedding": [1, 2]} | other) + "\n"
    assert read_all(write("x.jsonl", line * 2)) == (None, None, [[1, 2]] * 2)


def test_nor_do_other_columns():
    path = write("x.csv", "id,score,embedding\n7,0.25,AAAAPw==\n3,0.5,AACAPg==\n")
    assert "'embedding' holds no arrays" in refusal("info", path)
    assert read_all(path, "--columns", "score")[2] == [[0.25], [0.5]]


@pytest.mark.parametrize("names", ["Unnamed: 0.1,Unnamed: 0", "level_0,index"])
def test_a_frame_whose_index_pandas_saved_twice(names):
    path = write("x.csv", table(f"{names},x,y,z", range(3), range(3)))
    assert read_all(path) == ([0, 1, 2], None, ROWS)


def test_doubts_about_ids_do_not_matter_where_ids_are_not_used():
    path = next(each_form(doc_id=[1, 1, 2], chunk_id=IDS, v=ROWS))
    assert hits(path, path, "--renumber", "-k", 1) == {row: [(row, 0)] for row in range(3)}


@pytest.mark.parametrize(
    ("document", "ids", "labels"),
    [
        ({"vectors": ROWS, "ids": IDS}, IDS, None),
        ({"vectors": ROWS, "ids": IDS, "metadata": [{"pages": [1, 2]}] * 3}, IDS, None),
        ({"ids": WORDS, "embeddings": ROWS, "scores": [1, 2, 3], "model": "m"}, None, WORDS),
        ({"id": 5, "queries": ROWS, "k": 10}, None, None),
        (dict(zip(WORDS, ROWS, strict=True)), None, WORDS),
        (dict(zip(IDS, ROWS, strict=True)), IDS, None),
        ({"data": records(embedding=ROWS)}, None, None),
        ({"columns": ["x", "y", "z"], "index": IDS, "data": ROWS}, IDS, None),
        ({"vectors": records(id=WORDS, values=ROWS), "shape": [3, 3]}, None, WORDS),
        ([{"v": ROWS[0]}, *records(v=ROWS[1:], label=WORDS[1:])], None, [None, *WORDS[1:]]),
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_shapes_of_json(document, ids, labels, indent):
    assert read_all(write("x.json", json.dumps(document, indent=indent))) == (ids, labels, ROWS)


@pytest.mark.parametrize(
    ("document", "named"),
    [
        ({"ids": IDS[:2], "vectors": ROWS}, "fewer items"),
        ({"ids": [*IDS, 4], "vectors": ROWS}, "more items"),
        ({"a": ROWS, "b": ROWS}, "--vector-column"),
        ({"a": ROWS, "scores": [1, 2, 3]}, "--vector-column"),
        ({"data": records(v=ROWS), "shape": [3, 3]}, "--vector-column"),
        ({"pages": [1, 2], "embedding": [0.5, 1]}, "--vector-column"),
        ({"id": IDS, "x": [1, 2, 3], "y": [4, 5, 6]}, "--vector-column"),
        ({"pages": [1, 2], "values": [0.5, 1]}, "--vector-column"),
        ({"id": IDS, "x": [1, 2, 3]}, "--vector-column"),
        ({"columns": ["id", "x", "y"], "index": [0, 1, 2], "data": ROWS}, "'id' is among"),
    ],
)
def test_objects_with_two_readings_or_none(document, named):
    assert named in refusal("info", write("x.json", json.dumps(document)))


def test_a_vocabulary_may_have_the_word_id():
    words = ["id", "vector", *(f"w{n}" for n in range(100))]
    path = write("x.json", json.dumps({word: [1.5, 2] for word in words}))
    assert read_all(path) == (None, words, [[1.5, 2]] * len(words))


def test_columns_of_json_longer_than_the_first_look():
    ids = list(range(200_000, 0, -1))
    text = json.dumps({"ids": ids, "vectors": [[n, 0.5] for n in ids]})
    assert read_all("-", stdin=text.encode()) == (ids, None, [[n, 0.5] for n in ids])


@pytest.mark.parametrize(
    "value", ["NaN", "-Infinity", str(2**64 - 1), "1e999", r'"\ud83d"', r'{"\ud83d": [NaN, "\\"]}']
)
def test_a_skipped_key_may_hold_anything(value):
    line = f'{{"id": {2**63 - 1}, "other": {value}, "\\u0076": [0.5]}}\n'
    assert read_all(write("x.jsonl", line), "--vector-column", "v") == ([2**63 - 1], None, [[0.5]])


@pytest.mark.parametrize("delimiter", ",;\t ")
def test_ids_and_names_beside_coordinates(delimiter):
    for header in ("id,name,x,y,z", "id,label,x0,x1,x2", "# id,name,x,y,z"):
        content = table(header, IDS, WORDS, delimiter=delimiter)
        assert read_all(write("x.txt", content)) == (IDS, WORDS, ROWS)


@pytest.mark.parametrize("delimiter", ", ")
@pytest.mark.parametrize("names", ["2019,2020,2021", "1,2,3", "400,410,425", "-10,0,10"])
def test_numbers_may_name_columns(names, delimiter):
    lines = [f"country,{names}", "Peru,0.5,1.5,2", "Chad,3.5,4.25,5.5"]
    path = write("x.txt", "\n".join(lines).replace(",", delimiter))
    assert "--header yes" in refusal("info", path)
    expected = None, ["Peru", "Chad"], [[0.5, 1.5, 2], [3.5, 4.25, 5.5]]
    assert read_all(path, "--header", "yes") == expected


@pytest.mark.parametrize("delimiter", ", ")
@pytest.mark.parametrize("corner", [["sample"], []])
@pytest.mark.parametrize(
    ("names", "form"),
    [
        ("0.01,0.05,0.5", "%.4f"),
        ("0.5,1.5,2.5", "%.2f"),
        ("400.25,401.75,402.125", "%.2f"),
        ("4000.5,3999.5,3997.5", "%.1f"),
        ("0.11,0.12,0.15,0.21,0.33,0.48,0.61,0.93", "%.2f"),
    ],
)
def test_fractions_may_name_columns(names, form, corner, delimiter):
    rows = np.char.mod(form, np.random.default_rng(0).random((3, names.count(",") + 1)))
    lines = [[*corner, *names.split(",")]]
    lines += [[word] * len(corner) + list(row) for word, row in zip(WORDS, rows, strict=True)]
    path = write("x.txt", "\n".join(map(delimiter.join, lines)))
    assert "--header yes or --header no" in refusal("info", path)
    assert read_all(path, "--header", "yes")[2] == rows.astype(float).tolist()
    assert len(read_all(path, "--header", "no")[2]) == 4


@pytest.mark.parametrize(
    "content",
    [
        "0.1,0.2,0.3\n0.9,0.1,0.5\n",
        "0.12,0.57,0.93\n0.41,0.33,0.25\n0.86,0.14,0.71\n",
        "".join(",".join(f"{r}.{c}" for c in range(1, 10)) + "\n" for r in (5, 2, 7)),
    ],
)
def test_a_first_row_that_is_merely_in_order(content):
    rows = [list(map(float, line.split(","))) for line in content.split()]
    assert read_all(write("x.csv", content)) == (None, None, rows)
    words = "".join(f"w{n} {line}\n" for n, line in enumerate(content.split()))
    assert read_all(write("x.txt", words.replace(",", " ")))[2] == rows


@pytest.mark.parametrize(
    ("header", "keys", "last"),
    [
        ("name", list("abcde"), "Total,1,2"),
        ("name", list("abcde"), "Grand total:,1,2"),
        ("name", list("abcde"), "Summe,12.5,15"),
        ("name", list("abcde"), ",12.5,15"),
        ("id", [7, 2, 9, 4, 3], "TOTAL,12.5,15"),
        ("id", [7, 2, 9, 4, 3], "Gesamt,12.5,15"),
    ],
)
def test_a_last_row_of_totals(header, keys, last):
    rows = [[n + 0.5, 5 - n] for n in range(5)]
    lines = [f"{key},{x},{y}" for key, (x, y) in zip(keys, rows, strict=True)]
    path = write("x.csv", "\n".join([f"{header},x,y", *lines, last, ""]))
    assert "line 7: the last row may sum up the others: give --max-rows 5" in refusal("info", path)
    names = (keys, None) if header == "id" else (None, keys)
    assert read_all(path, "--max-rows", 5) == (*names, rows)
    assert len(read_all(path, "--max-rows", 6)[2]) == 6
    run("convert", path, "y.csv", "--max-rows", 6)
    assert len(read_all("y.csv")[2]) == 6


def test_total_is_a_word_like_any_other_above_the_last_row():
    words = ["sum", "total", "cat"]
    assert read_all(write("x.csv", table("word,x,y,z", words))) == (None, words, ROWS)


def test_years_may_name_columns_of_whole_numbers():
    assert "--header yes" in refusal("info", write("x.csv", "country,2020,2019\nPeru,33,32\n"))


@pytest.mark.parametrize("names", ["e0,e1,e2", "0,1,2", "dim 1,dim 2,dim 3"])
def test_other_numbers_beside_numbered_columns(names):
    path = write("x.csv", table(f"page,year,{names}", [4, 4, 1], [2020, 1999, 2001]))
    message = refusal("info", path)
    assert "'page', 'year'" in message and "--columns 3:5" in message
    assert read_all(path, "--columns", "3:5") == (None, None, ROWS)
    assert read_all(path, "--columns", "page, 4:last")[2] == [[4, 1, 2], [4, 4.25, 5], [1, 7, 8.5]]
    assert hits(path, path, "--columns", "3:5", "-k", 1) == {n: [(n, 0)] for n in range(3)}


def test_numbered_columns_out_of_order():
    path = write("x.csv", table("e1,e10,e2"))
    assert "'e10' comes before 'e2'" in refusal("info", path)
    assert read_all(path, "--columns", "first:last") == (None, None, ROWS)
    assert read_all(write("x.csv", table("p1_9,p1_10,p2_1"))) == (None, None, ROWS)


def test_a_name_is_the_label_among_other_text():
    path = write("x.csv", table("id,notes,name,x,y,z", IDS, "abc", WORDS))
    assert read_all(path) == (IDS, WORDS, ROWS)


def test_columns_by_name():
    path = write("x.csv", table("id,age,x,y,z", IDS, [30, 41, 25]))
    assert read_all(path, "--columns", "x:z") == (IDS, None, ROWS)
    assert "no column 'w'" in refusal("info", path, "--columns", "x,w")
    assert "order" in refusal("info", path, "--columns", "y,x")
    assert "--id-column" in refusal("info", path, "--columns", "x:z", "--id-column", "x")
    assert "does not apply" in refusal("info", write("x.json", "[1]"), "--columns", "x", status=2)


@pytest.mark.parametrize(
    ("name", "values"),
    [("row", [1, 2, 3]), *((name, IDS) for name in ("userid", "ID_item", "item_no", "article"))],
)
def test_a_column_that_may_hold_ids(name, values):
    path = write("x.csv", table(f"{name},x,y,z", values))
    assert f"--id-column {name} or --id-column none" in refusal("info", path)
    assert read_all(path, "--id-column", name) == read_all(path, "--dim", 3) == (values, None, ROWS)


@pytest.mark.parametrize(
    "content",
    [
        "item_no,x,y\n17,1,2\n4,3,4\n",
        "x,y,Part Number\n1,2,17\n3,4,4\n",
        "movie,title,x,y\n17,Up,0.5,2\n4,Heat,3,4\n",
        "".join(f"{n * 37 % 101},0.5,{n}.25\n" for n in range(20)),
    ],
)
def test_other_columns_that_may_hold_ids(content):
    assert "may hold ids" in refusal("info", write("x.csv", content))


@pytest.mark.parametrize(
    "content", ["age,x\n30,0.5\n41,1\n30,2\n", "x,y\n7,0.5\n2,1\n9,2\n", "mono,y\n7,5\n2,1\n9,2\n"]
)
def test_whole_numbers_that_are_coordinates(content):
    rows = [list(map(float, line.split(","))) for line in content.split()[1:]]
    assert read_all(write("x.csv", content)) == (None, None, rows)


@pytest.mark.parametrize("codes", [["48213", "10077", "48213"], ["012", "007", "090"]])
@pytest.mark.parametrize("before", ["", "id", "name"])
def test_codes_under_any_name_are_no_coordinates(codes, before):
    keys = {"": [], "id": [IDS], "name": [WORDS]}[before]
    header = f"{before},artikel,x,y,z".lstrip(",")
    path = write("x.csv", table(header, *keys, codes))
    assert "('artikel')" in (message := refusal("info", path)) and "--columns" in message
    assert read_all(path, "--columns", "x:z")[2] == read_all(path, "--dim", 3)[2] == ROWS
    assert len(read_all(path, "--dim", 4)[2][0]) == 4


@pytest.mark.parametrize("line", ["{x},{n},0.5", "{x},0.5,{n}", "3,{n}000,7"])
def test_ids_in_any_column(line):
    lines = [line.format(x=n / 8, n=n * 37 % 101) for n in range(1, 41)]
    assert "may hold ids" in refusal("info", write("x.csv", "\n".join(["aa,bb,cc", *lines])))


def test_ids_that_mongodb_exports():
    hashes = [f"65f1c0de{n:016x}" for n in IDS]
    for kind, values, expected in (
        ("$numberLong", IDS, (IDS, None)),
        ("$numberInt", IDS, (IDS, None)),
        ("$oid", hashes, (None, hashes)),
    ):
        for path in each_form(_id=[{kind: str(value)} for value in values], v=ROWS):
            assert path == "x.csv" or read_all(path) == (*expected, ROWS)


def test_other_objects_do_not_give_way_to_row_numbers():
    path = next(each_form(id=[{"N": str(n)} for n in IDS], v=ROWS))
    assert "'id' holds objects" in refusal("info", path)
    assert read_all(path, "--id-column", "none") == (None, None, ROWS)
    assert read_all(path, "--renumber") == (None, None, ROWS)


def test_ids_that_a_spreadsheet_shortened():
    assert "all its digits" in refusal("info", write("x.csv", "id,x\n5,1\n1.23457E+11,2\n"))
    assert read_all(write("x.csv", "id,x\n1e+05,1\n"))[0] == [100_000]


def test_an_id_in_quotes_is_the_id_that_remove_takes():
    run("build", next(each_form(id=["2", "0", "1"], v=ROWS)), "-o", "a.gsi")
    run("remove", "a.gsi", 2)
    assert read_all("a.gsi") == ([0, 1], None, ROWS[1:])
