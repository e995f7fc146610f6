"""The classes that queries return. Times are seconds: since 1970 for dated footage, else since the files' start."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from crosscam.store.records import CorrectionAction, CorrectionRecord, Event, TrackRecord, TrackSummary
from crosscam.store.versions import Version

Item = TypeVar("Item")
Rectangle = tuple[int, int, int, int]
"""A box as x, y, width and height, in pixels."""
Health = Literal["live", "silent", "reading", "unfinished", "recorded"]


def as_rectangle(corners: Sequence[float]) -> Rectangle:
    left, top, right, bottom = map(round, corners)
    return left, top, max(1, right - left), max(1, bottom - top)


@dataclass(frozen=True)
class Page(Generic[Item]):
    """One page of a list. Give `next` as `after` until it is None: even a short or empty page may not be the last."""

    items: list[Item]
    next: str | None


@dataclass(frozen=True)
class Link:
    """The evidence for giving a sighting its identity. Odds are factors, which favour the link when above 1."""

    probability: float | None  # That this is the person of the earlier sightings. None if a correction moved it.
    similarity: float | None  # The corrected cosine to those sightings. None if it was linked by movement alone.
    appearance_odds: float | None  # The odds that this similarity gives.
    travel_from: str | None  # The camera of the nearest of those sightings in time.
    travel_seconds: float | None  # The gap to that sighting, which is negative if this one came first.
    travel_odds: float | None  # How much likelier that gap makes the link than knowing no times at all.
    runner_up: int | None  # The next most likely identity.
    runner_up_probability: float | None
    correction: int | None  # The number of the correction that moved or confirmed the sighting.


@dataclass(frozen=True)
class Sighting:
    """One person in one camera, from `start` to `end` without a break. It is the public form of a track."""

    id: str
    track: str  # The track's name in a crops.csv, and otherwise the same as `id`.
    camera: str
    identity: int | None  # None if the track was too poor to identify.
    start: float
    end: float
    timeline: str  # Times are comparable only within one timeline. All dated footage is on "site".
    source: str  # The path or address of the recording or camera.
    in_view: bool  # Whether the track is still going on.
    link: Link | None  # None for an identity's first sighting.

    @classmethod
    def of(cls, record: TrackRecord, source: str, runner_up: int | None) -> "Sighting":
        runner_up = None if runner_up == record.identity else runner_up  # The two may have been merged since.
        link = None
        if record.probability is not None or record.correction is not None:
            link = Link(
                record.probability,
                record.similarity,
                record.appearance_odds,
                record.travel_from,
                record.travel_seconds,
                record.travel_odds,
                runner_up,
                record.runner_up_probability if runner_up else None,
                record.correction,
            )
        when = round(record.start, 3), round(record.end, 3), record.timeline
        return cls(record.id, record.label, record.camera, record.identity, *when, source, record.open, link)


@dataclass(frozen=True)
class Identity:
    """A summary of one person, who was first seen at `start` and last seen at `end`."""

    identity: int
    cameras: list[str]  # In the order of their first visit.
    tracks: int  # The number of sightings.
    start: float
    end: float
    thumbnail: str  # The id of the sighting with the best crops.

    @classmethod
    def of(cls, identity: int, visits: list[TrackSummary]) -> "Identity":
        cameras, best = list(dict.fromkeys(each.camera for each in visits)), max(visits, key=lambda each: each.weight)
        start, end = round(visits[0].start, 3), round(max(each.end for each in visits), 3)
        return cls(identity, cameras, len(visits), start, end, best.id)


@dataclass(frozen=True)
class Doubt:
    """An uncertain link to review, with two sightings to compare it with where they exist."""

    sighting: Sighting  # The sighting whose link is uncertain.
    earlier: Sighting | None  # Another sighting of the same identity, from before it if there is one.
    runner_up: Sighting | None  # A sighting of the next most likely identity.


@dataclass(frozen=True)
class Marked:
    """A person's `box` in a `Picture`, with the id of their `sighting` and their `identity` if they have one."""

    sighting: str
    identity: int | None
    box: Rectangle

    @classmethod
    def of(cls, sighting: str, identity: int | None, corners: Sequence[float]) -> "Marked":
        return cls(sighting, identity, as_rectangle(corners))


@dataclass(frozen=True)
class Picture:
    """A camera's frame at `time`, with the `boxes` of the people in it."""

    time: float
    image: bytes  # A JPEG file with the masks applied. It may be smaller than the frame.
    width: int  # With `height`, the size of the frame in pixels, which the boxes refer to.
    height: int
    boxes: list[Marked]


@dataclass(frozen=True)
class Candidate:
    """An `identity` that a search found, with its `sighting` that is most like the picture."""

    identity: int
    similarity: float  # The cosine similarity between the picture and that sighting.
    sighting: Sighting
    box: Rectangle  # The part of the picture that was compared.


@dataclass(frozen=True)
class Corrected:
    """The outcome of a merge, a split, a confirmation or an undo."""

    correction: int  # The correction's number, which `Store.undo` takes.
    identity: int  # The identity that the correction gave its sightings.


@dataclass(frozen=True)
class Relinked:
    """The outcome of `Store.relink`, with the number of identities in the whole store before and after it."""

    tracks: int  # The number linked afresh. Open tracks and those of corrected identities are left as they are.
    moved: int  # How many of those have another identity now.
    identities_before: int
    identities: int


@dataclass(frozen=True)
class Correction:
    """A merge, split or confirmation that `actor` made at `time`, in seconds since 1970."""

    number: int  # What `Store.undo` takes.
    action: CorrectionAction
    identity: int  # The identity that it gave its tracks.
    origins: list[int]  # The identities that they had before.
    tracks: int  # The number of those tracks.
    time: float
    actor: str
    state: Literal["standing", "undone", "lapsed"]  # It lapses when its tracks, or their origins, are erased.

    @classmethod
    def of(cls, record: CorrectionRecord) -> "Correction":
        facts = (record.action, record.identity, record.origins, record.tracks, record.time, record.actor)
        return cls(record.number, *facts, "undone" if record.undone else "standing" if record.before else "lapsed")


@dataclass(frozen=True)
class Forgotten:
    """An erased `identity`, with the numbers that had been `merged` into it and its count of `tracks`."""

    identity: int
    merged: list[int]
    tracks: int
    disks: list[str]  # Sentences that say when the bytes leave each server's disk.
    elsewhere: list[str]  # Sentences that name the copies which Crosscam cannot erase.


@dataclass(frozen=True)
class CameraStatus:
    """The state of one camera, with the number of its stored `sightings` and of the people now `in_view`."""

    name: str
    health: Health  # "live" or "silent" for a live camera, and otherwise how far its recordings have been read.
    delay: float | None  # Seconds that a live camera's frames take to reach the matcher.
    last_time: float  # The time of the latest frame that reached the matcher.
    sightings: int
    in_view: int


@dataclass(frozen=True)
class Flow:
    """The number of `moves` that people made from the camera `origin` to the camera `destination`."""

    origin: str
    destination: str
    moves: int


@dataclass(frozen=True)
class Period:
    """The visitors and `flows` of the hour or day that begins at `start`."""

    start: int
    visitors: int  # The number of identities with a sighting that began in the period.
    cameras: dict[str, int]  # The same number for each camera.
    flows: list[Flow]


@dataclass(frozen=True)
class Events:
    """A batch of changes to identities, from `Store.events`."""

    items: dict[str, Event]  # The events by their id, oldest first.
    next: str  # The id to give as `after` in the next call.
    missed: bool  # Whether events after the given id were trimmed away. If so, read the history afresh.


@dataclass(frozen=True)
class Route:
    """A learned way from the camera `origin` to the camera `destination`: a walk, or views that overlap."""

    origin: str
    destination: str
    kind: Literal["walk", "overlap"]
    pairs: int  # The number of pairs of linked tracks that it was learned from.
    seconds: tuple[float, float, float]  # The quick, usual and slow time from leaving one to reaching the other.


@dataclass(frozen=True)
class SiteKnowledge:
    """What the matcher has learned about a site with one embedding `model`, including the `routes` between cameras."""

    model: str
    same_person_similarity: float  # The usual cosine similarity between two tracks of one person.
    stranger_similarity: float  # The same between two different people.
    camera_biases: dict[str, float]  # How far each camera's embeddings lie from those of the whole site.
    routes: list[Route]


@dataclass(frozen=True)
class ModelVersion:
    """An embedding `model` that a store has used or been offered, under the number `version`."""

    version: int
    model: str
    state: Literal["in use", "changing to", "available"]
    parent: int | None  # The version that it was adapted from.
    created: float  # When it was added, in seconds since 1970.
    scores: dict[str, dict[str, float]]  # For an adapted model, each held-out score "before" and "after" adapting.

    @classmethod
    def of(cls, version: Version, in_use: str | None, wanted: str | None) -> "ModelVersion":
        return cls(
            version.number,
            version.model if version.files else version.reference,
            "in use" if version.model == in_use else "changing to" if version.model == wanted else "available",
            version.parent,
            version.created,
            version.scores,
        )
