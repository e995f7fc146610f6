"""`crosscam trainer`: adapts the site's model on a schedule or on request, and publishes what passes the gate."""

import contextlib
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from redis.exceptions import LockError

from crosscam.config import Site
from crosscam.errors import InputError, ModelError, StoreError
from crosscam.extras import require
from crosscam.services.crew import Duty
from crosscam.store.site_store import SiteStore, store_errors
from crosscam.store.versions import Versions
from crosscam.trainer import TRAINING_PACKAGES

log = logging.getLogger(__name__)

LOOK_SECONDS = 1.0
CLAIM_SECONDS = 300
"""Longer than any step of an adaptation. Another trainer takes over this long after one was killed."""


class _StoppedError(Exception):
    pass


@store_errors()
def request_adaptation(store: Path) -> None:
    with SiteStore(store) as opened:
        history = opened.history
        if not history.redis.exists(history.key("trainer", "claim")):
            raise InputError("no `crosscam trainer` is running for this store; without --request, this command adapts")
        history.redis.set(history.key("trainer", "request"), 1)


class TrainerService:
    """One trainer works for a site, and any others stand by. One that is stopped halfway starts that work again."""

    def __init__(self, site: Site, store: Path, device: Literal["auto", "cpu", "cuda"]) -> None:
        require("train", *TRAINING_PACKAGES)
        self._site, self._store, self._device = site, store, device

    def serve(self, duty: Duty) -> None:
        with SiteStore(self._store, self._site) as store, contextlib.suppress(_StoppedError):
            client, key = store.history.redis, store.history.key
            claim = client.lock(key("trainer", "claim"), CLAIM_SECONDS)

            def go_on(_: float = 0) -> None:
                if not duty.goes_on():
                    raise _StoppedError
                try:
                    claim.reacquire()
                except LockError:
                    raise StoreError("another trainer has taken over") from None

            while not claim.acquire(blocking=False):
                if not duty.goes_on("standing by") or duty.stop.wait(LOOK_SECONDS):
                    return
            try:
                client.set(key("trainer", "ended"), time.time(), nx=True)
                while not duty.stop.wait(LOOK_SECONDS):
                    go_on()
                    every, waited = self._site.trainer.every, time.time() - float(client.get(key("trainer", "ended")))
                    if client.exists(key("trainer", "request")) or (every and waited >= every.total_seconds()):
                        self._adapt(store, go_on)
                        client.pipeline().set(key("trainer", "ended"), time.time()).delete(
                            key("trainer", "request")
                        ).execute()
            finally:
                with contextlib.suppress(LockError):
                    claim.release()

    def _adapt(self, store: SiteStore, go_on: Callable[[float], None]) -> None:
        from crosscam.adapting import adapt
        from crosscam.promotion import promote

        settings, versions = self._site.trainer, Versions(store.history)
        wanted = versions.wanted()
        try:
            result = adapt(
                self._store, minutes=settings.minutes, views=settings.views, device=self._device, on_progress=go_on
            )
        except (InputError, ModelError) as error:
            return log.warning("%s", error)
        if result.version is None:
            return log.info("The adapted model is not offered: %s", result.reason)
        log.info("Version %d is offered: %s", result.version, result.reason)
        # It was judged against one model, and an operator may have chosen another meanwhile.
        if settings.promote and versions.wanted() == wanted == versions.in_use():
            promote(store, result.version)
            log.info("Version %d is promoted", result.version)
