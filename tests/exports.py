"""One small shop's orders, to be written out in the layouts of different programs."""

import csv
import io
import json
import random
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

_COLOURS, _THINGS = ["Red", "Blue", "Green", "Grey"], ["Cup", "Pot", "Jug", "Tray", "Bowl"]
TITLES = {f"P{number:02}": f"{_COLOURS[number % 4]} {_THINGS[number // 4]}" for number in range(20)}


class Line(NamedTuple):
    row: int
    order: int
    first: bool  # Of its order.
    user: int
    sku: str
    when: datetime

    @property
    def title(self):
        return TITLES[self.sku]

    @property
    def email(self):
        return f"c{self.user}@example.org"

    @property
    def date(self):
        return f"{self.when:%Y-%m-%d %H:%M:%S}"


def _lines():
    chance, lines = random.Random(0), []
    for order in range(60):
        when = datetime(2024, 1, 13, 9, tzinfo=UTC) + timedelta(hours=31 * order)
        for place, sku in enumerate(chance.sample(sorted(TITLES), chance.randint(1, 5))):
            lines.append(Line(len(lines), 500 + order, place == 0, 1 + order % 24, sku, when))
    return lines


LINES = _lines()
ORDERS = [[line for line in LINES if line.order == order] for order in range(500, 560)]


def pairs(user="{user}", item="{sku}", lines=LINES):
    return {(cell(user, line), cell(item, line)) for line in lines}


def cell(spec, line):
    """`spec` is a function of the line, or a template over its attributes."""
    if callable(spec):
        return str(spec(line))
    extra = {"title": line.title, "email": line.email, "date": line.date}
    return spec.format(**line._asdict(), **extra)


def on_first(spec):
    return lambda line: cell(spec, line) if line.first else ""


def export(columns, lines=LINES, *, header=True, delimiter=","):
    """`columns` maps each header to its `cell`."""
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    writer.writerows([columns] * header)
    writer.writerows([cell(spec, line) for spec in columns.values()] for line in lines)
    return file.getvalue()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


PLAIN = {"customer_id": "{user}", "sku": "{sku}"}
