"""Folders, archives, and text that DuckDB's strict reading would refuse or misread."""

import gzip
import zipfile

import duckdb
import pytest

from dualvae_model.errors import UserError
from dualvae_model.events.signals import Signal
from dualvae_training.reading.text import TextFile
from tests.exports import LINES, PLAIN, export, pairs

HALVES = (LINES[:90], LINES[90:])


def test_a_folder_of_parts_is_one_table(read, tmp_path):
    folder = tmp_path / "out.csv"
    (folder / "_temporary").mkdir(parents=True)
    files = {
        "part-0.csv": export(PLAIN | {"user_id": ""}, HALVES[0]).encode(),
        "part-1.csv.gz": gzip.compress(export(PLAIN | {"user_id": ""}, HALVES[1]).encode()),
        "part-2.csv": b"",
        "_SUCCESS": b"",
        "_temporary/part-9.csv": b"customer_id,sku\nno,no\n",
        ".part-0.csv.crc": bytes(range(256)),
        "README.md": b"Our orders",
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    result = read(folder)
    assert result.pairs == pairs()
    assert result.text.count("Columns:") == 1

    (folder / "part-3.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(UserError, match=r"part-3\.parquet can't be read"):
        read(folder)


def test_a_column_may_stand_in_the_folders_names(read, tmp_path):
    rows = "(VALUES ('ann', 'tea', 'like'), ('ann', 'jam', 'dislike')) AS rows(user_id, sku, event)"
    duckdb.execute(f"COPY (FROM {rows}) TO '{tmp_path}/out' (FORMAT parquet, PARTITION_BY event)")
    assert read(tmp_path / "out").signals == {("ann", "tea"): Signal.LIKE, ("ann", "jam"): 0}


def test_an_archive_gives_the_tables_that_fit_best(read, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "shop.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("shop/a.csv", export(PLAIN | {"date": "{date}"}, HALVES[0]))
        archive.writestr("shop/b.csv", export({"date": "{date}", "new": "x"} | PLAIN, HALVES[1]))
        archive.writestr("shop/products.csv", "sku,name\nP01,Cup\n")
        archive.writestr("__MACOSX/shop/._a.csv", bytes(range(256)))
    result = read(path)
    assert result.pairs == pairs()
    assert "shop.zip/shop/products.csv: not read" in result.text


@pytest.mark.parametrize("gap", [" ", "   "])
@pytest.mark.parametrize("header", [True, False])
def test_spaces_can_be_the_delimiter(read, gap, header):
    columns = {"user_id:token": "{user}", "item_id:token": "{sku}", "timestamp:float": "{row}"}
    assert read(export(columns, header=header).replace(",", gap)).pairs == pairs()


def test_lines_of_one_user_and_many_items_are_not_read_as_pairs(read):
    rows = [" ".join(map(str, range(user, user + 2 + user % 9))) for user in range(60)]
    with pytest.raises(UserError):
        read("\n".join(rows))


@pytest.mark.parametrize("delimiter", ["\t", "|"])
@pytest.mark.parametrize(
    "items",
    [['"Heroes', "b", "c"], ['"a', '"b', '"c'], ['"Heroes', "b", 'Live at 12"'], ["a", "b", '"c']],
)
def test_a_stray_quote_between_tabs_or_pipes_is_text(read, delimiter, items):
    content = "user,item,plays\n" + "".join(f"ann,{item},2\n" for item in items)
    assert read(content.replace(",", delimiter)).interactions.item_ids == sorted(items)


def test_a_quoted_line_break_between_tabs_is_still_one(read):
    assert read('user\titem\nann\t"two\nlines"\nbob\ttea\n').pairs == {
        ("ann", "two\nlines"),
        ("bob", "tea"),
    }


def test_python_sees_only_the_first_rows_of_a_quoted_file(read, monkeypatch):
    seen, lines = [], TextFile.lines
    monkeypatch.setattr(TextFile, "lines", lambda text: (seen.append(1) or x for x in lines(text)))
    rows = "".join(f'"u{row}","a, ""b""\r\nc"\r\n' for row in range(20_000))
    result = read(f'"user","item"\r\n{rows}')
    assert result.interactions.item_ids == ['a, "b"\nc']
    assert len(seen) < 4000 < result.report.rows_kept
