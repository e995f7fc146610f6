"""Serves Milvus Lite on a Unix socket. `embedded.py` runs it as a process: DATA_FOLDER SOCKET."""

import signal
import sys
import threading

if __name__ == "__main__":
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())

    from milvus_lite.adapter.grpc.server import start_server_in_thread

    # Lite joins host and port with a colon, so a socket named `milvus:0` is the way to open no port.
    # One worker, because Lite is not safe against a write beside another request.
    host, _, port = f"unix:{sys.argv[2]}".rpartition(":")
    server, database, _ = start_server_in_thread(sys.argv[1], host, int(port), max_workers=1)
    stop.wait()
    server.stop(grace=5).wait()
    database.close()
