"""Each equation of both papers, against an example small enough to work by hand."""

from math import e, log, tanh

import pytest
import torch
from torch import nn, tensor
from torch.testing import assert_close

from crosscam.networks import multi_attention as attention
from crosscam.networks import mv_reid
from crosscam.networks.assembly import Adapter, ReidNetwork
from crosscam.networks.settings import Backbone, Views
from crosscam.trainer.losses import Objective, batch_hard_triplet
from crosscam.trainer.recipe import Loss


def put(parameter, values):
    parameter.data = tensor(values, dtype=torch.float32).reshape(parameter.shape)


def sigmoid(value):
    return 1 / (1 + e**-value)


def small_backbone(**changes):
    return Backbone(name="resnet10t", pretrained=False, height=64, width=32, **changes)


class TestMvReid:
    def test_1_and_2_scores_are_norms_scaled_within_each_person(self):
        views = tensor([[[3.0, 4], [6, 8], [0, 15]], [[1, 0], [0, -5], [2, 0]]])
        assert_close(mv_reid.view_scores(views), tensor([[0, 0.5, 1], [0, 1, 0.25]]))

    def test_views_that_are_all_alike_make_one_group_and_a_finite_feature(self):
        features = mv_reid.ViewBranch(Views()).eval()(torch.zeros(2, 12, 64, 32, 4, dtype=torch.uint8))
        assert features.embedding.isfinite().all()
        assert features.grouping[2].tolist() == [[1, 0, 0]] * 2

    @pytest.mark.parametrize(
        ("count", "groups"),
        [
            (3, [0, 0, 1, 1, 2, 2]),
            (2, [0, 0, 0, 1, 1, 1]),
            (4, [0, 1, 1, 2, 2, 3]),
            (6, [0, 1, 1, 3, 3, 5]),
            (1, [0] * 6),
        ],
    )
    def test_groups_part_at_their_thresholds(self, count, groups):
        assert mv_reid.group_views(tensor([[0, 0.29, 0.3, 0.59, 0.6, 1]]), count).tolist() == [groups]

    def test_3_and_4_weigh_each_channel_by_a_softmax_over_the_group(self):
        views = tensor([[[0, log(2)], [log(3), log(2)], [7, -7]]])
        members = tensor([[[True, True, False], [False, False, False], [False, False, True]]])
        assert_close(mv_reid.fuse_within_groups(views, members), tensor([[[0.75 * log(3), log(2)], [0, 0], [7, -7]]]))

    def test_5_to_7_attend_over_the_groups_that_hold_a_view(self):
        layer = mv_reid.GroupAttention(2)
        put(layer.project.weight, [[1, 0], [0, 2]])
        put(layer.project.bias, [0, -1])
        put(layer.context.weight, [2, 1])
        fused, weights = layer(tensor([[[2.0, 0.5], [9, 9], [0, 1]]]), tensor([[True, False, True]]))
        first = sigmoid(2 * tanh(2) - tanh(1))
        assert_close(weights, tensor([[first, 0, 1 - first]]))
        assert_close(fused, tensor([[2 * first, 0.5 * first + 1 - first]]))

    def test_8_puts_the_rgb_feature_first(self):
        network = ReidNetwork(Adapter(2, 0), Views(fusion=False, balanced=False))
        assert network.fuse(tensor([[1.0, 2]]), torch.full((1, 256), 3.0)).tolist() == [[1, 2] + [3] * 256]

    @pytest.mark.parametrize("beta", [0.5, 1.5, 2.5])
    def test_9_to_11_gate_the_feature_and_add_its_normalised_square(self, beta):
        layer = mv_reid.CrossModalFusion(2, beta)
        put(layer.squeeze.weight, [1, 0.5])
        put(layer.excite.weight, [log(3), 0])
        expected = [[3 * 0.75 + beta * 0.6 * 3, -4 * 0.5 + beta * 0.8 * 4], [-1.5 + beta * 1.8, 2 + beta * 3.2]]
        assert_close(layer(tensor([[3.0, -4], [-3, 4]])), tensor(expected))

    def test_without_grouping_the_views_are_max_pooled(self):
        branch, pictures = mv_reid.ViewBranch(Views(groups=0, balanced=False)).eval(), torch.rand(1, 3, 64, 32, 4) * 255
        assert_close(branch(pictures).embedding[0], branch.encoder(pictures[0]).amax(0))

    def test_the_order_of_the_views_does_not_matter(self):
        branch, pictures = mv_reid.ViewBranch(Views()).eval(), torch.rand(2, 12, 64, 32, 4) * 255
        assert_close(branch(pictures).embedding, branch(pictures.flip(1)).embedding)


class TestMultiAttention:
    MAP = tensor([[[[2.0, 0]], [[0, 0]]]])
    """Two channels at two places."""

    def test_channel_attention(self):
        layer = attention.ChannelAttention()
        put(layer.gain, 0.5)
        added, weights = layer(self.MAP)
        assert_close(weights, tensor([[[sigmoid(2), sigmoid(-2)], [0.5, 0.5]]]))
        assert_close(added, tensor([[[[sigmoid(2), 0]], [[0.5, 0]]]]))

    @staticmethod
    def on_first_channel(layer):
        for convolution in (layer.query, layer.key, layer.value):
            put(convolution.weight, [1, 0])
            put(convolution.bias, [0])
        put(layer.widen.weight, [1, -1])
        layer.norm = nn.Identity()
        return layer

    def test_non_local_attention(self):
        added, weights = self.on_first_channel(attention.NonLocalAttention(2))(self.MAP)
        assert_close(weights, tensor([[[sigmoid(4), sigmoid(-4)], [0.5, 0.5]]]))
        assert_close(added, tensor([[[[2 * sigmoid(4), 1]], [[-2 * sigmoid(4), -1]]]]))

    def test_cafm_attends_to_channels_then_places_and_adds_the_input(self):
        layer = attention.CombinedAttention(2)
        put(layer.channels.gain, 0.5)
        self.on_first_channel(layer.places)
        peak = 2 + sigmoid(2)
        gathered = [peak * sigmoid(peak**2), peak / 2]
        assert_close(layer(self.MAP), tensor([[[[2 + gathered[0], gathered[1]]], [[-gathered[0], -gathered[1]]]]]))

    def test_1_to_4_msfm_mixes_three_scales_by_a_softmax_for_each_channel(self):
        layer = attention.MultiscaleFusion(2, groups=2)
        assert [scale[0].kernel_size for scale in layer.scales] == [(3, 3), (5, 5), (7, 7)]
        layer.scales = nn.ModuleList(nn.Conv2d(2, 2, 1, groups=2, bias=False) for _ in range(3))
        for factor, scale in enumerate(layer.scales, 1):
            put(scale.weight, [factor, factor])
        layer.compact, layer.choose = nn.Identity(), nn.Linear(2, 6, bias=False)
        # U = 6 x, so S = (6, 12), and only the first channel prefers a scale: the third, two to one to one.
        put(layer.choose.weight, [[0, 0]] * 4 + [[log(2) / 6, 0], [0, 0]])
        features = tensor([[[[2.0, 0]], [[1, 3]]]])
        assert_close(layer(features), features * tensor([1 + (1 + 2 + 2 * 3) / 4, 1 + 2]).reshape(2, 1, 1))

    def test_5_deam_blends_its_second_maps_with_its_first(self):
        layer = attention.DualEnsembleAttention(2).eval()
        put(layer.channels[1].gain, 1)
        second = self.on_first_channel(layer.places[1])
        put(second.query.weight, [0, 0])
        self.on_first_channel(layer.places[0])
        put(layer.places[0].widen.weight, [0, 0])
        # The first stage adds nothing. The second's own map of places is even, and the first's is as above.
        first_place = 2 * (0.5 * 0.5 + 0.5 * sigmoid(4))
        expected = [[[2 + 2 * sigmoid(2) + first_place, 1]], [[1 - first_place, -1]]]
        assert_close(layer(self.MAP), tensor([expected]))

    def test_parts_are_two_halves_two_thirds_and_three_quarters(self):
        rows = torch.arange(24.0).reshape(1, 1, 24, 1)
        spans = [
            (-first.item(), last.item()) for first, last in zip(*map(attention.pool_parts, (-rows, rows)), strict=True)
        ]
        assert spans == [(0, 11), (12, 23), (0, 15), (0, 17)]

    @pytest.mark.parametrize(("stride", "size"), [(1, (4, 2)), (2, (2, 1))])
    def test_the_last_stride(self, stride, size):
        network = attention.MultiAttention(small_backbone(last_stride=stride)).eval()
        assert nn.Sequential(*network.resnet)(torch.zeros(1, 3, 64, 32)).shape[2:] == size


class TestLosses:
    def test_the_triplet_takes_the_hardest_pair_of_each_crop(self):
        loss = batch_hard_triplet(tensor([[0.0], [1], [1.5], [5]]), tensor([0, 0, 1, 1]), 1.2)
        assert loss.item() == pytest.approx(((1 - 1.5) + (1 - 0.5) + (3.5 - 0.5) + (3.5 - 4)) / 4 + 1.2)

    def test_identity_is_smoothed_and_the_others_weighted(self):
        batch = {"frozen": torch.eye(2), "clean": tensor([[0.6, 0.8], [0, 1]]), "person": tensor([0, 1])}
        loss = Loss(smoothing=0.1, triplet=0.3, margin=2, anchor=10)
        objective = Objective(ReidNetwork(Adapter(2, 0), None), loss, 2, batch)
        put(objective.classifiers["adapted"], [[log(3), 0], [0, log(3)]])
        expected = {"identity": -0.95 * log(0.75) - 0.05 * log(0.25), "triplet": 0.3 * (2 - 2**0.5), "anchor": 2}
        assert {name: each.item() for name, each in objective(batch).items()} == pytest.approx(expected)
