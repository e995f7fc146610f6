"""Fills a store's disk, then makes it read-only, and prints what happened. It needs a mount namespace of its own."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

import crosscam
from crosscam.config import Site
from crosscam.errors import StoreError
from crosscam.store.site_store import SiteStore, store_errors
from tests.support import crowd
from tests.support.stores import emptied, feed


def refusal(work):
    try:
        with store_errors():
            work()
    except StoreError as error:
        return str(error)


def on_read_only_media(folder):
    with crosscam.open_store(folder) as api, SiteStore(folder) as store:
        changes = (
            lambda: api.forget(1),
            lambda: api.merge(1, 2),
            lambda: api.revoke("console"),
            api.relink,
            lambda: SiteStore(folder, Site()),
        )
        return {
            "crops": sum(len(api.crops(each)) for each in api.history(1)),
            "vectors": len(store.vectors.tracks(crowd.MODEL)),
            "console": api.credential_for(api.grant("console")).name,
            "refusals": list(map(refusal, changes)),
            "identities": len(list(api.identities())),
        }


def main(disk):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk], check=True)
    folder, filler, said = disk / "store", disk / "filler", {}
    batches = crowd.in_order(crowd.batches(crowd.corridor(4)))
    with SiteStore(folder, Site()) as store:
        feed(emptied(store), batches[:20])
        api = crosscam.Store(store)
        said["before"] = len(list(api.sightings()))
        filler.write_bytes(bytes(12_000_000))
        said["nearly full"] = refusal(lambda: feed(store, batches))
        said["readable"] = len(api.history(1))
        with contextlib.suppress(OSError):
            filler.write_bytes(bytes(25_000_000))
        wordy = api.acting_as("x" * 100_000, via="test")  # So that Redis soon needs another block for the audit log.
        said["full"] = refusal(lambda: [wordy.history(1) for _ in range(100)])
    said["opening"] = refusal(lambda: crosscam.open_store(folder))
    filler.unlink()
    with SiteStore(folder) as store:
        said["after"] = len(list(store.history.all_tracks()))
        feed(store, batches)
        said["carried on"] = crowd.grouping(store.history.all_tracks()) == crowd.true_grouping(crowd.corridor(4))
    subprocess.run(["mount", "-o", "remount,ro,bind", disk], check=True)
    said["read-only"] = on_read_only_media(folder)
    sys.stdout.write(json.dumps(said))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
