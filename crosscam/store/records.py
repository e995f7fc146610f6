"""What the history holds. docs/redis.md describes these fields for readers in other languages."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from crosscam.messages import LIVE_VIEW, Command, Segment, SourceProgress

STORE_FORMAT = 2
SURE_PROBABILITY = 0.9
"""A link below this is put up for review."""

EventType = Literal["new", "linked", "moved", "split", "merged", "expired", "erased"]
CorrectionAction = Literal["merge", "split", "confirm"]
Action = Literal[
    "search", "view", "export", CorrectionAction, "undo", "hold", "release", "forget", "relink", "grant", "revoke"
]


class Reasons(Struct, kw_only=True, omit_defaults=True):
    """Why a track has its identity."""

    probability: float | None = None
    """That this is the person of the identity's earlier tracks. The first has none."""
    similarity: float | None = None
    appearance_odds: float | None = None
    travel_from: str | None = None
    travel_seconds: float | None = None
    travel_odds: float | None = None
    runner_up: int | None = None
    runner_up_probability: float | None = None


class TrackRecord(Reasons):
    """One person, in one camera, without a break."""

    id: str
    camera: str
    start: float
    end: float
    timeline: str
    view: str
    source: str
    serial: int
    """The order in which the matcher met the tracks."""
    name: str | None = None
    open: bool = False
    weight: float = 0.0
    """How many clear crops its crops are worth."""
    identity: int | None = None
    correction: int | None = None
    """The correction that gave it its identity, or confirmed it."""
    doubles: str = ""
    """The serials, parted by spaces, of tracks that its view shows at the same time but never apart from it."""

    @property
    def double_serials(self) -> list[int]:
        return list(map(int, self.doubles.split()))

    @property
    def label(self) -> str:
        return self.id if self.name is None else self.name

    @property
    def live(self) -> bool:
        return self.view.startswith(LIVE_VIEW)

    @property
    def doubtful(self) -> bool:
        return self.correction is None and self.probability is not None and self.probability < SURE_PROBABILITY

    def take_reasons(self, reasons: Reasons | None) -> None:
        for name in Reasons.__struct_fields__:
            setattr(self, name, getattr(reasons, name, None))


class TrackSummary(Struct, array_like=True):
    """The little of a track that lists and counts need."""

    id: str
    camera: str
    start: float
    end: float
    timeline: str
    weight: float = 0.0


def seen_together(tracks: Iterable[TrackRecord]) -> tuple[TrackRecord, TrackRecord] | None:
    """Two of these tracks that one view shows apart at the same time, and which therefore are two people."""
    in_view: dict[str, list[TrackRecord]] = {}
    for track in sorted(tracks, key=lambda each: each.start):
        others = [other for other in in_view.get(track.view, ()) if other.open or track.start <= other.end]
        for other in others:
            if other.serial not in track.double_serials and track.serial not in other.double_serials:
                return other, track
        in_view[track.view] = [*others, track]
    return None


class Event(Struct, omit_defaults=True):
    type: EventType
    time: float
    identity: int | None = None
    previous: int | None = None
    track: str | None = None
    camera: str | None = None
    probability: float | None = None
    correction: int | None = None


class CorrectionRecord(Struct):
    number: int
    action: CorrectionAction
    identity: int
    """Where it put the tracks."""
    origins: list[int]
    """Where they were."""
    tracks: int
    time: float
    actor: str
    before: list[TrackRecord] = []
    """What undoing it restores. Emptied by that, and as the tracks are erased."""
    undone: bool = False


@dataclass(frozen=True)
class Hold:
    placed_on: int
    """The identity that was named. A hold spreads to those that its tracks go to."""
    reason: str
    time: float
    actor: str


@dataclass(frozen=True)
class AuditEntry:
    """It outlasts erasure, so it holds no picture, no track, and nothing on where a person was."""

    time: float
    actor: str
    via: str
    action: Action
    identities: tuple[int, ...] = ()
    detail: str = ""


class CameraState(Struct):
    """A camera's latest batch."""

    source: str
    kind: str
    time: float
    applied: float
    """When the matcher took it, by the wall clock."""
    done: bool


class Reply(Struct):
    """The matcher's answer to a command."""

    correction: int | None = None
    identity: int | None = None
    tracks: int = 0
    merged: list[int] = []
    sources: list[str] = []
    """What `forget` erased, and where it had been seen."""
    moved: int = 0
    """How many of its tracks a relink gave another identity."""
    error: str | None = None
    not_found: bool = False


class RunState(Struct):
    """How far a run through Kafka has got, for a matcher that takes over and for the run's sender."""

    cameras: int
    applied: dict[str, tuple[float, float]] = {}
    """Each camera's time and watermark, as of the batches that have had their turn."""
    received: dict[str, int] = {}
    """Each camera's latest sequence number."""
    finished: bool = False
    """The state outlasts the run until its sender has seen this, or a late copy of a batch would begin it again."""


@dataclass
class Erasure:
    """What retention or `forget` removes from the history."""

    tracks: list[TrackRecord] = field(default_factory=list)
    identities: list[int] = field(default_factory=list)
    """Those left without tracks, and merged ones that lead to none."""
    sources: list[str] = field(default_factory=list)
    expired: list[str] = field(default_factory=list)
    """The tracks whose vectors retention deletes. `forget` keeps a list of its own, which any process can finish."""
    events_before: float | None = None
    events: list[str] = field(default_factory=list)
    command: str | None = None
    """The `forget` that asked for it."""
    still_tracked: list[str] = field(default_factory=list)
    """Digests of the tracks that detect will send more of."""


@dataclass
class Changes:
    """All that one atomic commit writes."""

    tracks: dict[str, TrackRecord] = field(default_factory=dict)
    extended: dict[str, TrackRecord] = field(default_factory=dict)
    """Stored tracks of which only `end` has changed, which is far cheaper to write. One may be in `tracks` as well."""
    stored_identities: dict[str, int | None] = field(default_factory=dict)
    """For tracks whose identity changed, the one that the history still has."""
    successors: dict[int, int | None] = field(default_factory=dict)
    """Identities left without tracks, and where most of them went."""
    events: list[Event] = field(default_factory=list)
    progress: dict[str, SourceProgress] = field(default_factory=dict)
    open_segments: dict[str, list[Segment]] = field(default_factory=lambda: defaultdict(list))
    """To append to open tracks. A track gets its file only when it closes."""
    closed_segments: dict[str, list[Segment]] = field(default_factory=dict)
    vectors: dict[str, bytes] = field(default_factory=dict)
    gallery: dict[str, bytes | None] = field(default_factory=dict)
    """The matcher's own notes on recent tracks. None removes one."""
    learned: dict[str, bytes] = field(default_factory=dict)
    counters: dict[str, int] = field(default_factory=dict)
    corrections: list[CorrectionRecord] = field(default_factory=list)
    holds: dict[int, list[Hold]] = field(default_factory=dict)
    """An empty list releases the identity."""
    audit: list[AuditEntry] = field(default_factory=list)
    cameras: dict[str, CameraState] = field(default_factory=dict)
    replies: dict[Command, Reply] = field(default_factory=dict)
    runs: dict[str, RunState | None] = field(default_factory=dict)
    """None removes one."""
    offsets: dict[str, int] = field(default_factory=dict)
    """For each topic, where a matcher that takes over must start reading."""
    erasure: Erasure = field(default_factory=Erasure)
    new_model: dict[str, str | int] = field(default_factory=dict)
    """The facts of a model that takes over. The notes and open segments then replace the stored ones."""

    def reassign(self, track: TrackRecord, identity: int | None) -> None:
        self.stored_identities.setdefault(track.id, track.identity)
        track.identity = identity
        self.tracks[track.id] = track
        if identity is not None:
            self.successors.pop(identity, None)
