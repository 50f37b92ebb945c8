"""The settings of a DualVAE fit, and the presets. docs/model.md says what each one does."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

_AT_LEAST_ONE = ("aspects", "width", "epochs", "batch", "negatives")
_LIMITS = dict.fromkeys(_AT_LEAST_ONE, (1, 100_000)) | {
    "aspects": (1, 64),
    "width": (1, 1024),
    "neighbours": (0, 1000),
    "tau": (0.02, 100),
    "aspect_temperature": (0.01, 100),
    "mix": (0, 1),
    "dropout": (0, 0.99),
}


@dataclass(frozen=True)
class FitSettings:
    preset: ClassVar[str] = "default"

    aspects: int
    width: int
    epochs: int
    batch: int
    learning_rate: float
    negatives: int
    neighbours: int
    tau: float
    aspect_temperature: float
    gamma: float
    kl_weight: float
    mix: float = 0
    dropout: float = 0
    noise: float = 0
    balance: float = 0
    smoothing: float = 0
    rate_scale: float = 1
    # The paper's ablations.
    user_aspects: bool = True
    item_aspects: bool = True
    row_negatives: bool = True
    aspect_negatives: bool = True
    neighbourhood_positives: bool = True

    def __post_init__(self) -> None:
        check_limits(self, _LIMITS)


class PaperSettings(FitSettings):
    """The same settings, for the network as it was published."""

    preset = "paper"


def check_limits(settings: object, limits: Mapping[str, tuple[float, float]]) -> None:
    for name, value in vars(settings).items():
        least, most = limits.get(name, (0, 1e30))
        if not least <= value <= most:
            raise ValueError(f"{name} must be between {least:g} and {most:g}")


def _clip(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)


def default(users: int, items: int, pairs: int) -> FitSettings:
    """Dense data wants a softer link, more neighbours and less NRC; large data, fewer passes."""
    density = _clip(1000 * pairs / (users * items), 1, 40)
    return FitSettings(
        aspects=8,
        width=96,
        epochs=round(
            max(_clip(560_000 / (users + items), 5, 8), min(120_000 / (users + items), 10))
        ),
        # The optimiser touches a whole table at each step, so the steps an epoch are bounded.
        batch=round(_clip(max(users, items) / 100, 512, 4096)),
        learning_rate=0.01,
        negatives=round(_clip(items / 32, 512, 1024)),
        neighbours=round(_clip(pairs / items, 100, 200)),
        tau=round(0.105 * density**0.14, 3),
        aspect_temperature=0.2,
        gamma=round(0.3 * density**-0.3, 2),
        kl_weight=0.2,
        # A short history has little to spare.
        dropout=round(_clip((pairs / users - 20) / 30, 0.15, 0.65 * density**-0.07), 2),
        noise=0.3,
        balance=0.1,
        smoothing=0.5,
    )


def paper(users: int, items: int, pairs: int) -> FitSettings:
    """Unscaled, the published rate stays near or below 1 / aspects, where its sigmoid is flat."""
    density = _clip(150 * pairs / (users * items), 1, 5)
    return PaperSettings(
        aspects=5,
        width=20,
        epochs=math.ceil(_clip(2_400_000 / (users + items), 32, 150)),
        batch=128,
        learning_rate=0.006,
        negatives=1024,
        neighbours=0,
        tau=1,
        aspect_temperature=round(0.25 + 0.15 * density, 2),
        gamma=round(1.225 - 0.225 * density, 2),
        kl_weight=1,
        rate_scale=round(2.5 + 0.5 * density, 2),
    )


PRESETS = {"default": default, "paper": paper}
