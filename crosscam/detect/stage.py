"""The detect stage: chunks of video to batches of tracks."""

import logging
import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from crosscam import metrics
from crosscam.detect.detections import Look
from crosscam.detect.sampler import Sampler
from crosscam.detect.throttle import Throttle
from crosscam.detect.tracker import Stamp, Tracker
from crosscam.engines.engine import CORES
from crosscam.media.decoding import Decoder, Frame
from crosscam.media.pictures import encode_jpeg
from crosscam.messages import BATCH_SECONDS, Checkpoint, Preview, TrackBatch, VideoChunk
from crosscam.runtime.detector import Detector
from crosscam.store.packing import pack, unpack

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 5.0
REPEATED_SECONDS = 2 * CHECKPOINT_SECONDS
"""So much after a checkpoint may have been sent before a restart, and must come out the same again."""
HANDOVER_SECONDS = 5.0
PREVIEW_SECONDS = 2.0
PREVIEW_SIDE, PREVIEW_QUALITY = 640, 75


class Audience(Protocol):
    """Whoever is shown the live cameras' pictures. Neither call may wait."""

    def watches(self, camera: str) -> bool: ...

    def show(self, camera: str, snapshot: Preview) -> None: ...


class DetectStage:
    """Takes each camera's chunks in order. One thread calls it; the detector runs on all cores behind it."""

    def __init__(self, detector: Detector, audience: Audience | None = None) -> None:
        self._detector, self._audience = detector, audience
        self._cameras: dict[tuple[str, str], CameraFeed] = {}
        self._throttle = Throttle()

    def handle(self, chunk: VideoChunk) -> Iterator[TrackBatch]:
        key = chunk.feed
        if chunk.source.kind == "live":
            yield from self._handle_live(chunk)
            return
        if key not in self._cameras:
            self._cameras[key] = CameraFeed(self._detector)
        yield from self._cameras[key].feed(chunk, looks_ahead=2 * CORES // len(self._cameras))
        if chunk.last and not chunk.continues_in:
            del self._cameras[key]

    def flush(self, key: tuple[str, str]) -> Iterator[TrackBatch]:
        """Waits for a camera's looks under way, instead of leaving them until its next chunk."""
        if feed := self._cameras.get(key):
            yield from feed.track(0)

    def latest(self, key: tuple[str, str]) -> VideoChunk | None:
        """The chunk that a camera's tracker has reached, if it has one."""
        return self._cameras[key].chunk if key in self._cameras else None

    def evict(self, key: tuple[str, str]) -> None:
        self._cameras.pop(key, None)

    def _handle_live(self, chunk: VideoChunk) -> Iterator[TrackBatch]:
        key, camera = chunk.feed, chunk.source.camera
        latest, delay = self.latest(key), time.time() - chunk.arrived
        same_source = latest is not None and latest.source.id == chunk.source.id
        if latest and same_source and chunk.number <= latest.number:
            return
        if latest and not same_source and chunk.number and abs(chunk.arrived - latest.arrived) < HANDOVER_SECONDS:
            return  # The end of a connection that a newer one has replaced.
        admitted = self._throttle.admits(camera, delay)
        if latest and not (admitted and same_source and chunk.number == latest.number + 1):
            yield from self._cameras.pop(key).interrupt()
        if not admitted or (key not in self._cameras and not chunk.keyframe):
            metrics.FRAMES_SKIPPED.labels(camera, "late").inc(len(chunk.packets))
            return
        if key not in self._cameras:
            feed = self._cameras[key] = CameraFeed(self._detector, self._audience)
            if chunk.resume:
                feed.unthinned_until = chunk.resume.time + REPEATED_SECONDS
            else:
                afresh = Checkpoint(chunk.source.id, chunk.number, chunk.packets_before, chunk.time, pack(Tracker()))
                chunk = replace(chunk, resume=afresh)
        feed = self._cameras[key]
        seconds = chunk.time - latest.time if latest and same_source else 0.0
        share = self._throttle.share(delay, seconds / len(self._cameras))
        feed.thin(1.0 if chunk.time < feed.unthinned_until else share, seconds, camera)
        yield from feed.feed(chunk, looks_ahead=2 * CORES)
        if chunk.last:
            del self._cameras[key]


class Pending(NamedTuple):
    stamp: Stamp
    look: Future[Look] | None
    checkpoint_at_chunk: int | None
    shown: bool


class CameraFeed:
    """One view. Frames are decoded and looked at ahead of the tracker, which takes them in order."""

    def __init__(self, detector: Detector, audience: Audience | None = None) -> None:
        self._sampler = Sampler(detector)
        self._audience = audience
        self._tracker = Tracker()
        self._pending: deque[Pending] = deque()
        self._decoder: Decoder | None = None
        self._full_rate = self._sampler.looks_per_second
        self._preview_time: float | None = None
        self._snapped_at = -math.inf
        self.unthinned_until = -math.inf

    def thin(self, share: float, seconds: float, camera: str) -> None:
        """Takes this share of the usual looks from now on."""
        self._sampler.looks_per_second = share * self._full_rate
        metrics.FRAMES_SKIPPED.labels(camera, "thinned").inc((1 - share) * self._full_rate * seconds)

    def interrupt(self) -> Iterator[TrackBatch]:
        """Ends the tracks where the video breaks off."""
        yield from self.feed(replace(self.chunk, packets=[], pause_until=0.0), 0)

    def feed(self, chunk: VideoChunk, looks_ahead: int) -> Iterator[TrackBatch]:
        if self._decoder is None or self._decoder.source.id != chunk.source.id:
            self._open(chunk)
        assert self._decoder
        self.chunk = chunk
        metrics.FRAMES.labels(chunk.source.camera).inc(len(chunk.packets))
        for index, packet in enumerate(chunk.packets):
            self._queue(self._decoder.decode(packet, chunk.number if chunk.keyframe and index == 0 else None))
            yield from self.track(looks_ahead)
        if chunk.last or chunk.pause_until is not None:
            self._queue(self._decoder.drain())
            yield from self.track(0)
            yield self._finish(chunk)

    def _open(self, chunk: VideoChunk) -> None:
        resume = chunk.resume
        if resume:
            self._tracker = unpack(resume.tracker, Tracker)
        resumed_at = resume.time if resume and resume.frames else None
        self._decoder = Decoder(chunk.source, chunk.codec, resume.frames if resume else 0, resumed_at, sparse=True)
        self._checkpointed_at = -float("inf")
        self._frames = self._sent_frames = self._decoder.frames
        self._time = self._sent_time = resumed_at or chunk.source.start
        self._sampler.reset()

    def _queue(self, frames: list[Frame]) -> None:
        for frame in frames:
            checkpoint = frame.opens_chunk if frame.time - self._checkpointed_at >= CHECKPOINT_SECONDS else None
            if checkpoint is not None:
                self._checkpointed_at = frame.time
                self._sampler.reset()  # So that a checkpoint need not hold the sampler.
            shown = self._show_if_due(frame)  # First, since two threads must not convert one frame at once.
            look = self._sampler.look(frame)
            stamp = Stamp(frame.source.id, frame.number, frame.time, frame.height)
            self._pending.append(Pending(stamp, look, checkpoint, shown))

    def _show_if_due(self, frame: Frame) -> bool:
        camera, due = frame.source.camera, not frame.repeats and frame.time - self._snapped_at >= PREVIEW_SECONDS
        if not (due and self._audience and self._audience.watches(camera)):
            return False
        self._snapped_at, picture = frame.time, frame.picture()
        height, width = picture.shape[:2]
        image = encode_jpeg(picture, PREVIEW_SIDE, PREVIEW_QUALITY)
        self._audience.show(camera, Preview(frame.time, image, width, height))
        return True

    def track(self, looks_ahead: int) -> Iterator[TrackBatch]:
        while self._pending:
            stamp, look, checkpoint_at_chunk, shown = self._pending[0]
            if look and not look.done() and sum(each.look is not None for each in self._pending) <= looks_ahead:
                return
            self._pending.popleft()
            unsent = self._frames > self._sent_frames
            if unsent and (checkpoint_at_chunk is not None or stamp.time - self._sent_time >= BATCH_SECONDS):
                yield self._batch(stamp.time, stamp.source, checkpoint_at_chunk)
            if self._frames == self._sent_frames:
                self._sent_time = stamp.time
            self._tracker.update(stamp, look.result() if look else None)
            self._frames, self._time = stamp.number, stamp.time
            self._preview_time = stamp.time if shown else self._preview_time

    def _finish(self, chunk: VideoChunk) -> TrackBatch:
        assert self._decoder
        if chunk.last and self._decoder.undecodable:
            log.warning("%s: %d frames could not be decoded", chunk.source.location, self._decoder.undecodable)
        if chunk.continues_in:
            return self._batch(self._time, chunk.continues_in, 0, last=True)
        self._tracker.close_all()
        self._sampler.reset()
        return self._batch(max(self._time, chunk.pause_until or 0), chunk.source.id, None, last=chunk.last)

    def _batch(self, watermark: float, resume_in: str, resume_chunk: int | None, *, last: bool = False) -> TrackBatch:
        run, source = self.chunk.run, self.chunk.source
        segments = self._tracker.take_segments(source.id)
        checkpoint = None
        if resume_chunk is not None:
            frames = 0 if last else self._frames
            checkpoint = Checkpoint(resume_in, resume_chunk, frames, self._time, pack(self._tracker))
        frames, self._sent_frames = self._frames - self._sent_frames, self._frames
        batch = TrackBatch(run, source, self._frames + last, self._time, watermark, segments, frames, last, checkpoint)
        preview_time, self._preview_time = self._preview_time, None
        sent = time.time() if source.kind == "live" else 0.0
        return replace(batch, sequence=self.chunk.sequence, sent=sent, preview_time=preview_time)
