"""One frame of any method, with loss and re-detection around it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.longterm.presence import Presence
from keepsight_tracking.longterm.redetector import Redetector
from keepsight_tracking.mark import MIN_SIDE_PX
from keepsight_tracking.motion.trajectory import Trajectory
from keepsight_tracking.recipe import Estimate, Recipe, Tick

_MIN_VISIBLE = 0.3


@dataclass
class LongTermState:
    """The wrapper's state. While lost, `lead` is the last frame's best candidate."""

    memory: Any
    presence: Presence
    lead: Box


class Candidate(NamedTuple):
    """A place where the target may be, with the `belief`, in 0..1, that it is."""

    estimate: Estimate
    belief: float

    @property
    def box(self) -> Box:
        return self.estimate.box


class Decision(NamedTuple):
    """`estimate` is None when the target is lost. A `trusted` one was learned from."""

    estimate: Estimate | None
    confidence: float
    trusted: bool


def short_term_step(recipe: Recipe[Any], model: Any, frame: Frame, trajectory: Trajectory, tick: Tick) -> Decision:
    """The bare method, which always answers and always learns."""
    estimate = _locate(recipe, model, frame, trajectory.box, tick)[0]
    recipe.follow(model, frame, estimate, tick)
    recipe.learn(model, frame, estimate, tick)
    return Decision(estimate, _confidence(estimate, estimate.score), trusted=True)


def find_candidates(
    recipe: Recipe[Any],
    redetector: Redetector[Any],
    model: Any,
    long_term: LongTermState,
    frame: Frame,
    trajectory: Trajectory,
    tick: Tick,
    admits: Callable[[Box], bool] = lambda box: True,
) -> list[Candidate]:
    """The first half of a long-term step: where the target may be, best first. Nothing is followed or learned."""
    before, memory = long_term.presence, long_term.memory

    def judged(found: Estimate) -> Candidate:
        in_view = found.box.within(frame.picture).area >= _MIN_VISIBLE * found.box.area
        return Candidate(found, _unit(redetector.judge(memory, frame, found, trajectory)) if in_view else 0.0)

    def examine(place: Box) -> list[Candidate]:
        return [judged(found) for found in _locate(recipe, model, frame, place, tick) if admits(found.box)]

    if not before.lost and (near := redetector.propagate(model, frame, trajectory, tick)):
        return [judged(near)]
    expected = redetector.expect(memory, model, frame, trajectory, tick)
    first_place = long_term.lead if before.lost and before.streak else expected
    candidates = examine(first_place) if first_place else []
    best = max((candidate.belief for candidate in candidates), default=0.0)
    if not before.lost and (places := redetector.reconsider(model, frame, best)):
        candidates = [found for place in places for found in examine(place)]
    if before.lost and best < redetector.thresholds.certain:
        candidates += [
            found for place in redetector.propose(memory, model, frame, trajectory) for found in examine(place)
        ]
    return sorted(candidates, key=lambda candidate: -candidate.belief)


def decide(
    recipe: Recipe[Any],
    redetector: Redetector[Any],
    model: Any,
    long_term: LongTermState,
    frame: Frame,
    tick: Tick,
    choice: Candidate | None,
    crowded: bool,
) -> Decision:
    """The second half: follow the chosen candidate if it is believed, and learn it unless it is `crowded` by others."""
    before, levels = long_term.presence, redetector.thresholds
    if choice is None:
        long_term.presence = Presence(lost=True)
        return Decision(None, 0.0, trusted=False)
    estimate, belief = choice
    long_term.presence = before.after(belief, estimate.box.distance(long_term.lead) < estimate.box.side, levels)
    long_term.lead = estimate.box
    if long_term.presence.lost:
        return Decision(None, min(_confidence(estimate, belief), levels.keep), trusted=False)
    recipe.follow(model, frame, estimate, tick)
    trusted = belief >= levels.learn and not before.lost and not crowded
    if trusted:
        recipe.learn(model, frame, estimate, tick)
        redetector.learn(long_term.memory, frame, estimate, tick)
    return Decision(estimate, _confidence(estimate, belief), trusted)


def _locate(recipe: Recipe[Any], model: Any, frame: Frame, around: Box, tick: Tick) -> list[Estimate]:
    around = _plausible(around, frame)
    best = recipe.locate(model, frame, around, tick)
    if not math.isfinite(sum(best.box)):
        return [replace(best, box=around, score=0.0)]
    return [replace(found, box=_plausible(found.box, frame)) for found in (best, *best.alternatives)]


def _plausible(box: Box, frame: Frame) -> Box:
    """The nearest box of a workable size whose centre is in the picture."""
    (x, y), (width, height) = box.centre, frame.size
    return Box.around(
        min(max(x, 0), width),
        min(max(y, 0), height),
        min(max(box.width, MIN_SIDE_PX), 1.5 * width),
        min(max(box.height, MIN_SIDE_PX), 1.5 * height),
    )


def _confidence(estimate: Estimate, belief: float) -> float:
    return _unit(belief if estimate.confidence is None else min(estimate.confidence, belief))


def _unit(value: float) -> float:
    return min(float(value), 1.0) if value > 0 else 0.0
