"""A store: its folder, and the connections to its three parts."""

import functools
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo

import msgspec
import redis
from msgspec import Struct

from crosscam.errors import StoreError, first_line
from crosscam.messages import Segment
from crosscam.store.embedded import START_SECONDS, EmbeddedServer
from crosscam.store.files import TrackFiles, sync
from crosscam.store.history import History, check_format
from crosscam.store.records import STORE_FORMAT

if TYPE_CHECKING:
    from crosscam.config import Site
    from crosscam.store.vectors import Vectors


class Manifest(Struct):
    """`store.json`: what a later query needs, so that it can do without the site file."""

    format: int
    site: str = "default"
    timezone: str = "UTC"
    redis: str | None = None
    milvus: str | None = None


@contextmanager
def store_errors() -> Iterator[None]:
    """Names a failure of Redis or of the disk in one line."""
    try:
        yield
    except redis.RedisError as error:
        raise StoreError(f"Redis failed: {first_line(error)}") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StoreError(f"{error.filename or 'The store'}: {error.strerror or error}") from error


class SiteStore:
    """With a site, the folder is created or brought in line with it. Without, it must be a store already."""

    def __init__(self, folder: Path, site: "Site | None" = None) -> None:
        self.folder = folder.expanduser().resolve()
        with store_errors(), ExitStack() as opened:
            self.manifest = _settle_manifest(self.folder, site)
            self.zone = ZoneInfo(self.manifest.timezone)
            self.files = TrackFiles(self.folder / "tracks")
            self._opened = opened
            self.history = History(self._connect_redis(), self.manifest.site)
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> "SiteStore":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def segments(self, track: str) -> list[Segment]:
        return self.history.open_segments(track) or self.files.read(track)

    def _embedded(self, name: str) -> EmbeddedServer:
        server = EmbeddedServer(self.folder, name)
        self._opened.callback(server.close)
        return server

    def _connect_redis(self) -> redis.Redis:
        address = self.manifest.redis or f"unix://{self._embedded('redis').socket_path()}"
        client = redis.Redis.from_url(address, protocol=2, socket_connect_timeout=5, socket_timeout=60)
        self._opened.callback(client.close)
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                client.ping()
                return client
            except redis.BusyLoadingError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    @functools.cached_property
    def _milvus_lite(self) -> EmbeddedServer | None:
        return None if self.manifest.milvus else self._embedded("milvus")

    def start_milvus(self) -> None:
        """Lets an embedded Milvus start while the caller does something else."""
        _ = self._milvus_lite

    @functools.cached_property
    def vectors(self) -> "Vectors":
        """Opened on first use: most queries need none, and Milvus is slow to start."""
        lite = self._milvus_lite
        from crosscam.store.vectors import Vectors

        if lite:
            address, token = f"unix:{lite.socket_path()}", ""
        else:
            parts = urlsplit(self.manifest.milvus or "")
            credentials, _, host = parts.netloc.rpartition("@")
            address, token = parts._replace(netloc=host).geturl(), unquote(credentials)
        vectors = Vectors(address, token, self.manifest.site, lite=lite is not None)
        self._opened.callback(vectors.close)
        return vectors


def _settle_manifest(folder: Path, site: "Site | None") -> Manifest:
    path, draft = folder / "store.json", folder / "store.json.new"
    stored = None
    if path.is_file():
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=Manifest)
        except msgspec.DecodeError as error:
            raise StoreError(f"{path} is damaged: {error}") from error
        check_format(stored.format, str(folder))
    if site is None:
        if stored is None:
            raise StoreError(f"{folder} is not a Crosscam store; `crosscam run` makes one")
        return stored
    manifest = _manifest_for(site, stored, folder)
    if stored is None:
        folder.mkdir(parents=True, exist_ok=True)
        if any(entry != draft and entry.name != "lost+found" for entry in folder.iterdir()):
            raise StoreError(f"{folder} holds other files; give --store a new or empty folder")
        folder.chmod(0o700)
    if manifest != stored:
        draft.touch(0o600)
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
        sync(draft)
        draft.replace(path)
    return manifest


def _manifest_for(site: "Site", stored: Manifest | None, folder: Path) -> Manifest:
    """What the site file leaves out stays as the store has it."""
    before = stored or Manifest(STORE_FORMAT, site.name, str(site.zone))
    redis_address, milvus_address = (
        each and each.get_secret_value() for each in (site.stores.redis, site.stores.milvus)
    )
    if "name" in site.model_fields_set and site.name != before.site:
        raise StoreError(f"{folder} holds site {before.site}, not {site.name}; use another --store")
    if stored and redis_address and not stored.redis:
        raise StoreError(f"{folder} has its history in its own Redis; use a new --store with an outside one")
    timezone = str(site.timezone or before.timezone)
    return Manifest(STORE_FORMAT, before.site, timezone, redis_address or before.redis, milvus_address or before.milvus)
