"""Links stored tracks again from the start, for `crosscam relink` and for the pseudo-labels of `crosscam adapt`."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from crosscam.matcher.association.gallery import GalleryTrack
from crosscam.matcher.association.linker import Linker


def link_afresh(
    linker: Linker, tracks: Sequence[GalleryTrack], vectors: Sequence[np.ndarray | None]
) -> list[GalleryTrack]:
    """Returns copies of the closed tracks with their new identities and reasons, in the same order.

    The linker's gallery must be empty, and it starts from whatever it has learned. Finalised tracks keep their
    identities, and others may join them. New identities are numbered on from the linker's counter.
    """
    linker.evicts = False
    copies = [GalleryTrack(replace(track.record), track.notes) for track in tracks]
    # Serials must follow time, but footage may have arrived in any order, so they are given out again.
    keys = [(track.record.timeline, track.record.start, track.record.id) for track in copies]
    order = sorted(range(len(copies)), key=keys.__getitem__)
    serials = {copies[n].record.serial: serial for serial, n in enumerate(order, 1)}
    for n in order:
        record = copies[n].record
        record.serial = serials[record.serial]
        record.doubles = " ".join(str(serials[each]) for each in record.double_serials if each in serials)
        if copies[n].notes.finalised:
            linker.add(copies[n], vectors[n])
    for n in [n for n in order if not copies[n].notes.finalised]:
        track, record = copies[n], copies[n].record
        track.notes, record.identity = replace(track.notes), None
        record.take_reasons(None)
        linker.advance(track.clock, record.start)
        linker.add(track, vectors[n])
        linker.reconsider(track, news=1 + min(record.weight, 2))
        linker.changes.events.clear()
    linker.finish(live=True)
    return copies
