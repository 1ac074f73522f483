"""From the network's proposals to estimates, each with a belief and a final box. Nothing here changes the state."""

import math
from typing import NamedTuple

import numpy as np

from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.recipe import Estimate
from keepsight_tracking.siam import constants
from keepsight_tracking.siam.chooser import Chooser, belief, fuse, offset_box, offsets
from keepsight_tracking.siam.cues import Cues, Evidence, measure
from keepsight_tracking.siam.evidence.lookalikes import is_held, own_nearness
from keepsight_tracking.siam.evidence.online_filter import read_near
from keepsight_tracking.siam.geometry import span
from keepsight_tracking.siam.orientation import Oriented
from keepsight_tracking.siam.proposals import Proposal
from keepsight_tracking.siam.state import SiamState


class Finding(NamedTuple):
    """An estimate's `detail`. `options` are the offsets from `around` that `fuse` blended."""

    evidence: Evidence
    others: list[Proposal]
    cues: Cues
    around: Box
    options: tuple[float, ...]
    oriented: Oriented


def examine(state: SiamState, frame: Frame, around: Box, proposal: Proposal, filtered: Estimate) -> Evidence:
    """Ask the filter, whose answer is `filtered`, and the first view about a proposal."""
    reading = read_near(filtered, proposal.box)
    rigid = Box.around(*reading.centre, around.width, around.height)
    useful = state.usual.match > constants.ANCHOR_USEFUL or (state.looks + 1) % constants.ANCHOR_RETRY_LOOKS == 0
    if state.entering or not useful:
        return Evidence(proposal, filtered, reading, rigid, None)
    tried = [state.anchor.align(frame, rigid)]
    is_near = rigid.distance(around) < 0.5 * span(around.width, around.height)
    if state.usual.match > constants.ANCHOR_MATCH[0] > tried[0][1] and is_near:
        tried.append(state.anchor.align(frame, around))  # the filter may be out by more than a thin target's width
    return Evidence(proposal, filtered, reading, *max(tried, key=lambda aligned: aligned[1]))


def judge(
    chooser: Chooser, state: SiamState, picture: Box, around: Box, oriented: Oriented, evidence: list[Evidence]
) -> list[Estimate]:
    """Best first. A held target's proposals are judged twice: as the next step of a good track, and as found anew."""
    cues, proposals = measure(state, oriented, evidence, around, picture), [_as_other(each) for each in evidence]
    as_lost = (one.as_lost(state.colour_change(each.reading.hues)) for one, each in zip(cues, evidence, strict=True))
    outputs = chooser(np.array(cues if state.unseen else [*cues, *as_lost]))
    going_on, anew = outputs[: len(cues)], outputs[-len(cues) :, 0].tolist()
    options = [
        (*offsets(each.proposal.box, around), *offsets(Box.around(*each.reading.centre, 1, 1), around)[:2])
        for each in evidence
    ]
    rows = np.array([going_on[:, 0], going_on[:, 1], *fuse(going_on, np.array(options))]).T.tolist()
    estimates = []
    for at, (chance, confidence, *place) in enumerate(rows):
        found = Finding(evidence[at], proposals[:at] + proposals[at + 1 :], cues[at], around, options[at], oriented)
        box = _final_box(state, found, offset_box(around, *place))
        estimates.append(Estimate(box, _belief(state, found, chance, anew[at]), found, confidence=confidence))
    return sorted(estimates, key=lambda estimate: -estimate.score)


def _as_other(evidence: Evidence) -> Proposal:
    """The network scores only one of two twins and places the other roughly, but the first view knows them both."""
    if (evidence.match or 0.0) < constants.TWIN_MATCH:
        return evidence.proposal
    return evidence.proposal._replace(box=evidence.aligned, score=max(evidence.proposal.score, 0.0), probed=False)


def rivals_lead(cues: Cues) -> float:
    """Where a look-alike touches the target: how much better its motion explains a peak than the target's does."""
    return cues.rival_nearness - own_nearness(math.expm1(cues.jump)) if cues.contested and not cues.probed else 0.0


def _belief(state: SiamState, found: Finding, going_on: float, anew: float) -> float:
    cues = found.cues
    if found.evidence.filtered.score < constants.BLANK_RESPONSE:
        return 0.0
    # The filter comes to know any place that it is left on, so it cannot vouch for what the network rejects.
    if cues.score <= constants.SCAN_SCORE or is_held(cues.rival_claim):
        anew = 0.0
    anew *= min(max(1 - cues.rival_likeness / constants.RIVALS_LIKENESS_LEAD, 0.0), 1.0)
    elsewhere = cues.elsewhere > 0.5  # no track carries on across a cut
    if elsewhere or math.expm1(cues.distance + cues.least_jump) > constants.FAR:
        low, high = constants.FAR_LIKENESS_CHANGE
        anew *= min(max((cues.likeness_change - low) / (high - low), 0.0), 1.0)
    if state.unseen:
        return anew
    going_on *= 1 - min(2 * max(rivals_lead(cues) - constants.RIVALS_LEAD, 0.0), 0.8)
    return belief(0.0 if elsewhere else state.belief, going_on, anew, cues.score_drop)


def _final_box(state: SiamState, found: Finding, fused: Box) -> Box:
    evidence, around = found.evidence, found.around
    if fused.distance(around) > constants.FILTER_REACH * span(around.width, around.height):
        fused = evidence.proposal.box  # after a jump there is nothing to smooth
    if evidence.match is None or found.cues.contested:
        return fused
    return state.anchor.pull(fused, around, evidence.aligned, evidence.match)
