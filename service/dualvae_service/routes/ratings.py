"""The review model's ratings."""

from fastapi import Request, Response

from dualvae_model.results import Rating
from dualvae_service.context import CachedRoute, PathId, follower_of, require_log, router_for
from dualvae_service.errors import ApiError, json_response
from dualvae_service.follower import Follower

router = router_for("Ratings", CachedRoute)


@router.get("/rating/{user}/{item}", response_model=Rating)
async def get_rating(request: Request, user: PathId, item: PathId) -> Response:
    """The rating that a user would give, by factor, with quotations from the reviews."""
    require_log(request)
    follower = follower_of(request)
    if answer := rating_of(follower, user, item):
        return json_response(answer)
    if follower.ratings is None:
        advice = follower.refusals.get("train-reviews", "Run `dualvae train-reviews`.")
        raise ApiError(404, "no_review_model", f"No review model is serving. {advice}")
    if follower.ratings.user_index(user, follower.state.erased) is None:
        raise ApiError(404, "unknown_user", f"The review model does not know user {user!r}.")
    raise ApiError(404, "unknown_item", f"The review model does not know item {item!r}.")


def rating_of(follower: Follower, user_id: str, item_id: str) -> Rating | None:
    ratings = follower.ratings
    return ratings.rate(user_id, item_id, follower.state.erased) if ratings else None
