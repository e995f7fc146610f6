import json
import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file

from crosscam.engines.cache import Cache
from crosscam.engines.engine import ov
from crosscam.errors import InputError, ModelError
from crosscam.models.catalogue import embedder_card
from crosscam.runtime.embedder import Embedder
from crosscam.runtime.trained import TrainedModel
from crosscam.trainer.batches import stack
from crosscam.trainer.datasets import read_folder
from crosscam.trainer.recipe import Recipe
from crosscam.trainer.training import build_network
from tests.support.training import BRIEFLY, crosscam, settings
from tests.support.weights import require


@pytest.fixture(scope="module")
def crops(people):
    return [each.read() for each in read_folder(people)]


@pytest.fixture(scope="module")
def multi_attention(people, cache_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "multi-attention"
    small = settings(*BRIEFLY, "backbone.name=resnet10t", "backbone.pretrained=false", "backbone.height=64")
    crosscam("train", people, "--recipe", "multi-attention", "--output", folder, "--cache", cache_file, *small)
    return folder


def test_the_folder_carries_its_facts_and_no_pickle(mv_reid):
    names = {"model.json", "network.onnx", "weights.safetensors", "curves.svg"}
    assert {path.name for path in mv_reid.iterdir()} == names
    facts = json.loads((mv_reid / "model.json").read_text())
    assert facts["inputs"]["views"]["look"] == facts["recipe"]["views"]["look"]
    assert facts["scores"]["held_out"]["clean mAP"] > 80
    assert (facts["training"]["people"], facts["training"]["held_out_people"]) == (10, 2)
    first, last = facts["training"]["curves"]
    assert last["identity loss"] < first["identity loss"]
    assert all(os.fsencode(sys.prefix) not in path.read_bytes() for path in mv_reid.iterdir())


@pytest.mark.parametrize("name", ["mv_reid", "multi_attention"])
def test_the_graph_agrees_with_torch_at_any_batch_size(name, request, crops, cache_file):
    folder = request.getfixturevalue(name)
    model = TrainedModel(embedder_card(str(folder)), Cache(cache_file))
    network = build_network(Recipe.model_validate(model.facts.recipe), 256).eval()
    network.load_state_dict(load_file(folder / "weights.safetensors"))
    assert not {node.op_type for node in onnx.load(folder / "network.onnx").graph.node} & {"If", "Loop", "NonZero"}
    graph = ov.Core().compile_model(folder / "network.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    rows = [model.prepare(crop) for crop in crops[:33]]
    for size in (1, 3, 33):
        batch = stack(rows[:size])
        with torch.no_grad():
            features = network(batch)
        expected = (torch.nn.functional.normalize(features.embedding), *features.grouping)
        found = graph({name: value.numpy() for name, value in batch.items()}).to_tuple()
        assert len(found[0]) == size
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert model.outputs(crops[32])["embedding"] @ expected[0][32].numpy() > 0.995


def test_running_a_moved_model_gives_the_same_vector_without_torch(mv_reid, people, tmp_path):
    sample = read_folder(people)[0]
    script = (
        "import sys, cv2; from crosscam.models import catalogue; from crosscam.runtime import embedder;"
        "model = embedder.Embedder(catalogue.embedder_card(sys.argv[1]));"
        "print(model.card.name, *model.embed(cv2.imread(sys.argv[2]))); assert 'torch' not in sys.modules"
    )
    moved = shutil.copytree(mv_reid, tmp_path / "moved")
    name, *vector = subprocess.check_output([sys.executable, "-c", script, moved, sample.path], text=True).split()
    original = Embedder(embedder_card(str(mv_reid / "model.json")))
    assert name == original.card.name
    np.testing.assert_allclose(np.array(vector, float), original.embed(sample.read()), atol=1e-6)
    for shape in ((1, 1), (3, 700), (900, 300)):
        assert np.linalg.norm(original.embed(np.zeros((*shape, 3), np.uint8))) == pytest.approx(1)


def test_the_multi_attention_network_serves_as_mv_reids_rgb_encoder(multi_attention, train_mv_reid, crops, tmp_path):
    encoder = shutil.copytree(multi_attention, tmp_path / "encoder")
    train_mv_reid(tmp_path / "both", f"frozen.model={encoder}", "data.occluded=0", "schedule.epochs=1")
    shutil.rmtree(encoder)
    assert Embedder(embedder_card(str(tmp_path / "both"))).embed(crops[0]).shape == (512 + 4 * 256 + 256,)


def test_the_recipes_first_stage_gives_an_encoder_that_also_works_alone(train_mv_reid, crops, tmp_path):
    require(base := "osnet_x0_25_msmt17")
    changes = ("frozen.cover_steps=2", "views=", "frozen.adapter=8", "data.people=4", "data.held_out=0")
    train_mv_reid(tmp_path, f"frozen.model={base}", *changes)
    tuned, published = (Embedder(embedder_card(each)) for each in (str(tmp_path / "encoder"), base))
    assert json.loads((tmp_path / "model.json").read_text())["inputs"]["frozen"] == "encoder"
    assert tuned.embed(crops[0]) @ published.embed(crops[0]) > 0.995


def test_a_corrupt_picture_is_named_and_skipped(mv_reid, train_mv_reid, people, caplog):
    sample = read_folder(people)[0]
    (broken := sample.path.with_name("broken.jpg")).write_bytes(sample.path.read_bytes()[:700])
    try:
        assert "clean mAP" in train_mv_reid(mv_reid)
    finally:
        broken.unlink()
    assert str(broken) in caplog.text


def test_no_folder_is_overwritten(mv_reid, train_mv_reid, tmp_path):
    with pytest.raises(InputError, match="another recipe"):
        train_mv_reid(mv_reid, "seed=1")
    (thesis := tmp_path / "unfinished/thesis.txt").parent.mkdir()
    thesis.write_text("years of work")
    for folder in (tmp_path, thesis.parent):
        with pytest.raises(InputError, match="not empty"):
            train_mv_reid(folder)
    assert {*tmp_path.rglob("*")} == {thesis, thesis.parent}
    with FileLock(tmp_path / "busy/unfinished/lock"), pytest.raises(InputError, match="another training"):
        train_mv_reid(tmp_path / "busy")


def test_a_training_that_never_began_leaves_its_folder_free(train_mv_reid, tmp_path):
    with pytest.raises(ModelError, match="nearest is"):
        train_mv_reid(tmp_path, "frozen.model=0278")
    assert not list(tmp_path.iterdir())


def test_a_missing_package_is_named_with_its_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(InputError, match=r"needs the package timm, from the extra crosscam\[train\]: .*pip install"):
        crosscam("train", tmp_path, "--output", tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("network.onnx", b"x", "damaged"), ("network.onnx", None, "missing"), ("model.json", None, "holds no model.json")],
)
def test_a_damaged_model_is_refused(mv_reid, tmp_path, name, content, cause):
    path = shutil.copytree(mv_reid, tmp_path / "copy") / name
    path.write_bytes(content) if content else path.unlink()
    with pytest.raises(ModelError, match=cause):
        Embedder(embedder_card(str(path.parent)))


def test_render_shows_the_groups_and_their_weights(mv_reid, people, tmp_path):
    person = read_folder(people)[0].path
    crosscam("render", person.parent, "--reid", mv_reid, "--output", tmp_path / "set", "--points", 0)
    grouping = json.loads((tmp_path / "set/groups" / person.with_suffix(".json").name).read_text())
    assert grouping["view_groups"] == np.digitize(grouping["view_scores"], (0.3, 0.6)).tolist()
    assert sum(grouping["group_weights"]) == pytest.approx(1, abs=0.01)
    crosscam("render", person, "--reid", mv_reid, "--output", tmp_path / "sheet.png")
    colours = [tuple(each) for each in cv2.imread(str(tmp_path / "sheet.png"))[2 * 256, ::128]]
    assert (
        len({*colours}) == len({*zip(colours, grouping["view_groups"], strict=True)}) == len({*grouping["view_groups"]})
    )
    with pytest.raises(ModelError, match="groups no views"):
        crosscam("render", person, "--reid", "0277", "--output", tmp_path / "sheet.png")
