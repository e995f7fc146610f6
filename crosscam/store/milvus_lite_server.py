"""Serves Milvus Lite on a Unix socket. `embedded.py` runs it as a process: DATA_FOLDER SOCKET."""

import functools
import os
import runpy
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any


def compact(servicer: Any, request: Any, _: object) -> Any:
    """Handles a request for compaction by rewriting every segment that has deleted rows.

    Lite itself ignores the request, and may never merge such a segment. This uses Lite's private code, and then drops
    the records of the deletions, because they name the tracks.
    """
    from pymilvus.grpc_gen import milvus_pb2

    collection = servicer._db.get_collection(request.collection_name)
    collection.flush()
    collection._wait_for_bg()
    manifest, deleted, compactor = collection._manifest, collection._delta_index, collection._compaction_mgr
    with collection._maintenance_lock:
        tracks = deleted.snapshot.keys()
        for (partition, file), segment in list(collection._segment_cache.items()):
            if not tracks.isdisjoint(segment.pks):
                folder = Path(collection.data_dir, "partitions", partition)
                compactor._compact_files(partition, str(folder), [file], manifest, deleted)
                for written in manifest.get_data_files(partition):
                    with (folder / written).open("rb") as data:
                        os.fsync(data.fileno())
        compactor._gc_delta_files(manifest, sys.maxsize)
        deleted.gc_below(sys.maxsize)
        collection._refresh_segment_cache()
        collection._cleanup_orphan_index_files()
    return milvus_pb2.ManualCompactionResponse()


def naming_damage(open_collection: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps Lite's opening of a collection, so that `vectors.py` can tell damaged files from any other failure."""
    from milvus_lite.exceptions import CollectionNotFoundError, MilvusLiteError

    @functools.wraps(open_collection)
    def checked(database: Any, name: str, *more: Any, **named: Any) -> Any:
        known = set(database._collections)
        try:
            collection = open_collection(database, name, *more, **named)
            if database._collections.keys() - known:
                check_files(collection)
            return collection
        except Exception as error:
            for key in database._collections.keys() - known:
                del database._collections[key]
            # Arrow reports some damage as an OSError, but one that has no number.
            if isinstance(error, CollectionNotFoundError | MemoryError) or getattr(error, "errno", None):
                raise
            raise MilvusLiteError(f"damaged collection: {' '.join(str(error).split()).rstrip('.')}.") from error

    return checked


def check_files(collection: Any) -> None:
    """Raises if a file is missing, which Lite would pass over in silence."""
    manifest, folder = collection._manifest, Path(collection.data_dir, "partitions")
    for partition, files in (*manifest.get_all_data_files().items(), *manifest.get_all_delta_files().items()):
        if missing := [file for file in files if not (folder / partition / file).exists()]:
            raise ValueError(f"{missing[0]} is missing")


if __name__ == "__main__":
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())

    from milvus_lite.adapter.grpc.server import MilvusServicer, start_server_in_thread
    from milvus_lite.db import MilvusLite
    from milvus_lite.engine import collection as engine

    MilvusServicer.ManualCompaction = compact
    MilvusLite.get_collection = naming_damage(MilvusLite.get_collection)
    # The search is loaded by its path, because this process does not import the package.
    engine.execute_search_with_index = runpy.run_path(str(Path(__file__).with_name("milvus_lite_search.py")))["search"]
    # That search reads the segments themselves, so Lite's indexes would only be a second copy of every vector.
    engine.Collection._build_or_load_segment_index = lambda *_: None
    # Lite joins host and port with a colon, so a socket named `milvus:0` is the way to open no port.
    # One worker, because Lite is not safe against a write beside another request.
    host, _, port = f"unix:{sys.argv[2]}".rpartition(":")
    server, database, _ = start_server_in_thread(sys.argv[1], host, int(port), max_workers=1)
    stop.wait()
    server.stop(grace=5).wait()
    database.close()
