import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from crosscam.config import Site
from crosscam.detect import regions
from crosscam.detect.stage import DetectStage
from crosscam.ingest import plan
from crosscam.ingest.discover import discover
from crosscam.ingest.stage import read_recordings
from crosscam.media import boxes
from crosscam.messages import Run, VideoChunk
from crosscam.runtime.detector import Detector
from tests.support import film


@pytest.fixture(scope="module")
def detector(models):
    return Detector()


def chunks_of(source):
    cameras = plan.place(discover([str(source)], Site()), Site(), {})
    return [message for message in read_recordings(Run("run", 1), cameras) if isinstance(message, VideoChunk)]


def detect(detector, chunks):
    stage = DetectStage(detector)
    return [batch for chunk in chunks for batch in stage.handle(chunk)]


def trajectories(batches):
    tracks = {}
    for segment in (segment for batch in batches for segment in batch.segments):
        tracks.setdefault(segment.track, []).append(segment.rows())
    return [np.concatenate(rows) for rows in tracks.values()]


def assert_resumes(detector, chunks, batches):
    for index, batch in enumerate(batches):
        if checkpoint := batch.checkpoint:
            rest = [replace(chunks[checkpoint.chunk], resume=checkpoint), *chunks[checkpoint.chunk + 1 :]]
            assert detect(detector, rest) == batches[index + 1 :]


def test_each_person_gets_a_box_in_every_frame_and_few_crops(detector, videos):
    batches = detect(detector, chunks_of(videos[0]))
    light, dark = trajectories(batches)
    assert (np.diff(light["frame"]) == 1).all()
    assert (light["time"][0], dark["time"][0], len(light)) == pytest.approx((0, 2, 30), abs=1)
    assert np.abs(light["box"][:, 0] - (10 + light["time"] * 230 / 3)).mean() < 5
    assert 2 <= sum(len(segment.crops) for batch in batches for segment in batch.segments) <= 8
    assert (sum(batch.frames for batch in batches), batches[-1].watermark) == (140, np.inf)
    assert all(batch.preview_time is None for batch in batches)


def test_a_still_scene_is_hardly_sampled(detector, tmp_path, monkeypatch):
    calls, real = [], detector.detect
    monkeypatch.setattr(detector, "detect", lambda picture: calls.append(1) or real(picture))
    assert not trajectories(detect(detector, chunks_of(film.write_video(tmp_path / "empty.mp4", film.frames([], 20)))))
    assert len(calls) <= 4


def test_resuming_with_someone_in_view_gives_the_very_same_batches(detector, tmp_path):
    chunks = chunks_of(film.write_video(tmp_path / "a.mp4", film.frames([("light", 3.5), ("dark", 8.5)], 12)))
    batches = detect(detector, chunks)
    assert [bool(batch.segments) for batch in batches if batch.checkpoint] == [True, True]
    assert_resumes(detector, chunks, batches)


def test_a_checkpoint_keeps_the_field_names_of_earlier_versions(detector, tmp_path):
    chunks = chunks_of(film.write_video(tmp_path / "a.mp4", film.frames([("light", 3.5)], 6)))
    (checkpoint,) = [batch.checkpoint for batch in detect(detector, chunks) if batch.checkpoint]
    stored = msgspec.msgpack.decode(checkpoint.tracker)
    assert stored.keys() == {"tracks", "stamps", "looked_at"}
    assert stored["tracks"][0].keys() >= {"sightings", "looks", "doubts", "in_doubt", "candidate"}


def test_a_track_carries_on_from_one_file_into_the_next(detector, tmp_path):
    pictures = list(film.frames([("light", 0.5)], 4))
    film.write_video(tmp_path / "1.mp4", pictures[:20]), film.write_video(tmp_path / "2.mp4", pictures[20:])
    (trajectory,) = trajectories(detect(detector, chunks_of(f"door={tmp_path}")))
    assert np.diff(trajectory["time"]) == pytest.approx(0.1)
    assert [20, 1] in np.column_stack([trajectory["frame"][:-1], trajectory["frame"][1:]]).tolist()


def test_people_in_a_large_view_are_followed_through_regions_of_interest(detector, tmp_path, monkeypatch):
    def in_a_yard(picture):
        yard = np.full((540, 960, 3), 150, np.uint8)
        yard[300:492, 100:420], yard[30:180, 800 : 800 + standing.shape[1]] = picture, standing
        return yard

    standing, shapes, real = film.person("dark"), [], detector.detect
    monkeypatch.setattr(detector, "detect", lambda picture: shapes.append(picture.shape[:2]) or real(picture))
    pictures = (in_a_yard(picture) for picture in film.frames([("light", 3.5)], 7))
    chunks = chunks_of(film.write_video(tmp_path / "a.mp4", pictures))
    batches = detect(detector, chunks)
    still, walking = trajectories(batches)
    assert (len(still), len(walking)) == pytest.approx((70, 30), abs=2)
    assert np.abs(still["box"] - (800, 30, 800 + standing.shape[1], 180)).mean() < 5
    assert np.abs(walking["box"][:, 0] - (110 + (walking["time"] - 3.5) * 230 / 3)).mean() < 5
    assert shapes.count((540, 960)) == 2 < shapes.count((regions.MOSAIC_HEIGHT, regions.MOSAIC_WIDTH))
    assert_resumes(detector, chunks, batches)


def test_a_restless_view_with_nobody_in_it_is_sampled_less(detector, tmp_path, monkeypatch):
    calls, noise = [], np.random.default_rng(0)
    monkeypatch.setattr(detector, "detect", lambda _: calls.append(1) or np.zeros((0, 5), np.float32))
    leaves = (np.kron(noise.integers(90, 200, (6, 10, 3)), np.ones((32, 32, 1))).astype(np.uint8) for _ in range(100))
    detect(detector, chunks_of(film.write_video(tmp_path / "a.mp4", leaves)))
    assert 25 <= len(calls) <= 32


BOXES = st.tuples(st.integers(0, 1800), st.integers(0, 900), st.integers(4, 120), st.integers(4, 180)).map(
    lambda box: (box[0], box[1], box[0] + box[2], box[1] + box[3])
)


@given(st.lists(BOXES, max_size=8), st.lists(BOXES, max_size=8), st.booleans())
def test_regions_hold_every_person_and_change_once(detector, people, changes, crowded):
    given = (np.reshape(each, (-1, 4)) for each in (people, changes))
    mosaics = regions.lay_out((1080, 1920), *given, detector, crowded=crowded)
    if mosaics is None:
        return
    wanted = np.reshape(people + changes, (-1, 4))
    shared = boxes.intersections(wanted, np.reshape([region.box for mosaic in mosaics for region in mosaic], (-1, 4)))
    assert (shared.sum(axis=1) == boxes.areas(wanted)).all()
    assert ((shared > 0).sum(axis=1) == 1).all()
    for mosaic in mosaics:
        places = np.array([region.place for region in mosaic])
        assert np.count_nonzero(boxes.intersections(places, places)) == len(mosaic)
        assert (places[:, 2:] <= (regions.MOSAIC_WIDTH, regions.MOSAIC_HEIGHT)).all()
