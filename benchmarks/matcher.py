"""Tracks a second through the matcher, with its real stores, as the history grows.

    python -m benchmarks.matcher [--identities 0 10000 100000] [--tracks 3000]

People are random vectors who pass three of twenty cameras. Everything, servers included, runs on one core.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from crosscam.config import Site
from crosscam.matcher.stage import MatcherStage
from crosscam.messages import SITE_TIMELINE, Crop, Run, Segment, Source, TrackBatch, stable_id
from crosscam.store.records import Changes, TrackRecord
from crosscam.store.site_store import SiteStore
from crosscam.store.writer import Writer

MODEL, DIMENSIONS, CAMERAS = "synthetic", 256, 20
START = 1.8e9
TRACKS_PER_SECOND = 40
CROP = bytes(4000)


def fill(store: SiteStore, writer: Writer, identities: int, random: np.random.Generator) -> None:
    """Yesterday's visitors, one track each, written as the matcher would have."""
    store.vectors.create(MODEL, DIMENSIONS)
    for first in range(1, identities + 1, 10_000):
        changes = Changes()
        for number in range(first, min(first + 10_000, identities + 1)):
            seen = START - 1e5 + number / 2
            track = TrackRecord(stable_id(number), "0", seen, seen + 3, SITE_TIMELINE, "old", "old", number, weight=3)
            changes.reassign(track, number)
        vectors = random.normal(size=(len(changes.tracks), DIMENSIONS)).astype(np.float32) / DIMENSIONS**0.5
        store.vectors.upsert(MODEL, zip(changes.tracks.values(), vectors, strict=True))
        writer.commit(MODEL, changes)
    counters = dict.fromkeys(("last_identity", "last_serial", "people", "forgotten_up_to"), identities)
    writer.set_facts({"model": MODEL, "dimensions": DIMENSIONS, **counters})


def batches(tracks: int, random: np.random.Generator) -> Iterator[TrackBatch]:
    passes = []
    for person in range(tracks // 3):
        look, camera = random.normal(size=DIMENSIONS), random.integers(CAMERAS)
        for step in range(3):
            arrival = START + 3 * person / TRACKS_PER_SECOND + step * random.uniform(1, 2)
            passes.append((arrival, (camera + step) % CAMERAS, look + 0.5 * random.normal(size=DIMENSIONS)))
    run = Run("benchmark", 1)
    for position, (arrival, camera, look) in enumerate(sorted(passes, key=lambda each: each[0]), 1):
        name = str(camera)
        source = Source(name, "crops", name, name, SITE_TIMELINE, START, name)
        vectors = look + 0.6 * random.normal(size=(3, DIMENSIONS))
        crops = [
            Crop(arrival, CROP, True, (each / np.linalg.norm(each)).astype(np.float32).tobytes()) for each in vectors
        ]
        segment = Segment(
            stable_id("new", position), 0, name, arrival, arrival, arrival, True, crops, name=str(position)
        )
        yield TrackBatch(run, source, position, arrival, arrival, [segment], model=MODEL)


def measure(identities: int, tracks: int) -> str:
    random = np.random.default_rng(0)
    with (
        tempfile.TemporaryDirectory() as folder,
        SiteStore(Path(folder), Site()) as store,
        Writer(store.history) as writer,
    ):
        fill(store, writer, identities, random)
        matcher, work = MatcherStage(store, writer), list(batches(tracks, random))
        run, process = Run("benchmark", len({batch.source.camera for batch in work})), psutil.Process()
        work = [replace(batch, run=run) for batch in work]
        own, began = sum(process.cpu_times()[:2]), time.perf_counter()
        for count, batch in enumerate(work, 1):
            matcher.handle(batch)
            if count % 500 == 0:
                matcher.commit()
        matcher.commit()
        seconds, own = time.perf_counter() - began, sum(process.cpu_times()[:2]) - own
        done, found = store.history.count_tracks() - identities, store.history.count_identities() - identities
    return f"| {identities:,} | {done / seconds:.0f} | {done / own:.0f} | {found} of {round(done / 3)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--identities", type=int, nargs="+", default=[0, 10_000, 100_000])
    parser.add_argument("--tracks", type=int, default=3000)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print("| Identities stored | Tracks/s with the servers | Tracks/s of the matcher's own CPU | People found |")
    print("|---|---|---|---|")
    with threadpool_limits(1):
        for identities in arguments.identities:
            print(measure(identities, arguments.tracks), flush=True)


if __name__ == "__main__":
    main()
