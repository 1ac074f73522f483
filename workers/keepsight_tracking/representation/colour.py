"""Colour histograms, and the odds that a pixel of some colour belongs to the target."""

import numpy as np

from keepsight_tracking.arrays import Floats, Ints, Pixels
from keepsight_tracking.kernel import kernel


@kernel
def bin_indices(bgr: Pixels, bits: int) -> Ints:
    """Each pixel's bin, of `8 ** bits`: shape (height, width). `bgr` is C-contiguous."""
    flat, shift = bgr.reshape(-1), 8 - bits
    bins = np.empty(len(flat) // 3, np.int32)
    for at in range(len(bins)):
        blue, green, red = flat[3 * at] >> shift, flat[3 * at + 1] >> shift, flat[3 * at + 2] >> shift
        bins[at] = (blue << bits | green) << bits | red
    return bins.reshape(bgr.shape[0], bgr.shape[1])


@kernel
def histogram(bins: Ints, weights: Floats, bits: int) -> Floats:
    """The share of the total weight in each bin; all zeros when there is no weight. `weights` is shaped as `bins`."""
    shares = np.zeros(8**bits, np.float32)
    total = np.float32(1e-12)
    for y in range(bins.shape[0]):
        for x in range(bins.shape[1]):
            shares[np.uint32(bins[y, x])] += weights[y, x]
            total += weights[y, x]
    for at in range(len(shares)):
        shares[at] /= total
    return shares


@kernel
def likelihood(bins: Ints, foreground: Floats, background: Floats) -> Floats:
    """For each pixel, foreground / (foreground + background) of its bin; 0 for a colour never seen."""
    odds = np.empty(bins.shape, np.float32)
    for y in range(bins.shape[0]):
        for x in range(bins.shape[1]):
            at = np.uint32(bins[y, x])
            odds[y, x] = foreground[at] / (foreground[at] + background[at] + np.float32(1e-5))
    return odds
