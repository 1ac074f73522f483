"""A lookout for a method that knows when its target is absent, and whose every look is costly."""

import math
from dataclasses import dataclass
from typing import Any

from keepsight_tracking.box import Box
from keepsight_tracking.course import Course
from keepsight_tracking.frame import Frame
from keepsight_tracking.longterm.presence import Thresholds
from keepsight_tracking.recipe import Estimate, Tick

_WIDER = 2.0
_MOST_TILES_A_SIDE = 4


@dataclass(frozen=True)
class TrustingLookout:
    """Believes the method's own score. `context` is the width that one look covers, in box sides."""

    thresholds: Thresholds
    context: float

    def start(self, frame: Frame, box: Box, model: Any) -> None:
        """The method remembers the target."""

    def expect(self, memory: None, frame: Frame, course: Course, tick: Tick) -> Box:
        return course.box

    def judge(self, memory: None, frame: Frame, estimate: Estimate, course: Course) -> float:
        return estimate.score

    def propose(self, memory: None, model: Any, frame: Frame, course: Course) -> list[Box]:
        """One wider look a frame: by turns about the last sighting, and at the next tile of the picture."""
        (width, height), turn = frame.size, course.unseen // 2
        side = max(_WIDER * course.box.side, max(width, height) / _MOST_TILES_A_SIDE / self.context * 1.25)
        if course.unseen % 2:
            return [Box.around(*course.box.centre, side, side)]
        stride = 0.8 * side * self.context
        columns, rows = math.ceil(width / stride), math.ceil(height / stride)
        row, column = divmod(turn % (columns * rows), columns)
        return [Box.around((column + 0.5) * width / columns, (row + 0.5) * height / rows, side, side)]

    def learn(self, memory: None, frame: Frame, estimate: Estimate, tick: Tick) -> None:
        """The method learns for itself."""
