"""The gate, which compares a new model with the one in use on held-out tracks, without labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crosscam.engines.engine import compute_pool
from crosscam.runtime.embedder import Embedder
from crosscam.trainer.occlusion import occlude
from crosscam.trainer.site_crops import StoredTrack

CONFIDENT = 0.9
FEWEST_QUERIES = 15
QUERY_TRACKS, GALLERY_TRACKS = 60, 300
SURELY_BETTER, LIKELY_WORSE = 2.5, 1.65
"""The gain and the loss that count, in standard errors. A gain must be nearly certain; a loss need only be likely."""
NEGLIGIBLE, INTOLERABLE = 0.5, 5.0
"""In percentage points. A loss below the first never counts, and one above the second always does."""

QueryScores = dict[str, np.ndarray]
"""For each measure, every query's score from 0 to 1."""


class Verdict(NamedTuple):
    passed: bool
    reason: str
    scores: dict[str, dict[str, float]]


class Gate:
    """Scores embedders on the held-out `tracks`, by the measures that docs/adapting.md lists.

    `timing` holds, for each pair of those tracks, the probability that they are one person, by travel times alone.
    `others` are the training tracks. They are only a gallery, for sites where a person's tracks are too far apart in
    time for two to be held out.
    """

    def __init__(self, tracks: Sequence[StoredTrack], timing: np.ndarray, others: Sequence[StoredTrack] = ()) -> None:
        self._across = _AcrossCameras(tracks, others)
        random, records = np.random.default_rng(0), [track.record for track in tracks]
        samples = [track.samples(track.record.identity) for track in tracks]
        self._firsts, self._lasts = ([own[end].picture() for own in samples] for end in (0, -1))
        people, cameras = np.array([each.identity for each in records]), np.array([each.camera for each in records])
        self._linked, self._elsewhere = people[:, None] == people, elsewhere(cameras)
        self._long = np.array([len(own) > 1 for own in samples])
        strangers = [random.choice(len(row) if row.all() else np.flatnonzero(~row)) for row in self._linked]
        pairs = zip(self._lasts, strangers, strict=True)
        self._covered = [occlude(crop, self._firsts[stranger], random)[0] for crop, stranger in pairs]
        sure = np.array([each.probability is None or each.probability >= CONFIDENT for each in records])
        self._confident = self._linked & self._elsewhere & sure & sure[:, None]
        self._timing = timing * self._elsewhere

    def marks(self, embedder: Embedder) -> QueryScores:
        """Returns the embedder's scores by each measure that has enough queries."""
        firsts, lasts, covered = (
            np.array(list(compute_pool().map(embedder.embed, crops)))
            for crops in (self._firsts, self._lasts, self._covered)
        )
        itself, means = np.eye(len(firsts), dtype=bool), firsts + lasts
        means /= np.linalg.norm(means, axis=1, keepdims=True).clip(1e-9)
        between_tracks = means @ means.T
        marks = {
            "same track": _reciprocal_ranks(lasts @ firsts.T, itself & self._long, ~self._linked),
            "occluded": _reciprocal_ranks(covered @ firsts.T, itself & self._long, ~self._linked),
            "confident links": _reciprocal_ranks(between_tracks, self._confident, ~self._linked & self._elsewhere),
            "linked crops": self._across.marks(embedder),
            "travel times": self._travel_time_scores(between_tracks),
        }
        return {name: values for name, values in marks.items() if len(values) >= FEWEST_QUERIES}

    def _travel_time_scores(self, similarities: np.ndarray) -> np.ndarray:
        """Scores how plausible the timing of each track's most similar one in another camera is, relative to the best.

        No model sees a time, so this favours neither the one that made the links nor the one that was trained on them.
        """
        best = self._timing.max(axis=1)
        nearest = np.where(self._elsewhere, similarities, -np.inf).argmax(axis=1)
        return self._timing[np.arange(len(best)), nearest][best > 0] / best[best > 0]


class _AcrossCameras:
    """The measure "linked crops": each crop of a held-out track is a query among single crops from other cameras.

    Whole tracks are too easy for this: the model in use made their links, so it ranks nearly all of them first.
    """

    def __init__(self, tracks: Sequence[StoredTrack], others: Sequence[StoredTrack]) -> None:
        people = {track.record.identity for track in tracks}
        wanted = sorted(others, key=lambda track: (track.record.identity not in people, -track.record.serial))
        gallery = wanted[:GALLERY_TRACKS]
        known = {(track.record.identity, track.record.camera) for track in gallery}
        queries = [
            track
            for track in tracks
            if any(person == track.record.identity and camera != track.record.camera for person, camera in known)
        ][-QUERY_TRACKS:]
        self._gallery = [track.crops[len(track.crops) // 2].image for track in gallery] if queries else []
        self._queries = [crop.image for track in queries for crop in track.crops]
        self._owners = np.repeat(np.arange(len(queries)), [len(track.crops) for track in queries])
        same, beside = (
            np.array([getattr(each.record, name) for each in queries], object)[self._owners, None]
            == np.array([getattr(each.record, name) for each in gallery], object)
            for name in ("identity", "camera")
        )
        self._right, self._wrong = same & ~beside, ~same & ~beside

    def marks(self, embedder: Embedder) -> np.ndarray:
        """Returns each query track's mean reciprocal rank over its crops."""
        if not self._queries:
            return np.zeros(0)
        queries, gallery = (np.array(embedder.embed_stored(crops)) for crops in (self._queries, self._gallery))
        ranks = _reciprocal_ranks(queries @ gallery.T, self._right, self._wrong)
        return np.bincount(self._owners, ranks) / np.bincount(self._owners)


def elsewhere(cameras: np.ndarray) -> np.ndarray:
    """Returns a mask of the pairs of tracks from different cameras. With only one camera, all pairs count."""
    return cameras[:, None] != cameras if len(set(cameras)) > 1 else ~np.eye(len(cameras), dtype=bool)


def _reciprocal_ranks(similarities: np.ndarray, right: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Returns 1/rank of each row's best `right` column among its `wrong` ones. Ties count against the right one."""
    best = np.where(right, similarities, -np.inf).max(axis=1, keepdims=True)
    return 1 / (1 + (wrong & (similarities >= best)).sum(axis=1)[right.any(axis=1)])


def judge(before: QueryScores, after: QueryScores) -> Verdict:
    """Compares two models' scores. The new one passes if it is better by some measure and worse by none."""
    scores, better, worse = {}, [], []
    for name, old in before.items():
        gains = 100 * (after[name] - old)
        gain, error = gains.mean(), gains.std(ddof=1) / np.sqrt(len(gains))
        scores[name] = {"before": round(100 * float(old.mean()), 1), "after": round(100 * float(after[name].mean()), 1)}
        if -gain > min(INTOLERABLE, max(NEGLIGIBLE, LIKELY_WORSE * error)):
            worse.append(name)
        elif gain > max(NEGLIGIBLE, SURELY_BETTER * error):
            better.append(name)
    if worse:
        return Verdict(False, f"it is worse by: {', '.join(worse)}", scores)
    return Verdict(bool(better), f"it is better by: {', '.join(better)}" if better else "it is no better", scores)
