"""Opens live cameras with FFmpeg, without giving a password to a stranger or getting its user locked out."""

import http.client
import math
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import av

from crosscam.ingest.cameras import CameraError, LiveCamera
from crosscam.ingest.trust import Trust
from crosscam.ingest.tunnel import Tunnel
from crosscam.media import video
from crosscam.media.decoding import ANY_METADATA

OPEN_SECONDS = 10.0
SILENT_SECONDS = 4.0
"""The read timeout. FFmpeg gives up on a silent camera after twice this time."""
MOST_REFUSALS, LOCKOUT_SECONDS = 3, 1800.0
"""A refused password is tried at most this often in this time. Hikvision and Dahua lock a user out after about five."""
PROVEN_SECONDS = 5.0
"""A password that worked is taken as right for this long. A sign-in that takes longer is unlikely to be refused."""
KNOWS_SHA_DIGESTS = av.library_versions["libavformat"] >= (63, 16)
"""FFmpeg 9.1, in PyAV 19.1, answers them. Earlier versions answer only the last digest offered, and only MD5."""
OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "analyzeduration": "500000",
    "fpsprobesize": "0",
    **video.PROBING,
    # A playlist or a redirection must lead neither to local files nor to FFmpeg's own TLS, which may check nothing.
    "protocol_whitelist": "rtsp,rtp,tcp,http,crypto",
}


class RefusedError(CameraError):
    """The camera answered 401."""


class _Account:
    """A user and password at one host. A recorder counts the refusals of all its channels together."""

    def __init__(self) -> None:
        self._turn, self._worked_at, self._cause = threading.Lock(), -math.inf, ""
        self._refusals: deque[float] = deque(maxlen=MOST_REFUSALS)

    @contextmanager
    def signing_in(self) -> Iterator[None]:
        """Lets one camera at a time try the password until it has worked, and none after too many refusals."""
        with ExitStack() as turn:
            if self._turn.acquire(timeout=PROVEN_SECONDS):
                turn.callback(self._turn.release)
            if time.monotonic() - self._worked_at < PROVEN_SECONDS:
                turn.close()
            elif len(self._refusals) == MOST_REFUSALS and time.monotonic() - self._refusals[0] < LOCKOUT_SECONDS:
                raise CameraError(f"held back, so that its host does not lock the user out: {self._cause}")
            try:
                yield
            except RefusedError as error:
                self._worked_at, self._cause = -math.inf, str(error)
                self._refusals.append(time.monotonic())
                raise
            self._worked_at = time.monotonic()
            self._refusals.clear()


class Connector:
    """Opens cameras, from any thread. Keep one for the life of a process, since it remembers refusals."""

    def __init__(self, trust: Trust) -> None:
        self._trust = trust
        self._accounts: dict[tuple[str, str], _Account] = {}

    @contextmanager
    def open(self, camera: LiveCamera) -> Iterator[tuple[av.container.InputContainer, float]]:
        """Gives the camera's stream, and the time at which connecting to it began."""
        parts = urlsplit(camera.address)
        credentials, at, host = parts.netloc.rpartition("@")
        address, options = camera.address, OPTIONS
        with ExitStack() as opened:
            if camera.encrypted:
                port = opened.enter_context(Tunnel(lambda: self._trust.connect(camera))).port
                address = f"{parts.scheme.removesuffix('s')}://{credentials}{at}127.0.0.1:{port}{camera.path}"
                # Any value that is no address keeps FFmpeg from sending the plain request to the environment's proxy.
                options = {**OPTIONS, "http_proxy": "none", "headers": f"Host: {host}\r\n"}
            with self._accounts.setdefault((camera.server, credentials), _Account()).signing_in():
                began = time.time()
                container = opened.enter_context(self._open(camera, address, options))
            yield container, began

    def _open(self, camera: LiveCamera, address: str, options: dict[str, str]) -> av.container.InputContainer:
        try:
            return av.open(address, options=options, timeout=(OPEN_SECONDS, SILENT_SECONDS), **ANY_METADATA)
        except av.HTTPUnauthorizedError:
            raise RefusedError(self._why_refused(camera)) from None
        except av.ArgumentError:  # This is all that FFmpeg says of a protocol outside the whitelist.
            raise CameraError("its address is invalid, or redirects to an encrypted one; give that one") from None

    def _why_refused(self, camera: LiveCamera) -> str:
        if not urlsplit(camera.address).username:
            return "it asks for a user and a password (401)"
        offers = [] if KNOWS_SHA_DIGESTS else self._challenges(camera)
        digests = [each for each in offers if each.lower().startswith("digest")]
        if digests and (other := re.search(r'algorithm="?(SHA[\w-]{1,16})', digests[-1], re.IGNORECASE)):
            return f"it asks for a {other[1]} digest, which needs PyAV 19.1; install that, or set the camera to MD5"
        return "it refuses the user or the password (401)"

    def _challenges(self, camera: LiveCamera) -> list[str]:
        """The ways to sign in that a camera offers. The request has no password, so it counts as no attempt."""
        if camera.location.startswith("rtsp"):
            request = f"DESCRIBE {camera.location}{camera.path} RTSP/1.0\r\nCSeq: 1\r\n\r\n"
        else:
            request = f"GET {camera.path or '/'} HTTP/1.1\r\nHost: {camera.server}\r\n\r\n"
        with (
            suppress(OSError, http.client.HTTPException, CameraError),
            self._trust.connect(camera) as connection,
            connection.makefile("rb") as reply,
        ):
            connection.sendall(request.encode())
            reply.readline(1000)
            return http.client.parse_headers(reply).get_all("WWW-Authenticate", [])
        return []
