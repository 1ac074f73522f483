"""Features on a square grid of cells, tapered towards the edges for a Fourier transform."""

from dataclasses import dataclass
from functools import cache
from typing import Protocol

import cv2
import numpy as np

from keepsight_tracking.arrays import Floats, Pixels
from keepsight_tracking.kernel import kernel
from keepsight_tracking.representation.hog import CELL_PX, CHANNELS, hog

# Brightness and two opponent colours, from BGR.
_OPPONENTS = np.array([[0.15, 0.15, 0.15], [0, -1, 1], [0.8, -0.4, -0.4]], np.float32) / 255


class CellFeatures(Protocol):
    @property
    def cell_px(self) -> int: ...

    def basis(self, patch: Pixels) -> Floats:
        """Whatever `extract` learns from the first patch."""

    def extract(self, basis: Floats, patch: Pixels) -> Floats:
        """Shape (channels, cells, cells)."""


@dataclass(frozen=True)
class GreyCells:
    """Log brightness, pixel by pixel."""

    cell_px: int = 1

    def basis(self, patch: Pixels) -> Floats:
        return np.log1p(np.arange(256, dtype=np.float32) / 16)

    def extract(self, basis: Floats, patch: Pixels) -> Floats:
        levels = np.asarray(cv2.LUT(cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY), basis), np.float32)
        taper(levels.reshape(1, -1), hann(len(levels)).ravel(), 1.0, 1e-4)
        return levels[None]


@dataclass(frozen=True)
class HogCells:
    """HOG on its first patch's leading `channels` principal components, of energy 1 a cell before the taper.

    Three channels of mean colour follow, with at most `colour` of that energy.
    """

    channels: int = 12
    colour: float = 0.3
    cell_px: int = CELL_PX

    def basis(self, patch: Pixels) -> Floats:
        if self.channels == CHANNELS:
            return np.eye(CHANNELS, dtype=np.float32)
        features = _gradients(patch)
        taper(features, hann(len(patch) // CELL_PX).ravel(), 1.0, 1e-3)
        return np.ascontiguousarray(np.linalg.eigh(features @ features.T)[1].T[::-1][: self.channels], np.float32)

    def extract(self, basis: Floats, patch: Pixels) -> Floats:
        cells = len(patch) // CELL_PX
        window = hann(cells).ravel()
        features = np.empty((self.channels + (3 if self.colour else 0), cells * cells), np.float32)
        taper(np.matmul(basis, _gradients(patch), out=features[: self.channels]), window, 1.0, 1e-3)
        if self.colour:
            features[self.channels :] = cell_colours(patch).reshape(3, -1)
            taper(features[self.channels :], window, self.colour, 1e-3)
        return features.reshape(-1, cells, cells)


def halved(patch: Pixels) -> Pixels:
    return np.asarray(cv2.resize(patch, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)


def cell_colours(patch: Pixels) -> Floats:
    """The mean brightness and opponent colours of each HOG cell. Shape (3, rows, columns)."""
    means = halved(halved(patch))
    return np.asarray(_OPPONENTS @ means.reshape(-1, 3).astype(np.float32).T, np.float32).reshape(3, *means.shape[:2])


@cache
def hann(cells: int) -> Floats:
    """A raised cosine of shape (cells, cells) that peaks on the cell `cells // 2`."""
    line = np.cos(np.pi * (np.arange(cells) - cells // 2) / (cells + 1)) ** 2
    return np.outer(line, line).astype(np.float32)


def _gradients(patch: Pixels) -> Floats:
    return hog(np.asarray(cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY), np.uint8)).reshape(CHANNELS, -1)


@kernel
def taper(features: Floats, window: Floats, energy: float, noise: float) -> None:
    """In place: centre each channel, scale them together to `energy` a cell unless near `noise`, and window them."""
    channels, cells = features.shape
    spread = np.float32(0)
    for channel in range(channels):
        values, mean = features[channel], np.float32(0)
        for at in range(cells):
            mean += values[at]
        mean /= np.float32(cells)
        for at in range(cells):
            values[at] -= mean
            spread += values[at] * values[at]
    gain = np.float32(np.sqrt(energy / (spread / cells + noise)))
    for channel in range(channels):
        for at in range(cells):
            features[channel, at] *= gain * window[at]
