"""Checks that each camera of the site file gives a picture."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from crosscam.config import Site
from crosscam.doctor.findings import Check, Findings
from crosscam.ingest.cameras import LiveCamera, is_address, live_cameras, retention_of
from crosscam.ingest.discover import discover
from crosscam.ingest.live import CameraReader, cause_of
from crosscam.media.decoding import Decoder, Frame
from crosscam.messages import VideoChunk

AT_ONCE = 32
MOST_CHUNKS = 20
"""Number of chunks, a few seconds of video, within which a picture must arrive."""
ADVICE = {
    "401": "Correct the user and the password in its source, with / ? # @ percent-encoded.",
    "403": "Give its user the right to watch this stream.",
    "404": "Correct the path in its source; the camera's manual gives it.",
    "refused": "Check the port in its source, and that RTSP is turned on in the camera.",
}
USUAL_ADVICE = "Check that the camera is on and can be reached from here, and correct its source in the site file."


def check_cameras(findings: Findings, site: Site) -> None:
    sources = {name: camera.source.get_secret_value() for name, camera in site.cameras.items() if camera.source}
    if any(map(is_address, sources.values())):
        with findings.about("retention", "Add a line such as `retention: 72h` to the site file.") as found:
            found.ok(f"what live cameras see is kept for {retention_of(site) / 3600:g} hours")

    def check(name: str) -> Findings:
        own, alone = Findings(), {"cameras": {name: site.cameras[name]}, "retention": timedelta.max}
        with own.about(f"camera {name}", "Correct its source in the site file.") as found:
            (_check_live if is_address(sources[name]) else _check_recorded)(found, site.model_copy(update=alone))
        return own

    with ThreadPoolExecutor(AT_ONCE) as pool:
        findings.extend(itertools.chain.from_iterable(pool.map(check, sources)))


def _check_recorded(found: Check, site: Site) -> None:
    recordings = [each for own in discover((), site).values() for each in own]
    count = f"{len(recordings):,} recording{'s' * (len(recordings) != 1)}"
    found.ok(f"{count} of {sum(each.seconds for each in recordings):,.0f} s")


def _check_live(found: Check, site: Site) -> None:
    (camera,) = live_cameras((), site)
    seen = _FirstFrameReader(camera).first_frame()
    if isinstance(seen, Frame):
        found.ok(f"{camera.location} sends {seen.codec.name} at {seen.size[1]}x{seen.size[0]}")
    else:
        mend = next((mend for sign, mend in ADVICE.items() if sign in seen), USUAL_ADVICE)
        found.failed(f"{camera.location}: {seen}", mend)


class _FirstFrameReader(CameraReader):
    """Connects to a camera as a run does, but only once, and only until the first picture."""

    def __init__(self, camera: LiveCamera) -> None:
        super().__init__(camera, self._decode)
        self._decoder: Decoder | None = None
        self._frames: list[Frame] = []

    def first_frame(self) -> Frame | str:
        """Returns the first frame, or the reason why none came."""
        try:
            self.read_connection()
        except Exception as error:
            self._cause = cause_of(error)
        return self._frames[0] if self._frames else self._cause or "it sends no picture that can be decoded"

    def _decode(self, chunk: VideoChunk) -> bool:
        self._decoder = self._decoder or Decoder(chunk.source, chunk.codec)
        self._frames += [frame for packet in chunk.packets for frame in self._decoder.decode(packet)]
        if self._frames or chunk.number >= MOST_CHUNKS:
            self.stop.set()
        return True
