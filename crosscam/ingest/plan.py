"""Places each camera's recordings on a timeline, and against what the store already holds."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo

from msgspec.structs import replace

from crosscam.config import Site
from crosscam.errors import InputError
from crosscam.ingest.crop_rows import StoredPart
from crosscam.ingest.discover import Recording
from crosscam.messages import SITE_TIMELINE, Checkpoint, Source, SourceProgress, stable_id
from crosscam.times import is_dated, parse_time, readings

log = logging.getLogger(__name__)

NAME_ROUNDING_SECONDS = 1.0
"""Names hold whole seconds, so files this close are back to back."""
SAVED_WITHIN_SECONDS = 900


@dataclass(frozen=True)
class PlannedRecording:
    """A recording with its place in time, and how far earlier runs got through it."""

    recording: Recording
    source: Source
    position: int = 0
    checkpoint: Checkpoint | None = None
    done: bool = False
    stored: Mapping[str, StoredPart] = field(default_factory=dict)
    """By name, the tracks of a crops.csv that an earlier edition of it had."""


def place(
    cameras: dict[str, list[Recording]], site: Site, starts: Mapping[str | None, str]
) -> list[list[PlannedRecording]]:
    """Each camera's jobs in order. `starts` maps a camera, or None for all, to its start time."""
    for name in starts.keys() - cameras.keys() - {None}:
        raise InputError(f"a start time is given for {name}, but the cameras are {', '.join(cameras)}")
    site.check_masks_apply(cameras, "FILE")
    undated = stable_id(sorted(each.fingerprint for recordings in cameras.values() for each in recordings))
    plan = []
    for camera, recordings in cameras.items():
        stated = starts.get(camera) or starts.get(None) or site.camera(camera).start
        timed = _start_times(recordings, parse_time(stated, site.zone) if stated else None, site.zone)
        plan.append(_as_jobs(timed, site, undated))
    return plan


def _start_times(recordings: list[Recording], stated: float | None, zone: tzinfo) -> list[tuple[float, Recording]]:
    first = recordings[0]
    for other in recordings:
        if (bool(other.clock), bool(other.rows)) != (bool(first.clock), bool(first.rows)):
            raise InputError(f"{first.path} and {other.path} are both camera {first.camera}, but are timed differently")
    if first.clock:
        return _from_names(recordings, zone)
    if first.rows:
        timed = [(each.rows.times[0], each) for each in recordings]
        return sorted(
            ((time + (0 if is_dated(time) else stated or 0), each) for time, each in timed), key=lambda t: t[0]
        )
    timed, time = [], stated or 0.0
    for recording in recordings:
        timed.append((time, recording))
        time += recording.seconds
    return timed


def _from_names(recordings: list[Recording], zone: tzinfo) -> list[tuple[float, Recording]]:
    """Names from the hour that repeats as daylight saving ends are placed so that the files follow each other."""
    options = sorted((time, index) for index, each in enumerate(recordings) for time in _name_readings(each, zone))
    latest = {index: time for time, index in options}
    timed: dict[int, float] = {}
    end = -float("inf")
    for order, (time, index) in enumerate(options):
        if index in timed:
            continue
        if time < latest[index]:
            # Of the names that could come next, the one that starts nearest to where the last file ended.
            rivals = [each for each, other in options[order + 1 : order + 2] if other not in timed]
            if time < end - 2 * NAME_ROUNDING_SECONDS or any(abs(each - end) < abs(time - end) for each in rivals):
                continue
            if time > end + 2 * NAME_ROUNDING_SECONDS:
                log.warning(
                    "%s: the clocks went back, so its time happened twice; taken as the first", recordings[index].path
                )
        timed[index] = time = end if abs(time - end) <= NAME_ROUNDING_SECONDS else time
        end = time + recordings[index].seconds
    return [(time, recordings[index]) for index, time in timed.items()]


def _name_readings(recording: Recording, zone: tzinfo) -> list[float]:
    assert recording.clock
    # A recorder that changes its clock late writes names in the hour that was skipped.
    times = readings(recording.clock, zone) or [recording.clock.replace(tzinfo=zone).timestamp()]
    saved = recording.path.stat().st_mtime - recording.seconds
    return [time for time in times if abs(saved - time) < SAVED_WITHIN_SECONDS] or times


def _as_jobs(timed: list[tuple[float, Recording]], site: Site, undated_timeline: str) -> list[PlannedRecording]:
    jobs: list[PlannedRecording] = []
    end = None
    for start, recording in timed:
        source_id = stable_id(recording.fingerprint, recording.camera, str(recording.clock))
        continues = end is not None and abs(start - end) < 1e-3 and recording.kind != "crops"
        source = Source(
            id=source_id,
            kind=recording.kind,
            camera=recording.camera,
            location=str(recording.path),
            timeline=SITE_TIMELINE if is_dated(start) else undated_timeline,
            start=start,
            view=jobs[-1].source.view if continues else source_id,
            fps=recording.fps,
            masks=site.camera(recording.camera).masks,
            fingerprint=recording.fingerprint,
            pictures=all(recording.rows.images),
        )
        if source.masks and source.kind == "crops":
            raise InputError(f"{recording.path}: camera {source.camera} has masks, which cannot be applied to crops")
        jobs.append(PlannedRecording(recording, source))
        end = start + recording.seconds
    return jobs


def resume(
    plan: list[list[PlannedRecording]], progress_of: Callable[[str], SourceProgress | None]
) -> list[list[PlannedRecording]]:
    """Marks what is already stored. New undated files join the timeline of stored ones that come with them."""
    stored = {job.source.id: progress for jobs in plan for job in jobs if (progress := progress_of(job.source.id))}
    timelines = [each.source.timeline for each in stored.values() if each.source.timeline != SITE_TIMELINE]
    resumed = []
    for jobs in plan:
        handed_over: Checkpoint | None = None
        own = []
        for job in jobs:
            source, progress = job.source, stored.get(job.source.id)
            if progress:
                _check_unchanged(source, progress.source)
                source = replace(progress.source, location=source.location)
                checkpoint = progress.checkpoint or handed_over
                own.append(
                    PlannedRecording(job.recording, source, progress.position, checkpoint, progress.done, job.stored)
                )
            else:
                if timelines and source.timeline != SITE_TIMELINE:
                    source = replace(source, timeline=timelines[0])
                checkpoint = handed_over if handed_over and handed_over.source == source.id else None
                own.append(PlannedRecording(job.recording, source, checkpoint=checkpoint, stored=job.stored))
            handed_over = progress.checkpoint if progress and progress.done else None
        resumed.append(own)
    return resumed


def unfinished(plan: list[list[PlannedRecording]]) -> list[list[PlannedRecording]]:
    return [own for own in ([job for job in jobs if not job.done] for jobs in plan) if own]


def _check_unchanged(source: Source, stored: Source) -> None:
    changes = {
        "start time": abs(source.start - stored.start) > 2 * NAME_ROUNDING_SECONDS,
        "frame rate": source.fps != stored.fps,
        "set of masks": source.masks != stored.masks,
    }
    for setting in (name for name, changed in changes.items() if changed):
        raise InputError(f"{source.location} is in this store with another {setting}; keep that, or use a new --store")
