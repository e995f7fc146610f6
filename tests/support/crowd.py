"""Made-up people, as the batches of embeddings that the matcher takes."""

from dataclasses import dataclass

import numpy as np

from crosscam.messages import SITE_TIMELINE, TRAJECTORY_ROW, Crop, Run, Segment, Source, TrackBatch, stable_id

MODEL, DIMENSIONS = "made-up", 64


@dataclass(frozen=True)
class Visit:
    person: int
    camera: str
    start: float
    seconds: float = 3


def embedding(person):
    return np.random.default_rng([1, person]).normal(size=DIMENSIONS)


def crop(time, vector, random, noise=0.4, clear=True):
    vector = vector + noise * random.normal(size=DIMENSIONS)
    return Crop(time, b"jpeg", clear, (vector / np.linalg.norm(vector)).astype(np.float32).tobytes())


def source(camera, kind="crops"):
    return Source(stable_id(camera), kind, camera, f"{camera}.csv", SITE_TIMELINE, 0.0, stable_id(camera))


def batches(visits, embeddings=lambda visit: embedding(visit.person), run="run"):
    """Each camera's batches in order. A visit is a track named by its index, of two segments."""
    random = np.random.default_rng(0)
    cameras = sorted({visit.camera for visit in visits})
    segments = {camera: [] for camera in cameras}
    for index, visit in enumerate(visits):
        end, vector = visit.start + visit.seconds, embeddings(visit)
        vector = vector + 0.3 * random.normal(size=DIMENSIONS)
        for number, time in enumerate((visit.start, end)):
            track, origin, crops = stable_id(index), source(visit.camera).id, [crop(time, vector, random)]
            segments[visit.camera].append(
                Segment(track, number, origin, time, time, end, bool(number), crops, name=str(index))
            )
    streams = {}
    for camera, own in segments.items():
        own.sort(key=lambda segment: (segment.start, segment.number))
        following = [*(segment.start for segment in own[1:]), np.inf]
        streams[camera] = [
            TrackBatch(
                Run(run, len(cameras)),
                source(camera),
                position,
                segment.start,
                then,
                [segment],
                1,
                then == np.inf,
                model=MODEL,
            )
            for position, (segment, then) in enumerate(zip(own, following, strict=True), 1)
        ]
    return streams


def in_order(streams):
    return sorted(
        (batch for own in streams.values() for batch in own), key=lambda batch: (batch.time, batch.source.camera)
    )


def grouping(records):
    """Track names by identity, without the identities' numbers."""
    groups = {}
    for record in records:
        groups.setdefault(record.identity, set()).add(int(record.name))
    return {frozenset(names) for names in groups.values()}


def true_grouping(visits):
    return {
        frozenset(n for n, visit in enumerate(visits) if visit.person == person)
        for person in {each.person for each in visits}
    }


def corridor(people, gap=7, walk=20):
    """Everyone passes cameras a, b and c."""
    return [
        Visit(person, camera, gap * person + walk * step)
        for person in range(people)
        for step, camera in enumerate("abc")
    ]


def filmed(track, number, first, last, x, *, crops=(), closed=False, switch_candidates=(), speed=50):
    """A segment from video at 10 frames a second, of someone 100 pixels tall who is at `x` at time zero."""
    rows = np.zeros(round((last - first) * 10) + 1, TRAJECTORY_ROW)
    rows["frame"] = round(first * 10) + 1 + np.arange(len(rows))
    rows["time"] = (rows["frame"] - 1) / 10
    rows["box"] = (x + speed * rows["time"])[:, None] * [1, 0, 1, 0] + [0, 0, 40, 100]
    return Segment(
        stable_id(track),
        number,
        source("a").id,
        first,
        last,
        last,
        closed,
        list(crops),
        rows.tobytes(),
        list(switch_candidates),
    )


def filmed_batches(*moments):
    """A run of its own, with one batch for each list of segments."""
    ends = [max(segment.end for segment in segments) for segments in moments]
    return [
        TrackBatch(Run("film", 1), source("a", "video"), position, end, then, segments, model=MODEL)
        for position, (segments, end, then) in enumerate(zip(moments, ends, [*ends[1:], np.inf], strict=True), 1)
    ]
