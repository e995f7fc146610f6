"""Trains a small MV-ReID on generated people who are not in the film."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from crosscam.body import mannequin
from crosscam.body.contact_sheet import write_contact_sheet
from crosscam.body.dataset import Style
from crosscam.body.views import FIXED_VIEWS, Colouring
from crosscam.demo.camera import VirtualCamera, Walker
from crosscam.demo.clothes import random_outfit
from crosscam.demo.locations import LOCATIONS
from crosscam.demo.models import can_be_had
from crosscam.engines.cache import Cache
from crosscam.media.files import picture_bytes, write_whole
from crosscam.media.pictures import cut
from crosscam.models import catalogue
from crosscam.runtime import trained
from crosscam.trainer.datasets import read_folder

log = logging.getLogger(__name__)

PEOPLE, CROPS_PER_LOCATION = 40, 2
SHORTENED = ("frozen.cover_steps=0", "schedule.epochs=12", "schedule.checks=1", "data.variants=1", "data.held_out=8")


def train(folder: Path, frozen: str, report: Callable[[float], None]) -> Path:
    """Trains the model and returns its folder. The crops, and a contact sheet of one of them, are written beside it."""
    import torch

    from crosscam.trainer.recipe import load_recipe
    from crosscam.trainer.training import Training

    changes = [*SHORTENED, f"frozen.model={frozen}"]
    if not (fitted := can_be_had(catalogue.KEYPOINT_MODEL, catalogue.MASK_MODEL)):
        log.warning("Without that model no body can be fitted, so this MV-ReID's only view is the crop itself.")
        changes.append("views.look=crop")
    model, samples = folder / "mv-reid", read_folder(write_people(folder / "training-people"))
    cache = Cache(folder / "training-cache" / "results.sqlite")
    training = Training(load_recipe("mv-reid", changes), model, cache, torch.device("cpu"))
    training.run(samples, lambda progress: report(progress.share))
    if fitted:
        grouper = trained.grouper(catalogue.embedder_card(str(model)))
        style = Style(Colouring.WRAPPED, 256, len(FIXED_VIEWS), 0)
        write_contact_sheet(samples[0].path, folder / "views.png", mannequin(), style, grouper)
        log.info("%s shows a fitted body, its views, and how the model groups them.", folder / "views.png")
    return model


def write_people(folder: Path, count: int = PEOPLE) -> Path:
    """Writes crops of people in random clothes, from every side and in every location, named as in Market-1501."""
    random, cameras = np.random.default_rng(0), [VirtualCamera(location) for location in LOCATIONS]
    for person in range(1, count + 1):
        outfit = random_outfit(random)
        for number, camera in enumerate(cameras, 1):
            for shot in range(CROPS_PER_LOCATION):
                x, z, heading, walked = random.uniform(-1, 1, 4) * (2.5, 1.2, np.pi, 10)
                picture, (corners,) = camera.film([Walker(outfit, x, z, heading, walked)])
                write_whole(folder / f"{person:04}_c{number}_{shot}.jpg", picture_bytes(cut(picture, corners), ".jpg"))
    return folder
