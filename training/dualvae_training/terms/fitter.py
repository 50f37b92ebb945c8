"""What the fitter of every term does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

import numpy as np
from scipy.sparse import csr_array

from dualvae_model.arrays import Floats
from dualvae_model.networks.settings import FitSettings
from dualvae_model.terms.links import Links
from dualvae_model.terms.sources import Weighting
from dualvae_training.progress import Track
from dualvae_training.terms.data import TrainingData
from dualvae_training.validation.pool import Pool

if TYPE_CHECKING:
    import torch

SomeTerm = TypeVar("SomeTerm")
Choices = Mapping[str, float]  # A value for each setting of the blend.


@dataclass(frozen=True)
class Setting:
    """A number that needs no refit. Validation moves it along `grid`, unless `--set` fixes it."""

    start: float
    grid: tuple[float, ...]
    least: float = -2
    most: float = 4


WEIGHTS = tuple(round(2 ** (step / 2), 3) for step in range(-10, 11))
DECAYS = (0, 0.15, 0.3, 0.5, 0.75, 1, 1.5, 2, 3)
# Settings that several terms read.
TREND = {"trend": Setting(0, (0, 0.25, 0.5, 0.75, 1, 1.5))}
VIEW_WEIGHT = {"view_weight": Setting(1, (0.06, 0.125, 0.25, 0.5, 1), 0.001, 1)}


def weight_setting(start: float) -> Setting:
    """Beside the 1 that DualVAE and the links share. Validation drops a term that does not pay."""
    return Setting(start, WEIGHTS, 0, 1000)


@dataclass
class FitContext:
    """What all fitters share."""

    settings: FitSettings
    device: "torch.device"
    seed: int
    track: Track
    earlier_aspects: Floats | None  # The previous model's (item, aspect) probabilities.
    spectral_items: "torch.Tensor | None" = None  # DualVAE's start, once its fit has made it.


class TermFitter(ABC, Generic[SomeTerm]):
    """`fit` is called without the held-out rows, and then with all if the term has a weight."""

    name: ClassVar[str]
    # The weight is the setting `<name>_weight`. `term` may read only the others.
    settings: ClassVar[Mapping[str, Setting]]
    # What its values are divided by: their size for each history, their mean size, or nothing.
    scale: ClassVar[str] = "mean"

    def __init__(self, context: FitContext) -> None:
        self.context = context

    def applies(self, data: TrainingData) -> bool:
        """Whether these rows could teach it anything."""
        return True

    def start(self, with_seen: bool) -> Choices:
        """Where validation starts from. `with_seen` says whether its cases have repeats."""
        return {name: setting.start for name, setting in self.settings.items()}

    def fit(self, data: TrainingData) -> None:
        self.data = data

    @abstractmethod
    def term(self, choices: Choices) -> SomeTerm: ...

    def weight(self, choices: Choices) -> float:
        return choices[f"{self.name}_weight"]

    def values(self, choices: Choices, pool: Pool) -> Floats:
        """The term's values for validation's candidates. Override it only to save time."""
        return pool.values(self.term(choices))  # type: ignore[arg-type]


def links_of(
    table: csr_array,
    weights: Floats,
    source_scales: Floats | None,
    target_scales: Floats,
    weighting: Weighting,
    averaging: float,
) -> Links:
    """The links of a (source, target) table, with these weights times a scale at each end."""
    weights = weights * target_scales.astype(np.float32).take(table.indices)
    if source_scales is not None:
        weights *= np.repeat(source_scales, np.diff(table.indptr))
    offsets, targets = table.indptr.astype(np.int64), table.indices.astype(np.int32, copy=False)
    return Links(offsets, targets, weights.astype(np.float32, copy=False), weighting, averaging)
