"""A fine-tuned embedder's folder: writing one, and taking one up again."""

from pathlib import Path
from typing import Any

from safetensors.torch import load_file

from crosscam.media.files import write_whole
from crosscam.models.catalogue import CATALOGUE, ModelCard, embedder_card
from crosscam.models.facts import NETWORK_FILE, WEIGHTS_FILE, Facts, Inputs, read_facts
from crosscam.networks.graphs import write_embedder
from crosscam.networks.tunable import Tunable, can_be_tuned
from crosscam.trainer import folder
from crosscam.trainer.checkpoint import weights_bytes


def rgb_encoder(card: ModelCard) -> ModelCard:
    """The model itself, or the frozen one inside an MV-ReID."""
    frozen = read_facts(card.path).inputs.frozen if card.format == "trained" and card.path else None
    return rgb_encoder(CATALOGUE.get(frozen) or embedder_card(f"{card.path}/{frozen}")) if frozen else card


def base_of(card: ModelCard) -> ModelCard | None:
    """The published model that this is, or is a tuning of. None for one that cannot be fine-tuned."""
    base = read_facts(card.path).recipe.get("tuned") if card.format == "trained" and card.path else None
    return embedder_card(base) if base else card if can_be_tuned(card) else None


def load_tunable(card: ModelCard) -> Tunable | None:
    if not (base := base_of(card)):
        return None
    network = Tunable(base)
    if base is not card and card.path:
        network.load_state_dict(load_file(card.path / WEIGHTS_FILE))
    return network


def write_tuned(network: Tunable, output: Path, training: dict[str, Any]) -> None:
    write_embedder(network, network.size, output / NETWORK_FILE)
    write_whole(output / WEIGHTS_FILE, weights_bytes(network.state_dict()))
    folder.write_facts(
        output, Facts(1, Inputs(crop=network.size), folder.digests(output), {"tuned": network.base}, training, {})
    )
