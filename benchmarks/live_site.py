"""Whether one matcher, with its embedded stores, keeps up with a site of busy live cameras.

    python -m benchmarks.live_site [--cameras 1000] [--seconds 60] [--kafka [HOST:PORT]] [--pace] [--transport-only]
                                   [--earlier-minutes 75]

The batches are made first, and wait in a file, or with --kafka in the embeddings topic. The matcher then takes them as
fast as it can, so 1 or more seconds of footage a second means that it keeps up. It ticks and commits by the wall clock,
so a figure far above 1 overstates its reserve. --pace sends the batches as cameras would, and shows the true CPU share.
--earlier-minutes first fills the gallery, and times the pause in which it learns from it and evicts the oldest.
"""

import argparse
import itertools
import multiprocessing
import resource
import struct
import tempfile
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from multiprocessing.synchronize import Barrier
from pathlib import Path

from benchmarks.live_batches import DIMENSIONS, MODEL, Visit, fill_gallery, make_batches, plan_visits
from crosscam import messages
from crosscam.bus.kafka import KafkaBus
from crosscam.bus.topics import Topics
from crosscam.config import Site
from crosscam.matcher.stage import MatcherStage
from crosscam.messages import BATCH_SECONDS, TrackBatch
from crosscam.pipeline.garbage import fewer_collections
from crosscam.pipeline.supervisor import Supervisor, Worker
from crosscam.pipeline.workers.inbox import READ_SECONDS
from crosscam.pipeline.workers.matcher import BATCHES_PER_READ, MatcherWorker
from crosscam.store.history import History
from crosscam.store.site_store import SiteStore
from crosscam.store.writer import Writer
from tests.support import servers

PARTITIONS = 32
TEST_BROKER_BATCHES = 2000
"""For each partition. The test broker stalls past about 4,000, so a long run on it gets more partitions."""
STALL_SECONDS = 120.0
LENGTH = struct.Struct("<I")
PROCESSES = multiprocessing.get_context("spawn")


@dataclass(frozen=True)
class BatchFile:
    """A file of encoded batches, which keeps them out of the matcher's memory."""

    path: Path
    cameras: int
    seconds: int
    start: float

    @property
    def rate(self) -> float:
        return self.cameras / BATCH_SECONDS

    @property
    def batches(self) -> int:
        return round(self.seconds * self.rate)

    def write(self) -> None:
        visits = plan_visits(self.cameras, self.seconds)
        with self.path.open("wb") as file:
            for batch in make_batches(visits, self.cameras, self.seconds, self.start):
                data = messages.encode(batch)
                file.write(LENGTH.pack(len(data)) + data)

    def read(self, *, pace: bool) -> Iterator[TrackBatch]:
        began = time.monotonic()
        with self.path.open("rb") as file:
            for number in range(self.batches):
                if pace and (early := began + number / self.rate - time.monotonic()) > 0:
                    time.sleep(early)
                yield messages.decode(file.read(*LENGTH.unpack(file.read(LENGTH.size))))


class IdleMatcher(MatcherStage):
    """Does no work, but asks for commits as often as a busy one, which leaves the cost of the transport."""

    _asked = 0.0

    def handle(self, batch: TrackBatch) -> None:
        pass

    def tick(self) -> bool:
        return time.monotonic() - self._asked >= READ_SECONDS

    def commit(self, offsets: Mapping[str, int] | None = None, *, wait: bool = True) -> None:
        self._asked = time.monotonic()


def feed_directly(batch_file: BatchFile, matcher: MatcherStage, *, pace: bool) -> None:
    """Runs the live loop. At the cameras' pace, a read takes what has arrived in READ_SECONDS or since the last."""
    batches, began, done = batch_file.read(pace=False), time.monotonic(), 0
    while done < batch_file.batches:
        count = min(BATCHES_PER_READ, batch_file.batches - done)
        if pace:
            time.sleep(max(0, began + done / batch_file.rate + READ_SECONDS - time.monotonic()))
            count = min(count, round((time.monotonic() - began) * batch_file.rate) - done)
        for batch in itertools.islice(batches, count):
            matcher.handle(batch)
        done += count
        if matcher.tick():
            matcher.serve_commands()
            matcher.commit(wait=False)
    matcher.commit()


def send(batch_file: BatchFile, bus: KafkaBus, pace: bool, start: Barrier) -> None:
    """Stands in for the reid-workers. The matcher starts with the first batch if paced, or else after the last."""
    topic = bus.topics.lane(live=True).embeddings
    with closing(bus.producer()) as sender:
        if pace:
            start.wait()
        for batch in batch_file.read(pace=pace):
            sender.send(topic, batch)
            if not sender.has_room():
                sender.flush()
        sender.flush()
    if not pace:
        start.wait()


def fill_topic(stack: ExitStack, batch_file: BatchFile, address: str, *, pace: bool) -> KafkaBus:
    """Returns when the matcher should start."""
    partitions = PARTITIONS if address else max(PARTITIONS, batch_file.batches // TEST_BROKER_BATCHES)
    site = Site(name=f"benchmark_{uuid.uuid4().hex[:8]}", kafka={"partitions": partitions})
    bus = KafkaBus(
        Topics.of_services(site), address or stack.enter_context(servers.broker(batch_file.path.parent)).address
    )
    bus.create_topics()
    if address:
        stack.callback(bus.delete_topics)
    start = PROCESSES.Barrier(2)
    sender = PROCESSES.Process(target=send, args=(batch_file, bus, pace, start))
    sender.start()
    stack.callback(sender.kill)
    start.wait(STALL_SECONDS + 10 * batch_file.seconds)
    return bus


def feed_through_kafka(batch_file: BatchFile, matcher: MatcherStage, history: History, bus: KafkaBus) -> None:
    worker, handled = Worker("matcher", Supervisor()), 0

    def count(_: TrackBatch) -> None:
        nonlocal handled
        if (handled := handled + 1) == batch_file.batches:
            worker.stop.set()

    def stop_if_stalled() -> None:
        before = 0
        while not worker.stop.wait(STALL_SECONDS) and handled > before:
            before = handled
        worker.stop.set()

    threading.Thread(target=stop_if_stalled, daemon=True).start()
    MatcherWorker(bus, count).serve(worker, matcher, history)
    if handled < batch_file.batches:
        raise SystemExit(f"nothing more came after {handled} of {batch_file.batches} batches")


def people_found(history: History, visits: list[Visit]) -> int:
    """Counts those whose tracks all have one identity, which nobody else has."""
    stored, identities = {track.id: track.identity for track in history.all_tracks()}, defaultdict(set)
    for visit in visits:
        identities[visit.person].add(stored.get(visit.track))
    sharing = Counter(identity for own in identities.values() for identity in own)
    return sum(None not in own and [sharing[each] for each in own] == [1] for own in identities.values())


def measure(
    cameras: int, seconds: int, kafka: str | None, *, earlier_minutes: int, pace: bool, transport_only: bool
) -> dict[str, str]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        batch_file = BatchFile(folder / "batches", cameras, seconds, time.time() - seconds)
        with PROCESSES.Pool(1) as pool:
            pool.apply(batch_file.write)
        store = stack.enter_context(SiteStore(folder / "store", Site()))
        history, writer = store.history, stack.enter_context(Writer(store.history))
        store.vectors.create(MODEL, DIMENSIONS)
        writer.set_facts({"model": MODEL, "dimensions": DIMENSIONS, "retention": 72 * 3600})
        matcher = (IdleMatcher if transport_only else MatcherStage)(store, writer)
        pause = 0.0
        if earlier_minutes:
            fill_gallery(matcher._linker, cameras, 60 * earlier_minutes, batch_file.start)
            began = time.monotonic()
            matcher._linker.learn(afresh=True)
            matcher._linker.gallery.current_index()
            matcher.commit()
            pause = time.monotonic() - began
        bus = None if kafka is None else fill_topic(stack, batch_file, kafka, pace=pace)

        began, cpu = time.monotonic(), time.process_time()
        if bus:
            feed_through_kafka(batch_file, matcher, history, bus)
        else:
            with fewer_collections():
                feed_directly(batch_file, matcher, pace=pace)
        took, cpu = time.monotonic() - began, time.process_time() - cpu
        peak_kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

        figures = {
            "Batches a second": f"{batch_file.batches / took:,.0f}",
            "Seconds of footage a second": f"{seconds / took:.2f}",
            "The matcher process's share of a core": f"{cpu / took:.0%}",
            "Its CPU for a batch": f"{1e6 * cpu / batch_file.batches:,.0f} µs",
            "Its peak memory": f"{peak_kilobytes / 1024:,.0f} MB",
        }
        if earlier_minutes:
            figures["Its pause to learn and evict"] = f"{pause:.0f} s"
        if transport_only or earlier_minutes:
            return figures
        matcher.finish()
        visits = plan_visits(cameras, seconds)
        people = len({visit.person for visit in visits})
        return figures | {
            "Tracks a second": f"{len(visits) / took:,.0f}",
            "Identities for people": f"{history.count_identities():,} for {people:,}",
            "People found, with one identity of their own": f"{people_found(history, visits):,}",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cameras", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--kafka", nargs="?", const="", metavar="HOST:PORT", help="by default, starts the test broker")
    parser.add_argument("--earlier-minutes", type=int, default=0, help="begin with the tracks of so many minutes")
    parser.add_argument("--pace", action="store_true", help="send a second of footage each second")
    parser.add_argument("--transport-only", action="store_true", help="leave out the matcher stage's own work")
    arguments = parser.parse_args()
    figures = measure(**vars(arguments))
    print(f"| {arguments.cameras:,} cameras for {arguments.seconds} s | |\n|---|---|")
    for name, figure in figures.items():
        print(f"| {name} | {figure} |")


if __name__ == "__main__":
    main()
