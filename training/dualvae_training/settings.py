"""What `--preset` and `--set KEY=VALUE` ask for."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from dualvae_model.errors import UserError, first_problem
from dualvae_model.networks.review_settings import ReviewSettings
from dualvae_model.networks.settings import PRESETS, FitSettings

Parsed = TypeVar("Parsed")
Exponent = Annotated[float, Field(ge=-2, le=2)]


class Blend(BaseModel, frozen=True):
    """The settings of the score that need no refit. Validation starts from these defaults."""

    latent_weight: float = Field(default=0.4, ge=0, le=1)
    kappa: Exponent = 0
    alpha: Exponent = 0.1
    sharpness: float = Field(default=1, gt=0, le=3)
    power: float = Field(default=0.5, ge=0.1, le=2)
    trend: Exponent = 0
    half_life: float = Field(default=0, ge=0, allow_inf_nan=False)
    focus: int = Field(default=8, ge=1, le=16)


PUBLISHED_BLEND = Blend(latent_weight=1, alpha=0, power=1, focus=1)

# Settings that the preset's network does not read, or that would change what it is.
_FOREIGN = {
    "default": {"rate_scale"},
    "paper": {"neighbours", "tau", "noise", "smoothing", *Blend.model_fields},
}


@dataclass(frozen=True)
class Settings:
    preset: str
    overrides: dict[str, Any]
    blend: Blend  # Validation chooses the fields that were not set.
    seed: int = 0
    device: str = "auto"

    def for_data(self, users: int, items: int, pairs: int) -> FitSettings:
        return replace(PRESETS[self.preset](users, items, pairs), **self.overrides)


def parse_settings(
    preset: str, overrides: Mapping[str, str], seed: int = 0, device: str = "auto"
) -> Settings:
    example = asdict(PRESETS[preset](1, 1, 1))
    keys = [key for key in (*example, *Blend.model_fields) if key not in _FOREIGN[preset]]
    _require_known(overrides, keys)
    given = {key: value for key, value in overrides.items() if key in example}
    fit = _validated(FitSettings, example | given)
    blend = _validated(Blend, {k: v for k, v in overrides.items() if k not in example})
    return Settings(preset, {key: getattr(fit, key) for key in given}, blend, seed, device)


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
