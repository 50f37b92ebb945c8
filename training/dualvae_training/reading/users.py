"""A list of users."""

from dualvae_model.errors import UserError
from dualvae_training.reading.names import USERS, name_score
from dualvae_training.reading.report import ReadReport
from dualvae_training.reading.roles import Layout, assign, choose_layouts
from dualvae_training.reading.screening import Screen
from dualvae_training.reading.sources import Source, describe, expand
from dualvae_training.reading.tables import Table, open_tables
from dualvae_training.reading.workspace import open_workspace


def read_user_ids(source: Source) -> list[str]:
    """The ids in a file with one a line, or with a user column: in its order, each once."""
    ids: dict[str, None] = {}
    report = ReadReport()
    with open_workspace() as workspace:
        for file in expand([source]):
            tables = open_tables(file, workspace, name_score)
            if tables[0].names is None:
                # A comma in a plain list belongs to the id.
                tables = open_tables(file, workspace, name_score, split=False)
            for layout in choose_layouts(tables, _layout, report):
                loaded = layout.table.load(layout.positions)
                screen = Screen(layout, loaded, ["user"], report)
                # There is no report in which a skipped row could be named.
                if loaded.malformed.any():
                    where = layout.table.locate(loaded.malformed)
                    raise UserError(f"{layout.table.label}, {where}: malformed. Check the quotes.")
                users = loaded.text["user"]
                ids |= dict.fromkeys(
                    users.values[code] for code in users.codes[screen.live].tolist()
                )
    if not ids:
        raise UserError(f"{describe(source)} holds no user ids.")
    return list(ids)


def _layout(table: Table) -> Layout:
    filled = [position for position in range(len(table.cells)) if table.sampled(position)]
    advice = f"{table.label}: give one id a line, or a table with one column named user_id."
    try:
        positions = assign(table, USERS, {})
    except UserError:
        raise UserError(advice) from None
    if not positions and len(filled) != 1:
        raise UserError(advice)
    return Layout(table, positions or {"user": filled[0]})
