"""The parts of the workers that need no server: resuming, priority and the endpoints."""

import subprocess
import sys
import types
import urllib.error
import urllib.request

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from crosscam.config import Site
from crosscam.errors import InputError
from crosscam.messages import LIVE_RUN, Checkpoint, SourceProgress, VideoChunk
from crosscam.pipeline.arguments import cameras_to_watch
from crosscam.pipeline.monitoring import listening
from crosscam.pipeline.supervisor import Supervisor, Worker
from crosscam.pipeline.workers import priority
from crosscam.pipeline.workers.resume_offsets import ResumeOffsets
from tests.support import crowd
from tests.support.servers import free_port
from tests.support.services import PASSWORD

SITE = Site(retention="1h")


def test_live_cameras_and_recordings_do_not_mix():
    with pytest.raises(InputError, match="a command each") as raised:
        cameras_to_watch([f"rtsp://me:{PASSWORD}@host/a", "door.mp4"], SITE)
    assert PASSWORD not in str(raised.value)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=3), st.data())
def test_the_chunks_kept_always_reach_back_to_the_committed_checkpoint(lengths, data):
    """Files that continue each other, with the matcher at any point of them."""
    sources = [replace(crowd.source("a", "video"), id=str(index)) for index in range(len(lengths))]
    following = [*(source.id for source in sources[1:]), None]
    chunks = [
        VideoChunk(
            LIVE_RUN, source, number, 0, None, [], True, number == length - 1, then if number == length - 1 else None
        )
        for source, length, then in zip(sources, lengths, following, strict=True)
        for number in range(length)
    ]
    at = data.draw(st.sampled_from(chunks))
    checkpoint, index = Checkpoint(at.source.id, at.number, 0, 0, b""), int(at.source.id)
    progress = {source.id: SourceProgress(source, done=True) for source in sources[:index]}
    if at.number:
        progress[at.source.id] = SourceProgress(at.source, checkpoint=checkpoint)
    elif index:
        progress[str(index - 1)] = SourceProgress(sources[index - 1], done=True, checkpoint=checkpoint)
    before, after = ResumeOffsets(), ResumeOffsets()
    for offset, chunk in enumerate(chunks):
        before.add(chunk, offset)
    before.release(progress.get)
    assert chunks.index(at) - 1 <= before.oldest <= chunks.index(at)
    taken = next(
        filter(None, (after.resume(chunk, progress.get(chunk.source.id)) for chunk in chunks[before.oldest :]))
    )
    assert taken == replace(at, resume=checkpoint if progress else None)


def test_the_endpoints_tell_readiness_and_guard_the_metrics():
    port, supervisor = free_port(), Supervisor()

    def status(path, token=""):
        request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers={"Authorization": f"Bearer {token}"})
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).status
        except urllib.error.HTTPError as error:
            return error.code

    with listening(str(port), supervisor, Site(metrics_token=PASSWORD)):
        supervisor.workers.append(worker := Worker("detect", supervisor))
        assert (status("/healthz"), status("/readyz")) == (200, 503)
        worker.heartbeat()
        assert status("/readyz") == 200
        worker.last_heartbeat -= 3600
        assert (status("/healthz"), status("/readyz")) == (503, 503)
        assert (status("/metrics"), status("/metrics", "wrong"), status("/metrics", PASSWORD)) == (401, 401, 200)
        with pytest.raises(InputError, match="cannot listen"), listening(str(port), supervisor, SITE):
            pass


def test_an_embedded_run_imports_no_package_of_the_extras():
    extras = {"kafka", "boto3"}
    code = f"import sys, crosscam.pipeline.run, crosscam.cli.app; print({extras} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_a_replay_waits_only_while_live_video_does(monkeypatch):
    naps, turn, worker = [], priority.Priority(), Worker("replay", Supervisor())
    clock = types.SimpleNamespace(time=lambda: 100, monotonic=lambda: sum(naps), sleep=naps.append)
    monkeypatch.setattr(priority, "time", clock)
    turn.note_live(100)
    turn.give_way(worker)
    assert not naps
    turn.note_live(99)
    turn.give_way(worker)
    assert sum(naps) == pytest.approx(priority.CALM_SECONDS, abs=0.1)
