"""Writes networks as ONNX graphs that take batches of any size."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from crosscam.media.files import write_whole
from crosscam.networks.assembly import ReidNetwork

GROUPING_OUTPUTS = ("view_scores", "view_groups", "group_weights")


class _Positional(nn.Module):
    def __init__(self, network: ReidNetwork, names: Sequence[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        features = self.network(dict(zip(self.names, inputs, strict=True)))
        return (normalize(features.embedding), *features.grouping)


def write_network(network: ReidNetwork, example: Mapping[str, Tensor], path: Path) -> None:
    grouping = GROUPING_OUTPUTS if network.views and network.views.groups else ()
    write_graph(_Positional(network, list(example)), example, ("embedding", *grouping), path)


def write_embedder(network: nn.Module, size: tuple[int, int], path: Path) -> None:
    write_graph(network, {"crop": torch.zeros(2, *size, 3, dtype=torch.uint8)}, ["embedding"], path)


def write_graph(module: nn.Module, example: Mapping[str, Tensor], outputs: Sequence[str], path: Path) -> None:
    """The example's batch must be two or more, or its size is taken to be fixed."""
    shapes = torch.export.ShapesCollection()
    for tensor in example.values():
        shapes[tensor] = {0: torch.export.Dim.DYNAMIC}
    inputs = tuple(example.values())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.cpu().eval(),
            inputs,
            input_names=list(example),
            output_names=list(outputs),
            dynamic_shapes=shapes.dynamic_shapes(module, inputs),
            verbose=False,
        )
    assert program
    # The exporter notes the source file of every node, which would tell of the machine that trained the model.
    program.model.graph.metadata_props.clear()
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    write_whole(path, program.model_proto.SerializeToString())
