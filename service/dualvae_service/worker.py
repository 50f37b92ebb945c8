"""What one worker process holds for its handlers."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from dualvae_model.errors import NotFound
from dualvae_model.events.signals import Vocabulary
from dualvae_model.live import LiveModel
from dualvae_model.recommender import Recommender
from dualvae_model.results import Rating
from dualvae_service.cache import Cache
from dualvae_service.errors import ApiError
from dualvae_service.follower import Follower
from dualvae_service.metrics import Metrics


@dataclass(frozen=True)
class Worker:
    follower: Follower
    cache: Cache
    metrics: Metrics
    event_types: Vocabulary

    @property
    def live(self) -> LiveModel:
        """The model that serves now. Another may take its place while a handler awaits."""
        if (live := self.follower.state.live) is None:
            raise NotFound("no_model", "Only the review model is trained. Run `dualvae train`.")
        return live

    @property
    def recommender(self) -> Recommender:
        return Recommender(self.live, rate=self.rating)

    def rating(self, user_id: str, item_id: str) -> Rating | None:
        """None unless a review model serves and knows both."""
        ratings = self.follower.ratings
        return ratings.rate(user_id, item_id, self.follower.state.erased) if ratings else None

    def require_log(self) -> None:
        """Refuse to reveal a history while the log is down, as its owner may have been erased."""
        if outage := self.follower.outage:
            raise ApiError(503, "log_unavailable", str(outage))


async def current_worker(request: Request) -> Worker:
    worker: Worker = request.scope["state"]["worker"]
    return worker


CurrentWorker = Annotated[Worker, Depends(current_worker)]
