import shutil

import pytest
from typer.testing import CliRunner

from crosscam.cli.app import app
from crosscam.models import catalogue
from crosscam.trainer.datasets import first_per_camera, read_folder
from tests.support.weights import require

BRIEFLY = ("schedule.epochs=2", "schedule.checks=1", "data.batch_people=4", "data.batch_crops=2", "data.variants=1")


def crosscam(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False).stdout


def settings(*changes):
    return [f"--set={change}" for change in changes]


@pytest.fixture(scope="session")
def market(shared):
    return shared / "scenes/market/Market-1501-v15.09.15"


@pytest.fixture(scope="session")
def body_models(models):
    require(catalogue.KEYPOINT_MODEL, catalogue.MASK_MODEL)


@pytest.fixture(scope="session")
def people(market, tmp_path_factory):
    """A folder for each of twelve of Market's training identities, with one crop from each camera."""
    folder, samples = tmp_path_factory.mktemp("people"), first_per_camera(read_folder(market / "bounding_box_train"))
    names = list(dict.fromkeys(each.person for each in samples))[:12]
    for sample in samples:
        if sample.person in names:
            (folder / sample.person).mkdir(exist_ok=True)
            shutil.copyfile(sample.path, folder / sample.person / sample.path.name)
    return folder


@pytest.fixture(scope="session")
def cache_file(tmp_path_factory):
    return tmp_path_factory.mktemp("cache") / "results.sqlite"


@pytest.fixture(scope="session")
def train_mv_reid(people, cache_file, body_models):
    def train(output, *changes):
        changed = settings(*BRIEFLY, "frozen.cover_steps=0", *changes)
        return crosscam("train", people, "--output", output, "--cache", cache_file, *changed)

    return train


@pytest.fixture(scope="session")
def mv_reid(train_mv_reid, tmp_path_factory):
    """The default recipe, trained for a few steps."""
    train_mv_reid(folder := tmp_path_factory.mktemp("models") / "mv-reid")
    return folder
