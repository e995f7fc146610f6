"""Runs what `crosscam train` wrote: frozen embedder, body fit, views and network. It needs no torch."""

from pathlib import Path

import cv2
import msgspec
import numpy as np

from crosscam.body import FIXED_VIEWS, Figure, Fitter, Look, load_smpl
from crosscam.body.grouping import Grouper, Grouping
from crosscam.errors import ModelError
from crosscam.runtime import weights
from crosscam.runtime.cache import Cache
from crosscam.runtime.catalogue import CATALOGUE, ModelCard, embedder_card
from crosscam.runtime.embedder import Embedder
from crosscam.runtime.engine import NamedEngine
from crosscam.runtime.facts import Inputs, read_facts


class Preparation:
    """From a crop to a network's inputs, the same in training as afterwards. Any number of threads may call it."""

    def __init__(self, inputs: Inputs, folder: Path, cache: Cache | None = None) -> None:
        self.inputs = inputs
        self.frozen = self.fitter = None
        if inputs.frozen:
            self.frozen = Embedder(CATALOGUE.get(inputs.frozen) or embedder_card(str(folder / inputs.frozen)), cache)
        if inputs.views and inputs.views.look != "crop":
            self.fitter = Fitter(load_smpl(Path(inputs.views.smpl)) if inputs.views.smpl else None, cache)

    def __call__(self, crop: np.ndarray, viewpoints: np.ndarray = FIXED_VIEWS) -> dict[str, np.ndarray]:
        """What the network takes of `frozen` (n,), `crop` (height, width, 3) and `views` (views, height, width, 4)."""
        made = {}
        if self.frozen:
            made["frozen"] = self.frozen.embed(crop)
        if self.inputs.crop:
            made["crop"] = cv2.resize(crop, self.inputs.crop[::-1])
        if views := self.inputs.views:
            size = (views.height, views.height // 2)
            if self.fitter:
                figure = Figure(self.fitter.body, self.fitter.fit(crop), crop)
                made["views"] = figure.views(viewpoints, size, Look(views.look))
            else:
                small = cv2.resize(crop, size[::-1], interpolation=cv2.INTER_AREA)
                made["views"] = cv2.cvtColor(small, cv2.COLOR_BGR2BGRA)[None]
        return made


class TrainedModel:
    def __init__(self, card: ModelCard, cache: Cache | None = None) -> None:
        graph = weights.graph(card)
        self.card, self.facts = card, read_facts(graph.parent)
        self.prepare = Preparation(self.facts.inputs, graph.parent, cache)
        self._engine = NamedEngine(graph)

    def outputs(self, crop: np.ndarray) -> dict[str, np.ndarray]:
        """`embedding`, and from a model that groups views, `view_scores`, `view_groups` and `group_weights`."""
        return self._engine(**self.prepare(crop))

    def embed(self, crop: np.ndarray) -> np.ndarray:
        return self.outputs(crop)["embedding"]


def grouper(card: ModelCard) -> Grouper:
    model = TrainedModel(card) if card.format == "trained" else None
    if not (model and model.prepare.fitter and "view_groups" in model.outputs(np.zeros((8, 8, 3), np.uint8))):
        raise ModelError(f"{card.reference} groups no views; only an MV-ReID model from `crosscam train` does")

    def group(crop: np.ndarray) -> Grouping:
        return msgspec.convert({name: value.tolist() for name, value in model.outputs(crop).items()}, Grouping)

    return Grouper(card.name, group)
