"""The files that the user named."""

import glob
from collections.abc import Sequence
from pathlib import Path

from dualvae_model.errors import UserError


def expand(paths: Sequence[str | Path]) -> list[Path]:
    """The files that paths and globs name, each once. An existing name is never a pattern."""
    files: dict[Path, Path] = {}
    for given in paths:
        path = Path(given).expanduser()
        if path.is_dir():
            raise UserError(f"{path} is a folder. Name its files, such as '{path / '*.csv'}'.")
        # Path.glob takes no absolute pattern.
        matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        found = sorted(match for match in matches if match.is_file())
        if not found:
            raise UserError(
                f"{path} is a pipe or a device. Save it as a file first."
                if path.exists()
                else f"No file matches {path}."
            )
        for file in found:
            files.setdefault(file.resolve(), file)
    if not files:
        raise UserError("No file was given.")
    return list(files.values())
