"""What `--preset` and `--set KEY=VALUE` ask for."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from dualvae_model.errors import UserError, first_problem
from dualvae_model.networks.review_settings import ReviewSettings
from dualvae_model.networks.settings import PRESETS, FitSettings

Parsed = TypeVar("Parsed")

# Settings that the preset's network does not read, or that would change what it is.
_FOREIGN = {"default": {"rate_scale"}, "paper": {"neighbours", "tau", "noise", "smoothing"}}


@dataclass(frozen=True)
class Settings:
    preset: str
    overrides: dict[str, Any]
    blend: dict[str, float]  # Validation chooses the blend's other settings.
    seed: int = 0
    device: str = "auto"

    def for_data(self, users: int, items: int, pairs: int) -> FitSettings:
        return replace(PRESETS[self.preset](users, items, pairs), **self.overrides)


def parse_settings(
    preset: str, overrides: Mapping[str, str], seed: int = 0, device: str = "auto"
) -> Settings:
    example = asdict(PRESETS[preset](1, 1, 1))
    keys = [key for key in example if key not in _FOREIGN[preset]]
    given = {key: value for key, value in overrides.items() if key in keys}
    fit = _validated(FitSettings, example | given)
    others = {key: value for key, value in overrides.items() if key not in given}
    blend = _blend_choices(preset, others, keys) if others else {}
    return Settings(preset, {key: getattr(fit, key) for key in given}, blend, seed, device)


def _blend_choices(preset: str, given: Mapping[str, str], fit_keys: list[str]) -> dict[str, float]:
    from dualvae_training.terms.presets import blend_settings  # It imports torch, which is slow.

    settings = blend_settings(preset)
    _require_known(given, [*fit_keys, *settings])
    choices = _validated(dict[str, float], given)
    for name, value in choices.items():
        least, most = settings[name].least, settings[name].most
        if not least <= value <= most:
            raise UserError(f"Bad --set value. {name} must be between {least:g} and {most:g}.")
    # A half-life takes the place of these two decays.
    return ({"latent_decay": 0.0, "links_decay": 0.0} if "half_life" in given else {}) | choices


def parse_review_settings(overrides: Mapping[str, str]) -> ReviewSettings:
    _require_known(overrides, list(asdict(ReviewSettings())))
    return _validated(ReviewSettings, overrides)


def _require_known(overrides: Mapping[str, str], keys: list[str]) -> None:
    if unknown := overrides.keys() - set(keys):
        raise UserError(f"Unknown setting {min(unknown)!r}. The settings are {', '.join(keys)}.")


def _validated(kind: type[Parsed], values: Mapping[str, Any]) -> Parsed:
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        raise UserError(f"Bad --set value. {first_problem(error.errors())}") from None
