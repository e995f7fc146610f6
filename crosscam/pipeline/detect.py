"""`crosscam detect`: one lane's video topic to its tracks topic."""

import time
from collections.abc import Iterable
from contextlib import closing, nullcontext

import redis
from kafka import TopicPartition

from crosscam import metrics
from crosscam.bus.kafka import Broker, Delivery, Reader, Sender
from crosscam.bus.topics import Lane
from crosscam.detect.stage import DetectStage
from crosscam.errors import BusError, InputError, ModelError
from crosscam.messages import LIVE_RUN, SourceProgress, TrackBatch, VideoChunk
from crosscam.pipeline.priority import Priority
from crosscam.pipeline.resume_offsets import Bookmarks
from crosscam.pipeline.supervisor import Duty
from crosscam.runtime.detector import Detector
from crosscam.store.history import History
from crosscam.store.leases import RunLeases
from crosscam.store.previews import PictureSender

CHUNKS_PER_READ = 16
COMMIT_SECONDS = 2.0
SILENT_SECONDS = 60.0
RECEIPT_EVERY = 8

Feed = tuple[str, str]


def serve_detect(
    duty: Duty, broker: Broker, lane: Lane, history: History, detector: Detector, priority: Priority
) -> None:
    group = f"detect.{'live' if lane.live else 'replay'}"
    with (
        closing(PictureSender(history)) if lane.live else nullcontext() as pictures,
        closing(Sender(broker)) as sender,
        closing(Reader(broker, sender, [lane.video], group)) as reader,
    ):
        share, committed = None, time.monotonic()
        while duty.goes_on("running" if reader.assignments else "joining its group"):
            deliveries = reader.read(CHUNKS_PER_READ)
            if share is None or share.assignment != reader.assignments:
                if share:
                    share.forget_all()
                share = _Share(reader, sender, lane, history, DetectStage(detector, pictures))
            for delivery in deliveries:
                if not lane.live:
                    priority.give_way(duty)
                elif isinstance(delivery.message, VideoChunk):
                    priority.note_live(delivery.message.arrived)
                share.handle(delivery)
            if lane.live or not deliveries:
                share.flush()
            if time.monotonic() - committed >= COMMIT_SECONDS or sender.full:
                share.commit()
                committed = time.monotonic()
        if share:
            share.commit()


class _Share:
    """The cameras of the partitions that this process has from one rebalance to the next."""

    def __init__(self, reader: Reader, sender: Sender, lane: Lane, history: History, stage: DetectStage) -> None:
        self.assignment = reader.assignments
        self._reader, self._sender, self._lane, self._history = reader, sender, lane, history
        self._stage, self._leases = stage, RunLeases(history)
        self._bookmarks: dict[Feed, Bookmarks[tuple[TopicPartition, int]]] = {}
        self._latest: dict[Feed, tuple[float, Delivery]] = {}

    def handle(self, delivery: Delivery) -> None:
        chunk = delivery.message
        if not self._lane.live and not self._leases.active(chunk.run.id):
            return
        if isinstance(chunk, TrackBatch):
            return self._send([chunk])
        self._latest[chunk.feed] = (time.monotonic(), delivery)
        bookmarks = self._bookmarks.setdefault(chunk.feed, Bookmarks())
        bookmarks.add(chunk, (delivery.partition, delivery.offset))
        before = self._stage.latest(chunk.feed)
        follows = before is not None and chunk.source.id in (before.source.id, before.continues_in)
        taken = chunk if follows else bookmarks.take_up(chunk, self._progress(chunk))
        if taken:
            self._send(self._guarded(chunk.feed, self._track(taken, before if follows else None)))
        if not self._lane.live:
            self._send_receipt(chunk, passed_over=taken is None)

    def _track(self, chunk: VideoChunk, before: VideoChunk | None) -> Iterable[TrackBatch]:
        if before and not self._lane.live:
            expected = before.number + 1 if before.source.id == chunk.source.id else 0
            if chunk.number < expected:
                return
            if chunk.number > expected:
                raise InputError(f"{chunk.source.location}: chunk {expected} went missing on the way")
        yield from self._stage.handle(chunk)

    def _guarded(self, feed: Feed, batches: Iterable[TrackBatch]) -> Iterable[TrackBatch]:
        """A chunk that breaks its camera's tracker stops no other camera."""
        try:
            yield from batches
        except (BusError, ModelError):
            raise
        except Exception as error:
            self._stage.evict(feed)
            self._reader.reject(self._latest[feed][1], error)
            if not self._lane.live:
                self._leases.end(feed[0])

    def _progress(self, chunk: VideoChunk) -> SourceProgress | None:
        try:
            return self._history.progress(chunk.source.id)
        except redis.RedisError:
            if self._lane.live and chunk.number == 0:
                return None  # Starting at the start is always right.
            raise

    def _send_receipt(self, chunk: VideoChunk, *, passed_over: bool) -> None:
        """Tells the sender, by way of the matcher, how far detect is where the video gives no batches."""
        pause = chunk.pause_until if passed_over else None
        if pause is not None:
            progress = self._history.progress(chunk.source.id)
            pause = pause if progress and (progress.done or progress.time >= pause) else None
        if pause is not None or chunk.sequence % RECEIPT_EVERY == 0:
            start = chunk.source.start
            self._send([TrackBatch(chunk.run, chunk.source, 0, start, pause or start, sequence=chunk.sequence)])

    def _send(self, batches: Iterable[TrackBatch]) -> None:
        for batch in batches:
            self._sender.send(self._lane.tracks, batch)

    def flush(self) -> None:
        for feed in self._latest:
            self._send(self._guarded(feed, self._stage.flush(feed)))

    def commit(self) -> None:
        try:
            for feed, (heard, _) in list(self._latest.items()):
                live = feed[0] == LIVE_RUN.id
                if time.monotonic() - heard > SILENT_SECONDS if live else not self._leases.active(feed[0]):
                    self._forget(feed)
                else:
                    self._bookmarks[feed].release(self._history.progress)
        except redis.RedisError:
            pass  # Tracking needs no Redis. The offsets just stay where they are until it is back.
        if self._sender.full:
            self._sender.flush()
        self._reader.commit(self._reader.offsets(each.oldest for each in self._bookmarks.values() if each.oldest))

    def _forget(self, feed: Feed) -> None:
        self._stage.evict(feed)
        del self._latest[feed], self._bookmarks[feed]
        if self._lane.live:
            metrics.DELAY.remove(feed[1], "detect")

    def forget_all(self) -> None:
        for feed in list(self._latest):
            self._forget(feed)
