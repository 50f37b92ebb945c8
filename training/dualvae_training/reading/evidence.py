"""What a table's sampled values say about its columns."""

import re
import statistics
from collections import defaultdict
from collections.abc import Collection

from dualvae_model.events.signals import Vocabulary
from dualvae_training.reading.tables import Field
from dualvae_training.reading.values import is_date, is_missing, is_unix_time, number

# With fewer rows, repeats and their absence are chance.
ENOUGH_ROWS = 20


def determines(key: Field, other: Field) -> bool:
    """Whether rows with one value of `key` nearly always have one value of `other`."""
    seen = defaultdict(set)
    for own, theirs in zip(key.sample, other.sample, strict=True):
        if not is_missing(own) and not is_missing(theirs):
            seen[own].add(theirs)
    return bool(seen) and sum(len(values) > 1 for values in seen.values()) <= (len(seen) + 30) // 50


def one_to_one(one: Field, other: Field) -> bool:
    enough = min(one.distinct, other.distinct) >= 5
    return enough and determines(one, other) and determines(other, one)


def describes(field: Field, subject: Field | None) -> bool:
    """Whether the field is a fact about the subject, as a birthday is, and not about the row."""
    repeats = subject and ENOUGH_ROWS <= 1.5 * subject.distinct <= len(subject.filled)
    return bool(subject and repeats and field.distinct > 1 and determines(subject, field))


def likeliest_title(fields: list[Field], item: Field) -> Field | None:
    """Of the columns of words that could name the item, the one with the most values."""
    wordy = (
        one for one in fields if one.share(re.compile(r"^(?!\w+://).*[^\W\d_]{3}").match) > 0.7
    )
    naming = [one for one in wordy if 2 * one.distinct > item.distinct and determines(item, one)]
    return max((f for f in naming if not holds_dates(f)), key=lambda f: f.distinct, default=None)


def varies(field: Field) -> bool:
    return field.distinct > 1 or len(field.filled) < ENOUGH_ROWS


def never_repeats(field: Field) -> bool:
    return field.distinct == len(field.filled) >= ENOUGH_ROWS


def never_together(one: Field, other: Field) -> bool:
    return not any(map(all, zip(one.sample, other.sample, strict=True)))


def match(field: Field, ids: Collection[str]) -> float:
    """The share of the field's distinct values that are among the ids."""
    found = sum(cell in ids or cell.removesuffix(".0") in ids for cell in set(field.filled))
    return found / max(field.distinct, 1)


def holds_dates(field: Field) -> bool:
    return field.share(is_date) > 0.7


def holds_times(field: Field) -> bool:
    return field.share(lambda cell: is_date(cell) or is_unix_time(cell)) > 0.7


def holds_events(field: Field, known: Vocabulary) -> bool:
    several = field.distinct < 50 and sum(map(known.__contains__, set(field.filled))) > 2
    return field.share(known.__contains__) > (0.1 if several else 0.5)


def holds_row_numbers(field: Field) -> bool:
    counted = [[str(start + row) for row in range(len(field.filled))] for start in (0, 1)]
    return len(field.filled) >= 10 and field.filled in counted


def holds_ratings(field: Field) -> bool:
    """Ratings lean to the top of their scale, while quantities and counts are mostly 1 or 2."""
    values = [number(cell) for cell in field.filled]
    if field.share(lambda cell: -1 <= number(cell) <= 10) <= 0.7 or any(v > 10 for v in values):
        return False
    positive = [value for value in values if value > 0]
    return bool(positive) and (set(values) <= {-1, 0, 1} or statistics.median(positive) >= 2.5)


def list_separator(field: Field) -> str | None:
    """What separates the ids, if the cells are lists of them.

    Unlike the words of a title or the parts of one id, any of them can come first.
    """
    for mark in (mark for mark in ",;| " if any(mark in cell for cell in field.filled)):
        lists = [[part.strip() for part in cell.split(mark)] for cell in set(field.filled)]
        later = [part for parts in lists for part in parts[1:]]
        firsts = {parts[0] for parts in lists}
        if len(lists) < 10 or 4 * sum(len(parts) > 1 for parts in lists) < len(lists):
            continue
        alike = 2 * sum(part in firsts for part in later) > len(later)
        has_digits = all(re.search(r"\d", part) for parts in lists for part in parts)
        # A large catalogue's ids may not repeat in a sample, but no one id has so many parts.
        if (has_digits and len(later) > 4 * len(lists)) or (alike and (has_digits or mark != " ")):
            return mark
    return None
