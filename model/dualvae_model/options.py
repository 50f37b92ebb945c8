"""The list options as users give them, to the API and to `export` alike."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, StringConstraints

from dualvae_model.arrays import Floats, Ranked
from dualvae_model.errors import UserError
from dualvae_model.events.history import History
from dualvae_model.events.signals import MAX_ID_LENGTH
from dualvae_model.live import LiveModel
from dualvae_model.retrieval.ranking import DEEPEST, Rules, Seen, ranking

MAX_LIST = 10_000

Id = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID_LENGTH)]
Ids = Annotated[list[Id], Field(max_length=MAX_LIST)]
Boost = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,3}:([0-9]{1,3}(\.[0-9]*)?|\.[0-9]+)$")]


class BoostOptions(BaseModel):
    boost: list[Boost] = Field(
        default_factory=list,
        max_length=256,
        description="`ASPECT:FACTOR`, such as `1:2.5`, multiplies an aspect's score. 0 mutes it.",
    )

    def factors(self, aspect_count: int) -> Floats | None:
        """One factor an aspect, or None when all are 1."""
        if not self.boost:
            return None
        factors = np.ones(aspect_count, np.float32)
        for aspect, factor in (boost.split(":") for boost in self.boost):
            if int(aspect) >= aspect_count:
                raise UserError(f"boost names aspect {aspect}; the last is {aspect_count - 1}.")
            factors[int(aspect)] = float(factor)
        return None if (factors == 1).all() else factors


class ListOptions(BoostOptions):
    n: int = Field(default=20, ge=1, le=DEEPEST, description="How many items.")
    offset: int = Field(
        default=0, ge=0, lt=DEEPEST, description=f"`offset + n` is at most {DEEPEST}."
    )
    category: Ids = Field(default_factory=list, description="Only items in any of these.")
    exclude: Ids = Field(default_factory=list, description="Never these items.")
    seen: Seen = Field(default="exclude", description="`only` gives a buy-again list.")
    diversity: float = Field(
        default=0, ge=0, le=1, description="Spreads the list over the aspects."
    )

    def rules(self, live: LiveModel) -> Rules:
        return Rules(
            live.catalogue.allowed(self.category),
            np.array(live.catalogue.known(self.exclude)[0], np.int32),
            self.seen,
            self.factors(live.scorer.aspect_count),
            self.diversity,
        )

    def page(self, live: LiveModel, history: History, rules: Rules) -> Ranked:
        if self.offset + self.n > DEEPEST:
            raise UserError(f"offset + n is at most {DEEPEST}.")
        return ranking(live.scorer, history, rules, self.offset + self.n)[self.offset :]
