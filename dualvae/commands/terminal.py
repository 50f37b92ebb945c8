"""What the commands show. Users' text is never read as markup or as control codes."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from rich.table import Table

from dualvae_model.errors import printable

Step = TypeVar("Step")


def _console(*, stderr: bool, wrap: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=not wrap)


def say(*lines: str) -> None:
    for line in lines:
        _console(stderr=False).print(printable(line))


def note(*lines: str) -> None:
    """Progress and errors, on standard error."""
    for line in lines:
        _console(stderr=True).print(printable(line))


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*map(printable, row))
    console = _console(stderr=False, wrap=True)
    console.print(table, width=None if console.is_terminal else 200, crop=False)


def track(steps: Sequence[Step], description: str) -> Iterator[Step]:
    console = _console(stderr=True, wrap=True)
    if not console.is_terminal:
        for number, step in enumerate(steps, 1):
            note(f"{description} {number}/{len(steps)}" if len(steps) > 1 else description)
            yield step
        return
    with Progress(*Progress.get_default_columns()[:3], TimeElapsedColumn(), console=console) as bar:
        yield from bar.track(steps, description=f"{description:26}")
