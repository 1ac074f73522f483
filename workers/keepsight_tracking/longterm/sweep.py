"""The search of a whole picture, a few tiles at a time."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from keepsight_tracking.arrays import Floats
from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.longterm.verifier import QUICK, Looks
from keepsight_tracking.longterm.views import BOX_CELLS, COLOURS, VIEW_CELLS, Survey, likeness
from keepsight_tracking.search.cell_grid import vertex

TILE_CELLS = 44
_OVERHANG_CELLS = 2  # so that a target on the picture's edge is found
_STRIDE_CELLS = TILE_CELLS - VIEW_CELLS
_HITS_A_TILE = 3


class Hit(NamedTuple):
    score: float
    box: Box


class Tile(NamedTuple):
    """A grid of cells over `region`, sized for the target being sought."""

    region: Box
    columns: int
    rows: int

    @classmethod
    def about(cls, box: Box, cells: int) -> "Tile":
        return cls(box.grown(cells / BOX_CELLS), cells, cells)

    def hits(self, frame: Frame, looks: Looks) -> list[Hit]:
        """The best few places, apart from one another, by structure and colour."""
        survey = Survey.of(frame, *self)
        scores = likeness(survey.structure, looks.views[: QUICK + 1])
        core, (rows, columns) = 2 * VIEW_CELLS - 4, scores.shape
        colours = cv2.blur(COLOURS.odds(looks.palette, survey.bins), (core, core))[VIEW_CELLS::2, VIEW_CELLS::2]
        scores *= np.sqrt(np.minimum(colours[:rows, :columns], looks.usual.colour) + np.float32(0.05))
        step_x, step_y = self.region.width / self.columns, self.region.height / self.rows
        found = []
        for _ in range(_HITS_A_TILE):
            row, column = divmod(int(scores.argmax()), columns)
            x = self.region.x + (_between(scores[row], column) + VIEW_CELLS / 2) * step_x
            y = self.region.y + (_between(scores[:, column], row) + VIEW_CELLS / 2) * step_y
            found.append(Hit(float(scores[row, column]), Box.around(x, y, BOX_CELLS * step_x, BOX_CELLS * step_y)))
            scores[max(row - 3, 0) : row + 4, max(column - 3, 0) : column + 4] = 0
        return [hit for hit in found if hit.score > 0]


def tiles(picture: Box, sought: Box, turn: int, count: int) -> list[Tile]:
    """Up to `count` of the tiles that cover the picture for a target of `sought`'s size.

    Successive turns go through them all, beginning with the one that holds `sought`.
    """
    step_x, step_y = sought.width / BOX_CELLS, sought.height / BOX_CELLS
    (across, columns), (down, rows) = _split(picture.width / step_x), _split(picture.height / step_y)
    x, y = sought.centre
    home = int(y / picture.height * down) * across + int(x / picture.width * across)
    found = []
    for number in range(turn * count, turn * count + min(count, across * down)):
        row, column = divmod((home + number) % (across * down), across)
        left = (column * (columns - VIEW_CELLS) - _OVERHANG_CELLS) * step_x
        top = (row * (rows - VIEW_CELLS) - _OVERHANG_CELLS) * step_y
        found.append(Tile(Box(left, top, columns * step_x, rows * step_y), columns, rows))
    return found


def _between(line: Floats, best: int) -> float:
    """The place of a line's peak, to a part of a cell."""
    return best + vertex(*line[best - 1 : best + 2].tolist()) if 0 < best < len(line) - 1 else best


def _split(cells: float) -> tuple[int, int]:
    """How many overlapping tiles span a side of so many cells, and the cells in each."""
    places = max(cells + 2 * _OVERHANG_CELLS - VIEW_CELLS, 1)
    count = math.ceil(places / _STRIDE_CELLS)
    return count, math.ceil(places / count) + VIEW_CELLS
