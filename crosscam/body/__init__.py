"""Fits a 3D body to a person's crop (`Fitter`), and renders it from any side (`Figure`)."""

from crosscam.body.fit import Fit, Fitter
from crosscam.body.model import Body, mannequin
from crosscam.body.smpl import load_smpl
from crosscam.body.views import FIXED_VIEWS, VIEWPOINTS, Colouring, Figure, random_views

__all__ = [
    "FIXED_VIEWS",
    "VIEWPOINTS",
    "Body",
    "Colouring",
    "Figure",
    "Fit",
    "Fitter",
    "load_smpl",
    "mannequin",
    "random_views",
]
