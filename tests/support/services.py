import json
import os
import subprocess
import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from crosscam.config import load_site
from crosscam.errors import StoreError
from crosscam.store.site_store import SiteStore
from tests.support import servers

PASSWORD = "hunter2x9"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skipping_where_missing())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skipping_where_missing())


def _skipping_where_missing():
    try:
        return (yield)
    except servers.MissingError as error:
        pytest.skip(str(error))


@pytest.fixture
def running():
    """Ends with the test the processes that are given to it."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The address of a broker that the tests share. CROSSCAM_TEST_KAFKA names one to use in its place."""
    if address := os.environ.get("CROSSCAM_TEST_KAFKA"):
        yield address
    else:
        with servers.broker(tmp_path_factory.mktemp("kafka")) as broker:
            yield broker.address


def write_site(folder, **settings):
    path = folder / "site.yaml"
    path.write_text(json.dumps({"name": f"test_{uuid.uuid4().hex[:8]}", "retention": "1h", **settings}))
    return path


def clip(video, seconds, folder):
    path = folder / video.name
    subprocess.run(
        [servers.program("ffmpeg"), "-v", "error", "-i", video, "-t", str(seconds), "-c", "copy", path], check=True
    )
    return path


@dataclass
class Outside:
    folder: Path
    redis: servers.Process
    milvus: servers.Process
    stores: dict

    def await_milvus(self):
        site = write_site(self.folder, stores=self.stores)

        def answers():
            try:
                with SiteStore(site, load_site(site)) as store:
                    return not store.vectors.exists("none")
            except StoreError:
                return False

        self.milvus.wait_until(answers, "Milvus")


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """Redis, a Milvus server and S3, each behind TLS and a password."""
    import boto3

    folder = tmp_path_factory.mktemp("outside")
    tls = servers.certificate(folder)
    with ExitStack() as stack:
        milvus = stack.enter_context(servers.milvus_server(folder, tls))
        redis = stack.enter_context(servers.redis_server(folder, PASSWORD, tls))
        s3 = stack.enter_context(servers.s3_server(folder, "crosscam", f"{PASSWORD}/+", tls))
        keys = {"aws_access_key_id": "crosscam", "aws_secret_access_key": f"{PASSWORD}/+", "region_name": "us-east-1"}
        boto3.client("s3", endpoint_url=f"https://{s3.address}", verify=str(tls[0]), **keys).create_bucket(
            Bucket="crops"
        )
        stores = {
            "redis": f"rediss://:{PASSWORD}@{redis.address}",
            "milvus": f"https://root:Milvus@{milvus.address}",
            "s3": f"https://crosscam:{PASSWORD}%2F%2B@{s3.address}/crops/sites",
            "ca_file": str(tls[0]),
        }
        stores = Outside(folder, redis, milvus, stores)
        stores.await_milvus()
        yield stores


@pytest.fixture(params=["local", "kafka"])
def brokers(request):
    """A run's `kafka` argument for each bus in turn."""
    return {"local": lambda: None, "kafka": lambda: request.getfixturevalue("kafka")}[request.param]()
