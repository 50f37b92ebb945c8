"""Dates and times, in Unix seconds. There are too many distinct ones to parse in Python."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from dualvae_model.events.posted import SPREADSHEET_DAYS, SPREADSHEET_EPOCH
from dualvae_training.reading.columns import Mask
from dualvae_training.reading.roles import Layout, ask_for
from dualvae_training.reading.values import MISSING

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_CLOCKS_WITH_ZONE = (" %H:%M:%S %z", " %H:%M:%S%z")
_OTHER_DATES = ("%Y-%m-%d", "%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_YEAR_2100 = 4_102_444_800


def _parse(text: str, *dates: str) -> str:
    formats = [date + clock for date in dates for clock in _CLOCKS + _CLOCKS_WITH_ZONE]
    return f"epoch(try_strptime({text}, {formats}))"


def time_role(layout: Layout) -> str | None:
    return next((role for role in layout.positions if role.startswith("time")), None)


def time_sql(layout: Layout) -> dict[str, str]:
    """SQL for `seconds`: NaN for an empty cell, infinity for an unreadable one.

    Where days and months could be swapped, `month_first` is the other reading.
    """
    if not (role := time_role(layout)):
        return {}
    position = layout.positions[role]
    cell = layout.table.cells[position]
    text, value = f"trim({cell})", f"try_cast({cell} AS DOUBLE)"
    # A second reading is costly, so it is made only where the first rows call for it. Dates with
    # dots put the day first everywhere.
    sampled = layout.table.sampled(position)
    one_reading = role == "time" and sampled and all(map(_has_one_reading, sampled))
    mark = "[.]" if one_reading else "[-/.]"
    is_local = rf"regexp_matches({text}, '^\d\d?{mark}\d\d?{mark}\d\d')"
    local = rf"regexp_replace(replace({text}, ',', ''), '^(\d+)[-/.](\d+)[-/.]', '\1/\2/')"
    other = _parse(f"replace({text}, ',', '')", *_OTHER_DATES)
    standard = f"coalesce(epoch(try_cast({text} AS TIMESTAMPTZ)), {other})"

    def seconds(order: str) -> str:
        return f"""coalesce(CASE
            WHEN {value} BETWEEN 1e8 AND 1e11 THEN {value}
            WHEN {value} BETWEEN 19e6 AND 21e6 OR {value} BETWEEN 19e12 AND 21e12 THEN coalesce(
                epoch(try_strptime({text}, ['%Y%m%d', '%Y%m%d%H%M%S'])), {value})
            WHEN {value} BETWEEN 19e10 AND 21e10 THEN coalesce(
                epoch(try_strptime({text}, '%Y%m%d%H%M')), {value} / 1000)
            WHEN {value} > 1e11 THEN {value} / pow(1000, floor((log10({value}) - 8) / 3))
            WHEN {value} IS NOT NULL THEN {value}
            WHEN {cell} LIKE '____-__-__%' THEN {standard}
            WHEN {cell} IS NULL OR lower({text}) IN {tuple(sorted(MISSING))} THEN 'nan'::DOUBLE
            WHEN {is_local} THEN {_parse(local, f"{order}/%y", f"{order}/%Y")}
            WHEN NOT regexp_matches({text}, '^[0-9]{{4}}|[A-Za-z]{{3}}') THEN NULL
            ELSE {standard}
        END, 'inf'::DOUBLE)"""

    sql = {"seconds": seconds("%m/%d" if role == "time_mdy" else "%d/%m")}
    if role == "time" and not one_reading:
        sql["month_first"] = seconds("%m/%d")
    return sql


def _has_one_reading(cell: str) -> bool:
    return not {"/", "-"} & set(cell[1:3])


def read_times(
    layout: Layout, computed: Mapping[str, NDArray[np.float64]], live: Mask
) -> tuple[NDArray[np.float64], Mask]:
    """Each row's time or NaN, and the rows whose time is unreadable."""
    if "seconds" not in computed:
        return np.broadcast_to(np.nan, len(live)), np.zeros_like(live)
    seconds = computed["seconds"]
    if "month_first" in computed:
        seconds = _settle_order(layout, seconds, computed["month_first"], live)
    unreadable = np.abs(seconds) > _YEAR_2100
    seconds[unreadable] = np.nan
    known = live & (seconds > 0)
    earliest, latest = seconds.min(where=known, initial=np.inf), seconds.max(where=known, initial=0)
    if SPREADSHEET_DAYS[0] < earliest <= latest < SPREADSHEET_DAYS[1]:
        seconds = np.round((seconds - SPREADSHEET_EPOCH) * 86_400)
    return seconds, unreadable


def _settle_order(
    layout: Layout, day_first: NDArray[np.float64], month_first: NDArray[np.float64], live: Mask
) -> NDArray[np.float64]:
    differ = live & (day_first != month_first) & ~np.isnan(day_first)
    not_day_first, not_month_first = (
        np.isinf(one[differ]).any() for one in (day_first, month_first)
    )
    if differ.any() and not_day_first == not_month_first:
        problem = (
            f"the dates ({layout.table.locate(differ, 1)}) don't show whether the day or the month "
            "comes first. Use the role time_dmy for the day, or time_mdy for the month"
        )
        raise ask_for(layout.table, "time_dmy", problem, layout.positions["time"])
    return month_first if not_day_first else day_first
