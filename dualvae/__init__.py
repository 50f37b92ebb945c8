"""Recommendations whose explanations add up exactly to the score.

`train` learns a model, `load` opens a stored one, and `connect` talks to a running service.
Each name is imported on first use, so that a client pays for neither torch nor numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from dualvae.client import Accepted, Client, connect
    from dualvae.loading import load
    from dualvae.publishing import HeldBack
    from dualvae.training import train
    from dualvae.transport import ServiceError
    from dualvae_model.errors import NotFound, UserError
    from dualvae_model.recommender import Recommender
    from dualvae_model.results import (
        AspectScore,
        Because,
        Explanation,
        FactorRating,
        Latents,
        ListedItem,
        Quotation,
        Rating,
        Recommendations,
        Similar,
    )
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'dualvae' has no attribute {name!r}")
        return getattr(import_module(_MODULES.get(name, "dualvae_model.results")), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


_MODULES = {
    "train": "dualvae.training",
    "load": "dualvae.loading",
    "connect": "dualvae.client",
    "Accepted": "dualvae.client",
    "Client": "dualvae.client",
    "Recommender": "dualvae_model.recommender",
    "UserError": "dualvae_model.errors",
    "NotFound": "dualvae_model.errors",
    "HeldBack": "dualvae.publishing",
    "ServiceError": "dualvae.transport",
}

__all__ = [
    "Accepted",
    "AspectScore",
    "Because",
    "Client",
    "Explanation",
    "FactorRating",
    "HeldBack",
    "Latents",
    "ListedItem",
    "NotFound",
    "Quotation",
    "Rating",
    "Recommendations",
    "Recommender",
    "ServiceError",
    "Similar",
    "UserError",
    "connect",
    "load",
    "train",
]
