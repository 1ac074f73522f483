"""One frame of any method, with loss and re-detection around it."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from keepsight_tracking.box import Box
from keepsight_tracking.course import Course
from keepsight_tracking.frame import Frame
from keepsight_tracking.longterm.lookout import Lookout
from keepsight_tracking.longterm.presence import Presence
from keepsight_tracking.mark import MIN_SIDE_PX
from keepsight_tracking.recipe import Estimate, Recipe, Tick

_MIN_VISIBLE = 0.3


@dataclass
class Watch:
    """The wrapper's state. While lost, `lead` is the last frame's best candidate."""

    memory: Any
    presence: Presence
    lead: Box


class Outcome(NamedTuple):
    """`estimate` is None when the target is lost. A `trusted` one was learned from."""

    estimate: Estimate | None
    confidence: float
    trusted: bool


def short_term_step(recipe: Recipe[Any], model: Any, frame: Frame, course: Course, tick: Tick) -> Outcome:
    """The bare method, which always answers and always learns."""
    estimate = _locate(recipe, model, frame, course.box, tick)
    recipe.follow(model, frame, estimate, tick)
    recipe.learn(model, frame, estimate, tick)
    return Outcome(estimate, _unit(estimate.score), trusted=True)


def long_term_step(
    recipe: Recipe[Any], lookout: Lookout[Any], model: Any, watch: Watch, frame: Frame, course: Course, tick: Tick
) -> Outcome:
    """The method under a lookout, which keeps it from following or learning what is not the target."""
    before, levels = watch.presence, lookout.thresholds

    def examine(place: Box) -> tuple[float, Estimate]:
        found = _locate(recipe, model, frame, place, tick)
        in_view = found.box.within(frame.picture).area >= _MIN_VISIBLE * found.box.area
        return (_unit(lookout.judge(watch.memory, frame, found, course)) if in_view else 0.0), found

    expected = lookout.expect(watch.memory, frame, course, tick)
    belief, estimate = examine(watch.lead if before.lost and before.streak else expected)
    if before.lost and belief < levels.certain:
        others = map(examine, lookout.propose(watch.memory, model, frame, course))
        belief, estimate = max([(belief, estimate), *others], key=lambda examined: examined[0])

    watch.presence = before.after(belief, estimate.box.distance(watch.lead) < estimate.box.side, levels)
    watch.lead = estimate.box
    if watch.presence.lost:
        return Outcome(None, min(belief, levels.keep), trusted=False)
    recipe.follow(model, frame, estimate, tick)
    trusted = belief >= levels.learn and not before.lost
    if trusted:
        recipe.learn(model, frame, estimate, tick)
        lookout.learn(watch.memory, frame, estimate, tick)
    return Outcome(estimate, belief, trusted)


def _locate(recipe: Recipe[Any], model: Any, frame: Frame, around: Box, tick: Tick) -> Estimate:
    around = _plausible(around, frame)
    estimate = recipe.locate(model, frame, around, tick)
    if not math.isfinite(sum(estimate.box)):
        return replace(estimate, box=around, score=0.0)
    return replace(estimate, box=_plausible(estimate.box, frame))


def _plausible(box: Box, frame: Frame) -> Box:
    """The nearest box of a workable size whose centre is in the picture."""
    (x, y), (width, height) = box.centre, frame.size
    return Box.around(
        min(max(x, 0), width),
        min(max(y, 0), height),
        min(max(box.width, MIN_SIDE_PX), 1.5 * width),
        min(max(box.height, MIN_SIDE_PX), 1.5 * height),
    )


def _unit(value: float) -> float:
    return min(float(value), 1.0) if value > 0 else 0.0
