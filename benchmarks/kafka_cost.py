"""The CPU that Kafka adds, the broker's own aside.

    python -m benchmarks.kafka_cost SCENES_FOLDER [NAME...]

Each figure is whole processes from start to end, with their Redis and Milvus Lite.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
from tabulate import tabulate

import crosscam
from tests.support import servers
from tests.support.servers import Service


def cpu_of(*words: object) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "crosscam", *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def replayed(videos: list[Path], folder: Path, broker: str) -> float:
    """Into services that are running already, so their start-up is left out."""
    (folder / "site.yaml").write_text(json.dumps({"retention": "1h", "kafka": {"servers": broker}}))
    options = ["--site", folder / "site.yaml", "--store", folder / "services"]
    with ExitStack() as stack:
        stages = [stack.enter_context(Service(folder, name, *options)) for name in ("detect", "reid-worker", "matcher")]
        processes: list[psutil.Process] = [each.ready().process for each in stages]
        processes += [child for each in processes for child in each.children(recursive=True)]
        before = sum(sum(each.cpu_times()[:2]) for each in processes)
        sender = cpu_of("ingest", *options, *videos)
        return sender + sum(sum(each.cpu_times()[:2]) for each in processes) - before


def grouping(store: Path) -> set[frozenset[str]]:
    with crosscam.open_store(store) as opened:
        return {frozenset(each.id for each in opened.history(person.identity)) for person in opened.identities()}


def measure(scene: Path) -> dict[str, object]:
    videos = sorted(scene.glob("*.mp4"))
    with tempfile.TemporaryDirectory() as name, servers.broker(folder := Path(name)) as broker:
        embedded = cpu_of("run", *videos, "--store", folder / "embedded")
        through = cpu_of("run", *videos, "--store", folder / "kafka", "--kafka", broker.address)
        served = replayed(videos, folder, broker.address)
        return {
            "scene": scene.name,
            "embedded, CPU s": round(embedded, 1),
            "run --kafka": f"{through / embedded - 1:+.0%}",
            "replay into services": f"{served / embedded - 1:+.0%}",
            "same grouping": grouping(folder / "embedded")
            == grouping(folder / "kafka")
            == grouping(folder / "services"),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=["walk", "relay"])
    arguments = parser.parse_args()
    for name in arguments.names:
        print(tabulate([measure(arguments.folder / name)], "keys", "github"), flush=True)


if __name__ == "__main__":
    main()
