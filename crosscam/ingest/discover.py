"""Finds the recordings in the sources that the user named, checks them, and assigns them to cameras."""

import configparser
import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from crosscam.config import Site, camera_name
from crosscam.errors import InputError
from crosscam.ingest import crops_csv
from crosscam.ingest.crop_rows import Rows
from crosscam.ingest.embeddings import Embeddings
from crosscam.ingest.file_pattern import FilePattern
from crosscam.ingest.limits import check_camera_count
from crosscam.media import video

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    (".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg",
     ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv")
)  # fmt: skip


@dataclass
class Recording:
    """A video file, a folder of frames, or one camera's rows of a crops.csv."""

    path: Path
    kind: Literal["video", "frames", "crops"]
    camera: str
    named: bool
    """Whether the user or the recorder chose the camera's name. Otherwise it is taken from the file's name."""
    fingerprint: str = ""
    video_info: video.VideoInfo | None = None
    fps: float | None = None
    clock: datetime | None = None
    """The start time that the file's name gives."""
    rows: Rows = field(default_factory=Rows)

    @property
    def seconds(self) -> float:
        if self.video_info is None:
            return self.rows.times[-1] - self.rows.times[0]
        return self.video_info.seconds / (self.video_info.codec.interval * self.fps if self.fps else 1)


def discover(sources: Sequence[str], site: Site, embeddings: Embeddings | None = None) -> dict[str, list[Recording]]:
    """Returns each camera's recordings. `sources` default to the site file's. `embeddings` go with one crops.csv."""
    named = [_split_name(source) for source in sources] or [
        (name, site.folder / Path(camera.source.get_secret_value().replace("\\", "/")).expanduser())
        for name, camera in site.cameras.items()
        if camera.source
    ]
    if not named:
        raise InputError("nothing to read: name a source, or give the site file's cameras one")
    if embeddings:
        given = list(_from_csv(*_only_table(named), site, embeddings))
    else:
        given = [each for name, path in named for each in _recordings(path, name, site)]
    found = {(each.camera, each.path): each for each in given}
    _make_names_unique([each for each in found.values() if not each.named], site)
    check_camera_count(len({each.camera for each in found.values()}), "; a recorder's files need file_pattern")
    cameras: dict[str, dict[str, Recording]] = defaultdict(dict)
    for recording in found.values():
        try:
            recording.camera = camera_name(recording.camera)
        except ValueError as error:
            raise InputError(f"{recording.path}: {error}") from None
        if recording.kind != "crops":
            recording.video_info, recording.fingerprint = video.probe(recording.path), video.fingerprint(recording.path)
        recording.fps = site.camera(recording.camera).fps or recording.fps
        if recording.kind == "frames" and not recording.fps:
            log.warning("%s: assuming %d frames a second; a site file can set fps", recording.path, video.USUAL_FPS)
        kept = cameras[recording.camera].setdefault(recording.fingerprint + str(recording.clock), recording)
        if kept is not recording:
            log.warning("%s: skipped, as it is a copy of %s", recording.path, kept.path)
    return {camera: list(recordings.values()) for camera, recordings in sorted(cameras.items())}


def _split_name(source: str) -> tuple[str | None, Path]:
    """Splits `NAME=SOURCE` into the name and the path, unless the whole of it is an existing path."""
    splits = [(source[:at], source[at + 1 :]) for at in range(1, len(source) - 1) if source[at] == "="]
    paths = [(name, Path(rest).expanduser()) for name, rest in [(None, source), *splits]]
    return next(((name, path) for name, path in paths if os.path.exists(path)), paths[min(1, len(paths) - 1)])  # noqa: PTH110


def _existing(path: Path) -> Path:
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
        raise InputError(f"{path}: no such file or folder")
    return Path(os.path.abspath(path))  # noqa: PTH100 - a link's own name is the camera's, so links stay unresolved


def _is_table(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in (".csv", ".tsv")


def _only_table(named: Sequence[tuple[str | None, Path]]) -> tuple[Path, str | None]:
    """The one crops.csv that embeddings belong to, and any name that it was given."""
    paths = [_existing(path) for _, path in named]
    tables = [path / "crops.csv" if path.is_dir() else path for path in paths]
    for path, table in zip(paths, tables, strict=True):
        if not _is_table(table):
            raise InputError(f"{path}: is not a crops.csv, and a run with --embeddings reads nothing else")
    if len(tables) > 1:
        raise InputError(f"--embeddings goes with one crops.csv, not {len(tables)}; run each with its own embeddings")
    return tables[0], named[0][0]


def _recordings(path: Path, name: str | None, site: Site) -> Iterator[Recording]:
    path = _existing(path)
    pattern = FilePattern(site.file_pattern) if site.file_pattern else None
    if _is_table(path):
        yield from _from_csv(path, name, site)
    elif path.is_file():
        yield _from_video(path, name, pattern)
    elif not path.is_dir():
        raise InputError(f"{path}: neither a file nor a folder")
    elif videos := _videos_in(path):
        for file in videos:
            if pattern and not pattern.read(file):
                raise InputError(f"{file}: its name does not fit file_pattern {pattern.pattern}")
            yield _from_video(file, name, pattern)
    elif (path / "crops.csv").is_file():
        yield from _from_csv(path / "crops.csv", name, site)
    elif video.frame_files(path):
        yield Recording(path, "frames", name or path.name, bool(name), fps=_stated_fps(path))
    else:
        raise InputError(f"{path}: holds no videos, numbered frames or crops.csv")


def _videos_in(folder: Path) -> list[Path]:
    files = (path for path in folder.rglob("*") if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file())
    shown = (path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts))
    return sorted(shown, key=video.natural_order)


def _from_video(path: Path, name: str | None, pattern: FilePattern | None) -> Recording:
    in_name = pattern.read(path) if pattern else None
    camera, clock = (in_name[0] or path.parent.name, in_name[1]) if in_name else (path.stem, None)
    return Recording(path, "video", name or camera, bool(name or in_name), clock=clock)


def _from_csv(path: Path, name: str | None, site: Site, embeddings: Embeddings | None = None) -> Iterator[Recording]:
    if name:
        raise InputError(f"{path}: names its own cameras, so it cannot be called {name}")
    for camera, rows in crops_csv.read_rows(path, site.zone, embeddings).items():
        yield Recording(path, "crops", camera, True, rows.fingerprint(), rows=rows)


def _stated_fps(frames: Path) -> float | None:
    """The frame rate in the seqinfo.ini that MOTChallenge keeps beside a folder of frames, if there is one."""
    facts = configparser.ConfigParser()
    try:
        facts.read(frames.parent / "seqinfo.ini", "utf-8-sig")
        fps = facts.getfloat("Sequence", "frameRate", fallback=None)
        if fps is not None and not 0 < fps < math.inf:
            raise ValueError(fps)
        return fps
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{frames.parent / 'seqinfo.ini'}: its frameRate cannot be read") from error


def _make_names_unique(recordings: list[Recording], site: Site) -> None:
    """Renames cameras that share a name. Two files called `video.mp4` become `north/video` and `south/video`."""
    by_name = defaultdict(list)
    for recording in recordings:
        by_name[recording.camera].append(recording)
    for name, group in by_name.items():
        if len(group) == 1:
            continue
        if name in site.cameras:
            raise InputError(f"{group[0].path} and {group[1].path} could both be the site's {name}; write NAME=FILE")
        common = os.path.commonpath([each.path.parent for each in group])
        paths = [each.path.relative_to(common) for each in group]
        stems = [path.with_name(name) for path in paths]
        for recording, path in zip(group, stems if len(set(stems)) == len(stems) else paths, strict=True):
            recording.camera = path.as_posix()
