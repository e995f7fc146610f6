import shutil
import uuid
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import pytest

import crosscam
from crosscam.console.server import listen, serving
from crosscam.store.records import Changes
from crosscam.store.writer import Writer
from tests.support import crowd
from tests.support.stores import emptied, feed

AWKWARD_NAMES = ["<b>x</b>", "=1+1", "a:b", "../x"]


@dataclass
class Console:
    store: crosscam.Store
    address: str

    def token(self, role="manage"):
        return self.store.grant(uuid.uuid4().hex[:8], role)

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.address, headers=headers, trust_env=False, timeout=120)


@contextmanager
def served(store):
    with listen() as listener, serving(store, listener, ["cameras.example"]) as address:
        yield Console(store, address)


@pytest.fixture(scope="module")
def shared_console(servers):
    with served(crosscam.Store(servers)) as console:
        yield console


@pytest.fixture
def console(shared_console, servers):
    """Five made-up people pass four cameras with awkward names. Person 1's last link is the only uncertain one."""
    visits = [
        crowd.Visit(person, camera, 7 * person + 20 * step)
        for person in range(5)
        for step, camera in enumerate(AWKWARD_NAMES)
    ]
    feed(emptied(servers), crowd.in_order(crowd.batches(visits)))
    changes = Changes()
    for track in servers.history.all_tracks():
        track.probability = track.probability and 0.99
        changes.tracks[track.id], changes.gallery[track.id] = track, None
    last = changes.tracks[servers.history.tracks_of(1)[-1].id]
    last.probability, last.runner_up, last.runner_up_probability = 0.6, 2, 0.3
    with Writer(servers.history) as writer:
        writer.commit(crowd.MODEL, changes)
    return shared_console


@pytest.fixture
def client(console):
    with console.client(console.token()) as opened:
        yield opened


@pytest.fixture(scope="module")
def filmed_console(filmed_store, tmp_path_factory):
    """Over a copy of the filmed store, which a module may change."""
    folder = shutil.copytree(filmed_store, tmp_path_factory.mktemp("copy") / "store", ignore=lambda *_: ["run"])
    with crosscam.open_store(folder) as store, served(store) as console:
        yield console
