"""The settings of a DualVAE fit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FitSettings:
    published: bool = False
    aspects: int = 8
    width: int = 64
    epochs: int = 8
    batch: int = 512
    learning_rate: float = 0.01
    negatives: int = 1024
    tau: float = 0.1
    aspect_temperature: float = 0.15
    mix: float = 0.3
    dropout: float = 0.5
    noise: float = 0.3
    kl_weight: float = 0.2
    gamma: float = 0.1
    user_aspects: bool = True
    item_aspects: bool = True
    row_negatives: bool = True
    aspect_negatives: bool = True
    neighbourhood_positives: bool = True
    # experiments
    row_power: float = 0.0
    bias_start: float = 0.0
    bias_rate: float = 1.0
    start_scale: float = 0.1
    decay: float = 0.0
    cap: int = 0
    smooth: float = 0.0
    hidden: int = 40
    own_weights: bool = True
    sample_frozen: bool = False
    svd_power: float = 1.0
