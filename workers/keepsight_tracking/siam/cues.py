"""The evidence about one proposal, as the named numbers that the chooser reads."""

import math
from typing import NamedTuple

from keepsight_tracking.box import Box
from keepsight_tracking.recipe import Estimate
from keepsight_tracking.siam import constants
from keepsight_tracking.siam.evidence.online_filter import Reading
from keepsight_tracking.siam.geometry import span
from keepsight_tracking.siam.orientation import Oriented
from keepsight_tracking.siam.proposals import Proposal
from keepsight_tracking.siam.state import SiamState

_JUST_LOST = {"lost": 1.0, "unseen": math.log(2)} | dict.fromkeys(
    ("jump", "least_jump", "surprise", "contested_jump", "shock", "gap"), 0.0
)


class Evidence(NamedTuple):
    """What the filter and the first view say of a proposal. `match` is None where the first view was not tried."""

    proposal: Proposal
    filtered: Estimate
    reading: Reading
    aligned: Box
    match: float | None


class Cues(NamedTuple):
    """Scores are logits, likenesses are cosines of identity vectors, and distances are the log of 1 + spans."""

    # The network.
    score: float
    quality: float
    lead: float  # of its score over the best other proposal's
    probed: float
    turned: float
    likeness: float
    likeness_change: float
    # The filter.
    response: float
    response_change: float
    response_lead: float
    filter_offset: float
    # The first view. Its hues count only in a search, since a held target may turn to show other colours.
    colour_change: float
    match: float
    match_drop: float
    # Motion and shape. A held target jumps from where it was expected; a lost one is at a distance from its old place.
    jump: float
    least_jump: float  # or from where the camera's motion would put it
    surprise: float  # the log of the jump over the usual one
    distance: float
    early_distance: float  # fades as the loss goes on
    growth: float
    resize: float
    reshape: float
    unusual_size: float
    lasting_growth: float
    visible: float
    # Look-alikes.
    rival_nearness: float
    rival_claim: float
    rival_likeness: float  # how much more it is like a look-alike than like the target
    contested: float
    contested_jump: float
    # The past.
    score_drop: float  # below the usual
    shock: float  # below the last frame's
    last_visible: float
    gap: float  # frames since the network's last look
    elsewhere: float
    lost: float
    unseen: float

    def as_lost(self, colour_change: float) -> "Cues":
        """A held target's cues, had it been lost on the frame before."""
        return self._replace(
            colour_change=colour_change, distance=self.least_jump, early_distance=self.least_jump, **_JUST_LOST
        )


SPEAK_FOR = frozenset(
    {"score", "quality", "lead", "likeness", "likeness_change"}
    | {"response", "response_change", "response_lead", "match", "colour_change", "visible"}
)
SPEAK_AGAINST = frozenset(
    {"filter_offset", "jump", "least_jump", "surprise", "distance", "early_distance", "resize", "reshape"}
    | {"unusual_size", "rival_nearness", "rival_claim", "rival_likeness", "contested_jump"}
    | {"score_drop", "shock", "match_drop", "elsewhere"}
)
"""A belief never falls as a cue that speaks for it rises, whatever a few clips may suggest."""


def measure(state: SiamState, oriented: Oriented, evidence: list[Evidence], around: Box, picture: Box) -> list[Cues]:
    """`around` is where the target was looked for."""
    motion, usual, lost = state.motion, state.usual, state.unseen > 0
    expected, other_place = (motion.expected, motion.last) if lost else (around, motion.in_scene)
    size, usual_area = span(expected.width, expected.height), motion.usual_size[0] * motion.usual_size[1]
    contested, last_visible = 0.0 if lost else state.contest(expected), motion.last.cover(picture)
    scores, heights = [each.proposal.score for each in evidence], [each.reading.height for each in evidence]
    own = (state.template if lost else oriented.template).identity
    rivalries, cues = state.rivalries([each.proposal for each in evidence]), []
    for at, ((proposal, _, reading, _, match), rivalry) in enumerate(zip(evidence, rivalries, strict=True)):
        box, score, quality, identity, probed = proposal
        likeness = float(identity @ own)
        wider, taller = math.log(box.width / expected.width), math.log(box.height / expected.height)
        jump = box.distance(expected) / size
        least_jump = math.log1p(min(jump, box.distance(other_place) / size))
        cues.append(
            Cues(
                score=score,
                quality=quality,
                lead=math.tanh((score - max(scores[:at] + scores[at + 1 :], default=-6.0)) / 6),
                probed=float(probed),
                turned=float(oriented.turn != 0),
                likeness=likeness,
                likeness_change=likeness - usual.likeness,
                response=min(reading.height, 1.0),
                response_change=min(reading.height / max(usual.response, 0.1), 1.5),
                response_lead=math.tanh(3 * (reading.height - max(heights[:at] + heights[at + 1 :], default=0.1))),
                filter_offset=min(math.dist(reading.centre, box.centre) / size, 0.4),
                colour_change=state.colour_change(reading.hues) if lost else 0.0,
                match=max((match or 0.0) - 0.7, 0.0),
                match_drop=0.0 if match is None else max(usual.match - max(match, 0.5), 0.0) * usual.match**4,
                jump=0.0 if lost else math.log1p(jump),
                least_jump=0.0 if lost else least_jump,
                surprise=0.0 if lost else math.log1p(jump / (motion.usual_miss + 0.03)),
                distance=least_jump if lost else 0.0,
                early_distance=least_jump * math.exp(-state.unseen / 15) if lost else 0.0,
                growth=math.tanh(wider + taller),
                resize=math.tanh(abs(wider + taller)),
                reshape=math.tanh(abs(wider - taller)),
                unusual_size=math.tanh(abs(math.log(box.area / usual_area))),
                lasting_growth=usual.growth * math.tanh(10 * (wider + taller)),
                visible=box.cover(picture),
                rival_nearness=rivalry.nearness,
                rival_claim=rivalry.claim,
                rival_likeness=max(rivalry.likeness - max(likeness, constants.LOOKALIKE_LIKENESS), -0.3),
                contested=contested,
                contested_jump=0.0 if lost else min(jump, 1.0) * rivalry.nearness,
                score_drop=max(usual.score - score, 0.0),
                shock=0.0 if lost else max(state.last_score - score - 1.5, 0.0),
                last_visible=last_visible,
                gap=0.0 if lost else math.log1p(state.skipped),
                elsewhere=state.elsewhere,
                lost=float(lost),
                unseen=math.log1p(min(state.unseen, 100)),
            )
        )
    return cues
