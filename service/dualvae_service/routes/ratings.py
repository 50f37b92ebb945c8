"""The review model's ratings."""

from fastapi import Request, Response

from dualvae_model.reviews.ratings import Quote
from dualvae_service import schemas
from dualvae_service.answers import Answer
from dualvae_service.context import CachedRoute, PathId, follower_of, require_log, router_for
from dualvae_service.errors import ApiError, json_response
from dualvae_service.follower import Follower

router = router_for("Ratings", CachedRoute)


@router.get("/rating/{user}/{item}", response_model=schemas.Rating)
async def get_rating(request: Request, user: PathId, item: PathId) -> Response:
    """The rating that a user would give, by factor, with quotations from the reviews."""
    require_log(request)
    follower = follower_of(request)
    if answer := rating_of(follower, user, item):
        return json_response(answer)
    if follower.ratings is None:
        advice = follower.refusals.get("train-reviews", "Run `dualvae train-reviews`.")
        raise ApiError(404, "no_review_model", f"No review model is serving. {advice}")
    if follower.ratings.user_index(user, follower.served.erased) is None:
        raise ApiError(404, "unknown_user", f"The review model does not know user {user!r}.")
    raise ApiError(404, "unknown_item", f"The review model does not know item {item!r}.")


def rating_of(follower: Follower, user_id: str | None, item_id: str) -> Answer | None:
    ratings, erased = follower.ratings, follower.served.erased
    if ratings is None or user_id is None:
        return None
    user, item = ratings.user_index(user_id, erased), ratings.item_index.get(item_id)
    if user is None or item is None:
        return None
    bundle = ratings.bundle
    by_factor, weights = (column.tolist() for column in ratings.predict(user, item))
    of_item = ratings.quotes(bundle.items, item, erased)
    of_user = ratings.quotes(bundle.users, user, erased)
    total = sum(rating * weight for rating, weight in zip(by_factor, weights, strict=True))
    return {
        "user": user_id,
        "item": item_id,
        "model": ratings.version,
        "rating": min(max(total, bundle.manifest.scale.lowest), bundle.manifest.scale.highest),
        "unclipped": total,
        "factors": [
            {
                "factor": number,
                "rating": by_factor[number],
                "weight": weights[number],
                "words": factor.words,
                "item_quotes": _quotations(of_item[number]),
                "user_quotes": _quotations(of_user[number]),
            }
            for number, factor in enumerate(bundle.manifest.factors)
        ],
    }


def _quotations(quotes: list[Quote]) -> list[Answer]:
    return [{"text": text, "rating": rating, "item": item_id} for text, rating, item_id in quotes]
