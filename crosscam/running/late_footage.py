"""Relinks the period of footage that was stored after later footage, or camera by camera."""

import itertools
import logging
import math

from crosscam.ingest.plan import Job
from crosscam.matcher.association.ageing import REVISION_SECONDS
from crosscam.store.history import History
from crosscam.store.site_store import SiteStore

log = logging.getLogger(__name__)

ALWAYS_RELINKED_TRACKS = 20_000
RELINKED_FOR_EACH_NEW_TRACK = 10
"""Beyond both, relinking would cost far more than the run did, and is left to the user."""


class LateFootage:
    """Made before a run, from its jobs. The matcher links in order of arrival, so it links late footage less well."""

    def __init__(self, history: History, jobs: list[Job]) -> None:
        self._tracks_before, self._since, self._until = history.count_tracks(), math.inf, -math.inf
        new = [job for job in jobs if not history.progress(job.source.id)] if self._tracks_before else []
        for timeline in {job.source.timeline for job in new}:
            own = [job for job in new if job.source.timeline == timeline]
            since = min(job.source.start for job in own)
            until = max(job.source.start + job.recording.seconds for job in own) + REVISION_SECONDS
            stored = history.tracks_between(since, until)
            if any(track.timeline == timeline and track.start > since for track in stored):
                self._since, self._until = min(self._since, since - REVISION_SECONDS), max(self._until, until)

    def relink(self, store: SiteStore) -> None:
        """Call it after the run, when its matcher has let go of the store."""
        history = store.history
        if self._since > self._until or not (added := history.count_tracks() - self._tracks_before) > 0:
            return
        most = max(ALWAYS_RELINKED_TRACKS, RELINKED_FOR_EACH_NEW_TRACK * added)
        tracks = history.tracks_between(self._since, self._until)
        if next(itertools.islice(tracks, most, None), None):
            log.warning("This footage lies among much that was stored before. Once all is in, run `crosscam relink`")
        else:
            from crosscam.matcher.relinking import relink  # Most runs start without its libraries.

            log.info("This footage lies among what was stored before, so that period is linked afresh")
            relink(store, self._since, self._until, "crosscam", "run")
