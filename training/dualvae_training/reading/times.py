"""Dates and times, in Unix seconds. There are too many distinct ones to parse in Python."""

import numpy as np
from numpy.typing import NDArray

from dualvae_model.errors import UserError
from dualvae_model.events.posted import SPREADSHEET_DAYS, SPREADSHEET_EPOCH
from dualvae_training.reading.cleaning import RowFilter
from dualvae_training.reading.roles import Layout
from dualvae_training.reading.values import GROUPED_DIGITS, MISSING, is_unix_time, number

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_CLOCKS_WITH_ZONE = (" %H:%M:%S %z", " %H:%M:%S%z")
_OTHER_DATES = ("%Y-%m-%d", "%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_YEAR_2100 = 4_102_444_800


def _parse(text: str, *dates: str) -> str:
    formats = [date + clock for date in dates for clock in _CLOCKS + _CLOCKS_WITH_ZONE]
    return f"epoch(try_strptime({text}, {formats}))"


def time_sql(layout: Layout) -> dict[str, str]:
    """SQL for `seconds`: NaN for an empty cell, infinity for an unreadable one.

    Where days and months could be swapped, `month_first` is the other reading.
    """
    if not (role := layout.time_role):
        return {}
    field = layout[role]
    text, value = f"trim({field.sql})", f"try_cast({field.sql} AS DOUBLE)"
    if field.share(GROUPED_DIGITS.fullmatch) > 0.5:
        value = f"try_cast(regexp_replace({text}, '[^0-9]', '', 'g') AS DOUBLE)"
    cell, (first_day, last_day) = field.sql, SPREADSHEET_DAYS
    # Small numbers can order the rows, but among dates they are stray values.
    counts = field.share(lambda one: number(one) < first_day and not is_unix_time(one)) > 0.5
    counts = counts or field.share(lambda one: last_day < number(one) < 19e6) > 0.5
    days = f"round(({value} - {SPREADSHEET_EPOCH}) * 86400)"
    small = value if counts else f"if({value} BETWEEN {first_day} AND {last_day}, {days}, NULL)"
    # A second reading is costly, so it is made only where the first rows call for it. Dates with
    # dots put the day first everywhere.
    one_reading = role == "time" and field.filled and all(map(_has_one_reading, field.filled))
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
            WHEN {value} IS NOT NULL THEN {small}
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


def read_times(rows: RowFilter) -> NDArray[np.float64]:
    """Each row's time, or NaN."""
    computed = rows.loaded.arrays
    if "seconds" not in computed:
        return np.broadcast_to(np.nan, len(rows.live))
    seconds = computed.pop("seconds")
    if "month_first" in computed:
        seconds = _settle_order(rows, seconds, computed.pop("month_first"))
    unreadable = (seconds > _YEAR_2100) | (seconds < -_YEAR_2100)
    rows.note(unreadable, "kept without a time, as it is not a date that can be read")
    return np.where(unreadable, np.nan, seconds) if unreadable.any() else seconds


def _settle_order(
    rows: RowFilter, day_first: NDArray[np.float64], month_first: NDArray[np.float64]
) -> NDArray[np.float64]:
    differ = rows.live & (day_first != month_first) & ~np.isnan(day_first)
    not_day_first, not_month_first = (
        np.isinf(one[differ]).any() for one in (day_first, month_first)
    )
    if differ.any() and not_day_first == not_month_first:
        field = rows.layout["time"]
        raise UserError(
            f"{rows.loaded.locate(differ, 1)}: the dates don't show whether the day or the month "
            f"comes first. For the day, add {rows.layout.option('time_dmy', field)} and for the "
            f"month, {rows.layout.option('time_mdy', field)}"
        )
    return month_first if not_day_first else day_first
