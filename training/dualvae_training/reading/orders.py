"""What the lines of one order tell about each other: guests, customers, times and refunds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualvae_training.reading.cleaning import RowFilter
from dualvae_training.reading.columns import Column, Mask
from dualvae_training.reading.names import INTERACTIONS, is_named
from dualvae_training.reading.report import quoted
from dualvae_training.reading.values import (
    MISSING,
    is_date,
    is_missing,
    is_status,
    is_undone,
    number,
)

_NOBODY = MISSING | {"-1", "guest", "anonymous", "unknown", "undefined", "gast", "invitado"}


def without_guests(rows: RowFilter, visits: Column) -> Column:
    """The users. Shops write 0 or NULL for every guest, who would become one enormous customer."""
    users = rows["user"]
    suspects = [
        cell for cell in users.values[1:] if cell.lower() in _NOBODY or not cell.strip("0-.")
    ]
    if not suspects or len(suspects) == len(users.values) - 1:
        return users
    marked = users.where(set(suspects).__contains__)
    numeric = not (
        rows.live & ~marked & ~users.where(lambda cell: cell.isdecimal() or not cell)
    ).any()
    guests = {cell for cell in suspects if numeric and is_missing(cell)}
    if len(visits.values) == 1:
        # Without orders, a guest's rows would be of no use, and a heavy user's look the same.
        sizes = np.bincount(users.codes[rows.live & ~marked], minlength=2)[1:]
        heavy = np.count_nonzero(marked) > 5 * max(sizes.max(), 4)
        doubtful = marked if heavy else users.where(guests.__contains__)
        remark = "is read as a user's id. Empty the cell if it means nobody"
        rows.note(doubtful, f"{quoted(users[int(doubtful.argmax())])} {remark}")
        return users
    placed = rows.live & (visits.codes > 0) & (users.codes > 0)
    pairs = np.unique(users.codes[placed].astype(np.int64) << 32 | visits.codes[placed])
    counts = dict(zip(users.values, np.bincount(pairs >> 32, None, len(users.values)), strict=True))
    own = {cell: counts.pop(cell) for cell in suspects}
    guests |= {cell for cell, count in own.items() if count > 2 * max(counts.values()) + 1}
    for guest in sorted(guests):
        rows.note(users.where(guest.__eq__), f"{quoted(guest)} is read as a guest, and no user")
    return users.rewrite(lambda cell: "" if cell in guests else cell) if guests else users


def from_same_order(values: NDArray[Any], blank: Mask, orders: Column) -> NDArray[Any]:
    """Each blank takes its order's value, if the other lines agree on one."""
    if len(orders.values) == 1 or not blank.any():
        return values
    given = ~blank & (orders.codes > 0)
    shared, known = np.zeros(len(orders.values), values.dtype), np.zeros(len(orders.values), bool)
    shared[orders.codes[given]], known[orders.codes[given]] = values[given], True
    known[orders.codes[given & (values != shared[orders.codes])]] = False
    return np.where(blank & known[orders.codes], shared[orders.codes], values)


def undone_rows(rows: RowFilter, orders: Column) -> Mask:
    """The rows that any status column calls refunded, cancelled or failed."""
    undone = np.zeros(len(rows.live), np.bool_)
    for field in rows.layout.roles.get("status", []):
        column = rows.loaded.text[field]
        # Under a name such as `Cancelled at`, any date or a yes says so.
        # Among statuses, a yes such as "active" does not.
        own = column.where(is_undone)
        if is_named(field.name, *INTERACTIONS["status"]) or not any(map(is_status, column.values)):
            own = own | column.where(lambda cell: is_date(cell) or number(cell) > 0)
        follows = np.append(False, orders.codes[1:] == orders.codes[:-1]) & (orders.codes > 0)
        # A column that only first lines fill is about the order, and any other about the line.
        if not column.codes[follows].any():
            own = from_same_order(own, column.codes == 0, orders)
        undone |= own
    return undone
