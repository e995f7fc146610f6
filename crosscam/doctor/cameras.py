"""Checks that each camera of the site file gives a picture."""

import functools
import itertools
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

from crosscam.config import Site
from crosscam.doctor.findings import Check, Findings
from crosscam.ingest.cameras import LiveCamera, is_address, live_cameras, retention_of
from crosscam.ingest.connecting import Connector
from crosscam.ingest.discover import discover
from crosscam.ingest.live import CameraReader, cause_of
from crosscam.ingest.trust import Lookup, Trust
from crosscam.media.decoding import Decoder, Frame
from crosscam.messages import VideoChunk
from crosscam.store.certificates import Certificates
from crosscam.store.site_store import SiteStore

AT_ONCE = 32
MOST_CHUNKS = 20
"""Number of chunks, a few seconds of video, within which a picture must arrive."""
ADVICE = {
    "crosscam trust": "If nobody reset or replaced the camera, someone may be in between: do not accept it.",
    "without the store": "Mend the store first.",
    "certificate": "Correct its ca_file, or give the camera a certificate for the host that its source names.",
    "digest": "Run `pip install 'av>=19.1'`, or change the camera's security settings. No password was tried.",
    "redirects": "Correct its source in the site file.",
    "401": "Correct the user and the password in its source, with / ? # @ percent-encoded.",
    "403": "Give its user the right to watch this stream.",
    "404": "Correct the path in its source; the camera's manual gives it.",
    "refused": "Check the port in its source, and that RTSP is turned on in the camera.",
}
USUAL_ADVICE = "Check that the camera is on and can be reached from here, and correct its source in the site file."


def check_cameras(findings: Findings, site: Site, folder: Path | None = None) -> None:
    """`folder` is the store, which knows the certificates that the cameras are trusted by."""
    sources = {name: camera.source.get_secret_value() for name, camera in site.cameras.items() if camera.source}
    if any(map(is_address, sources.values())):
        with findings.about("retention", "Add a line such as `retention: 72h` to the site file.") as found:
            found.ok(f"what live cameras see is kept for {retention_of(site) / 3600:g} hours")

    def check(name: str) -> Findings:
        own, alone = Findings(), {"cameras": {name: site.cameras[name]}, "retention": timedelta.max}
        with own.about(f"camera {name}", "Correct its source in the site file.") as found:
            if is_address(sources[name]):
                _check_live(found, site.model_copy(update=alone), connector, first_seen)
            else:
                _check_recorded(found, site.model_copy(update=alone))
        return own

    first_seen: dict[str, str] = {}
    with _read_only_lookup(site, folder, first_seen) as lookup, ThreadPoolExecutor(AT_ONCE) as pool:
        connector = Connector(Trust(lookup))
        findings.extend(itertools.chain.from_iterable(pool.map(check, sources)))


@contextmanager
def _read_only_lookup(site: Site, folder: Path | None, first_seen: dict[str, str]) -> Iterator[Lookup]:
    """Looks certificates up where a run would, but notes new ones in `first_seen` and not in the store."""

    @functools.cache
    def certificates() -> Certificates | None:
        if folder and (folder.is_file() or (folder / "store.json").exists()):
            return Certificates(opened.enter_context(SiteStore(folder)).history)
        if site.stores.redis:
            scratch = Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="crosscam-doctor-")))
            return Certificates(opened.enter_context(SiteStore(scratch, site)).history)
        return None

    def lookup(server: str, fingerprint: str) -> str:
        stored = certificates()
        return (stored and stored.trusted(server)) or first_seen.setdefault(server, fingerprint)

    with ExitStack() as opened:
        yield lookup


def _check_recorded(found: Check, site: Site) -> None:
    recordings = [each for own in discover((), site).values() for each in own]
    count = f"{len(recordings):,} recording{'s' * (len(recordings) != 1)}"
    found.ok(f"{count} of {sum(each.seconds for each in recordings):,.0f} s")


def _check_live(found: Check, site: Site, connector: Connector, first_seen: dict[str, str]) -> None:
    (camera,) = live_cameras((), site)
    seen = _FirstFrameReader(camera, connector).first_frame()
    if not camera.ca_file and (fingerprint := first_seen.get(camera.server)):
        mend = "Compare it with the camera's own pages. The first run trusts the certificate that it finds."
        found.note(f"its certificate is new to this site, and has the SHA-256 {fingerprint}", mend)
    if isinstance(seen, Frame):
        found.ok(f"{camera.location} sends {seen.codec.name} at {seen.size[1]}x{seen.size[0]}")
    else:
        mend = next((mend for sign, mend in ADVICE.items() if sign in seen), USUAL_ADVICE)
        found.failed(f"{camera.location}: {seen}", mend)


class _FirstFrameReader(CameraReader):
    """Connects to a camera as a run does, but only once, and only until the first picture."""

    def __init__(self, camera: LiveCamera, connector: Connector) -> None:
        super().__init__(camera, self._decode, connector)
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
