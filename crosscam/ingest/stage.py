"""The ingest stage: planned recordings to messages, all cameras in step."""

import heapq
import math
from collections.abc import Iterable, Iterator

from crosscam.ingest import crop_rows
from crosscam.ingest.limits import allow_open_files
from crosscam.ingest.plan import PlannedRecording
from crosscam.media import video
from crosscam.messages import Codec, Packet, Run, Source, TrackBatch, VideoChunk

CHUNK_SECONDS = 0.5
CHUNK_BYTES = 500_000
PAUSE_SECONDS = 5.0


def read_recordings(run: Run, cameras: list[list[PlannedRecording]]) -> Iterator[VideoChunk | TrackBatch]:
    """In order of time, so that no camera runs ahead of the others and piles up in the matcher."""
    allow_open_files(sum(any(job.recording.footage for job in jobs) for jobs in cameras))
    yield from heapq.merge(*(_read_camera(run, jobs) for jobs in cameras), key=lambda message: message.time)


def _read_camera(run: Run, jobs: list[PlannedRecording]) -> Iterator[VideoChunk | TrackBatch]:
    for job, following in zip(jobs, [*jobs[1:], None], strict=True):
        then = following.source.start if following else math.inf
        if job.recording.footage is None:
            yield from crop_rows.read_batches(run, job.source, job.recording.rows, job.stored, job.position, then)
        else:
            continues_in = following.source.id if following and following.source.view == job.source.view else None
            yield from _read_video(run, job, job.recording.footage.codec, continues_in, then)


def _read_video(
    run: Run, job: PlannedRecording, codec: Codec, continues_in: str | None, then: float
) -> Iterator[VideoChunk]:
    first = job.checkpoint.chunk if job.checkpoint else 0
    groups = group_packets(job.source, codec, video.read_packets(job.source))
    for number, (time, packets, keyframe, following) in enumerate(groups):
        if number < first:
            continue
        last = following is None
        if following is None:
            pause_until = None if continues_in else then
        else:
            pause_until = following[0] if following[1] and following[0] - time > PAUSE_SECONDS else None
        resume = job.checkpoint if number == first else None
        yield VideoChunk(
            run,
            job.source,
            number,
            time,
            codec,
            packets,
            keyframe,
            last,
            continues_in if last else None,
            pause_until,
            resume,
        )


def group_packets(
    source: Source, codec: Codec, packets: Iterable[tuple[Packet, bool]], seconds: float = CHUNK_SECONDS
) -> Iterator[tuple[float, list[Packet], bool, tuple[float, bool] | None]]:
    """Short runs of packets: (time, packets, starts with a keyframe, the next run's time and the same of it).

    A keyframe starts a run unless every frame is one.
    """
    interval = 1 / source.fps if source.fps else codec.interval
    group: list[Packet] = []
    began, size, opens_with_key, previous_key = source.start, 0, True, False
    for count, (packet, key) in enumerate(packets):
        time = source.start + count * interval if packet.time is None or source.fps else packet.time
        if group and ((key and not previous_key) or time - began >= seconds or size >= CHUNK_BYTES):
            yield began, group, opens_with_key, (time, key)
            group, size, began, opens_with_key = [], 0, time, key
        group.append(packet)
        size += len(packet.data)
        previous_key = key
    yield began, group, opens_with_key, None
