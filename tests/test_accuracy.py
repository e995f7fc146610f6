"""Fails when accuracy drops. The floors lie a little under docs/benchmarks.md, since processors round differently."""

import shutil
import subprocess

import pytest

import crosscam
from benchmarks.scenes import accuracy, sources_of


@pytest.mark.parametrize(("name", "idf1", "precision"), [("terrace", 80, 90), ("walk", 90, 95), ("street", 74, None)])
def test_scenes_keep_their_accuracy(shared, tmp_path, name, idf1, precision):
    scene = shared / "scenes" / name
    crosscam.run(sources_of(scene), tmp_path / "store")
    scores = accuracy(scene, tmp_path / "store")
    assert scores["idf1"] >= idf1
    assert scores["unidentified"] <= 5
    if precision:
        assert scores["link_precision"] >= precision
        assert scores["identities"] == pytest.approx(scores["people"], rel=0.2, abs=3)


@pytest.fixture(scope="module")
def awkward(shared, tmp_path_factory):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    folder = tmp_path_factory.mktemp("awkward")
    subprocess.run(["bash", shared / "tools" / "awkward_videos.sh", folder], check=True)
    return folder


@pytest.mark.parametrize(("name", "people"), [("blocked-view.mp4", 3), ("cut-short.ts", 3), ("twins.mp4", 6)])
def test_someone_who_passes_behind_another_stays_one_person(awkward, tmp_path, name, people):
    """Ten seconds of terrace. Fewer crops or less detail show here first."""
    assert crosscam.run(awkward / name, tmp_path / "store").identities == people
