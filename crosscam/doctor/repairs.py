"""Repairs a store, so that its files and vectors agree with its history again."""

from pathlib import Path

from crosscam.doctor.findings import Check, Findings
from crosscam.doctor.survey import survey_files, survey_vectors
from crosscam.errors import StoreError
from crosscam.matcher.long_term import rebuild_vectors
from crosscam.runtime.site_models import SiteModels
from crosscam.store import redis_log
from crosscam.store.backlog import Backlog
from crosscam.store.scrubbing import Scrubber
from crosscam.store.site_store import SiteStore
from crosscam.store.track_writer import TrackWriter
from crosscam.store.upserts import Upserts
from crosscam.store.writer import Writer


def repair_store(folder: Path) -> Findings:
    """Returns what it has done, and what stopped it. It is the store's writer meanwhile, so no matcher may run."""
    findings = Findings()
    with findings.about("repair", "Deal with that, and repeat.") as done, _open(done, folder.expanduser()) as store:
        if not store.history.fact("model") and store.files.names():
            raise StoreError("the history is empty, but there are crops, so it is lost or is another site's")
        with Writer(store.history) as writer:
            _repair_files(done, store, writer)
            if model := store.history.fact("model"):
                _repair_vectors(done, store, writer, model)
        if not findings:
            done.ok("nothing needed it")
    return findings


def _open(done: Check, folder: Path) -> SiteStore:
    try:
        return SiteStore(folder)
    except redis_log.DamagedLogError:
        done.ok(f"dropped the last {redis_log.cut_at_damage(folder):,} bytes of the history's log, from the damage on")
        return SiteStore(folder)


def _repair_files(done: Check, store: SiteStore, writer: Writer) -> None:
    files = TrackWriter(store, writer)
    files.take_over()
    found = survey_files(store)
    if found.all_missing:  # More likely a disk that is not mounted, or the wrong bucket, than a loss.
        raise StoreError("the files of all tracks are missing; put them back, or use a new --store")
    if found.strays:
        store.files.remove(found.strays, writer.epoch)
        done.ok(f"deleted {len(found.strays):,} files that the history does not name")
    if found.damaged:
        store.files.delete(list(found.damaged))
        files.write({track: [] for track in found.damaged})
        files.write({})  # It ends the note of the write, as the next commit would.
        done.ok(f"kept {len(found.damaged):,} tracks without their boxes and crops, which are lost")


def _repair_vectors(done: Check, store: SiteStore, writer: Writer, model: str) -> None:
    models = Scrubber(store).models()
    if strays := sum(Upserts(store).delete_unnamed(each, list(store.vectors.tracks(each))) for each in models):
        done.ok(f"deleted {strays:,} vectors that the history does not name")
    if model not in models or not store.history.fact("indexed") or survey_vectors(store, model)[0]:
        embedder = SiteModels().follow(store)
        Backlog(store.history).mark_indexed(False, writer.epoch)
        rebuild_vectors(store, writer, lambda: embedder)
        done.ok("made the missing vectors again from the crops")
