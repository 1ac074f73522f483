"""A box's surroundings as colour bins, on a square grid on which the box is square too."""

from typing import NamedTuple, cast

import numpy as np

from keepsight_tracking.arrays import Floats, Ints
from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.representation.colour import bin_indices


class ColourView(NamedTuple):
    region: Box
    bins: Ints

    @classmethod
    def of(cls, frame: Frame, region: Box, cells: int, bits: int) -> "ColourView":
        return cls(region, bin_indices(frame.crop(region, cells, cells), bits))

    def axes(self, box: Box) -> tuple[Floats, Floats]:
        """The x of each column and the y of each row, where `box` runs from -1 to 1."""
        region, (x, y) = self.region, box.centre
        steps = np.arange(0.5, len(self.bins), dtype=np.float32) * (2 / len(self.bins))
        across = steps * (region.width / box.width) + 2 * (region.x - x) / box.width
        down = steps * (region.height / box.height) + 2 * (region.y - y) / box.height
        return cast(Floats, across), cast(Floats, down)

    def inside(self, box: Box) -> Floats:
        """One on the cells of `box`, and zero elsewhere."""
        x, y = self.axes(box)
        return np.outer(np.abs(y) < 1, np.abs(x) < 1).astype(np.float32)
