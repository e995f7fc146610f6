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


def write_graph(module: nn.Module, example: Mapping[str, Tensor], outputs: Sequence[str], path: Path) -> None:
    """Exports a module as ONNX. The example needs a batch of two or more, or the batch size would become fixed."""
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
    # The exporter records each node's source file, which would reveal paths on the machine that trained the model.
    program.model.graph.metadata_props.clear()
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    write_whole(path, program.model_proto.SerializeToString())
