"""Everything that `siam` remembers of one target."""

from dataclasses import dataclass

from keepsight_tracking.arrays import Floats, Pixels
from keepsight_tracking.box import Box
from keepsight_tracking.motion.assignment import same_object
from keepsight_tracking.search.dense import DenseState
from keepsight_tracking.siam.constants import (
    ANCHOR_MATCH,
    CLEARANCE,
    COASTING_MISS,
    LOOKALIKE_LIKENESS,
    LOOKALIKE_MARGIN,
    LOOKALIKE_SCORE,
    OWN_SPANS,
    RELIT_BELOW,
    SURE,
)
from keepsight_tracking.siam.evidence.anchor import Anchor
from keepsight_tracking.siam.evidence.lookalikes import Lookalikes, Rivalry
from keepsight_tracking.siam.evidence.prediction import Motion
from keepsight_tracking.siam.geometry import span
from keepsight_tracking.siam.network import Template
from keepsight_tracking.siam.orientation import FirstView, Oriented
from keepsight_tracking.siam.proposals import Proposal


@dataclass
class Usual:
    """Running means over the frames that were followed. `growth` is how much larger the network's box has been."""

    score: float = 3.0
    likeness: float = 0.9
    response: float = 0.6
    growth: float = 0.0
    match: float = 1.0
    colour: float = 0.97


@dataclass
class Keyframe:
    """The target's `view` in `box`, at a look of the network's.

    It has been `followed` as far as one frame number. `failures` counts the keyframes in a row that matched no frame.
    """

    view: Anchor
    box: Box
    confidence: float = 1.0
    followed: int = -1
    failures: int = 0


@dataclass
class SiamState:
    """`view` is the last frame's thumbnail, and `scene` one from while the target was surely held. `elsewhere` is 1
    after a cut to another scene, and fades if the target is held there. `bias` is the log of the width and height that
    the network missed in the first box. `belief` is the last frame's, and `unseen` counts the frames of a loss.
    A target is `entering` from a first box on the picture's edge until it is clear of the edges.

    The network has had so many `looks`, and has `skipped` so many frames since the last. It has made so many `surveys`,
    the filter last learned on frame `learned_at`, and the `recent` view is of frame `viewed_at`, if that is not 0.
    """

    first_view: FirstView
    oriented: Oriented
    recent: Template
    anchor: Anchor
    keyframe: Keyframe
    hues: Floats
    surroundings: Floats
    filter: DenseState
    motion: Motion
    lookalikes: Lookalikes
    usual: Usual
    view: Pixels
    scene: Pixels
    first_span: float
    bias: tuple[float, float]
    entering: bool
    belief: float = 1.0
    last_score: float = 3.0
    unseen: int = 0
    looks: int = 0
    skipped: int = 0
    learned_at: int = 0
    viewed_at: int = 0
    surveys: int = 0
    elsewhere: float = 0.0

    @property
    def template(self) -> Template:
        """A held target is matched with its first view alone, which cannot drift. A search adds the recent one."""
        if self.unseen and self.viewed_at and not self.oriented.turn:
            return self.oriented.template.joined(self.recent)
        return self.oriented.template

    @property
    def is_sure(self) -> bool:
        return not self.unseen and self.belief > SURE

    @property
    def is_rigid(self) -> bool:
        return self.usual.match > ANCHOR_MATCH[1]

    @property
    def alike(self) -> float:
        """The cosine with the template's identity above which an object is a look-alike."""
        return max(self.usual.likeness - LOOKALIKE_MARGIN, LOOKALIKE_LIKENESS)

    def rivalries(self, proposals: list[Proposal]) -> list[Rivalry]:
        return self.lookalikes.rivalries(proposals, self.template.identity)

    def colour_change(self, hues: Floats) -> float:
        return float(hues @ self.hues) - self.usual.colour

    def is_relit(self, surroundings: Floats) -> bool:
        """Whether the hues about a held target have changed since the last frame, as when a camera turns grey."""
        return not self.unseen and bool(surroundings @ self.surroundings < RELIT_BELOW)

    def contest(self, box: Box) -> float:
        """The share of `box` that a look-alike covers, for a target whose motion is steady enough to tell them by."""
        return self.lookalikes.overlap(box) if self.motion.usual_miss < COASTING_MISS else 0.0

    def is_approached(self, box: Box) -> bool:
        """Whether any look-alike may be about to touch the target in `box`."""
        return self.lookalikes.overlap(box.grown(CLEARANCE), least_credit=0) > 0

    def note_lookalikes(
        self, proposals: list[Proposal], target: Proposal | None = None, contested: Box | None = None
    ) -> None:
        """Follow the look-alikes among the proposals. New ones need a `target`, and no `contested` box."""
        alike = [
            one
            for one in proposals
            if ((one.score > LOOKALIKE_SCORE and not one.probed) or one.identity @ self.template.identity > self.alike)
            and not (target and _is_part(one.box, target.box))
        ]
        if alike:
            self.lookalikes.note(alike, None if contested else target, contested)


def _is_part(box: Box, target: Box) -> bool:
    """Two boxes on one thin target may not overlap at all."""
    return same_object(box, target) or box.distance(target) < OWN_SPANS * span(target.width, target.height)
