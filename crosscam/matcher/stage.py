"""The matcher stage: embedded tracks in, durable history out."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import fields, replace

from crosscam.config import Link
from crosscam.errors import InputError
from crosscam.matcher import recall
from crosscam.matcher.assembly import Assembler
from crosscam.matcher.corrections import Corrector
from crosscam.matcher.linker import Counters, Linker
from crosscam.matcher.memory import Track
from crosscam.matcher.order import RunOrder
from crosscam.messages import BATCH_SECONDS, Progress, Source, TrackBatch
from crosscam.state import unpack
from crosscam.store.site_store import SiteStore
from crosscam.store.writer import Writer


class MatcherStage:
    """Its results depend on the batches alone: not on their arrival, nor on when it commits or restarts.

    After any error it must be thrown away. A new one carries on from the last commit.
    """

    def __init__(self, store: SiteStore, writer: Writer, links: Sequence[Link] = ()) -> None:
        self._store, self._writer = store, writer
        history = store.history
        self.model = history.fact("model") or ""
        counters = Counters(**{field.name: int(history.fact(field.name) or 0) for field in fields(Counters)})
        learned = history.matcher_state(self.model, "learned")
        self._linker = Linker(int(history.fact("dimensions") or 0), links, counters, learned)
        self._assembler = Assembler(self._linker)
        tracks = (unpack(data, Track) for data in history.matcher_state(self.model, "memory").values())
        for track in sorted(tracks, key=lambda track: track.record.serial):
            self._linker.restore(track)
            if track.record.open:
                self._assembler.restore(track, history.open_segments(track.record.id))
        self._runs: dict[str, RunOrder] = {}
        self._progress: dict[str, Progress] = {}

    def handle(self, batch: TrackBatch) -> None:
        """Takes a batch, and applies those whose turn has come. Nothing is durable until `commit`."""
        if batch.model != self.model:
            raise InputError(f"a batch was embedded with {batch.model}, but the store's model is {self.model}")
        order = self._runs.setdefault(batch.run.id, RunOrder(batch.run.cameras))
        order.add(batch)
        for ready in order.ready():
            self._apply(ready)
        if order.finished:
            del self._runs[batch.run.id]
            self.last_pass()

    def last_pass(self) -> None:
        """Revises the end of a run, unless that is done. Twice, because the second uses what the first has learned."""
        if self._linker.clock.last_pass_due:
            self._revise()
            self._linker.revise()
            self._linker.clock.last_pass_due = False

    def commit(self) -> None:
        """Files and vectors first: the history names them, and it is the truth."""
        changes = self._linker.take_changes()
        self._store.files.write(changes.closed_segments)
        vectors = ((changes.tracks[track], np.frombuffer(data, np.float32)) for track, data in changes.vectors.items())
        if changes.vectors:
            self._store.vectors.upsert(self.model, vectors)
        self._writer.commit(self.model, changes)
        self._progress = changes.progress

    def serve_commands(self) -> None:
        while command := self._store.history.next_command():
            self.commit()
            self._linker.changes.replies[command] = Corrector(self._linker, self._store.history).carry_out(command)
            self.commit()

    def relocate(self, source: Source) -> None:
        """Records where a finished source now lies."""
        progress = self._store.history.progress(source.id)
        if progress and progress.source != source:
            self._linker.changes.progress[source.id] = replace(progress, source=source)

    def _apply(self, batch: TrackBatch) -> None:
        source, linker = batch.source, self._linker
        progress = linker.changes.progress.get(source.id) or self._progress.get(source.id)
        progress = progress or self._store.history.progress(source.id) or Progress(source)
        if batch.position <= progress.position:
            return
        if math.floor(batch.time / BATCH_SECONDS) != math.floor(linker.clock.now / BATCH_SECONDS):
            if linker.revision_due():
                self._revise()
            else:
                linker.announce()
        linker.clock.now, linker.clock.last_pass_due = batch.time, True
        self._assembler.apply(batch)
        checkpoint = batch.checkpoint if batch.last else batch.checkpoint or progress.checkpoint
        linker.changes.progress[source.id] = Progress(source, batch.position, batch.time, batch.last, checkpoint)

    def _revise(self) -> None:
        self._linker.announce()
        if groups := recall.newcomers(self._linker):
            self.commit()
            recall.recall(self._linker, groups, self._store, self.model)
        self._linker.revise()
