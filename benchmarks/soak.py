"""Memory and storage over a day's worth of live tracks, run as fast as the machine goes.

    python -m benchmarks.soak [--tracks 20000] [--retention SECONDS]

Detect, the matcher and the embedded stores are the real ones. The two networks, which keep no state, are replaced by
made-up boxes and embeddings. Retention counts on the wall clock, so it is a few seconds here.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import psutil
from msgspec.structs import replace
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from crosscam.config import Site
from crosscam.detect.stage import DetectStage
from crosscam.matcher.stage import MatcherStage
from crosscam.messages import LIVE_RUN, LIVE_VIEW, SITE_TIMELINE, Codec, Packet, Source, TrackBatch, VideoChunk
from crosscam.models.catalogue import DEFAULT_DETECTOR, detector_card
from crosscam.store.expiry import Expiry
from crosscam.store.site_store import SiteStore
from crosscam.store.writer import Writer

MODEL, DIMENSIONS = "made-up", 256
CAMERAS, GROUP, SIGHTINGS = 8, 8, 4
DAY_SECONDS = 86_400
REPORTS = 10


class Boxes:
    """A group side by side in a bright picture, and nobody in a dark one."""

    card = detector_card(DEFAULT_DETECTOR)

    def detect(self, picture: np.ndarray) -> np.ndarray:
        people = GROUP if picture[0, 0, 0] > 100 else 0
        return np.array([[10 + 38 * n, 10, 36 + 38 * n, 80, 0.9] for n in range(people)]).reshape(people, 5)


def passings(count: int) -> Iterator[VideoChunk]:
    """Each group passes a few cameras in turn, and each camera reconnects now and then."""
    bright, dark = (cv2.imencode(".jpg", np.full((96, 320, 3), level, np.uint8))[1].tobytes() for level in (200, 20))
    midnight = time.time() - DAY_SECONDS
    for index in range(count):
        moment, camera = midnight + index * DAY_SECONDS / count, f"camera{index % CAMERAS}"
        connection, number = divmod(index // CAMERAS, 10)
        source = Source(f"{camera}-{connection}", "live", camera, "", SITE_TIMELINE, midnight, LIVE_VIEW + camera)
        packets = [
            *(Packet(bright, moment + 0.2 * n) for n in range(3)),
            Packet(dark, moment + 2),
            Packet(dark, moment + 3),
        ]
        yield VideoChunk(
            *(LIVE_RUN, source, number, moment, Codec("mjpeg", 0.2), packets, True),
            packets_before=number * len(packets),
            arrived=time.time(),
        )


def embedded(batch: TrackBatch, group: int, random: np.random.Generator) -> TrackBatch:
    segments = []
    for person, segment in enumerate(batch.segments):
        vector = np.random.default_rng([group, person]).normal(size=DIMENSIONS) + 0.5 * random.normal(size=DIMENSIONS)
        embedding = (vector / np.linalg.norm(vector)).astype(np.float32).tobytes()
        segments.append(replace(segment, crops=[replace(crop, embedding=embedding) for crop in segment.crops]))
    return replace(batch, segments=segments, model=MODEL)


def sizes(store: SiteStore) -> dict[str, object]:
    def on_disk(name: str) -> float:
        return round(sum(file.stat().st_size for file in (store.folder / name).rglob("*") if file.is_file()) / 1e6, 1)

    lite = psutil.Process(int((store.folder / "run" / "milvus.pid").read_text()))
    return {
        "stored": store.history.count_tracks(),
        "stages MB": round(psutil.Process().memory_info().rss / 1e6),
        "Redis MB": round(store.history.redis.info("memory")["used_memory"] / 1e6, 1),
        "Redis keys": store.history.redis.dbsize(),
        "Milvus MB": round(lite.memory_info().rss / 1e6),
        **{f"{name} disk MB": on_disk(name) for name in ("redis", "milvus", "tracks")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tracks", type=int, default=20_000)
    parser.add_argument("--retention", type=float, default=20)
    arguments = parser.parse_args()
    count, rows, random = arguments.tracks // GROUP, [], np.random.default_rng(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        SiteStore(Path(folder), Site()) as store,
        Writer(store.history) as writer,
        threadpool_limits(1),
    ):
        store.vectors.create(MODEL, DIMENSIONS)
        Expiry(store.history).add_model(MODEL)
        writer.set_facts({"model": MODEL, "dimensions": DIMENSIONS, "retention": arguments.retention})
        detect, matcher, began = DetectStage(Boxes()), MatcherStage(store, writer), time.monotonic()
        for index, chunk in enumerate(passings(count), 1):
            for batch in (*detect.handle(chunk), *detect.flush(chunk.tracker_key)):
                matcher.handle(embedded(batch, index // SIGHTINGS, random))
            if matcher.tick():
                matcher.commit()
            if index % (count // REPORTS) == 0:
                seen = store.history.fact("last_serial")
                rows.append({"seconds": round(time.monotonic() - began), "tracks": seen, **sizes(store)})
                print(*rows[-1].values(), file=sys.stderr)
    print(tabulate(rows, "keys", "github"))


if __name__ == "__main__":
    main()
