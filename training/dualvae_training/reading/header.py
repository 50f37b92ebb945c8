"""Which of a file's first rows, if any, names the columns."""

import re
from collections import Counter
from collections.abc import Callable

# How strongly a cell suggests a header: 0 for not at all, 1 for an ordinary word that could also
# be data ("book"), 2 for a column name ("book_id").
NameScore = Callable[[str], int]

_SEARCHED_ROWS = 50
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")


def is_numeric(cell: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(cell))


def likely_header(lines: list[str], score: NameScore) -> str | None:
    """The first line that holds several column names, whatever separates them."""
    for line in lines[:_SEARCHED_ROWS]:
        if sum(map(score, set(re.split(r"[,;|\t]", line)))) > 2:
            return line
    return None


def find_header(rows: list[list[str]], score: NameScore) -> tuple[int, bool]:
    """The index of the table's first row, below any titles, and whether it is a header."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = Counter(count for count in filled if count).most_common(1)[0][0]
    candidates = [index for index, count in enumerate(filled) if count >= min(usual, 2)]
    first = candidates[0]

    def evidence(index: int) -> int:
        scores = [score(cell) for cell in set(rows[index]) if not is_numeric(cell)]
        # One name among data is a coincidence, unless it stands where a header would.
        if sum(map(bool, scores)) < 2 and (index != first or any(map(is_numeric, rows[index]))):
            return 0
        return sum(scores)

    best = max(candidates[:_SEARCHED_ROWS], key=evidence)
    if evidence(best) > (1 if best == first else 2):
        return best, True
    if rows[first] == ["", *map(str, range(len(rows[first]) - 1))]:
        return first, True  # pandas, for a frame with an index and no column names.
    return first, _words_above_numbers(rows[first], [rows[index] for index in candidates[1:]])


def _words_above_numbers(first: list[str], below: list[list[str]]) -> bool:
    if len(first) == 1 or any(map(is_numeric, first)):
        return False
    for position, name in enumerate(first):
        cells = [row[position] for row in below if position < len(row) and row[position]]
        if name and sum(map(is_numeric, cells)) > 0.9 * len(cells):
            return True
    return False
