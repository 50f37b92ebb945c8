"""Runs the application under uvicorn, in this process or in several workers."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from multiprocessing.process import BaseProcess
from socket import socket

from fastapi import FastAPI
from uvicorn import Config, Server
from uvicorn.supervisors.multiprocess import Multiprocess, Process

from dualvae_model.errors import UserError
from dualvae_service.diagnostics import log_event
from dualvae_service.protocol import LimitedProtocol

SHUTDOWN_SECONDS = 8
HUNG_SECONDS = 60
RESTART_SECONDS = 5  # Between attempts to replace a worker that cannot start.


def serve(host: str, port: int, workers: int) -> None:
    """Serve until a signal says stop. The other settings come from the environment."""
    config = Config(
        f"{__name__}:start_worker",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        http=LimitedProtocol,
        ws="none",
        lifespan="on",
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    if workers == 1:
        Server(config).run()
    else:
        Supervisor(config, [config.bind_socket()]).run()


def start_worker() -> FastAPI:
    from dualvae_service.app import create_app

    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=(parent,), daemon=True).start()
    try:
        return create_app()
    except UserError as error:
        log_event("error", "start_failed", detail=str(error))
        sys.exit(1)


def _stop_after(parent: BaseProcess) -> None:
    """A killed parent cannot stop its workers, which would keep the port."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


class Supervisor(Multiprocess):
    """Replaces workers that die. uvicorn's own stops them all, with exit 0, if one cannot start.

    Here the others serve on meanwhile. Only when none of them serves does the service fail.
    """

    def __init__(self, config: Config, sockets: list[socket]) -> None:
        super().__init__(config, sockets)
        self._restart_times: dict[int, float] = {}  # By place in `processes`.
        self._failed = False

    def run(self) -> None:
        super().run()
        if self._failed:
            raise UserError("No worker can serve. The log above says why.")

    def keep_subprocess_alive(self) -> None:
        for worker in self.processes:
            worker.child_conn.close()  # Or a ping to a dying worker would wait out the timeout.
        for place, worker in enumerate(self.processes):
            if self.should_exit.is_set() or worker.is_alive(HUNG_SECONDS):
                continue
            worker.process.join(1)  # It may be on its way out, with an exit code to give.
            worker.kill()
            worker.join()
            failed = (worker.exitcode or 0) > 0  # Otherwise a signal ended it.
            if place not in self._restart_times:
                log_event("error", "worker_exited", pid=worker.pid, code=worker.exitcode)
                self._restart_times[place] = time.monotonic() + (RESTART_SECONDS if failed else 0)
            if failed and not self._is_serving():
                self._failed = True
                self.should_exit.set()
            elif time.monotonic() >= self._restart_times[place]:
                del self._restart_times[place]
                self.processes[place] = Process(self.config, self.sockets)
                self.processes[place].start()

    def _is_serving(self) -> bool:
        return any(each.exitcode is None and each.is_ready(HUNG_SECONDS) for each in self.processes)
