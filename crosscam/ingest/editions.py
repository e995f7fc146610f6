"""Recognises a crops.csv that was edited or extended since it was run, so that only what is new gets added."""

import dataclasses
import itertools
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from crosscam.ingest.crops_csv import SAME_MOMENT_SECONDS, Row, StoredPart
from crosscam.ingest.plan import Job
from crosscam.pictures import read_crop
from crosscam.store.records import TrackRecord
from crosscam.store.site_store import SiteStore

COMPARED_CROPS = 8


def without_stored_rows(plan: list[list[Job]], store: SiteStore) -> list[list[Job]]:
    """Such a file also joins its earlier edition's timeline, and takes the run's other new files along."""
    marked = [[_marked(job, store) if job.recording.rows and not job.done else job for job in jobs] for jobs in plan]
    moved = {
        before.source.timeline: job.source.timeline
        for before, job in zip(itertools.chain(*plan), itertools.chain(*marked), strict=True)
        if job.source.timeline != before.source.timeline
    }
    return [[_on_timeline(job, moved.get(job.source.timeline)) for job in jobs] for jobs in marked]


def _on_timeline(job: Job, timeline: str | None) -> Job:
    movable = timeline and not job.position
    return dataclasses.replace(job, source=replace(job.source, timeline=timeline)) if movable else job


def _marked(job: Job, store: SiteStore) -> Job:
    source, shift = job.source, job.source.start - job.recording.rows[0].time
    rows = defaultdict(list)
    for row in job.recording.rows:
        rows[row.track].append(row._replace(time=row.time + shift))
    namesakes = defaultdict(list)
    since, until = source.start - SAME_MOMENT_SECONDS, source.start + job.recording.seconds + SAME_MOMENT_SECONDS
    for track in store.history.tracks_in(source.camera, since, until):
        if track.source != source.id and (own := rows.get(track.name or "")) and _overlap(track, own):
            namesakes[track.view].append(track)
    # Another day's undated file can have the same cameras, names and times, but not the same pictures.
    tracks = next((each for each in namesakes.values() if _share_a_picture(each, rows, store)), None)
    if not tracks:
        return job
    stored = {track.label: StoredPart(track.end, track.id if track.open else None) for track in tracks}
    joined = source if job.position else replace(source, timeline=tracks[0].timeline, view=tracks[0].view)
    return dataclasses.replace(job, source=joined, stored=stored)


def _overlap(track: TrackRecord, rows: list[Row]) -> bool:
    return track.start <= rows[-1].time + SAME_MOMENT_SECONDS and rows[0].time <= track.end + SAME_MOMENT_SECONDS


def _share_a_picture(tracks: list[TrackRecord], rows: dict[str, list[Row]], store: SiteStore) -> bool:
    comparisons = (
        crop.image == read_crop(Path(row.image))
        for track in tracks
        for segment in store.segments(track.id)
        for crop in segment.crops
        for row in rows[track.label]
        if abs(row.time - crop.time) <= SAME_MOMENT_SECONDS
    )
    return any(itertools.islice(comparisons, COMPARED_CROPS))
