"""Reads several Kafka partitions as one stream, in the order in which their records were sent."""

import heapq
import time
from collections import deque
from collections.abc import Mapping

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

PATIENCE_SECONDS = 1.0
"""How long the other partitions wait for one whose broker does not deliver."""
AHEAD_RECORDS = 256
"""A partition with more than this waiting is not fetched from."""
POLL_RECORDS = 1_000_000
"""More than any fetch holds, so that a poll leaves no partition's records inside the consumer."""


class Merge:
    """Merges the partitions by their records' timestamps, and keeps the order within each.

    Kafka gives each partition the same number of bytes a fetch. Through a backlog, quiet cameras would therefore run
    far ahead of busy ones, and people who pass both would no longer be seen at about the same time.
    """

    def __init__(self, consumer: KafkaConsumer, starts: Mapping[TopicPartition, int]) -> None:
        """`starts` are the offsets at which the consumer stands."""
        self._consumer, self._fetched_until = consumer, dict(starts)
        self._queues: dict[TopicPartition, deque[ConsumerRecord]] = {partition: deque() for partition in starts}
        self._waited = dict.fromkeys(starts, 0.0)
        self._paused: set[TopicPartition] = set()

    def poll(self, most: int, seconds: float) -> list[tuple[TopicPartition, ConsumerRecord]]:
        awaited = self._awaited()
        self._pause_those_ahead()
        began, ready = time.monotonic(), not awaited and any(self._queues.values())
        fetched = self._consumer.poll(0 if ready else int(1000 * seconds), POLL_RECORDS)
        for partition in awaited:
            self._waited[partition] += time.monotonic() - began
        for partition, records in fetched.items():
            self._queues[partition].extend(records)
            self._fetched_until[partition], self._waited[partition] = records[-1].offset + 1, 0.0
        return [] if self._awaited() else self._take(most)

    def _awaited(self) -> list[TopicPartition]:
        """The partitions whose next record may be the earliest of all, but has not been fetched."""
        return [partition for partition, queue in self._queues.items() if not queue and self._has_more(partition)]

    def _has_more(self, partition: TopicPartition) -> bool:
        end = self._consumer.highwater(partition)  # It is unknown until the partition's first fetch returns.
        return self._waited[partition] < PATIENCE_SECONDS and (end is None or end > self._fetched_until[partition])

    def _pause_those_ahead(self) -> None:
        ahead = {partition for partition, queue in self._queues.items() if len(queue) > AHEAD_RECORDS}
        self._consumer.pause(*ahead - self._paused)
        self._consumer.resume(*self._paused - ahead)
        self._paused = ahead

    def _take(self, most: int) -> list[tuple[TopicPartition, ConsumerRecord]]:
        heads = [(queue[0].timestamp, partition, queue) for partition, queue in self._queues.items() if queue]
        heapq.heapify(heads)
        taken: list[tuple[TopicPartition, ConsumerRecord]] = []
        while heads and len(taken) < most:
            _, partition, queue = heads[0]
            taken.append((partition, queue.popleft()))
            if queue:
                heapq.heapreplace(heads, (queue[0].timestamp, partition, queue))
            elif self._has_more(partition):
                break
            else:
                heapq.heappop(heads)
        return taken
