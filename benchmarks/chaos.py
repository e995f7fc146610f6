"""Whether services lose, double or bring back anything while their stages, stores and broker keep failing.

    python -m benchmarks.chaos [--faults 100] [--seed 0] [--keep FOLDER]

A generated film goes through the services on Apache Kafka, a few seconds for each fault. Meanwhile an operator makes
corrections, holds and erasures. The result must be an undisturbed run's tracks, less those that the audit log says were
erased, and no file of the store may hold an erased track's id, crops or vector. The seed fixes the faults and the
operator's choices, though not how they interleave.
"""

import argparse
import math
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil

import crosscam
from crosscam.config import load_site
from crosscam.errors import CrosscamError, StoreError
from crosscam.ingest import plan
from crosscam.ingest.discover import discover
from crosscam.pipeline.summary import Meter
from crosscam.pipeline.supervisor import Supervisor, Worker
from crosscam.pipeline.wiring import services_bus
from crosscam.pipeline.workers.replay import Replay, StalledError
from crosscam.store.site_store import SiteStore, store_errors
from tests.support import film, servers
from tests.support.servers import Process, Service, wait_for
from tests.support.services import write_site

SECONDS_PER_FAULT = 3
PASS_SECONDS = 4.0
FREEZE_SECONDS = (1, 3, 8, 17)
"""The last two outlast a consumer's session and a lease."""
TARGETS = ("detect", "reid-worker", "matcher", "matcher", "redis", "milvus", "broker")
MARK_BYTES = 48


class Operator(threading.Thread):
    """Makes a random decision every second or two, and remembers whom it has seen erased."""

    def __init__(self, store: SiteStore, seed: int) -> None:
        super().__init__(daemon=True)
        self._store, self._client, self._random = store, crosscam.Store(store), random.Random(seed)
        self.stop, self.outcomes = threading.Event(), Counter[str]()
        self.erased: set[str] = set()
        self.vectors: dict[str, bytes] = {}
        self.failure: BaseException | None = None

    def run(self) -> None:
        actions = (self.split, self.merge, self.confirm, self.undo, self.hold, self.release, self.forget)
        while not self.stop.wait(self._random.uniform(1, 2)):
            action = self._random.choice(actions)
            try:
                with store_errors():
                    if people := [each.identity for each in self._client.identities()]:
                        action(self._random.choice(people), people)
                        self.outcomes[action.__name__] += 1
            except CrosscamError as error:
                self.outcomes["met an outage" if isinstance(error, StoreError) else "refused"] += 1
            except Exception as error:
                self.failure = error
                raise

    def split(self, identity: int, _: list[int]) -> int:
        return self._client.split(identity, [each.id for each in self._client.history(identity)[-2:]]).identity

    def merge(self, identity: int, people: list[int]) -> None:
        self._client.merge(identity, self._random.choice(people))

    def confirm(self, identity: int, _: list[int]) -> None:
        self._client.confirm(self._client.history(identity)[-1])

    def undo(self, *_: object) -> None:
        self._client.undo()

    def hold(self, identity: int, _: list[int]) -> None:
        self._client.hold(identity, "a case")

    def release(self, *_: object) -> None:
        for identity in self._client.holds():
            self._client.release(identity, "closed")

    def forget(self, identity: int, people: list[int]) -> None:
        """The film has two people, so most erasures take only a part of one, and leave enough to compare."""
        self.release()
        if len(self._client.history(identity)) > 3:
            identity = self.split(identity, people)
        tracks = [each.id for each in self._client.history(identity)]
        stored = self._store.vectors.get(self._store.history.fact("model") or "", tracks)
        self.vectors |= {track: vector.tobytes()[:MARK_BYTES] for track, vector in stored.items()}
        self._client.forget(identity)
        self.erased |= set(tracks) - {each.id for each in self._store.history.tracks(tracks)}


def disturb(process: psutil.Process, restart: Callable[[], None], action: str, seconds: float) -> None:
    if action == "freeze":
        process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        process.send_signal(signal.SIGCONT)
    else:
        process.send_signal(signal.SIGKILL if action == "kill" else signal.SIGTERM)
        wait_for(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE, "the process to end")
        restart()


def tracks_of(store: SiteStore) -> dict[str, tuple]:
    """Each track's camera, times and boxes, and then its crops."""
    found = {}
    for track in store.history.all_tracks():
        segments = store.segments(track.id)
        boxes = b"".join(each.trajectory for each in segments)
        crops = tuple(crop.image for each in segments for crop in each.crops)
        found[track.id] = (track.camera, track.start, track.end, track.open, boxes, crops)
    return found


def faults_in(store: SiteStore, expected: dict[str, tuple], operator: Operator) -> dict[str, int]:
    found, client = tracks_of(store), crosscam.Store(store)
    entries, page = [], client.audit(limit=1000)
    while entries.extend(page.items) or page.next:
        page = client.audit(after=page.next, limit=1000)
    erased = sum(int(each.detail.split()[0]) for each in entries if each.action == "forget")
    gone, model = expected.keys() - found.keys(), store.history.fact("model") or ""
    vectors = store.vectors.get(model, list(expected))
    marks = {track.encode() for track in gone} | {operator.vectors[each] for each in gone & operator.vectors.keys()}
    marks |= {crop[len(crop) // 2 :][:MARK_BYTES] for track in gone for crop in expected[track][-1]}
    disk = b"".join(path.read_bytes() for path in store.folder.rglob("*") if path.is_file() and "run" not in path.parts)
    print(f"{len(expected)} tracks in the undisturbed run, {erased} erased, {len(marks)} marks of them searched for")
    return {
        "Tracks lost": abs(len(gone) - erased),
        "Tracks doubled or changed": sum(expected.get(track) != facts for track, facts in found.items()),
        "Erased tracks brought back": len(operator.erased & found.keys()),
        "Vectors missing or left over": len({track for track, each in found.items() if each[-1]} ^ vectors.keys()),
        "Marks of erased tracks on disk": sum(mark in disk for mark in marks),
    }


def run(folder: Path, faults: int, seed: int, stack: ExitStack) -> dict[str, int]:
    seconds, choices = SECONDS_PER_FAULT * faults + 10, random.Random(seed)
    videos, grain = [], np.random.default_rng(seed)

    def grainy(picture: np.ndarray) -> np.ndarray:
        """Makes every crop and vector unlike all others, so that its bytes can be searched for."""
        return (picture + grain.normal(0, 3, picture.shape)).clip(0, 255).astype(np.uint8)

    for camera, delay in (("door", 0), ("hall", 1.5)):
        passes = [(("light", "dark")[n % 2], PASS_SECONDS * n + delay) for n in range(int(seconds / PASS_SECONDS) - 1)]
        videos.append(film.write_video(folder / f"{camera}.mp4", map(grainy, film.frames(passes, seconds))))
    crosscam.run(videos, folder / "undisturbed")
    with SiteStore(folder / "undisturbed") as undisturbed:
        expected = tracks_of(undisturbed)

    broker = stack.enter_context(servers.broker(folder))
    path = write_site(folder, kafka={"servers": broker.address, "partitions": 2})
    site, options = load_site(path), ("--site", path, "--store", folder / "store")
    store = stack.enter_context(SiteStore(folder / "store", site))
    stages = ("detect", "reid-worker", "matcher", "matcher")
    services = [stack.enter_context(Service(folder, stage, *options)).ready() for stage in stages]
    placed, allowed = plan.place(discover(list(map(str, videos)), site), site, {}), 5.0

    def send(worker: Worker) -> None:
        """Like a user, it runs the command again if that gives up."""
        while pending := plan.unfinished(plan.resume(placed, store.history.progress)):
            with suppress(StalledError):
                Replay(services_bus(site, None), store.history, pending, Meter(None), lambda at: at < allowed).send(
                    worker
                )

    def has_caught_up() -> bool:
        with suppress(StoreError), store_errors():
            return all((own := store.history.progress(each[0].source.id)) and own.time > allowed - 2 for each in placed)
        return False

    def pick(target: str) -> tuple[psutil.Process, Callable[[], None]]:
        if target in ("redis", "milvus"):  # The services start these again by themselves.
            return psutil.Process(int((store.folder / "run" / f"{target}.pid").read_text())), lambda: None
        chosen: Process = broker if target == "broker" else services[stages.index(target)]
        if target == "matcher":
            chosen = max(services[-2:], key=lambda each: each.metric("matcher_active"))
        return chosen.process, lambda: (chosen.process.wait(), chosen.start())[1]

    supervisor, operator = stack.enter_context(Supervisor()), Operator(store, seed)
    supervisor.start("ingest", send)
    wait_for(has_caught_up, "the first seconds")
    operator.start()
    for number in range(faults):
        target, action = choices.choice(TARGETS), choices.choice(("kill", "freeze", "restart"))
        allowed, began = allowed + SECONDS_PER_FAULT, time.monotonic()
        time.sleep(choices.uniform(0, 0.6))  # So that the fault meets the messages at any stage.
        store.revive()  # Milvus is otherwise started again only once the matcher needs it.
        disturb(*pick(target), action, choices.choice(FREEZE_SECONDS))
        wait_for(has_caught_up, f"the services to recover from fault {number + 1}: {action} {target}")
        print(f"{number + 1}: {action} {target}, recovered in {time.monotonic() - began:.0f} s", flush=True)
    allowed = math.inf
    wait_for(supervisor.stop.is_set, "the end of the film")
    operator.stop.set()
    operator.join()
    ended = [each.process.poll() is not None or each.ready().terminate() != 0 for each in services]
    print("The operator's decisions:", dict(operator.outcomes))
    with crosscam.open_store(store.folder):  # As any command would, this finishes an erasure that was cut short.
        found = faults_in(store, expected, operator)
    return found | {"Services that crashed": sum(ended), "Unexpected errors in decisions": bool(operator.failure)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder for the store and the logs")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = arguments.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=True)
        found = run(folder, arguments.faults, arguments.seed, stack)
    for name, count in found.items():
        print(f"| {name} | {count:d} |")
    raise SystemExit(any(found.values()))


if __name__ == "__main__":
    main()
