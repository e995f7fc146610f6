"""A site's models: which there have been, where each came from, and which one the matcher is to use."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from crosscam.errors import InputError, NotFoundError
from crosscam.store.history import History


class Version(Struct, frozen=True):
    number: int
    model: str
    """Follows from the weights, and keys the vectors."""
    reference: str
    """What `--reid` takes, for a model whose files are not in the store."""
    created: float
    files: tuple[str, ...] = ()
    """Its files in the models' store."""
    parent: int | None = None
    """The version that it was adapted from."""
    scores: dict[str, dict[str, float]] = {}
    """The gate's measures, `before` and `after`."""
    training: dict[str, Any] = {}


class Versions:
    """Promotions are a stack, whose top the matcher follows. So a promotion is one write, which no crash can halve."""

    def __init__(self, history: History) -> None:
        self._history, self._redis, self._key = history, history.redis, history.key

    def all(self) -> list[Version]:
        stored = (msgspec.json.decode(data, type=Version) for data in self._redis.hvals(self._key("versions")))
        return sorted(stored, key=lambda version: version.number)

    def numbered(self, number: int) -> Version:
        if version := next((each for each in self.all() if each.number == number), None):
            return version
        raise NotFoundError(f"there is no version {number}; `crosscam versions` lists them")

    def of(self, model: str | bytes | None) -> Version | None:
        data = self._redis.hget(self._key("versions"), model) if model else None
        return msgspec.json.decode(data, type=Version) if data else None

    def add(self, model: str, reference: str = "", files: Sequence[str] = (), **origin: Any) -> Version:
        """A model that is listed already keeps its number and lineage, and takes the new place of its files."""
        known = self.of(model)
        if known and (known.files or known.reference == reference):
            return known
        number = known.number if known else self._redis.hincrby(self._key("site"), "last_version")
        version = known or Version(number, model, "", time.time(), **origin)
        version = msgspec.structs.replace(version, reference=reference or f"version {number}", files=tuple(files))
        self._redis.hset(self._key("versions"), model, msgspec.json.encode(version))
        return version

    def in_use(self) -> Version | None:
        return self.of(self._history.fact("model"))

    def wanted(self) -> Version | None:
        return self.of(self._redis.lindex(self._key("promoted"), -1))

    def promote(self, version: Version) -> None:
        if self._redis.lindex(self._key("promoted"), -1) != version.model.encode():
            self._redis.rpush(self._key("promoted"), version.model)

    def before_wanted(self) -> Version:
        if version := self.of(self._redis.lindex(self._key("promoted"), -2)):
            return version
        raise InputError("this store has had no earlier model to roll back to")

    def withdraw(self, version: Version) -> None:
        """Takes back a version's latest promotion."""
        self._redis.lrem(self._key("promoted"), -1, version.model)

    def note_choice(self, model: str) -> bool:
        """Remembers what `--reid` named. True if it named another model the last time."""
        return self._redis.set(self._key("chosen"), model, get=True) != model.encode()
