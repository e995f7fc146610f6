"""What the pipeline relies on in a bus. Every test runs on both."""

from contextlib import closing

import pytest

from crosscam.bus.topics import Topics
from crosscam.config import Site
from crosscam.messages import Run, Watermark
from crosscam.pipeline.wiring import private_bus
from tests.support import crowd
from tests.support.servers import wait_for


@pytest.fixture
def bus(brokers, running):
    return running(private_bus(Topics.of_run(Site(), live=True, video_partitions=2), brokers, 100))


def send(bus, topic, cameras, count):
    with closing(bus.producer()) as producer:
        for number in range(count):
            for camera in cameras:
                producer.send(topic, Watermark(Run("run", 1), crowd.source(camera), 0.0, number))
        producer.flush()


def read_all(consumer):
    deliveries = []
    wait_for(lambda: deliveries.extend(consumer.read(3, 0.1)) or not consumer.lag(), "the messages")
    return deliveries


def test_cameras_take_the_video_partitions_in_turn_and_keep_their_order(bus):
    topic = bus.topics.lanes[0].video
    send(bus, topic, "abc", 4)
    for partition, cameras in enumerate(("ac", "b")):
        with closing(bus.consumer([topic], "test", partition=partition)) as consumer:
            found = [(each.message.sequence, each.message.source.camera) for each in read_all(consumer)]
        assert found == [(number, camera) for number in range(4) for camera in cameras]


def test_a_successor_reads_again_what_was_held_or_not_committed(bus):
    topic = bus.topics.lanes[0].tracks
    send(bus, topic, "a", 8)
    for first, held in ((0, 5), (5, None), (5, 7), (7, None)):
        with closing(bus.consumer([topic], "test")) as consumer:
            assert consumer.lag() == 8 - first
            deliveries = {each.message.sequence: each for each in read_all(consumer)}
            assert list(deliveries) == list(range(first, 8))
            if held:
                consumer.commit(consumer.offsets([deliveries[held][:2]]))
