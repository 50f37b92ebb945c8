"""The model's description, probes, metrics and the explorer page."""

from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from dualvae_service import answers, schemas
from dualvae_service.context import BareRoute, context_of, follower_of, live_of, router_for
from dualvae_service.errors import json_response
from dualvae_service.metrics import exposition

STATIC = Path(__file__).parent.parent / "static"
PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"
_REVIEW_FIELDS = set(schemas.ReviewModel.model_fields)

router = router_for("Status", BareRoute)


@router.get("/model", response_model=schemas.Model)
async def get_model(request: Request) -> Response:
    """The version that serves, its data counts, settings and validation figures."""
    manifest = live_of(request).bundle.manifest
    fields = manifest.model_dump(include=set(schemas.Model.model_fields))
    ratings = follower_of(request).ratings
    reviews = ratings and ratings.bundle.manifest.model_dump(include=_REVIEW_FIELDS)
    return json_response(fields | {"created": answers.moment(manifest.created), "reviews": reviews})


@router.get("/health/live", response_model=schemas.Health)
async def is_live(request: Request) -> Response:
    """The process answers."""
    return json_response({"status": "ok"})


@router.get("/health/ready", response_model=schemas.Health)
async def is_ready(request: Request) -> Response:
    """A model is loaded. `stale`: the event log cannot be read; `read_only`: writes fail."""
    return json_response({"status": follower_of(request).status})


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(request: Request) -> Response:
    """Prometheus metrics, added up over the workers."""
    context = context_of(request)
    connected = context.cache.shared.connected if context.cache.shared else None
    return Response(exposition(context.follower, connected), media_type=CONTENT_TYPE_LATEST)


@router.get("/", include_in_schema=False)
async def explorer(request: Request) -> Response:
    return FileResponse(STATIC / "index.html", headers={"content-security-policy": PAGE_POLICY})
