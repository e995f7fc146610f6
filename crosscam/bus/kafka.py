"""The Kafka bus: creating topics, sending, and reading with offsets that are committed by hand."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

import crc32c  # noqa: F401 - kafka-python would carry on without it, at twenty times the cost
from kafka import (
    ConsumerRebalanceListener,
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.admin import ConfigResource
from kafka.consumer.fetcher import ConsumerRecord
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from crosscam import messages, metrics
from crosscam.bus import parts
from crosscam.bus.merge import Merge
from crosscam.bus.topics import Topics
from crosscam.errors import BusError, InputError, first_line
from crosscam.messages import Command, TrackBatch, VideoChunk

log = logging.getLogger(__name__)

CONNECT_MS = 10_000
FLUSH_SECONDS = 60
CLOSE_SECONDS = 2.0
SESSION_MS = 6000
"""How long the partitions of a process that died stay unread."""
MEASURE_SECONDS = 5.0
UNSENT_BYTES = 64_000_000
PART = "part"
GATHERING = {"fetch_min_bytes": 1_000_000, "fetch_max_wait_ms": 100}
"""Has the brokers gather records for a reader of all partitions, since a fetch costs far more than a record."""


@contextmanager
def bus_errors() -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        raise BusError(f"Kafka failed: {first_line(error)}") from None


class Broker:
    def __init__(self, topics: Topics, servers: str) -> None:
        self.topics, self._servers = topics, servers
        site, settings = topics.site, topics.site.kafka
        security = "SSL" if settings.tls else "PLAINTEXT"
        self.client: dict[str, Any] = {
            "bootstrap_servers": servers.split(","),
            "client_id": "crosscam",
            "bootstrap_timeout_ms": CONNECT_MS,
            "reconnect_backoff_max_ms": 2000,
            "security_protocol": f"SASL_{security}" if settings.username else security,
            "ssl_cafile": site.file(settings.ca_file),
            "ssl_certfile": site.file(settings.cert_file),
            "ssl_keyfile": site.file(settings.cert_file),
        }
        if settings.password:
            self.client |= {
                "sasl_mechanism": settings.sasl,
                "sasl_plain_username": settings.username,
                "sasl_plain_password": settings.password.get_secret_value(),
            }

    @contextmanager
    def admin(self) -> Iterator[KafkaAdminClient]:
        try:
            admin = KafkaAdminClient(**self.client)
        except (errors.KafkaError, OSError) as error:
            # kafka-python reports a refused password or certificate as a timeout.
            timed_out = isinstance(error, errors.KafkaTimeoutError)
            cause = "no broker answers, or it refuses the tls and sasl settings" if timed_out else first_line(error)
            raise BusError(f"cannot connect to Kafka at {self._servers}: {cause}") from None
        with bus_errors(), closing(admin):
            yield admin

    def create_topics(self, *, update: bool = False) -> None:
        """Those that are missing. `update` brings the retention of the others in line with the site's."""
        layout, replicas = self.topics.layout(), self.topics.site.kafka.replicas or -1
        with self.admin() as admin:
            existing = layout.keys() & admin.list_topics()
            for name in layout.keys() - existing:
                count, settings = layout[name]
                with suppress(errors.TopicAlreadyExistsError):
                    topic = {"num_partitions": count, "replication_factor": replicas, "configs": settings}
                    admin.create_topics({name: topic}, wait_for_metadata=True)
            for name in existing if update else ():
                outcome = admin.alter_configs([ConfigResource("topic", name, layout[name][1])], raise_on_unknown=False)
                if outcome["topic"][name] != "OK":
                    log.error("The retention of topic %s could not be set: %s", name, outcome["topic"][name])

    def delete_topics(self) -> None:
        with self.admin() as admin:
            admin.delete_topics(list(self.topics.layout()))


class Sender:
    """Keeps each camera's messages in order. Any number of threads may call it."""

    def __init__(self, broker: Broker) -> None:
        self.topics = broker.topics
        self._failure: BaseException | None = None
        self._unsent, self._counting = 0, threading.Lock()
        self._moved = time.monotonic()
        with bus_errors():
            # It never gives up on one message and goes on to the next, which would leave a hole.
            self._producer = KafkaProducer(
                **broker.client,
                acks="all",
                enable_idempotence=True,
                delivery_timeout_ms=2**31 - 1,
                max_block_ms=CONNECT_MS,
                batch_size=128_000,
                linger_ms=10,
                allow_auto_create_topics=False,
                metrics_enabled=False,
            )

    @property
    def full(self) -> bool:
        return self._unsent > UNSENT_BYTES

    @property
    def stalled(self) -> bool:
        return self._unsent > 0 and time.monotonic() - self._moved > CONNECT_MS / 1000

    def send(self, topic: str, message: VideoChunk | TrackBatch) -> None:
        self.send_bytes(topic, message.source.camera.encode(), messages.encode(message))

    def send_bytes(self, topic: str, key: bytes | None, data: bytes, headers: Sequence[tuple[str, bytes]] = ()) -> None:
        self.check()
        with bus_errors():
            for label, part in parts.split(data):
                labelled = [*headers, (PART, label)] if label else list(headers)
                delivery = self._producer.send(topic, part, key, labelled)
                with self._counting:
                    self._moved = self._moved if self._unsent else time.monotonic()
                    self._unsent += len(part)
                delivery.add_both(self._delivered, len(part))

    def _delivered(self, size: int, outcome: object) -> None:
        with self._counting:
            self._unsent -= size
            self._moved = time.monotonic()
        if isinstance(outcome, BaseException):
            self._failure = self._failure or outcome

    def check(self) -> None:
        if self._failure:
            raise BusError(f"Kafka refused a message: {first_line(self._failure)}")

    def flush(self) -> None:
        """Returns when the brokers have everything sent so far."""
        with bus_errors():
            self._producer.flush(FLUSH_SECONDS)
        self.check()

    def close(self) -> None:
        """Gives up what the brokers do not take in time. No offset has been committed past it."""
        try:
            self._producer.close(timeout=CLOSE_SECONDS)
        except errors.KafkaTimeoutError:
            # kafka-python raises before it stops its thread, which would deliver these after their successors.
            self._producer._sender.force_close()
            self._producer._sender.join(CLOSE_SECONDS)
            with suppress(errors.KafkaError):
                self._producer.close(timeout=0)


class Delivery(NamedTuple):
    partition: TopicPartition
    offset: int
    """That of its first part."""
    message: VideoChunk | TrackBatch


class _Listener(ConsumerRebalanceListener):
    def __init__(self) -> None:
        self.assigned = threading.Event()

    def on_partitions_revoked(self, revoked: object) -> None:
        pass

    def on_partitions_assigned(self, assigned: object) -> None:
        self.assigned.set()


class Reader:
    """Takes its share of the topics' partitions in a consumer group. Alone, it takes all, merged by time."""

    def __init__(
        self, broker: Broker, sender: Sender, names: Sequence[str], stage: str, *, alone: bool = False
    ) -> None:
        self._sender, self._names, self._shared = sender, names, broker.topics.shared
        self._listener = _Listener()
        self._joiners: dict[TopicPartition, parts.Joiner] = defaultdict(parts.Joiner)
        self._read_until: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, int] = {}
        self._merge: Merge | None = None
        self._measured = time.monotonic()
        self.partitions: set[TopicPartition] = set()
        self.assignments = 0
        """Grows when the group has dealt the partitions anew. Reading then goes back to the committed offsets."""
        with bus_errors():
            self._consumer = KafkaConsumer(
                **broker.client,
                group_id=f"crosscam.{broker.topics.site.name}.{stage}" if self._shared else None,
                enable_auto_commit=False,
                auto_offset_reset="earliest",
                allow_auto_create_topics=False,
                partition_assignment_strategy=[RoundRobinPartitionAssignor],
                session_timeout_ms=SESSION_MS,
                heartbeat_interval_ms=1000,
                metrics_enabled=False,
                **(GATHERING if alone and self._shared else {}),
            )
        try:
            with bus_errors():
                if alone or not self._shared:
                    self._take_all()
                else:
                    self._consumer.subscribe(list(names), listener=self._listener)
        except BusError:
            self.close()
            raise

    def _take_all(self) -> None:
        self.partitions, self.assignments = self._all_partitions(), 1
        self._consumer.assign(list(self.partitions))
        if self._shared:
            self._merge = Merge(self._consumer, dict.fromkeys(self.partitions, 0))

    def _all_partitions(self) -> set[TopicPartition]:
        """Asks Kafka and not the site file, because a topic keeps the number that it was created with."""
        counts = {name: self.count_partitions(name) if self._shared else 1 for name in self._names}
        return {TopicPartition(name, number) for name, count in counts.items() for number in range(count)}

    def close(self) -> None:
        with suppress(errors.KafkaError):  # The group drops a member that could not say goodbye.
            self._consumer.close(autocommit=False, timeout_ms=int(1000 * CLOSE_SECONDS))

    def count_partitions(self, topic: str) -> int:
        with bus_errors():
            if not (partitions := self._consumer.partitions_for_topic(topic)):  # As just after it was created.
                raise BusError(f"Kafka does not list topic {topic}")
        return len(partitions)

    def rewind(self, at_most: Callable[[TopicPartition], int] | None = None) -> None:
        """Goes back to the committed offsets, or further where `at_most` says so."""
        self._joiners.clear()
        self._read_until, self._committed = {}, {}
        starts = {}
        with bus_errors():
            for partition in self.partitions:
                committed = self._consumer.committed(partition, timeout_ms=CONNECT_MS) if self._shared else 0
                starts[partition] = min(committed, at_most(partition)) if committed and at_most else committed or 0
                # An offset that retention has deleted stands for the oldest one kept.
                self._consumer.seek(partition, starts[partition])
        if self._merge:
            self._consumer.resume(*self.partitions)
            self._merge = Merge(self._consumer, starts)

    def read(self, most: int, seconds: float = 0.2) -> list[Delivery]:
        """What has arrived. Records that are no messages go to the dead-letter topic."""
        self._sender.check()
        fetched = self._poll(most, seconds)
        if self._listener.assigned.is_set():
            self._listener.assigned.clear()
            self.partitions, self.assignments = set(self._consumer.assignment()), self.assignments + 1
            self.rewind()
            return []
        deliveries = []
        for partition, record in fetched:
            self._read_until[partition] = record.offset + 1
            offset, data = record.offset, record.value or b""
            try:
                label = dict(record.headers).get(PART) if record.headers else None
                if whole := self._joiners[partition].add(offset, record.timestamp / 1000, label, data):
                    offset, data = whole
                    if isinstance(message := messages.decode(data), Command):
                        raise InputError("a command does not travel through Kafka")
                    deliveries.append(Delivery(partition, offset, message))
            except InputError as error:
                self._set_aside(partition, offset, record.key, data, error)
        return deliveries

    def _poll(self, most: int, seconds: float) -> list[tuple[TopicPartition, ConsumerRecord]]:
        with bus_errors():
            if self._merge:
                return self._merge.poll(most, seconds)
            fetched = self._consumer.poll(int(1000 * seconds), most)
        return [(partition, record) for partition, records in fetched.items() for record in records]

    def reject(self, delivery: Delivery, error: Exception) -> None:
        message = delivery.message
        key = message.source.camera.encode()
        self._set_aside(delivery.partition, delivery.offset, key, messages.encode(message), error)

    def _set_aside(self, place: TopicPartition, offset: int, key: bytes | None, data: bytes, error: Exception) -> None:
        if not self._shared:
            raise error  # A single run has somebody waiting, who can be told.
        facts = {"topic": place.topic, "partition": place.partition, "offset": offset, "error": first_line(error)[:500]}
        log.error("A message of %s was set aside: %s", place.topic, facts["error"], extra=facts)
        metrics.DEAD_LETTERS.labels(place.topic).inc()
        headers = [(name, str(fact).encode(errors="replace")) for name, fact in facts.items()]
        self._sender.send_bytes(self._sender.topics.dead, (key or b"")[:1000], data, headers)

    def offsets(self, held: Iterable[tuple[TopicPartition, int]] = ()) -> dict[TopicPartition, int]:
        """Where a successor must start, so as to read again the messages that are still `held`."""
        offsets = {place: min([end, *self._joiners[place].offsets]) for place, end in self._read_until.items()}
        for place, offset in held:
            offsets[place] = min(offsets[place], offset)
        return offsets

    def commit(self, offsets: dict[TopicPartition, int]) -> None:
        """First waits until all that was made from those messages is with the brokers."""
        self._measure()
        moved = {place: offset for place, offset in offsets.items() if offset != self._committed.get(place)}
        if not moved or not self._shared:
            return
        self._sender.flush()
        # During a rebalance a commit is refused, and the partitions' next reader repeats a little more.
        with bus_errors(), suppress(errors.CommitFailedError, errors.RebalanceInProgressError):
            self._consumer.commit({place: OffsetAndMetadata(offset) for place, offset in moved.items()}, CONNECT_MS)
            self._committed |= moved

    def _measure(self) -> None:
        """Asks the brokers now and then, which also shows when they are gone: a poll just finds nothing."""
        if time.monotonic() - self._measured < MEASURE_SECONDS:
            return
        if self._merge and self._all_partitions() != self.partitions:
            raise BusError("the number of partitions has changed")  # No group deals them out, so it starts afresh.
        with bus_errors():
            ends = self._consumer.end_offsets(list(self.partitions), CONNECT_MS) if self.partitions else {}
        depths = dict.fromkeys(self._names, 0)
        for place, end in ends.items():
            depths[place.topic] += max(0, end - self._read_until.get(place, end))
        for name, depth in depths.items():
            metrics.QUEUE_DEPTH.labels(name).set(depth)
        self._measured = time.monotonic()
