"""The files of closed tracks, as objects in S3 or a server that speaks its protocol."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import boto3
import msgspec
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from crosscam.errors import StoreError, first_line
from crosscam.messages import Segment
from crosscam.store.files import DamagedError, decode_track, encode_track

CONNECTIONS = 32
"""Number of parallel requests. At 50 ms each, it is enough for 500 tracks a second."""


@contextmanager
def _s3_errors() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise StoreError(f"S3 failed: {first_line(error)}") from None


class TrackObjects:
    """Keeps tracks and models in S3, laid out like TrackFiles under PREFIX/SITE.

    If the address holds no credentials, boto3 looks for them in its usual places.
    """

    def __init__(self, address: str, site: str, region: str, ca_file: str | None) -> None:
        parts = urlsplit(address)
        self._bucket, *prefix = unquote(parts.path).strip("/").split("/")
        self._prefix = "/".join([*prefix, site])
        config = Config(
            connect_timeout=5,
            read_timeout=20,
            retries={"mode": "standard", "max_attempts": 2},
            max_pool_connections=CONNECTIONS,
            request_checksum_calculation="when_required",  # Not every server knows the newer checksums.
            s3={"addressing_style": "path"},
        )
        with _s3_errors():
            self._client = boto3.session.Session().client(
                "s3",
                endpoint_url=f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
                aws_access_key_id=parts.username and unquote(parts.username),
                aws_secret_access_key=parts.password and unquote(parts.password),
                region_name=region,
                verify=ca_file,
                config=config,
            )
        self._pool = ThreadPoolExecutor(CONNECTIONS, "s3")

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._client.close()

    def _place(self, track: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": f"{self._prefix}/tracks/{track[:2]}/{track}"}

    def _for_each(self, request: Callable[[str], object], tracks: Iterable[str]) -> None:
        with _s3_errors():
            list(self._pool.map(request, tracks))

    def write(self, tracks: Mapping[str, list[Segment]]) -> None:
        self._for_each(
            lambda track: self._client.put_object(**self._place(track), Body=encode_track(tracks[track])), tracks
        )

    def delete(self, tracks: Sequence[str]) -> None:
        self._for_each(lambda track: self._client.delete_object(**self._place(track)), tracks)

    def read(self, track: str) -> list[Segment]:
        with _s3_errors():
            try:
                return decode_track(self._client.get_object(**self._place(track))["Body"].read())
            except (self._client.exceptions.NoSuchKey, msgspec.DecodeError) as error:
                raise DamagedError(f"{self._place(track)['Key']} in S3 is missing or damaged") from error

    def write_model(self, model: str, files: Mapping[str, bytes]) -> None:
        with _s3_errors():
            for name, content in files.items():
                self._client.put_object(Bucket=self._bucket, Key=f"{self._prefix}/models/{model}/{name}", Body=content)

    def local_model(self, model: str, names: Sequence[str], cache: Path) -> Path:
        """Returns the model's folder in the cache, after downloading missing files. boto3 leaves no partial file."""
        for name in names:
            if not (path := cache / model / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with _s3_errors():
                    self._client.download_file(self._bucket, f"{self._prefix}/models/{model}/{name}", str(path))
        return cache / model
