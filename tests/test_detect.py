import numpy as np
import pytest
from msgspec.structs import replace

from crosscam.config import Site
from crosscam.detect.stage import DetectStage
from crosscam.ingest import plan
from crosscam.ingest.discover import discover
from crosscam.ingest.stage import read_recordings
from crosscam.messages import Run, VideoChunk
from crosscam.runtime.detector import Detector
from tests import film


@pytest.fixture(scope="module")
def detector(models):
    return Detector()


def chunks_of(source):
    cameras = plan.place(discover([str(source)], Site()), Site(), {})
    return [message for message in read_recordings(Run("run", 1), cameras) if isinstance(message, VideoChunk)]


def detect(detector, chunks):
    stage = DetectStage(detector)
    return [batch for chunk in chunks for batch in stage.handle(chunk)]


def trails(batches):
    tracks = {}
    for segment in (segment for batch in batches for segment in batch.segments):
        tracks.setdefault(segment.track, []).append(segment.rows())
    return [np.concatenate(rows) for rows in tracks.values()]


def test_each_person_gets_a_box_in_every_frame_and_few_crops(detector, videos):
    batches = detect(detector, chunks_of(videos[0]))
    light, dark = trails(batches)
    assert (np.diff(light["frame"]) == 1).all()
    assert (light["time"][0], dark["time"][0], len(light)) == pytest.approx((0, 2, 30), abs=1)
    assert np.abs(light["box"][:, 0] - (10 + light["time"] * 230 / 3)).mean() < 5
    assert 2 <= sum(len(segment.crops) for batch in batches for segment in batch.segments) <= 8
    assert (sum(batch.frames for batch in batches), batches[-1].watermark) == (140, np.inf)
    assert not any(batch.snapshot for batch in batches)


def test_a_still_scene_is_hardly_looked_at(detector, tmp_path, monkeypatch):
    looks, real = [], detector.detect
    monkeypatch.setattr(detector, "detect", lambda picture: looks.append(1) or real(picture))
    assert not trails(detect(detector, chunks_of(film.write_video(tmp_path / "empty.mp4", film.frames([], 20)))))
    assert len(looks) <= 4


def test_resuming_with_someone_in_view_gives_the_very_same_batches(detector, tmp_path):
    chunks = chunks_of(film.write_video(tmp_path / "a.mp4", film.frames([("light", 3.5), ("dark", 8.5)], 12)))
    batches = detect(detector, chunks)
    checkpoints = [(index, batch.checkpoint) for index, batch in enumerate(batches) if batch.checkpoint]
    assert [bool(batches[index].segments) for index, _ in checkpoints] == [True, True]
    for index, checkpoint in checkpoints:
        rest = [replace(chunks[checkpoint.chunk], resume=checkpoint), *chunks[checkpoint.chunk + 1 :]]
        assert detect(detector, rest) == batches[index + 1 :]


def test_a_track_carries_on_from_one_file_into_the_next(detector, tmp_path):
    pictures = list(film.frames([("light", 0.5)], 4))
    film.write_video(tmp_path / "1.mp4", pictures[:20]), film.write_video(tmp_path / "2.mp4", pictures[20:])
    (trail,) = trails(detect(detector, chunks_of(f"door={tmp_path}")))
    assert np.diff(trail["time"]) == pytest.approx(0.1)
    assert [20, 1] in np.column_stack([trail["frame"][:-1], trail["frame"][1:]]).tolist()
