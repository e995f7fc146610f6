"""The sections of a recipe that define a network. This module does not import torch."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, model_validator

from crosscam.config import Section
from crosscam.models.facts import ViewKind

SMALL = "small"
Side = Annotated[int, Field(ge=32, le=1024, multiple_of=16)]


class Frozen(Section):
    """An already trained re-identification model as the RGB encoder. It is frozen while the view branch is trained."""

    model: str = Field(description="Anything that --reid takes.")
    adapter: int = Field(default=256, ge=0, le=8192, description="The adapter's hidden width; 0 for no adapter.")
    cover_steps: int = Field(default=0, ge=0, description="Steps of fine-tuning on occluded crops, done first.")


class Backbone(Section):
    """A ResNet that is trained as the RGB encoder. With its four modules it is the multi-attention network."""

    name: str = Field(default="resnet50.a1_in1k", description="One of timm's ResNets.")
    pretrained: bool = True
    height: Side = 384
    width: Side = 128
    last_stride: int = Field(default=1, ge=1, le=2)
    cafm: bool = True
    msfm: bool = True
    deam: bool = True
    parts: bool = True
    neck: bool = True


class Views(Section):
    """MV-ReID's view branch, and its fusion with the RGB encoder."""

    encoder: str = Field(default=SMALL, description="`small`, or one of timm's ResNets.")
    pretrained: bool = True
    look: ViewKind = "textured"
    height: Side = Field(default=64, description="Height of a rendered view. Its width is half of that.")
    drawn: int = Field(default=4, ge=1, le=20, description="Number of random views of each crop during training.")
    drawn_from: int = Field(default=20, ge=12, le=20, description="All twenty viewpoints, or just the fixed twelve.")
    groups: int = Field(default=3, ge=0, le=12, description="0 takes the maximum over the views in place of grouping.")
    fusion: bool = Field(default=True, description="If false, a linear layer replaces the cross-modal fusion.")
    beta: float = Field(default=1.5, ge=0, le=10)
    balanced: bool = Field(default=True, description="Normalise both halves, and weight them on held-out people.")
    smpl: Path | None = Field(default=None, description="Your own SMPL file, in place of the mannequin.")

    @model_validator(mode="after")
    def _enough_viewpoints(self) -> "Views":
        if self.drawn > self.drawn_from:
            raise ValueError("drawn cannot be more than drawn_from")
        return self
