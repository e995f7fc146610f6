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


@pytest.mark.parametrize(
    ("name", "people", "warning"),
    [
        ("clean.mp4", 3, ""),
        ("rotated.mp4", 3, ""),
        ("resolution-change.ts", 3, ""),
        ("blocked-view.mp4", 3, ""),
        ("twins.mp4", 6, ""),
        ("starts-mid-gop.ts", 3, "starts between keyframes"),
        ("cut-short.ts", 3, "is cut short"),
        ("nobody.mp4", 0, ""),
    ],
)
def test_a_new_store_counts_the_people(awkward, tmp_path, caplog, name, people, warning):
    assert crosscam.run(awkward / name, tmp_path / "store").identities == people
    assert warning in caplog.text
