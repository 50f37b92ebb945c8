"""The model's description, probes, metrics and the explorer page."""

from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from dualvae_service import schemas
from dualvae_service.metrics import exposition
from dualvae_service.routing import Policy, router_for
from dualvae_service.schemas import Json, as_datetime
from dualvae_service.worker import CurrentWorker

STATIC = Path(__file__).parent.parent / "static"
PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"
_REVIEW_FIELDS = set(schemas.ReviewModel.model_fields)

router = router_for("Status")


@router.get("/model", response_model=schemas.Model)
@Policy(catch_up=False)
async def get_model(worker: CurrentWorker) -> Json:
    """The version that serves, its data counts, settings and validation figures."""
    manifest, ratings = worker.live.bundle.manifest, worker.follower.ratings
    fields = manifest.model_dump(include=set(schemas.Model.model_fields))
    reviews = ratings and ratings.bundle.manifest.model_dump(include=_REVIEW_FIELDS)
    return fields | {"created": as_datetime(manifest.created), "reviews": reviews}


@router.get("/health/live", response_model=schemas.Health)
@Policy(catch_up=False, ignore_query=True)
async def is_live() -> Json:
    """The process answers."""
    return {"status": "ok"}


@router.get("/health/ready", response_model=schemas.Health)
@Policy(catch_up=False, ignore_query=True)
async def is_ready(worker: CurrentWorker) -> Json:
    """A model is loaded. `stale`: the event log cannot be read; `read_only`: writes fail."""
    return {"status": worker.follower.status}


@router.get("/metrics", response_class=PlainTextResponse)
@Policy(catch_up=False)
async def get_metrics(worker: CurrentWorker) -> Response:
    """Prometheus metrics, added up over the workers."""
    connected = worker.cache.shared.connected if worker.cache.shared else None
    return Response(exposition(worker.follower, connected), media_type=CONTENT_TYPE_LATEST)


@router.get("/", include_in_schema=False)
@Policy(catch_up=False, ignore_query=True)
async def explorer(request: Request) -> Response:
    page = (STATIC / "index.html").read_text(encoding="utf-8")
    if prefix := request.scope["root_path"]:
        # The page's links are relative, and it may have been opened with no slash after the prefix.
        page = page.replace("<head>", f'<head><base href="{prefix}/">', 1)
    return HTMLResponse(page, headers={"content-security-policy": PAGE_POLICY})
