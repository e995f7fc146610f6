"""The embedded batches of a site of busy live cameras, whose made-up people walk between neighbouring cameras."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crosscam.matcher.association.gallery import LIVE_CLOCK, GalleryTrack, Notes
from crosscam.matcher.association.linker import Linker
from crosscam.messages import (
    BATCH_SECONDS,
    LIVE_RUN,
    LIVE_VIEW,
    SITE_TIMELINE,
    TRAJECTORY_ROW,
    Checkpoint,
    Crop,
    Segment,
    Source,
    TrackBatch,
    stable_id,
)
from crosscam.store.records import TrackRecord

MODEL, DIMENSIONS = "made-up", 256
TRACKS_PER_SECOND = 0.5
"""Of each camera."""
CAMERAS_PER_PERSON = 4
TRACK_SECONDS, WALK_SECONDS = (7, 13), (3, 8)
FRAMES_PER_BATCH = 12
FPS = FRAMES_PER_BATCH / BATCH_SECONDS
CROP_FRAMES = (6, 30, 90)
"""The frames of a track that give a crop, spaced as detect spaces them."""
TRACK_NOISE, CROP_NOISE = 0.5, 0.6
"""Relative to the spread between people."""
BATCHES_PER_CHECKPOINT = 10
CROP_BYTES, CHECKPOINT_BYTES_PER_TRACK = 4000, 1000
WIDTH, HEIGHT = 640, 360


@dataclass(frozen=True)
class Visit:
    """One person's track in one camera, from its first frame up to but not including `end`."""

    track: str
    person: int
    camera: int
    first: int
    end: int


def plan_visits(cameras: int, seconds: float) -> list[Visit]:
    """The cameras stand in a grid. People set out before the start too, so that the site is busy from then on."""
    random, columns = np.random.default_rng(0), math.ceil(math.sqrt(cameras))
    lead = CAMERAS_PER_PERSON * (TRACK_SECONDS[1] + WALK_SECONDS[1])
    walks: dict[frozenset[int], float] = defaultdict(lambda: random.uniform(*WALK_SECONDS))
    visits = []
    for person in range(round((lead + seconds) * cameras * TRACKS_PER_SECOND / CAMERAS_PER_PERSON)):
        arrival, camera, before = random.uniform(-lead, seconds), int(random.integers(cameras)), None
        for step in range(CAMERAS_PER_PERSON):
            departure = arrival + random.uniform(*TRACK_SECONDS)
            first, end = max(0, round(arrival * FPS)), min(round(seconds * FPS), round(departure * FPS))
            if end - first > CROP_FRAMES[0]:
                visits.append(Visit(stable_id(person, step), person, camera, first, end))
            neighbours = [(camera + move) % cameras for move in (1, -1, columns, -columns)]
            before, camera = camera, int(random.choice([each for each in neighbours if each != before] or neighbours))
            arrival = departure + walks[frozenset((before, camera))] * random.uniform(0.8, 1.2)
    return visits


def fill_gallery(linker: Linker, cameras: int, seconds: float, end: float) -> None:
    """Gives the linker other people's tracks of the `seconds` before `end`, as if it had linked them itself."""
    random, people, counters = np.random.default_rng(3), {}, linker.counters
    for visit in sorted(plan_visits(cameras, seconds), key=lambda each: each.first):
        if visit.person not in people:
            people[visit.person] = linker.new_identity(), random.standard_normal(DIMENSIONS, np.float32)
        (identity, appearance), name = people[visit.person], _name(visit.camera)
        counters.last_serial += 1
        times = end - seconds + visit.first / FPS, end - seconds + visit.end / FPS
        facts = SITE_TIMELINE, LIVE_VIEW + name, "earlier", counters.last_serial
        record = TrackRecord(f"{counters.last_serial:016x}", name, *times, *facts, weight=3.0, identity=identity)
        record.probability = 0.999
        vector = appearance + (TRACK_NOISE**2 + CROP_NOISE**2 / 3) ** 0.5 * random.standard_normal(
            DIMENSIONS, np.float32
        )
        motion = (20.0, 200.0, 100.0, 60.0, 0.0)
        track = GalleryTrack(record, Notes(record.end, entry=motion, exit=motion))
        linker.gallery.add(track, vector / (DIMENSIONS * (1 + TRACK_NOISE**2 + CROP_NOISE**2)) ** 0.5)
    linker.advance(LIVE_CLOCK, end, step=False)


def _name(camera: int) -> str:
    return f"camera{camera:04}"


def make_batches(visits: list[Visit], cameras: int, seconds: float, start: float) -> Iterator[TrackBatch]:
    """In order of time. The cameras are out of step, so their batches are spread evenly."""
    random, sources = np.random.default_rng(1), [_source(camera, cameras, start) for camera in range(cameras)]
    beginning: dict[tuple[int, int], list[Visit]] = defaultdict(list)
    for visit in visits:
        beginning[visit.camera, visit.first // FRAMES_PER_BATCH].append(visit)
    in_view: list[list[Iterator[Segment]]] = [[] for _ in sources]
    for number in range(math.ceil(seconds / BATCH_SECONDS)):
        frames = (number + 1) * FRAMES_PER_BATCH
        for camera, source in enumerate(sources):
            tracks = in_view[camera] + [_segments(each, source, random) for each in beginning[camera, number]]
            segments, moment = [next(track) for track in tracks], source.start + (frames - 1) / FPS
            in_view[camera] = [track for track, segment in zip(tracks, segments, strict=True) if not segment.closed]
            checkpoint = None
            if (number + camera) % BATCHES_PER_CHECKPOINT == 0:
                tracker = random.bytes(CHECKPOINT_BYTES_PER_TRACK * len(tracks))
                checkpoint = Checkpoint(source.id, number + 1, frames, moment, tracker)
            facts = frames, moment, moment, segments, FRAMES_PER_BATCH, False, checkpoint, MODEL
            yield TrackBatch(LIVE_RUN, source, *facts, sent=moment)


def _source(camera: int, cameras: int, start: float) -> Source:
    name, began = _name(camera), start + BATCH_SECONDS * camera / cameras
    return Source(stable_id(name, start), "live", name, "made-up", SITE_TIMELINE, began, LIVE_VIEW + name)


def _segments(visit: Visit, source: Source, random: np.random.Generator) -> Iterator[Segment]:
    """One for each batch of the visit, in which the person crosses the picture from one side to the other."""
    frames = np.arange(visit.first, visit.end)
    feet = np.array([(20, random.uniform(120, HEIGHT)), (WIDTH - 20, random.uniform(120, HEIGHT))])
    path = np.linspace(*random.permutation(feet), len(frames)) + random.normal(size=(len(frames), 2))
    rows = np.zeros(len(frames), TRAJECTORY_ROW)
    rows["frame"], rows["time"] = frames + 1, source.start + frames / FPS
    rows["box"] = np.tile(path, 2) + np.array([-20, -100, 20, 0])
    appearance = np.random.default_rng([2, visit.person]).normal(size=DIMENSIONS)
    appearance += TRACK_NOISE * random.normal(size=DIMENSIONS)
    for number, batch_start in enumerate(range(-(visit.first % FRAMES_PER_BATCH), len(rows), FRAMES_PER_BATCH)):
        since, until = max(0, batch_start), min(len(rows), batch_start + FRAMES_PER_BATCH)
        crops = [_crop(float(rows["time"][at]), appearance, random) for at in CROP_FRAMES if since <= at < until]
        own = rows[since:until]
        first, last = float(own["time"][0]), float(own["time"][-1])
        yield Segment(visit.track, number, source.id, first, last, last, until == len(rows), crops, own.tobytes())


def _crop(moment: float, appearance: np.ndarray, random: np.random.Generator) -> Crop:
    embedding = appearance + CROP_NOISE * random.normal(size=DIMENSIONS)
    embedding /= np.linalg.norm(embedding)
    return Crop(moment, random.bytes(CROP_BYTES), True, embedding.astype(np.float32).tobytes())
