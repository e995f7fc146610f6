"""Connecting to live cameras: their certificates, and passwords that they refuse."""

import re
import threading
import time

import pytest
from typer.testing import CliRunner

from crosscam.cli.app import app
from crosscam.config import Site, Stores
from crosscam.doctor.cameras import check_cameras
from crosscam.doctor.findings import Findings
from crosscam.errors import InputError, NotFoundError, StoreError
from crosscam.ingest import connecting
from crosscam.ingest.cameras import CameraError, live_cameras
from crosscam.ingest.connecting import Connector
from crosscam.ingest.live import LiveIngest
from crosscam.ingest.trust import Trust
from crosscam.store.certificates import Certificates
from tests.support.cameras import Certificate, ScriptedCamera, rtsps_camera
from tests.support.servers import wait_for
from tests.support.services import PASSWORD

MD5, SHA256 = (f'WWW-Authenticate: Digest realm="camera", nonce="1", algorithm={each}' for each in ("MD5", "SHA-256"))


def site_of(source, **settings):
    return Site(retention="1h", cameras={"door": {"source": source, **settings}})


def read(source, lookup=None, connector=None, **settings):
    """The codec of a camera that has sent a packet."""
    (camera,) = live_cameras((), site_of(source, **settings))
    with (connector or Connector(Trust(lookup or {}.setdefault))).open(camera) as (container, _):
        return next(packet for packet in container.demux() if packet.size).stream.codec_context.name


def doctor(site, folder=None):
    check_cameras(findings := Findings(), site, folder)
    return [each for each in findings if each.subject.startswith("camera")]


@pytest.fixture
def first(tmp_path):
    """As cameras make their own: self-signed, for another name, and expired."""
    return Certificate(tmp_path, "first", host="DNS:camera.invalid", days=-1)


@pytest.fixture
def second(tmp_path):
    return Certificate(tmp_path, "second")


def test_rtsps_is_read_by_its_first_certificate_or_its_authority_and_by_no_other(tmp_path, second, first, videos):
    signed, trusted = Certificate(tmp_path, "signed", signer=second), {}
    with rtsps_camera(tmp_path, signed, videos[0]) as source:
        assert read(source, trusted.setdefault) == "h264"
        assert list(trusted.values()) == [signed.fingerprint]
        assert read(source, ca_file=str(second.public)) == "h264"
        with pytest.raises(CameraError, match="has changed"):
            read(source, lambda *_: first.fingerprint)
        with pytest.raises(CameraError, match="refuses the user or the password"):
            read(source.replace(PASSWORD, "wrong"))


def test_a_changed_certificate_gets_no_request_until_the_line_is_followed(store, first, second, running):
    camera, lookup = running(ScriptedCamera(first)), Certificates(store.history).trust_if_first
    assert read(camera.source("https"), lookup) == "mjpeg"
    assert {each["Host"] for each in camera.requests} == {camera.server}
    camera.certificate, camera.requests = second, []
    for scheme in ("https", "rtsps"):
        with pytest.raises(CameraError, match="has changed") as raised:
            read(camera.source(scheme), lookup)
    assert not camera.requests
    assert PASSWORD not in str(raised.value)

    words = re.search("`crosscam (.*)`", str(raised.value))[1].split()
    assert CliRunner().invoke(app, [*words, "--store", str(store.folder)]).exit_code == 0
    assert read(camera.source("https"), lookup) == "mjpeg"
    camera.certificate = first
    with pytest.raises(CameraError, match="has changed"):
        read(camera.source("https"), lookup)


@pytest.mark.parametrize(("fingerprint", "error"), [("ab" * 20, InputError), (":".join(["AB"] * 32), NotFoundError)])
def test_trust_refuses_a_short_fingerprint_and_an_unknown_camera(store, fingerprint, error):
    done = CliRunner().invoke(app, ["trust", "door:322", fingerprint, "--store", str(store.folder)])
    assert isinstance(done.exception, error)
    assert not Certificates(store.history).trusted("door:322")


def test_without_the_store_only_a_camera_that_is_known_already_is_read(first, second, running):
    known, new, down = running(ScriptedCamera(first)), running(ScriptedCamera(first)), []

    def lookup(*_):
        if down:
            raise StoreError("Redis failed")

    connector = Connector(Trust(lookup))
    read(known.source("https"), connector=connector)
    down.append(True)
    assert read(known.source("https"), connector=connector) == "mjpeg"
    known.certificate = second
    for camera, cause in ((known, "has changed"), (new, "without the store: Redis failed")):
        with pytest.raises(CameraError, match=cause):
            read(camera.source("https"), connector=connector)
    assert not new.requests


@pytest.mark.parametrize(
    ("made", "cause"),
    [({"signer": None}, "self.signed"), ({"host": "DNS:a.invalid"}, "mismatch"), ({"days": -1}, "expired")],
)
def test_a_stated_authority_must_vouch_for_this_host_now(tmp_path, second, running, made, cause):
    camera = running(ScriptedCamera(Certificate(tmp_path, "camera", **{"signer": second, **made})))
    with pytest.raises(CameraError, match=cause):
        read(camera.source("https"), ca_file=str(second.public))
    assert not camera.requests


def test_an_authority_that_cannot_apply_is_named(first, running):
    camera = running(ScriptedCamera(first))
    for scheme, file, cause in (
        ("http", first.public, "must start with rtsps"),
        ("https", first.public.with_name("gone.pem"), "no such file"),
        ("https", first.key, "PEM"),
    ):
        with pytest.raises((InputError, CameraError), match=cause):
            read(camera.source(scheme), ca_file=str(file))
    assert not camera.requests


@pytest.mark.parametrize(
    ("scheme", "to"), [("rtsps", "rtsp"), ("rtsps", "rtsps"), ("https", "https"), ("rtsp", "rtsps")]
)
def test_a_redirection_does_not_get_round_the_check(first, second, running, scheme, to):
    other = running(ScriptedCamera(second if to.endswith("s") else None))
    moved = [f"Location: {to}://{other.server}/stream"]
    camera = running(ScriptedCamera(first if scheme.endswith("s") else None, 302, moved))
    with pytest.raises(CameraError, match="redirects"):
        read(camera.source(scheme))
    assert not other.requests


def test_the_tunnel_avoids_a_proxy_and_leaves_no_thread(first, running, monkeypatch):
    camera, proxy = running(ScriptedCamera(first)), running(ScriptedCamera())
    monkeypatch.setenv("http_proxy", f"http://{proxy.server}")
    monkeypatch.delenv("no_proxy", raising=False)
    assert read(camera.source("https")) == "mjpeg"
    assert not proxy.requests
    wait_for(lambda: all(each.name != "tunnel" for each in threading.enumerate()), "the tunnel to close", 10)


def test_the_doctor_checks_certificates_and_stores_none(store, first, second, running):
    camera, certificates = running(ScriptedCamera(first)), Certificates(store.history)
    site = site_of(camera.source("https"))
    for folder in (None, store.folder):
        note, seen = doctor(site, folder)
        assert (note.state, seen.state) == ("note", "ok")
        assert first.fingerprint in note.detail
    assert not certificates.trust_if_first(camera.server, first.fingerprint)
    assert [each.state for each in doctor(site, store.folder)] == ["ok"]
    camera.certificate, camera.requests = second, []
    outside = Stores(redis=f"unix://{store.history.redis.get_connection_kwargs()['path']}")
    for (refused,) in (doctor(site, store.folder), doctor(site.model_copy(update={"stores": outside}))):
        assert f"crosscam trust {camera.server} {second.fingerprint}" in refused.detail
    assert not camera.requests


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_refused_password_is_not_tried_again_for_minutes(running, caplog, scheme):
    camera = running(ScriptedCamera(None, 401, [MD5]))
    ingest = running(LiveIngest(lambda _: True, Connector(Trust({}.setdefault))))
    ingest.follow(live_cameras((), site_of(camera.source(scheme))))
    wait_for(
        lambda: "refuses the user or the password (401); trying again in 10 minutes" in caplog.text, "the line", 20
    )
    time.sleep(0.8)  # Any other failure is tried again within 0.5 s.
    assert camera.sign_ins == 1


def test_a_recorders_channels_share_their_attempts_until_the_lockout_has_passed(running, monkeypatch):
    recorder = running(ScriptedCamera(None, 401, [MD5]))
    channels = {f"channel{number}": {"source": recorder.source("rtsp", number)} for number in range(16)}
    assert all("password" in each.detail for each in doctor(Site(retention="1h", cameras=channels)))
    assert recorder.sign_ins == connecting.MOST_REFUSALS

    connector = Connector(Trust({}.setdefault))
    for cause in [*["^it refuses"] * connecting.MOST_REFUSALS, "^held back"]:
        with pytest.raises(CameraError, match=cause):
            read(recorder.source("http"), connector=connector)
    recorder.status, recorder.headers = 200, []
    monkeypatch.setattr(connecting, "LOCKOUT_SECONDS", 0)
    assert read(recorder.source("http"), connector=connector) == "mjpeg"


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "http", "https"])
@pytest.mark.parametrize(("offers", "tried"), [([SHA256], False), ([MD5, SHA256], False), ([SHA256, MD5], True)])
def test_a_digest_that_ffmpeg_cannot_give_is_not_blamed_on_the_password(first, running, scheme, offers, tried):
    camera = running(ScriptedCamera(first if scheme.endswith("s") else None, 401, offers))
    tried = tried or connecting.KNOWS_SHA_DIGESTS
    with pytest.raises(CameraError, match="refuses the user" if tried else "asks for a SHA-256 digest"):
        read(camera.source(scheme))
    assert camera.sign_ins == tried
