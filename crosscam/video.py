"""Video as chunks of packets, and back to frames. Ingest, detect and the annotated export all read through this."""

import hashlib
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from crosscam.errors import InputError
from crosscam.messages import Codec, Packet, Source, stable_id
from crosscam.pictures import PICTURE_SUFFIXES, blank, read_picture

log = logging.getLogger(__name__)

USUAL_FPS = 25
MAX_FRAME_PIXELS = 8192 * 4320
CLOCK_JUMP_SECONDS = 0.5
FINGERPRINT_BLOCKS, FINGERPRINT_BLOCK_BYTES = 64, 65536
TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}


def natural_order(path: Path) -> list[str | int]:
    """Sorts `2.jpg` before `10.jpg`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path).lower()))]


def frame_files(folder: Path) -> list[Path]:
    numbered = (path for path in folder.glob("[!.]*") if re.search(r"\d", path.stem))
    return sorted((path for path in numbered if path.suffix.lower() in PICTURE_SUFFIXES), key=natural_order)


def fingerprint(path: Path) -> str:
    """From the size and 4 MB spread over the file, so that a day of footage need not be read twice."""
    if path.is_dir():
        files = frame_files(path)
        return stable_id(
            [(file.name, file.stat().st_size) for file in files], [fingerprint(file) for file in files[:1]]
        )
    size = path.stat().st_size
    digest = hashlib.blake2b(str(size).encode(), digest_size=16)
    with path.open("rb") as file:
        for offset in range(0, size, max(FINGERPRINT_BLOCK_BYTES, size // FINGERPRINT_BLOCKS)):
            file.seek(offset)
            digest.update(file.read(FINGERPRINT_BLOCK_BYTES))
    return digest.hexdigest()


def open_video(path: Path) -> av.container.InputContainer:
    # A file that is really a playlist must not make FFmpeg reach the network.
    return av.open(f"file:{path}", options={"protocol_whitelist": "file"}, metadata_errors="ignore")


def video_stream(container: av.container.InputContainer) -> av.VideoStream | None:
    return next(
        (each for each in container.streams.video if not each.disposition & each.disposition.attached_pic), None
    )


def describe(stream: av.VideoStream, rotation: int = 0) -> Codec:
    context = stream.codec_context
    interval = 1 / float(stream.guessed_rate or stream.average_rate or USUAL_FPS)
    pixel_format = context.format.name if context.format else ""
    return Codec(
        context.name, interval, context.extradata or b"", context.width, context.height, pixel_format, rotation
    )


@dataclass(frozen=True)
class Footage:
    """What a look at the start of a recording tells."""

    codec: Codec
    seconds: float
    size: tuple[int, int]
    """Height and width, upright."""


def probe(path: Path) -> Footage:
    """Proves that a video file or a folder of frames can be read, or says why not."""
    if path.is_dir():
        files = frame_files(path)
        codec = Codec("picture", 1 / USUAL_FPS)
        height, width = read_picture(files[0]).shape[:2]
        return Footage(codec, len(files) * codec.interval, (height, width))
    try:
        if path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty")
        with open_video(path) as container:
            return _probe_video(path, container)
    except av.InvalidDataError as error:
        with path.open("rb") as file:
            unfinished = file.read(8)[4:] == b"ftyp"
        cause = "its index is missing, as when a recording or a copy is cut short" if unfinished else "not a video"
        raise InputError(f"{path}: cannot be read; {cause}") from error
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _probe_video(path: Path, container: av.container.InputContainer) -> Footage:
    stream = video_stream(container)
    if stream is None or container.format.name == "tty":
        raise InputError(f"{path}: has no video{', only audio' if container.streams.audio else ''}")
    if container.format.name == "image2" or container.format.name.endswith("_pipe"):
        raise InputError(f"{path}: a picture, not a video; to read numbered frames, name their folder")
    if stream.codec_context is None:
        raise InputError(f"{path}: its video codec is not one that FFmpeg decodes")
    if stream.width * stream.height > MAX_FRAME_PIXELS:
        raise InputError(f"{path}: {stream.width}x{stream.height} is over the limit of 8192x4320 for a frame")
    frames = (frame for packet in container.demux(stream) for frame in _decode(stream.codec_context, packet) or [])
    frame = next(frames, None)
    if frame is None:
        raise InputError(f"{path}: no frame of its video can be decoded")
    codec = describe(stream, round(frame.rotation / 90) * 90 % 360)
    if stream.duration and stream.time_base:
        seconds = float(stream.duration * stream.time_base)
    elif container.duration:
        seconds = container.duration / av.time_base
    else:
        seconds = (1 + sum(packet.size > 0 for packet in container.demux(stream))) * codec.interval
    size = (frame.width, frame.height) if codec.rotation % 180 else (frame.height, frame.width)
    return Footage(codec, seconds, size)


def read_packets(source: Source) -> Iterator[tuple[Packet, bool]]:
    """A recording's packets from its first keyframe on, each with whether it is a keyframe."""
    path = Path(source.location)
    if source.kind == "frames":
        for file in frame_files(path):
            try:
                data = file.read_bytes()
            except OSError as error:
                raise InputError(f"{file}: {error.strerror}") from error
            yield Packet(data, None), True
        return
    with open_video(path) as container:
        try:
            yield from _timed(container.demux(video_stream(container)), source)
        except av.InvalidDataError:
            log.warning("%s: damaged part-way; only what comes before the damage was used", path)
        else:
            if _is_cut_short(path, container):
                log.warning("%s: is cut short; it was used as far as it goes", path)


def _is_cut_short(path: Path, container: av.container.InputContainer) -> bool:
    """A transport stream has no index to miss, but a whole one is made of whole packets."""
    return container.format.name == "mpegts" and all(path.stat().st_size % size for size in (188, 192, 204))


def _timed(packets: Iterable[av.Packet], source: Source) -> Iterator[tuple[Packet, bool]]:
    """Counts time from the first frame shown, and carries on evenly where the clock jumps back."""
    started, origin, previous, step = False, None, None, 0.0
    leading = damaged = 0
    for packet in packets:
        if packet.size == 0 or not packet.time_base:
            continue
        started = started or packet.is_keyframe
        leading += not started
        damaged += packet.is_corrupt
        if not started:
            continue
        if packet.dts is not None:
            clock = float(packet.dts * packet.time_base)
            if previous is not None and origin is not None and clock < previous - CLOCK_JUMP_SECONDS:
                origin += clock - previous - step
            elif previous is not None:
                step = clock - previous
            previous = clock
        time = None
        if packet.is_discard:
            time = source.start - 1  # Trimmed away by the file's edit list: decoded, but never shown.
        elif packet.pts is not None:
            shown = float(packet.pts * packet.time_base)
            origin = shown if origin is None else origin
            time = source.start + round(shown - origin, 6)
        yield Packet(bytes(packet), time), packet.is_keyframe
    if leading:
        log.warning("%s: starts between keyframes, so its first %d frames cannot be decoded", source.location, leading)
    if damaged:
        log.warning("%s: %d frames are damaged or cut short", source.location, damaged)


def _decode(context: av.CodecContext, packet: av.Packet | None) -> list[av.VideoFrame] | None:
    try:
        return context.decode(packet)  # type: ignore[attr-defined]
    except av.FFmpegError:
        return None


@dataclass(frozen=True)
class Frame:
    number: int
    time: float
    raw: av.VideoFrame
    rotation: int
    source: Source
    opens_chunk: int | None
    """Set where decoding could begin with this frame."""

    @property
    def height(self) -> int:
        return self.raw.width if self.rotation % 180 else self.raw.height

    def picture(self) -> np.ndarray:
        """BGR, upright, with the masks blanked. Nothing else reads a frame's colours."""
        return self._finish(self.raw.to_ndarray(format="bgr24", threads=1))

    def thumbnail(self, width: int) -> np.ndarray:
        """Small and grey, upright, with the masks blanked."""
        height = max(1, width * self.raw.height // self.raw.width)
        return self._finish(
            self.raw.to_ndarray(width=width, height=height, format="gray", interpolation="AREA", threads=1)
        )

    def _finish(self, pixels: np.ndarray) -> np.ndarray:
        if self.rotation:
            pixels = cv2.rotate(pixels, TURNS[self.rotation])
        # A copy, because these may be the very pixels that the decoder still predicts from.
        return blank(pixels.copy(), self.source.masks) if self.source.masks else pixels


class Decoder:
    """Packets of one source to numbered frames with rising times."""

    def __init__(self, source: Source, codec: Codec, frames: int = 0, time: float | None = None) -> None:
        self.source, self.codec, self.frames, self.time = source, codec, frames, time
        self.undecodable = 0
        self._context = None if codec.name == "picture" else _open_context(codec)
        self._sent = 0
        self._in_flight: dict[int, tuple[float | None, int | None]] = {}

    def decode(self, packet: Packet, opens_chunk: int | None = None) -> list[Frame]:
        self._sent += 1
        self._in_flight[self._sent] = (packet.time, opens_chunk)
        self._in_flight.pop(self._sent - 256, None)
        if self._context:
            compressed = av.Packet(packet.data)
            compressed.pts = self._sent  # A serial number, to know each frame again after reordering.
            frames = _decode(self._context, compressed)
        else:
            frames = self._decode_picture(packet.data)
        self.undecodable += frames is None
        return self._number(frames or [])

    def drain(self) -> list[Frame]:
        """The frames still held for reordering. The next packet must be a keyframe."""
        if not self._context:
            return []
        frames = self._number(_decode(self._context, None) or [])
        self._context.flush_buffers()
        return frames

    def _decode_picture(self, data: bytes) -> list[av.VideoFrame] | None:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
        if pixels is None:
            self.frames += 1  # Keeps later frames' numbers and times in step with their files.
            return None
        frame = av.VideoFrame.from_numpy_buffer(pixels, "bgr24")
        frame.pts = self._sent
        return [frame]

    def _number(self, decoded: list[av.VideoFrame]) -> list[Frame]:
        frames = []
        for raw in decoded:
            time, opens_chunk = self._in_flight.pop(raw.pts or 0, (None, None))
            if time is not None and time < self.source.start:
                continue
            if self.source.fps or not self._context:
                time = self.source.start + self.frames / (self.source.fps or USUAL_FPS)
            elif self.time is None:
                time = self.source.start if time is None else time
            elif time is None:
                time = self.time + self.codec.interval
            self.frames += 1
            self.time = time if self.time is None else max(time, self.time + 1e-3)
            frames.append(Frame(self.frames, self.time, raw, self.codec.rotation, self.source, opens_chunk))
        return frames


def _open_context(codec: Codec) -> av.CodecContext:
    context = av.CodecContext.create(codec.name, "r")
    assert isinstance(context, av.VideoCodecContext)
    context.extradata = codec.extradata or None
    context.width, context.height = codec.width, codec.height
    if codec.pixel_format:
        context.pix_fmt = codec.pixel_format
    context.thread_count = 1
    return context


def read_frames(source: Source) -> Iterator[Frame]:
    """A whole recording, numbered and timed as detect saw it."""
    decoder = Decoder(source, probe(Path(source.location)).codec)
    for packet, _ in read_packets(source):
        yield from decoder.decode(packet)
    yield from decoder.drain()
