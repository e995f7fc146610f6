"""What queries return. Times are seconds: since 1970 for dated footage, since the files' start for undated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from crosscam.store.records import CorrectionAction, CorrectionRecord, Event, TrackRecord, TrackSummary
from crosscam.store.versions import Version

Item = TypeVar("Item")
Rectangle = tuple[int, int, int, int]
"""x, y, width and height, in pixels."""
Health = Literal["live", "silent", "reading", "unfinished", "recorded"]


def as_rectangle(corners: Sequence[float]) -> Rectangle:
    left, top, right, bottom = map(round, corners)
    return left, top, max(1, right - left), max(1, bottom - top)


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: str | None
    """Give it as `after` for the next page. A page can be short, or empty, and still have one."""


@dataclass(frozen=True)
class Link:
    """Why a sighting has its identity. Odds are factors: above 1 they speak for the link."""

    probability: float | None
    """That this is the person of the identity's earlier sightings. None where an operator moved it."""
    similarity: float | None
    appearance_odds: float | None
    travel_from: str | None
    travel_seconds: float | None
    travel_odds: float | None
    runner_up: int | None
    runner_up_probability: float | None
    correction: int | None


@dataclass(frozen=True)
class Sighting:
    """One track: a person in one camera, without a break."""

    id: str
    track: str
    """The name from a crops.csv, and otherwise the id."""
    camera: str
    identity: int | None
    """None if the track was too poor to identify."""
    start: float
    end: float
    timeline: str
    """Times compare only within one timeline. All dated footage is on `site`."""
    source: str
    in_view: bool
    link: Link | None
    """None for an identity's first sighting."""

    @classmethod
    def of(cls, record: TrackRecord, source: str, runner_up: int | None) -> "Sighting":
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
        start, end = round(record.start, 3), round(record.end, 3)
        return cls(
            record.id,
            record.label,
            record.camera,
            record.identity,
            start,
            end,
            record.timeline,
            source,
            record.open,
            link,
        )


@dataclass(frozen=True)
class Identity:
    identity: int
    cameras: list[str]
    """In the order first visited."""
    tracks: int
    start: float
    end: float
    thumbnail: str
    """The id of the sighting with the best crops."""

    @classmethod
    def of(cls, identity: int, visits: list[TrackSummary]) -> "Identity":
        cameras, best = list(dict.fromkeys(each.camera for each in visits)), max(visits, key=lambda each: each.weight)
        start, end = round(visits[0].start, 3), round(max(each.end for each in visits), 3)
        return cls(identity, cameras, len(visits), start, end, best.id)


@dataclass(frozen=True)
class Doubt:
    sighting: Sighting
    earlier: Sighting | None
    """The sighting of the same identity to compare it with."""
    runner_up: Sighting | None
    """One of the next best identity."""


@dataclass(frozen=True)
class Marked:
    """Someone in a picture."""

    sighting: str
    identity: int | None
    box: Rectangle

    @classmethod
    def of(cls, sighting: str, identity: int | None, corners: Sequence[float]) -> "Marked":
        return cls(sighting, identity, as_rectangle(corners))


@dataclass(frozen=True)
class Picture:
    time: float
    image: bytes
    """A JPEG, masks applied. It may be smaller than the frame."""
    width: int
    height: int
    """Of the frame, which the boxes refer to."""
    boxes: list[Marked]


@dataclass(frozen=True)
class Candidate:
    identity: int
    similarity: float
    """The cosine between the picture and the identity's most alike sighting."""
    sighting: Sighting
    box: Rectangle
    """The part of the picture that was compared."""


@dataclass(frozen=True)
class Corrected:
    correction: int
    """The number that undoes it."""
    identity: int


@dataclass(frozen=True)
class Relinked:
    tracks: int
    """How many were linked afresh. Open tracks and those of corrected identities stay as they are."""
    moved: int
    """How many of them changed their identity."""
    identities_before: int
    identities: int
    """Both in the whole store."""


@dataclass(frozen=True)
class Correction:
    number: int
    action: CorrectionAction
    identity: int
    origins: list[int]
    """The identities that its tracks had."""
    tracks: int
    time: float
    actor: str
    state: Literal["standing", "undone", "lapsed"]
    """It lapses when its tracks have been erased."""

    @classmethod
    def of(cls, record: CorrectionRecord) -> "Correction":
        facts = (record.action, record.identity, record.origins, record.tracks, record.time, record.actor)
        return cls(record.number, *facts, "undone" if record.undone else "standing" if record.before else "lapsed")


@dataclass(frozen=True)
class Forgotten:
    identity: int
    merged: list[int]
    tracks: int
    disks: list[str]
    """When the bytes leave each store's disk, in sentences."""
    elsewhere: list[str]
    """What was out of reach, in sentences."""


@dataclass(frozen=True)
class CameraStatus:
    name: str
    health: Health
    delay: float | None
    """Seconds from a live camera to the matcher."""
    last_time: float
    """Of the latest frame that reached the matcher."""
    sightings: int
    in_view: int


@dataclass(frozen=True)
class Flow:
    origin: str
    destination: str
    moves: int


@dataclass(frozen=True)
class Period:
    start: int
    visitors: int
    """The identities with a sighting that began in it."""
    cameras: dict[str, int]
    """The same for each camera."""
    flows: list[Flow]


@dataclass(frozen=True)
class Events:
    items: dict[str, Event]
    """By id, in order."""
    next: str
    missed: bool
    """Events after the given id have been trimmed away, so read the history afresh."""


@dataclass(frozen=True)
class Route:
    origin: str
    destination: str
    kind: Literal["walk", "overlap"]
    pairs: int
    """Pairs of linked tracks that show it."""
    seconds: tuple[float, float, float]
    """The quick, usual and slow time from leaving the origin to reaching the destination."""


@dataclass(frozen=True)
class SiteKnowledge:
    model: str
    same_person_similarity: float
    stranger_similarity: float
    camera_biases: dict[str, float]
    """How far each camera's embeddings lie from the site's."""
    routes: list[Route]


@dataclass(frozen=True)
class ModelVersion:
    version: int
    model: str
    state: Literal["in use", "changing to", "available"]
    parent: int | None
    """The version that it was adapted from."""
    created: float
    scores: dict[str, dict[str, float]]
    """For an adapted model, each of the gate's measures `before` and `after`."""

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
