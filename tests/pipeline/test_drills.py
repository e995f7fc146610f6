"""An operator's procedures, on live services with outside stores. They run only with `pytest -m drill`."""

import shutil
import subprocess
from contextlib import suppress

import boto3
import pytest
import redis

import crosscam
from crosscam.config import load_site
from crosscam.errors import InputError, NotFoundError, StoreError
from crosscam.store.site_store import SiteStore, store_errors
from tests.support import film, servers
from tests.support.servers import Service, wait_for
from tests.support.services import PASSWORD, write_site

pytestmark = pytest.mark.drill


@pytest.fixture
def site(models, kafka, outside, web_camera, tmp_path):
    cameras = {"web": {"source": f"{web_camera}/stream"}}
    return write_site(tmp_path, stores=outside.stores, cameras=cameras, kafka={"servers": kafka, "partitions": 2})


@pytest.fixture
def services(site, running, tmp_path):
    started = {
        stage: running(Service(tmp_path, stage, "--site", site)) for stage in ("matcher", "reid-worker", "detect")
    }
    for service in started.values():
        service.ready()
    return started | {"ingest": running(Service(tmp_path, "ingest", "--site", site)).ready()}


@pytest.fixture
def store(site, services, running):
    return running(SiteStore(site, load_site(site)))


def closed(client, least):
    """Waits for so many identified sightings that have ended."""

    def enough():
        with suppress(StoreError), store_errors():
            found = [each for each in client.sightings() if each.identity and not each.in_view]
            return found if len(found) >= least else None

    return wait_for(enough, f"{least} sightings")


def s3_of(outside):
    keys = {"aws_access_key_id": "crosscam", "aws_secret_access_key": f"{PASSWORD}/+", "region_name": "us-east-1"}
    address = "https://" + outside.stores["s3"].rpartition("@")[2].partition("/")[0]
    return boto3.resource("s3", endpoint_url=address, verify=outside.stores["ca_file"], **keys).Bucket("crops")


def test_corrections_a_release_and_an_erasure_while_the_services_write(store, outside):
    client = crosscam.Store(store)
    first = closed(client, 4)[0]
    apart = client.split(first.identity, [first.id]).identity
    client.merge(first.identity, apart)
    client.undo()
    client.hold(apart, "a case")
    with pytest.raises(InputError, match="held"):
        client.forget(apart)
    client.release(apart, "closed")
    erased = [each.id for each in client.history(apart)]
    client.forget(apart)
    closed(client, len(closed(client, 1)) + 2)
    with pytest.raises(NotFoundError):
        client.history(apart)
    assert first.id in erased
    assert not list(store.history.tracks(erased))
    assert not store.vectors.get(store.history.fact("model"), erased)
    assert not [each.key for each in s3_of(outside).objects.all() if any(track in each.key for track in erased)]


def test_a_matcher_restarted_with_another_model_moves_the_running_workers_to_it(site, store, services, running):
    client = crosscam.Store(store)
    before = {each.id: each.identity for each in closed(client, 2)}
    assert services["matcher"].terminate() == 0
    matcher = running(Service(site.parent, "matcher", "--site", site, "--reid", "0287"))
    matcher.wait_until(lambda: store.history.fact("model").endswith("0287"), "the change of model")
    tracks = {each.id: each.identity for each in closed(client, len(closed(client, 1)) + 2)}
    assert before.items() <= tracks.items()
    wait_for(lambda: len(store.vectors.get(store.history.fact("model"), list(tracks))) == len(tracks), "the vectors")
    assert not any(each.metric("dead_letters_total") for each in (matcher, *services.values()))


def test_a_restore_by_the_manuals_steps_brings_back_the_backup_and_catches_up(site, store, services, outside, tmp_path):
    client, bucket, prefix = crosscam.Store(store), s3_of(outside), f"sites/{store.manifest.site}/"
    closed(client, 2)
    cli = [servers.program("redis-cli"), "--no-auth-warning", "--cacert", outside.stores["ca_file"], "--tls"]
    cli += ["-p", str(outside.redis.port), "-a", PASSWORD]
    subprocess.run([*cli, "--rdb", tmp_path / "history.rdb"], check=True, capture_output=True)
    objects = {each.key: each.get()["Body"].read() for each in bucket.objects.filter(Prefix=prefix)}
    later = {each.id: (each.start, each.end) for each in closed(client, len(closed(client, 1)) + 2)}

    assert [service.terminate() for service in reversed(services.values())] == [0] * 4
    model = store.history.fact("model")
    store.vectors.drop(model)
    bucket.objects.filter(Prefix=prefix).delete()
    outside.redis.kill()
    shutil.rmtree(outside.folder / "appendonlydir")

    for key, data in objects.items():
        bucket.put_object(Key=key, Body=data)
    (tmp_path / "history.rdb").rename(outside.folder / "dump.rdb")
    outside.redis.command += ["--appendonly", "no"]
    outside.redis.start()

    def loaded():
        with suppress(redis.RedisError):
            return store.history.count_tracks()

    assert wait_for(loaded, "Redis") < len(later)
    subprocess.run([*cli, "CONFIG", "SET", "appendonly", "yes"], check=True, capture_output=True)
    subprocess.run([*cli, "HSET", store.history.key("site"), "indexed", ""], check=True, capture_output=True)
    for service in services.values():
        service.start()
    wait_for(
        lambda: later.items() <= {each.id: (each.start, each.end) for each in closed(client, 1)}.items(), "the rest"
    )
    assert all(client.crops(track) for track in later)
    wait_for(lambda: store.vectors.exists(model) and len(store.vectors.get(model, list(later))) == len(later), "Milvus")


def test_a_trainer_that_stands_by_takes_over_and_serves_requests(models, outside, running, tmp_path):
    site = write_site(tmp_path, stores=outside.stores)
    first = running(Service(tmp_path, "trainer", "--site", site))
    first.wait_until(lambda: "running" in first.get("/readyz")[1], "the first trainer")
    second = running(Service(tmp_path, "trainer", "--site", site))
    second.wait_until(lambda: "standing by" in second.get("/readyz")[1], "the second to stand by")
    first.kill()
    second.wait_until(lambda: "running" in second.get("/readyz")[1], "the takeover")
    assert film.cli("adapt", "--request", "--store", site).returncode == 0
    second.wait_until(lambda: "Adapting failed" in second.log.read_text(), "its attempt on the empty store")
    assert second.terminate() == 0
