"""Scores a store against its scene's truth."""

from collections import Counter, defaultdict
from pathlib import Path

import crosscam
from crosscam.client.scoring import Row, read_csv, score
from crosscam.store.site_store import SiteStore

SURE = 0.9


def sources_of(scene: Path) -> list[Path]:
    return sorted(scene.glob("*.mp4")) or [scene / "crops.csv"]


def accuracy(scene: Path, store: Path) -> dict[str, float]:
    truth, output = read_csv(scene / "truth.csv"), store.with_suffix(".csv")
    with crosscam.open_store(store) as opened:
        opened.export("boxes" if "frame" in truth[0] else "tracks", output)
    with SiteStore(store) as opened:
        tracks = sorted(opened.history.all_tracks(), key=lambda track: track.serial)
        announced: dict[str, str] = {}
        all_told = not opened.history.fact("events_trimmed")
        for _, event in opened.history.redis.xrange(opened.history.key("events")):
            if b"track" in event and b"identity" in event:
                announced.setdefault(event[b"track"].decode(), event[b"identity"].decode())
    first = {(track.camera, track.label): announced.get(track.id, "") for track in tracks}
    rows = read_csv(output)
    scores = score(truth, rows)
    if all_told:
        as_announced = [{**row, "identity": first[row["camera"], row["track"]]} for row in rows]
        scores["first_idf1"] = score(truth, as_announced)["idf1"]
    return scores if "frame" in truth[0] else scores | honesty(truth, tracks)


def honesty(truth: list[Row], tracks: list) -> dict[str, float]:
    """A link is right when its track shows the person whom most of the identity's earlier tracks show."""
    people = {(row["camera"], row["track"]): row["person"] for row in truth}
    earlier: dict[int, Counter[str]] = defaultdict(Counter)
    links, sure = 0, []
    for track in tracks:
        person, before = people[track.camera, track.label], earlier[track.identity]
        links += track.probability is not None
        if (track.probability or 0) >= SURE:
            sure.append(before[person] == max(before.values(), default=1))
        before[person] += 1
    return {
        "sure_links": round(100 * len(sure) / max(1, links), 1),
        "sure_right": round(100 * sum(sure) / max(1, len(sure)), 1),
    }
