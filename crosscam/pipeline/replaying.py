"""Sends recordings to a site's running services."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from crosscam.config import Site
from crosscam.errors import InputError
from crosscam.extras import extra
from crosscam.ingest import plan
from crosscam.ingest.discover import discover
from crosscam.ingest.editions import without_stored_rows
from crosscam.models.catalogue import detector_card
from crosscam.pipeline.admission import admit, open_embeddings
from crosscam.pipeline.arguments import Start, kafka_servers, start_texts
from crosscam.pipeline.late_footage import last_serial, relink_if_late
from crosscam.pipeline.summary import Meter, Summary
from crosscam.pipeline.supervisor import Crew
from crosscam.runtime.site_models import SiteModels
from crosscam.store.history import History
from crosscam.store.site_store import SiteStore, store_errors


def replay(
    sources: Sequence[str],
    store: Path,
    site: Site,
    start: Mapping[str | None, Start],
    kafka: str | None,
    *,
    pace: bool,
    on_progress: Callable[[float], None],
    embeddings: Path | None = None,
    reid: str | None = None,
) -> Summary:
    """Sends recordings to a site's services, and returns when they have stored them."""
    if reid and not embeddings:
        raise InputError("here --reid only states which model made --embeddings; `crosscam promote` changes the site's")
    meter, models = Meter(on_progress), SiteModels(reid)
    supplied = open_embeddings(embeddings, models)
    placed = plan.place(discover(sources, site, supplied), site, start_texts(start))
    with store_errors(), SiteStore(store, site) as opened:
        admit(opened.history, models, supplied)
        if supplied and supplied.model != (in_use := opened.history.fact("model")):
            raise InputError(
                f"{embeddings}: is from {supplied.model}, but the site's matcher uses {in_use or 'none yet'}"
            )
        serial_before = last_serial(opened.history)
        send_to_services(placed, opened, site, kafka_servers(kafka), pace, meter)
        relink_if_late(opened, serial_before)
        return meter.summary(store, opened.history)


def serves(history: History, site: Site, embedders: SiteModels) -> bool:
    """Whether the services use the models that a run names, since a replay cannot bring its own."""
    named = {"model": embedders.chosen, "detector": detector_card(site.detector) if site.detector else None}
    return all(card.name == history.fact(fact) for fact, card in named.items() if card)


def send_to_services(
    placed: list[list[plan.PlannedRecording]],
    store: SiteStore,
    site: Site,
    servers: str | None,
    pace: bool,
    meter: Meter,
) -> None:
    with extra("kafka"):
        from crosscam.pipeline.replay import OwnPace, Replay, full_speed
        from crosscam.pipeline.serving import Deployment

    broker = Deployment(site.model_copy(update={"name": store.manifest.site}), store.folder, servers).broker
    broker.create_topics()
    cameras = without_stored_rows(plan.resume(placed, store.history.progress), store)
    meter.begin(cameras)
    Replay(broker, store.history, plan.unfinished(cameras), meter.count).send(
        Crew().duty("ingest"), OwnPace() if pace else full_speed
    )
    meter.end()
