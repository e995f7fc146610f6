"""Packs a small store, made from the demo's film, for later releases to open: python scripts/make_store_fixture.py

Run it when the store's format is raised, and keep the older archives.
"""

import contextlib
import shutil
import tarfile
import tempfile
from pathlib import Path

import crosscam
from crosscam.demo import film
from crosscam.store.records import STORE_FORMAT

ARCHIVE = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / f"store-{STORE_FORMAT}.tar.gz"
WORKING_FOLDER = Path("/proc/self/cwd")
"""A store keeps its recordings' whole paths. This one names no folder of the machine that made it."""
SECONDS = 14


def make_store() -> None:
    videos = film.write_videos(Path("film"), SECONDS)
    Path("site.yaml").write_text("timezone: Europe/Paris")
    crosscam.run([WORKING_FOLDER / each for each in videos], "store", site="site.yaml", start="2026-06-01T09:00")
    with crosscam.open_store("store").acting_as("operator", via="python") as store:
        journeys = sorted((store.history(each.identity) for each in store.identities()), key=len)
        first, second = journeys[-1], journeys[-2]
        store.confirm(first[-1])
        store.undo(store.split(second[0].identity or 0, [second[-1].id]).correction)
        store.hold(first[0].identity or 0, "kept for the tests")
        store.forget(journeys[0][0].identity or 0)
    shutil.rmtree("store/run")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        make_store()
        if leaks := [path for path in Path().rglob("*") if path.is_file() and scratch.encode() in path.read_bytes()]:
            raise SystemExit(f"{leaks[0]} holds a path of this machine")
        with tarfile.open(ARCHIVE, "w:gz") as archive:
            archive.add("store", filter=anonymous)
    print(f"Wrote {ARCHIVE}: {ARCHIVE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
