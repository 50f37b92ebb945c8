"""Scratch folders hold copies of users' rows, so they must go even if the command is stopped."""

import os
import secrets
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_folders: list[Path] = []


def exit_on_signals(status: int | None = None) -> None:
    """SIGTERM and SIGHUP delete the scratch folders and exit. As PID 1 they would do nothing.

    The handler raises nothing, since DuckDB and finalisers swallow exceptions. All that a command
    stores is safe against a sudden end.
    """

    def stop(number: int, _: object) -> None:
        for _ in range(3):  # Another thread may still be making files.
            for folder in _folders:
                shutil.rmtree(folder, ignore_errors=True)
        os._exit(128 + number if status is None else status)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under `nohup`.
            signal.signal(number, stop)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    folder = parent.absolute() / f".dualvae-{secrets.token_hex(8)}"
    _folders.append(folder)
    try:
        folder.mkdir(0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _folders.remove(folder)


@contextmanager
def private_tmpdir() -> Iterator[Path]:
    """Meanwhile, every temporary file of this process is made in one scratch folder."""
    outer = tempfile.gettempdir()
    with scratch_folder(Path(outer)) as folder:
        tempfile.tempdir = str(folder)
        try:
            yield folder
        finally:
            tempfile.tempdir = outer
