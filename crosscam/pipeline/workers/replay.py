"""The ingest worker for recordings: sends them no faster than the stages take them, and waits until they are stored."""

import logging
import math
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress

from msgspec.structs import replace

from crosscam.bus.protocol import Bus
from crosscam.bus.topics import Lane
from crosscam.errors import BusError, CrosscamError, StoreError
from crosscam.ingest import plan
from crosscam.ingest.plan import Plan
from crosscam.ingest.stage import read_recordings
from crosscam.messages import Run, Watermark
from crosscam.pipeline.summary import Meter
from crosscam.pipeline.supervisor import Worker
from crosscam.store.history import History
from crosscam.store.leases import Lease
from crosscam.store.runs import ActiveRuns, lease_name
from crosscam.store.site_store import store_errors

log = logging.getLogger(__name__)

MOST_RESTARTS = 4
"""Someone is waiting for recordings, so an outage of more than a few seconds ends the command with its cause."""
SMALLEST_CAMERA_WINDOW = 32
POLL_SECONDS = 0.1
LAST_POLLS_SECONDS = 0.02
"""It polls more often once all is sent, since any delay then adds to the length of the run."""
STALL_SECONDS = 300.0
NOTICE_SECONDS = 30.0
FRUITLESS_ATTEMPTS = 2
LONGEST_GAP_SECONDS = 60.0

Pace = Callable[[float], bool]
"""Tells whether video of this time may be sent yet."""


class StalledError(CrosscamError):
    """The stages do not take the recordings, although the bus and the stores answer."""

    exit_code = BusError.exit_code


class _BrokenOffError(Exception):
    """Some of the run's messages may have been lost."""


class OwnPace:
    """A Pace of one second of video each second. Long gaps between recordings are left out."""

    def __init__(self) -> None:
        self._shift, self._latest = 0.0, -math.inf

    def __call__(self, moment: float) -> bool:
        if moment - self._latest > LONGEST_GAP_SECONDS:
            self._shift = time.monotonic() - moment
        self._latest = max(moment, self._latest)
        return time.monotonic() >= moment + self._shift


def first_topic(lane: Lane, cameras: Plan) -> str:
    """The topic of the first stage that has work to do. A crops.csv needs no detector, and perhaps no embedder."""
    recordings = [planned.recording for own in cameras for planned in own]
    if any(each.kind != "crops" for each in recordings):
        return lane.video
    return lane.embeddings if all(each.rows.embeddings for each in recordings) else lane.tracks


class Replay:
    """Sends recordings as a run. If anything goes missing, it sends what the history lacks again, as a new run."""

    def __init__(self, bus: Bus, history: History, cameras: Plan, meter: Meter, pace: Pace | None = None) -> None:
        self._bus, self._history, self._meter, self._pace = bus, history, meter, pace
        self._cameras, self._topic = cameras, first_topic(bus.topics.lane(live=False), cameras)

    def send(self, worker: Worker) -> None:
        """Returns when everything is stored, or when the worker is stopped."""
        self._worker, fruitless = worker, 0
        pending = self._unfinished() if worker.restarts else self._cameras
        while pending:
            self._run, self._restarts = Run(uuid.uuid4().hex, len(pending)), self._count_restarts()
            try:
                with (
                    closing(Lease(self._history, lease_name(self._run.id))) as self._lease,
                    closing(self._bus.producer()) as self._producer,
                ):
                    self._send_run(pending)
                cause = "the end of a recording went missing"
            except _BrokenOffError as error:
                cause = str(error)
            if failure := ActiveRuns(self._history).failure(self._run.id):
                raise failure
            before, pending = pending, self._unfinished()
            if not pending:
                return self._meter.report(done=True)
            if worker.stop.is_set():
                return None
            if self._count_restarts() == self._restarts:  # Otherwise the supervisor decides when to give up.
                fruitless = fruitless + 1 if _positions(pending) == _positions(before) else 0
                if fruitless >= FRUITLESS_ATTEMPTS:
                    raise StalledError(f"{cause}; see the services' logs, then run the same command to carry on")
                log.warning("%s; sending again from what is stored", cause)

    def _unfinished(self) -> Plan:
        return plan.unfinished(plan.resume(self._cameras, self._history.progress))

    def _count_restarts(self) -> int:
        return sum(each.restarts for each in self._worker.supervisor.workers)

    def _send_run(self, cameras: Plan) -> None:
        window = max(self._bus.window // len(cameras), SMALLEST_CAMERA_WINDOW)
        self._acknowledged: dict[str, int] = {}
        self._polled = self._moved = self._noticed = time.monotonic()
        self._finished = False
        for first, *_ in cameras:  # So that the matcher need not wait for a camera that starts later.
            self._producer.send(self._topic, Watermark(self._run, first.source, first.source.start))
        sent: Counter[str] = Counter()
        for message in read_recordings(self._run, cameras):
            camera = message.source.camera
            sent[camera] += 1
            while self._pace and not self._pace(message.time):
                self._moved = time.monotonic()
                self._poll(POLL_SECONDS)
            while sent[camera] - self._acknowledged.get(camera, 0) > window:
                self._poll(POLL_SECONDS)
            while not self._producer.has_room(POLL_SECONDS):
                self._poll()
            if time.monotonic() - self._polled >= POLL_SECONDS:
                self._poll()
            self._producer.send(self._topic, replace(message, sequence=sent[camera]))
        while not self._finished:
            self._poll(LAST_POLLS_SECONDS)

    def _poll(self, pause: float = 0) -> None:
        """Reads the matcher's acknowledgements, reports progress, and raises if the run cannot go on."""
        time.sleep(pause)
        now = self._polled = time.monotonic()
        self._producer.check()
        if not self._worker.heartbeat() or self._count_restarts() != self._restarts:
            raise _BrokenOffError("a stage was stopped")
        with suppress(StoreError), store_errors():  # Redis may be restarting, and then the stages wait too.
            self._read_acknowledgements()
        self._meter.report()
        if not self._bus.topics.shared:
            return  # The stages are in this process, where they may be slow but cannot be absent.
        if now - self._moved > STALL_SECONDS:
            raise _BrokenOffError(f"nothing has reached the matcher for {STALL_SECONDS:.0f} s")
        if now - max(self._moved, self._noticed) > NOTICE_SECONDS:
            log.warning("Waiting for detect, reid-worker and matcher to take the recordings")
            self._noticed = now

    def _read_acknowledgements(self) -> None:
        unbroken, state = self._lease.is_unbroken(), self._history.runs().get(self._run.id)
        if state and state.received != self._acknowledged:
            self._acknowledged, self._moved = state.received, time.monotonic()
            for camera, (moment, _) in state.applied.items():
                self._meter.reach(camera, moment)
        self._finished = bool(state and state.finished)
        if not unbroken and not self._finished:
            raise _BrokenOffError("the run was broken off")


def _positions(cameras: Plan) -> list[tuple[str, int]]:
    return [(planned.source.id, planned.position) for own in cameras for planned in own]
