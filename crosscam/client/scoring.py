"""Scores an export against a scene's truth, with all cameras as one sequence. docs/benchmarks.md defines the terms."""

import csv
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from crosscam.media.boxes import overlaps

Row = dict[str, str]
MATCH_IOU = 0.5


def read_csv(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def _who(row: Row) -> Hashable:
    """Returns who a row was taken for. An unidentified track counts as a person of its own."""
    return row["identity"] or (row["camera"], row["track"])


def _corners(rows: list[Row]) -> np.ndarray:
    boxes = np.array([[float(row[name]) for name in "xywh"] for row in rows]).reshape(-1, 4)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def _best_total(agreements: Counter[tuple[Hashable, Hashable]]) -> int:
    """Returns the most agreements that a one-to-one pairing of people and identities can keep."""
    people, identities = ({key: n for n, key in enumerate({pair[side] for pair in agreements})} for side in (0, 1))
    if not agreements:
        return 0
    # Each person also has a column of their own, to go unpaired. Every edge counts one more, so that none is zero.
    rows = [*(people[person] for person, _ in agreements), *people.values()]
    columns = [*(identities[each] for _, each in agreements), *range(len(identities), len(identities) + len(people))]
    table = csr_array((1.0 + np.append(list(agreements.values()), np.zeros(len(people))), (rows, columns)))
    return int(table[min_weight_full_bipartite_matching(table, maximize=True)].sum()) - len(people)


def _pairs_across_cameras(sightings: Iterable[tuple[str, Hashable]]) -> int:
    by_camera = Counter(sightings)
    totals: Counter[Hashable] = Counter()
    for (_, key), count in by_camera.items():
        totals[key] += count
    return (sum(n * n for n in totals.values()) - sum(n * n for n in by_camera.values())) // 2


def _match_boxes(truth: list[Row], result: list[Row]) -> tuple[Counter, list[tuple[str, str, Hashable]], int]:
    frames: dict[tuple[str, int], tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((truth, result)):
        for row in rows:
            frames[row["camera"], int(row["frame"])][side].append(row)
    agreements: Counter = Counter()
    sightings, counted = [], 0
    for (camera, _), (wanted, found) in frames.items():
        overlap = overlaps(_corners(wanted), _corners(found))
        overlap[overlap < MATCH_IOU] = 0
        ignored = np.array([row["ignore"] == "1" for row in wanted], bool)
        counted += len(wanted) - ignored.sum() + len(found)
        for true, given in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
            if overlap[true, given] and ignored[true]:
                overlap[:, given], counted = 0, counted - 1
            elif overlap[true, given]:
                sightings.append((camera, wanted[true]["person"], _who(found[given])))
        overlap[ignored] = 0
        agreements.update((wanted[true]["person"], _who(found[given])) for true, given in np.argwhere(overlap))
    return agreements, sightings, int(counted)


def score(truth: list[Row], result: list[Row]) -> dict[str, float]:
    """Returns IDF1, link precision and the unidentified share as percentages, and counts people and identities."""
    if "frame" in truth[0]:
        agreements, sightings, counted = _match_boxes(truth, result)
    else:
        given = {(row["camera"], row["track"]): _who(row) for row in result}
        sightings = [(row["camera"], row["person"], given[row["camera"], row["track"]]) for row in truth]
        agreements, counted = Counter(each[1:] for each in sightings), 2 * len(truth)
    claimed = _pairs_across_cameras((camera, identity) for camera, _, identity in sightings)
    right = _pairs_across_cameras((camera, (person, identity)) for camera, person, identity in sightings)
    return {
        "idf1": round(200 * _best_total(agreements) / counted, 1),
        **({"link_precision": round(100 * right / claimed, 1)} if claimed else {}),
        "people": len({row["person"] for row in truth if row.get("ignore") != "1"}),
        "identities": len({row["identity"] for row in result} - {""}),
        "unidentified": round(100 * sum(not row["identity"] for row in result) / max(1, len(result)), 1),
    }
