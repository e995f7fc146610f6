"""A store that cannot be used says why, and loses nothing."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
import redis

import crosscam
from crosscam.errors import StoreError
from tests.support import crowd, film
from tests.support.stores import matcher_of

OWN_MOUNTS = ["unshare", "--mount", "--map-root-user"]


def test_a_disk_that_is_full_or_read_only(tmp_path, tmp_path_factory):
    if not shutil.which("unshare") or subprocess.run([*OWN_MOUNTS, "true"], check=False).returncode:
        pytest.skip("needs the right to make a mount namespace")
    command = [*OWN_MOUNTS, sys.executable, "-m", "tests.support.small_disk", tmp_path]
    env = {**os.environ, "TMPDIR": str(scratch := tmp_path_factory.mktemp("scratch"))}
    said = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2], env=env, timeout=200))
    assert all("is full" in said[moment] for moment in ("nearly full", "full", "opening"))
    assert said["after"] == said["before"] > said["readable"] > 0
    assert said["carried on"]
    assert all("is read-only" in line for line in said["read-only"].pop("refusals"))
    assert said["read-only"] == {"crops": 6, "vectors": 12, "console": "console", "identities": 4}
    assert not list(scratch.glob("crosscam-*")), "no copy of the history stays behind"


def test_a_second_run_is_refused_and_the_first_goes_on(store, tmp_path):
    cv2.imwrite(str(tmp_path / "crop.jpg"), film.person("dark"))
    (tmp_path / "crops.csv").write_text("camera,track,time,image\nother,1,0,crop.jpg\n")
    visits = crowd.corridor(2)
    with matcher_of(store) as first:
        with pytest.raises(StoreError, match="another run is writing"):
            crosscam.run(tmp_path / "crops.csv", store.folder)
        for batch in crowd.in_order(crowd.batches(visits)):
            first.handle(batch)
        first.commit()
    assert crowd.grouping(store.history.all_tracks()) == crowd.true_grouping(visits)


def test_a_history_from_a_newer_version_is_left_alone(store):
    history = store.history
    history.redis.hset(history.key("site"), "format", 99)
    before = {key: history.redis.dump(key) for key in history.redis.scan_iter()}
    with pytest.raises(StoreError, match=r"format 99.*upgrade"):
        crosscam.open_store(store.folder)
    assert {key: history.redis.dump(key) for key in history.redis.scan_iter()} == before


def test_a_server_that_refuses_info_gives_an_empty_answer(store, monkeypatch):
    def refuse(*_):
        raise redis.ResponseError("NOPERM")

    assert "redis_version" in store.history.server_info()
    monkeypatch.setattr(store.history.redis, "info", refuse)
    assert store.history.server_info() == {}
