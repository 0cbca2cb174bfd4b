"""Every test here runs twice: against a folder in this process, and against a server."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor

import gsearch
import numpy as np
import pytest
from support import ROOT, contents, exact_values, filled, ids_of

SHOP = {
    "apple": {"colour": "red", "price": 3, "tags": ["fruit", "sale"], "maker": {"land": "SE"}},
    "brick": {"colour": "red", "price": 12.5, "tags": ["sale"]},
    "cloud": {"colour": "white", "price": None},
    "daisy": {"colour": "white", "price": 1, "maker": {"land": "NL"}},
    "empty": {},
}


@pytest.fixture
def shop(db):
    """Row i is [i, 0], so its distance from the origin is i squared."""
    made = db.create("shop", dim=2)
    made.upsert([[i, 0] for i in range(len(SHOP))], list(SHOP), list(SHOP.values()))
    return made


def nearest(collection, **options):
    return ids_of(collection.search([0, 0], **options))[0]


def test_the_manuals_program_runs(target, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["tour.py", target])
    page = (ROOT / "docs/collections.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out == re.search(r"```text\n(.*?)```", page, re.DOTALL)[1]


def test_the_readmes_programs_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    variables = {}
    exec("\n".join(blocks), variables)
    assert [hit.id for hit in variables["hits"]] == ["b.md#0"]


def test_a_folder_opens_with_more_collections_than_a_default_server_takes(tmp_path):
    with gsearch.connect(tmp_path) as db:
        for number in range(257):
            db.create(f"tenant{number}", dim=2)
    with gsearch.connect(tmp_path) as db:
        assert len(db.names()) == 257


def test_collections_are_made_listed_and_dropped(db):
    made = db.create("b", 3, "ivf", "cosine", "f16", transform="normalize")
    db.create("a-1_.x", dim=1)
    assert (db.names(), "b" in db, "c" in db) == (["a-1_.x", "b"], True, False)
    info = db["b"].info()
    assert (info.name, info.dim, info.kind, info.metric) == ("b", 3, "ivf", "cosine")
    assert (info.storage, info.transform, info.rows, info.id_type) == ("f16", "normalize", 0, None)
    db.drop("b")
    assert db.names() == ["a-1_.x"]
    for call in (lambda: db["b"], lambda: db.drop("b"), made.count):
        with pytest.raises(gsearch.NotFoundError, match="b"):
            call()


def test_exist_ok_takes_only_a_collection_whose_vectors_mean_the_same(db, shop):
    with pytest.raises(gsearch.ExistsError, match="exist_ok"):
        db.create("shop", dim=2)
    assert len(db.create("shop", dim=2, metric="l2", kind="ivf", exist_ok=True)) == 5
    for option in ({"dim": 3}, {"metric": "cosine"}, {"transform": "normalize"}):
        with pytest.raises(gsearch.ExistsError, match=f"exists with {next(iter(option))}"):
            db.create("shop", **{"dim": 2, **option}, exist_ok=True)


@pytest.mark.parametrize("name", ["", "..", "a/b", "shop/backup", "a?b", "é", "a\n", "x" * 129, 7])
def test_a_bad_name_reaches_no_path_or_route(db, shop, name):
    for call in (db.__getitem__, db.drop, lambda name: db.create(name, 2)):
        with pytest.raises(gsearch.ArgumentError, match="name"):
            call(name)
    assert db.names() == ["shop"]


def test_a_metric_with_constants(db):
    weights = np.float32([0.1, 10])
    weighted = db.create("w", 2, metric="sum(w * abs(q - x))", constants={"w": weights})
    assert weighted.upsert([[1, 0], [0, 1]]) == [0, 1]
    assert [hit.distance for hit in weighted.search([0, 0])[0]] == weights.tolist()


def test_hits_have_the_bits_of_an_index(db, rows, queries):
    collection = db.create("rows", 12, metric="cosine")
    assert collection.upsert(rows) == list(range(600))
    distances, ids = filled(rows, metric="cosine").search(queries, 7)
    results = collection.search(queries, 7, with_vectors=True)
    assert ids_of(results) == ids.tolist()
    assert [[hit.distance for hit in hits] for hits in results] == distances.tolist()
    np.testing.assert_array_equal(results[3][2].vector, rows[ids[3, 2]], strict=True)
    assert (results[0][0].metadata, collection.info().id_type) == ({}, "integer")


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({}, "abcde"),
        ({"colour": "red", "price": {"$lt": 10}}, "a"),
        ({"price": {"$gte": 3, "$lte": 12.5}}, "ab"),
        ({"price": None}, "c"),
        ({"colour": {"$ne": "red"}}, "cde"),
        ({"colour": {"$in": {"white", "blue"}}}, "cd"),
        ({"price": {"$nin": np.array([1, 3])}}, "bce"),
        ({"price": {"$exists": False}}, "e"),
        ({"tags": "sale"}, "ab"),
        ({"tags": {"$all": ["sale", "fruit"]}}, "a"),
        ({"colour": {"$prefix": "wh"}}, "cd"),
        ({"maker.land": "NL"}, "d"),
        ({"$or": [{"price": 1}, {"$not": {"colour": {"$exists": True}}}]}, "de"),
        ({"colour": "green"}, ""),
    ],
)
def test_a_filter_chooses_the_same_rows_in_every_call(shop, where, expected):
    chosen = [name for name in SHOP if name[0] in expected]
    assert nearest(shop, where=where) == chosen
    assert [row.id for row in shop.scroll(where)] == chosen
    assert shop.count(where) == shop.update(where=where, set={"seen": True}) == len(chosen)
    assert nearest(shop, where={"seen": True}) == chosen
    assert shop.remove(where=where) == len(chosen)
    assert nearest(shop) == [name for name in SHOP if name not in chosen]


def test_search_options(shop):
    assert nearest(shop, k=2, offset=1) == ["brick", "cloud"]
    assert nearest(shop, offset=9) == []
    assert nearest(shop, group_by="colour") == ["apple", "cloud", "empty"]
    assert nearest(shop, allow=["daisy", "apple", "brick", "nobody"], deny="apple") == [
        "brick",
        "daisy",
    ]
    assert nearest(shop, allow=[]) == []
    assert nearest(shop, radius=4, k=None) == ["apple", "brick", "cloud"]
    assert nearest(shop, radius=0) == ["apple"]
    assert shop.search([0, 0], 1, with_metadata=False) == [
        [gsearch.Hit("apple", {}, None, None, 0)]
    ]
    assert ids_of(shop.search(like=["cloud", "apple"], k=2)) == [
        ["brick", "daisy"],
        ["brick", "cloud"],
    ]
    each = [{"colour": "white"}, None, {"price": 12.5}]
    assert ids_of(shop.search(np.zeros((3, 2)), 1, each)) == [["cloud"], ["apple"], ["brick"]]
    assert shop.measure_recall([0, 0], 2, {"colour": "red"}) == 1
    with pytest.raises(gsearch.NotFoundError, match="nobody"):
        shop.search(like="nobody")


def test_get_gives_rows_in_the_order_asked(shop):
    daisy, nobody, apple, again = shop.get(["daisy", "nobody", "apple", "daisy"])
    assert daisy == again == gsearch.Row("daisy", SHOP["daisy"], np.float32([3, 0]), None)
    assert (nobody, apple.metadata, apple.vector.dtype) == (None, SHOP["apple"], np.float32)
    assert shop.get("apple", with_vectors=False)[0].vector is None
    assert ("apple" in shop, "nobody" in shop, shop.info().id_type) == (True, False, "string")


def test_an_upsert_keeps_metadata_unless_it_gives_some(shop):
    shop.upsert([9, 9], "apple")
    shop.upsert([[1, 1], [2, 2], [3, 3]], ["brick", "cloud", "daisy"], [None, {}, {"new": 1}])
    assert contents(shop) == {
        "apple": ([9, 9], SHOP["apple"]),
        "brick": ([1, 1], SHOP["brick"]),
        "cloud": ([2, 2], {}),
        "daisy": ([3, 3], {"new": 1}),
        "empty": ([4, 0], {}),
    }


def test_update_changes_only_the_fields_that_it_names(shop):
    assert shop.update(["brick", "empty", "nobody"], set={"price": 2}, unset=["tags"]) == 2
    assert shop.update(["brick", "daisy"], {"colour": "white"}, unset="maker") == 1
    assert [(row.vector[0], row.metadata) for row in shop.get(["brick", "daisy", "empty"])] == [
        (1, {"colour": "red", "price": 2}),
        (3, {"colour": "white", "price": 1}),
        (4, {"price": 2}),
    ]


def test_update_takes_the_dotted_names_that_a_filter_does(db):
    docs, public = db.create("docs", 1), {"acl.public": True}
    rows = [{"acl": {"public": True, "owner": "x"}}, public, {"acl": [{"public": True}, {}]}]
    docs.upsert(np.zeros((5, 1)), None, [*rows, {"acl": {}}, {"acl": 3}])
    assert docs.count(public) == 3
    docs.update(where={}, set={"acl.public": False})
    assert (docs.count(public), docs.count({"acl.public": False})) == (0, 5)
    assert [row.metadata for row in docs.scroll()] == [
        {"acl": {"public": False, "owner": "x"}},
        {"acl.public": False},
        {"acl": [{"public": False}, {}]},
        {"acl": {"public": False}},
        {"acl": 3, "acl.public": False},
    ]
    docs.update(where={}, unset="acl.public")
    left = [{"acl": {"owner": "x"}}, {}, {"acl": [{}, {}]}, {"acl": {}}, {"acl": 3}]
    assert [row.metadata for row in docs.scroll()] == left
    docs.update(where={}, set={"acl": {}, "acl.n": 1})
    assert [row.metadata for row in docs.scroll()] == [{"acl": {}, "acl.n": 1}] * 5


def test_a_negative_id_is_an_unknown_one(db):
    docs = db.create("docs", 1)
    docs.upsert([[0], [1], [2]])
    assert [row and row.id for row in docs.get([-1, 2, -1, 0])] == [None, 2, None, 0]
    assert ids_of(docs.search([0], allow=[-1, 1, 2], deny=[2, -1])) == [[1]]
    assert (docs.update([-1], set={"a": 1}), docs.remove([-1, 1]), -1 in docs) == (0, 1, False)


def test_replacing_swaps_a_documents_rows(shop):
    red = {"colour": "red"}
    shop.upsert([[7, 0], [8, 0]], ["brick", "fire"], [red, red], replacing=red)
    assert nearest(shop) == ["cloud", "daisy", "empty", "brick", "fire"]
    assert shop.upsert([], [], [], replacing=red) == []  # The document has become empty.
    assert nearest(shop) == ["cloud", "daisy", "empty"]


def test_no_ids_choose_no_rows(shop):
    for none in ([], np.array([], np.int64), np.array([], str), iter(())):
        assert shop.remove(none, where={}) == 0
    assert shop.update([], {}, set={"a": 1}) == 0
    assert shop.get([]) == shop.search([]) == shop.search(like=[]) == shop.upsert([]) == []
    assert {name: metadata for name, (_, metadata) in contents(shop).items()} == SHOP


def test_a_mask_of_integers_removes_nothing(db):
    numbered = db.create("n", 1)
    numbered.upsert([[0], [1], [2], [3]])
    with pytest.raises(gsearch.ArgumentError, match="could be a mask"):
        numbered.remove(np.array([0, 0, 1, 1]))
    assert len(numbered) == 4


def test_a_scroll_meets_each_lasting_row_once_while_rows_change(db):
    many = db.create("many", 1)
    many.upsert(np.zeros((2500, 1)), [f"r{i}" for i in range(2500)], {"n": range(2500)})
    seen = []
    for row in many.scroll({"n": {"$gte": 100}}, with_vectors=False):
        seen.append(row.id)
        if len(seen) == 10:
            many.remove(where={"n": {"$lt": 500}})
            many.upsert([[1], [1]], ["r600", "r2000"])
    assert seen == [f"r{i}" for i in range(100, 2500)]


@pytest.mark.parametrize("effort", [{}, {"nprobe": 1}, {"recall": 0.5}])
def test_pages_of_an_ivf_search_never_repeat_a_hit(db, rng, effort):
    rows = rng.normal(size=(3000, 16))
    lists = db.create("lists", 16, kind="ivf", lists=32)
    lists.upsert(rows)
    lists.train()
    pages = [ids_of(lists.search(rows[:40] + 1, 10, offset=10 * n, **effort)) for n in range(4)]
    assert {len({i for page in query for i in page}) for query in zip(*pages, strict=True)} == {40}


def test_rebuild_keeps_ids_metadata_and_the_fitted_transform(db, rows, queries):
    rebuilt = db.create("r", 12, transform="center,pca:6")
    rebuilt.upsert(rows, [f"r{i}" for i in range(600)], {"n": np.arange(600)})
    before = rebuilt.search(queries, where={"n": {"$lt": 300}})
    rebuilt.rebuild(kind="ivf", lists=4)
    rebuilt.train()
    rebuilt.calibrate(np.tile(queries, (10, 1)))
    assert (rebuilt.info().kind, rebuilt.info().lists) == ("ivf", 4)
    assert rebuilt.search(queries, where={"n": {"$lt": 300}}, recall=1) == before
    stored = rebuilt.get("r5")[0].vector
    rebuilt.rebuild(kind="flat", storage="f16")
    assert rebuilt.get("r5") == [gsearch.Row("r5", {"n": 5}, stored.astype(np.float16), None)]


def test_a_backup_opens_in_a_folder_and_on_a_server(db, shop, url, tmp_path):
    shop.backup(tmp_path / "shop.backup")
    for other in (tmp_path / "other", url):
        with gsearch.connect(other) as elsewhere:
            copy = elsewhere.restore("copy", tmp_path / "shop.backup")
            assert contents(copy) == contents(shop)
            assert nearest(copy, where={"tags": "sale"}) == ["apple", "brick"]
            elsewhere.drop("copy")
    shop.remove("apple")
    with pytest.raises(gsearch.ExistsError, match="replace"):
        db.restore("shop", tmp_path / "shop.backup")
    (tmp_path / "cut").write_bytes((tmp_path / "shop.backup").read_bytes()[:-20])
    with pytest.raises(gsearch.FormatError):
        db.restore("shop", tmp_path / "cut", replace=True)
    with pytest.raises(FileNotFoundError, match="absent"):
        db.restore("shop", tmp_path / "absent", replace=True)
    assert len(shop) == 4
    assert len(db.restore("shop", tmp_path / "shop.backup", replace=True)) == len(shop) == 5


def test_a_failed_backup_leaves_the_old_file_and_no_other(db, shop, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/backup").write_text("old")
    db.drop("shop")
    with pytest.raises(gsearch.NotFoundError):
        shop.backup(tmp_path / "out/backup")
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["old"]


def test_a_backup_never_replaces_a_file_of_the_data_folder(tmp_path):
    with gsearch.connect(tmp_path) as db:
        docs = db.create("docs", 2)
        docs.upsert([[1, 2]], ["a"])
        entries = ("format", "owner", "names", "names/new", "indexes/9.discard")
        for own in (*(tmp_path / entry for entry in entries), *tmp_path.glob("indexes/*/*")):
            with pytest.raises(gsearch.ArgumentError, match="belongs to the data folder"):
                docs.backup(own)
        docs.backup(tmp_path / "names.backup")
    with gsearch.connect(tmp_path) as db:
        assert len(db["docs"]) == len(db.restore("copy", tmp_path / "names.backup")) == 1


def test_a_backup_from_an_earlier_release_opens(db):
    old = db.restore("old", ROOT / "tests/server/data-v2/shop.backup")
    row = old.get(3)[0]
    assert (len(old), row.vector.tolist(), row.label) == (20, [3, 0], "row 3")
    assert ids_of(old.search([0, 0], where=row.metadata)) == [[3]]


def test_threads_share_a_connection(db, rng):
    rows = rng.normal(size=(40, 4)).astype(np.float32)
    shared = db.create("shared", 4)

    def write_and_find(i):
        shared.upsert(rows[i], f"r{i}", {"n": i})
        return shared.search(rows[0], where={"n": i})[0][0].distance

    with ThreadPoolExecutor(4) as pool:
        distances = list(pool.map(write_and_find, range(40)))
    np.testing.assert_allclose(distances, exact_values(rows[:1], rows)[0], rtol=1e-5)


def test_a_closed_database_says_so(db, shop):
    db.close()
    for call in (db.names, shop.count, lambda: shop.upsert([0, 0], "a")):
        with pytest.raises(gsearch.Error, match="closed"):
            call()


# ---- Text ----

ODD = [
    *("it's", '"quoted"', "back\\slash", "a/b", "../up", "a?b=c&d#e", "100%", "%00", "a_b", "*"),
    *("'); DROP TABLE rows; --", "?1", '{"a": 1}', "[0]", "null", "true", "7", "007", "1e3", "-1"),
    *(" ", " a", "a ", "a", "A", "tab\t", "line\r\n", "\x7f", "\ufeffa", "\u2028", "\U0010ffff"),
    *("\u00e9", "e\u0301", "日本語", "שלום", "🙂"),
]
WITH_NUL = ["\0", "a\0", "a\0b", "a\0c"]


def test_odd_ids_and_values_stay_text(db, tmp_path):
    texts = [*ODD, *WITH_NUL, "x" * 1023 + "1", "x" * 1023 + "2"]
    odd = db.create("odd", 1)
    assert odd.upsert(np.arange(len(texts))[:, None], texts, {"text": texts}) == texts
    odd.backup(tmp_path / "backup")
    for collection in (odd, db.restore("copy", tmp_path / "backup")):
        assert contents(collection) == {t: ([i], {"text": t}) for i, t in enumerate(texts)}
        assert [row.id for row in collection.get(texts)] == texts
        assert ids_of(collection.search([0], 99, group_by="text")) == [texts]
        equal = [{"text": text} for text in texts]
        assert ids_of(collection.search(np.zeros((len(texts), 1)), 9, equal)) == [
            [t] for t in texts
        ]
    for text in texts:
        begin = [other for other in texts if other.startswith(text)]
        assert [row.id for row in odd.scroll({"text": {"$prefix": text}})] == begin
        assert odd.count({"text": {"$gt": text}}) == sum(other > text for other in texts)
    assert odd.remove(["a\0", "7"]) == 2
    assert list(contents(odd)) == [text for text in texts if text not in ("a\0", "7")]


def test_odd_field_names_stay_text(db):
    names = [name for name in ODD + WITH_NUL if "." not in name]
    odd = db.create("odd", 1)
    odd.upsert(np.zeros((len(names), 1)), names, [{name: 1} for name in names])
    for name in names:
        assert [(row.id, row.metadata) for row in odd.scroll({name: 1})] == [(name, {name: 1})]
        assert odd.update(where={name: {"$exists": True}}, set={name + "!": 2}, unset=name) == 1
        assert odd.get(name)[0].metadata == {name + "!": 2}


def test_names_with_nul_are_told_from_their_likenesses(db, tmp_path):
    names = ["\0", "\1", "\x010", "\x011", "\0\1", "\\u0000", "\\\0", "À\x80", "\0" * 128]
    fields = {name: name for name in names} | {"in": [{"\0": {"\1\0": 7}}]}
    odd = db.create("odd", 1)
    odd.upsert([[0], [1], [2]], names[:3], [fields, {"\0": "\0"}, {"\1": "\0"}])
    odd.backup(tmp_path / "backup")
    for rows in (odd, db.restore("copy", tmp_path / "backup")):
        assert list(rows.get("\0")[0].metadata.items()) == list(fields.items())
        assert [rows.count({name: name}) for name in names] == [2] + [1] * (len(names) - 1)
        assert rows.count({"in.\0.\1\0": 7}) == 1
        assert ids_of(rows.search([0], group_by="\0")) == [[names[0], names[2]]]


def test_braces_in_a_long_batch_do_not_shift_its_rows(db):
    fields = [{"n": n, "text": "},\n"} if n % 7 else {} for n in range(1000)]
    fields[300], fields[600] = {"text": '},{"n":1'}, {"list": [{}, {"a": 1}]}
    braces = db.create("braces", 1)
    braces.upsert(np.zeros((1000, 1)), metadata=fields)
    assert [row.metadata for row in braces.scroll()] == fields


def test_numbers_keep_their_type_and_every_digit(db):
    fields = {"big": 2**63 - 1, "low": -(2**63), "whole": 1.0, "tenth": 0.1, "tiny": 5e-324}
    fields |= {"yes": True, "none": None, "nested": {"list": [1, "1", [], {}]}}
    exact = db.create("exact", 1)
    assert exact.upsert([0], 2**63 - 1, fields) == [2**63 - 1]
    (row,) = exact.scroll()
    assert (row.id, repr(row.metadata)) == (2**63 - 1, repr(fields))
    assert (exact.count({"big": 2**63 - 1}), exact.count({"big": 2**63 - 2})) == (1, 0)


# ---- Refusals ----


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def second_row(vector=(1, 1), id="new", metadata=None):
    """An upsert whose first row is good, and which would also remove every other."""
    return lambda c: c.upsert([(9, 9), vector], ["apple", id], [{"a": 1}, metadata], replacing={})


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (second_row(vector=(np.nan, 0)), gsearch.ArgumentError, "row 1"),
        (second_row(id="apple"), gsearch.DuplicateIdError, "apple"),
        (second_row(id=""), gsearch.ArgumentError, "ids: row 1"),
        (second_row(id="é" * 513), ValueError, "ids: row 1.*1024"),
        (second_row(id=7), TypeError, "ids: row 1: got int among strings"),
        (second_row(id=None), TypeError, "ids: row 1: got an empty cell"),
        (second_row(id="\ud800"), gsearch.ArgumentError, "ids: row 1.*surrogate"),
        (second_row(metadata="text"), TypeError, "metadata: row 1"),
        (second_row(metadata={"a": np.nan}), gsearch.ArgumentError, "row 1: field 'a'.*NaN"),
        (second_row(metadata={"a": b"x"}), TypeError, "row 1: field 'a'.*bytes"),
        (second_row(metadata={"a": "\udc00"}), gsearch.ArgumentError, "row 1.*surrogate"),
        (second_row(metadata={"a": np.datetime64("20000-01-01")}), ValueError, "row 1.*9999"),
        (second_row(metadata={1: "a"}), TypeError, "row 1.*for a name"),
        (second_row(metadata={"a": [{None: 1}]}), TypeError, "row 1.*for a name"),
        (second_row(metadata={"a": 2**63}), ValueError, "row 1"),
        (second_row(metadata={"\0" * 129: 1}), ValueError, "row 1"),
        (second_row(metadata={"a" * 257: 1}), ValueError, "row 1.*256"),
        (second_row(metadata={"a": "x" * 65536}), ValueError, "row 1.*65536"),
        (second_row(metadata=nested(17)), ValueError, "row 1.*16"),
        (lambda c: c.upsert([[1, 1]], [7]), gsearch.ArgumentError, "string"),
        (lambda c: c.upsert([[1, 1]]), gsearch.ArgumentError, "string"),
        (lambda c: c.upsert([[1, 1, 1]], ["a"]), gsearch.ArgumentError, "3"),
        (lambda c: c.upsert([[1, 1]], ["a", "b"]), gsearch.ArgumentError, "ids: got 2 for 1"),
        (lambda c: c.upsert([[1, 1]], {"a"}), TypeError, "no order"),
        (lambda c: c.upsert([[1, 1]], ["a"], [{}, {}]), gsearch.ArgumentError, "2 items for 1"),
        (lambda c: c.upsert([[1, 1]], ["a"], {"doc": "x"}), TypeError, "expected a column"),
        (lambda c: c.upsert([[1, 1]], ["a"], {"n": [1, 2]}), ValueError, "2 values for 1"),
        (lambda c: c.upsert([1, 1], "a", replacing={"$no": 1}), gsearch.ArgumentError, r"\$no"),
        (lambda c: c.remove(), gsearch.ArgumentError, "ids or where"),
        (lambda c: c.remove({"apple": 1}), TypeError, "where="),
        (lambda c: c.remove([b"apple"]), TypeError, "bytes, expected a string or an integer"),
        (lambda c: c.remove([0]), gsearch.ArgumentError, "string"),
        (lambda c: c.remove(where="colour = 'red'"), TypeError, "where"),
        (lambda c: c.remove(where={"a": {"$like": 1}}), gsearch.ArgumentError, r"\$like"),
        (lambda c: c.remove(where={"a": {"$nin": list(range(10001))}}), ValueError, "10000"),
        (lambda c: c.update(where={}), gsearch.ArgumentError, "set"),
        (lambda c: c.update(where={}, set={"a": "x" * 65500}), ValueError, "65536"),
        (lambda c: c.scroll({"a": {"$prefix": 1}}), gsearch.ArgumentError, r"\$prefix"),
        (lambda c: c.search(), gsearch.ArgumentError, "like"),
        (lambda c: c.search([0, 0], k=0), gsearch.ArgumentError, "k"),
        (lambda c: c.search([0, 0], offset=-1), gsearch.ArgumentError, "offset"),
        (lambda c: c.search([0, 0], where=[{}, {}]), gsearch.ArgumentError, "2 filters for 1"),
        (lambda c: c.rebuild(kind="graph"), gsearch.ArgumentError, "graph"),
    ],
)
def test_a_failed_call_names_the_cause_and_changes_nothing(shop, call, kind, words):
    before = contents(shop)
    with pytest.raises(kind, match=words) as caught:
        call(shop)
    assert isinstance(caught.value, gsearch.Error)
    assert "row 1" not in words or caught.value.row == 1
    assert contents(shop) == before


def test_a_failed_first_upsert_does_not_settle_the_type_of_ids(db):
    fresh = db.create("fresh", 1)
    with pytest.raises(gsearch.ArgumentError):
        fresh.upsert([np.inf], "a")
    assert fresh.upsert([1], 4) == [4]
