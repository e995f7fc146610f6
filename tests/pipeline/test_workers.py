"""The parts of the workers that need no server: resuming, priority and the endpoints."""

import itertools
import subprocess
import sys
import time
import types
import urllib.error
import urllib.request

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from crosscam import metrics
from crosscam.config import Site, load_site
from crosscam.detect import throttle
from crosscam.detect.stage import DetectStage
from crosscam.errors import InputError
from crosscam.ingest.cameras import live_cameras
from crosscam.ingest.clock import ArrivalClock
from crosscam.ingest.stage import group_packets
from crosscam.media import video
from crosscam.media.pictures import decode_picture, encode_crop
from crosscam.messages import LIVE_RUN, Checkpoint, Crop, SourceProgress, TrackBatch, VideoChunk
from crosscam.models.catalogue import DEFAULT_EMBEDDER, embedder_card
from crosscam.pipeline.arguments import cameras_to_watch
from crosscam.pipeline.monitoring import listening
from crosscam.pipeline.supervisor import Supervisor, Worker
from crosscam.pipeline.workers import priority
from crosscam.pipeline.workers.resume_offsets import ResumeOffsets
from crosscam.reid_worker.stage import ReidStage
from crosscam.runtime.detector import Detector
from crosscam.runtime.embedder import Embedder
from tests.support import crowd, film
from tests.support.servers import free_port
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
        ([f"rtsp://me:{PASSWORD}@host/a", "door.mp4"], SITE, "a command each"),
        (["rtsp://host/a"], Site(retention="1h", cameras={"door": {"masks": [[(0, 0), (1, 0), (1, 1)]]}}), "masks"),
    ],
)
def test_a_bad_camera_is_refused_without_its_password(sources, site, cause):
    with pytest.raises(InputError, match=cause) as raised:
        cameras_to_watch(sources, site)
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


def simulate(load, outage=0.0, seconds=300):
    """One camera that costs `load` seconds a second at the full rate, a tenth of it for decoding."""
    now, delays, shares = outage, [], []
    control = throttle.Throttle(lambda: now)
    for arrived in np.arange(0, seconds, 0.25):
        now = max(now, arrived)
        delays.append(now - arrived)
        if control.admits("camera", delays[-1]):
            shares.append(control.share(delays[-1], 0.25))
            now += 0.25 * load * (0.1 + 0.9 * shares[-1])
    return np.array(delays), np.array(shares)


def test_overload_thins_the_looks_and_an_outage_does_not():
    delays, shares = simulate(load=2.5)
    assert delays[100:].max() < 2
    assert 0.2 < shares[100:].mean() < 0.4
    assert simulate(load=50)[0].max() < throttle.MOST_DELAY_SECONDS + 5
    delays, shares = simulate(load=0.5, outage=20)
    assert (len(shares), shares.min(), delays[-1]) == (len(delays), 1, 0)


def live_chunks(path, masks=()):
    source = replace(crowd.source("door", "live"), location=str(path), masks=masks)
    codec, before = video.probe(path).codec, 0
    for number, (began, packets, key, following) in enumerate(group_packets(source, codec, video.read_packets(source))):
        yield VideoChunk(LIVE_RUN, source, number, began, codec, packets, key, not following, packets_before=before)
        before += len(packets)


def tracked(chunks, late=(), audience=None):
    stage = DetectStage(Detector(), audience)
    delays = dict.fromkeys(late, 100)
    stamped = (replace(chunk, arrived=time.time() - delays.get(chunk.number, -3600)) for chunk in chunks)
    return [batch for chunk in stamped for batch in (*stage.handle(chunk), *stage.flush(chunk.feed))]


def test_a_live_camera_resumed_from_a_checkpoint_repeats_itself_exactly(models, videos):
    chunks = list(live_chunks(videos[1]))
    whole = tracked(chunks)
    at = [batch for batch in whole if batch.checkpoint and batch.segments][-1]
    progress, offsets = SourceProgress(at.source, at.position, at.time, False, at.checkpoint), ResumeOffsets()
    first = next(filter(None, (offsets.resume(chunk, progress) for chunk in chunks)))
    again = tracked([first, *chunks[first.number + 1 :]])
    assert [(each.position, each.segments) for each in again] == [
        (each.position, each.segments) for each in whole if each.position > at.position
    ]


def test_a_still_camera_that_is_watched_shows_a_small_masked_snapshot_every_two_seconds(models, tmp_path):
    path = film.write_video(tmp_path / "still.mp4", [np.full((540, 960, 3), 150, np.uint8)] * 45)
    chunks, watched, snapshots = list(live_chunks(path, masks=(((0, 0), (0.5, 0), (0.5, 1), (0, 1)),))), {"hall"}, []
    audience = types.SimpleNamespace(watches=watched.__contains__, show=lambda _, each: snapshots.append(each))
    assert {batch.preview_time for batch in tracked(chunks, audience=audience)} == {None}
    assert not snapshots
    watched.add("door")
    batches = tracked(chunks, audience=audience)
    assert [batch.preview_time for batch in batches if batch.preview_time is not None] == [0, 2, 4]
    assert [(each.time, each.width, each.height) for each in snapshots] == [(time, 960, 540) for time in (0, 2, 4)]
    picture = decode_picture(snapshots[-1].image, "snapshot")
    assert picture.shape == (360, 640, 3)
    assert picture[:, :315].max() < 10 < 140 < picture[:, 325:].min()


def test_video_that_is_too_late_is_skipped_and_ends_its_tracks(models, videos):
    skipped = metrics.FRAMES_SKIPPED.values().get(("door", "late"), 0)
    batches = tracked(live_chunks(videos[0]), late=(3, 4))
    segments = [segment for batch in batches for segment in batch.segments]
    assert all(first.position < second.position for first, second in itertools.pairwise(batches))
    assert {each.track for each in segments} == {each.track for each in segments if each.closed}
    rows = np.concatenate([each.rows() for each in segments])
    assert not ((rows["time"] > 1.7) & (rows["time"] < 2.9)).any()
    assert np.allclose(rows["frame"], 1 + film.FPS * rows["time"], atol=0.1)
    assert metrics.FRAMES_SKIPPED.values()["door", "late"] > skipped


def test_a_late_worker_embeds_fewer_live_crops_and_every_recorded_one(models):
    crops = [Crop(0, encode_crop(film.person("dark")))]
    segments = [crowd.filmed(number, number, 0, 1, 0, crops=crops) for number in (0, 50)]
    sent = [0.0, time.time() + 3600, time.time() - 11, time.time() - 3600]
    stage = ReidStage(Embedder(embedder_card(DEFAULT_EMBEDDER)))
    done = stage.handle([TrackBatch(LIVE_RUN, crowd.source("a"), 1, 0, 0, segments, sent=each) for each in sent])
    assert [sum(len(each.crops) for each in batch.segments) for batch in done] == [2, 2, 1, 0]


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
