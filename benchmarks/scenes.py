"""Accuracy, speed and memory on scenes with ground truth.

    python -m benchmarks.scenes SCENES_FOLDER [NAME...] [--reid NAME] [--embeddings FILE_NAME]

Each scene goes through the command line into a new store. docs/benchmarks.md describes the folder.
"""

import argparse
import json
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
from crosscam.scoring import Row, read_csv, score
from crosscam.store.site_store import SiteStore

SURE = 0.9
VIDEO_SCENES = ("terrace", "relay", "walk", "street", "pets")


def run_watched(sources: list[Path], store: Path, *options: str) -> dict[str, float]:
    """The run's summary, with its own process's CPU time and peak memory, and the peak of all its processes."""
    command = [sys.executable, "-m", "crosscam", "run", *map(str, sources), "--store", str(store), "--json", *options]
    process = psutil.Popen(command, stdout=subprocess.PIPE)
    stages = total = cpu = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = [each.memory_info().rss for each in (process, *process.children(recursive=True))]
            stages, total = max(stages, sizes[0]), max(total, sum(sizes))
            cpu = sum(process.cpu_times()[:2])
        time.sleep(0.25)
    if process.returncode:
        raise SystemExit(process.returncode)
    costs = {"cpu_seconds": round(cpu, 1), "stages_mb": round(stages / 1e6), "total_mb": round(total / 1e6)}
    return json.load(process.stdout) | costs


def sources_of(scene: Path) -> list[Path]:
    return sorted(scene.glob("*.mp4")) or [scene / "crops.csv"]


def accuracy(scene: Path, store: Path) -> dict[str, float]:
    truth, output = read_csv(scene / "truth.csv"), store.with_suffix(".csv")
    with crosscam.open_store(store) as opened:
        opened.export("boxes" if "frame" in truth[0] else "tracks", output)
    with SiteStore(store) as opened:
        tracks = sorted(opened.history.all_tracks(), key=lambda track: track.serial)
        announced: dict[str, str] = {}
        all_told = not opened.history.fact("events_trimmed")
        for _, event in opened.history.redis.xrange(opened.history.key("events")):
            if b"track" in event and b"identity" in event:
                announced.setdefault(event[b"track"].decode(), event[b"identity"].decode())
    first = {(track.camera, track.label): announced.get(track.id, "") for track in tracks}
    rows = read_csv(output)
    scores = score(truth, rows)
    if all_told:
        as_announced = [{**row, "identity": first[row["camera"], row["track"]]} for row in rows]
        scores["first_idf1"] = score(truth, as_announced)["idf1"]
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


def run_scene(scene: Path, *options: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store")
        run = run_watched(sources_of(scene), store, *options)
        costs = ("frames_per_second", "cpu_seconds", "stages_mb", "total_mb")
        speed = {"tracks_per_second": round(run["tracks"] / run["seconds"])}
        return accuracy(scene, store) | speed | {name: run[name] for name in costs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=VIDEO_SCENES)
    parser.add_argument("--reid")
    parser.add_argument("--embeddings", metavar="FILE_NAME", help="a .npy file in each scene's folder")
    arguments, rows = parser.parse_args(), []
    for name in arguments.names:
        scene, options = arguments.folder / name, ["--reid", arguments.reid] if arguments.reid else []
        options += ["--embeddings", str(scene / arguments.embeddings)] if arguments.embeddings else []
        rows.append({"scene": name, **run_scene(scene, *options)})
    print(tabulate(rows, "keys", "github"))


if __name__ == "__main__":
    main()
