"""Writes files so that they survive a power cut, with as little waiting for the disk as the system allows."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MANY_FILES = 8
"""From this many files on, the whole file system is synced at once. That also waits for other programs' writes."""
SYNCING_THREADS = 16
LOCAL_FILE_SYSTEMS = {"ext4", "xfs", "f2fs", "tmpfs"}
"""File systems whose `syncfs` is as safe as an `fsync` of every file. FUSE, for example, is not one of them."""


def sync(path: Path | str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_all(paths: Iterable[Path | str]) -> None:
    """Syncs the paths from several threads, so that one write of the file system's journal serves many of them."""
    with ThreadPoolExecutor(SYNCING_THREADS, "sync") as pool:
        list(pool.map(sync, paths))


@functools.cache
def _syncs_as_a_whole(device: int) -> bool:
    """Whether `syncfs` is safe on a device. A line of mountinfo has the device third, and its type after a dash."""
    with contextlib.suppress(OSError):
        for mount in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
            if mount.split()[2] == f"{os.major(device)}:{os.minor(device)}":
                return mount.partition(" - ")[2].split()[0] in LOCAL_FILE_SYSTEMS
    return False


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _write(path: str, content: bytes) -> None:
    """Writes a file with system calls, because Python's file objects cost more than the writing does."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Makes a folder durably, but never its parent: a store that has been moved away must not be made anew."""
    if not folder.is_dir():
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def write_durably(root: Path, files: Mapping[str, bytes], drafts: Path | None = None) -> None:
    """Writes files named FOLDER/FILE under the root, and returns when they and their folders are on disk.

    Each is written in the folder `drafts`, by default the root, and then moved into place.
    """
    if not files:
        return
    make_folder(root)
    # Opened first, because `syncfs` reports the write errors since its descriptor was opened.
    descriptor = os.open(root, os.O_RDONLY)
    try:
        for name, content in files.items():
            draft, path = f"{drafts or root}/{name.replace('/', '-')}", f"{root}/{name}"
            _write(draft, content)
            try:
                os.replace(draft, path)  # noqa: PTH105 - a Path for each file is slow
            except FileNotFoundError:
                Path(path).parent.mkdir(exist_ok=True)
                Path(draft).replace(path)
        if len(files) >= MANY_FILES and _syncs_as_a_whole(os.fstat(descriptor).st_dev):
            if _libc().syncfs(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(root))
            return
    finally:
        os.close(descriptor)
    folders = {name.rpartition("/")[0] for name in files}
    sync_all([root, *(f"{root}/{name}" for name in (*files, *folders))])
