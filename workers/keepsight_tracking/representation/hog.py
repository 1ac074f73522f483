"""Histograms of oriented gradients, in the 31-channel form of Felzenszwalb et al. (2010)."""

import numpy as np

from keepsight_tracking.arrays import Floats, Pixels
from keepsight_tracking.kernel import kernel

CELL_PX = 4
CHANNELS = 31

_BORDERS = tuple(np.tan(np.radians([10, 30, 50, 70])).astype(np.float32))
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
    votes = _votes(whole, count)
    features = _normalised(votes.reshape(18, -1), _block_gains(votes, count))
    return features.reshape(CHANNELS, rows, columns, *grey.shape[2:])


@kernel
def _gradients(grey: Pixels, y: int, count: int, strength: Floats, direction: Floats) -> None:
    """Magnitudes and direction bins along row `y`, less its first and last pixel."""
    above, below, left, right = grey[y - 1, count:], grey[y + 1, count:], grey[y], grey[y, 2 * count :]
    for x in range(len(right)):
        dx, dy = np.float32(right[x]) - np.float32(left[x]), np.float32(below[x]) - np.float32(above[x])
        across, down = abs(dx), abs(dy)
        turn = np.float32(down > across * _BORDERS[0]) + np.float32(down > across * _BORDERS[1])
        turn += np.float32(down > across * _BORDERS[2]) + np.float32(down > across * _BORDERS[3])
        turn = np.float32(9) - turn if dx < 0 or (dx == 0 and dy < 0) else turn
        direction[x] = np.float32(18) - turn if dy < 0 and turn > 0 else turn
        strength[x] = np.sqrt(dx * dx + dy * dy)


@kernel
def _votes(grey: Pixels, count: int) -> Floats:
    """Each pixel's gradient, shared bilinearly among four cells. Shape (18, rows, columns * count).

    Pixels vote down their own column first, so that neighbours never wait on one sum. Columns are stored by their
    place within the cell, so that the sum across runs over contiguous memory.
    """
    height, length = grey.shape
    rows, line = height // CELL_PX, length // CELL_PX
    padded = line + 2 * count
    plane = CELL_PX * padded
    inner = length - 2 * count
    slots = np.empty(inner, np.uint32)
    for x in range(1, length // count - 1):
        for patch in range(count):
            slots[(x - 1) * count + patch] = x % CELL_PX * padded + (x // CELL_PX + 1) * count + patch
    strength, direction, places = np.empty(inner, np.float32), np.empty(inner, np.float32), np.empty(inner, np.uint32)
    upper, lower = np.zeros(18 * plane, np.float32), np.zeros(18 * plane, np.float32)
    votes = np.empty((18, rows, line), np.float32)
    for row in range(-1, rows):
        for y in range(max(row * CELL_PX + 2, 1), min(row * CELL_PX + 6, height - 1)):
            _gradients(grey, y, count, strength, direction)
            for x in range(inner):
                places[x] = np.int32(direction[x]) * plane + slots[x]
            share = np.float32((y - row * CELL_PX - 1.5) / CELL_PX)
            for x in range(inner):
                place, part = places[x], strength[x] * share
                upper[place] += strength[x] - part
                lower[place] += part
        for turn in range(18 if row >= 0 else 0):
            out, at = votes[turn, row], np.uint64(turn * plane + count)
            step, side = np.uint64(padded), np.uint64(count)
            for x in range(np.uint64(line)):
                first = at + x
                second, third, fourth = first + step, first + step + step, first + step + step + step
                out[x] = (
                    np.float32(0.875) * (upper[second] + upper[third])
                    + np.float32(0.625) * (upper[first] + upper[fourth])
                    + np.float32(0.375) * (upper[fourth - side] + upper[first + side])
                    + np.float32(0.125) * (upper[third - side] + upper[second + side])
                )
        for x in range(len(upper)):
            upper[x] = 0
        upper, lower = lower, upper
    return votes


@kernel
def _block_gains(votes: Floats, count: int) -> Floats:
    """The inverse norms of the four 2x2 blocks that hold each cell. Shape (4, cells)."""
    _, rows, line = votes.shape
    energy = np.zeros((rows, line + 2 * count), np.float32)
    for row in range(rows):
        inside = energy[row, count:]
        for turn in range(9):
            one, opposite = votes[turn, row], votes[turn + 9, row]
            for x in range(line):
                inside[x] += (one[x] + opposite[x]) * (one[x] + opposite[x])
        for x in range(count):
            energy[row, x], inside[line + x] = inside[x], inside[line - count + x]
    gains = np.empty((4, rows * line), np.float32)
    for block in range(4):
        for row in range(rows):
            other, start = min(max(row + block // 2 * 2 - 1, 0), rows - 1), block % 2 * 2 * count
            a, b, c, d = energy[row, count:], energy[row, start:], energy[other, count:], energy[other, start:]
            out = gains[block, row * line :]
            for x in range(line):
                out[x] = np.float32(1) / np.sqrt(a[x] + b[x] + c[x] + d[x] + _NOISE_ENERGY)
    return gains


@kernel
def _normalised(votes: Floats, gains: Floats) -> Floats:
    cells = votes.shape[1]
    features = np.zeros((CHANNELS, cells), np.float32)
    for block in range(4):
        gain, energy = gains[block], features[27 + block]
        for turn in range(9):
            one, opposite = votes[turn], votes[turn + 9]
            forward, backward, unsigned = features[turn], features[turn + 9], features[turn + 18]
            for x in range(cells):
                a, b = one[x] * gain[x], opposite[x] * gain[x]
                both = a + b if a + b < _CLIP else _CLIP
                a, b = a if a < _CLIP else _CLIP, b if b < _CLIP else _CLIP
                forward[x] += _HALF * a
                backward[x] += _HALF * b
                unsigned[x] += _HALF * both
                energy[x] += np.float32(0.2357) * (a + b)
    return features
