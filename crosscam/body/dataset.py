"""Renders the multi-view version of a folder of crops. A render can be stopped and resumed."""

import collections
import contextlib
import logging
import shutil
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from crosscam.body.fit import Fitter
from crosscam.body.model import Body
from crosscam.body.views import VIEWPOINTS, Colouring, Figure
from crosscam.engines.engine import map_on_all_cores
from crosscam.errors import InputError
from crosscam.media.files import picture_bytes, ply_bytes, write_whole
from crosscam.media.pictures import PICTURE_SUFFIXES, read_picture

log = logging.getLogger(__name__)

MANIFEST = "render.json"
LOCK = ".lock"
SCRATCH = ".unfinished"
FORMAT_VERSION = 1


class Style(msgspec.Struct, frozen=True):
    """What to render of each crop: the colouring, a view's height, and the numbers of views and cloud points."""

    look: Colouring
    height: int
    views: int
    points: int

    def draw(self, figure: Figure, look: Colouring | None = None) -> np.ndarray:
        return figure.views(np.arange(self.views), (self.height, self.height // 2), look or self.look)


class Grouping(msgspec.Struct, frozen=True):
    """How an MV-ReID model scored and grouped the views of one crop."""

    view_scores: list[float]
    view_groups: list[int]
    """For each of the fixed views, an index into the weights."""
    group_weights: list[float]


class Grouper(msgspec.Struct, frozen=True):
    """An MV-ReID model's name, and the function that groups a crop's views with it."""

    name: str
    group: Callable[[np.ndarray], Grouping]


class RenderStatus(StrEnum):
    RENDERED = "rendered"
    NO_KEYPOINTS = "rendered standing, for lack of keypoints"
    KEPT = "already there"
    UNREADABLE = "unreadable and skipped"


class DatasetRender:
    """Renders each picture under `source` into `views`, `seen` and `points` under `output`, in the same layout."""

    def __init__(self, source: Path, output: Path, body: Body, style: Style, model: Grouper | None = None) -> None:
        self._model = model
        self._source, self._output, self._body, self._style = source.resolve(), output.resolve(), body, style
        if self._source.is_relative_to(self._output):
            raise InputError(f"--output {output} is or holds the data set; name a new folder")
        self.pictures = sorted(self._pictures_under(self._source, set()))
        if not self.pictures:
            raise InputError(f"{source} holds no pictures")
        self._namesakes = collections.Counter(path.with_suffix("") for path in self.pictures)

    def run(self) -> Iterator[RenderStatus]:
        """Renders what is missing or older than its picture, on all cores. Yields once for each picture."""
        with self._claim_output():
            pending = []
            for picture in self.pictures:
                if self._is_done(picture):
                    yield RenderStatus.KEPT
                else:
                    pending.append(picture)
            if pending:
                fitter = Fitter(self._body)
                yield from map_on_all_cores(lambda picture: self._render(picture, fitter), pending)

    def _pictures_under(self, folder: Path, above: set[Path]) -> Iterator[Path]:
        """Yields the pictures in a folder tree. It follows symbolic links, but skips loops and earlier renders."""
        real = folder.resolve()
        if real in above or real == self._output or (above and (folder / MANIFEST).exists()):
            return
        try:
            paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}") from error
        for path in paths:
            if path.is_dir():
                yield from self._pictures_under(path, above | {real})
            elif path.suffix.lower() in PICTURE_SUFFIXES:
                yield path.relative_to(self._source)

    @contextlib.contextmanager
    def _claim_output(self) -> Iterator[None]:
        output, scratch = self._output, self._output / SCRATCH
        facts = {
            "format": FORMAT_VERSION,
            "source": str(self._source),
            "body": self._body.fingerprint,
            "model": self._model.name if self._model else None,
            **msgspec.structs.asdict(self._style),
            "viewpoints": VIEWPOINTS[: self._style.views].round(4).tolist(),
        }
        manifest = msgspec.json.format(msgspec.json.encode(facts), indent=0)
        lock = FileLock(output / LOCK, timeout=0)
        try:
            output.mkdir(parents=True, exist_ok=True)
            if (output / MANIFEST).exists():
                if (output / MANIFEST).read_bytes() != manifest:
                    raise InputError(f"{output} holds a render of other data or with other options; see its {MANIFEST}")
            elif any(path.name not in (LOCK, SCRATCH) for path in output.iterdir()):
                raise InputError(f"{output} is not empty and holds no earlier render; name a new folder")
            lock.acquire()
            scratch.mkdir(exist_ok=True)
        except Timeout as error:
            raise InputError(f"another render is writing to {output}") from error
        except OSError as error:
            raise InputError(f"{output} cannot be used as a folder: {error.strerror}") from error
        try:
            write_whole(output / MANIFEST, manifest, scratch)
            yield
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            lock.release()

    def _files(self, picture: Path) -> dict[str, Path]:
        stem = picture.with_suffix("")
        name = stem if self._namesakes[stem] == 1 else picture
        wanted = {"views": ".jpg"}
        if self._style.look != Colouring.GREY:
            wanted["seen"] = ".png"
        if self._style.points:
            wanted["points"] = ".ply"
        if self._model:
            wanted["groups"] = ".json"
        return {kind: self._output / kind / f"{name}{suffix}" for kind, suffix in wanted.items()}

    def _is_done(self, picture: Path) -> bool:
        try:
            changed = (self._source / picture).stat().st_mtime
            made = (file.stat() for file in self._files(picture).values())
            return all(each.st_size and each.st_mtime >= changed for each in made)
        except OSError:
            return False

    def _render(self, picture: Path, fitter: Fitter) -> RenderStatus:
        try:
            crop = read_picture(self._source / picture)
        except InputError as error:
            log.warning("Skipped %s", error)
            return RenderStatus.UNREADABLE
        grouping = self._model.group(crop) if self._model else None
        figure = Figure(self._body, fitter.fit(crop), crop)
        strip = np.hstack(list(self._style.draw(figure)))
        for kind, file in self._files(picture).items():
            if kind == "points":
                content = ply_bytes(figure.point_cloud(self._style.points, self._style.look))
            elif kind == "groups":
                content = msgspec.json.encode(grouping)
            else:
                content = picture_bytes(strip[..., 3] if kind == "seen" else strip[..., :3], file.suffix)
            write_whole(file, content, self._output / SCRATCH)
        return RenderStatus.RENDERED if figure.fit.found else RenderStatus.NO_KEYPOINTS
