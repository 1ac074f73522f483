"""Circular correlation of square, many-channel grids, through their half spectra.

A spectrum has shape (channels, cells, cells // 2 + 1). A filter's taps lie about the origin, so its response peaks
where the target is.
"""

from functools import cache

import numpy as np
from rocket_fft import c2r, r2c

from keepsight_tracking.arrays import Floats, Spectra
from keepsight_tracking.kernel import kernel


@kernel
def transform(grids: Floats) -> Spectra:
    spectra = np.empty((grids.shape[0], grids.shape[1], grids.shape[1] // 2 + 1), np.complex64)
    r2c(grids, spectra, np.arange(1, 3), True, 1.0, 1)
    return spectra


@kernel
def invert(spectra: Spectra) -> Floats:
    cells = spectra.shape[1]
    grids = np.empty((spectra.shape[0], cells, cells), np.float32)
    c2r(spectra, grids, np.arange(1, 3), False, 1.0 / cells**2, 1)
    return grids


@kernel
def cross(filters: Spectra, sample: Spectra) -> Spectra:
    """The spectrum of the correlation, summed over channels into one."""
    total = np.zeros((1, sample.shape[1], sample.shape[2]), np.complex64)
    out = total.reshape(-1)
    for channel in range(len(sample)):
        taps, values = filters[channel].reshape(-1), sample[channel].reshape(-1)
        for at in range(len(out)):
            out[at] += taps[at].conjugate() * values[at]
    return total


def correlate(filters: Spectra, sample: Spectra) -> Floats:
    """The response, of shape (cells, cells)."""
    response: Floats = invert(cross(filters, sample))[0]
    return response


def power(sample: Spectra) -> Floats:
    """The power spectrum, summed over channels into one."""
    return cross(sample, sample).real.copy()


def weighted(filters: Spectra, weights: Floats) -> Spectra:
    """The filters with each tap multiplied by its weight."""
    return transform(invert(filters) * weights)


def gaussian_label(cells: int, x: float, y: float, sigma: float) -> Spectra:
    """The one-channel spectrum of a Gaussian of height 1 at cell (x, y), which need not be whole."""
    turns, bell = _bell(cells, sigma)
    half = cells // 2 + 1
    down, across = bell * np.exp(turns * y), bell[:half] * np.exp(turns[:half] * x)
    return (down[:, None] * across).astype(np.complex64, copy=False)[None]


def tap_offsets(cells: int) -> Floats:
    """How far each of a filter's taps lies from the target's centre, along one axis."""
    return np.fft.fftfreq(cells, 1 / cells).astype(np.float32)


@cache
def _frequencies(cells: int) -> Floats:
    return tap_offsets(cells) / np.float32(cells)


def _bell(cells: int, sigma: float) -> tuple[Spectra, Floats]:
    frequencies = _frequencies(cells)
    bell = np.exp(-2 * (np.pi * sigma * frequencies) ** 2)
    if cells % 2 == 0:
        bell[cells // 2] = 0  # this frequency cannot be shifted by part of a cell
    return frequencies * np.complex64(-2j * np.pi), bell * (cells / bell.sum())
