"""Interactions and an items file, read together so that each helps to understand the other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dualvae_model.errors import UserError, printable
from dualvae_model.events.signals import Vocabulary
from dualvae_training.dataset import Interactions, ItemFacts
from dualvae_training.erasures import Erasures
from dualvae_training.reading.databases import is_database
from dualvae_training.reading.interactions import read_interactions
from dualvae_training.reading.items import id_columns, items_in
from dualvae_training.reading.opening import open_sources
from dualvae_training.reading.report import ReadReport, quoted
from dualvae_training.reading.roles import header_score
from dualvae_training.reading.sources import Query, Source, describe
from dualvae_training.reading.workspace import open_workspace


@dataclass(frozen=True)
class Reading:
    interactions: Interactions
    report: ReadReport
    listed: dict[str, ItemFacts]  # What the items file says.
    items_report: ReadReport | None

    def lines(self) -> list[str]:
        reports = [self.report, *filter(None, [self.items_report])]
        lines = [line for report in reports for line in report.lines()]
        if not any(f.title for f in (*self.listed.values(), *self.interactions.facts.values())):
            option = reports[-1].title_option or self.report.title_option
            advice = f"Perhaps add {option}" if option else "--items can give them."
            lines.append(printable(f"No item has a title, so explanations will show ids. {advice}"))
        return lines


def with_queries(
    data: Sequence[Source], items: Source | None, sql: str | None, items_sql: str | None
) -> tuple[Sequence[Source], Source | None]:
    """The sources that `--sql` and `--items-sql` make of the ones that were named."""
    named = [*data, *([] if items is None else [items])]
    files = [source for source in named if not is_database(source)]
    if items_sql:
        own = data if items is None else [items]
        items = Query(items_sql, own if any(map(is_database, own)) else files)
    if sql:
        data = [Query(sql, data if any(map(is_database, data)) else files)]
    return data, items


def read_inputs(
    data: Sequence[Source],
    items: Source | None,
    *,
    columns: Mapping[str, str],
    min_rating: float | None,
    event_types: Vocabulary,
    erased: Erasures | None = None,
) -> Reading:
    with open_workspace() as workspace:
        groups = [] if items is None else open_sources([items], workspace, header_score(columns))
        known = {
            cell.removesuffix(".0")
            for table in (table for group in groups for table in group)
            for column in table.load(id_columns(table)).text.values()
            for cell in column.values[1:]
        }
        interactions, report = read_interactions(
            data,
            columns=columns,
            min_rating=min_rating,
            event_types=event_types,
            erased=erased,
            known_items=known,
            to_train_on=True,
        )
        if items is None:
            return Reading(interactions, report, {}, None)
        ids = interactions.item_ids
        listed, items_report = items_in(groups, describe(items), columns, set(ids))
    if not (matched := sum(item_id in listed for item_id in ids)):
        raise UserError(
            f"{describe(items)} has no item of the interactions. Their "
            f"{quoted(report.columns['item'])} holds ids such as {quoted(ids[0])}, and its "
            f"{quoted(items_report.columns['id'])} such as {quoted(next(iter(listed)))}."
        )
    report.respelled |= items_report.respelled
    items_report.notes.append(f"The items file has {matched:,} of {len(ids):,} items.")
    return Reading(interactions, report, listed, items_report)
