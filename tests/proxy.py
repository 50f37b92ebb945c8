"""Small real proxies on loopback, in the test's own process."""

import asyncio
import http.client
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class DelayingProxy:
    """Passes TCP on to a port, and holds each reply back for `latency` seconds."""

    def __init__(self, target_port, latency):
        self.target_port, self.latency, self.connections = target_port, latency, 0

    async def __aenter__(self):
        self.server = await asyncio.start_server(self.relay, "127.0.0.1", 0)
        self.port = self.server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self.server.close()

    async def relay(self, reader, writer):
        self.connections += 1
        replies, requests = await asyncio.open_connection("127.0.0.1", self.target_port)
        loop = asyncio.get_running_loop()

        async def copy(source, write):
            with closing(writer), closing(requests), suppress(ConnectionError):
                while data := await source.read(1 << 16):
                    write(data)

        with suppress(asyncio.CancelledError):
            await asyncio.gather(
                copy(reader, requests.write),
                copy(replies, lambda data: loop.call_later(self.latency, writer.write, data)),
            )


@contextmanager
def prefix_proxy(target_url, prefix, *, strips):
    """Yields the URL of an HTTP proxy that passes on only the paths under `prefix`."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            if self.path != prefix and not self.path.startswith(f"{prefix}/"):
                return self.send_error(404)
            path = (self.path.removeprefix(prefix) or "/") if strips else self.path
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            with closing(http.client.HTTPConnection(target_url.removeprefix("http://"))) as target:
                target.request(self.command, path, body, dict(self.headers))
                response = target.getresponse()
                self.send_response_only(response.status)
                for header in response.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(response.read())

        do_GET = do_POST = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{prefix}"
        server.shutdown()
