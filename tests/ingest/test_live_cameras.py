"""Live cameras' addresses and clocks. No camera is connected to."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosscam.config import Site, load_site
from crosscam.errors import InputError
from crosscam.ingest.cameras import live_cameras
from crosscam.ingest.clock import ArrivalClock
from tests.support.services import PASSWORD, write_site

SITE = Site(retention="1h")


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (f"rtsp://me:{PASSWORD}@host:554/cam1", "host:554/cam1"),
        (f"door=rtsp://me:p@{PASSWORD}@host/a?b=c", "door"),
        (f"rtsp://host/user=me_password={PASSWORD}_channel=1.sdp", "host"),
        (f"http://host/video.cgi?pwd={PASSWORD}", "host/video.cgi"),
    ],
)
def test_a_camera_is_named_and_located_without_its_password(source, name):
    (camera,) = live_cameras([source], SITE)
    assert camera.name == name
    assert PASSWORD not in repr(camera)


@pytest.mark.parametrize(
    ("sources", "site", "cause"),
    [
        ([f"rtsp://me:{PASSWORD}@host/a"], Site(), "retention"),
        ([f"rtps://me:{PASSWORD}@host/a"], SITE, "must start with"),
        ([f"rtsp://me:{PASSWORD}/x@host/a"], SITE, "percent-encoded"),
        ([f"rtsp://me:12#{PASSWORD}@host/a"], SITE, "percent-encoded"),
        ([f"rtsp://host/a?pw={PASSWORD}&n={n}" for n in (1, 2)], SITE, "NAME=ADDRESS"),
        (["rtsp://host/a"], Site(retention="1h", cameras={"door": {"masks": [[(0, 0), (1, 0), (1, 1)]]}}), "masks"),
    ],
)
def test_a_bad_camera_is_refused_without_its_password(sources, site, cause):
    with pytest.raises(InputError, match=cause) as raised:
        live_cameras(sources, site)
    assert PASSWORD not in str(raised.value)


def test_the_site_file_takes_secrets_from_the_environment(tmp_path, monkeypatch):
    path = write_site(tmp_path, cameras={"door": {"source": "rtsp://me:${DOOR_PASSWORD}@host/a"}})
    with pytest.raises(InputError, match="DOOR_PASSWORD is not set"):
        load_site(path)
    monkeypatch.setenv("DOOR_PASSWORD", PASSWORD)
    assert live_cameras([], load_site(path))[0].address == f"rtsp://me:{PASSWORD}@host/a"


@given(st.floats(0.9, 1.1), st.sampled_from([-1e6, -5, 0, 5, 1e6]), st.floats(0, 2), st.integers(0, 99))
def test_times_follow_arrival_whatever_the_cameras_clock_does(speed, jump, connecting, seed):
    taken = np.arange(2500) / 25
    arrivals = np.maximum.accumulate(np.maximum(taken + np.random.default_rng(seed).uniform(0, 0.1, 2500), connecting))
    clock = ArrivalClock(0)
    times = np.array([clock.time_of(*each) for each in zip(speed * taken + jump * (taken > 20), arrivals, strict=True)])
    assert (times <= arrivals).all()
    assert (np.diff(times) >= 0).all()
    assert np.abs(times - taken).max() < 2
    assert clock.jumps == bool(jump)


def test_the_burst_after_a_stall_keeps_the_cameras_spacing():
    taken, clock = np.arange(500) / 25, ArrivalClock(0)
    times = [clock.time_of(moment, 12.0 if 5 < moment < 12 else moment) for moment in taken]
    assert np.diff(times).max() < 0.05
    assert not clock.jumps
