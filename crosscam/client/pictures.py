"""Crops, footage, search and exports."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

from crosscam.client.base import Base, Time, check_limit, guarded
from crosscam.errors import InputError, NotFoundError
from crosscam.messages import Crop
from crosscam.results import Candidate, Marked, Picture, Rectangle, Sighting
from crosscam.store.records import TrackRecord

if TYPE_CHECKING:
    import numpy as np

    from crosscam.client.search import Searcher

ExportFormat = Literal["boxes", "tracks", "mot", "video"]

LONGEST_WAIT_SECONDS = 30.0


class Pictures(Base):
    @guarded
    def crops(self, sighting: Sighting | str) -> list[bytes]:
        """A sighting's crops as JPEG files, exactly as they were embedded."""
        track = self._record(sighting)
        crops = self._crops(track)
        self._log("view", [track.identity], "crops")
        return [crop.image for crop in crops]

    @guarded
    def thumbnail(self, sighting: Sighting | str) -> bytes:
        """The middle one of its clearest crops. Lists show many of these, so they are not logged."""
        track = self._record(sighting)
        if not (crops := self._crops(track)):
            raise NotFoundError(f"track {track.label} has no crop")
        best = [crop for crop in crops if crop.clear] or crops
        return best[len(best) // 2].image

    @guarded
    def has_footage(self, sighting: Sighting | str) -> bool:
        """Whether its recording is at hand, for `frame` and `clip`."""
        from crosscam.client.exports.footage import TrackFootage

        return bool(TrackFootage(self._store, self._record(sighting)).parts)

    @guarded
    def frame(self, sighting: Sighting | str, at: Time = None) -> Picture:
        """A frame from its recording, masks applied, with its box. The default is one that is quick to find."""
        from crosscam.client.exports.footage import frame_of

        track = self._record(sighting)
        picture = frame_of(self._store, track, None if at is None else self._period(at, None)[0])
        self._log("view", [track.identity], "footage")
        return picture

    @guarded
    def clip(self, sighting: Sighting | str, since: Time = None) -> bytes:
        """A few seconds of its recording as a small MP4 file, masks applied, with its box drawn on."""
        from crosscam.client.exports.footage import clip_of

        track = self._record(sighting)
        clip = clip_of(self._store, track, self._period(since, None)[0])
        self._log("view", [track.identity], "footage")
        return clip

    @guarded
    def camera_picture(self, camera: str, *, wait: float = 0) -> Picture | None:
        """A recent picture with everyone's boxes. A live camera sends them from the first call about it."""
        (camera,) = self._known([camera])
        state = self._history.camera_states().get(camera)
        if state and state.kind != "live":
            from crosscam.client.exports.footage import latest_frame

            return latest_frame(self._store, camera, state.source)
        if not (view := self._store.viewer.latest(camera, min(wait, LONGEST_WAIT_SECONDS))):
            return None
        # Someone may have been moved, or erased, since the matcher sent it.
        identities = {track.id: track.identity for track in self._history.tracks(each[0] for each in view.boxes)}
        boxes = [Marked.of(track, identities.get(track, identity), corners) for track, identity, corners in view.boxes]
        return Picture(view.snapshot.time, view.snapshot.image, view.snapshot.width, view.snapshot.height, boxes)

    @guarded
    def people_in(self, image: "str | os.PathLike[str] | np.ndarray") -> list[Rectangle]:
        """Those whom `search` can look for in a picture, largest first. A crop is its own box."""
        from crosscam.client.search import pixels_of

        return self._searcher().people_in(pixels_of(image))

    @guarded
    def search(
        self,
        image: "str | os.PathLike[str] | np.ndarray",
        *,
        limit: int = 10,
        person: int | Rectangle = 1,
        cameras: Sequence[str] = (),
        since: Time = None,
        until: Time = None,
    ) -> list[Candidate]:
        """Who looks like someone in a file or in BGR pixels. `person` counts from the largest, or is a box."""
        from crosscam.client.search import pixels_of

        check_limit(limit)
        picture, where = pixels_of(image), (self._known(cameras), self._period(since, until))
        found: list[Candidate] = []
        if self._history.count_identities():
            searcher = self._searcher()
            box = searcher.choose(picture, person, image if isinstance(image, str | os.PathLike) else "the picture")
            nearest = searcher.nearest(picture, box, limit, *where)
            sightings = zip(self._describe(track for track, _ in nearest), nearest, strict=True)
            found = [Candidate(each.identity or 0, round(cosine, 3), each, box) for each, (_, cosine) in sightings]
        self._log("search", [each.identity for each in found])
        return found

    @guarded
    def export(
        self, format: ExportFormat, output: str | os.PathLike[str], *, identity: int | None = None
    ) -> list[Path]:
        """Writes the store's results, or a video of one person alone, and returns the files written."""
        from crosscam.client.exports import writer_for

        if identity is not None and format != "video":
            raise InputError("one person is exported as video; `crosscam history --json` lists their sightings")
        identity = None if identity is None else self._history.current(identity)
        write = writer_for(format, identity)
        self._log("export", [identity], f"{format} to {Path(output).absolute()}")
        return write(self._store, Path(output))

    @guarded
    def export_person(self, identity: int, file: BinaryIO) -> None:
        """Writes a ZIP file with their videos, as `export` makes them, and their sightings as JSON."""
        from crosscam.client.exports.person import write_archive

        identity = self._history.current(identity)
        self._log("export", [identity], "video and sightings as a ZIP file")
        write_archive(self._store, file, identity, list(self._describe(self._history.tracks_of(identity))))

    def _crops(self, track: TrackRecord) -> list[Crop]:
        """Those that have a picture."""
        crops = [crop for segment in self._store.segments(track.id) for crop in segment.crops]
        pictured = [crop for crop in crops if crop.image]
        if crops and not pictured:
            raise NotFoundError(f"track {track.label} has no pictures, because it was stored from embeddings alone")
        return pictured

    def _searcher(self) -> "Searcher":
        from crosscam.client.search import Searcher
        from crosscam.runtime.supplied import require_network

        require_network(self._history, "be searched by picture")
        return self._store.once("searcher", lambda: Searcher(self._store))
