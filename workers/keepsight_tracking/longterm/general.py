"""The lookout that serves any tracker: normalised correlation with remembered views."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from keepsight_tracking.arrays import Pixels
from keepsight_tracking.box import Box
from keepsight_tracking.course import Course
from keepsight_tracking.frame import Frame
from keepsight_tracking.longterm.presence import Thresholds
from keepsight_tracking.recipe import Estimate, Tick

_SIDE = 16


@dataclass
class Views:
    first: Pixels
    recent: Pixels


@dataclass(frozen=True)
class GeneralLookout:
    thresholds: Thresholds = field(default_factory=Thresholds)

    def start(self, frame: Frame, box: Box, model: Any) -> Views:
        view = frame.grey_crop(box, _SIDE, _SIDE)
        return Views(view, view.copy())

    def expect(self, memory: Views, frame: Frame, course: Course, tick: Tick) -> Box:
        return course.box

    def judge(self, memory: Views, frame: Frame, estimate: Estimate, course: Course) -> float:
        around = frame.grey_crop(estimate.box.grown(1.25), _SIDE + 4, _SIDE + 4)
        views = memory.first, memory.recent
        return max(float(cv2.matchTemplate(around, view, cv2.TM_CCOEFF_NORMED).max()) for view in views) ** 2

    def propose(self, memory: Views, model: Any, frame: Frame, course: Course) -> list[Box]:
        step_x, step_y = course.box.width / _SIDE, course.box.height / _SIDE
        width, height = (min(max(round(n), _SIDE), 320) for n in (frame.size[0] / step_x, frame.size[1] / step_y))
        match = cv2.matchTemplate(frame.grey_crop(frame.picture, width, height), memory.first, cv2.TM_CCOEFF_NORMED)
        row, column = np.unravel_index(match.argmax(), match.shape)
        x, y = (int(column) + _SIDE / 2) * frame.size[0] / width, (int(row) + _SIDE / 2) * frame.size[1] / height
        return [Box.around(x, y, course.box.width, course.box.height)]

    def learn(self, memory: Views, frame: Frame, estimate: Estimate, tick: Tick) -> None:
        memory.recent = frame.grey_crop(estimate.box, _SIDE, _SIDE)
