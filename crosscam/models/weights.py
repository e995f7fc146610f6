"""Finds a model's files or downloads them, checks their digests, and caches the graphs built from them."""

import contextlib
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import platformdirs
from filelock import FileLock

from crosscam.errors import ModelError
from crosscam.extras import require
from crosscam.models.catalogue import ModelCard, WeightsFile, sha256_of
from crosscam.models.downloads import download
from crosscam.models.facts import NETWORK_FILE

log = logging.getLogger(__name__)

EXPORT_VERSION = 1
"""Raise it when `export.py` would write another graph from the same weights."""


def cache_folder(name: str) -> Path:
    return platformdirs.user_cache_path("crosscam") / name


def find(card: ModelCard) -> Path | None:
    """The model's main file, in the first folder that holds all of its files."""
    if card.path:
        return card.path / NETWORK_FILE if card.format == "trained" else card.path
    named = os.environ.get("CROSSCAM_MODELS")
    for folder in (*([Path(named).expanduser()] if named else []), cache_folder("models")):
        if all((folder / card.folder / file.name).is_file() for file in card.files):
            return folder / card.folder / card.files[0].name
    return None


def fetch(card: ModelCard) -> Path:
    """The model's main file, with every digest checked. What the cache lacks, or holds damaged, is downloaded."""
    found, cache = find(card), cache_folder("models") / card.folder
    if found:
        if not (faults := faulty_files(card, found.parent)):
            return found
        if card.path or found.parent != cache or not faults[0].downloadable:  # A user's own file is never replaced.
            path = found.parent / faults[0].name
            fault = "damaged or another file (wrong sha256)" if path.is_file() else "missing"
            raise ModelError(f"{path} is {fault}; get it again from {faults[0].address}")
    with locked(cache_folder("models")):
        for file in faulty_files(card, cache):
            download(card, file, cache)
    return cache / card.files[0].name


def faulty_files(card: ModelCard, folder: Path) -> list[WeightsFile]:
    """Those that are missing from the folder, or damaged."""
    paths = ((file, folder / file.name) for file in card.files)
    return [file for file, path in paths if not path.is_file() or sha256_of(path) != file.sha256]


@contextlib.contextmanager
def locked(place: Path) -> Iterator[None]:
    """Only one process at a time writes to a place in the cache."""
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{place}.lock"):
            yield
    except OSError as error:
        raise ModelError(f"{place} cannot be written ({error.strerror}); XDG_CACHE_HOME moves the cache") from error


def graph_path(card: ModelCard) -> Path:
    """Where the graph exported from a torch model is cached."""
    name = f"{card.name}-{card.files[0].sha256[:12]}-{card.format}-v{EXPORT_VERSION}"
    return cache_folder("engines") / name / "graph.xml"


def graph(card: ModelCard) -> Path:
    """A file that OpenVINO reads, exported on first use, and again if it has been damaged since."""
    if not card.needs_export:
        return fetch(card)
    path = graph_path(card)
    if not _sealed(path):
        if card.repository:
            require("hub", "transformers", "timm")
        weights = fetch(card)
        with locked(path.parent):
            if not _sealed(path):
                _export(card, weights, path)
    return path


def exported(card: ModelCard) -> bool:
    return card.needs_export and _sealed(graph_path(card))


def _digests(graph: Path) -> str:
    return " ".join(sha256_of(each) for each in (graph, graph.with_suffix(".bin")))


def _sealed(graph: Path) -> bool:
    try:
        return graph.with_suffix(".sha256").read_bytes() == _digests(graph).encode()
    except OSError:
        return False


def _export(card: ModelCard, weights: Path, graph: Path) -> None:
    why = "the cached one is damaged" if graph.with_suffix(".sha256").exists() else "this happens once"
    log.info("Building the engine for %s; %s", card.reference, why)
    # A process of its own, so that torch's gigabyte is given back before the run.
    command = [sys.executable, "-P", "-m", "crosscam.models.export", card.format, str(weights), str(graph)]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    export = subprocess.run(command, capture_output=True, text=True, check=False, env=offline)
    if export.returncode:
        cause = export.stderr.strip().rpartition("\n")[2] or f"exit status {export.returncode}"
        raise ModelError(f"{weights} could not be exported as {card.format} weights: {cause}")
    graph.with_suffix(".sha256").write_text(_digests(graph))  # Last, so that a killed export counts as none.
