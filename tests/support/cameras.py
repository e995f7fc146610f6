"""Live cameras on loopback: MJPEG over HTTP and HTTPS, RTSPS from mediamtx, and ones that refuse everybody."""

import hashlib
import json
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from http.client import parse_headers
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import pytest

from tests.support import film, servers
from tests.support.services import PASSWORD


@pytest.fixture
def web_camera(videos):
    """Two people pass at /stream, and the size doubles. /damaged has broken pictures too. Other paths: a file."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            if not self.path.startswith(("/stream", "/damaged")):
                self.send_header("Content-Length", str(videos[0].stat().st_size))
                self.end_headers()
                return self.wfile.write(videos[0].read_bytes())
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            for number, picture in enumerate(film.frames([("light", 1), ("dark", 3)], 7)):
                scale = 1 + number // 25 % 2
                data = cv2.imencode(".jpg", cv2.resize(picture, None, fx=scale, fy=scale))[1].tobytes()
                if self.path == "/damaged" and number % 10 == 9:
                    data = data[: 40 * number] + bytes(200)
                self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(data))
                self.wfile.write(data + b"\r\n")
                time.sleep(1 / film.FPS)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://viewer:{PASSWORD}@127.0.0.1:{server.server_port}"
        server.shutdown()


class Certificate:
    """A certificate and its key, self-signed unless it has a `signer`. With `days` of -1 it has expired."""

    def __init__(self, folder, name, host="IP:127.0.0.1", signer=None, days=2):
        self.public, self.key, request = (folder / f"{name}.{suffix}" for suffix in ("pem", "key", "csr"))
        new = f"req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -addext subjectAltName={host}"
        authority = ["-addext", "basicConstraints=CA:TRUE"] * (not signer)
        signing = ["-CA", signer.public, "-CAkey", signer.key] if signer else ["-key", self.key]
        sign = f"x509 -req -copy_extensions copy -days {days}"
        for words in (
            [*new.split(), *authority, "-keyout", self.key, "-out", request],
            [*sign.split(), *signing, "-in", request, "-out", self.public],
        ):
            subprocess.run([servers.program("openssl"), *words], check=True, capture_output=True)
        self.fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(self.public.read_text())).hexdigest()


class ScriptedCamera(socketserver.ThreadingTCPServer):
    """Answers RTSP or HTTP with `status` and `headers`, and a 200 with MJPEG. It keeps each request's headers.

    With a `certificate` it speaks TLS. All of these may be changed while it runs.
    """

    daemon_threads = True

    def __init__(self, certificate=None, status=200, headers=()):
        super().__init__(("127.0.0.1", 0), None)
        self.certificate, self.status, self.headers, self.requests = certificate, status, headers, []
        self.server = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def source(self, scheme, path="stream"):
        return f"{scheme}://viewer:{PASSWORD}@{self.server}/{path}"

    @property
    def sign_ins(self):
        return sum("Authorization" in each for each in self.requests)

    def finish_request(self, connection, _):
        if self.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate.public, self.certificate.key)
            connection = context.wrap_socket(connection, server_side=True)
        with connection, connection.makefile("rb") as incoming:
            status = None
            while status != 200 and (words := incoming.readline().decode().split()):
                self.requests.append(request := parse_headers(incoming))
                status, headers = self.status, [*self.headers, f"CSeq: {request['CSeq']}"]
                if status == 200 and "Authorization" not in request:
                    status, headers = 401, ['WWW-Authenticate: Basic realm="camera"']
                headers += ["Content-Type: multipart/x-mixed-replace" if status == 200 else "Content-Length: 0"]
                connection.sendall("\r\n".join([f"{words[-1]} {status} Status", *headers, "", ""]).encode())
                for picture in film.frames([("light", 0)], 3) if status == 200 else ():
                    data = cv2.imencode(".jpg", picture)[1].tobytes()
                    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(data)
                    connection.sendall(head + data + b"\r\n")

    def handle_error(self, *_):
        """Clients hang up at any moment."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@contextmanager
def rtsps_camera(folder, certificate, video):
    """mediamtx, which plays a video to `viewer` over RTSPS. Gives the address."""
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        plain, encrypted = first.getsockname()[1], second.getsockname()[1]
    settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
        "rtspAddress": f"127.0.0.1:{plain}",
        "rtspsAddress": f"127.0.0.1:{encrypted}",
        "rtspEncryption": "optional",
        "rtspServerCert": str(certificate.public),
        "rtspServerKey": str(certificate.key),
        "rtspTransports": ["tcp"],
        "rtspAuthMethods": ["digest"],
        "paths": {"door": None},
        "authInternalUsers": [{"user": "viewer", "pass": PASSWORD, "permissions": [{"action": "read"}]}],
    }
    settings["authInternalUsers"].append({"user": "any", "permissions": [{"action": "publish"}]})
    (folder / "rtsps.yml").write_text(json.dumps(settings))
    with (
        servers.Process([servers.program("mediamtx"), folder / "rtsps.yml"], folder / "rtsps.log", plain) as server,
        servers.publisher(server.listening(), video, "door"),
    ):
        server.wait_until(lambda: "publishing" in server.log.read_text(), "the video")
        yield f"rtsps://viewer:{PASSWORD}@127.0.0.1:{encrypted}/door"
