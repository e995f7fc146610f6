"""A live camera on loopback that sends MJPEG over HTTP."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import pytest

from tests.support import film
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
