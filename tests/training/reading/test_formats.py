import csv
import gzip
import io
import json
import tempfile
from datetime import datetime

import duckdb
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dualvae_model.errors import UserError
from dualvae_model.events.signals import Signal
from dualvae_training.reading import read_items

PLAIN = "user,item\nann,café\nbob,tea\nZoë,tea\n"
PAIRS = {("ann", "café"), ("bob", "tea"), ("Zoë", "tea")}
JSON_LINES = "\n".join(json.dumps({"user": user, "item": item}) for user, item in sorted(PAIRS))
GOOD = "user,item\n" + "".join(f"u{row},i{row % 7}\n" for row in range(200))
LONG = "user,item\n" + "".join(f"user{row},item{row % 7}\n" for row in range(30_000))


def parquet(path, query):
    duckdb.execute(f"COPY ({query}) TO ? (FORMAT parquet)", [str(path)])
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


DIALECTS = {
    **{mark: PLAIN.replace(",", mark) for mark in (",", ";", "\t", "|", ", ")},
    **{name: PLAIN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "latin-1")},
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "mixed line ends": "user,item\r\nann,café\nbob,tea\rZoë,tea",
    "gzip": gzip.compress(PLAIN.encode()),
    "gzip latin-1": gzip.compress(PLAIN.encode("latin-1")),
    "quoted": '"user","item"\n"ann", "café"\n"bob" ,"tea"\n"Zoë","tea"\n',
    "no header": PLAIN.removeprefix("user,item\n"),
    "no header, bom": PLAIN.removeprefix("user,item\n").encode("utf-8-sig"),
    "colons": "ann::café::5\nbob::tea::4\nZoë::tea::4\n",
    "blank rows": "\n\nuser,item\n\nann,café\n  \nbob,tea\n,\nZoë,tea\n\n",
    "blank rows, crlf": "\r\n\r\nuser,item\r\nann,café\r\n\r\nbob,tea\r\nZoë,tea\r\n",
    "padded title": "Sales report,,,\n,,,\n" + PLAIN.replace("\n", ",,\n"),
    "title with a comma": "Exported on Jan 2, 2024\n" + PLAIN.replace(",", ";"),
    "separator hint": "sep=;\n" + PLAIN.replace(",", ";"),
    "repeated header": PLAIN + "\ufeff" + PLAIN,
    "totals": "user,item,qty\nann,café,1\nbob,tea,1\nZoë,tea,1\nTotal,3,3\n",
    "json lines": JSON_LINES,
    "json lines, cr": JSON_LINES.replace("\n", "\r"),
    "json below a comment": "// Export\n" + JSON_LINES,
    "json array": json.dumps([{"user": {"id": u}, "item": i} for u, i in sorted(PAIRS)], indent=1),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_pairs(read, dialect):
    assert read(DIALECTS[dialect]).pairs == PAIRS


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "utf-16"])
def test_first_accent_and_quote_may_come_late(read, encoding):
    result = read((LONG + '"Zoë, jr","two\nlines"\nann,tea\n').encode(encoding))
    assert result.report.rows_kept == 30_002
    assert ("Zoë, jr", "two\nlines") in result.pairs


@pytest.mark.parametrize(
    ("content", "kept", "named"),
    [
        (GOOD + "x,y,z\n", 200, "line 202: dropped (malformed)"),
        (LONG + "\n\nx,y,,z\n", 30_000, "line 30004: dropped (malformed)"),
        (GOOD + 'a,"b\nc"\n\nx,y,z\n', 201, "line 205: dropped (malformed)"),
        (GOOD + "Exported by the shop\n", 200, "line 202: dropped (no item)"),
        ("Title\n\n" + GOOD + ",tea\n", 200, "line 204: dropped (no user)"),
        ("user,item,rating\na,b,4\nc,d,5\ne,f", 2, "line 4: dropped (too few fields)"),
        ('{"user":1,"item":2}\n\n{"user":\n{"item":3,"user":1}', 2, "line 3: dropped (malformed)"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_row_is_named_and_the_rest_are_read(read, content, kept, named):
    result = read(content)
    assert result.report.rows_kept == kept
    assert named in result.text


@pytest.mark.parametrize("word", ["槛讽竣爹", "\u22123", "e\u0301", "👩\u200d🔬", "Ж"])
def test_a_little_utf_8_among_ids_is_not_taken_for_latin_1(read, word):
    assert ("ann", word) in read(f"{GOOD}ann,{word}\n").pairs


def test_commas_in_cells_do_not_outvote_the_header(read):
    assert read("user\titem\nann\ta,b,c,d\n").pairs == {("ann", "a,b,c,d")}


def test_rows_keep_their_order_across_batches(read):
    count = 1_200_000  # Several of DuckDB's buffers.
    rows = "".join(f"u{row:07},i{row % 7},{10**9 + row}\n" for row in range(count))
    data = read("user,item,timestamp\n" + rows).interactions
    assert (data.positions == range(count)).all()
    assert (data.times - 10**9 == data.positions).all()


def test_damage_after_the_first_batches_is_an_error_and_not_the_end(read):
    rows = "".join(f"Zoë {row},{row}\n" for row in range(1_500_000)).encode()
    with pytest.raises(UserError, match=r"data0\.csv"):
        read(b"user,item\n" + rows + b"Zo\xeb,1\nann,2\n")


def test_ids_like_comments_are_data(read):
    rows = "".join(f"{'#' * (row % 5 == 0)}u{row},tea\n" for row in range(200))
    assert read("user,item\n" + rows).report.rows_kept == 200


def test_a_stray_quote_hides_no_rows(save):
    facts, _ = read_items(save('id\tname\n1\t"Weird Al" Yankovic\n2\t12" single\n3\t"Heroes"\n'))
    titles = [item.title for item in facts.values()]
    assert titles == ["Weird Al Yankovic", '12" single', "Heroes"]


def test_ids_keep_their_spelling(read):
    ids = ["0140445684", "007", "7", "1e3", "NA", "null", "7.0", "a::b", "'); DROP TABLE x; --"]
    result = read("user,item\n" + "".join(f"ann, {item} \n" for item in ids))
    assert result.interactions.item_ids == sorted(ids)


def test_parquet_numbers_become_plain_ids(read, tmp_path):
    query = """FROM (VALUES (196::DOUBLE, 7, TIMESTAMPTZ '1970-01-05 01:00:00+01'),
               ('nan', 8, NULL), (NULL, 8, NULL)) AS rows(user_id, item_id, timestamp)"""
    result = read(parquet(tmp_path / "data.parquet", query))
    assert result.times == {("196", "7"): 4 * 86_400}
    assert "rows 2, 3: dropped (no user)" in result.text


def test_parquet_lists_are_categories_or_items(read, tmp_path):
    query = "SELECT 1 AS id, ['Tea, loose', 'Gift'] AS categories, false AS available"
    facts, _ = read_items(parquet(tmp_path / "items.parquet", query))
    assert (facts["1"].categories, facts["1"].available) == (("Tea, loose", "Gift"), False)
    baskets = parquet(tmp_path / "data.parquet", "SELECT 1 AS user_id, [1, 2] AS items")
    assert read(baskets).pairs == {("1", "1"), ("1", "2")}


def test_a_workbook_is_read_from_the_sheets_that_hold_the_table(read, tmp_path):
    header = [None, "Customer ID", "SKU", "Quantity", "Date"]
    path = workbook(
        tmp_path / "shop.xlsx",
        notes=[["Exported by", "Ann"]],
        products=[["SKU", "Name"], ["007", "Tea"]],
        first=[["Sales"], [], header, [None, 196.0, "007", 2, datetime(1971, 1, 1)]],
        second=[header, [None, 5, 9780140445688, 1, None], [None, 5, None, 1, None]],
    )
    result = read(path)
    assert result.signals == dict.fromkeys(
        [("196", "007"), ("5", "9780140445688")], Signal.PURCHASE
    )
    assert result.times["196", "007"] == 365 * 86_400
    assert "[second], row 3: dropped (no item)" in result.text
    assert "[notes]: not read" in result.text
    assert read_items(path)[0]["007"].title == "Tea"


def test_files_of_different_layouts_are_joined(read, save, tmp_path):
    save("item;user\ntea;ann\n", "part-1.csv")
    save('{"userId": "bob", "productId": "tea", "rating": 5}', "part-2.jsonl")
    result = read(tmp_path / "part-*", tmp_path / "part-1.csv")
    assert result.signals == {("ann", "tea"): Signal.INTEREST, ("bob", "tea"): Signal.RATING}
    assert result.report.rows_read == 2


@pytest.mark.parametrize("name", ["it's [1].csv", "a*.csv", "user=1.gz", "東京 ?.parquet"])
def test_a_file_name_is_only_a_name(read, save, name):
    save("user,item\nother,file\n", "ab.csv")
    assert read(save(PLAIN, name)).pairs == PAIRS


def test_paths_that_name_no_file_are_refused(read, tmp_path):
    for path in (tmp_path / "*.csv", tmp_path):
        with pytest.raises(UserError, match="No file matches"):
            read(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("user,item\n", "only a header"),
        ("user,item\nann,\nbob,\n", "no item: 2"),
        ("ann\nbob\n", "needs two columns"),
        ("user,item\n1,2,3\n4,5,6\n", "most rows are unusable"),
        ('user,item\nann,"tea\nbob,jam\n"cy",tea\n', "Line 2 opens a quote"),
        ("user,item\nann," + "x" * 257, "line 2: the item is longer than the limit of 256"),
        (LONG + "ann," + "x" * 2_000_000, "Line 30002 is longer than the limit"),
        (gzip.compress(GOOD.encode())[:-20], "can't be read"),
        (bytes(range(256)), "Save it as CSV in UTF-8"),
        ("1\t2\ta,b,c,d,e\n" * 50, "delimiter is unclear"),
        ("<!DOCTYPE html>\n<p>Sorry, try again", "web page"),
        (b"PAR1 and no more", "can't be read"),
        (b"PK\x03\x04 and no more", "not a readable workbook"),
        (("é" + LONG).encode() + b"caf\xe9,tea\n", "data0.csv"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_an_unusable_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@pytest.mark.parametrize("start", ['{"item":"', '[{"user":"Zoë","item":"', "user,item\nann,"])
@pytest.mark.parametrize("filler", [b"x", b'\\"'])
def test_an_endless_value_is_refused_before_it_is_unpacked(read, start, filler):
    """The file ends in damage, which a reader that went on to the end would report."""
    packed = gzip.compress(start.encode()) + 20 * gzip.compress(filler * 500_000) + b"damage"
    with pytest.raises(UserError, match="longer than the limit of 2,000,000 bytes"):
        read(packed)


def test_a_json_array_on_one_line_may_be_longer_than_a_line(read):
    rows = [{"user": user, "item": item, "note": "x" * 1_000_000} for user, item in PAIRS]
    assert read(gzip.compress(json.dumps(rows).encode())).pairs == PAIRS


def test_control_characters_do_not_reach_the_terminal(read):
    assert "\\x1b[2J" in read("user,item,\x1b[2J\nann,tea,x\n").text
    with pytest.raises(UserError) as refusal:
        read("user,\x1b[2J\nann,tea\n")
    assert "\x1b" not in str(refusal.value)


def test_nothing_is_printed_or_left_behind(read, tmp_path, monkeypatch, capfd):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.chdir(scratch)
    read(PLAIN.encode("utf-16"))
    with pytest.raises(UserError):
        read('"user","item"\n')
    assert not list(scratch.iterdir())
    assert capfd.readouterr() == ("", "")


CHARACTERS = st.characters(codec="utf-8", exclude_characters="\r\x1e\x1f")
IDS = st.text(CHARACTERS | st.sampled_from("\"',;|\t\n:#\\ 0."), max_size=12).map(str.strip)


@settings(
    max_examples=30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    pairs=st.lists(st.tuples(IDS.filter(bool), IDS.filter(bool)), min_size=1, max_size=8),
    form=st.sampled_from([",", ";", "\t", "|", "json"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_id_comes_back_unchanged(read, pairs, form, encoding):
    file = io.StringIO()
    if form == "json":
        file.writelines(json.dumps({"user_id": u, "item_id": i}) + "\n" for u, i in pairs)
    else:
        csv.writer(file, delimiter=form).writerows([("user_id", "item_id"), *pairs])
    assert read(file.getvalue().encode(encoding)).pairs == set(pairs)
