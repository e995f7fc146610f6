"""Finds a model's files or downloads them, checks their digests, and caches the graphs built from them."""

import logging
import os
import subprocess
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock

from crosscam.errors import ModelError
from crosscam.runtime.catalogue import ModelCard, WeightsFile, sha256_of
from crosscam.runtime.facts import NETWORK_FILE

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
        if all((folder / file.name).is_file() for file in card.files):
            return folder / card.files[0].name
    return None


def fetch(card: ModelCard) -> Path:
    """The model's main file, downloaded if need be, with every digest checked."""
    found = find(card)
    if found is None:
        downloaded = [_download(file) for file in card.files]
        return downloaded[0]
    for file in card.files:
        if not (path := found.parent / file.name).is_file():
            raise ModelError(f"{path} is missing; get it again from {file.address}")
        if sha256_of(path) != file.sha256:
            raise ModelError(f"{path} is damaged or another file (wrong sha256); get it again from {file.address}")
    return found


def _download(file: WeightsFile) -> Path:
    import pooch

    folder = cache_folder("models")
    advice = f"get it from {file.address} and put it in {folder} or in the folder that CROSSCAM_MODELS names"
    if not file.downloadable:
        raise ModelError(f"{file.name} is missing; {advice}")
    log.info("Downloading %s", file.name)
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=20)
    try:
        return Path(pooch.retrieve(file.address, f"sha256:{file.sha256}", file.name, folder, downloader=downloader))
    except ValueError as error:
        raise ModelError(f"{file.name} arrived damaged (wrong sha256); try again, or {advice}") from error
    except OSError as error:
        raise ModelError(f"{file.name} could not be downloaded ({type(error).__name__}); {advice}") from error


def graph_path(card: ModelCard) -> Path:
    """Where the graph exported from a torch model is cached."""
    return cache_folder("engines") / f"{card.name}-{card.files[0].sha256[:12]}-v{EXPORT_VERSION}" / "graph.xml"


def graph(card: ModelCard) -> Path:
    """A file that OpenVINO reads, exported on first use."""
    if card.format in ("graph", "trained"):
        return fetch(card)
    path = graph_path(card)
    if path.exists():
        return path
    weights = fetch(card)
    path.parent.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path.parent}.lock"):
        if not path.exists():
            log.info("Building the engine for %s; this happens once", weights.name)
            # A process of its own, so that torch's gigabyte is given back before the run.
            command = [sys.executable, "-P", "-m", "crosscam.runtime.export", card.format, str(weights), str(path)]
            export = subprocess.run(command, capture_output=True, text=True, check=False)
            if export.returncode:
                cause = export.stderr.strip().rpartition("\n")[2] or f"exit status {export.returncode}"
                raise ModelError(f"{weights} could not be exported as {card.format} weights: {cause}")
    return path
