"""Pyramidal Lucas-Kanade flow at chosen points, with two checks of each point."""

import math
from typing import Any

import cv2
import numpy as np

from keepsight_tracking.arrays import Floats, Pixels
from keepsight_tracking.kernel import kernel
from keepsight_tracking.motion.matches import Matches, Points, from_pixels, median, to_pixels
from keepsight_tracking.representation.viewport import Viewport

VIEWPORT = Viewport(size_px=112, side_px=40)
UNTRACKED_PX = 1e3
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
_PATCH_PX = 8
_HALVINGS = 3
_ASTRAY_PX = 2.0


def round_trip(before: Pixels, after: Pixels, points: Points) -> tuple[Matches, Floats]:
    """Where the points go, and how far from its start each one ends when it is tracked back again.

    The coarsest levels see mostly background, so when that leads most points astray, a low pyramid is tried too.
    """
    if not len(points):
        return Matches(points, points), np.zeros(0, np.float32)
    trip = _round_trip(before, after, points, _HALVINGS)
    if median(trip[1]) < _ASTRAY_PX:
        return trip
    return min(trip, _round_trip(before, after, points, 1), key=lambda tried: median(tried[1]))


def likeness(before: Pixels, after: Pixels, matches: Matches) -> Floats:
    """The normalised correlation of the patches at the two ends of each match."""
    return _correlations(before, after, to_pixels(matches.before, before), to_pixels(matches.after, after))


def _round_trip(before: Pixels, after: Pixels, points: Points, halvings: int) -> tuple[Matches, Floats]:
    there, found = _flow(before, after, to_pixels(points, before), halvings)
    back, found_back = _flow(after, before, there, halvings)
    error_px = np.abs(from_pixels(back, before) - points)
    error_px[(found & found_back).ravel() == 0] = UNTRACKED_PX
    return Matches(points, from_pixels(there, after)), error_px


def _flow(before: Pixels, after: Pixels, pixels: Floats, halvings: int) -> tuple[Any, Any]:
    window, ends = (_PATCH_PX, _PATCH_PX), np.empty_like(pixels)
    return cv2.calcOpticalFlowPyrLK(
        before, after, pixels, ends, winSize=window, maxLevel=halvings, criteria=_STOP, minEigThreshold=1e-6
    )[:2]


@kernel
def _correlations(before: Pixels, after: Pixels, starts: Floats, ends: Floats) -> Floats:
    correlations = np.empty(len(starts), np.float32)
    last, count = len(before) - _PATCH_PX, _PATCH_PX * _PATCH_PX
    for n in range(len(starts)):
        left, top = math.floor(starts[n, 0] + 1 - _PATCH_PX / 2), math.floor(starts[n, 1] + 1 - _PATCH_PX / 2)
        to_left = min(max(left + round(ends[n, 0] - starts[n, 0]), 0), last)
        to_top = min(max(top + round(ends[n, 1] - starts[n, 1]), 0), last)
        left, top = min(max(left, 0), last), min(max(top, 0), last)
        sum_a = sum_b = sum_aa = sum_bb = sum_ab = np.int64(0)
        for y in range(_PATCH_PX):
            for x in range(_PATCH_PX):
                a, b = np.int64(before[top + y, left + x]), np.int64(after[to_top + y, to_left + x])
                sum_a, sum_b = sum_a + a, sum_b + b
                sum_aa, sum_bb, sum_ab = sum_aa + a * a, sum_bb + b * b, sum_ab + a * b
        spread = (count * sum_aa - sum_a * sum_a) * (count * sum_bb - sum_b * sum_b)
        correlations[n] = (count * sum_ab - sum_a * sum_b) / np.sqrt(spread + 1.0)
    return correlations
