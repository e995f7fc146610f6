"""Ten seconds of real footage with three people, in forms that users bring."""

import shutil
import subprocess

import pytest

import crosscam


@pytest.fixture(scope="module")
def awkward(shared, tmp_path_factory):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    folder = tmp_path_factory.mktemp("awkward")
    subprocess.run(["bash", shared / "tools" / "awkward_videos.sh", folder], check=True)
    return folder


def test_the_same_people_are_found_in_every_form(awkward, tmp_path, caplog):
    names = ["clean.mp4", "late-start.ts", "mjpeg.avi", "rotated.mp4", "resolution-change.ts", "starts-mid-gop.ts"]
    crosscam.run([awkward / name for name in [*names, "cut-short.ts", "nobody.mp4"]], tmp_path / "store")
    with crosscam.open_store(tmp_path / "store") as store:
        assert store.identities(cameras=["nobody"]) == []
        for name in names:
            assert len(store.identities(cameras=[name.partition(".")[0]])) == 3, name
    assert "starts-mid-gop.ts: starts between keyframes" in caplog.text
    assert "cut-short.ts: is cut short" in caplog.text


@pytest.mark.parametrize(("name", "people"), [("clean.mp4", 3), ("blocked-view.mp4", 3), ("twins.mp4", 6)])
def test_a_new_store_counts_a_short_clips_people(awkward, tmp_path, name, people):
    assert crosscam.run(awkward / name, tmp_path / "store").identities == people
