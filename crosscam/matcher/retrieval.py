"""Long-term retrieval: brings evicted identities back into the gallery when someone like them appears."""

import contextlib
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np
from msgspec import Struct

from crosscam.errors import StoreError
from crosscam.matcher.assembly import Assembler
from crosscam.matcher.association.ageing import KEPT_TRACKS
from crosscam.matcher.association.appearance import unit
from crosscam.matcher.association.estimates import odds_of_return
from crosscam.matcher.association.linker import Linker
from crosscam.matcher.long_term import LongTermGallery
from crosscam.store.history import History
from crosscam.store.packing import pack, unpack

ROUND_SECONDS = 60.0
"""Length of a round in footage time. Recordings collect each answer exactly one round later, so runs are repeatable."""
LIVE_ROUND_SECONDS = 0.5
ROUNDS_PER_RETRIEVAL = 4
"""One round sends the search, and the next three collect its hits, their embeddings, and the chosen tracks."""
NEAREST_TRACKS = 4
WORTH_RETRIEVING = -3.0
"""Log-odds, from one old track, above which its identity is fetched. The next revision weighs the whole identity."""


class _Requests(Struct):
    """The requests to Milvus that are in flight. They are saved, so that a restarted matcher can repeat them."""

    time: float = -np.inf
    searchers: list[int] = []
    queries: np.ndarray | None = None
    up_to_serial: int = 0
    growing: list[str] = []
    """Open tracks up to that serial, which the search leaves out."""
    hits: dict[int, list[str]] = {}
    """For each identity that searched one round ago, the tracks that it found."""
    wanted: dict[int, list[str]] = {}
    """For each identity that searched two rounds ago, the tracks of the evicted identity that it may be."""


class Retrieval:
    """Retrieves evicted identities in rounds: it searches Milvus, scores the hits, and fetches the best match."""

    def __init__(
        self,
        linker: Linker,
        assembler: Assembler,
        history: History,
        long_term: LongTermGallery,
        model: str,
        commit: Callable[[], None],
    ) -> None:
        self._assembler = assembler
        self._linker, self._history, self._long_term, self._commit = linker, history, long_term, commit
        saved = history.learned_state(model, "retrieval")
        self._requests = unpack(saved, _Requests) if saved else _Requests()
        self._pending: tuple[Future[Any] | None, Future[Any] | None] | None = None

    @property
    def busy(self) -> bool:
        requests = self._requests
        return bool(requests.searchers or requests.hits or requests.wanted or self._linker.agenda.unsearched)

    def step(self, *, live: bool) -> None:
        """Begins the next round if it is due. With live cameras it never waits, and a failed round is dropped."""
        interval = LIVE_ROUND_SECONDS if live else ROUND_SECONDS
        if not self.busy or abs(self._linker.now - self._requests.time) < interval:
            return
        if live:
            if not all(each.done() for each in self._futures() if each):
                return
            if any(each.exception() for each in self._futures() if each):
                self.cancel()
        self._next_round()

    def finish(self) -> None:
        """Runs the remaining rounds at once. A failure of Milvus is left for the end of the run to report."""
        with contextlib.suppress(StoreError):
            for _ in range(ROUNDS_PER_RETRIEVAL):
                if self.busy:
                    self._next_round()
        self.cancel()

    def cancel(self) -> None:
        """Drops the requests in flight, which hold people's embeddings and track ids."""
        self._submit(_Requests(self._requests.time))

    def _submit(self, requests: _Requests) -> None:
        self._requests, self._pending = requests, None
        self._linker.changes.learned["retrieval"] = pack(requests)
        self._futures()

    def _futures(self) -> tuple[Future[Any] | None, Future[Any] | None]:
        if not self._pending:
            requests, long_term = self._requests, self._long_term
            tracks = sorted({track for own in (*requests.hits.values(), *requests.wanted.values()) for track in own})
            search = None
            if requests.queries is not None:
                search = long_term.search(requests.queries, NEAREST_TRACKS, requests.up_to_serial, requests.growing)
            self._pending = search, long_term.vectors(tracks) if tracks else None
        return self._pending

    def _next_round(self) -> None:
        linker, gallery, before = self._linker, self._linker.gallery, self._requests
        searching, fetching = self._futures()
        found, vectors = searching.result() if searching else [], fetching.result() if fetching else {}
        if any(track is None for track in linker.noted.values()):
            self._commit()  # The history and Milvus must have the tracks that have just been evicted.
        self._admit(before.wanted, vectors)
        requests = _Requests(linker.now, wanted=self._choose(before.hits, vectors))
        for identity, hits in zip(before.searchers, found, strict=True):
            if old := [track for track in hits if not gallery.get(track)]:
                requests.hits[identity] = old
        requests.searchers, requests.queries = self._take_queries()
        requests.up_to_serial = linker.counters.evicted_up_to
        records = (track.record for track in self._assembler.open_tracks())
        requests.growing = sorted(record.id for record in records if record.serial <= requests.up_to_serial)
        self._submit(requests)

    def _take_queries(self) -> tuple[list[int], np.ndarray | None]:
        """Returns the new identities that are due a search, and an embedding of each without its cameras' bias."""
        gallery, due, identities, queries = self._linker.gallery, self._linker.agenda.unsearched, [], []
        for identity in sorted(each for each in due if each in gallery.groups):
            slots = gallery.groups[identity].slots
            if not gallery.column["finalised"][slots].any():
                centred = gallery.appearance.centred(gallery.vectors[slots], gallery.column["camera"][slots])
                identities.append(identity)
                queries.append(gallery.column["reliability"][slots] @ centred)
        due.clear()
        return identities, unit(np.array(queries)) if queries else None

    def _choose(self, hits: dict[int, list[str]], vectors: dict[str, np.ndarray]) -> dict[int, list[str]]:
        """Returns, for each identity, the tracks of the evicted identity that is likeliest to be the same person."""
        linker, groups = self._linker, self._linker.gallery.groups
        stored = self._history.tracks({track for own in hits.values() for track in own if track in vectors})
        records = {record.id: record for record in stored if record.identity and record.identity not in groups}
        pairs = [(each, records[track]) for each, own in hits.items() for track in own if track in records]
        if not (pairs := [pair for pair in pairs if pair[0] in groups]):
            return {}
        odds = odds_of_return(linker, pairs, np.array([vectors[record.id] for _, record in pairs]))
        best = dict(pairs[place] for place in np.argsort(odds, kind="stable") if odds[place] > WORTH_RETRIEVING)
        return {each: self._history.track_ids_of(old.identity or 0, KEPT_TRACKS) for each, old in sorted(best.items())}

    def _admit(self, wanted: dict[int, list[str]], vectors: dict[str, np.ndarray]) -> None:
        records = self._history.tracks(dict.fromkeys(track for own in wanted.values() for track in own))
        self._linker.admit([(record, vectors.get(record.id)) for record in records], wanted.keys())
