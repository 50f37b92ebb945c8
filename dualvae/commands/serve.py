"""`dualvae serve`: check what can be checked, then hand over to uvicorn."""

import ipaddress
import os
import re
import signal
import socket
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dualvae.commands.terminal import note
from dualvae_model.errors import UserError
from dualvae_model.events.log import log_of
from dualvae_model.store.versions import ModelDirectory
from dualvae_service.redis_cache import redis_pool
from dualvae_service.server import serve
from dualvae_service.settings import read_settings


def run_server(
    models: Path,
    events: str | None,
    host: str,
    port: int,
    workers: int = 1,
    redis: str | None = None,
    no_auth: bool = False,
    root_path: str = "",
    paths_to_try: Sequence[str] = ("/", "/docs"),
) -> None:
    keyed = read_settings().has_keys
    if not (keyed or no_auth or _is_loopback(host)):
        raise UserError(
            f"Explanations reveal what people did, so serving on {host} needs a key. Set "
            "DUALVAE_API_KEY, or pass --no-auth if the network itself is private."
        )
    root_path = f"/{root_path.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(/[A-Za-z0-9._~-]+)*", root_path):
        raise UserError("--root-path takes a path such as /shop/recs, of letters, digits and ._~-")
    if redis:
        redis_pool(redis)
    directory = ModelDirectory(models)
    manifest = (directory.reviews if directory.only_reviews() else directory).load().manifest
    log_of(manifest, models, events).close()
    address = _reachable_url(host, port) + root_path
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
            DUALVAE_ROOT_PATH=root_path,
            PROMETHEUS_MULTIPROC_DIR=counters,
        )
        with suppress(KeyboardInterrupt):
            serve(host, port, workers)


def _reachable_url(host: str, port: int) -> str:
    """Checks that we can listen there. An address that means "all" is not one to connect to."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as listener:
            if ipaddress.ip_address(listener.getsockname()[0]).is_unspecified:
                host = "::1" if family == socket.AF_INET6 else "127.0.0.1"
    except OSError as error:
        raise UserError(f"Cannot listen: {error.strerror}. Try another --port or --host.") from None
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
