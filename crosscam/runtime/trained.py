"""Runs a model from `crosscam train`: frozen encoder, body fit, rendered views and network. Only a GPU needs torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np

from crosscam.body import FIXED_VIEWS, Colouring, Figure, Fitter, load_smpl
from crosscam.body.dataset import Grouper, Grouping
from crosscam.engines.cache import Cache
from crosscam.engines.engine import CPU, Device, NamedEngine
from crosscam.engines.gpu import gpu_errors
from crosscam.errors import ModelError
from crosscam.models import weights
from crosscam.models.catalogue import CATALOGUE, ModelCard, embedder_card
from crosscam.models.facts import Inputs, ViewInput, read_facts
from crosscam.models.samples import sample_pictures
from crosscam.runtime.encoder import Encoder


class Preparation:
    """Makes a trained network's inputs from a crop, in the same way for training and inference. Threads may share one.

    `inputs` comes from the model's `model.json`, and `folder` is the model's folder, where its frozen encoder may be.
    Call it with a BGR crop of any size, and it returns an array for each input of the network:

    >>> prepare = Preparation(Inputs(crop=(128, 64), views=ViewInput("textured", 64)), Path("my-model"))
    >>> {name: array.shape for name, array in prepare(crop).items()}
    {'crop': (128, 64, 3), 'views': (12, 64, 32, 4)}
    """

    def __init__(self, inputs: Inputs, folder: Path, cache: Cache | None = None, device: Device = CPU) -> None:
        self.inputs = inputs
        self.frozen = self.fitter = self._renderer = None
        if inputs.frozen:
            card = CATALOGUE.get(inputs.frozen) or embedder_card(str(folder / inputs.frozen))
            network = TrainedModel(card, cache, device).embed_many if card.format == "trained" else None
            self.frozen = Encoder(card, cache, device, network)
        if inputs.views and inputs.views.look != "crop":
            self.fitter = Fitter(load_smpl(Path(inputs.views.smpl)) if inputs.views.smpl else None, cache, device)
            if device.place:
                from crosscam.body.batched import BatchRenderer

                self._renderer = BatchRenderer(self.fitter.body, device.place)

    def __call__(self, crop: np.ndarray, viewpoints: np.ndarray = FIXED_VIEWS) -> dict[str, np.ndarray]:
        """Returns those of `frozen` (n,), `crop` (height, width, 3) and `views` (views, height, width, 4) in use."""
        return self.many([crop], viewpoints)[0]

    def many(self, crops: Sequence[np.ndarray], viewpoints: np.ndarray = FIXED_VIEWS) -> list[dict[str, Any]]:
        """Prepares several crops. Views that a GPU renders stay on it, as tensors."""
        made: dict[str, Sequence[Any]] = {}
        if self.frozen:
            made["frozen"] = self.frozen.embed_many(crops)
        if self.inputs.crop:
            made["crop"] = [cv2.resize(crop, self.inputs.crop[::-1]) for crop in crops]
        if views := self.inputs.views:
            made["views"] = self._views(crops, viewpoints, views)
        return [{name: column[index] for name, column in made.items()} for index in range(len(crops))]

    def _views(self, crops: Sequence[np.ndarray], viewpoints: np.ndarray, wanted: ViewInput) -> list[Any]:
        size = (wanted.height, wanted.height // 2)
        if not self.fitter:
            small = (cv2.resize(crop, size[::-1], interpolation=cv2.INTER_AREA) for crop in crops)
            return [cv2.cvtColor(each, cv2.COLOR_BGR2BGRA)[None] for each in small]
        fits = self.fitter.fit_many(crops)
        if self._renderer:
            with gpu_errors("Rendering"):
                return self._renderer.views(fits, crops, viewpoints, size, Colouring(wanted.look))
        figures = (Figure(self.fitter.body, fit, crop) for fit, crop in zip(fits, crops, strict=True))
        return [figure.views(viewpoints, size, Colouring(wanted.look)) for figure in figures]


class TrainedModel:
    """Runs the model in a folder from `crosscam train`, from crops to the graph's raw outputs."""

    def __init__(self, card: ModelCard, cache: Cache | None = None, device: Device = CPU) -> None:
        graph = weights.graph(card)
        self.facts = read_facts(graph.parent)
        self.prepare = Preparation(self.facts.inputs, graph.parent, cache, device)
        self._engine = NamedEngine(graph, device, lambda: self.prepare.many(sample_pictures(256, 128, crops=True)))

    def outputs(self, crop: np.ndarray) -> dict[str, np.ndarray]:
        """Returns `embedding`, and if the model groups views, `view_scores`, `view_groups` and `group_weights`."""
        return self._engine(**self.prepare(crop))

    def embed_many(self, crops: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [outputs["embedding"] for outputs in self._engine.many(self.prepare.many(crops))]


def grouper(card: ModelCard) -> Grouper:
    """Loads an MV-ReID model to show how it groups a crop's views. Raises ModelError for any other model."""
    model = TrainedModel(card) if card.format == "trained" else None
    if not (model and model.prepare.fitter and "view_groups" in model.outputs(np.zeros((8, 8, 3), np.uint8))):
        raise ModelError(f"{card.reference} groups no views; only an MV-ReID model from `crosscam train` does")

    def group(crop: np.ndarray) -> Grouping:
        return msgspec.convert({name: value.tolist() for name, value in model.outputs(crop).items()}, Grouping)

    return Grouper(card.name, group)
