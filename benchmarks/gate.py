"""Whether the gate refuses a damaged model, and one adapted on shuffled tracks. It changes nothing in the store.

python -m benchmarks.gate STORE [--minutes N]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from crosscam.matcher.pseudo_labels import label, timing_chances
from crosscam.models.catalogue import embedder_card
from crosscam.runtime.embedder import Embedder
from crosscam.runtime.site_models import SiteModels
from crosscam.store.site_store import SiteStore
from crosscam.trainer.adaptation import Adaptation, Budget
from crosscam.trainer.gate import Gate, judge
from crosscam.trainer.site_crops import SiteCrops, StoredTrack, read_site_crops
from crosscam.trainer.tuned import load_tunable, write_tuned

CROPS = 3000
NOISE = 0.15
"""Added to the last stage's weights, as a share of their spread."""


def shuffled(site_crops: SiteCrops) -> SiteCrops:
    """Every track keeps its place, time and identity, and gets crops from anywhere."""
    crops = [crop for track in site_crops.train for crop in track.crops]
    order = iter(np.random.default_rng(0).permutation(len(crops)))
    train = [StoredTrack(track.record, [crops[next(order)] for _ in track.crops]) for track in site_crops.train]
    return SiteCrops(train, site_crops.held_out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store", type=Path)
    parser.add_argument("--minutes", type=float, default=3)
    options = parser.parse_args()
    with SiteStore(options.store) as store, tempfile.TemporaryDirectory() as work:
        site_crops, in_use = read_site_crops(store, CROPS, 0), SiteModels().follow(store)
        gate = Gate(site_crops.held_out, timing_chances(store.history, [track.record for track in site_crops.held_out]))
        before = gate.marks(in_use)

        torch.manual_seed(0)
        network = load_tunable(in_use.card)
        for weights in (each for each in network.clear.stage.parameters() if each.numel() > 1000):
            weights.data += NOISE * weights.data.std() * torch.randn_like(weights)
        write_tuned(network, damaged := Path(work, "damaged"), {})
        adaptation = Adaptation(shuffled(site_crops), label, torch.device("cpu"), lambda: None)
        budget = Budget(time.monotonic() + 60 * options.minutes, 0, 0)
        misled = adaptation.run(in_use.card, Path(work), budget, learn_site=True, views=False)
        for folder in (damaged, misled):
            print(
                "shuffled" if folder == misled else "damaged",
                judge(before, gate.marks(Embedder(embedder_card(str(folder))))),
            )


if __name__ == "__main__":
    main()
