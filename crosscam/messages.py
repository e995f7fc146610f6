"""What travels between the stages, and its encoding.

    ingest -> VideoChunk -> detect -> TrackBatch -> reid_worker -> TrackBatch with embeddings -> matcher

Times are seconds on a timeline: since 1970 on the site's, since the files' start on any other.
The most numerous messages hold no reference cycles, so `gc=False` spares the garbage collector from scanning them.
"""

import hashlib
from typing import Literal

import msgspec
import numpy as np
from msgspec import Struct, field

from crosscam.errors import InputError

FORMAT_VERSION = 1
SITE_TIMELINE = "site"
BATCH_SECONDS = 0.5
LIVE_VIEW = "live:"
"""Starts the view of a live camera, which stays the same from one connection to the next."""

TRAJECTORY_ROW = np.dtype([("frame", "<u4"), ("time", "<f8"), ("box", "<f4", 4)])
"""A person in one frame. The box is left, top, right, bottom, in displayed pixels."""

Mask = tuple[tuple[float, float], ...]


def stable_id(*parts: object) -> str:
    """Sixteen hex digits that depend on the parts alone."""
    return hashlib.blake2b(msgspec.msgpack.encode(parts), digest_size=8).hexdigest()


class Source(Struct, frozen=True):
    """One file, folder of frames, camera of a crops.csv, or connection to a live camera."""

    id: str
    kind: Literal["video", "frames", "crops", "live"]
    camera: str
    location: str
    """Its path, or its address without credentials."""
    timeline: str
    start: float
    view: str
    """Shared by the sources that continue each other. Only tracks of one view can be seen together."""
    fps: float | None = None
    """The true frame rate, where the timestamps are not to be believed."""
    masks: tuple[Mask, ...] = ()
    fingerprint: str = ""
    pictures: bool = True
    """False if some of its crops came as embeddings alone, so that no other model can embed them."""


class Run(Struct, frozen=True):
    """The cameras that the matcher orders against each other."""

    id: str
    cameras: int


LIVE_RUN = Run("live", 0)
"""Live cameras are not ordered, so that none waits for another."""


class Checkpoint(Struct, frozen=True):
    """All that detect needs to carry on from the start of a chunk."""

    source: str
    chunk: int
    frames: int
    time: float
    tracker: bytes


class SourceProgress(Struct, frozen=True):
    """How far the matcher has got through a source."""

    source: Source
    position: int = 0
    time: float = 0.0
    done: bool = False
    checkpoint: Checkpoint | None = None


class Codec(Struct, frozen=True):
    name: str
    interval: float
    """Nominal seconds between frames, for packets that have no time."""
    extradata: bytes = b""
    width: int = 0
    height: int = 0
    pixel_format: str = ""
    rotation: int = 0
    """Degrees anticlockwise that turn a frame upright."""
    mirrored: bool = False
    """After that turn, it is shown with left and right exchanged."""
    pixel_aspect: float = 0.0
    """A pixel's width in heights, where the container overrides what the stream says."""
    tag: str = "\0\0\0\0"
    bits: int = 0
    """Like `tag`, something from the container that raw and lossless codecs need."""


class Packet(Struct, frozen=True, array_like=True):
    data: bytes
    time: float | None


class VideoChunk(Struct, frozen=True, tag="video"):
    """A short run of a camera's own compressed packets, in decoding order."""

    run: Run
    source: Source
    number: int
    time: float
    codec: Codec
    packets: list[Packet]
    keyframe: bool
    """Its first packet is a keyframe, so a reader can begin here."""
    last: bool = False
    """The source ends here."""
    continues_in: str | None = None
    """The source that carries on from this one's end without a break."""
    pause_until: float | None = None
    """The view ends or pauses here, and the camera has nothing before this time. Infinity ends the camera."""
    resume: Checkpoint | None = None
    sequence: int = 0
    """Counts a camera's messages in a run through Kafka, so that their sender can tell how many have arrived."""
    packets_before: int = 0
    """Live only. Keeps frame numbers growing where chunks were skipped."""
    arrived: float = 0.0
    """Live only. When its last packet reached ingest."""

    @property
    def feed(self) -> tuple[str, str]:
        """The chunks that share this go through one tracker."""
        return self.run.id, self.source.camera


class Crop(Struct, frozen=True, gc=False):
    time: float
    image: bytes
    """A JPEG. Empty if the user supplied the embedding alone."""
    clear: bool = True
    """Shows the whole person and nobody else."""
    embedding: bytes = b""
    """Float32, from the model that its batch names."""
    supplied_by: str = ""
    """Set to that model's name if the user supplied the embedding, which is then stored with the crop."""


class Segment(Struct, frozen=True, gc=False):
    """What a track gained since its previous segment."""

    track: str
    number: int
    source: str
    start: float
    end: float
    held_until: float
    """The track may yet turn out to last this long, so nobody who appears before then is this person."""
    closed: bool
    crops: list[Crop] = []
    trajectory: bytes = field(default=b"", name="trail")
    """Rows of TRAJECTORY_ROW."""
    switch_candidates: list[tuple[float, float]] = field(default_factory=list, name="doubts")
    """When the tracker could have jumped to another person, and how strong the doubt is."""
    name: str | None = None
    """The name that the user's own tracker gave. Such a track is never cut."""
    gaps: list[tuple[float, float]] = []
    """From when to when the detector missed the person, so that the trajectory is only filled in."""

    def rows(self) -> np.ndarray:
        return np.frombuffer(self.trajectory, TRAJECTORY_ROW)


class Preview(Struct, frozen=True):
    """A live camera's view, masks applied, for the console. It goes there through Redis, and is never stored."""

    time: float
    image: bytes
    """A JPEG, which may be smaller than the frame."""
    width: int
    height: int
    """Of the frame as displayed, which the trajectories' boxes refer to."""


class TrackBatch(Struct, frozen=True, gc=False, tag="tracks"):
    """About half a second of one camera. From video, it has a segment for every open track."""

    run: Run
    source: Source
    position: int
    """Grows within a source, so that a batch delivered twice is applied once. Zero only announces the camera."""
    time: float
    watermark: float
    """No later batch of this camera is earlier than this. Infinity ends the camera."""
    segments: list[Segment] = []
    frames: int = 0
    last: bool = False
    checkpoint: Checkpoint | None = None
    model: str = ""
    sequence: int = 0
    """That of the latest chunk that went into it."""
    sent: float = 0.0
    """Live only. When it left detect."""
    preview_time: float | None = field(default=None, name="snapshot_time")
    """Live only. The time of the picture that detect sent to the console, for which the matcher sends the boxes."""


class Command(Struct, frozen=True, tag="command"):
    """An operator's command to the matcher, which stays the only writer."""

    id: str
    action: Literal["merge", "split", "confirm", "undo", "hold", "release", "forget", "relink"]
    identities: tuple[int, ...] = ()
    tracks: tuple[str, ...] = ()
    undoes: int | None = None
    reason: str = ""
    actor: str = ""
    via: str = ""
    """Who gave it and through what, for the audit log."""
    plan: bytes = b""
    """What a relink has worked out, for the matcher to apply."""


Message = VideoChunk | TrackBatch | Command

_decoder = msgspec.msgpack.Decoder(Message)


def encode(message: Message) -> bytes:
    """One byte of format version, then MessagePack."""
    return bytes([FORMAT_VERSION]) + msgspec.msgpack.encode(message)


def decode(data: bytes) -> Message:
    if data[:1] != bytes([FORMAT_VERSION]):
        raise InputError(f"a message has format version {data[0] if data else 'none'}, not {FORMAT_VERSION}")
    try:
        return _decoder.decode(memoryview(data)[1:])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"a message cannot be read: {error}") from error
