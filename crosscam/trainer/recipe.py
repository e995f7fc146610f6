"""What a recipe may hold, and reading one."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from crosscam.config import Fraction, Section, read_yaml, validated
from crosscam.errors import InputError
from crosscam.networks.settings import Backbone, Frozen, Views

RECIPES = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.yaml"))}
Weight = Annotated[float, Field(ge=0)]


class Data(Section):
    held_out: int = Field(default=100, ge=0, description="People kept out of training to judge it; a fifth at most.")
    people: int | None = Field(default=None, ge=2, description="Train on no more people than this.")
    batch_people: int = Field(default=16, ge=2, le=1024)
    batch_crops: int = Field(default=4, ge=1, le=64, description="Of each person in a batch.")
    occluded: Fraction = Field(default=0, description="The share of crops that are behind an occluder.")
    variants: int = Field(default=1, ge=1, le=1000, description="Occluded versions of each crop. Each is fitted once.")
    flip: bool = True
    shift: float = Field(default=0, ge=0, le=0.25, description="The most that a picture is moved, in heights.")
    random_erasing: Fraction = 0


class Loss(Section):
    smoothing: Fraction = 0
    scale: float | None = Field(default=None, gt=0, description="Makes the classifiers compare cosines, times this.")
    triplet: Weight = 0
    margin: Weight = 0.3
    branches: Weight = Field(
        default=0, description="MV-ReID: of the losses on each half alone, beside those on the whole."
    )
    anchor: Weight = Field(
        default=0, description="Holds the RGB half to the frozen model's embedding of the unoccluded crop."
    )
    teach: Weight = Field(default=0, description="Asks the view branch to predict that embedding.")


class Schedule(Section):
    optimiser: Literal["adam", "adamw", "sgd"] = "adamw"
    epochs: int = Field(default=10, ge=1)
    rate: float = Field(default=1e-3, gt=0)
    weight_decay: Weight = 0
    momentum: float = Field(default=0.9, ge=0, lt=1)
    drops: tuple[int, ...] = Field(default=(), description="Epochs after which the rate falls tenfold. None: a cosine.")
    frozen_epochs: int = Field(default=0, ge=0, description="At the start, in which the ResNets stay as they are.")
    checks: int = Field(
        default=5, ge=1, description="How often the held-out people are scored, the last time at the end."
    )


class Recipe(Section):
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


def load_recipe(name: str, changes: Sequence[str] = ()) -> Recipe:
    """A shipped recipe or a file, with changes such as `views.groups=4`. Nothing after the `=` means the default."""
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
    """A file's paths start from its own folder. A model's name is no path."""
    for section, key in (("frozen", "model"), ("views", "smpl")):
        value = content[section].get(key) if isinstance(content.get(section), dict) else None
        if value and (path := folder / Path(value).expanduser()).exists():
            content[section][key] = str(path.resolve())
