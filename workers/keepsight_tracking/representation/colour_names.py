"""Cell features that add to HOG how much each cell looks like each of the eleven basic colours."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from keepsight_tracking.arrays import Floats, Pixels
from keepsight_tracking.representation.cells import HogCells, halved, hann, taper
from keepsight_tracking.representation.hog import CELL_PX, CHANNELS

_GRADIENTS = HogCells(channels=CHANNELS, colour=0.0)
_PROTOTYPES_RGB = {
    "black": (27, 27, 27),
    "grey": (128, 128, 128),
    "white": (226, 226, 226),
    "red": (200, 30, 30),
    "orange": (240, 140, 30),
    "yellow": (235, 220, 50),
    "green": (50, 150, 60),
    "blue": (50, 90, 200),
    "purple": (130, 60, 160),
    "pink": (240, 150, 180),
    "brown": (120, 80, 45),
}
_DULLING = (1.0, 0.6, 0.6)  # of the prototypes in Lab: filmed colours are less saturated than their names
_SPREAD_LAB = 15.0


@dataclass(frozen=True)
class NamedColourCells:
    """All of HOG's channels, then the colour names with at most `colour` of their energy."""

    colour: float = 0.4
    cell_px: int = CELL_PX

    def basis(self, patch: Pixels) -> Floats:
        return _GRADIENTS.basis(patch)

    def extract(self, basis: Floats, patch: Pixels) -> Floats:
        cells = len(patch) // CELL_PX
        means = cv2.resize(colour_names(halved(patch)), (cells, cells), interpolation=cv2.INTER_AREA)
        names = np.ascontiguousarray(means.reshape(cells * cells, -1).T, np.float32)
        taper(names, hann(cells).ravel(), self.colour, 1e-3)
        return np.concatenate([_GRADIENTS.extract(basis, patch), names.reshape(-1, cells, cells)])


def colour_names(pixels: Pixels) -> Floats:
    """Each BGR pixel's shares in the names, which sum to 1. Shape (rows, columns, names)."""
    levels = (pixels >> 3).astype(np.int32)
    return _shares().take(levels[..., 0] << 10 | levels[..., 1] << 5 | levels[..., 2], axis=0)


@cache
def _shares() -> Floats:
    """For each colour of five bits a channel, Gaussian weights by its distance from the prototypes in Lab."""
    centres = (np.indices((32, 32, 32), np.float32).reshape(3, -1).T[:, None] * 8 + 4) / 255
    prototypes = cv2.cvtColor(np.array([list(_PROTOTYPES_RGB.values())], np.float32) / 255, cv2.COLOR_RGB2Lab)
    distances = ((cv2.cvtColor(centres, cv2.COLOR_BGR2Lab) - prototypes * np.array(_DULLING)) ** 2).sum(axis=-1)
    weights = np.exp(-distances / (2 * _SPREAD_LAB**2))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
