"""Keeps each timeline's clock, and decides by it which tracks are finalised and evicted."""

import numpy as np
from msgspec import Struct

from crosscam.matcher.association import appearance
from crosscam.matcher.association.gallery import LIVE_CLOCK, Gallery, code_of

REVISION_SECONDS = 3600.0
"""A track can change its identity until this long after its end. An identity is evicted with its last such track."""
KEPT_TRACKS = 16
"""The number of finalised tracks that stand for an identity in the gallery."""


class Clock(Struct):
    """Event time on one timeline, or on the live cameras."""

    now: float
    earliest: float
    latest: float
    """`earliest` to `latest` is the span that its batches have covered since tracks were last finalised."""
    revised_at: float = -np.inf
    idle: float = 0.0
    """The seconds of other recordings that have been linked since it last moved."""


class Clocks(Struct):
    """All clocks. A track ages by its own alone, so a replay neither finalises nor evicts what live cameras saw."""

    by_name: dict[str, Clock] = {}
    current: str = ""

    @property
    def clock(self) -> Clock:
        return self.by_name.get(self.current) or Clock(0.0, 0.0, 0.0)

    def advance(self, name: str, time: float) -> None:
        self.current = name
        if not (clock := self.by_name.get(name)):
            clock = self.by_name[name] = Clock(time, time, time)
        clock.now = time
        clock.earliest, clock.latest = min(clock.earliest, time), max(clock.latest, time)

    def take_overdue(self, gallery: Gallery) -> np.ndarray:
        """Returns the slots of the closed tracks that are too old to revise, and starts a new span on every clock."""
        spans = {name: clock.latest - clock.earliest for name, clock in self.by_name.items() if name != LIVE_CLOCK}
        for name, span in spans.items():
            # The clock of a finished recording stands still, so other recordings have to age its tracks.
            clock = self.by_name[name]
            clock.idle = 0 if span or name == self.current else clock.idle + max(spans.values())
            if clock.idle > REVISION_SECONDS:
                del self.by_name[name]
        slots = gallery.slots()
        slots = slots[~gallery.columns["finalised"][slots]]
        names, starts, ends = (gallery.columns[each][slots] for each in ("clock", "start", "end"))
        recent = np.zeros(len(slots), bool)
        for name, clock in self.by_name.items():
            near = (ends > clock.earliest - REVISION_SECONDS) & (starts < clock.latest + REVISION_SECONDS)
            recent |= near & (names == code_of(name))
            clock.earliest = clock.latest = clock.now
        return np.array([slot for slot in slots[~recent].tolist() if not gallery.tracks[slot].record.open], np.int64)


def evictable(gallery: Gallery) -> np.ndarray:
    """The slots of the finalised tracks that can be left to the long-term gallery.

    The latest people stay however old they are, since hubness and the calibration are measured on them.
    """
    slots = gallery.slots()[::-1]
    if not gallery.columns["finalised"].any():
        return slots[:0]
    tracks = gallery.columns[slots]
    finalised = tracks["finalised"]
    _, newest, group = np.unique(tracks["group"], return_index=True, return_inverse=True)
    identified = tracks["group"][newest] > 0
    wanted = np.bincount(group, ~finalised) > 0
    wanted[np.flatnonzero(identified)[np.argsort(newest[identified])][: appearance.COHORT_PEOPLE]] = True
    order = np.lexsort((~finalised, group))
    rank = np.empty(len(slots), np.int64)
    rank[order] = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    # A track stays while it overlaps a revisable one in its view, since that proves them to be different people.
    _, view = np.unique(tracks["view"], return_inverse=True)
    revisable_from = np.full(len(slots), np.inf)
    np.minimum.at(revisable_from, view[~finalised], tracks["start"][~finalised])
    leaving = slots[finalised & (tracks["end"] < revisable_from[view]) & ~(wanted[group] & (rank < KEPT_TRACKS))]
    leaving = leaving[~np.isin(gallery.columns["serial"][leaving], gallery.appearance.cohort)]
    return np.array([slot for slot in leaving.tolist() if not gallery.tracks[slot].record.open], np.int64)
