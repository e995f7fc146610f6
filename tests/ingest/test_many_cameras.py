"""More cameras than the process may at first have open files."""

import os
import resource

import pytest

from crosscam.config import Site
from crosscam.errors import InputError
from crosscam.ingest import plan
from crosscam.ingest.discover import discover
from crosscam.ingest.stage import read_recordings
from crosscam.messages import Run, VideoChunk
from tests.support import film

CAMERAS = 20


@pytest.fixture(scope="module")
def cameras(tmp_path_factory):
    video = film.write_video(tmp_path_factory.mktemp("many") / "empty.mp4", film.frames([], 1.5))
    return plan.place(discover([f"camera{number}={video}" for number in range(CAMERAS)], Site()), Site(), {})


def test_the_limit_on_open_files_is_raised_to_fit(cameras):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    os.close(first_free := os.open(os.devnull, os.O_RDONLY))
    resource.setrlimit(resource.RLIMIT_NOFILE, (first_free + 1, hard))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("crosscam.ingest.limits.SPARE_FILES", soft // 4)  # Other tests' files are open too.
            messages = list(read_recordings(Run("many", CAMERAS), cameras))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert sum(isinstance(each, VideoChunk) and each.last for each in messages) == CAMERAS


def test_a_limit_that_cannot_be_raised_is_named_before_any_frame(cameras, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (CAMERAS, CAMERAS))
    with pytest.raises(InputError, match="ulimit"):
        next(read_recordings(Run("many", CAMERAS), cameras))
