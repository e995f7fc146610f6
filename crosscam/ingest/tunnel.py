"""Carries FFmpeg's plain connections from loopback to a camera over TLS.

FFmpeg cannot check a certificate by its fingerprint, and its versions differ in whether they check one at all.
"""

import selectors
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress

from crosscam.ingest.cameras import CameraError

READ_BYTES = 65_536
"""More than a TLS record holds, so that a read leaves nothing in OpenSSL's buffer, where `select` would miss it."""
SEND_SECONDS = 30.0


class Tunnel:
    """Listens on `port` for the length of a `with` block. It adds no password, so it gives other users nothing.

    `connect` opens each connection to the camera. If it fails, the block's own error is replaced by that cause.
    """

    def __init__(self, connect: Callable[[], socket.socket]) -> None:
        self._connect = connect
        self._failure: Exception | None = None
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]

    def __enter__(self) -> "Tunnel":
        threading.Thread(target=self._accept, name="tunnel", daemon=True).start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # This ends `accept`.
        if isinstance(error, Exception) and self._failure:
            raise self._failure from None

    def _accept(self) -> None:
        with self._listener, suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[near], name="tunnel", daemon=True).start()

    def _serve(self, near: socket.socket) -> None:
        with near:
            try:
                with self._connect() as far, suppress(OSError):  # FFmpeg reports a connection that breaks off.
                    _copy_both_ways(near, far)
            except (OSError, CameraError) as error:
                self._failure = error


def _copy_both_ways(near: socket.socket, far: socket.socket) -> None:
    with selectors.PollSelector() as selector:
        for source, target in ((near, far), (far, near)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(source, selectors.EVENT_READ, (source, target))
        while True:
            for key, _ in selector.select():
                source, target = key.data
                source.setblocking(False)  # What has arrived may be part of a record, or one without data.
                try:
                    data = source.recv(READ_BYTES)
                except (ssl.SSLWantReadError, BlockingIOError):
                    continue
                if not data:
                    return
                if data.startswith(b"RTSP/1.0 3"):  # FFmpeg would take the password along, outside the tunnel.
                    raise CameraError("it redirects to another address; give that one as its source")
                target.settimeout(SEND_SECONDS)
                target.sendall(data)
