"""Downloads a model's files. Each appears whole and checked, or not at all."""

import logging
import shutil
import sys
import tempfile
from pathlib import Path

from crosscam.errors import ModelError
from crosscam.extras import extra
from crosscam.models.catalogue import ModelCard, WeightsFile, sha256_of

log = logging.getLogger(__name__)

UNFINISHED = ".unfinished-"


def download(card: ModelCard, file: WeightsFile, folder: Path) -> None:
    """Call it with the folder locked."""
    place = f"a folder {card.folder} in the folder" if card.folder else "the folder"
    advice = f"get it from {file.address} and put it in {folder} or in {place} that CROSSCAM_MODELS names"
    if not file.downloadable:
        raise ModelError(f"{file.name} is missing; {advice}")
    for leftover in folder.glob(f"{UNFINISHED}*"):  # Of a killed download.
        shutil.rmtree(leftover, ignore_errors=True)
    log.info("Downloading %s", f"{card.folder}/{file.name}".lstrip("/"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=UNFINISHED) as scratch:
            (_from_hub if card.repository else _from_address)(card, file, Path(scratch))
            if sha256_of(arrived := Path(scratch, file.name)) != file.sha256:
                raise ModelError(f"{file.name} arrived damaged (wrong sha256); try again, or {advice}")
            arrived.replace(folder / file.name)
    except OSError as error:
        cause = error.strerror or type(error).__name__
        raise ModelError(f"{file.name} could not be downloaded ({cause}); try again, or {advice}") from error


def _from_address(_: ModelCard, file: WeightsFile, folder: Path) -> None:
    import pooch

    pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=20)(file.address, str(folder / file.name), None)


def _from_hub(card: ModelCard, file: WeightsFile, folder: Path) -> None:
    with extra("hub"):
        from huggingface_hub import hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # It asks for a token, which is not needed.
    try:
        hf_hub_download(card.repository, file.name, revision=card.revision, local_dir=folder, token=False)
    except OSError:
        raise
    except Exception as error:  # Its HTTP client's errors are no OSErrors.
        raise OSError(None, type(error).__name__) from error
