"""The network's looks about the target, with its boxes corrected for what it cannot know."""

import math

from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.siam import constants, network
from keepsight_tracking.siam.geometry import span
from keepsight_tracking.siam.network import Features, Template
from keepsight_tracking.siam.orientation import Oriented
from keepsight_tracking.siam.proposals import Proposal, propose
from keepsight_tracking.siam.state import SiamState


def first_bias(frame: Frame, box: Box, template: Template) -> tuple[float, float]:
    """The logs of the width and height that the network misses of the marked box, where that is too much for chance."""
    itself = max(propose(_see(frame, box, constants.LOOK_PX), template), key=lambda proposal: proposal.box.iou(box)).box
    wider, taller = (
        missed * min(max(abs(missed) / constants.BIAS_SLACK - 1, 0.0), 1.0)
        for missed in (math.log(box.width / itself.width), math.log(box.height / itself.height))
    )
    return (wider, taller) if itself.iou(box) > 0.1 else (0.0, 0.0)


def look_wider(state: SiamState, frame: Frame, around: Box, oriented: Oriented) -> Proposal | None:
    """The best object beyond the filter's reach, if there is one, looked at again from close by."""
    middle = around.towards(state.motion.in_scene, 0.7, 0).grown(constants.WIDE_COARSENESS)
    reach = constants.FILTER_REACH * span(around.width, around.height)
    for far in _proposals(state, frame, _see(frame, middle, constants.WIDE_PX), oriented, None):
        if far.score > constants.SCAN_SCORE and far.box.distance(around) > reach:
            return _proposals(state, frame, _see(frame, far.box, constants.CLOSE_PX), oriented, None)[0]
    return None


def look_turning(state: SiamState, frame: Frame, around: Box, probe: Box) -> tuple[Oriented, list[Proposal]]:
    """A poor look tries another angle too. Most targets stay upright, so that one is easy to go back to."""
    number = state.looks + 1
    is_in_place = state.is_sure and probe.distance(around) < 0.3 * around.side
    is_rare = state.is_rigid and state.skipped > 0  # so it must show a look-alike well before the two touch
    seen = _see(frame, around, constants.SURE_PX if is_in_place and not is_rare else constants.LOOK_PX)
    below, fallen, gain = constants.TURN_SCORES
    proposals = _proposals(state, frame, seen, state.oriented, probe)
    score, turn = proposals[0].score, state.oriented.turn
    is_poor = score < min(below, state.usual.score - fallen)
    if state.unseen or not (is_poor or (turn and number % constants.UPRIGHT_EVERY == 2)):
        return state.oriented, proposals
    other = state.first_view.other_than(turn, number)
    tried = _proposals(state, frame, seen, other, probe)
    needed = max(score + gain, gain) if other.turn else score - gain / 3
    better = tried[0].score > needed and (not other.turn or tried[0].box.iou(probe) > 0.1)
    return (other, tried) if better else (state.oriented, proposals)


def _see(frame: Frame, around: Box, side_px: int) -> Features:
    return network.features(frame, network.region_about(around, side_px), side_px)


def _proposals(state: SiamState, frame: Frame, seen: Features, oriented: Oriented, probe: Box | None) -> list[Proposal]:
    wider, taller = (1.0, 1.0) if oriented.turn else map(math.exp, state.bias)
    known = state.motion.expected
    slack = constants.AT_EDGE * span(known.width, known.height)

    def corrected(box: Box) -> Box:
        x, y, width, height = Box.around(*box.centre, box.width * wider, box.height * taller)
        x, width = _past_edge(x, width, known.width, frame.size[0], slack)
        y, height = _past_edge(y, height, known.height, frame.size[1], slack)
        return Box(x, y, width, height)

    found = propose(seen, state.template if state.unseen else oriented.template, probe, state.alike)
    return [one if one.probed else one._replace(box=corrected(one.box)) for one in found]


def _past_edge(start: float, length: float, known: float, limit: int, slack: float) -> tuple[float, float]:
    """The network boxes only what is in the picture. A target that an edge cuts keeps its known length beyond it."""
    whole, before, after = max(length, constants.HIDDEN_DECAY * known), start < slack, start + length > limit - slack
    return (start, length) if before == after else (start + length - whole if before else start, whole)
