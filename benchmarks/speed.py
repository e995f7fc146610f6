"""Frames a second beside the peer's, and the accuracy that goes with them."""

import statistics
import subprocess
from pathlib import Path

from benchmarks.scenes import VIDEO_SCENES, run_scene
from tests.support.scenes import sources_of

RACED = ("terrace", "street", "pets")
LINKING_IDF1 = {"terrace": 87.9, "relay": 88.3, "walk": 92.6, "street": 81.3, "pets": 62.1}
"""With the whole frame shown to the detector five times a second."""


def measure(scenes: Path, peer_python: str | None) -> list[tuple[str, str, str]]:
    runs = {name: run_scene(scenes / name) for name in VIDEO_SCENES}
    rows, ratios = [], []
    for name in RACED:
        own = runs[name]["frames_per_second"]
        if peer_python:
            peer = peer_frames_per_second(peer_python, sources_of(scenes / name))
            ratios.append(own / peer)
            rows.append((f"{name}, frames/s against the peer's", f"{own:.0f} / {peer:.1f} = {own / peer:.1f}", "3"))
        else:
            rows.append((f"{name}, frames/s", f"{own:.0f}", ""))
    if ratios:
        rows.append(("Geometric mean of these ratios", f"{statistics.geometric_mean(ratios):.1f}", "6"))
    rows += [(f"{name}, IDF1", str(run["idf1"]), f"{LINKING_IDF1[name] - 1:.1f}") for name, run in runs.items()]
    return [(what, measured, target and f"at least {target}") for what, measured, target in rows]


def peer_frames_per_second(python: str, videos: list[Path]) -> float:
    command = [python, Path(__file__).with_name("lean_peer.py"), *videos]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])
