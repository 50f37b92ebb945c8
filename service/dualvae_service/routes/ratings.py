"""The review model's ratings."""

from dualvae_model.errors import NotFound
from dualvae_model.results import Rating
from dualvae_service.routing import DependsOn, PathId, Policy, router_for
from dualvae_service.worker import CurrentWorker

router = router_for("Ratings")


@router.get("/rating/{user}/{item}")
@Policy(cache=DependsOn(user="user", reviews=True))
async def get_rating(worker: CurrentWorker, user: PathId, item: PathId) -> Rating:
    """The rating that a user would give, by factor, with quotations from the reviews."""
    worker.require_log()
    if answer := worker.rating(user, item):
        return answer
    follower = worker.follower
    if follower.ratings is None:
        advice = follower.refusals.get("train-reviews", "Run `dualvae train-reviews`.")
        raise NotFound("no_review_model", f"No review model is serving. {advice}")
    if follower.ratings.user_index(user, follower.state.erased) is None:
        raise NotFound("unknown_user", f"The review model does not know user {user!r}.")
    raise NotFound("unknown_item", f"The review model does not know item {item!r}.")
