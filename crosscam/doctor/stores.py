"""Checks that a store's history, vectors and crops can be reached, and hold what the history names."""

import contextlib
import itertools
import math
import os
import shlex
import shutil
from pathlib import Path

from crosscam.config import Site
from crosscam.doctor.findings import Check, Findings
from crosscam.doctor.models import EMBEDDER_ADVICE, InUse
from crosscam.runtime.site_models import SiteModels
from crosscam.runtime.supplied import lacks_pictures
from crosscam.store.files import DamagedError
from crosscam.store.history import LATEST
from crosscam.store.site_store import RESERVE_BYTES, SiteStore

SAMPLED_TRACKS = 100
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
        _check_crops(found, store)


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
    if there and store.vectors.exists(model or "none") and model:
        store.vectors.get(model, _latest_tracks(store))
        found.ok(f"{where} has the vectors of {model}")
    elif model:
        found.failed(f"{where} lacks the vectors of {model}", "Any `crosscam run` on this store makes them again.")
    else:
        found.ok(f"{where} answers" if there else "there are none yet")


def _check_crops(found: Check, store: SiteStore) -> None:
    where, tracks, damaged = "S3" if store.manifest.s3 else "the folder `tracks`", _latest_tracks(store), []
    for track in tracks:
        try:
            store.segments(track)
        except DamagedError as error:
            damaged.append(error)
    if damaged:
        mend = "Restore them from a backup, or erase those people with `crosscam forget`."
        found.failed(f"{len(damaged)} of the latest {len(tracks)} tracks cannot be read: {damaged[0]}", mend)
    elif tracks:
        bare = "; those that came as embeddings alone have no pictures" if lacks_pictures(store.history) else ""
        found.ok(f"{where} has the latest {len(tracks)} tracks{bare}")
    else:
        with contextlib.suppress(DamagedError):  # "Missing" shows that the server accepted the credentials.
            store.files.read("0" * 16)
        found.ok("S3 answers" if store.manifest.s3 else "they will go into the store's folder")


def _latest_tracks(store: SiteStore) -> list[str]:
    places = store.history.places_before((), LATEST, -math.inf, SAMPLED_TRACKS)
    return [track for _, track in itertools.islice(places, SAMPLED_TRACKS)]


def _note_models(findings: Findings, store: SiteStore, in_use: InUse, scratch: Path) -> None:
    in_use.detector = store.history.fact("detector") or in_use.detector
    in_use.embedder = None
    with findings.about("embedder", EMBEDDER_ADVICE):
        in_use.embedder = SiteModels.wanted(store, scratch / "versions")
