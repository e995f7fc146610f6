"""`crosscam trainer`: adapts the site's model on a schedule or on request, and publishes what passes the gate."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import redis
from redis.lock import Lock

from crosscam.config import Site
from crosscam.errors import InputError, StoreError, first_line
from crosscam.extras import require
from crosscam.pipeline.supervisor import Duty
from crosscam.store.site_store import SiteStore, store_errors
from crosscam.store.versions import Versions
from crosscam.trainer import TRAINING_PACKAGES

log = logging.getLogger(__name__)

LOOK_SECONDS = 1.0
CLAIM_SECONDS = 60
"""Another trainer takes over this long after one was killed."""


class _StoppedError(Exception):
    pass


@store_errors()
def request_adaptation(store: Path) -> None:
    with SiteStore(store) as opened:
        history = opened.history
        if not history.redis.exists(history.key("trainer", "claim")):
            raise InputError("no `crosscam trainer` is running for this store; without --request, this command adapts")
        history.redis.incr(history.key("trainer", "requests"))


class TrainerService:
    """One trainer works for a site, and any others stand by. One that is stopped halfway starts that work again."""

    def __init__(self, site: Site, store: Path, device: Literal["auto", "cpu", "cuda"]) -> None:
        require("train", *TRAINING_PACKAGES)
        self._site, self._store, self._device = site, store, device

    def serve(self, duty: Duty) -> None:
        with SiteStore(self._store, self._site) as store, contextlib.suppress(_StoppedError):
            client, key = store.history.redis, store.history.key
            claim = client.lock(key("trainer", "claim"), CLAIM_SECONDS, thread_local=False)
            while not claim.acquire(blocking=False):
                if not duty.goes_on("standing by") or duty.stop.wait(LOOK_SECONDS):
                    return

            def go_on(_: float = 0) -> None:
                if not duty.goes_on():
                    raise _StoppedError
                if not claim.owned():
                    raise StoreError("another trainer has taken over")

            with _renewing(claim):
                ended, requests = key("trainer", "ended"), key("trainer", "requests")
                client.set(ended, time.time(), nx=True)
                while not duty.stop.wait(LOOK_SECONDS):
                    go_on()
                    asked, every = int(client.get(requests) or 0), self._site.trainer.every
                    if asked or (every and time.time() - float(client.get(ended) or 0) >= every.total_seconds()):
                        self._attempt(store, go_on)
                        client.pipeline().set(ended, time.time()).decrby(requests, asked).execute()

    def _attempt(self, store: SiteStore, go_on: Callable[[float], None]) -> None:
        """Only a failure of the stores is tried again at once. Any other would come again after the same hour."""
        try:
            self._adapt(store, go_on)
        except (_StoppedError, StoreError, redis.RedisError):
            raise
        except Exception as error:
            log.warning("Adapting failed: %s", first_line(error))

    def _adapt(self, store: SiteStore, go_on: Callable[[float], None]) -> None:
        from crosscam.pipeline.adapting import adapt
        from crosscam.pipeline.promotion import promote

        settings, versions = self._site.trainer, Versions(store.history)
        wanted = versions.wanted()
        result = adapt(
            self._store, minutes=settings.minutes, views=settings.views, device=self._device, on_progress=go_on
        )
        if result.version is None:
            return log.info("The adapted model is not offered: %s", result.reason)
        log.info("Version %d is offered: %s", result.version, result.reason)
        # It was judged against one model, and an operator may have chosen another meanwhile.
        if settings.promote and versions.wanted() == wanted == versions.in_use():
            promote(store, result.version)
            log.info("Version %d is promoted", result.version)


@contextlib.contextmanager
def _renewing(claim: Lock) -> Iterator[None]:
    """From a thread, since some steps of an adaptation take minutes."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(CLAIM_SECONDS / 10):
            with contextlib.suppress(redis.RedisError):
                claim.reacquire()

    threading.Thread(target=renew, name="trainer claim", daemon=True).start()
    try:
        yield
    finally:
        done.set()
        with contextlib.suppress(redis.RedisError):
            claim.release()
