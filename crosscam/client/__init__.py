"""`crosscam.open_store`: queries and decisions on a store.

What is heavy to import is imported where it is used, so that a plain query starts at once.
"""

import contextlib
import logging
import os
from pathlib import Path

from redis.exceptions import NoPermissionError, ReadOnlyError

from crosscam.client.access import Access
from crosscam.client.base import guarded
from crosscam.client.decisions import Decisions
from crosscam.client.models import Models
from crosscam.client.people import People
from crosscam.client.pictures import Pictures
from crosscam.client.site import SiteQueries
from crosscam.errors import StoreError
from crosscam.store import DEFAULT_STORE
from crosscam.store.expiry import Expiry
from crosscam.store.scrubbing import Scrubber
from crosscam.store.site_store import SiteStore, store_errors
from crosscam.store.writer import BusyError, Writer

log = logging.getLogger(__name__)


class Store(People, Pictures, SiteQueries, Decisions, Models, Access):
    """Any number of threads may share one."""

    @guarded
    def catch_up(self) -> None:
        """Does the chores of a matcher, unless one is running. Opening does too, so this is for who stays open."""
        with contextlib.suppress(BusyError, NoPermissionError, ReadOnlyError):
            _catch_up(self._store)


def open_store(path: str | os.PathLike[str] = DEFAULT_STORE) -> Store:
    """Opens a store, also while a run is writing to it. Close it, or use it in a `with` block."""
    with store_errors(), contextlib.ExitStack() as opened:
        store = Store(opened.enter_context(SiteStore(Path(path))))
        store.catch_up()
        opened.pop_all()
    return store


def _catch_up(store: SiteStore) -> None:
    """What expired while no matcher ran must not be shown, and a `forget` that was cut short must be finished."""
    scrubber = Scrubber(store)
    if Expiry(store.history).overdue():
        from crosscam.matcher.stage import expire_all

        with Writer(store.history) as writer:
            expire_all(store, writer)
    try:
        if scrubber.tracks_remain():
            with Writer(store.history):
                scrubber.finish_tracks()
        scrubber.finish_log()
    except BusyError:
        raise
    except StoreError as error:  # The history is free of the person already, so queries can go ahead.
        log.warning("An erasure is unfinished: %s", error)
