"""Lists and explanations."""

from typing import Annotated, Any, TypeVar

from fastapi import Query

from dualvae_model.options import (
    BoostOptions,
    ExplainQuery,
    ListQuery,
    Options,
    RankQuery,
    RecommendQuery,
)
from dualvae_model.results import Explanation, Recommendations, Similar
from dualvae_service.routing import DependsOn, PathId, Policy, router_for
from dualvae_service.worker import CurrentWorker, Worker

router = router_for("Lists")

ListInQuery = Annotated[ListQuery, Query()]
AnyList = TypeVar("AnyList", Recommendations, Similar)


@router.get("/recommend/{user}")
@Policy(cache=DependsOn(user="user"), count_source=True)
async def recommend(worker: CurrentWorker, user: PathId, options: ListInQuery) -> Recommendations:
    """The best items for a user; the popular ones if nothing is known of them."""
    return _mark_stale(worker, options, worker.recommender.recommend(user, **_given(options)))


@router.get("/explain/{user}/{item}")
@Policy(cache=DependsOn(user="user", reviews=True))
async def explain(
    worker: CurrentWorker, user: PathId, item: PathId, options: Annotated[BoostOptions, Query()]
) -> Explanation:
    """A pair's score by aspect, and the history items behind it."""
    worker.require_log()
    return worker.recommender.explain(user, item, **_given(options))


@router.get("/similar/{item}")
@Policy(cache=DependsOn())
async def similar(worker: CurrentWorker, item: PathId, options: ListInQuery) -> Similar:
    """What people who chose this item also choose."""
    return _mark_stale(worker, options, worker.recommender.similar(item, **_given(options)))


@router.post("/recommend")
@Policy(count_source=True)
async def recommend_for_session(worker: CurrentWorker, body: RecommendQuery) -> Recommendations:
    """A list for a session or a basket. Nothing is stored."""
    return _mark_stale(worker, body, worker.recommender.recommend(**_given(body)))


@router.post("/explain")
async def explain_for_session(worker: CurrentWorker, body: ExplainQuery) -> Explanation:
    """The explanation for a session or a basket."""
    if body.user is not None:
        worker.require_log()
    return worker.recommender.explain(**vars(body))


@router.post("/rank")
async def rank(worker: CurrentWorker, body: RankQuery) -> Recommendations:
    """The given items, best first; unknown ones last, with a null score.

    Unavailable and rejected items are left out. Seen ones stay, unless `seen` says otherwise.
    """
    return _mark_stale(worker, body, worker.recommender.rank(**_given(body)))


def _given(options: Options) -> dict[str, Any]:
    return {name: getattr(options, name) for name in options.model_fields_set}


def _mark_stale(worker: Worker, options: ListQuery, answer: AnyList) -> AnyList:
    """While the log is down a list is `stale`, and its user may have been erased since.

    So buy-again, which is a history, is refused, and the reasons, which cite one, are left out.
    """
    if options.seen == "only":
        worker.require_log()
    answer.stale = bool(worker.follower.outage)
    if answer.stale and options.because and isinstance(answer, Recommendations) and answer.user:
        for item in answer.items:
            vars(item).pop("reason", None)
    return answer
