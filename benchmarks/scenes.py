"""Accuracy, speed and memory on scenes with ground truth, beside the peer.

    python -m benchmarks.scenes SCENES_FOLDER [NAME...] [--reid NAME] [--peer-python PATH]

Each scene goes through the command line into a new store. docs/benchmarks.md describes the folder.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import psutil
from tabulate import tabulate

import crosscam
from benchmarks.score import Row, read_csv, score
from crosscam.store.site_store import SiteStore

SURE = 0.9


def run_watched(sources: list[Path], store: Path, *options: str) -> dict[str, float]:
    """The run's summary, with the peak memory of its own process and of all its processes together."""
    command = [sys.executable, "-m", "crosscam", "run", *map(str, sources), "--store", str(store), "--json", *options]
    process = psutil.Popen(command, stdout=subprocess.PIPE)
    stages = total = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = [each.memory_info().rss for each in (process, *process.children(recursive=True))]
            stages, total = max(stages, sizes[0]), max(total, sum(sizes))
        time.sleep(0.25)
    if process.returncode:
        raise SystemExit(process.returncode)
    return {**json.load(process.stdout), "stages_mb": round(stages / 1e6), "total_mb": round(total / 1e6)}


def sources_of(scene: Path) -> list[Path]:
    return sorted(scene.glob("*.mp4")) or [scene / "crops.csv"]


def accuracy(scene: Path, store: Path) -> dict[str, float]:
    truth, output = read_csv(scene / "truth.csv"), store.with_suffix(".csv")
    with crosscam.open_store(store) as opened:
        opened.export("boxes" if "frame" in truth[0] else "tracks", output)
    with SiteStore(store) as opened:
        tracks = sorted(opened.history.all_tracks(), key=lambda track: track.serial)
        announced: dict[str, str] = {}
        for _, event in opened.history.redis.xrange(opened.history.key("events")):
            if b"track" in event and b"identity" in event:
                announced.setdefault(event[b"track"].decode(), event[b"identity"].decode())
    first = {(track.camera, track.label): announced.get(track.id, "") for track in tracks}
    rows = read_csv(output)
    scores = score(truth, rows)
    scores["first_idf1"] = score(truth, [{**row, "identity": first[row["camera"], row["track"]]} for row in rows])[
        "idf1"
    ]
    return scores if "frame" in truth[0] else scores | honesty(truth, tracks)


def honesty(truth: list[Row], tracks: list) -> dict[str, float]:
    """A link is right when its track shows the person whom most of the identity's earlier tracks show."""
    people = {(row["camera"], row["track"]): row["person"] for row in truth}
    earlier: dict[int, Counter[str]] = defaultdict(Counter)
    links, sure = 0, []
    for track in tracks:
        person, before = people[track.camera, track.label], earlier[track.identity]
        links += track.probability is not None
        if (track.probability or 0) >= SURE:
            sure.append(before[person] == max(before.values(), default=1))
        before[person] += 1
    return {
        "sure_links": round(100 * len(sure) / max(1, links), 1),
        "sure_right": round(100 * sum(sure) / max(1, len(sure)), 1),
    }


def measure(scene: Path, options: list[str], peer_python: str | None) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store")
        run = run_watched(sources_of(scene), store, *options)
        row = {"scene": scene.name, **accuracy(scene, store)}
    row |= {name: run[name] for name in ("frames_per_second", "startup_seconds", "stages_mb", "total_mb")}
    if peer_python and any(scene.glob("*.mp4")):
        command = [peer_python, str(Path(__file__).with_name("lean_peer.py")), *map(str, sources_of(scene))]
        peer = float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])
        row |= {"peer_frames_per_second": peer, "times_peer": round(run["frames_per_second"] / peer, 1)}
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=["terrace", "relay", "walk", "street", "pets"])
    parser.add_argument("--reid")
    parser.add_argument("--peer-python", help="the Python of an environment with ultralytics, boxmot and openvino")
    arguments = parser.parse_args()
    options = ["--reid", arguments.reid] if arguments.reid else []
    rows = [measure(arguments.folder / name, options, arguments.peer_python) for name in arguments.names]
    print(tabulate(rows, "keys", "github"))
    if ratios := [row["times_peer"] for row in rows if "times_peer" in row]:
        print(f"Geometric mean: {statistics.geometric_mean(ratios):.1f} times the peer's frames a second")


if __name__ == "__main__":
    main()
