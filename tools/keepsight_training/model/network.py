"""The tracking network: each cell of a search crop attends to a template's cells, then predicts a score and a box."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from keepsight_tracking.siam.geometry import STRIDE_PX, TARGET_PX, TEMPLATE_PX
from keepsight_training.model.backbone import COARSE_CHANNELS, FINE_CHANNELS, Backbone
from keepsight_training.model.layers import Bottleneck, Conv

WIDTH = 96
HEADS = 2
HEAD_WIDTH = 32
DEPTH = 3
IDENTITY_WIDTH = 48
MASK_CELLS = 4
"""The side of the piece of the target's mask that each cell predicts. It only guides training."""

_ATTENTION_WIDTH = HEADS * HEAD_WIDTH
_TEMPLATE_CELLS = TEMPLATE_PX // STRIDE_PX


class Match(nn.Module):
    """Cross-attention to the template, then mixing between neighbouring cells."""

    def __init__(self) -> None:
        super().__init__()
        self.query = Conv(WIDTH, _ATTENTION_WIDTH, relu=False)
        self.key = Conv(WIDTH, _ATTENTION_WIDTH, relu=False)
        self.value = Conv(WIDTH, _ATTENTION_WIDTH, relu=False)
        for projection in (self.key, self.value):  # so that attention starts as a correlation
            projection.load_state_dict(self.query.state_dict())
        self.no_match = nn.Parameter(torch.zeros(2, 1, HEADS, HEAD_WIDTH, 1))
        self.merge = Conv(2 * _ATTENTION_WIDTH, WIDTH, relu=False, gain=0.5)
        self.mix = Bottleneck(WIDTH, 2 * WIDTH, WIDTH, before=3, within=3)

    def remember(self, template: Tensor) -> list[Tensor]:
        """Keys and values (batch, HEADS, HEAD_WIDTH, cells), with a last cell that stands for no match."""
        projected = self.key(template) / math.sqrt(HEAD_WIDTH), self.value(template)
        return [
            torch.cat([cells.reshape(len(cells), HEADS, HEAD_WIDTH, -1), none.expand(len(cells), -1, -1, -1)], 3)
            for cells, none in zip(projected, self.no_match.to(template.dtype), strict=True)
        ]

    def forward(self, x: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        query = self.query(x).permute(0, 2, 3, 1)
        asked = query.reshape(len(query), -1, HEADS, HEAD_WIDTH).transpose(1, 2)
        found = ((asked @ keys).softmax(-1) @ values.transpose(2, 3)).transpose(1, 2).reshape_as(query)
        # The product lets a linear layer read how well the cell agrees with what it found.
        mixed: Tensor = self.mix(x + self.merge(torch.cat([found, found * query], 3).permute(0, 3, 1, 2)))
        return mixed


class Network(nn.Module):
    """`features` and `identity` do not depend on the target, so one pass over a region can serve many."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = Backbone()
        self.from_fine = Conv(FINE_CHANNELS, WIDTH, 2, 2, relu=False)
        self.from_coarse = Conv(COARSE_CHANNELS, WIDTH, relu=False)
        self.describe = nn.Sequential(
            Conv(WIDTH, WIDTH, 3, depthwise=True, relu=False), Conv(WIDTH, 128), Conv(128, IDENTITY_WIDTH, relu=False)
        )
        self.outline = nn.Sequential(Conv(5, WIDTH), Conv(WIDTH, WIDTH, relu=False, gain=0.4))
        self.study = nn.Sequential(*(Bottleneck(WIDTH, 2 * WIDTH, WIDTH, before=3, within=3) for _ in range(2)))
        self.matches = nn.ModuleList(Match() for _ in range(DEPTH))
        self.gather = Bottleneck(WIDTH, 2 * WIDTH, WIDTH, within=3)
        self.predict = Conv(WIDTH, 6, relu=False, gain=0.1)
        self.predict.bias.data[0] = -2
        self.segment = Conv(WIDTH, MASK_CELLS**2, relu=False, gain=0.3)

    def features(self, pixels: Tensor) -> Tensor:
        fine, coarse = self.backbone(pixels)
        joined: Tensor = self.from_fine(fine) + self.from_coarse(coarse)
        return joined

    def identity(self, features: Tensor) -> Tensor:
        """A vector that describes the object centred on each cell, to be compared by cosine."""
        described: Tensor = self.describe(features)
        return described

    def memory(self, features: Tensor, sizes: Tensor) -> list[Tensor]:
        """Each block's keys and values, from templates centred on targets whose (width, height) are `sizes`."""
        studied = self.study(features + self.outline(_outline(sizes).to(features.dtype)))
        return [part for match in self.matches for part in match.remember(studied)]  # type: ignore[operator]

    def match(self, features: Tensor, memory: list[Tensor]) -> Tensor:
        """What `predict` and `segment` read.

        `predict` gives each cell the logits of score and IoU, the box centre's offset from the cell in strides, and
        its log width and height over `TARGET_PX`.
        """
        for match, keys, values in zip(self.matches, memory[::2], memory[1::2], strict=True):
            features = match(features, keys, values)
        gathered: Tensor = self.gather(features)
        return gathered

    @torch.no_grad()
    def standardise(self, pixels: Tensor) -> None:
        """Before training, centre and scale the backbone's two outputs as they are on these crops."""
        for layer, given in zip((self.from_fine, self.from_coarse), self.backbone(pixels), strict=True):
            spread, mean = torch.std_mean(layer(given), (0, 2, 3))
            layer.gain.mul_(0.7 / spread[:, None])
            layer.bias.sub_(mean).mul_(0.7 / spread)


def central_identity(identity: Tensor) -> Tensor:
    """The unit vector of the object in the middle of each template."""
    middle = slice(_TEMPLATE_CELLS // 2 - 1, _TEMPLATE_CELLS // 2 + 1)
    return functional.normalize(identity[:, :, middle, middle].float().mean((2, 3)))


def _outline(sizes: Tensor) -> Tensor:
    """For each template cell: its place, its place relative to the box, and how much of it the box covers."""
    places = (torch.arange(_TEMPLATE_CELLS, device=sizes.device) + 0.5) * STRIDE_PX - TEMPLATE_PX / 2
    place = torch.stack([places.expand(_TEMPLATE_CELLS, -1), places[:, None].expand(-1, _TEMPLATE_CELLS)])[None]
    half = sizes[:, :, None, None] / 2
    covered = ((half - place.abs()) / STRIDE_PX + 0.5).clamp(0, 1)
    relative = (place / half).clamp(-3, 3)
    return torch.cat([place.expand_as(relative) * 2 / TARGET_PX, relative, 2 * covered[:, :1] * covered[:, 1:]], 1)
