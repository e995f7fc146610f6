"""The versions of a site's model: their lineage, and which one the matcher is to use."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from crosscam.errors import InputError, NotFoundError
from crosscam.store.history import HistoryPart


class Version(Struct, frozen=True):
    """A model that the site has used or trained."""

    number: int
    model: str
    """The model's name. It is derived from the weights, and names its collection in Milvus."""
    reference: str
    """What `--reid` takes, for a model whose files are not in the store."""
    created: float
    files: tuple[str, ...] = ()
    """The names of its files in the store."""
    parent: int | None = None
    """The version that it was adapted from."""
    scores: dict[str, dict[str, float]] = {}
    """The scores that decided on its promotion, under `before` and `after`."""
    training: dict[str, Any] = {}


class Versions(HistoryPart):
    """Lists and promotes versions. Promotions form a stack whose top the matcher follows, so each is one write."""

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
        """Lists a model and returns its version. A known one keeps its number and lineage, but may change its place."""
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
        """Returns the version that was promoted last, which the matcher uses or is changing to."""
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
        """Records the model that `--reid` named. Returns True if that differs from last time."""
        return self._redis.set(self._key("chosen"), model, get=True) != model.encode()
