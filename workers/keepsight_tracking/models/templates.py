"""What the network knows of one target, and the first view from which it can be studied again at another angle."""

from dataclasses import dataclass

import cv2
import numpy as np

from keepsight_tracking.arrays import Floats, Pixels
from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.models import siamese
from keepsight_tracking.models.network_geometry import TEMPLATE_SIDES
from keepsight_tracking.models.siamese import Memory

_VIEW_PX = 128
_VIEW_SIDES = 1.6 * TEMPLATE_SIDES  # room for a template's corners at any angle
_ROUNDNESS = 1.6  # of an outline as it turns: 1 is a rectangle's, and 2 an ellipse's


@dataclass
class Templates:
    """`first` has only the first view, turned by `eighths` of a circle; `both` has a recent one too, which may have
    drifted. Each view has its identity vector.
    """

    first: Memory
    both: Memory
    first_identity: Floats
    recent_identity: Floats
    eighths: int

    @classmethod
    def of(cls, frame: Frame, box: Box, eighths: int = 0) -> "Templates":
        memory, identity = siamese.study(frame, box)
        return cls(memory, memory.copy(), identity, identity, eighths)

    def memory(self, turn: int) -> Memory:
        """Every third turn has the first view alone, so that an error in the recent one cannot feed itself."""
        return self.first if turn % 3 == 1 else self.both

    def refresh(self, frame: Frame, box: Box) -> None:
        self.recent_identity = siamese.refresh(self.both, frame, box)


@dataclass
class FirstView:
    """The target is at `box` in the middle of `pixels`."""

    pixels: Pixels
    box: Box

    @classmethod
    def of(cls, frame: Frame, box: Box) -> "FirstView":
        region = box.square(_VIEW_SIDES)
        place = box.moved(-region.x, -region.y).scaled(_VIEW_PX / region.width)
        return cls(frame.crop(region, _VIEW_PX, _VIEW_PX), place)

    def turned(self, eighths: int) -> Templates:
        """As if the target had been marked after turning anticlockwise by so many eighths of a circle."""
        turn = cv2.getRotationMatrix2D(((_VIEW_PX - 1) / 2,) * 2, 45 * eighths, 1)
        pixels = cv2.warpAffine(self.pixels, turn, (_VIEW_PX, _VIEW_PX), borderMode=cv2.BORDER_REPLICATE)
        width, height = np.linalg.norm(turn[:, :2] * self.box[2:], _ROUNDNESS, axis=1)
        return Templates.of(Frame(np.asarray(pixels, np.uint8)), Box.around(*self.box.centre, width, height), eighths)
