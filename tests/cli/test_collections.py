"""add, search, remove, info and backup on a data folder, and on a backup."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from program import info, nearest, normal, refusal, run, save, write

pytestmark = pytest.mark.skipif(
    os.environ.get("GSEARCH_COLLECTIONS") == "0", reason="this build has no SQLite"
)

DOCS = ("--data", "data", "docs")
FIRST_RELEASE_BACKUP = Path(__file__).parents[1] / "server/data-v1/shop.backup"
TABLE = """id,doc,page,zip,embedding
a.md#0,a.md,1,01234,"[0, 0]"
a.md#1,a.md,2,75001,"[1, 0]"
b.md#0,b.md,1,10115,"[2, 0]"
"""


def lines(*words, **options):
    output = run("search", *words, **options).stdout.decode()
    return [line.split("\t") for line in output.split("\n")[:-1]]


def found(*words):
    return [line[2] for line in lines(*words)]


def stored(*words):
    hits = lines(*words, "origin.npy", "-k", 1000, "--with-metadata")
    return {line[2]: json.loads(line[4]) for line in hits}


def records(name, *rows):
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def docs():
    save("origin.npy", np.float32([[0, 0]]))
    added = run("add", *DOCS, write("docs.csv", TABLE), "--metric", "l2")
    assert added.stdout == b"added 3; the collection has 3 rows\n"


def test_a_table_gives_string_ids_and_metadata(docs):
    assert stored(*DOCS) == {
        "a.md#0": {"doc": "a.md", "page": 1, "zip": "01234"},
        "a.md#1": {"doc": "a.md", "page": 2, "zip": "75001"},
        "b.md#0": {"doc": "b.md", "page": 1, "zip": "10115"},
    }
    assert lines(*DOCS, "origin.npy", "--where", '{"page": 1}') == [
        ["0", "1", "a.md#0", "0"],
        ["0", "2", "b.md#0", "4"],
    ]
    assert found(*DOCS, "origin.npy", "--group-by", "doc") == ["a.md#0", "b.md#0"]
    assert found(*DOCS, "origin.npy", "--radius", 1) == ["a.md#0", "a.md#1"]
    filters = ("--allow", "a.md#1,b.md#0", "--deny", write("deny.txt", "b.md#0\r\n"))
    assert found(*DOCS, "origin.npy", *filters) == ["a.md#1"]
    assert info(*DOCS).items() >= {"rows": 3, "dim": 2, "id_type": "string"}.items()
    assert info("--data", "data")["collections"] == ["docs"]


def test_a_known_id_needs_upsert(docs):
    more = records(
        "more.jsonl",
        {"id": "7", "vector": [5, 0], "tags": ["x"]},
        {"id": "a.md#0", "vector": [9, 0], "page": 8},
    )
    before = stored(*DOCS)
    assert 'row 1: the id "a.md#0"' in refusal("add", *DOCS, more)
    assert stored(*DOCS) == before
    run("add", *DOCS, more, "--upsert", "--metric", "l2")
    assert stored(*DOCS) == before | {"7": {"tags": ["x"]}, "a.md#0": {"page": 8}}


def test_text_columns_stay_text(docs):
    run("add", *DOCS, "docs.csv", "--upsert", "--text-columns", "page")
    assert stored(*DOCS)["a.md#1"]["page"] == "2"


def test_a_field_keeps_its_type_from_one_table_to_the_next(docs):
    header = "id,doc,page,zip,new,embedding\n"
    run("add", *DOCS, write("digits.csv", header + 'c,2024,NaN,75001,5,"[3, 0]"\n'))
    run("add", *DOCS, write("words.csv", header + 'd,NA,2,,6,"[4, 0]"\ne,true,iv,,,"[5, 0]"\n'))
    assert [stored(*DOCS)[name] for name in "cde"] == [
        {"doc": "2024", "zip": "75001", "new": 5},
        {"doc": "NA", "page": 2, "new": 6},
        {"doc": "true", "page": "iv"},
    ]
    assert found(*DOCS, "origin.npy", "--where", '{"zip": "75001"}') == ["a.md#1", "c"]


def test_a_missing_file_of_denied_ids_does_not_pass_for_an_id(docs):
    for option in ("--deny", "--allow"):
        assert "no file secret" in refusal("search", *DOCS, "origin.npy", option, "secret")
    assert found(*DOCS, "origin.npy", "--deny", "a.md#0") == ["a.md#1", "b.md#0"]
    assert len(found(*DOCS, "origin.npy", "--deny", "secret,")) == 3


def test_remove_by_id_by_filter_and_by_both(docs):
    done = run("remove", *DOCS, "a.md#0,a.md#1", "--where", '{"page": 2}')
    assert done.stdout == b"removed 1; the collection has 2 rows\n"
    run("remove", *DOCS, "--where", '{"doc": {"$prefix": "b."}}')
    assert list(stored(*DOCS)) == ["a.md#0"]
    assert "no file gone.csv" in run("remove", *DOCS, "gone.csv").errors
    run("remove", *DOCS, "-", stdin=b"a.md#0\n")
    assert info(*DOCS)["rows"] == 0


@pytest.mark.parametrize("name", ["{}", "row {}"])
def test_an_array_with_a_file_of_ids_finds_what_numpy_does(name):
    rows, queries = normal(300, 8), normal(7, 8, seed=1)
    ids = [name.format(5 * i + 5) for i in range(300)]
    options = ("--ids", write("ids.txt", "\n".join(ids)), "--kind", "ivf", "--lists", 4)
    run("add", *DOCS, save("rows.npy", rows), *options)
    id_type = "integer" if name == "{}" else "string"
    assert info(*DOCS).items() >= {"lists": 4, "trained": True, "id_type": id_type}.items()
    hits = lines(*DOCS, save("q.npy", queries), "-k", 3, "--recall", 1, "--batch", 2)
    assert [(int(hit[0]), hit[2]) for hit in hits] == [
        (q, ids[row]) for q, best in enumerate(nearest(rows, queries, 3)) for row in best
    ]


def test_ids_stay_one_cell_of_text():
    odd = {"a\tb\n": "a\\tb\\n", "=1+1": "'=1+1", "a\0b": "a\\x00b", 'é"/': 'é"/'}
    rows = [{"id": id, "vector": [i, 0], "text": id} for i, id in enumerate(odd)]
    run("add", *DOCS, records("odd.jsonl", *rows))
    save("origin.npy", np.float32([[0, 0]]))
    assert stored(*DOCS) == {printed: {"text": id} for id, printed in odd.items()}


def test_an_index_file_becomes_a_collection_with_its_transform():
    run("build", save("rows.npy", normal(50, 6)), "-o", "a.gsi", "--transform", "center,pca:3")
    run("add", *DOCS, "a.gsi")
    assert lines(*DOCS, "rows.npy") == lines("a.gsi", "rows.npy")
    assert "transform" in refusal("add", *DOCS, "a.gsi", "--upsert", status=2)


def test_a_backup_is_written_read_and_restored(docs):
    os.mkdir("tmp")
    env = {"TMPDIR": "tmp"}
    run("backup", *DOCS, "docs.backup")
    assert info("docs.backup", env=env).items() >= {"format": "backup", "rows": 3}.items()
    assert run("verify", "docs.backup", env=env).stdout == b"ok: 3 rows of dim 2\n"
    words = ("origin.npy", "--where", '{"page": 2}', "--with-metadata")
    assert lines("docs.backup", *words, env=env) == lines(*DOCS, *words) != []
    assert "needs a new name" in refusal("add", *DOCS, "docs.backup")
    run("add", "--data", "other", "copy", "docs.backup")
    assert stored("--data", "other", "copy") == stored(*DOCS)
    write("bad.backup", Path("docs.backup").read_bytes().replace(b"75001", b"75002"))
    assert "bad.backup: the backup is damaged" in refusal("verify", "bad.backup", env=env)
    assert os.listdir("tmp") == []


def test_a_backup_of_the_first_release_opens():
    run("add", *DOCS, FIRST_RELEASE_BACKUP)
    save("origin.npy", np.float32([[0, 0]]))
    with_metadata = {id: row for id, row in stored(*DOCS).items() if row}
    written = FIRST_RELEASE_BACKUP.read_bytes()
    rows = map(json.loads, written[written.index(b'{"id":') :].splitlines())
    assert with_metadata == {str(row["id"]): row["metadata"] for row in rows} != {}


def test_a_failed_command_names_the_cause_and_changes_nothing(docs):
    before = stored(*DOCS)
    new = ("--data", "data", "new")
    twice = records("twice.jsonl", *[{"id": "x", "vector": [1, 2]}] * 2)
    long = records("long.jsonl", {"id": "x", "vector": [1, 2], "text": "x" * 70_000})
    os.symlink("data/names/new", "link")
    for words, status, cause in [
        (("add", *new, twice), 1, "twice.jsonl"),
        (("add", *new, long), 1, "long.jsonl: metadata: row 0"),
        (("add", *DOCS, "origin.npy"), 2, "--ids"),
        (("add", *DOCS, "docs.csv", "--upsert", "--metric", "ip"), 2, "--metric"),
        (("add", *DOCS, "docs.csv", "--upsert", "--kind", "ivf"), 2, "--kind"),
        (("add", "--data", "data", "../x", "docs.csv"), 2, "name"),
        (("add", "a.gsi", "docs.csv", "--kind", "ivf"), 2, "--data"),
        (("remove", *DOCS), 2, "--where"),
        (("remove", *DOCS, "--where", "{doc: 1}"), 2, "where"),
        (("remove", "a.gsi", "--where", "{}"), 2, "--data"),
        (("remove", "a.gsi"), 2, "IDS"),
        (("search", *DOCS, "origin.npy", "--where", '{"a": {"$like": 1}}'), 2, "$like"),
        (("search", *DOCS, "origin.npy", "--kind", "ivf"), 2, "--kind"),
        (("search", "origin.npy", "origin.npy", "--where", "{}"), 2, "--data"),
        (("search", *new, "origin.npy"), 1, '"new"'),
        (("info", "--data", "absent", "docs"), 1, "absent"),
        (("backup", *DOCS, "-"), 2, "file"),
        (("backup", *DOCS, "data/format"), 2, "belongs to the data folder"),
        (("backup", *DOCS, "data/names/new"), 2, "belongs to the data folder"),
        (("backup", *DOCS, "link"), 2, "belongs to the data folder"),
    ]:
        assert cause in refusal(*words, status=status), words
    assert info("--data", "data")["collections"] == ["docs"]
    assert stored(*DOCS) == before
    assert not os.path.exists("absent")
