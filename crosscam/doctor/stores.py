"""Checks that a store's history, vectors and crops can be reached, and hold what the history names."""

import contextlib
import os
import shlex
import shutil
from pathlib import Path

from crosscam.config import Site
from crosscam.doctor.findings import Check, Findings
from crosscam.doctor.models import EMBEDDER_ADVICE, InUse
from crosscam.doctor.survey import survey_files, survey_vectors
from crosscam.runtime.site_models import SiteModels
from crosscam.runtime.supplied import lacks_pictures
from crosscam.store.files import DamagedError
from crosscam.store.leases import holder
from crosscam.store.site_store import RESERVE_BYTES, SiteStore

READING_SECONDS = 10.0
REPAIR = "`crosscam doctor --repair`"
OLDEST_REDIS = (6, 2)
SUBJECTS = {"redis": "history", "milvus": "vectors", "s3": "crops"}
"""What the report calls each part of a store, by the part's key under `stores` in the site file."""


def check_stores(findings: Findings, folder: Path, site: Site, scratch: Path) -> InUse:
    """Checks the store if it exists, and tries each part that a run would add to it. Returns the store's models."""
    in_use, untried = InUse(), {part: _address(site, part) for part in SUBJECTS}
    if folder.is_file() or os.path.exists(folder / "store.json"):  # noqa: PTH110 - Path.exists raises without access
        untried = {part: address for part, address in untried.items() if address}
        mend = "Start its Redis if that is an outside one. Otherwise see the message, and the store's run/redis.log."
        # `open_store` would delete what has expired, and the doctor must change nothing.
        with findings.about("store", mend) as found, SiteStore(folder) as store:
            _check_folder(found, store)
            for part in SUBJECTS:
                with findings.about(SUBJECTS[part], _advice(part, getattr(store.manifest, part))) as own:
                    _check_part(own, store, part)
            _note_models(findings, store, in_use, scratch)
            untried = {part: address for part, address in untried.items() if address != getattr(store.manifest, part)}
    else:
        with findings.about("store", "Name another folder with --store.") as found:
            _check_new_folder(found, folder)
    for part, address in untried.items():
        # Each part is tried in a scratch store of its own, so that one server's failure hides no other's.
        stores = site.stores.model_copy(update=dict.fromkeys(SUBJECTS.keys() - {part}))
        alone = site.model_copy(update={"stores": stores})
        with findings.about(SUBJECTS[part], _advice(part, address)) as found, SiteStore(scratch / part, alone) as new:
            _check_part(found, new, part, new=True)
            if part == "redis":
                _note_models(findings, new, in_use, scratch)
    return in_use


def _address(site: Site, part: str) -> str | None:
    return secret.get_secret_value() if (secret := getattr(site.stores, part)) else None


def _advice(part: str, address: str | None) -> str:
    if address:
        return f"Start the server, or correct stores.{part} and stores.ca_file in the site file."
    return "Check the disk and the logs in the store's folder `run`; if a server is missing, install Crosscam again."


def _check_new_folder(found: Check, folder: Path) -> None:
    nearest = next(each for each in (folder.absolute(), *folder.absolute().parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        found.failed(f"{folder} cannot be made in {nearest}", "Name a writable folder with --store.")
    elif folder.exists() and any(each.name != "lost+found" for each in folder.iterdir()):
        found.failed(f"{folder} holds other files, and no store", "Name a store, or a new folder, with --store.")
    else:
        _check_room(found, nearest, f"{folder} is not made yet")


def _check_folder(found: Check, store: SiteStore) -> None:
    about = f"{store.folder} has format {store.manifest.format}"
    if store.folder.is_file():
        return found.ok(f"{store.folder} names outside servers")
    if store.read_only:
        return found.note(f"{about}, and is read-only", "It can be queried. Run or correct a writable copy.")
    _check_room(found, store.folder, about)
    if store.folder.stat().st_mode & 0o077:
        found.note("other users of this machine can enter its folder", f"chmod 700 {shlex.quote(str(store.folder))}")


def _check_room(found: Check, folder: Path, about: str) -> None:
    free = shutil.disk_usage(folder).free
    if free < RESERVE_BYTES:
        found.failed(f"{about}, and its disk is too full for new tracks", "Make room on the disk.")
    else:
        found.ok(f"{about}, and its disk has {free / 1e9:,.1f} GB free")


def _check_part(found: Check, store: SiteStore, part: str, *, new: bool = False) -> None:
    if part == "redis":
        _check_history(found, store)
    elif part == "milvus":
        _check_vectors(found, store, new)
    else:
        _check_crops(found, store, new)


def _check_history(found: Check, store: SiteStore) -> None:
    history, server = store.history, store.history.server_info()
    where = "the outside Redis" if store.manifest.redis else "the embedded Redis"
    found.ok(f"{where} answers; identities: {history.count_identities():,}, tracks: {history.count_tracks():,}")
    if (version := server.get("redis_version")) and tuple(map(int, str(version).split(".")[:2])) < OLDEST_REDIS:
        found.failed(f"{where} is version {version}", "Upgrade it to 6.2 or later.")
    if server.get("maxmemory") and server.get("maxmemory_policy", "").startswith("allkeys"):
        found.failed(f"{where} drops keys when its memory is full", "Set `maxmemory-policy noeviction` in it.")
    if server.get("aof_enabled") == 0:
        found.note(f"{where} loses its latest history if it crashes", "Set `appendonly yes` in it.")


def _check_vectors(found: Check, store: SiteStore, new: bool) -> None:
    where, model = "the outside Milvus" if store.manifest.milvus else "Milvus Lite", store.history.fact("model")
    there = new or store.manifest.milvus or (store.folder / "milvus").is_dir()  # Starting Lite would make it.
    remake = f"{REPAIR} or any `crosscam run` on this store makes them again from the crops."
    try:
        exists = there and store.vectors.exists(model or "none")
    except DamagedError as error:
        return found.failed(str(error), remake)
    if exists and model:
        lacking, strays = survey_vectors(store, model)
        if lacking:
            found.failed(f"{where} lacks the vectors of {len(lacking):,} tracks", f"{REPAIR} makes them again.")
        else:
            found.ok(f"{where} has the vectors of {model}")
        _check_strays(found, store, len(strays), "vectors")
    elif model:
        found.failed(f"{where} lacks the vectors of {model}", remake)
    else:
        found.ok(f"{where} answers" if there else "there are none yet")


def _check_crops(found: Check, store: SiteStore, new: bool) -> None:
    if new:
        with contextlib.suppress(DamagedError):  # "Missing" shows that the server accepted the credentials.
            store.files.read("0" * 16)
    where = "S3" if store.manifest.s3 else "the folder `tracks`"
    files = None if new else survey_files(store, READING_SECONDS)
    if not files or not (files.tracks or files.strays):
        return found.ok("S3 answers" if store.manifest.s3 else "they will go into the store's folder")
    if not store.history.fact("model"):
        return found.failed(f"{where} has crops, but the history is empty", "Restore the history from a backup.")
    if files.damaged:
        first = next(iter(files.damaged.values()))
        mend = f"Restore them from a backup. Otherwise {REPAIR} keeps those tracks without boxes and crops."
        found.failed(f"{len(files.damaged):,} of {files.tracks:,} tracks cannot be read: {first}", mend)
    else:
        read = f", of which the latest {files.read:,} were read" if files.read < files.tracks else ""
        bare = "; those that came as embeddings alone have no pictures" if lacks_pictures(store.history) else ""
        found.ok(f"{where} has all {files.tracks:,} tracks{read}{bare}")
    _check_strays(found, store, len(files.strays), "files")


def _check_strays(found: Check, store: SiteStore, count: int, kind: str) -> None:
    if count and holder(store.history, "writer") is None:  # A running matcher always has some on their way out.
        found.failed(f"{count:,} {kind} are not in the history, so `forget` misses them", f"{REPAIR} deletes them.")


def _note_models(findings: Findings, store: SiteStore, in_use: InUse, scratch: Path) -> None:
    in_use.detector = store.history.fact("detector") or in_use.detector
    in_use.embedder = None
    with findings.about("embedder", EMBEDDER_ADVICE):
        in_use.embedder = SiteModels.wanted(store, scratch / "versions")
