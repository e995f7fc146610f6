import dataclasses

import cv2
import numpy as np
import pytest
import torch

from crosscam.body import Colouring, Figure, Fitter, mannequin
from crosscam.body.batched import BatchRenderer
from crosscam.body.skeleton import HINGE_COUNT, joint_rotations
from crosscam.models import catalogue
from tests.engines.devices import real
from tests.support import film
from tests.support.weights import require


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def place(request):
    """Any tensor that is not put there on purpose lands where it cannot be used."""
    chosen = "cpu" if request.param == "cpu" else real("torch").place
    with torch.device("meta"):
        yield chosen


@pytest.fixture(scope="module")
def people():
    require(catalogue.KEYPOINT_MODEL, catalogue.MASK_MODEL)
    crops = [film.person("light"), cv2.resize(film.person("dark"), None, fx=5, fy=5), np.zeros((1, 1, 3), np.uint8)]
    return Fitter().fit_many(crops), crops


def test_skinning_is_the_cpus_with_pose_correctives_too(place):
    random = np.random.default_rng(0)
    correctives = random.normal(0, 0.01, (len(mannequin().vertices), 3, 207)).astype(np.float32)
    body, shapes = dataclasses.replace(mannequin(), pose_directions=correctives), random.normal(size=(3, 10))
    rotations = np.array([joint_rotations(random.normal(0, 0.5, HINGE_COUNT))[0] for _ in shapes])
    expected = [body.skin(*each)[0] for each in zip(rotations, shapes, strict=True)]
    np.testing.assert_allclose(BatchRenderer(body, place).skin(rotations, shapes).cpu(), expected, atol=1e-4)


@pytest.mark.parametrize("look", Colouring)
@pytest.mark.parametrize(("viewpoints", "size"), [(np.arange(12), (64, 32)), (np.array([19, 0]), (256, 128))])
def test_views_are_the_cpus(place, people, look, viewpoints, size, monkeypatch):
    monkeypatch.setattr("crosscam.body.batched.PIXELS_AT_ONCE", 140_000)
    views = BatchRenderer(mannequin(), place).views(*people, viewpoints, size, look)
    for ours, fit, crop in zip(views, *people, strict=True):
        theirs = Figure(mannequin(), fit, crop).views(viewpoints, size, look)
        assert (ours.device.type, ours.dtype, ours.shape) == (place, torch.uint8, theirs.shape)
        differing = (np.abs(ours.cpu().numpy().astype(int) - theirs) > 1).any(axis=3)
        assert differing.sum() < 0.002 * (theirs[..., 0] < 255).sum()
