"""Vectors, ids and metadata as data frames hold them. Each test runs on a folder and a server."""

import datetime
import operator
import uuid
from decimal import Decimal

import gsearch
import numpy as np
import pytest
from support import contents, ids_of, need

TABLE = {"page": [1, None, 3], "score": [0.1, 2.5, None], "title": ["a", None, "c"]}
TABLE_ROWS = [{"page": 1, "score": 0.1, "title": "a"}, {"score": 2.5}, {"page": 3, "title": "c"}]


@pytest.mark.parametrize("form", ["dict", "pandas", "nullable", "arrow-backed", "table", "batch"])
@pytest.mark.parametrize("ids", [["x", "y", "z"], [5, 2**62 + 1, 7]])
def test_columns_give_what_lists_do(db, form, ids):
    pandas, arrow = need("pandas"), need("pyarrow")
    vectors = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]
    table = arrow.table(
        {
            **TABLE,
            "score": arrow.array(TABLE["score"], arrow.float32()),
            "id": ids,
            "vector": arrow.array(vectors, arrow.list_(arrow.float32(), 2)),
        }
    )
    given = {
        "dict": lambda: {**TABLE, "id": np.array(ids), "vector": np.array(vectors)},
        "pandas": lambda: table.to_pandas().set_axis([9, 8, 7]),
        "nullable": lambda: table.to_pandas().astype({"page": "Int64", "score": "Float32"}),
        "arrow-backed": lambda: table.to_pandas(types_mapper=pandas.ArrowDtype),
        "table": lambda: arrow.concat_tables([table[:1], table[1:]]),
        "batch": lambda: table.to_batches()[0],
    }[form]()
    if form == "dict":
        metadata = TABLE
    else:
        metadata = given.select(list(TABLE)) if form in ("table", "batch") else given[list(TABLE)]
    loaded = db.create("loaded", 2)
    assert loaded.upsert(given["vector"], given["id"], metadata) == ids
    assert contents(loaded) == dict(zip(ids, zip(vectors, TABLE_ROWS, strict=True), strict=True))
    assert ids_of(loaded.search(given["vector"], 1)) == [[one] for one in ids]
    assert loaded.count({"score": 0.1}) == loaded.count({"score": np.float32(0.1)}) == 1
    assert loaded.remove(given["id"]) == 3


def test_dates_and_other_common_values_become_json(db):
    pandas = need("pandas")
    noon = datetime.datetime(2024, 5, 6, 12)
    east = noon.replace(tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
    values = [noon, np.datetime64(noon, "ns"), east, noon.date(), Decimal("9.99"), uuid.UUID(int=1)]
    values += [np.bool_(True), np.uint8(3), np.float32([0.1, 2]), (1, 2)]
    typed = db.create("typed", 1)
    typed.upsert([0], 0, {"values": values})
    assert typed.get(0)[0].metadata["values"] == [
        *("2024-05-06T12:00:00", "2024-05-06T12:00:00", "2024-05-06T10:00:00+00:00", "2024-05-06"),
        *(9.99, "00000000-0000-0000-0000-000000000001", True, 3, [0.1, 2], [1, 2]),
    ]
    frame = pandas.DataFrame({"at": [noon, None], "kind": pandas.Categorical(["a", None])})
    typed.upsert([[1], [2]], [1, 2], frame)
    typed.upsert([[3]], [3], np.array([(noon, "a")], [("at", "M8[ns]"), ("kind", "U1")]))
    stored = {"at": "2024-05-06T12:00:00", "kind": "a"}
    assert [row.metadata for row in typed.get([1, 2, 3])] == [stored, {}, stored]
    assert typed.count({"at": {"$gt": noon - datetime.timedelta(seconds=1)}}) == 2


def test_a_date_in_a_filter_is_compared_as_an_instant(db):
    pandas = need("pandas")
    steps = ["-1D", "-1ns", "0s", "1ns", "1us", "10h", "1D"]
    instants = [pandas.Timestamp("2024-01-31") + pandas.Timedelta(step) for step in steps]
    forms = [(at, at) for at in instants] + [(at, at.to_datetime64()) for at in instants]
    forms += [(at, at.tz_localize("UTC").tz_convert("-05:00")) for at in instants]
    forms += [(at, at.date()) for at in instants if at == at.normalize()]
    dated = db.create("dated", 1)
    dated.upsert(np.zeros((len(forms), 1)), None, [{"at": value} for _, value in forms])
    comparisons = {name: getattr(operator, name[1:]) for name in ("$eq", "$ne", "$lt", "$gt")}
    comparisons |= {"$lte": operator.le, "$gte": operator.ge}
    for bound, value in forms:
        tests = [({name: value}, holds) for name, holds in comparisons.items()]
        tests += [(value, operator.eq), ({"$in": np.array([value])}, operator.eq)]
        tests += [({"$all": [value], "$gte": value}, operator.eq)]
        tests += [({"$not": {"$lte": value}}, operator.gt)]
        filters = [{"$or": [{"at": test}]} for test, _ in tests]
        assert ids_of(dated.search(np.zeros((len(tests), 1)), 99, filters)) == [
            [row for row, (at, _) in enumerate(forms) if holds(at, bound)] for _, holds in tests
        ], value
    assert dated.count({"at": "2024-01-31"}) == 1  # A string is only ever text.
    assert dated.remove(where={"at": datetime.date(2024, 1, 31)}) == 4


@pytest.mark.parametrize("in_pandas", [False, True])
def test_nested_arrow_columns_keep_their_values(db, in_pandas):
    pandas, arrow = need("pandas"), need("pyarrow")
    short = arrow.float32()
    types = {"list": arrow.list_(short), "struct": arrow.struct({"a": short})}
    types["map"] = arrow.map_(arrow.string(), short)
    fields = {"list": [0.1, None], "struct": {"a": 0.1}, "map": {"a": 0.1}}
    table = arrow.table({key: arrow.array([fields[key], None], types[key]) for key in types})
    table = table.append_column("coded", arrow.array([0.1, None], short).dictionary_encode())
    if in_pandas:
        table = table.to_pandas(types_mapper=pandas.ArrowDtype)
        table["coded"] = pandas.Categorical(np.float32([0.1, np.nan]))
    loaded = db.create("loaded", 1)
    loaded.upsert([[0], [1]], None, table)
    assert [row.metadata for row in loaded.scroll()] == [fields | {"coded": 0.1}, {}]


def test_a_polars_frame_gives_what_lists_do(db):
    polars = need("polars")
    frame = polars.DataFrame(TABLE, schema_overrides={"score": polars.Float32})
    loaded = db.create("loaded", 1)
    loaded.upsert(polars.Series([[0], [1], [2]]), polars.Series(["x", "y", "z"]), frame)
    assert [row.metadata for row in loaded.get(["x", "y", "z"])] == TABLE_ROWS


def test_other_common_forms_of_ids_and_lists(db):
    docs, one = db.create("docs", 1), uuid.UUID(int=1)
    assert docs.upsert([[0]], [one], [{"n": 3, "wide": Decimal(2**60 + 1)}]) == [str(one)]
    assert docs.get(one)[0].metadata["wide"] == 2**60 + 1
    for values in (range(5), {3: 0}.keys(), {0: 3}.values()):
        assert docs.count({"n": {"$in": values}}) == 1


def test_an_empty_cell_among_vectors_or_ids_is_named(db):
    pandas, arrow = need("pandas"), need("pyarrow")
    docs = db.create("docs", 2)
    for column in (list, pandas.Series, arrow.array):
        with pytest.raises(gsearch.ArgumentError, match="vectors: row 1: got no vector"):
            docs.upsert(column([[1.0, 2.0], None, [3.0, 4.0]]))
        with pytest.raises(gsearch.ArgumentError, match="row 0: got 1 values, expected 2"):
            docs.upsert(column([[1.0], [1.0, 2.0], [3.0, 4.0]]))
    for column in (list, pandas.Series, pandas.array, arrow.array):
        with pytest.raises(gsearch.ArgumentTypeError, match="ids: row 1: got an empty cell"):
            docs.upsert(np.ones((3, 2)), column([5, None, 7]))
