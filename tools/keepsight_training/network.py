"""The tracking network: each cell of a search crop attends to two templates, then predicts a score and a box."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from keepsight_tracking.models.network_geometry import STRIDE_PX, TARGET_PX, TEMPLATE_PX
from keepsight_training.backbone import COARSE_CHANNELS, FINE_CHANNELS, Backbone, Bottleneck, Conv

WIDTH = 96
HEADS = 3
DEPTH = 3
IDENTITY_WIDTH = 48
_HEAD_WIDTH = WIDTH // HEADS
_TEMPLATE_CELLS = TEMPLATE_PX // STRIDE_PX


class Template(NamedTuple):
    """`memory` is (batch, cells, DEPTH × 2 × WIDTH), each block's keys and values. `identity` is a unit vector."""

    memory: Tensor
    identity: Tensor


class Prediction(NamedTuple):
    """`cells` is (batch, 6, rows, columns): the logits of score and IoU, the box centre's offset from the cell in
    strides, and its log width and height over `TARGET_PX`. `identity` describes the object at each cell.
    """

    cells: Tensor
    identity: Tensor


class Match(nn.Module):
    """Cross-attention to the templates, then mixing between neighbouring cells."""

    def __init__(self) -> None:
        super().__init__()
        self.query = Conv(WIDTH, WIDTH, relu=False)
        self.merge = Conv(2 * WIDTH, WIDTH, relu=False)
        self.mix = Bottleneck(WIDTH, 2 * WIDTH, WIDTH, before=5)

    def forward(self, x: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        query = self.query(x)
        asked = query.reshape(len(query), HEADS, _HEAD_WIDTH, -1).transpose(2, 3)
        found = (asked @ keys.transpose(2, 3)).softmax(-1) @ values
        found = found.transpose(2, 3).reshape_as(query)
        if not torch.onnx.is_in_onnx_export():
            found = found.contiguous(memory_format=torch.channels_last)
        # The product lets a linear layer read how well the cell agrees with what it found.
        mixed: Tensor = self.mix(x + self.merge(torch.cat([found, found * query], 1)))
        return mixed


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = Backbone()
        self.from_fine = Conv(FINE_CHANNELS, WIDTH, 2, 2, relu=False)
        self.from_coarse = Conv(COARSE_CHANNELS, WIDTH, relu=False)
        self.describe = nn.Sequential(
            Bottleneck(WIDTH, 2 * WIDTH, WIDTH, before=5), nn.Conv2d(WIDTH, IDENTITY_WIDTH, 1)
        )
        self.outline = nn.Sequential(nn.Conv2d(5, WIDTH, 1), nn.ReLU(), nn.Conv2d(WIDTH, WIDTH, 1))
        self.study = nn.Sequential(*(Bottleneck(WIDTH, 3 * WIDTH, WIDTH, before=5) for _ in range(2)))
        self.remember = Conv(WIDTH, DEPTH * 2 * WIDTH, relu=False)
        self.roles = nn.Parameter(torch.zeros(2, DEPTH * 2 * WIDTH))
        self.no_match = nn.Parameter(torch.zeros(1, 1, DEPTH * 2 * WIDTH))
        self.matches = nn.ModuleList(Match() for _ in range(DEPTH))
        self.gather = Bottleneck(WIDTH, 2 * WIDTH, WIDTH, within=3)
        self.predict = nn.Conv2d(WIDTH, 6, 1)
        nn.init.normal_(self.predict.weight, std=0.003)

    def features(self, pixels: Tensor) -> Tensor:
        fine, coarse = self.backbone(pixels)
        joined: Tensor = self.from_fine(fine) + self.from_coarse(coarse)
        return joined

    def template(self, pixels: Tensor, sizes: Tensor) -> Template:
        """From crops centred on their targets, whose (width, height) in the crop's pixels are `sizes`."""
        features = self.features(pixels)
        studied = self.study(features + self.outline(_outline(sizes)))
        middle = slice(_TEMPLATE_CELLS // 2 - 1, _TEMPLATE_CELLS // 2 + 1)
        identity = self.describe(features)[:, :, middle, middle].mean((2, 3))
        return Template(self.remember(studied).flatten(2).transpose(1, 2), functional.normalize(identity))

    def join(self, first: Tensor, recent: Tensor) -> list[Tensor]:
        """Each block's keys, then its values, over both templates' cells and one that stands for no match."""
        memory = torch.cat([first + self.roles[0], recent + self.roles[1], self.no_match.expand(len(first), 1, -1)], 1)
        parts = memory.reshape(len(first), -1, DEPTH * 2, HEADS, _HEAD_WIDTH).permute(2, 0, 3, 1, 4).unbind(0)
        return [part if place % 2 else part / math.sqrt(_HEAD_WIDTH) for place, part in enumerate(parts)]

    def search(self, pixels: Tensor, memory: list[Tensor]) -> Prediction:
        x = features = self.features(pixels)
        for match, keys, values in zip(self.matches, memory[::2], memory[1::2], strict=True):
            x = match(x, keys, values)
        return Prediction(self.predict(self.gather(x)), self.describe(features))


def _outline(sizes: Tensor) -> Tensor:
    """For each template cell: its place, its place relative to the box, and how much of it the box covers."""
    places = (torch.arange(_TEMPLATE_CELLS, device=sizes.device) + 0.5) * STRIDE_PX - TEMPLATE_PX / 2
    place = torch.stack([places.expand(_TEMPLATE_CELLS, -1), places[:, None].expand(-1, _TEMPLATE_CELLS)])[None]
    half = sizes[:, :, None, None] / 2
    covered = ((half - place.abs()) / STRIDE_PX + 0.5).clamp(0, 1)
    relative = (place / half).clamp(-3, 3)
    return torch.cat([place.expand_as(relative) * 2 / TARGET_PX, relative, 2 * covered[:, :1] * covered[:, 1:]], 1)
