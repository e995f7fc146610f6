"""Whether the services lose or double a track when Kafka's brokers are killed under them.

    python -m benchmarks.broker_faults SCENE_FOLDER [--brokers 1|3] [--seconds 60] [--outage 10]

The scene is replayed at its own speed. Each broker is killed in turn, and comes back with its data after the outage.
With three, that takes in the partitions' leaders, the groups' coordinator and the active controller.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import crosscam
from benchmarks.kafka_cost import grouping
from tests.support import film, kafka, servers
from tests.support.servers import Process, Service
from tests.support.services import clip, write_site

CALM_SECONDS = 6


def tracks(store: Path) -> list[tuple[str, float, float]]:
    with crosscam.open_store(store) as opened:
        return sorted((each.id, each.start, each.end) for each in opened.sightings())


def replay_through_faults(videos: list[Path], folder: Path, count: int, outage: float) -> None:
    with ExitStack() as stack:
        start = stack.enter_context
        brokers = list(start(kafka.cluster(folder)).values()) if count == 3 else [start(servers.broker(folder))]
        site = write_site(folder, kafka={"servers": ",".join(each.address for each in brokers), "partitions": 4})
        options = ["--site", site, "--store", folder / "services"]
        services = [start(Service(folder, name, *options)) for name in ("matcher", "reid-worker", "detect")]
        for service in services:
            service.ready()
        ingest = start(Process(film.command("ingest", *options, "--pace", *videos), folder / "ingest.log"))
        began = time.monotonic()
        for broker in brokers:
            time.sleep(CALM_SECONDS)
            if ingest.process.poll() is not None:
                sys.exit(f"the replay ended before every broker was killed: {ingest.log.read_text()}")
            broker.kill()
            time.sleep(outage)
            broker.start()
            broker.listening()
        if ingest.process.wait():
            sys.exit(ingest.log.read_text())
        restarts = sum(sum(each.ready().metric("restarts_total")) for each in services)
        print(f"The replay took {time.monotonic() - began:.0f} s, and workers restarted {restarts:.0f} times.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scene", type=Path)
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=3)
    parser.add_argument("--seconds", type=float, default=60, help="how much of the scene to replay")
    parser.add_argument("--outage", type=float, default=10, help="seconds for which a broker stays away")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        videos = [clip(video, arguments.seconds, folder) for video in sorted(arguments.scene.glob("*.mp4"))]
        crosscam.run(videos, folder / "undisturbed")
        replay_through_faults(videos, folder, arguments.brokers, arguments.outage)
        expected, found = ((tracks(folder / each), grouping(folder / each)) for each in ("undisturbed", "services"))
    print(f"It stored {len(found[0])} tracks, and an undisturbed run {len(expected[0])}.")
    if found != expected:
        sys.exit("The tracks or their grouping differ.")
    print("The tracks and their grouping are the same.")


if __name__ == "__main__":
    main()
