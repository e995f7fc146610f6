"""Relinks the period of footage that was stored after later footage, or camera by camera."""

import itertools
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager

from crosscam.matcher.association.ageing import REVISION_SECONDS
from crosscam.store.site_store import SiteStore

log = logging.getLogger(__name__)

LATE_SECONDS = 10.0
ALWAYS_RELINKED_TRACKS = 20_000
RELINKED_FOR_EACH_NEW_TRACK = 10
"""A period with more tracks than both limits is not relinked: that would cost far more than the run did."""


@contextmanager
def relinking_if_late(store: SiteStore) -> Iterator[None]:
    """Surrounds a run. The matcher links in order of arrival, so it links late footage less well than a relink does."""
    serial_before = int(store.history.fact("last_serial") or 0)
    yield
    history, added, spans = store.history, 0, dict[str, tuple[float, float]]()
    new = itertools.takewhile(lambda track: track.serial > serial_before, history.newest_tracks())
    for track in new if serial_before else ():
        if not track.live:
            since, until = spans.get(track.timeline, (math.inf, -math.inf))
            added, spans[track.timeline] = added + 1, (min(since, track.start), max(until, track.end))
    for timeline, (first, last) in spans.items():
        since, until = first - REVISION_SECONDS, last + REVISION_SECONDS
        stored = (track for track in history.tracks_between(first, until) if track.serial <= serial_before)
        if not any(track.timeline == timeline and track.start > first + LATE_SECONDS for track in stored):
            continue
        most = max(ALWAYS_RELINKED_TRACKS, RELINKED_FOR_EACH_NEW_TRACK * added)
        if next(itertools.islice(history.tracks_between(since, until), most, None), None):
            log.warning("This footage lies among much that was stored before. Once all is in, run `crosscam relink`")
            continue
        from crosscam.matcher.relinking import relink  # Most runs start without its libraries.

        log.info("This footage lies among what was stored before, so that period is linked afresh")
        relink(store, since, until, actor="crosscam", via="run")
