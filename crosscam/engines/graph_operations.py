"""OpenVINO's operations in torch. Each maker takes a node of a graph for one picture, and serves any batch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import openvino as ov
import torch
from torch import Tensor
from torch.nn import functional

Operation = Callable[..., Any]
"""Takes the node's operands. Settings, such as axes, are read when it is made. Counts and truths are held as floats."""


def constant(node: ov.Node, index: int) -> Any:
    """One of a node's inputs, as a number or a list."""
    return node.input_value(index).get_node().get_data().tolist()


def _convolution(node: ov.Node) -> Operation:
    facts, grouped = node.get_attributes(), node.get_type_name() == "GroupConvolution"
    groups = node.input_value(1).shape[0] if grouped else 1
    settings = (facts["strides"], facts["pads_begin"], facts["dilations"], groups)
    shape = [-1, *list(node.input_value(1).shape)[-3:]]
    return lambda pictures, kernels: functional.conv2d(pictures, kernels.reshape(shape), None, *settings)


def _transposed_convolution(node: ov.Node) -> Operation:
    facts = node.get_attributes()
    return partial(functional.conv_transpose2d, stride=facts["strides"], padding=facts["pads_begin"])


def _pooling(node: ov.Node) -> Operation:
    facts = node.get_attributes()
    window = {"kernel_size": facts["kernel"], "stride": facts["strides"], "padding": facts["pads_begin"]}
    window["ceil_mode"] = facts["rounding_type"] != "floor"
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


def _broadcast(node: ov.Node) -> Operation:
    shape = list(node.output(0).shape)[1:]
    return lambda values: values.expand(-1, *shape)


def _gather(node: ov.Node) -> Operation:
    """In slices, since a list of indices would be copied to the GPU at each call, which a CUDA graph cannot hold."""
    axis = int(np.ravel(constant(node, 2))[0]) if node.get_type_name() == "Gather" else 0
    places = np.array(constant(node, 1)) % node.input_value(0).shape[axis]
    if places.ndim == 0:
        return partial(torch.select, dim=axis, index=int(places))
    return lambda values: torch.cat([values.narrow(axis, place, 1) for place in places.ravel().tolist()], axis)


def _slice(node: ov.Node) -> Operation:
    before, after = list(node.input_value(0).shape), list(node.output(0).shape)
    axes = constant(node, 4) if node.get_input_size() > 4 else range(len(before))
    parts = [slice(None)] * len(before)
    for axis, *bounds in zip(axes, *(constant(node, index) for index in (1, 2, 3)), strict=False):
        if before[axis] != after[axis]:  # Or all of the batch would be taken to mean one picture.
            parts[axis] = slice(*slice(*bounds).indices(before[axis]))
    return lambda values: values[tuple(parts)]


def _split(node: ov.Node) -> Operation:
    axis = int(np.ravel(constant(node, 1))[0])
    sizes = [list(each.shape)[axis] for each in node.outputs()]
    return lambda values: values.split(sizes, axis)


def _concatenation(node: ov.Node) -> Operation:
    """A constant part, such as a class token, is repeated for the batch."""
    axis, fixed = (
        node.get_attributes()["axis"],
        [each.get_node().get_type_name() == "Constant" for each in node.input_values()],
    )

    def concatenate(*parts: Tensor) -> Tensor:
        batch = parts[fixed.index(False)].shape[0]
        whole = (
            part.expand(batch, *part.shape[1:]) if alone else part for part, alone in zip(parts, fixed, strict=True)
        )
        return torch.cat(list(whole), axis)

    return concatenate


def _resize(node: ov.Node) -> Operation:
    before, after = (list(each.shape)[2:] for each in (node.input_value(0), node.output(0)))
    scales = [new / old for old, new in zip(before, after, strict=True)]
    mode = "nearest" if node.get_attributes()["mode"] == "nearest" else "bilinear"
    return lambda pictures, *_: functional.interpolate(pictures, scale_factor=scales, mode=mode)


def _turned(matrices: Tensor, turn: bool = True) -> Tensor:
    return matrices.transpose(-1, -2) if turn else matrices


def _matrix_product(node: ov.Node) -> Operation:
    turn_first, turn_second = (node.get_attributes()[name] for name in ("transpose_a", "transpose_b"))
    return lambda first, second: _turned(first, turn_first) @ _turned(second, turn_second)


def _attention(node: ov.Node) -> Operation:
    usual = list(node.input_value(0).shape)[-1] ** -0.5

    def attend(query: Tensor, key: Tensor, value: Tensor, mask: Any = 0, scale: Any = usual) -> Tensor:
        return (query * scale @ _turned(key) + mask).softmax(-1) @ value

    return attend


def _reduction(reduce: Operation, node: ov.Node) -> Operation:
    return partial(reduce, dim=np.ravel(constant(node, 1)).tolist(), keepdim=node.get_attributes()["keep_dims"])


def _batch_normalisation(node: ov.Node) -> Operation:
    eps = node.get_attributes()["epsilon"]
    return lambda values, gain, bias, mean, variance: functional.batch_norm(values, mean, variance, gain, bias, eps=eps)


def _leaky(values: Tensor, slope: Tensor) -> Tensor:
    return functional.prelu(values, slope.reshape(-1))


def _comparison(compare: Operation) -> Operation:
    return lambda first, second: compare(first, second).to(first.dtype)


ELEMENTWISE: dict[str, Operation] = {
    "Add": torch.add,
    "Convert": Tensor.float,
    "Divide": torch.div,
    "Equal": _comparison(torch.eq),
    "Erf": torch.erf,
    "Greater": _comparison(torch.gt),
    "GreaterEqual": _comparison(torch.ge),
    "HSwish": functional.hardswish,
    "Maximum": torch.maximum,
    "Minimum": torch.minimum,
    "Multiply": torch.mul,
    "PRelu": _leaky,
    "Power": torch.pow,
    "Relu": torch.relu,
    "Select": lambda condition, first, second: torch.where(condition > 0, first, second),
    "Sigmoid": torch.sigmoid,
    "Sqrt": torch.sqrt,
    "Subtract": torch.sub,
    "Swish": functional.silu,
    "Tanh": torch.tanh,
}
"""All their inputs are operands, whatever their type."""

MAKERS: dict[str, Callable[[ov.Node], Operation]] = {
    **dict.fromkeys(ELEMENTWISE, lambda node: ELEMENTWISE[node.get_type_name()]),
    "AvgPool": _pooling,
    "BatchNormInference": _batch_normalisation,
    "Broadcast": _broadcast,
    "Clamp": lambda node: partial(torch.clamp, **node.get_attributes()),
    "Concat": _concatenation,
    "Convolution": _convolution,
    "ConvolutionBackpropData": _transposed_convolution,
    "Gather": _gather,
    "GatherND": _gather,
    "Gelu": lambda _: functional.gelu,
    "GroupConvolution": _convolution,
    "Interpolate": _resize,
    "MVN": _normalisation,
    "MatMul": _matrix_product,
    "MaxPool": _pooling,
    "ReduceL2": partial(_reduction, torch.linalg.vector_norm),
    "ReduceMax": partial(_reduction, torch.amax),
    "ReduceMean": partial(_reduction, torch.mean),
    "ReduceMin": partial(_reduction, torch.amin),
    "ReduceSum": partial(_reduction, torch.sum),
    "Reshape": _reshape,
    "ScaledDotProductAttention": _attention,
    "Slice": _slice,
    "Softmax": lambda node: partial(torch.softmax, dim=node.get_attributes()["axis"]),
    "Split": _split,
    "Squeeze": _reshape,
    "Transpose": lambda node: partial(torch.permute, dims=constant(node, 1)),
    "Unsqueeze": _reshape,
    "VariadicSplit": _split,
}
