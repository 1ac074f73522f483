"""What the long-term wrapper needs beside a tracker: a second opinion, and places to look."""

from typing import Any, Protocol, TypeVar

from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.longterm.presence import Thresholds
from keepsight_tracking.motion.trajectory import Trajectory
from keepsight_tracking.recipe import Estimate, Tick

V = TypeVar("V")


class Redetector(Protocol[V]):
    """A frozen value of parameters, whose `memory` obeys the rules for a recipe's state.

    `trajectory.unseen` is above 0 when the target is lost. A subclass needs only `thresholds`, `start` and `propose`.
    """

    @property
    def thresholds(self) -> Thresholds: ...

    def start(self, frame: Frame, box: Box, model: Any) -> V:
        """Remember the target. `model` is the recipe's state."""

    def propagate(self, model: Any, frame: Frame, trajectory: Trajectory, tick: Tick) -> Estimate | None:
        """A held target's estimate, if it can be had without a search. Otherwise the steps below are taken."""
        return None

    def expect(self, memory: V, model: Any, frame: Frame, trajectory: Trajectory, tick: Tick) -> Box | None:
        """Where to look first, or for a lost target perhaps nowhere. Called once a frame, before the other steps."""
        return trajectory.box

    def reconsider(self, model: Any, frame: Frame, belief: float) -> list[Box]:
        """The places to look at instead, if any, after a held target's look has given no more than this `belief`."""
        return []

    def saw_scene(self, model: Any) -> bool:
        """Whether this frame is one on which to take a thumbnail of the whole picture, which is dear to decode."""
        return True

    def judge(self, memory: V, frame: Frame, estimate: Estimate, trajectory: Trajectory) -> float:
        """The belief, in 0..1, that the estimate is on the target. Changes nothing."""
        return estimate.score

    def propose(self, memory: V, model: Any, frame: Frame, trajectory: Trajectory) -> list[Box]:
        """A few places where a lost target may be, from a search budgeted by count and never by the clock."""

    def learn(self, memory: V, frame: Frame, estimate: Estimate, tick: Tick) -> None:
        """Remember a trusted sighting."""
        return
