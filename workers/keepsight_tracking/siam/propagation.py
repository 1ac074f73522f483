"""Between the network's looks: a target that still looks as it did at the last one is followed by alignment alone."""

from keepsight_tracking.frame import Frame
from keepsight_tracking.recipe import Estimate, Tick
from keepsight_tracking.siam import constants
from keepsight_tracking.siam.evidence.anchor import Anchor
from keepsight_tracking.siam.state import Keyframe, SiamState
from keepsight_tracking.siam.sweep import is_survey_due


def keep_keyframe(state: SiamState, frame: Frame, estimate: Estimate, number: int) -> None:
    """Unless the target is in doubt, has lately changed too quickly, or would let a keyframe slide along it."""
    failures = state.keyframe.failures
    useful = failures < constants.KEYFRAME_FAILURES or number % constants.schedule(frame.targets).look_every == 0
    fixed = min(state.anchor.grip) > constants.KEYFRAME_GRIP and not state.entering
    if useful and fixed and state.is_sure:
        view = Anchor.of(frame, estimate.box)
        state.keyframe = Keyframe(view, estimate.box, estimate.confidence or 0.0, number, failures)


def propagate(state: SiamState, frame: Frame, tick: Tick) -> Estimate | None:
    """None where the network must look."""
    keyframe, schedule = state.keyframe, constants.schedule(frame.targets)
    if keyframe.followed != tick.number - 1 or tick.number % schedule.look_every == 0:
        return None
    expected = state.motion.ahead(tick.elapsed)
    if is_survey_due(state, frame, tick.number) or state.is_approached(expected):
        return None
    aligned, match = keyframe.view.align(frame, expected)
    if match < schedule.least_matches[0]:
        keyframe.failures += 1
        return None
    # A rigid target that matches less well has something beside it, and one on an edge may be leaving.
    is_strict = state.is_rigid or aligned.cover(frame.picture) < constants.IN_VIEW
    keyframe.failures, least_match = 0, schedule.least_matches[: None if is_strict else state.skipped + 1][-1]
    if match < least_match or aligned.distance(keyframe.box) > schedule.travel * aligned.side:
        return None
    keyframe.followed, box = tick.number, expected.towards(aligned, 1, constants.KEYFRAME_RESIZE)
    state.lookalikes.advance()
    state.motion.predict(tick.elapsed)
    state.motion.correct(box, contested=False)
    state.skipped += 1
    return Estimate(box, state.belief, confidence=keyframe.confidence)
