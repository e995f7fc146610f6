"""Follows the people in one view from look to look. It ends a track sooner than guess: the matcher rejoins it."""

import itertools

import numpy as np
from msgspec import Struct
from scipy.optimize import linear_sum_assignment

from crosscam.detect.detections import SURE_SCORE, Look
from crosscam.detect.motion import Motion
from crosscam.media import boxes
from crosscam.media.pictures import cut, encode_crop
from crosscam.messages import TRAJECTORY_ROW, Crop, Segment, stable_id

LOST_SECONDS = 1.0
LONGEST_TRACK_SECONDS = 300
CONFIRMING_LOOKS = 2
MAX_COST = 11.0
MAX_UNSURE_COST = 9.0
COLOUR_COST = 70.0
UNSURE_COST = 3.0
DOUBT_MARGIN = 3.0
CLEAR_QUALITY = 0.7
USABLE_QUALITY = 0.12
FIRST_POOR_CROP_SECONDS = 0.5
POOR_CROP_PATIENCE = 2.5
"""A half-hidden crop is taken once a clear one is overdue by this factor."""
FIRST_CROP_GAP = 1.0
LONGEST_CROP_GAP = 30.0
CROP_GAP_GROWTH = 2.5
DOUBT_CROP_GAP = 1.0
DOUBTFUL_GAP_SECONDS = 0.7


class Stamp(Struct, frozen=True, array_like=True):
    """A decoded frame, looked at or not."""

    source: str
    number: int
    time: float
    height: int


class Track(Struct):
    id: str
    start: float
    motion: Motion
    colours: np.ndarray
    sightings: list[tuple[float, np.ndarray]]
    """Times and boxes not yet sent, after the last that was."""
    looks: int = 1
    segments: int = 0
    sent_until: float = -np.inf
    doubts: list[tuple[float, float]] = []
    gaps: list[tuple[float, float]] = []
    in_doubt: bool = False
    cropped_at: float = -np.inf
    poorly_cropped_at: float = -np.inf
    clear_crops: int = 0
    best_quality: float = 0.0
    candidate: tuple[float, float, np.ndarray] | None = None
    """The best crop since the last segment: quality, time and pixels."""
    closed: bool = False


class Tracker(Struct):
    tracks: list[Track] = []
    stamps: list[Stamp] = []
    looked_at: float = -np.inf

    def update(self, stamp: Stamp, look: Look | None) -> None:
        """Takes every frame in order, with a look at some."""
        self.stamps.append(stamp)
        if look is None:
            return
        looked_before, self.looked_at = self.looked_at, stamp.time
        for track in self.tracks:
            track.closed |= stamp.time - track.start > LONGEST_TRACK_SECONDS
        active = [track for track in self.tracks if not track.closed]
        expected = [track.motion.predicted(stamp.time) for track in active]
        costs = np.array([_costs(*each, look) for each in zip(active, expected, strict=True)])
        costs = costs.reshape(len(active), len(look.boxes))
        sure = look.scores >= SURE_SCORE
        pairs = _assign(costs, np.where(sure, MAX_COST, MAX_UNSURE_COST))
        for row, track in enumerate(active):
            if row in pairs:
                if track.motion.time < looked_before:
                    track.gaps.append((track.motion.time, stamp.time))
                    track.in_doubt |= stamp.time - track.motion.time > DOUBTFUL_GAP_SECONDS
                _follow(track, expected[row], look, pairs[row], _margin(costs, pairs, row))
            elif track.looks < CONFIRMING_LOOKS or stamp.time - track.motion.time > LOST_SECONDS:
                track.closed = True
        taken = list(pairs.values())
        for index in np.flatnonzero(sure).tolist():
            if index not in taken and not _is_part_of(look.boxes[index], look.boxes[taken]):
                self.tracks.append(_begin(stamp, look, index))
                taken.append(index)

    def close_all(self) -> None:
        """Ends the view. Whoever was there at the last look stays until its last frame."""
        for track in self.tracks:
            time, box = track.sightings[-1]
            if not track.closed and time == self.looked_at < self.stamps[-1].time:
                track.sightings.append((self.stamps[-1].time, box))
            track.closed = True

    def take_segments(self, source: str) -> list[Segment]:
        """What each track has gained since the last call."""
        confirmed = [track for track in self.tracks if track.looks >= CONFIRMING_LOOKS]
        segments = [segment for track in confirmed for segment in self._segments(track, source)]
        self.tracks = [track for track in self.tracks if not track.closed]
        for track in self.tracks:
            track.candidate = None
        needed_from = min((track.sightings[0][0] for track in self.tracks), default=np.inf)
        self.stamps = [stamp for stamp in self.stamps if stamp.time >= needed_from]
        return segments

    def _segments(self, track: Track, source: str) -> list[Segment]:
        """One segment, or one for each file where the trajectory runs from one into the next."""
        times, seen = (np.array(column) for column in zip(*track.sightings, strict=True))
        end = float(times[-1])
        stamps = [stamp for stamp in self.stamps if times[0] <= stamp.time <= end and stamp.time > track.sent_until]
        by_source = [(key, list(group)) for key, group in itertools.groupby(stamps, lambda stamp: stamp.source)]
        segments = []
        for key, own in by_source or [(source, [])]:
            rows = np.zeros(len(own), TRAJECTORY_ROW)
            rows["frame"], rows["time"] = [stamp.number for stamp in own], [stamp.time for stamp in own]
            rows["box"] = (
                boxes.interpolate(rows["time"], times, seen) * np.array([stamp.height for stamp in own])[:, None]
            )
            last = not own or own[-1] is stamps[-1]
            closed = last and track.closed
            segments.append(
                Segment(
                    track=track.id,
                    number=track.segments,
                    source=key,
                    start=own[0].time if own else end,
                    end=own[-1].time if own else end,
                    held_until=end if closed else self.stamps[-1].time,
                    closed=closed,
                    crops=_take_crop(track) if last else [],
                    trajectory=rows.tobytes(),
                    switch_candidates=track.doubts if last else [],
                    gaps=track.gaps if last else [],
                )
            )
            track.segments += 1
        track.sightings, track.sent_until, track.doubts, track.gaps = track.sightings[-1:], end, [], []
        return segments


def _costs(track: Track, expected: Motion, look: Look) -> np.ndarray:
    colour = np.abs(look.colours - track.colours).mean(axis=1)
    return expected.surprise(look.boxes) + COLOUR_COST * colour + UNSURE_COST * (1 - look.scores / 0.7).clip(0)


def _assign(costs: np.ndarray, limits: np.ndarray) -> dict[int, int]:
    gains = (limits - costs).clip(0)
    pairs = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return {int(row): int(column) for row, column in pairs if gains[row, column] > 0}


def _margin(costs: np.ndarray, pairs: dict[int, int], row: int) -> float:
    """How much worse it would be to give this track's detection to another track, or to a new one."""
    column, costs = pairs[row], costs.clip(None, 2 * MAX_COST)
    swaps = (
        costs[other, column] + (costs[row, pairs[other]] - costs[other, pairs[other]] if other in pairs else 0)
        for other in range(len(costs))
        if other != row
    )
    return float(min([MAX_COST + 1, *swaps]) - costs[row, column])


def _is_part_of(box: np.ndarray, others: np.ndarray) -> bool:
    """Detectors often add a second box around part of someone, or around two people."""
    return bool((boxes.intersections(box[None], others) / boxes.areas(box) > 0.8).any())


def _begin(stamp: Stamp, look: Look, index: int) -> Track:
    box = look.boxes[index]
    track_id = stable_id(stamp.source, stamp.number, index)
    track = Track(track_id, stamp.time, Motion.at_rest(stamp.time, box), look.colours[index], [(stamp.time, box)])
    _consider_crop(track, look, index)
    return track


def _follow(track: Track, expected: Motion, look: Look, index: int, margin: float) -> None:
    visible = 1 - look.hidden[index]
    if margin < DOUBT_MARGIN:
        track.doubts.append(((expected.time + track.motion.time) / 2, DOUBT_MARGIN - margin))
        track.in_doubt = True
    track.motion = expected.corrected(look.boxes[index], max(0.1, min(1, look.scores[index] / 0.7) * visible))
    track.colours = track.colours + 0.3 * visible * (look.colours[index] - track.colours)
    track.sightings.append((expected.time, look.boxes[index]))
    track.looks += 1
    _consider_crop(track, look, index)


def _consider_crop(track: Track, look: Look, index: int) -> None:
    """Embedding costs more than anything else, so crops grow rarer with age unless there is a doubt to settle."""
    now, quality = track.motion.time, float(look.quality[index])
    usual_gap = np.clip(CROP_GAP_GROWTH * (track.cropped_at - track.start), FIRST_CROP_GAP, LONGEST_CROP_GAP)
    gap = DOUBT_CROP_GAP if track.in_doubt else usual_gap
    if quality >= CLEAR_QUALITY:
        wanted = not track.clear_crops or now - track.cropped_at >= gap
    elif not track.clear_crops:
        better = quality >= (track.best_quality + 0.15 if track.best_quality else USABLE_QUALITY)
        wanted = better and now - track.start >= FIRST_POOR_CROP_SECONDS
    else:
        waited = now - max(track.cropped_at, track.poorly_cropped_at)
        wanted = quality >= 2 * USABLE_QUALITY and waited >= POOR_CROP_PATIENCE * gap
    if wanted and (track.candidate is None or quality > track.candidate[0]):
        track.candidate = (quality, now, cut(look.picture, look.boxes[index] * len(look.picture)).copy())


def _take_crop(track: Track) -> list[Crop]:
    if track.candidate is None:
        return []
    quality, time, pixels = track.candidate
    clear = quality >= CLEAR_QUALITY
    track.best_quality = max(track.best_quality, quality)
    if clear:
        track.cropped_at, track.clear_crops = time, track.clear_crops + 1
        track.in_doubt = any(doubted > time for doubted, _ in track.doubts)
    else:
        track.poorly_cropped_at = time  # The next clear view is still wanted as soon as before.
    return [Crop(time, encode_crop(pixels), clear)]
