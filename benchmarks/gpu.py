"""The GPU's engines beside eager PyTorch: python benchmarks/gpu.py [--device tensorrt|torch] [--reid NAME...]"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crosscam.body import FIXED_VIEWS, Colouring, Fitter
from crosscam.body.batched import BatchRenderer
from crosscam.engines.devices import open_device
from crosscam.engines.engine import Device, Engine, NamedEngine
from crosscam.engines.gpu.runner import BUFFER_SETS
from crosscam.engines.graph_module import GraphModule, read_graph
from crosscam.models import weights
from crosscam.models.catalogue import DEFAULT_EMBEDDER, embedder_card
from crosscam.models.samples import sample_pictures
from crosscam.networks.graphs import write_network
from crosscam.trainer.recipe import load_recipe
from crosscam.trainer.training import build_network

WARM_UPS, BATCHES = 10, 40


def seconds_a_batch(work: Callable[[], object], threads: int = 1) -> float:
    with ThreadPoolExecutor(threads) as pool:
        for count in (WARM_UPS, BATCHES):
            started = time.perf_counter()
            list(pool.map(lambda _: work(), range(count)))
            torch.cuda.synchronize()
    return (time.perf_counter() - started) / BATCHES


def crops_for(device: Device, height: int, width: int) -> list[np.ndarray]:
    return list(itertools.islice(itertools.cycle(sample_pictures(height, width, crops=True)), device.batch))


def compare(name: str, device: Device, eager: Callable[[], object], ours: Callable[[], object]) -> float:
    """Both go from crops on the host to embeddings on the host. Eager PyTorch has its default precision."""
    theirs, own = seconds_a_batch(eager), seconds_a_batch(ours, BUFFER_SETS)
    rates = f"{device.batch / own:,.0f} crops a second, eager PyTorch {device.batch / theirs:,.0f}"
    print(f"{name}: {rates}: {theirs / own:.1f} times (target 2)")
    return own


def report_embedder(name: str, device: Device) -> None:
    card = embedder_card(name)
    graph, pixels = weights.graph(card), card.pixels
    crops, engine = (
        crops_for(device, pixels.height, pixels.width),
        Engine(graph, pixels, pixels.height, pixels.width, device),
    )
    module = GraphModule(read_graph(graph, pixels.height, pixels.width)).requires_grad_(False).to(device.place)
    mean, std = (torch.tensor(each, device=device.place) for each in (pixels.mean, pixels.std))

    def eager() -> torch.Tensor:
        batch = torch.from_numpy(np.stack(crops)).to(device.place)
        return module((((batch.flip(3) if pixels.channels == "rgb" else batch) - mean) / std).permute(0, 3, 1, 2)).cpu()

    compare(card.name, device, eager, lambda: engine.many(crops))


def report_paper(device: Device, changes: Sequence[str] = ()) -> None:
    """With untrained weights, which cost the same."""
    recipe = load_recipe("mv-reid-paper", ["backbone.pretrained=false", "views.pretrained=false", *changes])
    assert recipe.backbone and recipe.views and device.place
    network = build_network(recipe).requires_grad_(False)
    crops, fitter = crops_for(device, recipe.backbone.height, recipe.backbone.width), Fitter(device=device)
    fits, renderer = fitter.fit_many(crops), BatchRenderer(fitter.body, device.place)
    size, look = (recipe.views.height, recipe.views.height // 2), Colouring(recipe.views.look)

    def render() -> list[torch.Tensor]:
        return renderer.views(fits, crops, FIXED_VIEWS, size, look)

    def inputs() -> dict[str, Any]:
        return {"crop": torch.from_numpy(np.stack(crops)).to(device.place), "views": torch.stack(views)}

    views = render()
    rows = [{"crop": crop, "views": own} for crop, own in zip(crops, views, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        write_network(
            network, {name: each[:2].cpu() for name, each in inputs().items()}, path := Path(folder, "a.onnx")
        )
        engine = NamedEngine(path, device, lambda: rows[:6])
    network.to(device.place).eval()
    running = compare("mv-reid-paper", device, lambda: network(inputs()).embedding.cpu(), lambda: engine.many(rows))
    rendering, fitting = seconds_a_batch(render), seconds_a_batch(lambda: fitter.fit_many(crops), BUFFER_SETS)
    print(f"Rendering is {rendering / (rendering + running):.0%} of rendering and network (target under 20%)")
    print(f"With the body fit: {device.batch / (fitting + rendering + running):,.0f} crops a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "tensorrt", "torch"), default="cuda")
    parser.add_argument("--reid", nargs="+", default=[DEFAULT_EMBEDDER], help="embedders of the catalogue")
    options = parser.parse_args()
    device = open_device(options.device)
    print(f"{device.description}, batches of {device.batch}")
    for name in options.reid:
        report_embedder(name, device)
    report_paper(device)


if __name__ == "__main__":
    main()
