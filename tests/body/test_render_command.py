import os
import shutil
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
import typer
from filelock import FileLock
from typer.testing import CliRunner

from crosscam.body.views import POINT
from crosscam.cli.render import render
from crosscam.errors import InputError


def run(*arguments):
    app = typer.Typer()
    app.command()(render)
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False).stdout


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def dataset(fitter, crop_paths, tmp_path):
    for name, path in zip(("query/a.jpg", "train/7/b é.jpg.jpg", "train/7/c.JPG"), crop_paths, strict=False):
        (copy := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    (tmp_path / "data/query/Thumbs.db").write_bytes(b"junk")
    return tmp_path / "data"


def test_a_crop_becomes_a_sheet(dataset, tmp_path):
    assert run(dataset / "query/a.jpg", "--output", tmp_path / "new/sheet.png").startswith("Wrote")
    rows = cv2.imread(str(tmp_path / "new/sheet.png")).reshape(3, 256, 12 * 128, 3)
    assert all(row.std() > 10 for row in rows)


def test_a_data_set_keeps_its_layout_and_a_corrupt_picture_is_named_and_skipped(dataset, tmp_path, caplog):
    (dataset / "query/broken.jpg").write_bytes((dataset / "query/a.jpg").read_bytes()[:700])
    cv2.imwrite(str(dataset / "query/a.png"), np.zeros((50, 20), np.uint8))
    summary = run(dataset, "--output", output := tmp_path / "out", "--points", 500)
    assert "3 rendered; 1 rendered standing, for lack of keypoints; 1 unreadable and skipped" in summary
    assert "broken.jpg" in caplog.text
    views = {"query/a.jpg.jpg", "query/a.png.jpg", "train/7/b é.jpg.jpg", "train/7/c.jpg"}
    assert set(contents(output / "views")) == views
    assert cv2.imread(str(output / "views/train/7/c.jpg")).shape == (256, 12 * 128, 3)
    assert set(np.unique(cv2.imread(str(output / "seen/train/7/c.png")))) == {0, 255}
    header, points = (output / "points/train/7/c.ply").read_bytes().split(b"end_header\n")
    assert b"element vertex 500\nproperty float x\n" in header
    assert 1.2 < np.ptp(np.frombuffer(points, POINT, 500)["y"]) < 2


def test_grey_views_of_all_twenty_without_clouds(dataset, tmp_path):
    run(dataset, "--output", output := tmp_path / "out", "--look", "grey", "--all-views", "--points", 0, "--height", 64)
    assert [path.name for path in output.iterdir() if path.is_dir()] == ["views"]
    assert cv2.imread(str(output / "views/query/a.jpg")).shape == (64, 20 * 32, 3)


def test_a_second_run_renders_only_what_is_missing_or_changed(dataset):
    run(dataset, "--output", output := dataset / "rendered")
    assert run(dataset, "--output", output).endswith(": 3 already there\n")
    (output / "points/query/a.ply").unlink()
    os.utime(output / "views/train/7/c.jpg", (0, 0))
    assert run(dataset, "--output", output).endswith(": 2 rendered; 1 already there\n")


def test_a_killed_render_resumes_to_the_same_files(fitter, crop_paths, tmp_path):
    (data := tmp_path / "data").mkdir()
    for path in crop_paths:
        (data / path.name).symlink_to(path)
    script = "import typer; from crosscam.cli.render import render; typer.run(render)"
    with subprocess.Popen([sys.executable, "-c", script, data, "--output", output := tmp_path / "killed"]) as process:
        while process.poll() is None and len(list(output.glob("points/*"))) < 2:
            time.sleep(0.005)
        process.kill()
    assert "rendered; " in run(data, "--output", output)
    run(data, "--output", tmp_path / "whole")
    assert contents(output) == contents(tmp_path / "whole")


def test_nothing_of_the_users_is_overwritten(dataset, tmp_path):
    run(dataset, "--output", output := tmp_path / "out")
    before = contents(tmp_path)
    for arguments, cause in [
        ((dataset, "--output", output, "--look", "grey"), "with other options"),
        ((dataset / "query", "--output", output), "other data"),
        ((dataset, "--output", dataset), "is or holds the data set"),
        ((dataset / "query", "--output", dataset / "train"), "is not empty"),
        ((dataset, "--output", dataset / "query/Thumbs.db"), "cannot be used as a folder"),
        ((dataset / "query/a.jpg", "--output", dataset / "query/a.jpg"), "would overwrite the crop"),
        ((dataset / "query/a.jpg", "--output", output), "a sheet is a picture file"),
        ((dataset / "absent.jpg", "--output", tmp_path / "sheet.png"), "No such file"),
        ((output / "points", "--output", tmp_path / "new"), "holds no pictures"),
    ]:
        with pytest.raises(InputError, match=cause):
            run(*arguments)
    assert contents(tmp_path) == before
    with FileLock(output / ".lock"), pytest.raises(InputError, match="another render"):
        run(dataset, "--output", output)
