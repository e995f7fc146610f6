"""How soon live cameras' people are announced, and what each camera costs.

    python -m benchmarks.live SCENES_FOLDER [--cameras 8] [--seconds 100] [--services]

The cameras are terrace's two videos, each begun at another moment, served by mediamtx. A person comes into clear
view when their true box is first inside the picture and at most a tenth covered, for half a second. They are
announced when Redis has an event that gives an identity to a track that follows them.
"""

import argparse
import json
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import av
import numpy as np
from tabulate import tabulate

from crosscam.client.scoring import read_csv
from crosscam.media import boxes
from crosscam.store.site_store import SiteStore
from tests.support import servers
from tests.support.servers import Service

FPS, WIDTH = 25, 360
CLEAR_FRAMES = 12
STAGGER_SECONDS = 5
WARM_UP_SECONDS = 15
TARGET_SECONDS = 3.0
LATEST_SECONDS = 10
PASSWORD = "benchmark"

Truth = dict[int, dict[str, np.ndarray]]


class Camera(threading.Thread):
    """Publishes a video in real time, so that the moment of each frame is known."""

    def __init__(self, video: Path, skip: float, address: str, stop: threading.Event) -> None:
        super().__init__(daemon=True)
        self.video, self._skip, self._address, self._done = video, skip, address, stop
        self.origin = time.time() - skip

    def run(self) -> None:
        with av.open(self.video) as file, av.open(self._address, "w", "rtsp", {"rtsp_transport": "tcp"}) as camera:
            stream = camera.add_stream_from_template(file.streams.video[0])
            for packet in file.demux(video=0):
                if packet.dts is None or (moment := float(packet.dts * packet.time_base)) < self._skip:
                    continue
                if self._done.wait(max(0, self.origin + moment - time.time())):
                    return
                packet.stream = stream
                camera.mux(packet)


def read_truth(scene: Path) -> dict[str, Truth]:
    truth: dict[str, Truth] = defaultdict(lambda: defaultdict(dict))
    for row in read_csv(scene / "truth.csv"):
        x, y, width, height = (float(row[name]) for name in "xywh")
        truth[row["camera"]][int(row["frame"])][row["person"]] = np.array([x, y, x + width, y + height])
    return truth


def entrances(truth: Truth) -> Iterator[tuple[str, int, int]]:
    """For each stay in the picture that has a clear view: the person, its first frame, and its first clear frame."""
    entered: dict[str, int] = {}
    streaks: dict[str, float] = {}
    for frame in range(1, max(truth) + 1):
        people = truth[frame]
        entered = {person: entered.get(person, frame) for person in people}
        streaks = {person: streaks.get(person, 0) for person in people}
        for person, box in people.items():
            others = np.array([other for name, other in people.items() if name != person]).reshape(-1, 4)
            covered = boxes.intersections(box[None], others).sum() / boxes.areas(box)
            if streaks[person] < CLEAR_FRAMES:
                streaks[person] = streaks[person] + 1 if covered <= 0.1 and box[0] > 2 and box[2] < WIDTH - 2 else 0
                if streaks[person] == CLEAR_FRAMES:
                    yield person, entered[person], frame - CLEAR_FRAMES + 1


def delays(store: SiteStore, name: str, camera: Camera, truth: Truth, period: tuple[float, float]) -> Iterator[float]:
    announced: dict[str, float] = {}
    for stamp, event in store.history.redis.xrange(store.history.key("events")):
        if b"track" in event and b"identity" in event:
            announced.setdefault(event[b"track"].decode(), int(stamp.split(b"-")[0]) / 1000)
    followed = defaultdict(list)
    for track in (track for track in store.history.tracks_in(name) if track.id in announced):
        for row in np.concatenate([segment.rows() for segment in store.segments(track.id)]):
            frame = 1 + round((row["time"] - camera.origin) * FPS)
            for person, box in truth[frame].items():
                shared = boxes.intersections(box[None], row["box"][None]).item()
                if shared / (boxes.areas(box) + boxes.areas(row["box"]) - shared) >= 0.5:
                    followed[person].append((frame, max(announced[track.id], row["time"])))
    for person, entered, clear in entrances(truth):
        if period[0] <= (moment := camera.origin + (clear - 1) / FPS) <= period[1]:
            moments = [when for frame, when in followed[person] if entered <= frame <= clear + LATEST_SECONDS * FPS]
            yield max(0, min(moments, default=np.inf) - moment)


def start(stack: ExitStack, folder: Path, sources: dict[str, str], as_services: bool) -> dict[str, Service]:
    site = {"retention": "1h", "cameras": {name: {"source": source} for name, source in sources.items()}}
    if as_services:
        site["kafka"] = {"servers": stack.enter_context(servers.broker(folder)).address}
    (folder / "site.yaml").write_text(json.dumps(site))
    options = ["--site", folder / "site.yaml", "--store", folder / "store"]
    names = ("matcher", "reid-worker", "detect", "ingest") if as_services else ("run",)
    services = {name: stack.enter_context(Service(folder, name, *options)) for name in names}
    return {name: service.ready() for name, service in services.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cameras", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=100)
    parser.add_argument("--services", action="store_true", help="four processes on Kafka, in place of one")
    arguments = parser.parse_args()
    scene, stop = arguments.folder / "terrace", threading.Event()
    videos, truth = sorted(scene.glob("*.mp4")), read_truth(scene)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(servers.camera_server(folder, PASSWORD)).address
        names = [f"camera{number}" for number in range(arguments.cameras)]
        sources = {name: f"rtsp://viewer:{PASSWORD}@{server}/{name}" for name in names}
        services = start(stack, folder, sources, arguments.services)
        cameras = {
            name: Camera(videos[number % 2], number // 2 % 4 * STAGGER_SECONDS, f"rtsp://{server}/{name}", stop)
            for number, name in enumerate(names)
        }
        stack.callback(stop.set)
        for camera in cameras.values():
            camera.start()
        store = stack.enter_context(SiteStore(folder / "store"))
        time.sleep(WARM_UP_SECONDS)
        began, used = time.time(), {name: sum(each.process.cpu_times()[:2]) for name, each in services.items()}
        late, shares = [], []
        while time.time() < began + arguments.seconds - WARM_UP_SECONDS:
            time.sleep(2)
            late += services.get("matcher", services.get("run")).metric("delay_seconds", stage="matcher")
            shares += services.get("detect", services.get("run")).metric("sampling_ratio")
        ended, costs = time.time(), []
        for name, service in services.items():
            cores = (sum(service.process.cpu_times()[:2]) - used[name]) / (ended - began)
            costs.append((name, round(cores / len(names), 4), round(service.process.memory_info().rss / 1e6)))
        for service in reversed(services.values()):
            service.terminate()
        period = (began, ended - TARGET_SECONDS)
        found = np.array([d for n, c in cameras.items() for d in delays(store, n, c, truth[c.video.stem], period)])
        tracks = store.history.count_tracks()
    print(tabulate(costs, ("process", "cores a camera", "MB"), "github"))
    print(f"{len(found)} entrances, {np.mean(found <= TARGET_SECONDS):.1%} announced within {TARGET_SECONDS:g} s")
    print("Seconds at 50, 90 and 95%:", np.percentile(found, [50, 90, 95], method="nearest").round(2))
    print(f"Delay to the matcher: median {statistics.median(late):.2f} s, most {max(late):.2f} s")
    print(f"Share of the usual detection rate: {statistics.mean(shares):.0%}. Tracks: {tracks}")


if __name__ == "__main__":
    main()
