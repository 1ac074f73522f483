"""A small correlation filter that learns this very target. It verifies the network's proposals, and steadies them."""

import math
from typing import NamedTuple

from keepsight_tracking.arrays import Floats
from keepsight_tracking.box import Box
from keepsight_tracking.geometry.cell_grid import Grid, vertex
from keepsight_tracking.models.filters.strcf import StrcfFilter
from keepsight_tracking.recipe import Estimate
from keepsight_tracking.representation.cells import HogCells
from keepsight_tracking.representation.hues import hues
from keepsight_tracking.search.dense import DenseSearch

FILTER = DenseSearch(
    grid=Grid(cells=28, padding=3.15),
    features=HogCells(channels=8),
    filter=StrcfFilter(inertia=1.5),
    sigma=0.1,
)

_NEAR_CELLS = 2
_LEAST_TAPER = 0.35


class Reading(NamedTuple):
    """The filter's best place near a proposal, and its response there as if that had been the middle of its window.

    `hues` are the proposal's, and `surroundings` those of the filter's whole patch.
    """

    centre: tuple[float, float]
    height: float
    hues: Floats
    surroundings: Floats


def read_near(filtered: Estimate, box: Box) -> Reading:
    """`filtered` is an estimate of `FILTER`'s."""
    grid, region = FILTER.grid, filtered.detail.sample.region
    seen = [hues(filtered.detail.sample.patch, region, part) for part in (box, region)]
    x, y = grid.to_cells(region, *box.centre)
    if not (0 <= x <= grid.cells - 1 and 0 <= y <= grid.cells - 1):
        return Reading(box.centre, 0.0, *seen)
    x, y, height = _peak_near(filtered.detail.response, round(x), round(y))
    peak = filtered.detail.peak
    if abs(peak.x - x) + abs(peak.y - y) < 1:  # the highest peak has been placed more finely
        x, y, height = peak
    across, down = (math.cos(math.pi * (place - grid.cells // 2) / (grid.cells + 1)) ** 2 for place in (x, y))
    return Reading(grid.to_picture(region, x, y), max(height, 0.0) / max(across * down, _LEAST_TAPER), *seen)


def _peak_near(response: Floats, column: int, row: int) -> tuple[float, float, float]:
    cells, at, top, left = len(response), response.item, max(row - _NEAR_CELLS, 0), max(column - _NEAR_CELLS, 0)
    near = response[top : row + _NEAR_CELLS + 1, left : column + _NEAR_CELLS + 1]
    down, across = divmod(int(near.argmax()), near.shape[1])
    x, y = (left + across, top + down) if near.item(down, across) > at(row, column) else (column, row)
    return (
        x + vertex(at(y, x - 1), at(y, x), at(y, (x + 1) % cells)),
        y + vertex(at(y - 1, x), at(y, x), at((y + 1) % cells, x)),
        at(y, x),
    )
