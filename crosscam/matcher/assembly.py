"""Builds tracks from their segments, and cuts one where it has jumped to another person."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from crosscam.matcher.calibration import reliability
from crosscam.matcher.continuity import VELOCITY_SECONDS, trail_end
from crosscam.matcher.linker import Linker
from crosscam.matcher.memory import Track
from crosscam.messages import BATCH_SECONDS, TRAIL_ROW, Crop, Segment, Source, TrackBatch, stable_id
from crosscam.store.records import TrackRecord

POOR_CROP_WEIGHT = 0.4
CUT_AT_DOUBT = 1.5
CUT_WITHOUT_DOUBT = -7.0
"""Log-odds of being the same person, below which a new crop cuts its track."""
END_SEGMENTS = 4


def weighted_mean(crops: list[Crop]) -> tuple[np.ndarray, float]:
    weights = np.array([1 if crop.clear else POOR_CROP_WEIGHT for crop in crops], np.float32)
    vectors = np.array([np.frombuffer(crop.embedding, np.float32) for crop in crops])
    return weights @ vectors / weights.sum(), round(float(weights.sum()), 2)


def halves_of(crops: list[Crop]) -> np.ndarray | None:
    clear = [crop for crop in crops if crop.clear]
    middle = len(clear) // 2
    return np.array([weighted_mean(half)[0] for half in (clear[:middle], clear[middle:])]) if middle else None


@dataclass
class OpenTrack:
    track: Track
    segments: list[Segment]

    @property
    def crops(self) -> list[Crop]:
        return [crop for segment in self.segments for crop in segment.crops]

    def box_at(self, time: float) -> tuple[float, float, float, float] | None:
        """None while the person is hidden."""
        rows = np.frombuffer(b"".join(each.trail for each in self.segments[-END_SEGMENTS:]), TRAIL_ROW)
        gaps = np.abs(rows["time"] - time)
        return tuple(rows["box"][gaps.argmin()].tolist()) if len(rows) and gaps.min() <= BATCH_SECONDS else None


class Assembler:
    def __init__(self, linker: Linker) -> None:
        self._linker = linker
        self._open: dict[str, dict[str, OpenTrack]] = defaultdict(dict)

    def restore(self, track: Track, segments: list[Segment]) -> None:
        self._open[track.record.view][track.origin] = OpenTrack(track, segments)

    def apply(self, batch: TrackBatch) -> None:
        view = self._open[batch.source.view]
        if batch.source.kind != "crops":
            # A tracker that restarted without its state will never close these.
            for origin in sorted(view.keys() - {segment.track for segment in batch.segments}):
                self.close(view[origin].track)
        for segment in batch.segments:
            self._extend(view.get(segment.track) or self._begin(batch.source, segment), segment, batch.source)
        if not view:
            del self._open[batch.source.view]

    def in_view(self, view: str) -> list[OpenTrack]:
        return list(self._open.get(view, {}).values())

    def discard(self, track: Track) -> None:
        """Lets go of an open track without storing it."""
        del self._open[track.record.view][track.origin]

    def close(self, track: Track) -> None:
        record, changes = track.record, self._linker.changes
        # Vectors are kept for each model in Milvus. The files hold what any model can make them from,
        # and the embeddings that the user supplied, which no model here can make again.
        changes.closed_segments[record.id] = [
            replace(
                segment,
                track=record.id,
                crops=[crop if crop.supplied_by else replace(crop, embedding=b"") for crop in segment.crops],
            )
            for segment in self._open[record.view].pop(track.origin).segments
        ]
        track.origin = ""  # After a cut it is the id of someone else's track, which may have to be erased.
        changes.open_segments.pop(record.id, None)
        changes.tracks[record.id] = record
        if track.vector is not None:
            changes.vectors[record.id] = track.vector.tobytes()
        record.open, track.held_until, track.touched = False, record.end, self._linker.counters.last_serial
        track.fresh = record.weight > 0 and not record.identity
        self._linker.clock.news += 1
        self._linker.note(track)

    def _begin(self, source: Source, segment: Segment, *, after_cut: bool = False) -> OpenTrack:
        counters = self._linker.counters
        counters.last_serial += 1
        whole = segment.number == 0 and not after_cut
        record = TrackRecord(
            id=segment.track if whole else stable_id(segment.track, segment.start),
            camera=source.camera,
            start=segment.start,
            end=segment.end,
            timeline=source.timeline,
            view=source.view,
            source=segment.source,
            serial=counters.last_serial,
            name=segment.name,
            open=True,
        )
        opened = OpenTrack(Track(record, counters.last_serial, segment.held_until, segment.track), [])
        self._open[source.view][segment.track] = opened
        return opened

    def _extend(self, opened: OpenTrack, segment: Segment, source: Source) -> None:
        added = [segment] if segment.trail or segment.crops else []
        if (cut_at := self._cut_time(opened, segment)) is not None:
            kept, added = _divide([*opened.segments, *added], cut_at)
            opened.segments = kept
            self._summarise(opened, new_crops=True)
            self.close(opened.track)
            opened = self._begin(source, added[0], after_cut=True)
        track = opened.track
        track.held_until = segment.held_until
        if added:
            opened.segments += added
            self._linker.changes.open_segments[track.record.id] += added
            self._summarise(opened, new_crops=any(each.crops for each in added))
        else:
            self._linker.note(track)
        if segment.closed:
            self.close(track)

    def _summarise(self, opened: OpenTrack, *, new_crops: bool) -> None:
        track, record, linker = opened.track, opened.track.record, self._linker
        record.end = opened.segments[-1].end
        if opened.segments[0].trail:
            if track.entry is None or opened.segments[-1].start - record.start <= VELOCITY_SECONDS:
                track.entry = trail_end(
                    np.concatenate([each.rows() for each in opened.segments[:END_SEGMENTS]]), first=True
                )
            track.exit = trail_end(
                np.concatenate([each.rows() for each in opened.segments[-END_SEGMENTS:]]), first=False
            )
        if new_crops:
            crops = opened.crops
            track.vector, record.weight = weighted_mean(crops)
            track.halves = halves_of(crops)
            linker.clock.news += 1
            linker.changes.vectors[record.id] = track.vector.tobytes()
        track.fresh = record.weight > 0 and not record.identity
        linker.changes.tracks[record.id] = record
        linker.note(track, new_look=new_crops)

    def _cut_time(self, opened: OpenTrack, segment: Segment) -> float | None:
        """When the track changed person, if the segment's crop says that it did."""
        track, new = opened.track, [crop for crop in segment.crops if crop.clear]
        if not new or track.vector is None or segment.name is not None or track.settled:
            return None
        since, until = opened.crops[-1].time, new[0].time
        doubts = [doubt for each in (*opened.segments, segment) for doubt in each.doubts if since < doubt[0] < until]
        memory = self._linker.memory
        vector, weight = weighted_mean(new)
        look = memory.appearance.looks(vector - memory.appearance.bias(track.record.camera))
        weights = reliability(np.array([track.record.weight, weight]))
        similarity = look @ memory.looks[memory.slot(track)] / np.sqrt(weights.prod())
        if self._linker.learned.calibration.log_odds(similarity, *weights) >= (
            CUT_AT_DOUBT if doubts else CUT_WITHOUT_DOUBT
        ):
            return None
        return max(doubts, key=lambda doubt: doubt[1])[0] if doubts else (since + until) / 2


def _divide(segments: list[Segment], time: float) -> tuple[list[Segment], list[Segment]]:
    """What lies before the time, and what from then on."""
    return _within(segments, -np.inf, time), _within(segments, time, np.inf)


def _within(segments: list[Segment], since: float, until: float) -> list[Segment]:
    parts = []
    for segment in segments:
        rows = segment.rows()
        if len(rows := rows[(since <= rows["time"]) & (rows["time"] < until)]):
            parts.append(
                replace(
                    segment,
                    start=float(rows["time"][0]),
                    end=float(rows["time"][-1]),
                    trail=rows.tobytes(),
                    crops=[crop for crop in segment.crops if since <= crop.time < until],
                    doubts=[doubt for doubt in segment.doubts if since < doubt[0] < until],
                )
            )
    return parts
