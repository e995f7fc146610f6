"""What adapting asks of the matcher: stored tracks linked again, and their timing. It changes nothing."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from crosscam.matcher.assembly import halves_of, weighted_mean
from crosscam.matcher.calibration import Calibration
from crosscam.matcher.learning import Learned
from crosscam.matcher.linker import WINDOW_TRACKS, Counters, Linker
from crosscam.matcher.memory import Track
from crosscam.matcher.routes import Routes, bin_of
from crosscam.messages import Crop
from crosscam.store.history import History
from crosscam.store.records import TrackRecord

REVISE_EVERY = WINDOW_TRACKS // 3
BOLDNESS = 0.085
"""Added to similarities, as a share of the way from strangers to one person."""


class _Bold(Calibration):
    """A history must not merge two people. Training suffers more from one person under several labels."""

    def log_odds(self, similarity: np.ndarray, first_weight: np.ndarray, second_weight: np.ndarray) -> np.ndarray:
        return super().log_odds(similarity + BOLDNESS * (self.same - self.strangers), first_weight, second_weight)


def relink(records: Sequence[TrackRecord], crops: Sequence[list[Crop]]) -> np.ndarray:
    """A number for each track's person, or 0. The tracks are in the order that they were met, with embedded crops."""
    linker = Linker(len(crops[0][0].embedding) // 4, (), Counters(), {})
    linker.learned.calibration = _Bold()
    copies = [replace(each, identity=None, open=False, serial=serial) for serial, each in enumerate(records, 1)]
    for record, own in zip(copies, crops, strict=True):
        vector, record.weight = weighted_mean(own)
        linker.counters.last_serial, linker.clock.now = record.serial, record.start
        linker.note(Track(record, record.serial, record.end, vector=vector, halves=halves_of(own), fresh=True))
        if record.serial % REVISE_EVERY == 0:
            linker.announce()
            linker.revise()
    for _ in range(2):
        linker.revise()
    return np.array([record.identity or 0 for record in copies])


def timing_chances(history: History, records: Sequence[TrackRecord]) -> np.ndarray:
    """For each pair of tracks, the chance that they are one person by the learned travel times alone."""
    state = history.matcher_state(history.fact("model") or "", "learned")
    learned = Learned.restored(state)
    numbers: dict[str, int] = {}
    cameras = np.array([numbers.setdefault(each.camera, len(numbers)) for each in records])
    starts, ends, timelines = map(
        np.array, zip(*((each.start, each.end, each.timeline) for each in records), strict=True)
    )
    gaps = np.maximum(starts - ends[:, None], 0) - np.maximum(starts[:, None] - ends, 0)
    chances = Routes(learned.routes, (), numbers, learned.people).chance(cameras, cameras, bin_of(gaps))
    return np.where(timelines[:, None] == timelines, chances, 0)
