"""Sends recordings through Kafka, no faster than the stages take them, and waits until they are stored."""

import logging
import math
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress

import redis
from msgspec.structs import replace

from crosscam.bus.kafka import Broker, Sender
from crosscam.errors import BusError
from crosscam.ingest import plan
from crosscam.ingest.stage import read_recordings
from crosscam.messages import Run, TrackBatch
from crosscam.pipeline.supervisor import Duty
from crosscam.store.history import History
from crosscam.store.leases import RunLeases

log = logging.getLogger(__name__)

MESSAGES_UNDER_WAY = 1024
FEWEST_PER_CAMERA = 32
LOOK_SECONDS = 0.1
STALL_SECONDS = 300.0
NOTICE_SECONDS = 30.0
FRUITLESS_ATTEMPTS = 2
LONGEST_GAP_SECONDS = 60.0


class _BrokenOffError(Exception):
    pass


Pace = Callable[[float], bool]
"""Whether video of this time may be sent yet."""


def full_speed(_: float) -> bool:
    return True


class OwnPace:
    """A second of video each second. Long gaps between recordings are left out."""

    def __init__(self) -> None:
        self._shift, self._latest = 0.0, -math.inf

    def __call__(self, moment: float) -> bool:
        if moment - self._latest > LONGEST_GAP_SECONDS:
            self._shift = time.monotonic() - moment
        self._latest = max(moment, self._latest)
        return time.monotonic() >= moment + self._shift


class Replay:
    """The files are the only copy that counts. When anything goes missing, it sends them again as a new run, from
    the matcher's last commit.
    """

    def __init__(
        self,
        broker: Broker,
        history: History,
        cameras: list[list[plan.PlannedRecording]],
        on_batch: Callable[[TrackBatch], None],
    ) -> None:
        self._broker, self._history, self._cameras, self._on_batch = broker, history, cameras, on_batch
        self._leases = RunLeases(history)
        self._positions = {job.source.id: job.position for jobs in cameras for job in jobs}
        self._unfinished = [[job.source.id for job in jobs] for jobs in cameras]

    def send(self, duty: Duty, pace: Pace) -> None:
        """Returns early if the duty is stopped."""
        self._duty, pending, fruitless = duty, self._cameras, 0
        while pending:
            self._run, before = Run(uuid.uuid4().hex, len(pending)), sum(self._positions.values())
            self._leases.begin(self._run.id)
            try:
                with closing(Sender(self._broker)) as self._sender:
                    return self._attempt(pending, pace)
            except _BrokenOffError as error:
                if duty.stop.is_set():
                    return None
                fruitless = fruitless + 1 if sum(self._positions.values()) == before else 0
                if fruitless >= FRUITLESS_ATTEMPTS:
                    raise BusError(f"{error}; see the services' logs, then run the same command to carry on") from None
                log.warning("%s; sending again from what is stored", error)
            finally:
                with suppress(redis.RedisError):
                    self._leases.end(self._run.id)
            pending = plan.unfinished(plan.resume(self._cameras, self._history.progress))
        return None

    def _attempt(self, cameras: list[list[plan.PlannedRecording]], pace: Pace) -> None:
        topic, window = self._broker.topics.lane(live=False).video, MESSAGES_UNDER_WAY // len(cameras)
        self._received: dict[str, int] = {}
        self._looked = self._moved = self._noticed = time.monotonic()
        self._finished = False
        sent: Counter[str] = Counter()
        for message in read_recordings(self._run, cameras):
            camera = message.source.camera
            sent[camera] += 1
            announcement = isinstance(message, TrackBatch) and message.position == 0
            while not announcement and not pace(message.time):
                self._moved = time.monotonic()
                self._look(wait=True)
            self._look(wait=False)
            while self._sender.full or sent[camera] - self._received.get(camera, 0) > max(window, FEWEST_PER_CAMERA):
                self._look(wait=True)
            self._sender.send(topic, replace(message, sequence=sent[camera]))
        while not self._finished:
            self._look(wait=True)

    def _look(self, *, wait: bool) -> None:
        if not wait and time.monotonic() - self._looked < LOOK_SECONDS:
            return
        time.sleep(LOOK_SECONDS if wait else 0)
        now = self._looked = time.monotonic()
        self._sender.check()
        if not self._duty.goes_on():
            raise _BrokenOffError
        with suppress(redis.ConnectionError, redis.TimeoutError):  # It may be restarting, and the stages wait too.
            self._read_progress()
        if now - self._moved > STALL_SECONDS:
            raise _BrokenOffError(f"nothing has reached the matcher for {STALL_SECONDS:.0f} s")
        if now - max(self._moved, self._noticed) > NOTICE_SECONDS:
            log.warning("Waiting for detect, reid-worker and matcher to take the recordings")
            self._noticed = now

    def _read_progress(self) -> None:
        active, state = self._leases.renew(self._run.id), self._history.runs().get(self._run.id)
        for sources in self._unfinished:
            while sources and (progress := self._history.progress(sources[0])):
                if (gained := progress.position - self._positions[sources[0]]) > 0:
                    self._positions[sources[0]], self._moved = progress.position, time.monotonic()
                    frames = gained - (progress.done and progress.source.kind != "crops")
                    moment = progress.time
                    self._on_batch(TrackBatch(self._run, progress.source, 0, moment, moment, [], frames, progress.done))
                if not progress.done:
                    break
                sources.pop(0)
        if state and state.received != self._received:
            self._received, self._moved = state.received, time.monotonic()
        self._finished = bool(state and state.finished)
        if self._finished and any(self._unfinished):
            raise _BrokenOffError("the end of a recording went missing")
        if not active and not self._finished:
            raise _BrokenOffError("the run was broken off")
