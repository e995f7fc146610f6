"""OpenVINO's operations in torch. Each maker takes a node of a graph for one picture, and serves any batch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import openvino as ov
import torch
from torch import Tensor
from torch.nn import functional

Operation = Callable[..., Any]
"""Takes the node's inputs that hold floats. Whole numbers, such as axes, are read when it is made."""


def constant(node: ov.Node, index: int) -> Any:
    """One of a node's inputs, as a number or a list."""
    return node.input_value(index).get_node().get_data().tolist()


def _convolution(node: ov.Node) -> Operation:
    facts, grouped = node.get_attributes(), node.get_type_name() == "GroupConvolution"
    groups = node.input_value(1).shape[0] if grouped else 1
    settings = (facts["strides"], facts["pads_begin"], facts["dilations"], groups)
    return lambda pictures, kernels: functional.conv2d(pictures, kernels.flatten(0, int(grouped)), None, *settings)


def _pooling(node: ov.Node) -> Operation:
    facts = node.get_attributes()
    window = {"kernel_size": facts["kernel"], "stride": facts["strides"], "padding": facts["pads_begin"]}
    if node.get_type_name() == "MaxPool":
        return partial(functional.max_pool2d, **window)
    return partial(functional.avg_pool2d, **window, count_include_pad=not facts["exclude-pad"])


def _normalisation(node: ov.Node) -> Operation:
    """Over the last axes, which is what instance and group normalisation come to."""
    shape = list(node.output(0).shape)[min(constant(node, 1)) :]
    return partial(functional.layer_norm, normalized_shape=shape, eps=node.get_attributes()["eps"])


def _reshape(node: ov.Node) -> Operation:
    shape = list(node.output(0).shape)[1:]
    return lambda values: values.reshape(-1, *shape)


def _gather(node: ov.Node) -> Operation:
    places = (*[slice(None)] * int(torch.tensor(constant(node, 2))), constant(node, 1))
    return lambda values: values[places]


def _matrix_product(node: ov.Node) -> Operation:
    turn_first, turn_second = (node.get_attributes()[name] for name in ("transpose_a", "transpose_b"))
    return lambda first, second: (first.mT if turn_first else first) @ (second.mT if turn_second else second)


def _mean(node: ov.Node) -> Operation:
    return partial(torch.mean, dim=constant(node, 1), keepdim=node.get_attributes()["keep_dims"])


def _leaky(values: Tensor, slope: Tensor) -> Tensor:
    return functional.prelu(values, slope.flatten())


MAKERS: dict[str, Callable[[ov.Node], Operation]] = {
    "Add": lambda _: torch.add,
    "AvgPool": _pooling,
    "Convolution": _convolution,
    "Gather": _gather,
    "GroupConvolution": _convolution,
    "MVN": _normalisation,
    "MatMul": _matrix_product,
    "MaxPool": _pooling,
    "Multiply": lambda _: torch.mul,
    "PRelu": lambda _: _leaky,
    "ReduceMean": _mean,
    "Relu": lambda _: torch.relu,
    "Reshape": _reshape,
    "Sigmoid": lambda _: torch.sigmoid,
    "Subtract": lambda _: torch.sub,
}
