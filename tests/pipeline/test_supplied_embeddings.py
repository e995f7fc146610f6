"""The user's own embeddings through Kafka."""

import pytest

import crosscam
from crosscam.errors import StoreError
from tests.support import film, tables
from tests.support.servers import Service, wait_for
from tests.support.services import write_site


def test_a_run_through_kafka_needs_no_weights(kafka, tmp_path, monkeypatch):
    monkeypatch.setattr("crosscam.models.weights.graph", lambda card: pytest.fail(f"{card.name} was loaded"))
    table, embeddings = tables.write(tmp_path, tables.walks())
    crosscam.run(table, tmp_path / "store", embeddings=embeddings, kafka=kafka)
    with crosscam.open_store(tmp_path / "store") as store:
        assert film.journeys(store) == tables.journeys_of()


def test_services_on_a_supplied_model_take_a_run_and_a_replay(models, kafka, running, tmp_path):
    site, folder = write_site(tmp_path, kafka={"servers": kafka, "partitions": 2}), tmp_path / "store"

    def is_served():
        try:
            with crosscam.open_store(folder) as store:
                return any(each.state == "in use" for each in store.versions())
        except StoreError:
            return False

    running(Service(tmp_path, "matcher", "--site", site, "--store", folder, "--reid", "supplied-64"))
    wait_for(is_served, "the matcher")
    for stage in ("detect", "reid-worker"):
        running(Service(tmp_path, stage, "--site", site, "--store", folder))

    def replay(lines):
        table, embeddings = tables.write(tmp_path, lines)
        return film.cli("ingest", table, "--embeddings", embeddings, "--site", site, "--store", folder)

    refused = replay(tables.walks(dimensions=32))
    assert (refused.returncode, "the site's matcher uses supplied-64" in refused.stderr) == (2, True)
    table, embeddings = tables.write(tmp_path, tables.walks(range(3)))
    crosscam.run(table, folder, site=site, embeddings=embeddings, kafka=kafka)
    assert replay(tables.walks()).returncode == 0
    with crosscam.open_store(folder) as store:
        assert film.journeys(store) == tables.journeys_of()
