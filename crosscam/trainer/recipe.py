"""The schema of a training recipe, and the loading of one."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from crosscam.config import Fraction, Section, read_yaml, validated
from crosscam.errors import InputError
from crosscam.models.facts import Inputs, ViewInput
from crosscam.networks.settings import Backbone, Frozen, Views

RECIPES = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.yaml"))}
NonNegative = Annotated[float, Field(ge=0)]


class Data(Section):
    held_out: int = Field(default=100, ge=0, description="Number of people held out for validation; a fifth at most.")
    people: int | None = Field(default=None, ge=2, description="Train on no more people than this.")
    batch_people: int = Field(default=16, ge=2, le=1024)
    batch_crops: int = Field(default=4, ge=1, le=64, description="Number of crops of each person in a batch.")
    occluded: Fraction = Field(default=0, description="The share of crops that are behind an occluder.")
    variants: int = Field(default=1, ge=1, le=1000, description="Occluded versions of each crop. Each is fitted once.")
    flip: bool = True
    shift: float = Field(default=0, ge=0, le=0.25, description="Largest random shift, as a share of the height.")
    random_erasing: Fraction = 0


class Loss(Section):
    smoothing: Fraction = 0
    scale: float | None = Field(default=None, gt=0, description="If set, the logits are cosines times this.")
    triplet: NonNegative = 0
    margin: NonNegative = 0.3
    branches: NonNegative = Field(default=0, description="Weight of the same losses on each half of MV-ReID alone.")
    anchor: NonNegative = Field(default=0, description="Pulls the RGB half to the unoccluded crop's frozen embedding.")
    teach: NonNegative = Field(default=0, description="Trains the view branch to predict that same embedding.")


class Schedule(Section):
    optimiser: Literal["adam", "adamw", "sgd"] = "adamw"
    epochs: int = Field(default=10, ge=1)
    rate: float = Field(default=1e-3, gt=0)
    weight_decay: NonNegative = 0
    momentum: float = Field(default=0.9, ge=0, lt=1)
    drops: tuple[int, ...] = Field(default=(), description="Epochs after which the rate falls tenfold. None: a cosine.")
    frozen_epochs: int = Field(default=0, ge=0, description="Number of initial epochs with the ResNets frozen.")
    checks: int = Field(default=5, ge=1, description="Number of validations. The last is at the end of training.")


class Recipe(Section):
    """All the settings of a training: the network, the data, the losses and the schedule."""

    frozen: Frozen | None = None
    backbone: Backbone | None = None
    views: Views | None = None
    data: Data = Data()
    loss: Loss = Loss()
    schedule: Schedule = Schedule()
    seed: int = Field(default=0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def _one_network(self) -> "Recipe":
        if self.frozen and self.backbone:
            raise ValueError("frozen and backbone are both RGB encoders; keep one")
        if not (self.backbone or self.views or (self.frozen and self.frozen.adapter)):
            raise ValueError("there is nothing to train; give views, a backbone, or a frozen model with an adapter")
        return self

    def inputs(self, frozen: str | None) -> Inputs:
        """Returns the inputs of the recipe's network. `frozen` is how the model's folder names its frozen encoder."""
        backbone, views = self.backbone, self.views
        view_input = ViewInput(views.look, views.height, str(views.smpl) if views.smpl else None) if views else None
        return Inputs(frozen, (backbone.height, backbone.width) if backbone else None, view_input)


def load_recipe(name: str, changes: Sequence[str] = ()) -> Recipe:
    """Loads a shipped recipe or a file, and applies changes such as `views.groups=4`. `KEY=` restores a default."""
    path = RECIPES.get(name, Path(name).expanduser())
    if not path.exists():
        nearest = difflib.get_close_matches(name, RECIPES, 1, 0)[0]
        raise InputError(f"{name} is neither a file nor one of {', '.join(RECIPES)}; did you mean {nearest}?")
    content = read_yaml(path)
    validated(Recipe, content, path)
    _place_paths(content, path.parent)
    for change in changes:
        _apply(content, change)
    _place_paths(content, Path())
    return validated(Recipe, content, "--set")


def _apply(content: dict[str, Any], change: str) -> None:
    place, equals, value = change.partition("=")
    if not equals:
        raise InputError(f"--set {change}: expected KEY=VALUE, such as schedule.epochs=5")
    *sections, key = place.strip().split(".")
    for section in sections:
        if not isinstance(content.get(section), dict):
            content[section] = {}
        content = content[section]
    content[key] = value.split(",") if key == "drops" and value else value.strip()


def _place_paths(content: dict[str, Any], folder: Path) -> None:
    """Resolves the recipe's paths against `folder`. A value that names no file is left alone, as it may be a model."""
    for section, key in (("frozen", "model"), ("views", "smpl")):
        value = content[section].get(key) if isinstance(content.get(section), dict) else None
        if value and (path := folder / Path(value).expanduser()).exists():
            content[section][key] = str(path.resolve())
