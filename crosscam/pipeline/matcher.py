"""`crosscam matcher`: the embeddings topics to the site's history."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import closing

import redis
from kafka import TopicPartition

from crosscam import metrics
from crosscam.bus.kafka import Broker, Delivery, Reader, Sender
from crosscam.errors import BusError, InputError, StoreError
from crosscam.matcher.stage import GapError, MatcherStage, RefusedError
from crosscam.messages import TrackBatch
from crosscam.pipeline.garbage import fewer_collections
from crosscam.pipeline.reid_worker import tracks_in
from crosscam.pipeline.supervisor import Duty
from crosscam.store.history import History
from crosscam.store.leases import RunLeases
from crosscam.store.writer import BusyError, Writer

log = logging.getLogger(__name__)

BATCHES_PER_READ = 512
"""A quarter of a second of 1,000 cameras. The matcher ticks after each read."""
KAFKA_COMMIT_SECONDS = 2.0
"""Kafka's copy of the offsets may lag behind the history's. That only repeats batches, which are applied once."""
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


def offset_names(partitions: Collection[TopicPartition]) -> dict[TopicPartition, str]:
    """The name under which the history keeps each partition's offset: TOPIC:PARTITION/COUNT, or TOPIC for a sole one.

    The count keeps an offset from being applied to a topic that has since been made anew with other partitions.
    """
    counts = Counter(each.topic for each in partitions)
    return {
        each: each.topic if counts[each.topic] == 1 else f"{each.topic}:{each.partition}/{counts[each.topic]}"
        for each in partitions
    }


def _embedded(delivery: Delivery) -> TrackBatch:
    batch = tracks_in(delivery)
    if not batch.model:
        raise InputError("it has no embeddings")
    return batch


class MatcherService:
    """Outlives the matchers that it serves, to remember which message broke one."""

    def __init__(self, broker: Broker, on_batch: Callable[[TrackBatch], None] = lambda _: None) -> None:
        self._broker, self._on_batch = broker, on_batch
        self._poison: dict[tuple[TopicPartition, int], Exception] = {}

    def serve(self, duty: Duty, matcher: MatcherStage, history: History) -> None:
        """The writer's claim already keeps other matchers out, so it joins no group and needs no rebalance."""
        names = [lane.embeddings for lane in self._broker.topics.lanes]
        self._matcher, self._leases = matcher, RunLeases(history)
        self._held: dict[int, Delivery] = {}
        with (
            fewer_collections(),
            closing(Sender(self._broker)) as sender,
            closing(Reader(self._broker, sender, names, "matcher", alone=True)) as self._reader,
        ):
            self._names = offset_names(self._reader.partitions)
            self._report_too_few_partitions()
            # Whichever of Redis and Kafka was restored from a backup has the earlier offset.
            self._reader.rewind(lambda partition: history.offset(self._names[partition]))
            self._told_kafka = time.monotonic()
            metrics.MATCHER_ACTIVE.set(1)
            try:
                while duty.goes_on():
                    for delivery in self._reader.read(BATCHES_PER_READ, READ_SECONDS):
                        self._handle(delivery)
                    if matcher.tick():
                        self._commit()
                        matcher.serve_commands()
                self._commit(last=True)
            finally:
                metrics.MATCHER_ACTIVE.set(0)

    def _report_too_few_partitions(self) -> None:
        layout = self._broker.topics.layout()
        for topic, count in Counter(partition.topic for partition in self._names).items():
            if count < (wanted := layout[topic][0]):
                log.info("Topic %s keeps its %d of %d partitions until it is made anew", topic, count, wanted)

    def _handle(self, delivery: Delivery) -> None:
        run, live = delivery.message.run.id, delivery.message.source.kind == "live"
        if not live and not self._leases.active(run):
            return
        if self._poison and (poison := self._poison.get((delivery.partition, delivery.offset))):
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
            self._poison[culprit.partition, culprit.offset] = error
            place = f"{culprit.partition.topic}, partition {culprit.partition.partition},"
            raise BusError(f"message {culprit.offset} of {place} cannot be applied") from error

    def _commit(self, *, last: bool = False) -> None:
        matcher = self._matcher
        for run in [run for run in matcher.runs if not self._leases.active(run)]:
            matcher.end_run(run)
        self._held = {id(batch): self._held[id(batch)] for order in matcher.runs.values() for batch in order.waiting}
        offsets = self._reader.offsets((each.partition, each.offset) for each in self._held.values())
        matcher.commit({self._names[place]: offset for place, offset in offsets.items() if self._broker.topics.shared})
        if last or time.monotonic() - self._told_kafka >= KAFKA_COMMIT_SECONDS:
            self._reader.commit(offsets)
            self._poison = {at: error for at, error in self._poison.items() if at[1] >= offsets.get(at[0], 0)}
            self._told_kafka = time.monotonic()
