"""Checks and repairs the embedded Redis's append-only log, while Redis is not running."""

import contextlib
import fcntl
import logging
import os
import re
from pathlib import Path
from typing import BinaryIO

from crosscam.errors import StoreError
from crosscam.store import janitor
from crosscam.store.files import DamagedError

log = logging.getLogger(__name__)

MANIFEST = "redis/appendonlydir/appendonly.aof.manifest"
DAMAGE = re.compile(r"reading the append only file|AOF manifest|obtain the AOF file|log file .* doesn't exist")
"""What Redis and Valkey say when they refuse their log."""
BLOCK = 65_536


class DamagedLogError(DamagedError):
    def __init__(self) -> None:
        super().__init__(
            "the history's log in the store's folder `redis` is damaged; restore the store from a backup, or copy it "
            "and run `crosscam doctor --repair`, which keeps what comes before the damage"
        )


def check_present(store: Path) -> None:
    """Raises if a store that has been used has no log, because Redis would start empty without a word."""
    used = any((store / name).exists() for name in ("tracks", "milvus"))
    removed = (store / "run" / "redis.log").exists() and not (store / "redis").exists()
    if (used or removed) and not ((store / MANIFEST).is_file() and (store / MANIFEST).stat().st_size):
        raise DamagedError(f"the history is missing from {store / 'redis'}; restore it, or use a new --store")


def _files(store: Path) -> list[tuple[Path, str]]:
    """Returns the log's files in order, each with its type: b for the base, and i for what was appended since."""
    manifest = store / MANIFEST
    listed = manifest.read_text(errors="replace") if manifest.exists() else ""
    return [(manifest.with_name(name), kind) for name, kind in re.findall(r"file ([\w.]+) seq \d+ type ([bi])", listed)]


def ends_unfinished(store: Path, said: str) -> bool:
    """Whether Redis `said` that the log's last file stops within a write, as it may after any crash."""
    cut_short = "Unexpected end of file reading the append only file"
    return any(kind == "i" and f"{cut_short} {path.name}" in said for path, kind in _files(store)[-1:])


def drop_trailing_zeros(store: Path) -> None:
    """Cuts off the zeros that a power cut leaves in place of an unfinished write. Redis drops the rest of it."""
    for path, kind in _files(store)[-1:]:
        if kind == "i" and path.exists() and (end := _end_before_zeros(path)) < path.stat().st_size:
            os.truncate(path, end)
            log.warning("The history's log ended in zeros, as after a power cut, so its unfinished write is dropped")


def _end_before_zeros(path: Path) -> int:
    with path.open("rb") as file:
        for start in reversed(range(0, path.stat().st_size, BLOCK)):
            if kept := os.pread(file.fileno(), BLOCK, start).rstrip(b"\0"):
                return start + len(kept)
    return 0


def _read_command(file: BinaryIO, size: int) -> bytes:
    """Reads one command, and returns its name. Raises ValueError if it is not whole."""

    def count(mark: bytes) -> int:
        line = file.readline(32)
        if not re.fullmatch(rb"%b\d+\r\n" % re.escape(mark), line) or int(line[1:]) > size:
            raise ValueError
        return int(line[1:])

    words = [file.read(count(b"$") + 2) for _ in range(count(b"*"))]
    if not words or not all(word.endswith(b"\r\n") for word in words):
        raise ValueError
    return words[0][:-2].upper()


def _sound_bytes(path: Path) -> int:
    """Returns how much of a file holds whole commands and whole transactions."""
    sound, size, in_transaction = 0, path.stat().st_size, False
    with path.open("rb") as file, contextlib.suppress(ValueError):
        while True:
            name = _read_command(file, size)
            in_transaction = name == b"MULTI" or (in_transaction and name != b"EXEC")
            sound = sound if in_transaction else file.tell()
    return sound


def cut_at_damage(store: Path) -> int:
    """Drops everything from the first damage on, which leaves the history as it was then. Returns the bytes dropped.

    Raises DamagedError if the base is damaged. It is in order of key, so no part of it is a whole history.
    """
    with (store / "run" / "redis.turn").open("a") as turn, (store / "run" / "redis.pid").open("a") as alive:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not janitor.try_lock(alive.fileno()):
            raise StoreError("the store's Redis is running; close the store everywhere, and repeat")
        files = _files(store)
        sizes = {path: path.stat().st_size for path, _ in files if path.exists()}
        for index, (path, kind) in enumerate(files if len(sizes) == len(files) else ()):
            if (sound := _sound_bytes(path)) < sizes[path]:
                if kind == "b":
                    break
                for later, _ in files[:index:-1]:
                    os.truncate(later, 0)
                os.truncate(path, sound)
                return sum(sizes[each] for each, _ in files[index:]) - sound
    raise DamagedError(f"the history in {store / 'redis'} is beyond repair; restore the store from a backup")
