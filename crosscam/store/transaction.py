"""A Redis transaction that stays cheap with thousands of commands."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

import hiredis
import redis

from crosscam.errors import StoreError

Word = str | bytes | int | float

WORDS_PER_REQUEST = 6000
"""It is even, so that no page splits a pair, and below the 8,000 values that Lua can pass to a call."""

RUN = """
local at = 1
while at <= #ARGV do
    local last = at + tonumber(ARGV[at])
    redis.call(unpack(ARGV, at + 1, last))
    at = last + 1
end
"""

# hiredis's type stub wrongly allows only one word in a command.
_packed = cast("Callable[[tuple[Word, ...]], bytes]", hiredis.pack_command)


class Transaction:
    """Collects commands, and has Redis apply all or none of them, in order. It gives back no replies.

    redis-py spends more on each command, word and reply than Redis does. So the commands travel in bulk as the
    arguments of a script, each after its length, and hiredis packs those in one call.
    """

    def __init__(self, client: redis.Redis) -> None:
        self._pool = client.connection_pool
        self._words: list[Word] = []
        self._requests: list[bytes] = []

    def add(self, *command: Word) -> None:
        words = self._words
        words.append(len(command))
        words += command
        if len(words) >= WORDS_PER_REQUEST:
            self._pack()

    def add_all(self, head: tuple[Word, ...], words: Iterable[Word]) -> None:
        """Adds a command that takes any number of words after its head, such as ZREM. Without words it is skipped."""
        words = iter(words)
        while page := tuple(itertools.islice(words, WORDS_PER_REQUEST)):
            self.add(*head, *page)

    def set_fields(self, key: str, fields: Mapping[Any, Any]) -> None:
        self.add_all(("HSET", key), itertools.chain.from_iterable(fields.items()))

    def update_fields(self, key: str, fields: Mapping[Any, bytes | None]) -> None:
        """Sets a hash's fields like `set_fields`, but deletes those whose value is None."""
        kept = {name: value for name, value in fields.items() if value is not None}
        self.set_fields(key, kept)
        self.add_all(("HDEL", key), fields.keys() - kept.keys())

    def set_scores(self, key: str, scores: Mapping[Any, float], *options: str) -> None:
        pairs = zip(scores.values(), scores, strict=True)
        self.add_all(("ZADD", key, *options), itertools.chain.from_iterable(pairs))

    def add_script(self, script: str, *arguments: Word) -> None:
        self._pack()
        self._requests.append(_packed(("EVAL", script, 0, *arguments)))

    def _pack(self) -> None:
        if self._words:
            self._requests.append(_packed(("EVAL", RUN, 0, *self._words)))
            self._words = []

    def send(self, commits: str, epoch: str, check: Callable[[int, int], object]) -> None:
        """Sends the commands, and one that raises the key `commits` by one. Call `confirm` afterwards.

        `check` gets the values of the two keys first, and may raise. Nothing is applied if either changes after that.
        """
        self._pack()
        # INCR is outside any script, so that a Redis that is full or read-only refuses the transaction at the outset.
        self._requests = [_packed(("MULTI",)), *self._requests, _packed(("INCR", commits)), _packed(("EXEC",))]
        self._connection: Any = self._pool.get_connection()
        try:
            self._connection.send_packed_command([_packed((name, commits, epoch)) for name in ("WATCH", "MGET")])
            check(*(int(value or 0) for value in self._last_reply(2)))
            self._connection.send_packed_command(self._requests, check_health=False)
        except BaseException:
            self._release(failed=True)
            raise

    def confirm(self) -> None:
        """Waits until Redis has applied what was sent, and raises if it has not."""
        try:
            replies = self._last_reply(len(self._requests))
        except BaseException:
            self._release(failed=True)
            raise
        self._release(failed=False)
        if replies is None:
            raise StoreError("a commit was refused: another matcher has taken over")
        for reply in replies:
            if isinstance(reply, redis.RedisError):
                raise reply

    def _last_reply(self, count: int) -> Any:
        return [self._connection.read_response() for _ in range(count)][-1]

    def _release(self, *, failed: bool) -> None:
        if failed:
            self._connection.disconnect()  # It may still be watching keys, or have unread replies.
        self._pool.release(self._connection)
