"""Invertible deformations that stand in for a turn, a step or a new viewpoint."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from keepsight_training.dice import Dice, where
from keepsight_training.objects import CANVAS_PX

_WAVES = 4
_MESH = 25


@dataclass(frozen=True)
class Pose:
    """Sinusoidal shears along alternate axes, a tilt in depth, a stretch, a mirror and a rotation, a row a sample.

    It acts on points in units of the target's side, from its centre.
    """

    waves: Tensor
    amplitudes: Tensor
    tilt: Tensor
    stretch: Tensor
    mirror: Tensor
    angle: Tensor

    @classmethod
    def draw(cls, dice: Dice, upright: float = 0.88) -> "Pose":
        return cls(
            torch.stack([dice.uniform(2, 7, _WAVES), dice.uniform(0, 2 * math.pi, _WAVES)]),
            dice.normal(0.012, _WAVES),
            dice.normal(0.03, 2),
            dice.normal(0.18) - 0.3 * dice.chance(0.25),  # photos have fewer tall objects than video has
            1 - 2.0 * dice.chance(0.5),
            where(dice.chance(upright), dice.normal(0.08), dice.uniform(-math.pi, math.pi)),
        )

    def changed(self, dice: Dice, amount: Tensor) -> "Pose":
        """The same object at another time. At an `amount` of 1 it is hard to recognise."""
        spin = dice.uniform(-math.pi, math.pi) * (dice.uniform(0, 1) < 0.17 * amount**2)
        return replace(
            self,
            amplitudes=self.amplitudes + dice.normal(0.05, _WAVES) * amount[:, None],
            tilt=(self.tilt + dice.normal(0.16, 2) * amount[:, None]).clamp(-0.3, 0.3),
            stretch=self.stretch + dice.normal(0.2) * amount,
            mirror=where(dice.uniform(0, 1) < 0.4 * amount**2, -self.mirror, self.mirror),
            angle=self.angle + dice.normal(0.25) * amount + spin,
        )

    def forward(self, points: Tensor) -> Tensor:
        """Points of shape (batch, count, 2), deformed."""
        points = self._sheared(points, 1)
        points = points / (1 + (points * self.tilt[:, None]).sum(2, keepdim=True)).clamp(min=0.3)
        return _rotated(points * self._axes(), self.angle)

    def backward(self, points: Tensor) -> Tensor:
        points = _rotated(points, -self.angle) / self._axes()
        points = points / (1 - (points * self.tilt[:, None]).sum(2, keepdim=True)).clamp(min=0.3)
        return self._sheared(points, -1)

    def _axes(self) -> Tensor:
        return torch.stack([self.stretch.exp() * self.mirror, (-self.stretch).exp()], 1)[:, None]

    def _sheared(self, points: Tensor, direction: int) -> Tensor:
        axes = list(points.unbind(2))
        for wave in range(_WAVES)[::direction]:
            frequency, phase = self.waves[:, :, wave, None]
            ripple = torch.addcmul(phase, frequency, axes[1 - wave % 2]).sin()
            axes[wave % 2] = axes[wave % 2].addcmul(self.amplitudes[:, wave, None], ripple, value=direction)
        return torch.stack(axes, 2)


def place(pose: Pose, outline: Tensor, centre: Tensor, side_px: Tensor, crop_px: int) -> tuple[Tensor, Tensor]:
    """Put the posed target at `centre`, in pixels from a crop's middle, with the square root of its area `side_px`.

    Returns where each pixel of the crop lies on the canvas, in -1..1 with shape (batch, crop_px, crop_px, 2), and
    the target's (width, height).
    """
    own_centre, own_size = _bounds(outline)
    own_side = own_size.prod(2, keepdim=True).sqrt()
    posed_centre, posed_size = _bounds(pose.forward((outline - own_centre) / own_side))
    zoom = side_px[:, None, None] / posed_size.prod(2, keepdim=True).sqrt()
    steps = torch.linspace(0.5 - crop_px / 2, crop_px / 2 - 0.5, _MESH, device=outline.device)
    mesh = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).reshape(1, -1, 2)
    source = (pose.backward((mesh - centre[:, None]) / zoom + posed_centre) * own_side + own_centre) / (CANVAS_PX / 2)
    coarse = source.transpose(1, 2).reshape(-1, 2, _MESH, _MESH).contiguous()
    fine = functional.interpolate(coarse, crop_px, mode="bilinear", align_corners=True)
    return fine.permute(0, 2, 3, 1), (posed_size * zoom)[:, 0]


def _bounds(points: Tensor) -> tuple[Tensor, Tensor]:
    low, high = points.aminmax(dim=1, keepdim=True)
    return (low + high) / 2, (high - low).clamp(min=1e-2)


def _rotated(points: Tensor, angle: Tensor) -> Tensor:
    (x, y), cos, sin = points.unbind(2), angle.cos()[:, None], angle.sin()[:, None]
    return torch.stack([x * cos - y * sin, x * sin + y * cos], 2)
