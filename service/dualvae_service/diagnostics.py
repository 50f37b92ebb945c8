"""Structured logs: one JSON object a line, on standard error."""

import os
import time
from contextlib import suppress
from typing import Literal

import orjson


def log_event(level: Literal["info", "warning", "error"], event: str, **fields: object) -> None:
    """One write a line, so that workers never interleave. A full disk must not fail a request."""
    record = {"time": round(time.time(), 3), "level": level, "event": event, **fields}
    with suppress(OSError):
        os.write(2, orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
