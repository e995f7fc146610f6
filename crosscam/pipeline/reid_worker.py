"""`crosscam reid-worker`: one lane's tracks topic to its embeddings topic."""

import time
from collections.abc import Callable
from contextlib import closing

from crosscam.bus.kafka import Broker, Delivery, Reader, Sender
from crosscam.bus.topics import Lane
from crosscam.errors import InputError, ModelError
from crosscam.messages import TrackBatch
from crosscam.pipeline.priority import Priority
from crosscam.pipeline.supervisor import Duty
from crosscam.reid_worker.stage import ReidStage
from crosscam.runtime.embedder import Embedder

BATCHES_PER_READ = 32
COMMIT_SECONDS = 2.0


def serve_reid(duty: Duty, broker: Broker, lane: Lane, embedder: Callable[[], Embedder], priority: Priority) -> None:
    group = f"reid-worker.{'live' if lane.live else 'replay'}"
    stage = ReidStage(embedder())  # Before it joins the group, since building an engine can take minutes.
    with closing(Sender(broker)) as sender, closing(Reader(broker, sender, [lane.tracks], group)) as reader:
        committed = time.monotonic()
        while duty.goes_on("running" if reader.assignments else "joining its group"):
            deliveries = reader.read(BATCHES_PER_READ)
            if deliveries and not lane.live:
                priority.give_way(duty)
            for batch in _embed(stage, deliveries, reader):
                if batch.sent:
                    priority.note_live(batch.sent)
                sender.send(lane.embeddings, batch)
            if time.monotonic() - committed >= COMMIT_SECONDS or sender.full:
                reader.commit(reader.offsets())
                stage, committed = ReidStage(embedder()), time.monotonic()
        reader.commit(reader.offsets())


def _embed(stage: ReidStage, deliveries: list[Delivery], reader: Reader) -> list[TrackBatch]:
    """All at once, and one by one where that fails, to find the message at fault."""
    try:
        return stage.handle([tracks_in(delivery) for delivery in deliveries])
    except ModelError:
        raise
    except Exception as error:
        if len(deliveries) > 1:
            return [batch for delivery in deliveries for batch in _embed(stage, [delivery], reader)]
        reader.reject(deliveries[0], error)
        return []


def tracks_in(delivery: Delivery) -> TrackBatch:
    if not isinstance(delivery.message, TrackBatch):
        raise InputError("it is video, where tracks are expected")
    return delivery.message
