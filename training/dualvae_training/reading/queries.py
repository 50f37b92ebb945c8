"""`--sql`: a query over files, each of which is a table named by its stem, or over a database."""

import re
from collections import defaultdict
from pathlib import PurePath

import duckdb

from dualvae_model.errors import UserError, printable
from dualvae_training.reading.databases import query_rows
from dualvae_training.reading.formats import cell_text, stored_rows, typed_table
from dualvae_training.reading.names import names_an_id
from dualvae_training.reading.sources import Query, describe
from dualvae_training.reading.tables import Field, Part, Table
from dualvae_training.reading.workspace import Workspace, sql_name

# A query sees a column of text as the first of these types whose pattern every cell matches.
_TYPES = {
    "BIGINT": r"-?(0|[1-9]\d{0,17})",
    "DOUBLE": r"-?(0|[1-9]\d{0,14})(\.\d+)?",
    "BOOLEAN": "(?i)true|false",
    "TIMESTAMPTZ": r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?(Z|[-+][\d:]+)?)?)?",
    "JSON": r'(?s)(\{\s*"|\[\s*["{\]\d]).*',
}


def table_name(label: str) -> str:
    """What a query calls a file: `orders` for `data/orders.csv.gz`. A sheet has its own name."""
    sheet = re.search(r" \[(.*)\]$", label)
    return sheet[1] if sheet else PurePath(re.sub(r"\?\w+=.*", "", label)).name.split(".")[0]


def column_name(field: Field) -> str:
    return field.name or f"column{field.position}"


def run_query(query: Query, tables: list[tuple[str, Table]], workspace: Workspace) -> Table:
    """`tables` holds the files by name. Those that share a name are one table."""
    label, database = describe(query), workspace.database
    if url := query.url:
        rows = query_rows(url, query.sql)
        fields = [Field(str(name), f"c{at}", at) for at, name in enumerate(next(rows), 1)]
        scan = stored_rows(([*map(cell_text, row)] for row in rows), len(fields), workspace)
        return Table(workspace, "a database", [Part(label, scan)], fields, width=len(fields))
    named: dict[str, dict[str, Table]] = defaultdict(dict)
    for name, table in tables:
        named[name.lower()][table.label] = table
    form = "SQL"
    for name in filter(query.sql.lower().__contains__, named):
        selects = []
        for table in named[name].values():
            select, malformed = _typed_select(table)
            selects.append(select)
            form += f"; {malformed}: left out (malformed)" * bool(malformed)
        union = " UNION ALL BY NAME ".join(selects)
        database.execute(f"CREATE OR REPLACE VIEW {sql_name(name)} AS {union}")
    result = "result" + workspace.new_file().name
    try:
        database.execute(f"CREATE TABLE {result} AS {query.sql}")
    except duckdb.Error as error:
        cause = " ".join(str(error).split("\n\nLINE")[0].split())
        tables_are = ", ".join(sql_name(name) for name in named if "*" not in name)
        raise UserError(printable(f"{label} failed: {cause} (Tables: {tables_are}.)")) from None
    return typed_table(result, label, form, workspace)


def _typed_select(table: Table) -> tuple[str, str]:
    """A query for the table's whole rows with types, and where its malformed rows are.

    Ids stay text, so that `007` survives and any two files can be joined.
    """
    table, misfits, whole = table.sampled(), {}, f"size <= {table.width}"
    kinds: dict[tuple[Field, str], str] = {}
    texts = {field: f"nullif(trim({field.sql}), '')" for field in table.fields}
    for field, text in texts.items():
        for kind, form in () if field.raw or names_an_id(field.name) else _TYPES.items():
            if field.share(re.compile(form).fullmatch) > 0.5:
                name = f"misfit{len(kinds)}"
                kinds[field, name] = kind
                misfits[name] = (
                    f"coalesce({whole} AND NOT regexp_full_match({text}, '{form}'), false)"
                )
    loaded = table.load([], misfits)
    typed = {
        field: f"try_cast({texts[field]} AS {kind})"
        for (field, name), kind in reversed(kinds.items())
        if not loaded.arrays[name].any()
    }
    selected = [
        f"{field.raw or typed.get(field, text)} AS {sql_name(column_name(field))}"
        for field, text in texts.items()
    ]
    select = f"SELECT {', '.join(selected)} FROM ({table.parts[0].query}) WHERE {whole}"
    malformed = loaded.arrays["malformed"]
    return select, loaded.locate(malformed) if malformed.any() else ""
