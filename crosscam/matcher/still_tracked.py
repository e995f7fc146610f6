"""Drops the later segments of tracks that were erased while detect was still following them."""

from msgspec.structs import replace

from crosscam.matcher.association.gallery import GalleryTrack
from crosscam.matcher.association.linker import Linker
from crosscam.messages import TrackBatch, stable_id
from crosscam.store.history import History

ABSENT_SECONDS = 60.0
"""A track that its view has not reported for this long has ended, even for a detect that restarts from a checkpoint."""
ANY_VIEW = ""
"""Earlier releases did not record the view."""


def _digest(origin: str) -> str:
    return stable_id("forgotten", origin)


class StillTracked:
    """Recognises those tracks by a digest of their id, and keeps each digest until its track has ended."""

    def __init__(self, linker: Linker, history: History) -> None:
        self._linker = linker
        self._views: dict[str, dict[str, float | None]] = {}
        """For each view, its digests, and when each track was last reported or first missed."""
        for digest, view in history.forgotten().items():
            self._views.setdefault(view, {})[digest] = None

    def add(self, track: GalleryTrack) -> None:
        self._keep(_digest(track.notes.origin), track.record.view)

    def removed_from(self, batch: TrackBatch) -> TrackBatch:
        """Returns the batch without those tracks, and then without its checkpoint, which holds their boxes."""
        view, kind = batch.source.view, batch.source.kind
        if view not in self._views and ANY_VIEW not in self._views:
            return batch
        segments = [(_digest(segment.track), segment) for segment in batch.segments]
        reported = dict(segments)
        for digest in reported.keys() & self._views.get(ANY_VIEW, ()):
            self._remove(digest, ANY_VIEW)
            self._keep(digest, view)
        own = self._views.get(view, {})
        kept = [segment for digest, segment in segments if digest not in own]
        for digest, time in list(own.items()):
            if digest in reported or time is None:
                time = own[digest] = batch.time
            # A live detect that restarts samples other frames, so it may carry on a track that had been closed.
            closed = kind != "live" and digest in reported and reported[digest].closed
            if closed or (kind != "crops" and batch.time - time > ABSENT_SECONDS):
                self._remove(digest, view)
        return batch if len(kept) == len(segments) else replace(batch, segments=kept, checkpoint=None)

    def _keep(self, digest: str, view: str) -> None:
        self._views.setdefault(view, {})[digest] = None
        self._linker.changes.erasure.still_tracked[digest] = view

    def _remove(self, digest: str, view: str) -> None:
        del self._views[view][digest]
        if not self._views[view]:
            del self._views[view]
        self._linker.changes.erasure.still_tracked[digest] = None
