"""What queries return. Times are seconds: since 1970 for dated footage, since the files' start for undated."""

from dataclasses import dataclass
from typing import Literal

from crosscam.store.records import TrackRecord
from crosscam.store.versions import Version


@dataclass(frozen=True)
class Link:
    """Why a sighting has its identity. Odds are factors: above 1 they speak for the link."""

    probability: float | None
    """That this is the person of the identity's earlier sightings. None where an operator decided."""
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


@dataclass(frozen=True)
class Candidate:
    identity: int
    similarity: float
    """The cosine between the picture and the identity's most alike sighting."""
    sighting: Sighting
    box: tuple[int, int, int, int]
    """The part of the picture that was compared: x, y, width, height."""


@dataclass(frozen=True)
class Corrected:
    correction: int
    """The number that undoes it."""
    identity: int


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
