"""From a source to its tables: folders, archives, data frames and queries."""

import os
import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse, groupby
from pathlib import Path
from urllib.parse import unquote

from dualvae_model.errors import UserError, printable
from dualvae_training.reading.formats import open_file, typed_table
from dualvae_training.reading.header import NameScore
from dualvae_training.reading.queries import run_query, table_name
from dualvae_training.reading.sources import (
    Query,
    Source,
    describe,
    files_of,
    is_data,
    is_side_file,
    reaching,
    to_arrow,
)
from dualvae_training.reading.tables import Field, Table
from dualvae_training.reading.workspace import Workspace, blamed_on, sql_text


def open_sources(
    sources: Sequence[Source], workspace: Workspace, score: NameScore, *, split: bool = True
) -> list[list[Table]]:
    """The sampled tables, in groups. A group, such as a workbook, may hold tables to leave out."""
    groups: dict[object, list[Table]] = defaultdict(list)
    seen: set[object] = set()
    # A shell may have expanded a glob, so a named side file is read only if there is no other.
    for source in [*filterfalse(is_side_file, sources)] or sources:
        for group, tables in _open(source, workspace, score, split, seen):
            groups[group] += tables
    # The shell turns a glob into many sources, whose rows are best judged together.
    joined: list[list[Table]] = []
    for alone, run in groupby(filter(None, groups.values()), lambda group: len(group) == 1):
        joined += [[table] for table in _joined([one for [one] in run], True)] if alone else run
    if not joined:
        raise UserError(f"{describe(sources[0])} is empty." if sources else "No file was given.")
    return [[table.sampled() for table in _joined(group, False)] for group in joined]


def _joined(tables: list[Table], only_named: bool) -> list[Table]:
    """Neighbours with the same columns, as the parts of one table."""

    def shape(table: Table) -> object:
        own = only_named and not table.has_header
        return id(table) if own else [(field.name, field.sql) for field in table.fields]

    runs = [list(run) for _, run in groupby(tables, shape)]
    return [replace(run[0], parts=[part for one in run for part in one.parts]) for run in runs]


def _open(
    source: Source, workspace: Workspace, score: NameScore, split: bool, seen: set[object]
) -> Iterator[tuple[object, list[Table]]]:
    """The tables of each file that has not been seen, with the key of their group."""
    if isinstance(source, Query):
        files = [] if source.url else source.sources
        named = [
            (table_name(name), table)
            for one in filterfalse(is_side_file, files)
            for _, tables in _open(one, workspace, score, True, set())
            for table in tables
            for name in (table.label, describe(one))
        ]
        yield id(source), [run_query(source, named, workspace)]
    elif isinstance(source, str | os.PathLike):
        for file in files_of(source):
            if (resolved := Path(file.path).resolve()) in seen:
                continue
            seen.add(resolved)
            with reaching(source):
                path = file.local(workspace)
            for member, label in _unpacked(path, file.label, workspace):
                tables = open_file(member, label, workspace, score, split)
                # Spark writes empty parts. Elsewhere an empty file is an export that failed.
                if not tables and label == file.label and file.folder == file.path:
                    raise UserError(f"{label} is empty.")
                yield file.folder, list(map(_with_partitions, tables))
    else:
        frame, view = to_arrow(source), "frame" + workspace.new_file().name
        numbers = [str(at) for at in range(frame.num_columns)]
        with blamed_on(describe(source)):
            workspace.database.register(view, frame.rename_columns(numbers))
            table = typed_table(view, describe(source), "in memory", workspace)
        # pandas numbers the columns of a table that has no header.
        names = [""] * len(numbers) if frame.column_names == numbers else frame.column_names
        fields = [replace(one, name=name) for one, name in zip(table.fields, names, strict=True)]
        yield id(source), [replace(table, fields=fields)]


def _unpacked(path: Path, label: str, workspace: Workspace) -> Iterator[tuple[Path, str]]:
    """The files in a zip archive, or else the file itself."""
    with blamed_on(label), path.open("rb") as file:
        if file.read(16) == b"SQLite format 3\0":
            raise UserError(f"This is a database. Give it as sqlite:///{label}, with --sql.")
        names = zipfile.ZipFile(file).namelist() if zipfile.is_zipfile(file) else []
        # Workbooks are zip archives too.
        if not names or {"[Content_Types].xml", "mimetype"} & set(names):
            copies = [(path, label)]
        else:
            archive, copies = zipfile.ZipFile(file), []
            for name in sorted(name for name in names if is_data(name) and name[-1] != "/"):
                if archive.getinfo(name).flag_bits & 1:
                    raise UserError("The archive has a password. Unpack it first.")
                copies.append((workspace.new_file(), f"{label}/{printable(name)}"))
                with archive.open(name) as old, copies[-1][0].open("wb") as new:
                    shutil.copyfileobj(old, new)
    yield from copies


def _with_partitions(table: Table) -> Table:
    """Spark leaves a column out of the files, and names their folders by it: `event=view/`."""
    fields, [part] = list(table.fields), table.parts
    for at, (name, value) in enumerate(re.findall(r"(\w+)=([^/]*)/", part.label)):
        if table.has_header and all(name != field.name for field in fields):
            text = unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
            part.constants += f", {sql_text(text)} AS folder{at}"
            fields.append(Field(name, f"folder{at}", 1))
    return replace(table, fields=fields)
