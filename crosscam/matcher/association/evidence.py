"""Weighs whether groups of tracks are one person, and regroups an identity's tracks by those odds.

All odds are logarithms, unless they are called plain. The functions are compiled. They stay in one file because numba's
cache notices a change only in a function's own file.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from crosscam.matcher.association.appearance import COHORT_SCALE, NEAREST_IN_COHORT, Cohort
from crosscam.matcher.association.calibration import Scales
from crosscam.matcher.association.routes import Timing

WEIGHT, CONTINUITY, FORBIDDEN, DISTRIBUTIONS = range(4)
LAYERS = DISTRIBUTIONS + 4
"""What is known of a pair of tracks, in a form that adds up over groups. The last four are `Scales.distributions`."""

HUBNESS_NEIGHBOURS = 5
USUAL_RELIABILITY = 0.85
LOGISTIC_SCALE = math.sqrt(3) / math.pi
HOPELESS = -5.0
"""With appearance this far against a link, its timing is not worked out."""

LONGEST_GAP_SECONDS = 4.0
POSITION_SD = 0.15
DRIFT_SD = 0.25
"""In heights of the person, and heights a second."""
HEIGHT_SD = 0.15
COASTING_SECONDS = 2.0
NOTABLE_CHANGE = 0.03

GROUP = np.dtype(
    [
        *((name, np.int64) for name in ("head", "key")),
        *((name, np.float64) for name in ("weight", "chain", "agreement")),
        ("near_cosines", np.float32, HUBNESS_NEIGHBOURS + 2),
        ("near_keys", np.int64, HUBNESS_NEIGHBOURS + 2),
        ("finalised", np.bool_),
    ],
    align=True,
)
"""Its first track, its key in the gallery, its sum of reliabilities, its timing's odds, and its nearest in the cohort."""
REASONS = np.dtype(
    [
        *((name, np.float64) for name in ("probability", "similarity", "appearance", "travel_seconds", "travel")),
        ("rival_probability", np.float64),
        *((name, np.int64) for name in ("label", "travel_from", "rival")),
        ("changed", np.bool_),
    ],
    align=True,
)

compiled = numba.njit(cache=True, nogil=True)
arithmetic = numba.njit(cache=True, nogil=True, _nrt=False)
"""For functions that make no array. Counting references to their arguments would take most of their time."""
vectorised = numba.njit(cache=True, nogil=True, _nrt=False, fastmath=True)


class _Problem(NamedTuple):
    """The tracks of one revision in order of time, and the groups that they are in."""

    tracks: np.ndarray
    slots: np.ndarray
    following: np.ndarray
    """For each track, the next of its group, or -1."""
    groups: np.ndarray
    centroids: np.ndarray
    key: int
    """That of the identity under revision."""


# Appearance


@arithmetic
def appearance_odds(
    similarity: float, first_weight: float, second_weight: float, distributions: tuple[float, ...], k: np.ndarray
) -> float:
    """How much the similarity of two groups speaks for one person. A weight is a sum of reliabilities."""
    same, same_spread, strangers, stranger_spread = distributions
    first, second = first_weight / USUAL_RELIABILITY, second_weight / USUAL_RELIABILITY
    # The mean of more tracks lies nearer to the person's true appearance.
    share = min(same, 0.95)
    for weight in (first, second):
        growth = weight ** k[9]
        factor = math.sqrt(growth / (share * growth + 1 - share))
        same, stranger_spread = same * factor, stranger_spread * factor ** k[11]
    noise = (1 / first + 1 / second) / 2
    same_scale = k[8] * LOGISTIC_SCALE * same_spread * math.sqrt(k[0] + (1 - k[0]) * noise)
    stranger_scale = k[2] * LOGISTIC_SCALE * stranger_spread * math.sqrt(k[1] + (1 - k[1]) * noise)
    # Each distribution is flat on its far side, so that a higher similarity never lowers the odds.
    below, above = max(0.0, same - similarity) / same_scale, max(0.0, similarity - strangers) / stranger_scale
    tails = above - below + 2 * math.log((1 + math.exp(-above)) / (1 + math.exp(-below)))
    return k[6] * (tails + math.log(stranger_scale / same_scale)) + k[4]


@vectorised
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = np.float32(0)
    for column in range(len(first)):
        total += first[column] * np.float32(second[column])
    return total


@vectorised
def _add_scaled(total: np.ndarray, vector: np.ndarray, scale: float) -> None:
    for column in range(len(total)):
        total[column] += np.float32(scale) * vector[column]


@arithmetic
def _picture(label: int, problem: _Problem, columns: np.ndarray, embeddings: np.ndarray, cohort: Cohort) -> None:
    """Fills in a group's centroid and its nearest in the cohort, which are among those of its tracks."""
    group, centroid = problem.groups[label], problem.centroids[label]
    centroid[:], group.near_cosines[:], group.near_keys[:] = 0, -1, 0
    place = group.head
    while place >= 0:
        _add_scaled(centroid, embeddings[problem.slots[place]], math.sqrt(problem.tracks[place].reliability))
        place = problem.following[place]
    count, total = 0.0, 0.0
    place = group.head
    while place >= 0:
        count, total = count + problem.tracks[place].reliability, total + math.sqrt(problem.tracks[place].reliability)
        place = problem.following[place]
    group.agreement = _dot(centroid, centroid) / (total * total + 1e-9)
    _add_scaled(centroid, centroid, 1 / math.sqrt(_dot(centroid, centroid) + 1e-12) - 1)
    place = group.head if len(cohort.slots) else -1
    while place >= 0:
        for rank in range(NEAREST_IN_COHORT if problem.tracks[place].reliability else 0):
            person = problem.tracks[place].nearest[rank]
            key, at = columns[cohort.slots[person]].group, len(group.near_keys) - 1
            if key in group.near_keys:
                continue
            cosine = _dot(centroid, cohort.embeddings[person]) / COHORT_SCALE
            if cosine > group.near_cosines[at]:
                while at and cosine > group.near_cosines[at - 1]:
                    group.near_cosines[at], group.near_keys[at] = group.near_cosines[at - 1], group.near_keys[at - 1]
                    at -= 1
                group.near_cosines[at], group.near_keys[at] = cosine, key
        place = problem.following[place]


@arithmetic
def _hubness(group: np.void, first_key: int, second_key: int) -> float:
    """The group's mean cosine to its nearest strangers. The two identities in question are not known to be such."""
    total, count = 0.0, 0
    for rank in range(len(group.near_keys)):
        if count < HUBNESS_NEIGHBOURS and group.near_keys[rank] not in (0, first_key, second_key):
            total, count = total + group.near_cosines[rank], count + 1
    return total / max(count, 1)


@arithmetic
def _similarity(first: int, second: int, key: int, other_key: int, problem: _Problem, cohort: Cohort) -> float:
    """The cosine of two groups' centroids, corrected for hubness: a dark coat counts for less than a red one."""
    one, other = problem.groups[first], problem.groups[second]
    hubness = _hubness(one, key, other_key) + _hubness(other, key, other_key) - 2 * cohort.usual_hubness
    return _dot(problem.centroids[first], problem.centroids[second]) - cohort.weight * hubness


@compiled
def similarities(
    slots: np.ndarray, pairs: np.ndarray, columns: np.ndarray, embeddings: np.ndarray, cohort: Cohort
) -> tuple[np.ndarray, float]:
    """The similarity of each of the (2, n) pairs of places in `slots`, and the mean hubness of all those tracks."""
    problem = _new_problem(slots, len(slots), 0, columns, embeddings)
    hubness, found = 0.0, np.empty(pairs.shape[1])
    for place in range(len(slots)):
        group = problem.groups[place]
        group.head, group.key, problem.following[place] = place, problem.tracks[place].group, -1
        _picture(place, problem, columns, embeddings, cohort)
        hubness += _hubness(group, group.key, group.key) / len(slots)
    for pair in range(len(found)):
        first, second = pairs[0, pair], pairs[1, pair]
        found[pair] = _similarity(first, second, problem.groups[first].key, problem.groups[second].key, problem, cohort)
    return found, hubness


# Motion and timing


@arithmetic
def _gap(other: np.void, track: np.void) -> float:
    """Positive where the track came after the other, and zero where they overlap."""
    return max(track.start - other.end, 0.0) - max(other.start - track.end, 0.0)


@arithmetic
def _continuity_odds(before: np.void, after: np.void, k: np.ndarray) -> float:
    """The plain odds that a track takes up where another left off, in the same view."""
    seconds = abs(after.start - before.end)
    if seconds >= LONGEST_GAP_SECONDS or not (before.exit[2] and after.entry[2]):
        return 0.0
    height = (before.exit[2] + after.entry[2]) / 2
    variance = POSITION_SD**2 + (DRIFT_SD * seconds) ** 2
    coasted, missed = min(after.start - before.end, COASTING_SECONDS), 0.0
    for axis in range(2):
        velocity = (before.exit[3 + axis] + after.entry[3 + axis]) / 2
        missed += ((after.entry[axis] - before.exit[axis] - velocity * coasted) / height) ** 2 / variance
    resized = math.log(after.entry[2] / before.exit[2]) ** 2 / HEIGHT_SD**2 / (1 + seconds)
    return k[5] * POSITION_SD**2 / variance * math.exp(-missed / 2) / (1 + resized / 2)


@arithmetic
def _transition_odds(before: np.void, after: np.void, timing: Timing) -> float:
    """That the person of one track appears next in the other, against its showing someone new."""
    newest, gap = len(timing.routes) - 1, after.start - before.end
    origin, destination = min(before.camera, newest), min(after.camera, newest)
    odds, route = timing.leaving[origin] + timing.arriving[destination], timing.routes[origin, destination]
    if gap < 0:
        return odds + timing.by_gap[route, 0] - math.log(before.end - before.start + 1)
    return odds + timing.by_gap[route, min(np.searchsorted(timing.edges, gap, side="right"), len(timing.edges) - 1)]


@compiled
def timing_odds(first: np.ndarray, second: np.ndarray, tracks: np.ndarray, timing: Timing) -> np.ndarray:
    """For pairs of places in `tracks`, the odds that the later track's person came straight from the earlier one."""
    odds = np.empty(len(first))
    for pair in range(len(first)):
        one, other = tracks[first[pair]], tracks[second[pair]]
        before, after = (one, other) if one.start <= other.start else (other, one)
        odds[pair] = _transition_odds(before, after, timing) if one.timeline == other.timeline else timing.untimed
    return odds


@arithmetic
def _chain_odds(first: int, second: int, problem: _Problem, timing: Timing) -> float:
    """The timing's odds for one person making all the tracks of two groups, each given by its head or as -1."""
    tracks, following = problem.tracks, problem.following
    total, latest, length = 0.0, -1, 0
    while first >= 0 or second >= 0:
        if second < 0 or 0 <= first < second:
            place, first = first, following[first]
        else:
            place, second = second, following[second]
        if latest >= 0 and tracks[latest].timeline == tracks[place].timeline:
            total += _transition_odds(tracks[latest], tracks[place], timing)
            latest = place if tracks[place].end >= tracks[latest].end else latest
        else:
            total += timing.untimed if latest >= 0 else 0
            latest = place
        length += 1
    return total + timing.by_length[min(length, len(timing.by_length) - 1)]


# Both together


@arithmetic
def _add_pair(sums: np.ndarray, before: np.void, after: np.void, scales: Scales, timing: Timing) -> None:
    """Adds the LAYERS of two tracks, which are given in order of time."""
    newest, weight = len(scales.rows) - 1, before.reliability * after.reliability
    origin, destination = min(before.camera, newest), min(after.camera, newest)
    sums[WEIGHT] += weight
    for part in range(4):
        sums[DISTRIBUTIONS + part] += weight * scales.distributions[scales.rows[origin, destination], part]
    if before["view"] != after["view"]:
        too_fast = _gap(before, after) < timing.fastest[timing.routes[origin, destination]]
        sums[FORBIDDEN] += too_fast and before.timeline == after.timeline
    elif after.start <= before.held_until and after.serial not in before.doubles and before.serial not in after.doubles:
        sums[FORBIDDEN] += 1
    else:
        sums[CONTINUITY] += _continuity_odds(before, after, scales.k)


@arithmetic
def _link_odds(
    sums: np.ndarray, first: int, second: int, rival: int, problem: _Problem, cohort: Cohort, scales: Scales, timing: Timing
) -> tuple[float, float, float]:
    """That two groups are one person, from the sums of their pairs' LAYERS. Also appearance's odds, and the similarity."""
    one, other, weight = problem.groups[first], problem.groups[second], sums[WEIGHT]
    if sums[FORBIDDEN] or (one.finalised and other.finalised):
        return -np.inf, 0.0, np.nan
    if not weight:
        # With no crop to go by, only a trajectory that carries on can link: likely timing is no reason to believe.
        return math.log(sums[CONTINUITY] + 1e-300), 0.0, np.nan
    similarity, at = _similarity(first, second, problem.key, problem.groups[rival].key, problem, cohort), DISTRIBUTIONS
    expected = sums[at] / weight, sums[at + 1] / weight, sums[at + 2] / weight, sums[at + 3] / weight
    for group in (one, other):
        if group.weight > 1.1:
            ratio = group.agreement / (expected[0] + (1 - expected[0]) * USUAL_RELIABILITY / group.weight)
            similarity *= min(scales.k[13], ratio) ** (scales.k[12] / 2)
    appearance = appearance_odds(similarity, one.weight, other.weight, expected, scales.k)
    gain = -np.inf
    if appearance > HOPELESS:
        gain = scales.k[3] * (_chain_odds(one.head, other.head, problem, timing) - one.chain - other.chain)
    return appearance + math.log(math.exp(min(gain, scales.k[10])) + sums[CONTINUITY] + 1e-300), appearance, similarity


# Regrouping


@compiled
def _new_problem(slots: np.ndarray, groups: int, key: int, columns: np.ndarray, embeddings: np.ndarray) -> _Problem:
    tracks, centroids = np.empty(len(slots), columns.dtype), np.empty((groups, embeddings.shape[1]), np.float32)
    for place in range(len(slots)):
        tracks[place] = columns[slots[place]]
    return _Problem(tracks, slots, np.empty_like(slots), np.zeros(groups, GROUP), centroids, key)


@arithmetic
def _gather(
    label: int,
    labels: np.ndarray,
    problem: _Problem,
    columns: np.ndarray,
    embeddings: np.ndarray,
    cohort: Cohort,
    timing: Timing,
) -> None:
    """Threads the tracks with this label into a list in order of time, and fills in their group."""
    group = problem.groups[label]
    group.head, group.key, group.weight, group.finalised = -1, problem.key, 0, False
    for place in range(len(labels) - 1, -1, -1):
        if labels[place] == label:
            track = problem.tracks[place]
            problem.following[place], group.head = group.head, place
            group.key = group.key if track.group == problem.key else track.group
            group.weight += track.reliability
            group.finalised |= track.finalised
    if group.head >= 0:
        group.chain = _chain_odds(group.head, -1, problem, timing)
        _picture(label, problem, columns, embeddings, cohort)


@arithmetic
def _is_possible(
    own: np.ndarray, theirs: np.ndarray, total: np.ndarray, columns: np.ndarray, embeddings: np.ndarray, least: float
) -> bool:
    """A quick test that spares most candidates the full comparison: does any one track look like them, or adjoin them?"""
    total[:] = 0
    for slot in theirs:
        other = columns[slot]
        _add_scaled(total, embeddings[slot], math.sqrt(other.reliability))
        for each in own[: len(own) if other.entry[2] else 0]:
            if columns[each]["view"] == other["view"] and abs(_gap(other, columns[each])) < LONGEST_GAP_SECONDS:
                return True
    enough = least * math.sqrt(_dot(total, total))
    for slot in own:  # noqa: SIM110 - numba compiles no generator here
        if _dot(total, embeddings[slot]) > enough:
            return True
    return False


@arithmetic
def _sort_by_time(places: np.ndarray, slots: np.ndarray, columns: np.ndarray) -> None:
    for sorted_up_to in range(1, len(places)):
        place, at = places[sorted_up_to], sorted_up_to
        track = columns[slots[place]]
        while at:
            other = columns[slots[places[at - 1]]]
            if (other.timeline, other.start, other.serial) < (track.timeline, track.start, track.serial):
                break
            places[at] = places[at - 1]
            at -= 1
        places[at] = place


@compiled
def regroup(
    slots: np.ndarray,
    sizes: np.ndarray,
    loose: int,
    columns: np.ndarray,
    embeddings: np.ndarray,
    cohort: Cohort,
    scales: Scales,
    timing: Timing,
) -> np.ndarray:
    """Makes the one change to an identity that gains most: a merge with a candidate, a move to one, or a split.

    `slots` holds the identity's tracks and then each candidate's, and `sizes` says how many each has. The identity's
    last `loose` tracks are each a part, and the others are one. Candidates stay whole.

    Returns REASONS for each of the identity's tracks. Label 0 is the identity, the next are its candidates, and the one
    after those is a new identity.
    """
    count, parts = sizes[0], loose + (sizes[0] > loose)
    given, places, used, first = np.empty_like(slots), np.empty_like(slots), 0, 0
    total = np.empty(embeddings.shape[1], np.float32)
    for group in range(len(sizes)):
        theirs = slots[first : first + sizes[group]]
        if not group or _is_possible(slots[:count], theirs, total, columns, embeddings, scales.least):
            for place in range(first, first + len(theirs)):
                given[place], places[used] = parts + group - 1 if group else max(0, place - count + parts), place
                used += 1
        first += len(theirs)
    _sort_by_time(places[:used], slots, columns)
    labels, ordered, own = np.empty(used, np.int64), np.empty(used, np.int64), np.empty(count, np.int64)
    for place in range(used):
        labels[place], ordered[place] = given[places[place]], slots[places[place]]
        if places[place] < count:
            own[places[place]] = place

    # After the candidates comes a group for tracks that split off, and then two for `_explain`.
    problem = _new_problem(ordered, parts + len(sizes) + 2, columns[slots[0]].group, columns, embeddings)
    for label in range(len(problem.groups)):
        _gather(label, labels, problem, columns, embeddings, cohort, timing)
    branch, destination = _best_move(parts, labels, problem, columns, embeddings, cohort, scales, timing)
    for place in own:
        labels[place] = destination if branch >> labels[place] & 1 else 0
    for label in range(len(problem.groups)):
        if label < parts or label in (destination, len(problem.groups) - 3):
            _gather(label, labels, problem, columns, embeddings, cohort, timing)
    reasons = np.zeros(count, REASONS)
    for row in range(count):
        if row >= count - loose:
            _explain(reasons[row], own[row], labels, problem, columns, embeddings, cohort, scales, timing)
            reasons[row].rival = max(0, reasons[row].rival - parts + 1)
        reasons[row].label = max(0, labels[own[row]] - parts + 1)
    return reasons


@compiled
def _branches(
    sums: np.ndarray,
    labels: np.ndarray,
    problem: _Problem,
    columns: np.ndarray,
    embeddings: np.ndarray,
    cohort: Cohort,
    scales: Scales,
    timing: Timing,
) -> np.ndarray:
    """Joins the parts into a tree, the likeliest link first. Returns each branch's parts as bits, the whole last."""
    parts, groups, sums, labels = len(sums), problem.groups, sums.copy(), labels.copy()
    branches, odds = np.empty(2 * parts - 1, np.int64), np.empty((parts, parts))
    members, joined = np.empty(parts, np.int64), -1
    for part in range(parts):
        branches[part] = members[part] = 1 << part
    for branch in range(parts, len(branches)):
        best, low, high = -np.inf, -1, -1
        for part in range(parts):
            for other in range(part + 1, parts):
                if groups[part].head >= 0 and groups[other].head >= 0:
                    if joined in (-1, part, other):
                        odds[part, other] = _link_odds(sums[part, other], part, other, part, problem, cohort, scales, timing)[0]
                    if low < 0 or odds[part, other] > best:
                        best, low, high = odds[part, other], part, other
        for place in range(len(labels)):
            labels[place] = high if labels[place] == low else labels[place]
        joined, groups[low].head = high, -1
        branches[branch] = members[high] = members[high] | members[low]
        _gather(joined, labels, problem, columns, embeddings, cohort, timing)
        for other in range(parts):
            for layer in range(LAYERS):
                sums[other, joined, layer] = sums[joined, other, layer] = sums[joined, other, layer] + sums[low, other, layer]
    return branches


@compiled
def _best_move(
    parts: int,
    labels: np.ndarray,
    problem: _Problem,
    columns: np.ndarray,
    embeddings: np.ndarray,
    cohort: Cohort,
    scales: Scales,
    timing: Timing,
) -> tuple[int, int]:
    """The branch that gains most by leaving the rest of its identity, and the label that it goes to. 0 if none gains."""
    tracks, groups, rest, leaving = problem.tracks, problem.groups, 0, len(problem.groups) - 3
    sums, between = np.zeros((parts, len(groups), LAYERS)), np.empty((len(groups), LAYERS))
    for place in range(len(labels)):
        for other in range(len(labels) if labels[place] < parts else 0):
            if labels[other] != labels[place]:
                before, after = tracks[min(place, other)], tracks[max(place, other)]
                _add_pair(sums[labels[place], labels[other]], before, after, scales, timing)
    best, move, sides = scales.k[14] * (parts > 1), (0, 0), labels.copy()
    for branch in _branches(sums, labels, problem, columns, embeddings, cohort, scales, timing):
        between[:] = 0
        for part in range(parts):
            for other in range(len(groups) if branch >> part & 1 else 0):
                if other >= parts or not branch >> other & 1:
                    _add_scaled(between[other if other >= parts else rest], sums[part, other], 1.0)
        for place in range(len(labels)):
            if labels[place] < parts:
                sides[place] = leaving if branch >> labels[place] & 1 else rest
        for side in (rest, leaving):
            _gather(side, sides, problem, columns, embeddings, cohort, timing)
        staying = 0.0
        if groups[rest].head >= 0:
            staying = max(-50.0, _link_odds(between[rest], leaving, rest, rest, problem, cohort, scales, timing)[0])
        if -staying > best:
            best, move = -staying, (branch, leaving)
        for other in range(parts, leaving):
            if groups[other].head >= 0:
                gain = _link_odds(between[other], leaving, other, other, problem, cohort, scales, timing)[0]
                if gain - staying > best and groups[rest].head >= 0:
                    # With the same strangers behind both odds, or the branch would move back and forth.
                    gain -= max(-50.0, _link_odds(between[rest], leaving, rest, other, problem, cohort, scales, timing)[0])
                else:
                    gain -= staying
                if gain > best:
                    best, move = gain, (branch, other)
    return move


@compiled
def _explain(
    reasons: np.void,
    place: int,
    labels: np.ndarray,
    problem: _Problem,
    columns: np.ndarray,
    embeddings: np.ndarray,
    cohort: Cohort,
    scales: Scales,
    timing: Timing,
) -> None:
    """Judges a track against its group's earlier tracks, and against every other group. The first has no link.

    Judging it against the later ones too would let two strangers' tracks each vouch for their own kind.
    """
    tracks, track, label, groups = problem.tracks, problem.tracks[place], labels[place], problem.groups
    earlier, alone = len(groups) - 2, len(groups) - 1
    sides, sums, nearest = labels.copy(), np.zeros((len(groups), LAYERS)), -1
    for other in range(len(labels)):
        if labels[other] == label and tracks[other].serial < track.serial:
            sides[other] = earlier
            nearer = nearest < 0 or abs(_gap(tracks[other], track)) <= abs(_gap(tracks[nearest], track))
            nearest = other if nearer and tracks[other].timeline == track.timeline else nearest
        if sides[other] != label:
            _add_pair(sums[sides[other]], tracks[min(place, other)], tracks[max(place, other)], scales, timing)
    sides[place] = alone
    # The two new lists go into a copy, which leaves the group's own intact.
    problem = _Problem(tracks, problem.slots, problem.following.copy(), groups, problem.centroids, problem.key)
    for side in (earlier, alone):
        _gather(side, sides, problem, columns, embeddings, cohort, timing)

    reasons.probability = reasons.travel_seconds = np.nan
    if groups[earlier].head >= 0:
        total = 1.0
        for other in range(alone):
            if other != label and groups[other].head >= 0:
                odds, appearance, similarity = _link_odds(sums[other], alone, other, other, problem, cohort, scales, timing)
                plain = math.exp(min(50.0, odds - scales.k[7]))
                total += plain
                if other == earlier:
                    reasons.probability, reasons.appearance, reasons.similarity = plain, appearance, similarity
                elif plain > reasons.rival_probability:
                    reasons.rival_probability, reasons.rival = plain, other
        reasons.probability, reasons.rival_probability = reasons.probability / total, reasons.rival_probability / total
    if nearest >= 0:
        reasons.travel_from, reasons.travel_seconds = tracks[nearest].camera, _gap(tracks[nearest], track)
        reasons.travel = _transition_odds(tracks[min(nearest, place)], tracks[max(nearest, place)], timing) - timing.untimed
    new_link = _differs(reasons.travel_seconds, track.travel_seconds, 0.1)
    reasons.changed = new_link or _differs(reasons.probability, track.probability, NOTABLE_CHANGE)


@arithmetic
def _differs(new: float, old: float, notable: float) -> bool:
    return math.isnan(new) != math.isnan(old) or abs(new - old) > notable
