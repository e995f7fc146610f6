"""Runs a tunable network's trunk, and keeps its output for the crops that are trained on. Nothing reaches the disk."""

import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import openvino as ov
import torch
from torch import Tensor

from crosscam.engines.engine import NamedEngine, compute_pool
from crosscam.networks.tunable import Tunable
from crosscam.trainer.splitting import Crops

AT_ONCE = 32


def sized(pictures: Sequence[np.ndarray], network: Tunable) -> Tensor:
    return torch.from_numpy(np.stack([cv2.resize(each, network.size[::-1]) for each in pictures]))


class Trunk:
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
        """BGR crops to features (batch, channels, rows, columns), on the CPU."""
        crops = sized(pictures, self.network)
        if engine := self._engine:
            made = compute_pool().map(lambda crop: engine(crop=crop)["made"], crops.numpy())
            return torch.from_numpy(np.stack(list(made)))
        return self.network.trunk(crops.to(self.device)).cpu()

    def of(self, indices: np.ndarray) -> Tensor:
        """With their channels last, which is how a CPU convolves fastest."""
        return self._kept[torch.from_numpy(indices)].float().permute(0, 3, 1, 2)

    @torch.no_grad()
    def embeddings(self) -> Tensor:
        """Of every crop, by the first tail as it is now."""
        tail, parts = self.network.clear.eval(), np.array_split(np.arange(len(self.crops)), -(-len(self.crops) // 8))
        return torch.cat([tail(self.of(part).to(self.device)) for part in parts])


def _engine(network: Tunable) -> NamedEngine:
    """OpenVINO runs the trunk in three fifths of torch's time."""
    example = torch.zeros(1, *network.size, 3, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        graph = ov.convert_model(network.trunk, example_input=example, input=list(example.shape))
        graph.input().set_names({"crop"})
        graph.output().set_names({"made"})
        ov.save_model(graph, path := Path(folder, "trunk.xml"), compress_to_fp16=False)
        return NamedEngine(path)
