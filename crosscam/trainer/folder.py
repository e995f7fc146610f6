"""Manages a training's output folder, which becomes a model once `model.json` is written."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from crosscam.errors import InputError
from crosscam.media.files import write_whole
from crosscam.models import weights
from crosscam.models.catalogue import ModelCard, sha256_of
from crosscam.models.facts import ENCODER_FOLDER, FACTS_FILE, NETWORK_FILE, WEIGHTS_FILE, Facts, read_facts

UNFINISHED = "unfinished"
CURVES_FILE = "curves.svg"


@contextlib.contextmanager
def claim(output: Path, recipe: dict[str, Any], data: str) -> Iterator[bool]:
    """Locks the folder, and yields whether this training has already finished in it. Refuses any other content."""
    plan: dict[str, Any] = {"recipe": recipe, "data": data}
    plan_file = output / UNFINISHED / "plan.json"
    lock = FileLock(output / UNFINISHED / "lock", timeout=0)
    try:
        if finished := (output / FACTS_FILE).exists():
            facts = read_facts(output)
            earlier = {"recipe": facts.recipe, "data": facts.training.get("data")}
        elif plan_file.exists():
            earlier = msgspec.json.decode(plan_file.read_bytes())
        elif output.exists() and _holds_other_files(output):
            raise InputError(f"{output} is not empty and holds no earlier training; name a new folder")
        else:
            earlier = plan
        if earlier != plan:
            other = "other pictures" if earlier["recipe"] == recipe else "another recipe"
            raise InputError(f"{output} holds a training with {other}; name a new folder, or delete that one")
        if not finished:
            plan_file.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
            write_whole(plan_file, msgspec.json.encode(plan))
    except Timeout as error:
        raise InputError(f"another training is writing to {output}") from error
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{output} cannot be used as a folder: {getattr(error, 'strerror', error)}") from error
    try:
        yield finished
    finally:
        lock.release()
        if (output / FACTS_FILE).exists():
            shutil.rmtree(plan_file.parent, ignore_errors=True)
        elif not any(plan_file.parent.glob("*.safetensors")):
            # A training that failed before it learned anything must not block a corrected one.
            for name in (UNFINISHED, ENCODER_FOLDER):
                shutil.rmtree(output / name, ignore_errors=True)


def _holds_other_files(output: Path) -> bool:
    work = output / UNFINISHED
    return bool({*output.iterdir(), *work.glob("[!.]*")} - {work, work / "lock"})


def adopt_encoder(card: ModelCard, output: Path) -> str:
    """Returns the frozen encoder's name for `model.json`. One from outside the catalogue is copied into `output`."""
    if not card.path:
        return card.name
    main = weights.fetch(card)
    facts = FACTS_FILE if card.format == "trained" else main.with_suffix(".json").name
    for name in (*(file.name for file in card.files), facts, WEIGHTS_FILE):
        if (source := main.parent / name).exists():
            write_whole(output / ENCODER_FOLDER / name, source.read_bytes())
    return ENCODER_FOLDER if card.format == "trained" else f"{ENCODER_FOLDER}/{main.name}"


def digests(output: Path) -> dict[str, str]:
    paths = [output / NETWORK_FILE, *sorted((output / ENCODER_FOLDER).rglob("*"))]
    return {path.relative_to(output).as_posix(): sha256_of(path) for path in paths if path.is_file()}


def write_facts(output: Path, facts: Facts) -> None:
    write_whole(output / FACTS_FILE, msgspec.json.format(msgspec.json.encode(facts)))
