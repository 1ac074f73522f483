"""The recipe: the network proposes, the filter and motion give evidence, and the chooser decides."""

import math
from dataclasses import dataclass, field, replace

from keepsight_tracking.arrays import Floats
from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.mark import MIN_SIDE_PX, Mark
from keepsight_tracking.motion.camera import thumbnail
from keepsight_tracking.recipe import Estimate, Tick
from keepsight_tracking.representation.hues import hues
from keepsight_tracking.siam import chooser, constants
from keepsight_tracking.siam.chooser import Chooser
from keepsight_tracking.siam.cues import Evidence
from keepsight_tracking.siam.evidence.anchor import Anchor
from keepsight_tracking.siam.evidence.lookalikes import Lookalikes
from keepsight_tracking.siam.evidence.online_filter import FILTER
from keepsight_tracking.siam.evidence.prediction import Motion
from keepsight_tracking.siam.geometry import span
from keepsight_tracking.siam.judgement import examine, judge, rivals_lead
from keepsight_tracking.siam.looks import first_bias, look_turning, look_wider
from keepsight_tracking.siam.network import Template
from keepsight_tracking.siam.orientation import FirstView, Oriented
from keepsight_tracking.siam.propagation import keep_keyframe
from keepsight_tracking.siam.proposals import Proposal
from keepsight_tracking.siam.state import Keyframe, SiamState, Usual
from keepsight_tracking.siam.sweep import survey

_HUES_PX = 36


@dataclass(frozen=True)
class SiamSearch:
    chooser: Chooser = field(default_factory=chooser.trained)

    @property
    def reach(self) -> float:
        return FILTER.reach

    def start(self, frame: Frame, mark: Mark, tick: Tick) -> SiamState:
        box, first_view = mark.box, FirstView.of(frame, mark.box)
        template, anchor = first_view.upright, Anchor.of(frame, box)
        return SiamState(
            first_view,
            Oriented(0, template),
            template,
            anchor,
            Keyframe(anchor, box),
            _hues_of(frame, box),
            _hues_of(frame, box.square(FILTER.reach)),
            FILTER.start(frame, mark, tick),
            Motion.at(box),
            Lookalikes.none(template.identity),
            Usual(),
            thumbnail(frame),
            thumbnail(frame),
            span(box.width, box.height),
            first_bias(frame, box, template),
            entering=not _is_clear(box, frame),
        )

    def locate(self, state: SiamState, frame: Frame, around: Box, tick: Tick) -> Estimate:
        filtered = FILTER.locate(state.filter, frame, around, tick)
        # The filter's peak is always a candidate, except where a look-alike may draw it: there the prediction is.
        probe = around if state.contest(around) else filtered.box
        oriented, proposals = look_turning(state, frame, around, probe)
        evidence = [examine(state, frame, around, proposal, filtered) for proposal in proposals]
        best, *others = judge(self.chooser, state, frame.picture, around, oriented, evidence)
        in_doubt = best.score < constants.LOOK_WIDER_BELOW or (best.confidence or 0) < constants.THRESHOLDS.withhold
        if in_doubt and not state.unseen and (far := look_wider(state, frame, around, oriented)):
            filtered = FILTER.locate(state.filter, frame, far.box, tick)
            evidence = [each for each in evidence if each.proposal.box.iou(far.box) < 0.3]
            evidence.append(examine(state, frame, around, far, filtered))
            best, *others = judge(self.chooser, state, frame.picture, around, oriented, evidence)
        return replace(best, alternatives=tuple(others)) if others else best

    def follow(self, state: SiamState, frame: Frame, estimate: Estimate, tick: Tick) -> None:
        if estimate.detail is None:  # propagated, without a look
            return
        state.looks, state.skipped = state.looks + 1, 0
        (found, others, cues, _, _, state.oriented), usual = estimate.detail, state.usual
        contested = state.motion.expected if cues.contested else None
        state.note_lookalikes(others, _as_target(found, estimate.box), contested)
        if rivals_lead(cues) > 0:  # the network's box is on the one in front
            state.lookalikes.note([found.proposal], None, contested=found.proposal.box)
        if state.unseen:
            state.motion.restart(estimate.box)
        else:
            state.motion.correct(estimate.box, cues.contested > 0)
        if state.is_relit(found.reading.surroundings):
            usual.colour = float(found.reading.hues @ state.hues)
            if max(found.match or 0, cues.response_change) > constants.ANCHOR_USEFUL:
                state.oriented = Oriented(constants.TURNS, Template.of(frame, estimate.box))
        state.elsewhere *= 1 - 3 * constants.USUAL_RATE * estimate.score**2
        state.surroundings = found.reading.surroundings
        state.unseen, state.belief, state.last_score = 0, estimate.score, cues.score
        usual.growth += 4 * constants.USUAL_RATE * (cues.growth - usual.growth)
        if found.match is not None:
            usual.match += (1 if found.match > usual.match else 4 * constants.USUAL_RATE) * (found.match - usual.match)
        if state.entering:
            self._see_more(state, frame, estimate, tick)

    def _see_more(self, state: SiamState, frame: Frame, estimate: Estimate, tick: Tick) -> None:
        """The first view showed only a part, so it is taken again as more of the target comes into the picture."""
        seen, (width, height) = estimate.box.within(frame.picture), state.first_view.size
        if min(seen.width, seen.height) < MIN_SIDE_PX:
            return
        is_whole = state.is_sure and _is_clear(estimate.box, frame, constants.ENTERED)
        reshaped = abs(math.log(seen.width / seen.height * height / width))
        has_grown = span(seen.width, seen.height) > state.first_span and reshaped > constants.ENTERING_RESHAPE
        if is_whole or (has_grown and estimate.score > constants.THRESHOLDS.withhold):
            anew = self.start(frame, Mark(seen), tick)
            state.first_view, state.oriented, state.anchor = anew.first_view, anew.oriented, anew.anchor
            state.hues, state.bias, state.entering, state.usual = anew.hues, (0.0, 0.0), not is_whole, Usual()
            state.first_span = anew.first_span

    def learn(self, state: SiamState, frame: Frame, estimate: Estimate, tick: Tick) -> None:
        if estimate.detail is None:
            return
        found, cues, box = estimate.detail.evidence, estimate.detail.cues, estimate.box
        usual, rate = state.usual, constants.USUAL_RATE * estimate.score**2
        if cues.contested > constants.LEARN_BELOW_CONTEST:
            return
        usual.score = max(usual.score + rate * (cues.score - usual.score), constants.LEAST_USUAL_SCORE)
        usual.likeness = max(usual.likeness + rate * cues.likeness_change, constants.LEAST_USUAL_LIKENESS)
        usual.colour += rate * state.colour_change(found.reading.hues)
        usual.response += rate * (cues.response - usual.response)
        if tick.number >= state.learned_at + constants.LEARN_EVERY:
            state.learned_at = tick.number
            FILTER.learn(state.filter, frame, Estimate(box, 1.0, found.filtered.detail), tick)
        keep_keyframe(state, frame, estimate, tick.number)
        if estimate.score > constants.SURE:
            is_fair = cues.score_drop < constants.RECENT_DROP and _is_clear(box, frame) and not state.is_approached(box)
            if is_fair and tick.number >= state.viewed_at + constants.schedule(frame.targets).recent_every:
                state.recent, state.viewed_at = Template.of(frame, box), tick.number
            state.scene = state.scene if state.elsewhere > 0.1 else state.view
            state.note_lookalikes(survey(state, frame, box, tick.number), _as_target(found, box))


def _as_target(found: Evidence, box: Box) -> Proposal:
    """A twin in view lowers the network's score, but a close match with the first view leaves no doubt."""
    is_exact = (found.match or 0) > constants.OWN_MATCH
    return found.proposal._replace(box=box, score=math.inf if is_exact else found.proposal.score)


def _hues_of(frame: Frame, box: Box) -> Floats:
    return hues(frame.crop(box, _HUES_PX, _HUES_PX), box, box)


def _is_clear(box: Box, frame: Frame, margin: float = 0.02) -> bool:
    """Whether the box is more than `margin` spans from every edge of the picture."""
    gap = margin * span(box.width, box.height)
    return min(box.x, box.y, frame.size[0] - box.x - box.width, frame.size[1] - box.y - box.height) > gap
