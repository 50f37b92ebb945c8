"""A table in memory is read exactly as its file is."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from dualvae_model.errors import UserError
from dualvae_training.reading import fingerprint, read_items, read_user_ids

CSV = """\
user_id,item_id,timestamp,rating
17,5,2024-01-31 15:00:00,4.5
,5,2024-01-31 16:00:00,4
4,9007199254740993,,1
17,7,2024-02-01 00:00:00.250,
"""
FRAME = pd.DataFrame(
    {
        "user_id": [17, np.nan, 4, 17],
        "item_id": [5, 5, 9007199254740993, 7],
        "timestamp": pd.to_datetime(
            ["2024-01-31 15:00", "2024-01-31 16:00", None, "2024-02-01 00:00:00.250"],
            format="ISO8601",
        ),
        "rating": [4.5, 4, 1, np.nan],
    }
)
IN_TOKYO = FRAME.timestamp.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
TEXT = ["17", None, "4", "17"]
FRAMES = {
    "floats with NaN": FRAME,
    "nullable integers": FRAME.astype({"user_id": "Int64"}),
    "strings": FRAME.assign(user_id=TEXT),
    "categories": FRAME.assign(user_id=pd.Categorical(TEXT)).astype({"item_id": "category"}),
    "times with a zone": FRAME.assign(timestamp=IN_TOKYO),
    "nanoseconds": FRAME.astype({"timestamp": "datetime64[ns]"}),
}
LIBRARIES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.table}


def assert_same(result, expected):
    np.testing.assert_equal(asdict(result.interactions), asdict(expected.interactions))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("kind", FRAMES)
def test_a_table_is_read_as_its_file(read, library, kind):
    assert_same(read(LIBRARIES[library](FRAMES[kind])), read(CSV))


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.set_index(["user_id", "timestamp"]),
        FRAME.set_index("item_id", drop=False),
        FRAME.set_axis([9, 3, 3, 1]),
        FRAME.assign(user_id=[17, None, "4", "17"]),
    ],
    ids=["named index", "index and column", "unnamed index", "mixed objects"],
)
def test_what_only_pandas_has(read, frame):
    assert_same(read(frame), read(CSV))


def test_a_frame_without_column_names_is_read_by_position(read):
    assert read(pd.DataFrame([("ann", "tea"), ("bob", "jam")])).pairs == {
        ("ann", "tea"),
        ("bob", "jam"),
    }


def test_tables_and_paths_may_be_mixed(read):
    header, *rows = CSV.splitlines(keepends=True)
    assert_same(read(FRAME[:2], header + rows[2], pl.from_pandas(FRAME[3:])), read(CSV))


@pytest.mark.parametrize("library", LIBRARIES.values())
def test_items_and_users_come_from_tables(save, library):
    items = pd.DataFrame({"id": [1, 2], "genres": [["Tea, hot", "Gift"], []], "stock": [0, 3]})
    file = save('id,genres,stock\n1,"Tea, hot|Gift",0\n2,,3\n')
    assert read_items(library(items))[0] == read_items(file)[0]
    assert read_user_ids(library(FRAME)) == ["17", "4"]


@pytest.mark.parametrize("source", [FRAME.user_id, pl.from_pandas(FRAME).lazy(), {"user": [1]}])
def test_what_is_no_table_is_refused(read, source):
    with pytest.raises(UserError, match="Give a path, or a pandas"):
        read(source)


def test_the_fingerprint_follows_the_content(save):
    assert fingerprint(FRAME) == fingerprint(FRAME.copy())
    assert fingerprint(FRAME) != fingerprint(FRAME.assign(rating=5.0))
    assert fingerprint(FRAME[:2]) != fingerprint(FRAME[2:])
    assert fingerprint(save(CSV)) == fingerprint(save(CSV, "b.csv")) != fingerprint(save(CSV[1:]))
