"""Chooses the demo's output folder, and collects the results of its run."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from crosscam.client import Store
from crosscam.client.scoring import read_csv, score
from crosscam.demo.film import TRUTH_FILE
from crosscam.errors import InputError
from crosscam.results import Sighting

FILM_FOLDER, STORE_FOLDER = "film", "store"
START = "2026-06-01T09:00:00"


@dataclass(frozen=True)
class DemoResult:
    folder: str
    store: str
    detector: str
    embedder: str
    journeys: dict[int, list[Sighting]]
    score: dict[str, float]
    videos: list[str]


def new_folder(wanted: Path) -> Path:
    """Creates and returns `wanted` if it is new or empty, and otherwise NAME-2 or the next free number."""
    numbered = (wanted.parent / f"{wanted.name or 'crosscam-demo'}-{number}" for number in itertools.count(2))
    try:
        choices = itertools.chain([wanted], numbered)
        folder = next(each for each in choices if not each.exists() or (each.is_dir() and not any(each.iterdir())))
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{wanted}: {error.strerror}; --output names another folder") from error
    return folder


def outcome_of(store: Store, folder: Path, detector: str, embedder: str) -> DemoResult:
    """Exports the boxes and the annotated videos, and scores the boxes against the film's truth."""
    (boxes,) = store.export("boxes", folder / "boxes.csv")
    return DemoResult(
        str(folder),
        str(folder / STORE_FOLDER),
        detector,
        embedder,
        {each.identity: store.history(each.identity) for each in store.identities()},
        score(read_csv(folder / FILM_FOLDER / TRUTH_FILE), read_csv(boxes)),
        [str(path) for path in store.export("video", folder / "annotated")],
    )
