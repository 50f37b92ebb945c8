"""The settings of a DGCLR fit. docs/reviews.md says what each one does."""

from dataclasses import dataclass

from dualvae_model.networks.settings import check_limits

_LIMITS = {
    "width": (2, 256),
    "factors": (1, 16),
    "layers": (1, 3),
    "steps": (1, 100_000),
    "sampled_edges": (100, 1e9),
    "tau": (0.02, 100),
    "eta": (0, 1),
    "dropout": (0, 0.99),
}


@dataclass(frozen=True)
class ReviewSettings:
    width: int = 32
    factors: int = 4
    layers: int = 1
    tau: float = 0.5
    eta: float = 0.7
    dropout: float = 0.3
    node_contrast: float = 0.02
    edge_contrast: float = 0.1
    attention: bool = True
    learning_rate: float = 0.02
    steps: int = 150
    sampled_edges: int = 500_000

    def __post_init__(self) -> None:
        check_limits(self, _LIMITS)
        if self.width % self.factors:
            raise ValueError("width must be a multiple of factors")
