"""`crosscam ingest`: live cameras to the video topic."""

from collections.abc import Sequence
from contextlib import closing

from crosscam.bus.kafka import Broker, Reader, Sender
from crosscam.errors import BusError
from crosscam.ingest.cameras import LiveCamera
from crosscam.ingest.live import LiveIngest
from crosscam.messages import VideoChunk
from crosscam.pipeline.supervisor import Duty

ROUND_SECONDS = 0.5


def serve_cameras(duty: Duty, broker: Broker, cameras: Sequence[LiveCamera], *, share: bool) -> None:
    """With `share`, the copies of ingest divide the cameras as their consumer group divides an empty topic."""
    topics = broker.topics

    def send(chunk: VideoChunk) -> bool:
        if sender.full:
            return False
        try:
            sender.send(topics.lane(live=True).video, chunk)
        except BusError:
            return False
        return True

    with closing(Sender(broker)) as sender, LiveIngest(send) as ingest:
        if not share:
            ingest.follow(cameras)
            while duty.goes_on():
                sender.check()
                duty.stop.wait(ROUND_SECONDS)
            return
        with closing(Reader(broker, sender, [topics.cameras], "ingest")) as reader:
            followed = 0
            while duty.goes_on(_state(sender, reader)):
                reader.read(1, ROUND_SECONDS)
                if followed != reader.assignments:
                    followed, count = reader.assignments, reader.count_partitions(topics.cameras)
                    own = {place.partition for place in reader.partitions}
                    ingest.follow(camera for index, camera in enumerate(cameras) if index % count in own)
            ingest.follow(())


def _state(sender: Sender, reader: Reader) -> str:
    return "waiting for Kafka" if sender.stalled else "running" if reader.assignments else "joining its group"
