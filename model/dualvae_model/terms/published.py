"""DualVAE as published, for `--preset paper`: a shallow encoder, and rates through a sigmoid."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dualvae_model.arrays import Floats
from dualvae_model.terms.dualvae import DualVae, Encoding


@dataclass(frozen=True)
class PublishedDualVae(DualVae):
    """`rate_a = p_a c_a sigmoid(z_u . z_i + f(z_u) . f(z_i))`. An item's vector is `[z, f(z)]`."""

    saturates: ClassVar[bool] = True

    hidden_bias: Floats
    mean: Floats  # (width, table width): the layer that gives `z`.
    mean_bias: Floats
    skip: Floats  # (width, width): the layer `f`.
    skip_bias: Floats

    def gate(self, probabilities: Floats) -> Floats:
        return probabilities

    def layers(self, pooled: Floats) -> tuple[Floats, Floats]:
        latents = np.tanh(pooled + self.hidden_bias) @ self.mean.T + self.mean_bias
        return latents, np.hstack([latents, np.tanh(latents @ self.skip.T + self.skip_bias)])

    def slopes(self, encoding: Encoding, item_latents: Floats) -> Floats:
        """This encoder is not linear, so the direction holds only to first order."""
        direct, through_skip = np.hsplit(item_latents, 2)
        skip_slopes = 1 - np.hsplit(encoding.vectors, 2)[1] ** 2
        to_latents = direct + (through_skip * skip_slopes) @ self.skip
        hidden_slopes = 1 - np.tanh(encoding.pooled + self.hidden_bias) ** 2
        slopes: Floats = (to_latents @ self.mean) * hidden_slopes
        return slopes
