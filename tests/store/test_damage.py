"""A damaged or moved store recovers by itself where nothing is lost by that, and otherwise names the damage."""

import shutil

import psutil
import pytest

import crosscam
from crosscam.client import Store
from crosscam.client.scoring import read_csv
from crosscam.config import Site
from crosscam.doctor import examine
from crosscam.doctor.repairs import repair_store
from crosscam.errors import StoreError
from crosscam.store.site_store import SiteStore
from tests.fixtures import STORE_2, unpack_store
from tests.store.test_old_store import crop_of
from tests.support import crowd
from tests.support.stores import emptied, feed, matcher_of


@pytest.fixture
def folder(tmp_path):
    return unpack_store(tmp_path, STORE_2)


def people(folder):
    with crosscam.open_store(folder) as store:
        return [each.identity for each in store.identities()]


def log_file(folder, kind):
    return next(folder.glob(f"redis/*/*.{kind}.aof"))


@pytest.mark.parametrize(
    "tail", [b"", b"*1\r\n$5\r\nMULTI\r\n*2\r\n$3\r\nDEL\r\n$27\r\ncrosscam:default:identities\r\n*1"]
)
def test_zeros_at_the_end_of_the_log_are_dropped_with_the_unfinished_write(folder, tail, caplog):
    before, path = people(folder), log_file(folder, "incr")
    path.write_bytes(path.read_bytes() + tail + bytes(100_000 if tail else 4096))
    assert people(folder) == before == people(folder)
    assert caplog.text.count("power cut") == 1


def test_damage_within_the_log_is_named_and_a_repair_keeps_what_came_before(folder):
    before, path = people(folder), log_file(folder, "incr")
    sound = path.read_bytes()
    path.write_bytes(damaged := sound + b"*1\r\n$5\r\nMULTI\r\n" + bytes(4096) + sound)
    with pytest.raises(StoreError, match="doctor --repair"):
        people(folder)
    assert path.read_bytes() == damaged
    (done,) = repair_store(folder)
    assert f"{len(damaged) - len(sound):,} bytes" in done.detail
    assert people(folder) == before


@pytest.mark.parametrize("lost", ["redis", "manifest", "base", "half of the base"])
def test_a_lost_history_is_never_taken_for_an_empty_one(folder, lost):
    base, files = log_file(folder, "base"), list(folder.glob("tracks/*/*"))
    {
        "redis": lambda: shutil.rmtree(folder / "redis"),
        "manifest": base.with_name("appendonly.aof.manifest").unlink,
        "base": base.unlink,
        "half of the base": lambda: base.write_bytes(base.read_bytes()[:15_000]),
    }[lost]()
    with pytest.raises(StoreError, match="restore"):
        people(folder)
    assert [(each.state, "restore" in each.detail) for each in repair_store(folder)] == [("failed", True)]
    assert all(path.exists() for path in files)
    with pytest.raises(StoreError, match="restore"):
        people(folder)


def test_exports_go_on_without_a_missing_file_and_name_it(folder, tmp_path, caplog):
    with crosscam.open_store(folder) as store:
        whole = read_csv(store.export("boxes", tmp_path / "whole.csv")[0])
        track = store.history(1)[0].id
        next(folder.glob(f"tracks/*/{track}")).unlink()
        assert read_csv(store.export("boxes", tmp_path / "rest.csv")[0]) == [r for r in whole if r["track"] != track]
        assert store.export("mot", tmp_path / "mot") and store.export("video", tmp_path / "video", identity=1)
    assert caplog.text.count(f"{track} is missing") == 1


@pytest.mark.parametrize(
    ("first", "damaged"), [("search", "*.parquet"), ("forget", "*.parquet"), ("run", "schema.json"), ("search", None)]
)
def test_a_damaged_milvus_is_made_again(models, folder, tmp_path, first, damaged):
    if damaged:
        path = next(folder.glob(f"milvus/**/{damaged}"))
        path.write_bytes(path.read_bytes()[:100])
    else:
        next(folder.glob("milvus/**/*.parquet")).unlink()
    with crosscam.open_store(folder) as store:
        (tmp_path / "crop.jpg").write_bytes(store.crops(store.history(3)[0])[0])
        (tmp_path / "crops.csv").write_text("camera,track,time,image\nother,1,0,crop.jpg\n")
        assert "is damaged" in next(each.detail for each in examine(None, folder) if each.subject == "vectors")
        if first == "forget":
            store.forget(1)
        if first == "run":
            crosscam.run(tmp_path / "crops.csv", folder)
        assert store.search(crop_of(store, 2))[0].identity == 2
        assert not [each for each in examine(None, folder) if each.state == "failed"]


def test_a_store_that_is_renamed_while_it_is_written_is_followed(tmp_path):
    old, new, visits = tmp_path / "old", tmp_path / "new", crowd.corridor(3)
    batches = crowd.in_order(crowd.batches(visits))
    with SiteStore(old, Site()) as store:
        feed(emptied(store), batches[:6])
        with matcher_of(store) as matcher:
            old.rename(new)
            store.history.redis.connection_pool.disconnect(inuse_connections=False)
            for batch in batches:
                matcher.handle(batch)
        assert crowd.grouping(store.history.all_tracks()) == crowd.true_grouping(visits)
        Store(store).forget(1)
        servers = [psutil.Process(int(path.read_text())) for path in new.glob("run/*.pid")]
    assert not old.exists() and len(servers) == 2
    assert not [each for each in servers if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
    with SiteStore(new) as store:
        assert len(store.files.names()) == len(store.vectors.tracks(crowd.MODEL)) == store.history.count_tracks() == 6


def test_a_store_that_is_deleted_while_it_is_written_is_not_made_anew(tmp_path):
    with SiteStore(tmp_path / "store", Site()) as store:
        shutil.rmtree(tmp_path / "store")
        with pytest.raises(FileNotFoundError):
            store.files.write({"0" * 16: []})
        server = psutil.Process(store.history.server_info()["process_id"])
    assert not list(tmp_path.iterdir())
    assert not server.is_running() or server.status() == psutil.STATUS_ZOMBIE
