"""The HTTP endpoints of a long-running process: /healthz, /readyz and /metrics."""

import hmac
import ipaddress
import json
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from crosscam import metrics
from crosscam.config import Site
from crosscam.errors import InputError
from crosscam.pipeline.supervisor import Supervisor


class _Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, supervisor: Supervisor, token: str | None) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.supervisor, self._token = supervisor, token

    def shows_metrics(self, authorization: str) -> bool:
        """Whether a request may read the metrics. They name the cameras, so other machines need the token."""
        if self._token:
            return hmac.compare_digest(authorization.encode(), f"Bearer {self._token}".encode())
        return ipaddress.ip_address(str(self.server_address[0])).is_loopback

    def handle_error(self, *_: object) -> None:
        """A client that hangs up is not worth a traceback among the logs."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        supervisor, path = self.server.supervisor, self.path.partition("?")[0]
        if path == "/metrics" and self.server.shows_metrics(self.headers.get("Authorization", "")):
            self._reply(HTTPStatus.OK, generate_latest(metrics.REGISTRY), CONTENT_TYPE_LATEST)
        elif path == "/metrics":
            self._reply(HTTPStatus.UNAUTHORIZED, b"send the site file's metrics_token as a bearer token\n")
        elif path in ("/healthz", "/readyz"):
            ready = not supervisor.stop.is_set() and min((each.ready for each in supervisor.workers), default=False)
            well = ready if path == "/readyz" else all(worker.alive for worker in supervisor.workers)
            states = json.dumps({worker.name: worker.state for worker in supervisor.workers}).encode()
            self._reply(HTTPStatus.OK if well else HTTPStatus.SERVICE_UNAVAILABLE, states, "application/json")
        else:
            self._reply(HTTPStatus.NOT_FOUND, b"there are /healthz, /readyz and /metrics\n")

    def _reply(self, status: HTTPStatus, body: bytes, kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def listening(address: str | None, supervisor: Supervisor, site: Site) -> Iterator[None]:
    """Serves the endpoints during the block, if there is an `address`: a PORT on loopback, or HOST:PORT."""
    if not address:
        yield
        return
    match = re.fullmatch(r"(?:\[?([^\[\]]*)\]?:)?(\d{1,5})", address)
    if not match or int(match[2]) > 65535:
        raise InputError(f"--listen takes PORT or HOST:PORT, not {address}")
    token = site.metrics_token.get_secret_value() if site.metrics_token else None
    try:
        server = _Server(match[1] or "127.0.0.1", int(match[2]), supervisor, token)
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, name="monitoring", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
