"""A list of users."""

from dualvae_model.errors import UserError
from dualvae_training.reading.cleaning import RowFilter
from dualvae_training.reading.names import USERS, name_score
from dualvae_training.reading.opening import open_sources
from dualvae_training.reading.report import ReadReport
from dualvae_training.reading.roles import Layout, best_layouts
from dualvae_training.reading.sources import Source, describe
from dualvae_training.reading.tables import Table
from dualvae_training.reading.workspace import open_workspace


def read_user_ids(source: Source) -> list[str]:
    """The ids in a file with one a line, or with a user column: in its order, each once."""
    ids: dict[str, None] = {}
    report = ReadReport()
    with open_workspace() as workspace:
        groups = open_sources([source], workspace, name_score)
        if not groups[0][0].has_header:
            # A comma in a plain list belongs to the id.
            groups = open_sources([source], workspace, name_score, split=False)
        for layout in (one for group in groups for one in best_layouts(group, _layout, report)):
            rows = RowFilter(layout, ["user"], report, {})
            # There is no report in which a skipped row could be named.
            if (malformed := rows.loaded.arrays["malformed"]).any():
                raise UserError(f"{rows.loaded.locate(malformed)}: malformed. Check the quotes.")
            users = rows["user"]
            ids |= dict.fromkeys(users.values[code] for code in users.codes[rows.live].tolist())
    if not ids:
        raise UserError(f"{describe(source)} holds no user ids.")
    return list(ids)


def _layout(table: Table) -> Layout:
    layout = Layout(table, USERS, {})
    advice = f"{table.label}: give one id a line, or a table with one column named user_id."
    try:
        layout.choose("user", layout.nominees("user"), careful=True)
    except UserError:
        raise UserError(advice) from None
    layout.roles.setdefault("user", [column for column in table.fields if any(column.sample)])
    if len(layout.roles["user"]) != 1:
        raise UserError(advice)
    return layout
