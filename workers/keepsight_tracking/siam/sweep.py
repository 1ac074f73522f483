"""Scanning the picture a tile at a time: for look-alikes while the target is held, and for the target once it is lost.

Tiles lie on grids that depend only on the picture and a rounded size, so targets of about one size share the backbone's
pass over a tile.
"""

import math
from functools import lru_cache

import numpy as np

from keepsight_tracking.arrays import Doubles, Pixels
from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.geometry.tiles import tile_counts, tile_region
from keepsight_tracking.siam import constants, network
from keepsight_tracking.siam.geometry import TARGET_PX, span
from keepsight_tracking.siam.proposals import Proposal, propose
from keepsight_tracking.siam.state import SiamState

_GOLDEN = (5**0.5 - 1) / 2


@lru_cache(maxsize=64)
def _grid(picture: Box, level: int) -> tuple[float, Doubles]:
    size = constants.TILE_SIZE_STEP**level
    side = min(size * constants.TILE_PX * constants.TILE_COARSENESS / TARGET_PX, 3 * max(picture[2:]))
    side = max(side, max(picture[2:]) / constants.MOST_TILES_ACROSS)
    overlap = 0.12 * side
    count = math.prod(tile_counts(picture, side, overlap))
    return side, np.array([tile_region(picture, side, overlap, turn).centre for turn in range(count)])


def level(size: float) -> int:
    return round(math.log(size, constants.TILE_SIZE_STEP))


def grid(picture: Box, size: float) -> tuple[float, Doubles]:
    """The side and the centres of the tiles in which to find a target whose span is `size`."""
    return _grid(picture, level(size))


def pick(weights: Doubles, turn: int) -> int:
    """Successive turns visit each place as often as its weight says, and at even intervals."""
    totals = weights.cumsum()
    return min(int(totals.searchsorted(turn * _GOLDEN % 1 * totals[-1])), len(weights) - 1)


def changed_tiles(changed: Pixels, picture: Box, side: float, centres: Doubles) -> Doubles:
    """1 for each tile in which a pixel of `changed`, a small map of the whole picture, is set."""
    rows, columns = changed.shape
    across = abs((np.arange(columns) + 0.5) * picture.width / columns - centres[:, :1]) < 0.45 * side + 1
    down = abs((np.arange(rows) + 0.5) * picture.height / rows - centres[:, 1:]) < 0.45 * side + 1
    return np.asarray(np.minimum((down.astype(np.float32) @ changed * across).sum(1), 1.0), np.float64)


def scan(state: SiamState, frame: Frame, tile: Box, least: float = constants.SCAN_LIKENESS) -> list[Proposal]:
    """What the template finds in a tile; nothing when the frame is a window that lacks it.

    Most tiles hold nothing whose likeness is `least`, and are not matched at all.
    """
    if not frame.covers(tile):
        return []
    seen = frame.view(("siam", tile), lambda: network.features(frame, tile, constants.TILE_PX))
    if (state.template.identity @ seen.corners).max() < least:
        return []
    return propose(seen, state.template, alike=state.alike)


def is_survey_due(state: SiamState, frame: Frame, number: int) -> bool:
    """Several follow the start."""
    schedule = constants.schedule(frame.targets)
    if state.surveys < len(schedule.first_surveys):
        return number >= schedule.first_surveys[state.surveys]
    return number % schedule.survey_every == 0


def survey(state: SiamState, frame: Frame, box: Box, number: int) -> list[Proposal]:
    """Now and then, the proposals of one more tile, so that look-alikes are known before the target is lost."""
    if not is_survey_due(state, frame, number):
        return []
    side, centres = grid(frame.picture, span(box.width, box.height) * 1.2)
    turn, state.surveys = state.surveys, state.surveys + 1
    nearest_first = np.hypot(*(centres - box.centre).T).argsort(kind="stable")
    x, y = centres[nearest_first[turn % min(len(centres), 9)]].tolist()
    return scan(state, frame, Box.around(x, y, side, side))
