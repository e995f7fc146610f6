"""Where detect resumes a camera after a restart, and so which chunks the bus must be able to deliver again."""

from collections import deque
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from crosscam.messages import Checkpoint, GapError, SourceProgress, VideoChunk

Offset = TypeVar("Offset")

MOST_KEYFRAMES = 20_000


class _Keyframe(NamedTuple, Generic[Offset]):
    source: str
    number: int
    last: bool
    continues: bool
    offset: Offset


class ResumeOffsets(Generic[Offset]):
    """The offsets of one camera's keyframes, back to the checkpoint that the matcher has committed with its tracks."""

    def __init__(self) -> None:
        self._keyframes: deque[_Keyframe[Offset]] = deque(maxlen=MOST_KEYFRAMES)
        self._handed_over: Checkpoint | None = None

    def add(self, chunk: VideoChunk, offset: Offset) -> None:
        if chunk.keyframe or chunk.last or not self._keyframes:
            self._keyframes.append(
                _Keyframe(chunk.source.id, chunk.number, chunk.last, bool(chunk.continues_in), offset)
            )

    def resume(self, chunk: VideoChunk, progress: SourceProgress | None) -> VideoChunk | None:
        """Takes a chunk that no tracker follows, and returns the chunk to start one with, or None to skip it."""
        if progress and progress.done:
            self._handed_over = progress.checkpoint
            return None
        known = (progress.checkpoint if progress else None, chunk.resume, self._handed_over)
        checkpoint = next((each for each in known if each and each.source == chunk.source.id), None)
        first = checkpoint.chunk if checkpoint else 0
        if chunk.number == first:
            return replace(chunk, resume=checkpoint)
        if chunk.number > first and chunk.source.kind != "live":
            raise GapError(f"{chunk.source.location}: chunk {first} went missing on the way")
        return chunk if chunk.number > first else None  # A live camera that has missed its checkpoint starts afresh.

    def release(self, progress_of: Callable[[str], SourceProgress | None]) -> None:
        """Lets go of the chunks before the checkpoint that the matcher has committed."""
        progresses = {source: progress_of(source) for source in {each.source for each in self._keyframes}}
        needless = 0
        for index, each in enumerate(self._keyframes):
            progress = progresses[each.source]
            if progress and progress.done:
                # The end of a file leads to the tracker that the next file starts with.
                needless = index + (not (each.last and each.continues))
            elif progress and progress.checkpoint and each.number <= progress.checkpoint.chunk:
                needless = index
        for _ in range(needless):
            self._keyframes.popleft()

    @property
    def oldest(self) -> Offset | None:
        return self._keyframes[0].offset if self._keyframes else None
