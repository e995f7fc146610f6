"""Opens sockets to cameras, and checks an encrypted camera's certificate before anything is sent to it."""

import functools
import hashlib
import shlex
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import ExitStack

from crosscam.errors import StoreError
from crosscam.ingest.cameras import CameraError, LiveCamera
from crosscam.store.site_store import store_errors

CONNECT_SECONDS = 8.0

Lookup = Callable[[str, str], str | None]
"""Takes a HOST:PORT and the fingerprint that it shows. Returns the one that it is trusted by, or None if it is new."""


class CertificateError(CameraError):
    """A camera's certificate is not trusted, or cannot be checked."""


class Trust:
    """Trusts a camera by its stated authority, or else by the certificate that it showed first."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup, self._lock = lookup, threading.Lock()
        self._known: dict[str, str] = {}

    def connect(self, camera: LiveCamera) -> socket.socket:
        with ExitStack() as opened:
            connection = opened.enter_context(socket.create_connection(camera.host_and_port, CONNECT_SECONDS))
            if camera.encrypted:
                connection = opened.enter_context(secured := _handshake(connection, camera))
                if not camera.ca_file:
                    certificate = secured.getpeercert(binary_form=True)
                    assert certificate, "the context allows no cipher without a certificate"
                    self._check(camera.server, hashlib.sha256(certificate).hexdigest())
            opened.pop_all()
        return connection

    def _check(self, server: str, shown: str) -> None:
        with self._lock:
            try:
                with store_errors():
                    self._known[server] = self._lookup(server, shown) or shown
            except StoreError as error:
                if server not in self._known:  # A camera that is known already outlasts an outage of the store.
                    raise CertificateError(f"its certificate cannot be checked without the store: {error}") from None
        if shown != self._known[server]:
            raise CertificateError(
                "its certificate has changed, so it was sent no password; if the camera's own pages show this "
                f"fingerprint, run `crosscam trust {shlex.quote(server)} {shown}` with this site's --store"
            )


def _handshake(connection: socket.socket, camera: LiveCamera) -> ssl.SSLSocket:
    try:
        return _context(camera.ca_file).wrap_socket(connection, server_hostname=camera.host_and_port[0])
    except ssl.SSLCertVerificationError as error:
        cause = error.verify_message.rstrip(".")
        raise CertificateError(f"its certificate fails the check against {camera.ca_file}: {cause}") from None
    except ssl.SSLError as error:
        raise CameraError(f"it does not speak TLS 1.2 or later on this port ({error.reason})") from None


@functools.cache
def _context(ca_file: str | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # `create_default_context` differs between versions of Python.
    context.set_ciphers("DEFAULT:!aNULL")  # Many cameras have none of Python's shorter list.
    if not ca_file:
        # The fingerprint is checked instead. Cameras' own certificates are often expired, or made for another name.
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(ca_file)
    except OSError:
        raise CertificateError(f"{ca_file} cannot be read as certificates in PEM format") from None
    return context
