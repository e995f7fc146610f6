"""The stages as services on Kafka."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crosscam.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from crosscam.cli.run import (
    DeviceOption,
    EmbeddingsOption,
    KafkaOption,
    ListenOption,
    PaceOption,
    ReidOption,
    StartOption,
    report_run,
    start_times,
)
from crosscam.errors import InputError
from crosscam.extras import extra

if TYPE_CHECKING:
    from crosscam.config import Site
    from crosscam.pipeline.serving import Deployment
    from crosscam.pipeline.supervisor import Crew

SiteOption = Annotated[Path, typer.Option(metavar="FILE", help="The site file, the same for all of a site's services.")]


def ingest(
    site: SiteOption,
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[[NAME=]SOURCE...]", help="Recordings to replay, or cameras in place of the site's."),
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    kafka: KafkaOption = None,
    listen: ListenOption = None,
    start: StartOption = None,
    pace: PaceOption = False,
    embeddings: EmbeddingsOption = None,
    reid: Annotated[str | None, typer.Option(metavar="NAME|PATH", help="The model that made --embeddings.")] = None,
    json: JsonOption = False,
) -> None:
    """Send the site's live cameras to Kafka, or replay recordings into its running services."""
    from crosscam.pipeline.arguments import cameras_to_watch, check_options
    from crosscam.pipeline.replaying import replay

    settings = _settings(site)
    cameras = cameras_to_watch(sources or (), settings)
    check_options(live=bool(cameras), start=start, pace=pace, listen=listen, embeddings=embeddings or reid)
    if cameras:
        with service("ingest", settings, site, store, kafka, listen) as (deployment, crew):
            deployment.start_ingest(crew, cameras, share=not sources)
        return
    place, starts = store_for(settings, site, store), start_times(start)
    report_run(
        lambda report: replay(
            sources or (),
            place,
            settings,
            starts,
            kafka,
            pace=pace,
            on_progress=report,
            embeddings=embeddings,
            reid=reid,
        ),
        json,
    )


def detect(
    site: SiteOption,
    store: StoreOption = DEFAULT_STORE,
    kafka: KafkaOption = None,
    listen: ListenOption = None,
    device: DeviceOption = None,
) -> None:
    """Turn video into tracks. Start more to share the cameras."""
    with service("detect", _settings(site, device), site, store, kafka, listen) as (deployment, crew):
        deployment.start_detect(crew)


def reid_worker(
    site: SiteOption,
    store: StoreOption = DEFAULT_STORE,
    kafka: KafkaOption = None,
    listen: ListenOption = None,
    device: DeviceOption = None,
) -> None:
    """Embed the tracks' crops with the matcher's model. Start more to share the cameras."""
    with service("reid-worker", _settings(site, device), site, store, kafka, listen) as (deployment, crew):
        deployment.start_reid_worker(crew)


def matcher(
    site: SiteOption,
    store: StoreOption = DEFAULT_STORE,
    kafka: KafkaOption = None,
    listen: ListenOption = None,
    reid: ReidOption = None,
    device: DeviceOption = None,
) -> None:
    """Link tracks into identities, and write the history. A second one stands by."""
    settings = _settings(site, device)
    if settings.retention is None:
        raise InputError(f"{site}: services take live cameras, so it must state `retention`, such as 72h")
    with service("matcher", settings, site, store, kafka, listen) as (deployment, crew):
        deployment.start_matcher(crew, reid)


def _settings(site: Path, device: str | None = None) -> "Site":
    from crosscam.config import load_site

    return load_site(site).overridden(device=device)


def store_for(settings: "Site", site: Path, store: Path) -> Path:
    """With every store outside, a service needs no folder."""
    return site if settings.stores.all_outside and store == DEFAULT_STORE else store


@contextmanager
def service(
    name: str, settings: "Site", site: Path, store: Path, kafka: str | None, listen: str | None
) -> Iterator[tuple["Deployment", "Crew"]]:
    """The block starts the service. It then runs until SIGTERM or Ctrl-C."""
    from crosscam.cli.logs import log_as_json
    from crosscam.pipeline.arguments import kafka_servers
    from crosscam.pipeline.process import long_running

    with extra("kafka"):
        from crosscam.pipeline.serving import Deployment

    deployment = Deployment(settings, store_for(settings, site, store), kafka_servers(kafka))
    log_as_json(name, settings.name)
    with long_running(settings, listen) as crew:
        yield deployment, crew
        crew.wait()


COMMANDS = (ingest, detect, reid_worker, matcher)
