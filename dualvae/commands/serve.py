"""`dualvae serve`: check what can be checked, then hand over to uvicorn."""

import ipaddress
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import uvicorn

from dualvae.commands.terminal import note
from dualvae_model.errors import UserError
from dualvae_model.events.log import log_of
from dualvae_model.store.versions import ModelDirectory
from dualvae_service.settings import read_settings

SHUTDOWN_SECONDS = 8


def run_server(
    models: Path,
    events: str | None,
    host: str,
    port: int,
    workers: int = 1,
    redis: str | None = None,
    no_auth: bool = False,
    paths_to_try: Sequence[str] = ("/", "/docs"),
) -> None:
    keyed = read_settings().has_keys
    if not (keyed or no_auth or _is_loopback(host)):
        raise UserError(
            f"Explanations reveal what people did, so serving on {host} needs a key. Set "
            "DUALVAE_API_KEY, or pass --no-auth if the network itself is private."
        )
    if redis:
        from dualvae_service.cache import redis_pool

        redis_pool(redis)
    directory = ModelDirectory(models)
    manifest = (directory.reviews if directory.only_reviews() else directory).load().manifest
    log_of(manifest, models, events).close()
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise UserError(f"Cannot listen: {error.strerror}. Try another --port or --host.") from None
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    label = " (synthetic sample)" if getattr(manifest, "synthetic", False) else ""
    note(
        f"Serving model {manifest.version}{label}. Try:", *(f"  {address}{p}" for p in paths_to_try)
    )
    # uvicorn raises the signal again once it has shut down, which would skip our clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="dualvae-metrics-") as counters:
        os.environ.update(
            DUALVAE_MODELS=str(models),
            DUALVAE_EVENTS=events or "",
            DUALVAE_REDIS=redis or "",
            PROMETHEUS_MULTIPROC_DIR=counters,
        )
        uvicorn.run(
            "dualvae_service.app:create_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            ws="none",
            lifespan="on",
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=60,
        )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
