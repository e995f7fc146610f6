"""Where detect takes a camera up after a restart, and so which chunks Kafka must be able to deliver again."""

from collections import deque
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from crosscam.messages import Checkpoint, SourceProgress, VideoChunk

Place = TypeVar("Place")

MOST_MARKS = 20_000


class _Mark(NamedTuple, Generic[Place]):
    source: str
    number: int
    last: bool
    continues: bool
    place: Place


class Bookmarks(Generic[Place]):
    """One camera's. The matcher commits detect's checkpoints with the tracks, so they are what it goes back to."""

    def __init__(self) -> None:
        self._marks: deque[_Mark[Place]] = deque(maxlen=MOST_MARKS)
        self._handed_over: Checkpoint | None = None

    def add(self, chunk: VideoChunk, place: Place) -> None:
        if chunk.keyframe or chunk.last or not self._marks:
            self._marks.append(_Mark(chunk.source.id, chunk.number, chunk.last, bool(chunk.continues_in), place))

    def take_up(self, chunk: VideoChunk, progress: SourceProgress | None) -> VideoChunk | None:
        """For a chunk that no tracker follows: the chunk to start one with, or None to pass over it."""
        if progress and progress.done:
            self._handed_over = progress.checkpoint
            return None
        known = (progress.checkpoint if progress else None, chunk.resume, self._handed_over)
        checkpoint = next((each for each in known if each and each.source == chunk.source.id), None)
        first = checkpoint.chunk if checkpoint else 0
        if chunk.number == first:
            return replace(chunk, resume=checkpoint)
        # Past a checkpoint that was missed, a live camera starts afresh. A recording waits to be sent again.
        return chunk if chunk.number > first and chunk.source.kind == "live" else None

    def release(self, progress_of: Callable[[str], SourceProgress | None]) -> None:
        """Lets go of the chunks before the checkpoint that the matcher has committed."""
        progresses = {source: progress_of(source) for source in {mark.source for mark in self._marks}}
        needless = 0
        for index, mark in enumerate(self._marks):
            progress = progresses[mark.source]
            if progress and progress.done:
                # The end of a file leads to the tracker that the next file starts with.
                needless = index + (not (mark.last and mark.continues))
            elif progress and progress.checkpoint and mark.number <= progress.checkpoint.chunk:
                needless = index
        for _ in range(needless):
            self._marks.popleft()

    @property
    def oldest(self) -> Place | None:
        return self._marks[0].place if self._marks else None
