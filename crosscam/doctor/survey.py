"""Compares all of a store's files and vectors with its history. It changes nothing."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from crosscam.store.backlog import Backlog
from crosscam.store.files import DamagedError
from crosscam.store.history import pages
from crosscam.store.site_store import SiteStore
from crosscam.store.track_writer import being_written

READERS = 16
TRACKS_AT_ONCE = 100


@dataclass
class FileSurvey:
    tracks: int
    read: int
    """How many of the files were read. Of the others it is known only whether they exist."""
    damaged: dict[str, str]
    """Each track whose file is missing or cannot be decoded, with a line that says so."""
    strays: set[str]
    """The files that the history does not name. While a matcher runs, some of them are only on their way out."""
    all_missing: bool


def survey_files(store: SiteStore, seconds: float = math.inf) -> FileSurvey:
    """Looks for every closed track's file, and reads them for `seconds`, newest first."""

    def fault(track: str) -> str | None:
        try:
            store.files.read(track)
        except DamagedError as error:
            return str(error) if list(store.history.tracks([track])) else None  # It may just have been erased.
        return None

    # In this order, a file that is written meanwhile is never taken for a stray.
    present, writing = store.files.names(), being_written(store.history)
    closed = [track.id for track in store.history.newest_tracks() if not track.open]
    names = store.files.names_of([*closed, *writing])
    absent = {track for track in closed if present.isdisjoint(names[track])}
    deadline, read, damaged = time.monotonic() + seconds, 0, dict[str, str]()
    with ThreadPoolExecutor(READERS, "survey") as pool:
        for page in pages(closed, TRACKS_AT_ONCE):
            in_time = time.monotonic() < deadline or not read
            read += in_time * len(page)
            wanted = [track for track in page if in_time or track in absent]
            damaged |= {track: line for track, line in zip(wanted, pool.map(fault, wanted), strict=True) if line}
    strays = present.difference(*names.values())
    return FileSurvey(len(closed), read, damaged, strays, all_missing=len(absent) == len(closed) > 1)


def survey_vectors(store: SiteStore, model: str) -> tuple[list[str], set[str]]:
    """Returns the closed tracks that have crops but no vector, and the vectors' tracks that the history lacks."""
    present, backlog, lacking = store.vectors.tracks(model), Backlog(store.history), []
    for track in store.history.newest_tracks():
        if track.id not in present and track.weight and not track.open and track.id not in backlog:
            lacking.append(track.id)
        present.discard(track.id)
    still_lacking = store.vectors.missing(model, lacking)  # A running matcher has indexed some meanwhile.
    return [track for track in still_lacking if _has_crops(store, track)], {
        each for each in present if each not in backlog
    }


def _has_crops(store: SiteStore, track: str) -> bool:
    try:
        return any(segment.crops for segment in store.segments(track))
    except DamagedError:
        return False
