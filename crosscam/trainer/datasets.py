"""Reads re-identification data sets in their usual layouts."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crosscam.errors import InputError
from crosscam.media.pictures import PICTURE_SUFFIXES, decode_picture, read_picture

log = logging.getLogger(__name__)

JUNK = "-1"
"""Market-1501's label for crops that scoring ignores. Its distractors count as one person who is never queried."""
_NAMES = (
    re.compile(r"(?P<person>-?\d+)_c(?P<camera>\d+)", re.IGNORECASE),
    re.compile(r"(?P<person>\d+)_\d+_(?P<camera>\d+)_\d{4}(morning|noon|afternoon)"),
)
_SPLIT_FOLDERS = (("bounding_box_train", "query", "bounding_box_test"), ("train", "query", "gallery"))


class Sample(NamedTuple):
    """One labelled crop."""

    path: Path
    person: str
    camera: str
    """If the layout names no cameras, each picture counts as its own camera."""
    content: bytes = b""
    """The encoded picture, for a store's crop, which is never written to a file."""

    def picture(self) -> np.ndarray:
        return decode_picture(self.content, str(self.path)) if self.content else read_picture(self.path)

    def read(self) -> np.ndarray | None:
        """Returns the crop, or warns and returns None if it cannot be read."""
        try:
            return self.picture()
        except InputError as error:
            log.warning("Skipped %s", error)
            return None


@dataclass(frozen=True)
class Dataset:
    folder: Path
    layout: str
    train: Sequence[Sample]
    query: Sequence[Sample]
    gallery: Sequence[Sample]


def read_dataset(folder: Path, query: Path | None = None) -> Dataset:
    """Reads the data set in `folder`, or in its only subfolder that holds one. `query` is a folder of other queries."""
    dataset = _known_layout(folder)
    if dataset is None:
        inner = [found for each in _entries(folder) if each.is_dir() and (found := _known_layout(each))]
        if len(inner) > 1:
            raise InputError(f"{folder} holds several data sets; name one, such as {inner[0].folder}")
        dataset = inner[0] if inner else _unsplit(folder)
    return replace(dataset, query=read_folder(query)) if query else dataset


def read_folder(folder: Path) -> list[Sample]:
    """Lists a folder of pictures that are named as in Market-1501 and Duke, or that has a subfolder for each person."""
    entries = _entries(folder)
    paths = [(path, each.name) for each in entries if each.is_dir() for path in _pictures(_entries(each))]
    samples = _samples(paths or [(path, None) for path in _pictures(entries)])
    if not samples:
        raise InputError(f"{folder} holds neither pictures named like 0001_c1_x.jpg nor a folder for each person")
    return samples


def first_per_camera(samples: Sequence[Sample]) -> list[Sample]:
    """Returns each person's first picture from each camera. These are the queries of a data set that has none."""
    return list({(each.person, each.camera): each for each in reversed(samples)}.values())[::-1]


def _known_layout(folder: Path) -> Dataset | None:
    names = {each.name for each in _entries(folder)}
    if {"list_train.txt", "list_query.txt"} & names:
        return _msmt17(folder)
    if {"occluded_body_images", "whole_body_images"} <= names:
        query, gallery = (
            [each._replace(camera=kind) for each in read_folder(folder / f"{kind}_body_images")]
            for kind in ("occluded", "whole")
        )
        return Dataset(folder, "Occluded-REID", [], query, gallery)
    for splits in _SPLIT_FOLDERS:
        if {splits[0], splits[2]} & names:
            parts = (read_folder(folder / split) if split in names else [] for split in splits)
            return Dataset(folder, "Market-1501 or Duke", *parts)
    return None


def _unsplit(folder: Path) -> Dataset:
    samples = read_folder(folder)
    return Dataset(folder, "unsplit", samples, first_per_camera(samples), samples)


def _msmt17(folder: Path) -> Dataset:
    def listed(name: str, part: str) -> list[Sample]:
        listing = folder / f"list_{name}.txt"
        if not listing.exists():
            return []
        pictures = folder / part if (folder / part).is_dir() else folder / f"mask_{part}_v2"
        try:
            rows = [line.rsplit(maxsplit=1) for line in listing.read_text("utf-8-sig").splitlines() if line.strip()]
            return _samples([(pictures / path.strip(), person) for path, person in rows])
        except (OSError, ValueError) as error:
            raise InputError(f"{listing}: expected UTF-8 lines of `PATH PERSON`") from error

    train = listed("train", "train") + listed("val", "train")
    return Dataset(folder, "MSMT17", train, listed("query", "test"), listed("gallery", "test"))


def _samples(paths: Sequence[tuple[Path, str | None]]) -> list[Sample]:
    """Makes samples from pairs of a path and its person. Where the person is None, it is read from the file's name."""
    samples, nameless = [], []
    for path, person in paths:
        match = next(filter(None, (pattern.match(path.name) for pattern in _NAMES)), None)
        if person := person or (match["person"] if match else None):
            samples.append(Sample(path, _plain(person), _plain(match["camera"]) if match else str(path.resolve())))
        else:
            nameless.append(path)
    if nameless and samples:
        log.warning("Skipped %d pictures whose names give no person and camera, such as %s", len(nameless), nameless[0])
    return [each for each in samples if each.person != JUNK]


def _plain(name: str) -> str:
    return (name.lstrip("0") or "0") if name.isdecimal() else name


def _pictures(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in PICTURE_SUFFIXES]


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
