"""The values of `--set` and `--column`, from the command line or from Python."""

from collections.abc import Mapping, Sequence

from dualvae_model.errors import UserError


def parse_assignments(
    option: str, given: Mapping[str, object] | Sequence[str] | None
) -> dict[str, str]:
    """A mapping, or texts of the form `NAME=VALUE`, as a dict of texts."""
    if isinstance(given, Mapping):
        return {name: str(value) for name, value in given.items()}
    texts = [given] if isinstance(given, str) else given or ()
    for text in texts:
        if "=" not in text:
            raise UserError(f"{option} takes NAME=VALUE, not {text!r}.")
    return dict(text.split("=", 1) for text in texts)
