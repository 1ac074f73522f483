"""What light, lenses and sensors do to a crop. Crops are (batch, 3, height, width) in 0..255."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from keepsight_training.dice import Dice, per_sample, where

_COARSENESS = (1.5, 1.5, 2, 2, 2.6, 3, 4, 5.5)  # each for one sixteenth of a batch; the rest stays sharp
_BLUR_PX = 13


def mixed(pixels: Tensor, matrix: Tensor) -> Tensor:
    """With a 3×3 colour matrix a sample."""
    return torch.einsum("bij,bjhw->bihw", matrix, pixels)


def colour_matrix(hue: Tensor, saturation: Tensor, gain: Tensor) -> Tensor:
    """Rotate colours about the grey axis by `hue` radians, scale their saturation, then each channel by `gain`."""
    same = torch.eye(3, device=hue.device)
    across = (same.roll(1, 0) - same.roll(1, 1)) / math.sqrt(3)
    turned = hue.cos()[:, None, None] * (same - 1 / 3) + hue.sin()[:, None, None] * across
    return gain[:, :, None] * (1 / 3 + saturation[:, None, None] * turned)


def shaded(pixels: Tensor, dice: Dice, amount: Tensor) -> Tensor:
    """Under uneven light."""
    light = (dice.normal(0.2, 1, 5, 5) * per_sample(amount, pixels)).exp()
    return pixels * functional.interpolate(light, pixels.shape[2], mode="bilinear", align_corners=True)


class Camera:
    """The traits that the three crops of a pair share, with which each is then exposed."""

    def __init__(self, dice: Dice) -> None:
        self._dice = dice
        self._hue = dice.uniform(-math.pi, math.pi) * dice.chance(0.25)
        self._saturation = dice.uniform(0.4, 1.2) * dice.chance(0.85)
        self._inverted = dice.chance(0.04)
        self._contrast = where(dice.chance(0.3), dice.uniform(0.35, 1), 1.0)
        self._floor = dice.uniform(0, 160) * (1 - self._contrast)
        self._order = dice.uniform(0, 1)

    def expose(self, pixels: Tensor, amount: Tensor) -> Tensor:
        """`amount` says how far the light has changed."""
        dice = self._dice
        gain = ((dice.normal(0.25, 1) + dice.normal(0.05, 3) * (self._saturation > 0)[:, None]) * amount[:, None]).exp()
        saturation = self._saturation * (dice.normal(0.25) * amount).exp()
        matrix = colour_matrix(self._hue + dice.normal(0.1) * amount, saturation, gain * self._contrast[:, None])
        pixels = mixed(where(self._inverted, 255 - pixels, pixels), matrix)
        pixels = pixels + per_sample(self._floor + dice.normal(10) * amount, pixels)
        blurred = dice.uniform(0, 1).argsort()[: dice.count // 5]
        if len(blurred):
            pixels[blurred] = _smeared(pixels[blurred], Dice(len(blurred), dice.device))
        # A target's size in pixels, and so its sharpness, mostly lasts.
        order = where(dice.uniform(0, 1) < 0.3 * amount, dice.uniform(0, 1), self._order).argsort()
        for number, coarseness in enumerate(_COARSENESS):
            rows = order[dice.count * number // 16 : dice.count * (number + 1) // 16]
            if len(rows):
                pixels[rows] = _coarse(pixels[rows], coarseness)
        noise = per_sample(dice.uniform(0, 2.3) ** 2, pixels)
        return pixels.addcmul_(torch.randn_like(pixels[:, :1]), noise).clamp_(0, 255)


def _coarse(pixels: Tensor, factor: float) -> Tensor:
    side = pixels.shape[2]
    small = functional.adaptive_avg_pool2d(pixels, round(side / factor))
    return functional.interpolate(small + 2 * torch.randn_like(small[:, :1]), side, mode="bilinear")


def _smeared(pixels: Tensor, dice: Dice) -> Tensor:
    """Blurred along a line, as by motion."""
    steps = torch.arange(_BLUR_PX, device=dice.device) - _BLUR_PX // 2
    angle, length = dice.uniform(0, math.pi, 1, 1), dice.uniform(1, _BLUR_PX / 2, 1, 1)
    along = steps * angle.cos() + steps[:, None] * angle.sin()
    aside = steps * angle.sin() - steps[:, None] * angle.cos()
    line = (1 - aside.abs()).clamp(0, 1) * (length - along.abs()).clamp(0, 1)
    line = line / line.sum((1, 2), keepdim=True)
    padded = functional.pad(pixels, [_BLUR_PX // 2] * 4, mode="replicate").transpose(0, 1).contiguous()
    return functional.conv2d(padded, line[:, None], groups=dice.count).transpose(0, 1)
