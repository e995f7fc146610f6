"""The Kafka bus."""

import os
import socket
import socketserver
import struct
import threading
from contextlib import closing

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from crosscam import messages
from crosscam.bus import parts
from crosscam.bus.kafka import KafkaBus
from crosscam.bus.topics import Topics
from crosscam.config import load_site
from crosscam.errors import BusError, InputError
from crosscam.messages import LIVE_RUN, Codec, Packet, TrackBatch, VideoChunk
from tests.support import crowd, film, servers
from tests.support.servers import Process, wait_for
from tests.support.services import PASSWORD, write_site


@given(st.lists(st.binary(max_size=30), min_size=1, max_size=5), st.randoms(), st.integers(0, 40))
def test_mixed_parts_join_and_a_restart_loses_no_message(data, random, crash):
    writers, log = [parts.split(each, 4) for each in data], []
    while writers := [each for each in writers if each]:
        log.append(random.choice(writers).pop(0))

    def read(joiner, offsets):
        return dict(filter(None, (joiner.add(offset, 0, *log[offset]) for offset in offsets)))

    first, crash = parts.Joiner(), min(crash, len(log))
    joined = read(first, range(crash))
    joined |= read(parts.Joiner(), range(min([crash, *first.offsets]), len(log)))
    assert sorted(joined.values()) == sorted(data)


def test_an_unfinished_message_is_given_up_and_a_huge_one_refused():
    joiner = parts.Joiner()
    joiner.add(0, 0, *parts.split(b"abcdef", 4)[0])
    assert joiner.offsets == [0]
    assert joiner.add(1, parts.ABANDONED_SECONDS, None, b"x") == (1, b"x")
    assert not joiner.offsets
    with pytest.raises(InputError, match="limit"):
        parts.split(bytes(parts.MOST_PARTS + 1), 1)


def bus_of(folder, address, **settings):
    return KafkaBus(Topics.of_services(load_site(write_site(folder, **settings))), address)


def chunk_of(size):
    packets = [Packet(os.urandom(size), 0.0)]
    return VideoChunk(LIVE_RUN, crowd.source("døør", "live"), 0, 0.0, Codec("h264", 0.04), packets, True)


def round_trip(bus, chunks):
    bus.create_topics()
    topic, found = bus.topics.lanes[0].video, []
    with closing(bus.producer()) as producer, closing(bus.consumer([topic], "test", alone=True)) as consumer:
        for chunk in chunks:
            producer.send(topic, chunk)
        producer.flush()
        wait_for(lambda: found.extend(consumer.read(10, 0.2)) or len(found) == len(chunks), "the messages")
    return [delivery.message for delivery in found]


def test_a_keyframe_over_the_message_limit_arrives_whole(kafka, tmp_path):
    chunks = [chunk_of(10), chunk_of(5_000_000), chunk_of(10)]
    assert round_trip(bus_of(tmp_path, kafka, kafka={"partitions": 1}), chunks) == chunks


def test_closing_during_an_outage_gives_up_what_is_unsent(running, tmp_path, monkeypatch):
    monkeypatch.setattr("crosscam.bus.kafka.CLOSE_SECONDS", 0.2)
    server = running(servers.broker(tmp_path))
    bus = bus_of(tmp_path, server.address, kafka={"partitions": 1})
    bus.create_topics()
    topic = bus.topics.lanes[0].video
    with closing(bus.producer()) as producer:
        producer.send(topic, chunk_of(10))
        producer.flush()
        server.kill()
        producer.send(topic, chunk_of(10))
    wait_for(lambda: not producer._producer._sender.is_alive(), "the producer's thread to end")
    with pytest.raises(BusError, match="closed forcefully"):
        producer.check()


def test_topics_keep_messages_no_longer_than_the_site_may(kafka, tmp_path):
    def kept(retention):
        bus = bus_of(tmp_path, kafka, name=f"kept_{os.getpid()}", retention=retention)
        bus.create_topics(update=True)
        names = (bus.topics.lanes[0].video, bus.topics.lanes[0].embeddings, bus.topics.dead)
        with closing(KafkaAdminClient(bootstrap_servers=kafka)) as admin:
            found = [admin.describe_configs([ConfigResource("topic", name)], config_filter="all") for name in names]
        settings = [each["topic"][name] for each, name in zip(found, names, strict=True)]
        return [sum(int(each[key]["value"]) for key in ("retention.ms", "segment.ms")) / 60_000 for each in settings]

    assert kept("72h") == [60, 24 * 60, 60]
    assert kept("10m") == [10, 10, 10]


def test_tls_with_a_client_certificate(running, tmp_path):
    """Tansu has no TLS of its own, so socat ends it."""
    (public, key), port = servers.certificate(tmp_path), servers.free_port()
    both = tmp_path / "client.pem"
    both.write_text(public.read_text() + key.read_text())
    plain = running(servers.broker(tmp_path, advertised=f"127.0.0.1:{port}"))
    listener = f"OPENSSL-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr,cert={both},cafile={public},verify=1"
    front = running(Process([servers.program("socat"), listener, f"TCP:{plain.address}"], tmp_path / "tls.log", port))
    settings = {"partitions": 1, "tls": True, "ca_file": public.name, "cert_file": both.name}
    chunks = [chunk_of(100_000)]
    assert round_trip(bus_of(tmp_path, front.listening().address, kafka=settings), chunks) == chunks
    untrusting = bus_of(tmp_path, front.address, kafka={"tls": True, "cert_file": both.name})
    untrusting.client["bootstrap_timeout_ms"] = 1000
    with pytest.raises(BusError, match="cannot connect"):
        untrusting.create_topics()


class SaslGate(socketserver.StreamRequestHandler):
    """Stands in for a broker's SASL/PLAIN, because Tansu cannot be given users. The rest goes on to Tansu."""

    VERSIONS, HANDSHAKE, AUTHENTICATE = 18, 17, 36

    def handle(self):
        with (
            socket.create_connection(("127.0.0.1", self.server.broker_port)) as broker,
            broker.makefile("rb") as replies,
        ):
            admitted = False
            while size := self.rfile.read(4):
                request = self.rfile.read(int.from_bytes(size))
                kind, number = int.from_bytes(request[:2]), request[4:8]
                if kind == self.HANDSHAKE:
                    reply = number + struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
                elif kind == self.AUTHENTICATE:
                    admitted = f"\0crosscam\0{PASSWORD}".encode() in request
                    reply = number + struct.pack(">bhbbqb", 0, 0 if admitted else 58, 0, 1, 0, 0)
                elif admitted or kind == self.VERSIONS:
                    broker.sendall(size + request)
                    reply = replies.read(int.from_bytes(replies.read(4)))
                else:
                    return
                self.wfile.write(len(reply).to_bytes(4) + reply)


def test_sasl_sends_the_sites_credentials(running, tmp_path):
    gate = running(socketserver.ThreadingTCPServer(("127.0.0.1", 0), SaslGate))
    address, gate.daemon_threads = f"127.0.0.1:{gate.server_address[1]}", True
    gate.broker_port = running(servers.broker(tmp_path, advertised=address)).port
    threading.Thread(target=gate.serve_forever, daemon=True).start()
    settings, chunks = {"partitions": 1, "sasl": "PLAIN", "username": "crosscam"}, [chunk_of(10)]
    try:
        assert round_trip(bus_of(tmp_path, address, kafka={**settings, "password": PASSWORD}), chunks) == chunks
        refused = bus_of(tmp_path, address, kafka={**settings, "password": f"not{PASSWORD}"})
        refused.client["bootstrap_timeout_ms"] = 1000
        with pytest.raises(BusError, match="cannot connect") as raised:
            refused.create_topics()
        assert PASSWORD not in str(raised.value)
    finally:
        gate.shutdown()


def test_a_broker_that_is_not_there_gives_one_line(models, videos, tmp_path):
    done = film.cli("run", *videos, "--store", tmp_path / "store", "--kafka", f"127.0.0.1:{servers.free_port()}")
    assert (done.returncode, len(done.stderr.splitlines())) == (6, 1)
    assert "cannot connect to Kafka at 127.0.0.1" in done.stderr


def test_a_queued_batch_that_holds_a_picture_is_read_without_it():
    batch = TrackBatch(LIVE_RUN, crowd.source("door", "live"), 1, 0.0, 0.0)
    fields = msgspec.to_builtins(batch) | {"snapshot": {"time": 0.0, "image": b"jpeg", "width": 9, "height": 9}}
    del fields["snapshot_time"]
    assert messages.decode(b"\x01" + msgspec.msgpack.encode(fields)) == batch
