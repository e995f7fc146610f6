"""The `Store` methods for crops, footage, search by picture and exports."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal, TypeAlias, get_args

from crosscam.client.base import LONGEST_WAIT_SECONDS, Base, Time, check_limit
from crosscam.errors import InputError, NotFoundError
from crosscam.messages import Crop
from crosscam.results import Candidate, Marked, Picture, Rectangle, Sighting
from crosscam.store.records import TrackRecord

if TYPE_CHECKING:
    import numpy as np

    from crosscam.client.search import Searcher

ExportFormat = Literal["boxes", "tracks", "mot", "video"]
Image: TypeAlias = "str | os.PathLike[str] | np.ndarray"


class Pictures(Base):
    def crops(self, sighting: Sighting | str) -> list[bytes]:
        """Returns a sighting's crops as JPEG files, exactly as they were embedded. The call is audited."""
        track = self._record(sighting)
        crops = self._crops(track)
        self._log("view", [track.identity], "crops")
        return [crop.image for crop in crops]

    def thumbnail(self, sighting: Sighting | str) -> bytes:
        """Returns one of a sighting's clearest crops as a JPEG file. Lists show many, so the call is not audited."""
        track = self._record(sighting)
        if not (crops := self._crops(track)):
            raise NotFoundError(f"track {track.label} has no crop")
        best = [crop for crop in crops if crop.clear] or crops
        return best[len(best) // 2].image

    def has_footage(self, sighting: Sighting | str) -> bool:
        """Returns whether a sighting's recording is still in place and unchanged, as `frame` and `clip` need."""
        from crosscam.client.exports.footage import parts_of

        return bool(parts_of(self._store, self._record(sighting)))

    def frame(self, sighting: Sighting | str, at: Time = None) -> Picture:
        """Returns a sighting's masked frame nearest to the time `at`, or else a typical one. The call is audited."""
        from crosscam.client.exports.footage import frame_of

        track = self._record(sighting)
        picture = frame_of(self._store, track, None if at is None else self._period(at, None)[0])
        self._log("view", [track.identity], "footage")
        return picture

    def clip(self, sighting: Sighting | str, since: Time = None) -> bytes:
        """Returns four seconds of a sighting from `since`, as a masked MP4 file with its box. The call is audited."""
        from crosscam.client.exports.footage import clip_of

        track = self._record(sighting)
        clip = clip_of(self._store, track, self._period(since, None)[0])
        self._log("view", [track.identity], "footage")
        return clip

    def camera_picture(self, camera: str, *, wait: float = 0) -> Picture | None:
        """Returns a camera's recent picture with everyone's boxes, or None if there is none.

        A live camera only starts to send previews at the first call, so give `wait` some seconds, at most 30.
        """
        (camera,) = self._known_cameras([camera])
        state = self._history.camera_states().get(camera)
        if state and state.kind != "live":
            from crosscam.client.exports.footage import latest_frame

            return latest_frame(self._store, camera, state.source)
        if not (latest := self._store.previews.latest(camera, min(wait, LONGEST_WAIT_SECONDS))):
            return None
        # Someone may have been moved, or erased, since the matcher sent the preview.
        identities = {track.id: track.identity for track in self._history.tracks(each[0] for each in latest.boxes)}
        boxes = [Marked.of(track, identities.get(track, identity), box) for track, identity, box in latest.boxes]
        preview = latest.preview
        return Picture(preview.time, preview.image, preview.width, preview.height, boxes)

    def people_in(self, image: Image) -> list[Rectangle]:
        """Returns the boxes of the people in a picture file or BGR array, largest first. A crop is one box."""
        from crosscam.client.search import pixels_of

        return self._searcher().people_in(pixels_of(image))

    def search(
        self,
        image: Image,
        *,
        limit: int = 10,
        person: int | Rectangle = 1,
        cameras: Sequence[str] = (),
        since: Time = None,
        until: Time = None,
    ) -> list[Candidate]:
        """Returns the `limit` identities most like a person in a picture file or BGR array. The call is audited.

        `person` is a box, or a position in the list of `people_in`, counted from 1. The best match comes first.

        >>> [candidate.identity for candidate in store.search("photo.png")]
        [2, 1]
        """
        from crosscam.client.search import pixels_of

        check_limit(limit)
        picture, where = pixels_of(image), (self._known_cameras(cameras), self._period(since, until))
        found: list[Candidate] = []
        if self._history.count_identities():
            searcher = self._searcher()
            box = searcher.choose(picture, person, image if isinstance(image, str | os.PathLike) else "the picture")
            nearest = searcher.nearest(picture, box, limit, *where)
            sightings = zip(self._describe(track for track, _ in nearest), nearest, strict=True)
            found = [Candidate(each.identity or 0, round(cosine, 3), each, box) for each, (_, cosine) in sightings]
        self._log("search", [each.identity for each in found])
        return found

    def export(
        self, format: ExportFormat, output: str | os.PathLike[str], *, identity: int | None = None
    ) -> list[Path]:
        """Writes the results to `output`, and returns the files written. The call is audited.

        "boxes" and "tracks" are one CSV file. "mot" and "video" are a file for each source, in the folder `output`.
        With an `identity`, "video" shows that person alone and blurs everything around them.
        """
        if identity is not None and format != "video":
            raise InputError("one person is exported as video; `crosscam history --json` lists their sightings")
        identity = None if identity is None else self._history.current(identity)
        if format not in get_args(ExportFormat):
            raise InputError(f"{format} is not a format; choose boxes, tracks, mot or video")
        path = Path(output)
        self._log("export", [identity], f"{format} to {path.absolute()}")
        if format != "video":
            from crosscam.client.exports.tables import WRITERS

            return WRITERS[format](self._store, path)
        from crosscam.client.exports.videos import write_annotated, write_person

        return write_person(self._store, path, identity) if identity else write_annotated(self._store, path)

    def export_person(self, identity: int, file: BinaryIO) -> None:
        """Writes a ZIP archive of an identity's videos and `sightings.json` to an open file. The call is audited."""
        from crosscam.client.exports.videos import write_archive

        identity = self._history.current(identity)
        self._log("export", [identity], "video and sightings as a ZIP file")
        write_archive(self._store, file, identity, list(self._describe(self._history.tracks_of(identity))))

    def _crops(self, track: TrackRecord) -> list[Crop]:
        """Returns the track's crops that have a picture, and raises if it has only embeddings."""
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
