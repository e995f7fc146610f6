"""Runs the frozen trunk of a `Tunable` network."""

import warnings
from collections.abc import Callable, Sequence

import cv2
import numpy as np
import openvino as ov
import torch
from torch import Tensor

from crosscam.engines.engine import OpenVino, compute_pool
from crosscam.networks.tunable import Tunable
from crosscam.trainer.splitting import Crops

AT_ONCE = 32


def sized(pictures: Sequence[np.ndarray], network: Tunable) -> Tensor:
    return torch.from_numpy(np.stack([cv2.resize(each, network.size[::-1]) for each in pictures]))


class Trunk:
    """Computes the trunk's features of the crops once, and keeps them in memory. Nothing is written to disk."""

    def __init__(self, network: Tunable, crops: Crops, device: torch.device, report: Callable[[], None]) -> None:
        self.network, self.crops, self.device = network, crops, device
        self.cameras = np.unique([each.camera for each in crops.samples], return_inverse=True)[1]
        self._engine = _engine(network) if device.type == "cpu" else None
        network.to(device)
        self._kept = torch.empty(len(crops), *self([crops.read(0)]).permute(0, 2, 3, 1).shape[1:], dtype=torch.float16)
        for first in range(0, len(crops), AT_ONCE):
            pictures = [crops.read(index) for index in range(first, min(first + AT_ONCE, len(crops)))]
            self._kept[first : first + AT_ONCE] = self(pictures).permute(0, 2, 3, 1)
            report()

    @torch.no_grad()
    def __call__(self, pictures: Sequence[np.ndarray]) -> Tensor:
        """Returns the features (batch, channels, rows, columns) of BGR crops, as a tensor on the CPU."""
        crops = sized(pictures, self.network)
        if engine := self._engine:
            made = compute_pool().map(lambda crop: engine([[crop]])[0][0], crops.numpy())
            return torch.from_numpy(np.stack(list(made)))
        return self.network.trunk(crops.to(self.device)).cpu()

    def of(self, indices: np.ndarray) -> Tensor:
        """Returns the kept features of these crops, in channels-last layout, which a CPU convolves fastest."""
        return self._kept[torch.from_numpy(indices)].float().permute(0, 3, 1, 2)

    @torch.no_grad()
    def embeddings(self) -> Tensor:
        """Returns every crop's embedding from the first tail, with its current weights."""
        tail, parts = self.network.clear.eval(), np.array_split(np.arange(len(self.crops)), -(-len(self.crops) // 8))
        return torch.cat([tail(self.of(part).to(self.device)) for part in parts])


def _engine(network: Tunable) -> OpenVino:
    """Compiles the trunk with OpenVINO, which runs it in three fifths of torch's time."""
    example = torch.zeros(1, *network.size, 3, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"):
        return OpenVino(ov.convert_model(network.trunk, example_input=example, input=list(example.shape)))
