"""A small network that finds what stands in front of a person."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d, pad

from crosscam.networks.layers import Scale, conv_norm


def level_edges(pictures: Tensor) -> Tensor:
    """(batch, 2, height / 4, width / 4): how clearly a long, level edge passes through each cell, and its texture.

    The network could learn these, but only after many times the training.
    """
    steps = (pad((pictures[:, :, 1:] - pictures[:, :, :-1]).abs().sum(1, keepdim=True), (0, 0, 1, 0)) + 0.1).log()
    along = avg_pool2d(avg_pool2d(steps, (1, 4)), (1, 5), 1, (0, 2), count_include_pad=False)
    standing_out = along - avg_pool2d(along, (7, 1), 1, (3, 0), count_include_pad=False)
    return torch.cat([max_pool2d(standing_out, (4, 1)), avg_pool2d(steps, 4)], 1)


class Surroundings(nn.Module):
    """Tells each place about its row, its column and the whole crop, since an occluder comes in from a side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rows = nn.Conv2d(width, width, (7, 1), padding="same")
        self.columns = nn.Conv2d(width, width, (1, 7), padding="same")
        self.whole = nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        rows, columns = features.mean(3, keepdim=True), features.mean(2, keepdim=True)
        return features + self.rows(rows) + self.columns(columns) + self.whole(rows.amax(2, keepdim=True))


class OccluderFinder(nn.Module):
    """BGR bytes (batch, 128, 64, 3) to logits (batch, 32, 16), positive where the person is covered."""

    def __init__(self) -> None:
        super().__init__()
        self.scale, self.colours = Scale(), nn.Sequential(nn.AvgPool2d(4), conv_norm(3, 12))
        self.edges = nn.BatchNorm2d(4)
        self.fine = nn.Sequential(conv_norm(16, 16), Surroundings(16))
        self.middle = nn.Sequential(conv_norm(16, 32, stride=2), Surroundings(32), conv_norm(32, 32))
        self.coarse = nn.Sequential(
            conv_norm(32, 48, stride=2), Surroundings(48), conv_norm(48, 48), Surroundings(48), conv_norm(48, 32)
        )
        self.rising = nn.Sequential(Surroundings(32), conv_norm(32, 16))
        self.last = nn.Sequential(conv_norm(16, 16), nn.Conv2d(16, 1, 1))
        self.enlarge = nn.Upsample(scale_factor=2)

    def forward(self, crops: Tensor) -> Tensor:
        pictures = self.scale(crops)
        planes = pictures.contiguous()
        edges = self.edges(torch.cat([level_edges(planes), level_edges(planes.mT).mT], 1))
        fine = self.fine(torch.cat([self.colours(pictures), edges], 1).contiguous(memory_format=torch.channels_last))
        middle = self.middle(fine)
        rising = self.rising(middle + self.enlarge(self.coarse(middle)))
        return self.last(fine + self.enlarge(rising))[:, 0]
