"""Histograms of oriented gradients, in the 31-channel form of Felzenszwalb et al. (2010)."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from keepsight_tracking.arrays import Floats, Pixels
from keepsight_tracking.kernel import kernel

CELL_PX = 4
CHANNELS = 31

Places = NDArray[np.uint32]

_TAN_10, _TAN_30, _TAN_50, _TAN_70 = np.tan(np.radians([10, 30, 50, 70])).astype(np.float32)
_NOISE_ENERGY = np.float32(50)  # keeps the normalisation from turning a flat patch's noise into structure
_CLIP = np.float32(0.2)
_HALF = np.float32(0.5)


def hog(grey: Pixels) -> Floats:
    """Shape (31, rows, columns) for a patch of (4 rows, 4 columns): 18 signed directions, 9 unsigned, 4 energies.

    Several patches may be stacked along a last axis, which the result keeps. That is much faster than one at a time.
    """
    rows, columns = grey.shape[0] // CELL_PX, grey.shape[1] // CELL_PX
    count = grey.shape[2] if grey.ndim == 3 else 1
    whole = np.ascontiguousarray(grey[: rows * CELL_PX, : columns * CELL_PX]).reshape(rows * CELL_PX, -1)
    features = np.zeros((CHANNELS + 2, rows * columns * count), np.float32)
    _normalise(_votes(whole, count).reshape(18, -1), _block_mates(rows, columns, count), features)
    return features[:CHANNELS].reshape(CHANNELS, rows, columns, *grey.shape[2:])


def _votes(grey: Pixels, count: int) -> Floats:
    """Each pixel's gradient, shared bilinearly among four cells. Shape (18, rows, columns * count).

    Pixels vote down their own column first, so that neighbours never wait on one sum. Columns are stored by their
    place within the cell, so that the sum across runs over contiguous memory.
    """
    line, slots = grey.shape[1] // CELL_PX, _slots(grey.shape[1] // count, count)
    votes = np.empty((18, len(grey) // CELL_PX, line), np.float32)
    sums = np.zeros((2, 18 * CELL_PX * (line + 2 * count)), np.float32)
    _vote(grey, count, slots, np.empty(len(slots), np.float32), np.empty_like(slots), sums, votes)
    return votes


@lru_cache(maxsize=64)
def _slots(width: int, count: int) -> Places:
    """Where each pixel of a row, less its first and last, is summed."""
    x = np.arange(1, width - 1)[:, None]
    cells = x % CELL_PX * (width // CELL_PX + 2) + x // CELL_PX + 1
    return np.asarray(cells * count + np.arange(count), np.uint32).ravel()


@kernel
def _vote(
    grey: Pixels, count: int, slots: Places, strength: Floats, places: Places, sums: Floats, votes: Floats
) -> None:
    turns, rows, line = votes.shape
    step, side, plane = np.uint64(line + 2 * count), np.uint64(count), sums.shape[1] // turns
    for row in range(-1, rows):
        upper, lower = sums[row & 1], sums[~row & 1]
        for y in range(max(row * CELL_PX + 2, 1), min(row * CELL_PX + 6, len(grey) - 1)):
            above, below, left, right = grey[y - 1, count:], grey[y + 1, count:], grey[y], grey[y, 2 * count :]
            for x in range(len(slots)):
                dx, dy = np.float32(right[x]) - np.float32(left[x]), np.float32(below[x]) - np.float32(above[x])
                strength[x] = math.sqrt(dx * dx + dy * dy)
                places[x] = np.int32(_direction(dx, dy)) * plane + slots[x]
            share = np.float32((y - row * CELL_PX - 1.5) / CELL_PX)
            for x in range(len(slots)):
                place, part = places[x], strength[x] * share
                upper[place] += strength[x] - part
                lower[place] += part
        for turn in range(turns if row >= 0 else 0):
            at = np.uint64(turn * plane + count)
            for x in range(np.uint64(line)):
                first = at + x
                second, third, fourth = first + step, first + step + step, first + step + step + step
                votes[turn, np.uint64(row), x] = (
                    np.float32(0.875) * (upper[second] + upper[third])
                    + np.float32(0.625) * (upper[first] + upper[fourth])
                    + np.float32(0.375) * (upper[fourth - side] + upper[first + side])
                    + np.float32(0.125) * (upper[third - side] + upper[second + side])
                )
        for x in range(len(upper)):
            upper[x] = 0


@kernel
def _direction(dx: np.float32, dy: np.float32) -> np.float32:
    """The nearest of 18."""
    across, down = abs(dx), abs(dy)
    turn = np.float32(down > across * _TAN_10) + np.float32(down > across * _TAN_30)
    turn += np.float32(down > across * _TAN_50) + np.float32(down > across * _TAN_70)
    turn = np.float32(9) - turn if (dx < 0) | ((dx == 0) & (dy < 0)) else turn
    return np.float32(18) - turn if (dy < 0) & (turn > 0) else turn


@lru_cache(maxsize=64)
def _block_mates(rows: int, columns: int, count: int) -> Places:
    """For each of the four 2x2 blocks that hold a cell, its three other cells. At an edge, cells are repeated."""
    cells = np.arange(rows * columns * count, dtype=np.uint32).reshape(rows, columns, count)
    padded = np.pad(cells, ((1, 1), (1, 1), (0, 0)), "edge")
    corners = [((1, left), (top, 1), (top, left)) for top in (0, 2) for left in (0, 2)]
    return np.array([[padded[y : y + rows, x : x + columns].ravel() for y, x in mates] for mates in corners])


@kernel
def _normalise(votes: Floats, mates: Places, features: Floats) -> None:
    """`features` comes as zeros, with two more rows as room to work in."""
    half, cells, power, gain = len(votes) // 2, votes.shape[1], features[CHANNELS], features[CHANNELS + 1]
    for turn in range(half):
        for x in range(cells):
            both = votes[turn, x] + votes[turn + half, x]
            power[x] += both * both
    for block in range(len(mates)):
        energy = features[3 * half + block]
        for x in range(cells):
            gain[x] = power[x] + power[mates[block, 0, x]] + power[mates[block, 1, x]] + power[mates[block, 2, x]]
        for x in range(cells):
            gain[x] = np.float32(1) / math.sqrt(gain[x] + _NOISE_ENERGY)
        for turn in range(half):
            one, opposite = votes[turn], votes[turn + half]
            forward, backward, unsigned = features[turn], features[turn + half], features[turn + 2 * half]
            for x in range(cells):
                a, b = one[x] * gain[x], opposite[x] * gain[x]
                both = a + b if a + b < _CLIP else _CLIP
                a, b = a if a < _CLIP else _CLIP, b if b < _CLIP else _CLIP
                forward[x] += _HALF * a
                backward[x] += _HALF * b
                unsigned[x] += _HALF * both
                energy[x] += np.float32(0.2357) * (a + b)
