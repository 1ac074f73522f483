"""From a grid of the network's cells to objects."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from keepsight_tracking import Box
from keepsight_tracking.siam.constants import MOST_PROPOSALS
from keepsight_tracking.siam.geometry import STRIDE_PX, TARGET_PX
from keepsight_tracking.siam.network import Features
from keepsight_tracking.siam.proposals import propose

CELLS, ZOOM = 10, 2
REGION = Box(100, 50, *[CELLS * STRIDE_PX * ZOOM] * 2)
OWN, OTHER = np.eye(2, dtype=np.float32)


class Grid:
    """Cells that see nothing until told otherwise. Places are in the picture."""

    def __init__(self):
        self.cells = np.zeros((6, CELLS, CELLS), np.float32)
        self.cells[0], self.cells[4:] = -10, -1
        self.corners = np.tile(OTHER[:, None, None], (1, CELLS - 1, CELLS - 1))

    def show(self, row, column, box, score):
        x, y = (np.subtract(box.centre, REGION[:2]) / ZOOM / STRIDE_PX - 0.5 - (column, row)).tolist()
        self.cells[:, row, column] = score, 1, x, y, *(math.log(side / ZOOM / TARGET_PX) for side in box[2:])

    def propose(self, **options):
        seen = Features(REGION, None, np.tile(OWN[:, None, None], (1, CELLS, CELLS)), self.corners.reshape(2, -1))
        return propose(seen, SimpleNamespace(match=lambda _: self.cells, identity=OWN), **options)


def test_cells_that_show_one_object_are_averaged_and_objects_come_best_first():
    grid, one, other = Grid(), Box(150, 100, 80, 60), Box(300, 250, 40, 90)
    grid.show(2, 2, one.moved(-4, 0), 2.0)
    grid.show(2, 3, one.moved(4, 0), 2.0)
    grid.show(7, 6, other, 5.0)
    best, second = grid.propose()
    assert (best.box, best.score) == (pytest.approx(other), 5.0)
    assert (second.box, second.score) == (pytest.approx(one, abs=1), 2.0)
    assert best.identity == pytest.approx(OWN)


@pytest.mark.parametrize("corner", [(1, 1), (319, 160), (200, 319)])
def test_a_probe_anywhere_in_the_crop_is_answered_with_its_own_box(corner):
    grid, probe = Grid(), Box.around(REGION.x + corner[0], REGION.y + corner[1], 30, 20)
    grid.show(5, 3, Box(190, 200, 40, 40), 4.0)
    peak, probed = grid.propose(probe=probe)
    assert (probed.box, probed.score, probed.probed, peak.probed) == (pytest.approx(probe), -10, True, False)
    assert len(grid.propose(probe=peak.box.moved(3, 3))) == len(grid.propose(probe=probe.moved(-400, 0))) == 1


def test_a_twin_without_a_score_is_proposed_by_its_identity():
    grid = Grid()
    grid.show(1, 1, Box(130, 80, 60, 60), 4.0)
    grid.corners[:, 1, 1], grid.corners[:, 6, 4] = OWN, 0.9 * OWN
    _, twin = grid.propose(alike=0.8)
    assert twin.probed and twin.box.centre == pytest.approx((REGION.x + 5 * 32, REGION.y + 7 * 32), abs=0.01)
    assert len(grid.propose(alike=0.95)) == 1


@pytest.mark.parametrize("seed", range(20))
def test_any_grid_gives_a_few_sound_proposals(seed):
    grid, rng = Grid(), np.random.default_rng(seed)
    grid.cells[:] = rng.normal(rng.uniform(-50, 10), 10 ** rng.uniform(-1, 2), grid.cells.shape)
    found = grid.propose(probe=REGION.grown(0.1))
    assert 1 <= len(found) <= MOST_PROPOSALS + 1
    for one in found:
        assert math.isfinite(sum(one.box)) and one.box.area > 0 and 0 <= one.quality <= 1
        assert np.linalg.norm(one.identity) == pytest.approx(1, abs=1e-3)
