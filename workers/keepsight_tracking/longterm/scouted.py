"""A lookout for a method that knows when its target is absent, and whose every look is costly."""

from dataclasses import dataclass, field
from typing import Any

from keepsight_tracking.box import Box
from keepsight_tracking.course import Course
from keepsight_tracking.frame import Frame
from keepsight_tracking.longterm.general import GeneralLookout, Memory
from keepsight_tracking.longterm.presence import Thresholds
from keepsight_tracking.recipe import Estimate, Tick

_SCOUTS_SAY = 0.3
_WIDE_EVERY = 3
_WIDER = (2.0, 4.0)


@dataclass(frozen=True)
class ScoutedLookout:
    """Believes the method's own score. While the target is lost, the cheap `scout` picks one more place a frame."""

    thresholds: Thresholds
    scout: GeneralLookout = field(default_factory=lambda: GeneralLookout(tiles=8))

    def start(self, frame: Frame, box: Box, model: Any) -> Memory:
        return self.scout.start(frame, box, model)

    def expect(self, memory: Memory, frame: Frame, course: Course, tick: Tick) -> Box:
        return course.box

    def judge(self, memory: Memory, frame: Frame, estimate: Estimate, course: Course) -> float:
        if not (course.unseen and estimate.score):
            return estimate.score
        agreement = min(self.scout.judge(memory, frame, estimate, course) / self.scout.thresholds.regain, 1.0)
        return estimate.score * (1 - _SCOUTS_SAY * (1 - agreement))

    def propose(self, memory: Memory, model: Any, frame: Frame, course: Course) -> list[Box]:
        """The scout knows only the target's old looks, so now and then the method takes a wider view itself."""
        turn, phase = divmod(course.unseen - 1, _WIDE_EVERY)
        scouted = self.scout.propose(memory, model, frame, course)[:1]
        return scouted if phase else [course.box.grown(_WIDER[turn % len(_WIDER)])]

    def learn(self, memory: Memory, frame: Frame, estimate: Estimate, tick: Tick) -> None:
        self.scout.learn(memory, frame, estimate, tick)
