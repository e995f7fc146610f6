"""The Kafka bus. Offsets are committed by hand, and only for work that is durable further on."""

import functools
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import crc32c  # noqa: F401 - kafka-python would carry on without it, at twenty times the cost
import kafka
from kafka import (
    ConsumerRebalanceListener,
    KafkaAdminClient,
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
from crosscam.bus.protocol import Delivery, Offsets, Partition, earliest, report_dead_letter
from crosscam.bus.topics import Topics
from crosscam.errors import BusError, InputError, first_line
from crosscam.messages import Command, StageMessage

log = logging.getLogger(__name__)

CONNECT_MS = 10_000
FLUSH_SECONDS = 60
CLOSE_SECONDS = 2.0
SESSION_MS = 6000
"""How long the partitions of a process that died stay unread."""
MEASURE_SECONDS = 5.0
UNSENT_BYTES = 64_000_000
PART_HEADER = "part"
GATHERING = {"fetch_min_bytes": 1_000_000, "fetch_max_wait_ms": 100}
"""Makes the brokers gather records for a consumer of all partitions, since a fetch costs far more than a record."""


def _connect(kind: Any, **settings: Any) -> Any:
    """Makes a client of kafka-python, which by itself leaves a thread and open files behind each time that fails."""
    with ExitStack() as on_failure:

        def connections(**given: Any) -> object:
            return on_failure.enter_context(closing(kind.DEFAULT_CONFIG["kafka_client"](**given)))

        client = kind(**settings, kafka_client=connections)
        on_failure.pop_all()
        return client


def _in_sync(replicas: int) -> dict[str, str]:
    """The setting that keeps acknowledged messages on two brokers, for a topic that can then still lose one."""
    return {"min.insync.replicas": "2"} if replicas >= 3 else {}


class KafkaBus:
    """A Bus on the brokers at `servers`, with the site's TLS and SASL settings."""

    window = 1024  # Kafka takes all that it is sent, and would delete video that waited for more than an hour.

    def __init__(self, topics: Topics, servers: str) -> None:
        self.topics, self._servers = topics, servers
        self.private_offsets: Offsets = {}
        """What has been committed in a run's private topics, which have no consumer group to keep it."""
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

    def explain(self, failure: object, right: str) -> str:
        """One line about a failure of something for which a user needs this `right`, as Kafka's ACLs name it."""
        # The text is searched, because kafka-python wraps some refusals in other errors.
        cause = first_line(failure) if isinstance(failure, BaseException) else str(failure)
        if "AuthorizationFailed" not in cause:
            return f"Kafka failed: {cause}"
        kind = "groups" if "GroupAuthorizationFailed" in cause else "topics"
        return f"Kafka does not allow this user {right} on the {kind} that start with crosscam.{self.topics.site.name}."

    @contextmanager
    def errors(self, right: str) -> Iterator[None]:
        """Turns a failure of Kafka into a BusError of one line."""
        try:
            yield
        except errors.KafkaError as error:
            raise BusError(self.explain(error, right)) from None

    @contextmanager
    def admin(self, right: str = "Describe") -> Iterator[KafkaAdminClient]:
        try:
            admin = _connect(KafkaAdminClient, **self.client)
        except (errors.KafkaError, OSError) as error:
            # kafka-python reports a refused password or certificate as a timeout.
            timed_out = isinstance(error, errors.KafkaTimeoutError)
            cause = "no broker answers, or it refuses the tls and sasl settings" if timed_out else first_line(error)
            raise BusError(f"cannot connect to Kafka at {self._servers}: {cause}") from None
        with self.errors(right), closing(admin):
            yield admin

    def create_topics(self, *, update: bool = False) -> None:
        layout = self.topics.layout()
        with self.admin("Create") as admin:
            existing = layout.keys() & admin.list_topics()
            if missing := {name: layout[name] for name in layout.keys() - existing}:
                self._create(admin, missing)
            if update and existing:
                self._update(admin, {name: layout[name][1] for name in existing})

    def _create(self, admin: KafkaAdminClient, layout: dict[str, tuple[int, dict[str, str]]]) -> None:
        def request(replicas: int, **options: bool) -> list[dict[str, Any]]:
            topics = {
                name: {
                    "num_partitions": count,
                    "replication_factor": replicas,
                    "configs": settings | _in_sync(replicas),
                }
                for name, (count, settings) in layout.items()
            }
            outcomes = admin.create_topics(topics, raise_errors=False, **options)["topics"]
            for each in outcomes:
                if (kind := errors.for_code(each["error_code"])) not in (
                    errors.NoError,
                    errors.TopicAlreadyExistsError,
                ):
                    raise kind(each["error_message"])
            return outcomes

        # A trial tells the brokers' default number of replicas.
        replicas = self.topics.site.kafka.replicas
        request(replicas or max(each["replication_factor"] for each in request(-1, validate_only=True)))
        admin.wait_for_topics(layout)

    def _update(self, admin: KafkaAdminClient, settings: dict[str, dict[str, str]]) -> None:
        changes = []
        for topic in admin.describe_topics(list(settings)):
            replicas = min((len(each["replica_nodes"]) for each in topic["partitions"]), default=0)
            changes.append(ConfigResource("topic", topic["name"], settings[topic["name"]] | _in_sync(replicas)))
        for failure in set(admin.alter_configs(changes, raise_on_unknown=False)["topic"].values()) - {"OK"}:
            log.error("The topics' retention could not be set: %s", self.explain(failure, "AlterConfigs"))

    def delete_topics(self) -> None:
        with self.admin("Delete") as admin:
            try:
                admin.delete_topics(list(self.topics.layout()))
            except errors.AuthorizationError as error:  # Unlike an outage, it would leave topics after every run.
                log.warning("The run's topics stay: %s", self.explain(error, "Delete"))

    def producer(self) -> "KafkaProducer":
        return KafkaProducer(self)

    def consumer(
        self, topics: Sequence[str], group: str, *, partition: int = 0, alone: bool = False
    ) -> "KafkaConsumer":
        return KafkaConsumer(self, topics, group, partition, alone)


class KafkaProducer:
    """A Producer that holds up to UNSENT_BYTES for the brokers, and sends a large message in parts."""

    def __init__(self, bus: KafkaBus) -> None:
        self._bus, self._errors = bus, functools.partial(bus.errors, "Write")
        self._failure: BaseException | None = None
        self._unsent, self._counting = 0, threading.Condition()
        self._moved = time.monotonic()
        with self._errors():
            # It never gives up on one message and goes on to the next, which would leave a hole.
            self._producer = _connect(
                kafka.KafkaProducer,
                **bus.client,
                acks="all",
                enable_idempotence=True,
                delivery_timeout_ms=2**31 - 1,
                max_block_ms=CONNECT_MS,
                batch_size=128_000,
                linger_ms=10,
                allow_auto_create_topics=False,
                metrics_enabled=False,
            )

    def has_room(self, seconds: float = 0) -> bool:
        with self._counting:
            return self._counting.wait_for(lambda: self._unsent <= UNSENT_BYTES, seconds)

    @property
    def stalled(self) -> bool:
        return self._unsent > 0 and time.monotonic() - self._moved > CONNECT_MS / 1000

    def send(self, topic: str, message: StageMessage) -> None:
        camera = message.source.camera
        self.send_bytes(topic, camera.encode(), messages.encode(message), self._bus.topics.partition_of(topic, camera))

    def send_bytes(
        self,
        topic: str,
        key: bytes,
        data: bytes,
        partition: int | None = None,
        headers: Sequence[tuple[str, bytes]] = (),
    ) -> None:
        self.check()
        with self._errors():
            for label, part in parts.split(data):
                labelled = [*headers, (PART_HEADER, label)] if label else list(headers)
                delivery = self._producer.send(topic, part, key, labelled, partition)
                with self._counting:
                    self._moved = self._moved if self._unsent else time.monotonic()
                    self._unsent += len(part)
                delivery.add_both(self._delivered, len(part))

    def _delivered(self, size: int, outcome: object) -> None:
        with self._counting:
            self._unsent -= size
            self._moved = time.monotonic()
            self._counting.notify_all()
        if isinstance(outcome, BaseException):
            self._failure = self._failure or outcome

    def check(self) -> None:
        if self._failure:
            raise BusError(self._bus.explain(self._failure, "Write"))

    def flush(self) -> None:
        with self._errors():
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


class _Listener(ConsumerRebalanceListener):
    def __init__(self) -> None:
        self.assigned = threading.Event()

    def on_partitions_revoked(self, revoked: object) -> None:
        pass

    def on_partitions_assigned(self, assigned: object) -> None:
        self.assigned.set()


class KafkaConsumer:
    """A Consumer that joins messages from their parts, and sets aside records that are no messages."""

    def __init__(self, bus: KafkaBus, names: Sequence[str], group: str, partition: int, alone: bool) -> None:
        self._bus, self._names, self._shared = bus, names, bus.topics.shared
        self._errors = functools.partial(bus.errors, "Read")
        self._dead_letters: KafkaProducer | None = None
        self._listener = _Listener()
        self._joiners: dict[TopicPartition, parts.Joiner] = defaultdict(parts.Joiner)
        self._read_until: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, int] = {}
        self._merge: Merge | None = None
        self._measured = time.monotonic()
        self.partitions: set[TopicPartition] = set()
        self.generation = 0
        with self._errors():
            self._consumer = _connect(
                kafka.KafkaConsumer,
                **bus.client,
                group_id=f"crosscam.{bus.topics.site.name}.{group}" if self._shared else None,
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
            with self._errors():
                if not self._shared:
                    self._assign({TopicPartition(name, partition) for name in names})
                elif alone:
                    self._merge = Merge(self._consumer, {})
                    self._assign(self._all_partitions())
                else:
                    self._consumer.subscribe(list(names), listener=self._listener)
                    # kafka-python could lead the group before it knows the partitions, and assign none for good.
                    self._all_partitions()
        except BusError:
            self.close()
            raise

    def _assign(self, partitions: set[TopicPartition]) -> None:
        self.partitions, self.generation = partitions, 1
        self._consumer.assign(list(partitions))
        self.rewind()

    def _all_partitions(self) -> set[TopicPartition]:
        """Asks Kafka and not the site file, because a topic keeps the number that it was created with."""
        return {TopicPartition(name, number) for name in self._names for number in range(self.count_partitions(name))}

    def close(self) -> None:
        with suppress(errors.KafkaError):  # The group drops a member that could not say goodbye.
            self._consumer.close(autocommit=False, timeout_ms=int(1000 * CLOSE_SECONDS))
        if self._dead_letters:
            self._dead_letters.close()

    def count_partitions(self, topic: str) -> int:
        with self._errors():
            if not (partitions := self._consumer.partitions_for_topic(topic)):  # As just after it was created.
                raise BusError(f"Kafka does not list topic {topic}")
        return len(partitions)

    def rewind(self, at_most: Callable[[Partition], int] | None = None) -> None:
        self._joiners.clear()
        self._read_until, self._committed = {}, {}
        starts = {}
        with self._errors():
            for partition in self.partitions:
                committed = self._bus.private_offsets.get(partition)
                if self._shared:
                    committed = self._consumer.committed(partition, timeout_ms=CONNECT_MS)
                starts[partition] = min(committed, at_most(partition)) if committed and at_most else committed or 0
                # An offset that retention has deleted stands for the oldest one kept.
                self._consumer.seek(partition, starts[partition])
        if self._merge:
            self._consumer.resume(*self.partitions)
            self._merge = Merge(self._consumer, starts)

    def read(self, most: int, seconds: float) -> list[Delivery]:
        fetched = self._poll(most, seconds)
        if self._listener.assigned.is_set():
            self._listener.assigned.clear()
            self.partitions, self.generation = set(self._consumer.assignment()), self.generation + 1
            self.rewind()
            return []
        deliveries = []
        for partition, record in fetched:
            self._read_until[partition] = record.offset + 1
            offset, data = record.offset, record.value or b""
            try:
                label = dict(record.headers).get(PART_HEADER) if record.headers else None
                if whole := self._joiners[partition].add(offset, record.timestamp / 1000, label, data):
                    offset, data = whole
                    if isinstance(message := messages.decode(data), Command):
                        raise InputError("a command does not travel through Kafka")
                    deliveries.append(Delivery(partition, offset, message))
            except InputError as error:
                self._set_aside(partition, offset, record.key or b"", data, error)
        return deliveries

    def _poll(self, most: int, seconds: float) -> list[tuple[TopicPartition, ConsumerRecord]]:
        with self._errors():
            if self._merge:
                return self._merge.poll(most, seconds)
            fetched = self._consumer.poll(int(1000 * seconds), most)
        return [(partition, record) for partition, records in fetched.items() for record in records]

    def reject(self, delivery: Delivery, error: Exception) -> None:
        message = delivery.message
        key = message.source.camera.encode()
        self._set_aside(delivery.partition, delivery.offset, key, messages.encode(message), error)

    def _set_aside(self, partition: Partition, offset: int, key: bytes, data: bytes, error: Exception) -> None:
        facts = report_dead_letter(partition, offset, error)
        if self._shared:
            headers = [(name, str(fact).encode(errors="replace")) for name, fact in facts.items()]
            self._dead_letters = self._dead_letters or self._bus.producer()
            self._dead_letters.send_bytes(self._bus.topics.dead, key[:1000], data, headers=headers)

    def lag(self) -> int:
        return sum(self._lags().values())

    def _lags(self) -> dict[str, int]:
        lags = dict.fromkeys(self._names, 0)
        with self._errors():
            ends = self._consumer.end_offsets(list(self.partitions), CONNECT_MS) if self.partitions else {}
            for partition, end in ends.items():
                read = self._read_until.get(partition) or self._consumer.position(partition, CONNECT_MS) or 0
                lags[partition.topic] += max(0, end - read)
        return lags

    def offsets(self, held: Iterable[tuple[Partition, int]] = ()) -> Offsets:
        return earliest({at: min([end, *self._joiners[at].offsets]) for at, end in self._read_until.items()}, held)

    def commit(self, offsets: Offsets) -> None:
        self._measure()
        if self._dead_letters:
            self._dead_letters.flush()
        if not self._shared:
            self._bus.private_offsets.update(offsets)
        elif moved := {at: offset for at, offset in offsets.items() if offset != self._committed.get(at)}:
            # During a rebalance a commit is refused, and the partitions' next consumer repeats a little more.
            with self._errors(), suppress(errors.CommitFailedError, errors.RebalanceInProgressError):
                self._consumer.commit({at: OffsetAndMetadata(offset) for at, offset in moved.items()}, CONNECT_MS)
                self._committed |= moved

    def _measure(self) -> None:
        """Updates the queue depths now and then. That also shows when the brokers are gone, which a poll does not."""
        if time.monotonic() - self._measured < MEASURE_SECONDS:
            return
        if self._merge and self._all_partitions() != self.partitions:
            raise BusError("the number of partitions has changed")  # No group assigns them, so it starts afresh.
        for name, lag in self._lags().items():
            metrics.QUEUE_DEPTH.labels(name).set(lag)
        self._measured = time.monotonic()
