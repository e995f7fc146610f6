"""Exports torch weights as an OpenVINO graph. `weights.graph` runs this module with arguments FORMAT WEIGHTS OUTPUT."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import openvino as ov
import torch

from crosscam.errors import first_line
from crosscam.models.catalogue import CATALOGUE, HUB_EMBEDDER
from crosscam.models.osnet import OSNet


class PersonsOnly(torch.nn.Module):
    """Wraps a YOLO detector to return (batch, 5, anchors): box corners in pixels, and the score for "person"."""

    def __init__(self, detector: torch.nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.detector(pictures)[:, :5]


def export_yolo(weights: Path, whole: bool = False) -> ov.Model:
    from ultralytics import YOLO

    detector = YOLO(weights).model.float().eval()
    head = detector.model[-1]
    head.end2end = False
    head.export = head.dynamic = head.xyxy = True
    detector.fuse(verbose=False)
    example = torch.zeros(1, 3, 384, 640)
    network = detector if whole else PersonsOnly(detector).eval()
    return ov.convert_model(network, example_input=example, input=[1, 3, -1, -1])


def export_detector(weights: Path) -> ov.Model:
    from crosscam.models.quantise import quantised

    return quantised(export_yolo(weights))


def export_osnet(weights: Path) -> ov.Model:
    return ov.convert_model(OSNet.load(weights), example_input=torch.zeros(1, 3, 256, 128))


def export_detr(weights: Path) -> ov.Model:
    from crosscam.models.hub_networks import DetrPersons

    example = torch.zeros(1, 3, 96, 128)
    return ov.convert_model(DetrPersons(weights.parent).eval(), example_input=example, input=[1, 3, -1, -1])


def export_dinov2(weights: Path) -> ov.Model:
    from crosscam.models.hub_networks import DinoEmbedder

    pixels = CATALOGUE[HUB_EMBEDDER].pixels
    example = torch.zeros(1, 3, pixels.height, pixels.width)
    return ov.convert_model(DinoEmbedder(weights.parent).eval(), example_input=example, input=list(example.shape))


EXPORTERS: dict[str, Callable[[Path], ov.Model]] = {
    "yolo": export_detector,
    "yolo-float": export_yolo,
    "yolo-whole": partial(export_yolo, whole=True),
    "osnet": export_osnet,
    "detr": export_detr,
    "dinov2": export_dinov2,
}


if __name__ == "__main__":
    weights_format, weights, output = sys.argv[1:]
    try:
        model = EXPORTERS[weights_format](Path(weights))
        # The old files are removed and not overwritten, since a running process may have them mapped.
        shutil.rmtree(Path(output).parent, ignore_errors=True)
        ov.save_model(model, output, compress_to_fp16=False)
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {first_line(error)}")
