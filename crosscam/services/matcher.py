"""`crosscam matcher`: the embeddings topics to the site's history."""

import logging
from collections.abc import Callable
from contextlib import closing

import redis

from crosscam import metrics
from crosscam.bus.kafka import Broker, Delivery, Reader, Sender
from crosscam.errors import BusError, InputError, StoreError
from crosscam.matcher.stage import GapError, MatcherStage, RefusedError
from crosscam.messages import TrackBatch
from crosscam.services.crew import Duty
from crosscam.services.reid_worker import tracks_in
from crosscam.store.history import History
from crosscam.store.leases import RunLeases
from crosscam.store.writer import BusyError, Writer

log = logging.getLogger(__name__)

BATCHES_PER_READ = 64
READ_SECONDS = 0.1
STANDBY_SECONDS = 0.5


def await_turn(duty: Duty, history: History) -> Writer | None:
    """Stands by until no other matcher writes. None if the process stops first."""
    metrics.MATCHER_ACTIVE.set(0)
    while True:
        try:
            return Writer(history, service=True)
        except BusyError:
            if not duty.goes_on("standing by"):
                return None
            duty.stop.wait(STANDBY_SECONDS)


def _embedded(delivery: Delivery) -> TrackBatch:
    batch = tracks_in(delivery)
    if not batch.model:
        raise InputError("it has no embeddings")
    return batch


class MatcherService:
    """Outlives the matchers that it serves, to remember which message broke one."""

    def __init__(self, broker: Broker, on_batch: Callable[[TrackBatch], None] = lambda _: None) -> None:
        self._broker, self._on_batch = broker, on_batch
        self._poison: dict[tuple[str, int], Exception] = {}

    def serve(self, duty: Duty, matcher: MatcherStage, history: History) -> None:
        """The writer's claim already keeps other matchers out, so it joins no group and needs no rebalance."""
        names = [lane.embeddings for lane in self._broker.topics.lanes]
        self._matcher, self._leases = matcher, RunLeases(history)
        self._held: dict[int, Delivery] = {}
        with (
            closing(Sender(self._broker)) as sender,
            closing(Reader(self._broker, sender, names, "matcher", alone=True)) as self._reader,
        ):
            # Whichever of Redis and Kafka was restored from a backup has the earlier offset.
            self._reader.rewind({name: history.offset(name) for name in names})
            metrics.MATCHER_ACTIVE.set(1)
            try:
                while duty.goes_on():
                    for delivery in self._reader.read(BATCHES_PER_READ, READ_SECONDS):
                        self._handle(delivery)
                    if matcher.tick():
                        self._commit()
                        matcher.serve_commands()
                self._commit()
            finally:
                metrics.MATCHER_ACTIVE.set(0)

    def _handle(self, delivery: Delivery) -> None:
        run, live = delivery.message.run.id, delivery.message.source.kind == "live"
        if not live and not self._leases.active(run):
            return
        if poison := self._poison.pop((delivery.partition.topic, delivery.offset), None):
            return self._reader.reject(delivery, poison)
        try:
            batch = _embedded(delivery)
        except InputError as error:
            return self._reader.reject(delivery, error)
        self._held[id(batch)] = delivery
        try:
            self._matcher.handle(batch)
            self._on_batch(batch)
        except RefusedError as error:
            self._reader.reject(delivery, error)
        except GapError as error:
            log.warning("%s, so the recordings are sent again", error)
            self._leases.end(run)
            self._matcher.end_run(run)
        except (StoreError, BusError, redis.RedisError, OSError):
            raise
        except Exception as error:
            culprit = self._held.get(id(self._matcher.applying))
            if not culprit or not self._broker.topics.shared:
                raise
            self._poison[culprit.partition.topic, culprit.offset] = error
            raise BusError(f"message {culprit.offset} of {culprit.partition.topic} cannot be applied") from error

    def _commit(self) -> None:
        matcher = self._matcher
        for run in [run for run in matcher.runs if not self._leases.active(run)]:
            matcher.end_run(run)
        self._held = {id(batch): self._held[id(batch)] for order in matcher.runs.values() for batch in order.waiting}
        offsets = self._reader.offsets((each.partition, each.offset) for each in self._held.values())
        matcher.commit({place.topic: offset for place, offset in offsets.items() if self._broker.topics.shared})
        self._reader.commit(offsets)
