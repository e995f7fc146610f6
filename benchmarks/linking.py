"""What each part of the linker adds: IDF1 with that part switched off.

    python -m benchmarks.linking SCENES CACHE NAME... [--reid NAME | --embeddings FILE] [--without PART...]

Detection and embedding run once for a scene and model, and are kept in the cache folder. Empty it after changing them.
"""

import argparse
import functools
import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import msgspec
from threadpoolctl import threadpool_limits

import crosscam
from crosscam.config import Site
from crosscam.detect.stage import DetectStage
from crosscam.ingest import plan
from crosscam.ingest.discover import discover
from crosscam.ingest.stage import read_recordings
from crosscam.matcher.association.calibration import Calibration
from crosscam.matcher.starting import load_matcher
from crosscam.messages import Run, TrackBatch, VideoChunk
from crosscam.models.catalogue import DEFAULT_EMBEDDER
from crosscam.reid_worker.stage import ReidStage
from crosscam.runtime.detector import Detector
from crosscam.runtime.embedder import Embedder
from crosscam.runtime.site_models import SiteModels
from crosscam.store.site_store import SiteStore
from crosscam.store.writer import Writer
from tests.support.scenes import accuracy, sources_of

SWITCHES = {
    "nothing": {},
    "cutting": {"assembly.CUT_AT_SWITCH": -math.inf, "assembly.CUT_ELSEWHERE": -math.inf},
    "motion": {"assembly.motion_at": lambda *_, **__: (0.0,) * 5},
    "doubles": {"trajectories.are_doubles": lambda *_: False},
    "biases": {"association.appearance.CAMERA_PRIOR_PEOPLE": 1e12},
    "whitening": {"association.appearance.WHITENING_FROM_PEOPLE": math.inf},
    "hubness": {"association.appearance.HUBNESS_WEIGHT": 0.0},
    "calibration": {"association.learning.calibrate": lambda _: Calibration()},
    "routes": {
        "association.route_tables.DESTINATION_PRIOR": 1e12,
        "association.route_tables.COARSE_PRIOR": 1e12,
        "association.route_tables.FINE_PRIOR": 1e12,
    },
    "lengths": {"association.route_tables.LENGTH_PRIOR": 1e12},
    "retrieval": {"retrieval.WORTH_RETRIEVING": math.inf},
}


def embedded_batches(scene: Path, embedder: Embedder) -> Iterator[TrackBatch]:
    cameras = plan.place(discover([str(path) for path in sources_of(scene)], Site()), Site(), {})
    detect, reid = DetectStage(Detector()), ReidStage(embedder)
    for message in read_recordings(Run("benchmark", len(cameras)), cameras):
        yield from reid.handle(list(detect.handle(message)) if isinstance(message, VideoChunk) else [message])


def link_batches(batches: list[TrackBatch], models: SiteModels, folder: Path) -> None:
    with SiteStore(folder, Site()) as store, Writer(store.history) as writer, threadpool_limits(1):
        matcher = load_matcher(store, writer, models, Site(), live=False)
        for batch in batches:
            matcher.handle(batch)
        matcher.commit()


def runner(scene: Path, cache: Path, reid: str, embeddings: Path | None) -> Callable[[Path], object]:
    """A function that links the scene into a new store."""
    if embeddings:
        return lambda folder: crosscam.run(scene / "crops.csv", folder, embeddings=scene / embeddings)
    models = SiteModels(reid)
    embedder = models.load(models.chosen)
    cached = cache / f"{scene.name}-{embedder.card.name}"
    if not cached.exists():
        cache.mkdir(parents=True, exist_ok=True)
        cached.write_bytes(msgspec.msgpack.encode(list(embedded_batches(scene, embedder))))
    return functools.partial(link_batches, msgspec.msgpack.decode(cached.read_bytes(), type=list[TrackBatch]), models)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--reid", default=DEFAULT_EMBEDDER)
    parser.add_argument("--embeddings", type=Path, metavar="FILE", help="a .npy file, relative to each scene's folder")
    parser.add_argument("--without", nargs="+", choices=SWITCHES, default=SWITCHES)
    arguments = parser.parse_args()
    for scene in (arguments.folder / name for name in arguments.names):
        run = runner(scene, arguments.cache, arguments.reid, arguments.embeddings)
        for part in arguments.without:
            with ExitStack() as stack:
                for name, value in SWITCHES[part].items():
                    stack.enter_context(patch(f"crosscam.matcher.{name}", value))
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), "store")
                run(folder)
                print(f"{scene.name} without {part}: {accuracy(scene, folder)}", flush=True)


if __name__ == "__main__":
    main()
