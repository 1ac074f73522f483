"""Objects that resemble the target but were seen beside it: unnamed targets, followed only by their motion."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keepsight_tracking.arrays import Doubles, Floats
from keepsight_tracking.box import Box
from keepsight_tracking.motion.assignment import Bid, Claim, assign
from keepsight_tracking.siam.constants import (
    ALIKE,
    APART,
    CONTESTED_PULL,
    CREDIT_RATE,
    CREDIT_SCORES,
    DISCREDIT,
    FIRST_SIGHTINGS,
    FORGOTTEN_FRAMES,
    HOLDING_CLAIM,
    LEAST_NEARNESS,
    LOOKALIKE_COAST_FRAMES,
    LOOKALIKES,
    MINGLED_IOU,
    NEARNESS_SIGMA,
    TARGETS_LEAD,
    UNLIKE,
)
from keepsight_tracking.siam.geometry import span
from keepsight_tracking.siam.proposals import Proposal


class Rivalry(NamedTuple):
    """How well the look-alikes explain a proposal.

    `nearness` is 1 where one is expected; `claim` is that, less the same one's nearness to any other proposal; and
    `likeness` is the greatest cosine with any of them.
    """

    nearness: float = 0.0
    claim: float = 0.0
    likeness: float = -1.0


def is_held(claim: float) -> bool:
    """Whether an object is a look-alike's, and so not a lost target: it is where that one should be, and like it."""
    return claim > HOLDING_CLAIM


@dataclass
class Lookalikes:
    """Each one's expected box, motion through the scene, identity vector, frames unseen, and times seen.

    Its `credit`, in 0..1, is how surely it is not the target itself, seen beside a track that had gone astray. It
    comes from how good the track looked beside it, and weighs all that it says.
    """

    boxes: Doubles
    paces: Doubles
    identities: Floats
    ages: Doubles
    sightings: Doubles
    credit: Doubles

    @classmethod
    def none(cls, identity: Floats) -> "Lookalikes":
        identities, ages = (
            np.zeros((LOOKALIKES, len(identity)), np.float32),
            np.full(LOOKALIKES, FORGOTTEN_FRAMES),
        )
        return cls(
            np.ones((LOOKALIKES, 4)),
            np.zeros((LOOKALIKES, 2)),
            identities,
            ages,
            *np.zeros((2, LOOKALIKES)),
        )

    def advance(self) -> None:
        if self._known():
            self.boxes[:, :2] += self.paces * (self.ages < LOOKALIKE_COAST_FRAMES)[:, None]
            self.ages += 1

    def see_camera(self, shift: tuple[float, float], frames: int) -> None:
        """The camera's `shift` is over the last `frames`, so one that was seen meanwhile takes only a part."""
        if self._known():
            self.boxes[:, :2] += np.minimum(self.ages / frames, 1)[:, None] * shift

    def overlap(self, box: Box, least_credit: float = 0.5) -> float:
        """The greatest share of `box` that a look-alike is expected to cover, among those that are being followed."""
        followed = (one for one in self._known() if one.credit > least_credit and one.age < LOOKALIKE_COAST_FRAMES)
        return max((box.grown(1.1).cover(known.box.grown(1.1)) for known in followed), default=0.0)

    def rivalries(self, proposals: list[Proposal], own: Floats) -> list[Rivalry]:
        """One that has long been unseen may be expected just where the target is, so it has no hold on a proposal
        that is clearly nearer the target's `own` identity.
        """
        if not (proposals and (known := self._known())):
            return [Rivalry()] * len(proposals)
        cosines = [(self.identities @ proposal.identity).tolist() for proposal in proposals]
        owns, (slight, clear) = [float(own @ proposal.identity) for proposal in proposals], TARGETS_LEAD
        nearness = [
            [
                one.credit
                * one.nearness(proposal.box, row[one.slot])
                * min(max((clear - like_own + row[one.slot]) / (clear - slight), 0.0), 1.0)
                for proposal, row, like_own in zip(proposals, cosines, owns, strict=True)
            ]
            for one in known
        ]
        return [
            Rivalry(
                max(row[at] for row in nearness),
                max(row[at] - max(row[:at] + row[at + 1 :], default=0.0) for row in nearness),
                max(cosines[at][one.slot] - DISCREDIT * (1 - one.credit) for one in known),
            )
            for at in range(len(proposals))
        ]

    def note(self, others: list[Proposal], target: Proposal | None, contested: Box | None = None) -> None:
        """Assign these to the known look-alikes. The rest are new ones, if they lie apart from a `target`.

        About the box of a `contested` target, a sighting may show either, so it only draws a look-alike a little.
        """
        known = self._known()
        ranked = [
            sorted(
                ((one.nearness(seen.box, self.identities[one.slot] @ seen.identity), one) for one in known),
                reverse=True,
            )
            for seen in others
        ]
        bids = [
            Bid(
                [Claim(one.box, nearness) for nearness, one in row if nearness > LEAST_NEARNESS],
                LEAST_NEARNESS,
            )
            for row in ranked
        ]
        for seen, row, place in zip(others, ranked, assign(bids), strict=True):
            if place is not None and contested and row[place][1].sightings > 2 and _may_be_either(seen, contested):
                one = row[place][1]
                self.boxes[one.slot] = one.box.towards(seen.box, CONTESTED_PULL, 0)
            elif place is not None:
                self._follow(row[place][1], seen, target)
            elif target and max(seen.box.cover(target.box), target.box.cover(seen.box)) < APART:
                slot = (self.ages - LOOKALIKE_COAST_FRAMES * self.credit).argmax()
                self.boxes[slot], self.paces[slot], self.identities[slot] = seen.box, 0, seen.identity
                self.ages[slot], self.sightings[slot], self.credit[slot] = 0, 1, _credit(seen, target)

    def _follow(self, known: "_Known", seen: Proposal, target: Proposal | None) -> None:
        slot, (x, y), (expected_x, expected_y) = known.slot, seen.box.centre, known.box.centre
        if 0 < known.age < LOOKALIKE_COAST_FRAMES:
            rate = max(1 / max(known.sightings, 1), 0.2) / known.age
            self.paces[slot] += rate * (x - expected_x), rate * (y - expected_y)
        if target:
            self.identities[slot] = seen.identity
            self.credit[slot] += CREDIT_RATE * (_credit(seen, target) - self.credit[slot])
        elif not seen.probed and known.sightings < FIRST_SIGHTINGS:  # the first sighting may have been a poor one
            blend = self.identities[slot] + CREDIT_RATE * seen.identity
            self.identities[slot] = blend / np.linalg.norm(blend)
        self.boxes[slot] = seen.box
        self.ages[slot], self.sightings[slot] = 0, known.sightings + 1

    def _known(self) -> list["_Known"]:
        return [
            _Known(slot, Box(*self.boxes[slot].tolist()), age, self.sightings.item(slot), self.credit.item(slot))
            for slot, age in enumerate(self.ages.tolist())
            if 0 <= age < FORGOTTEN_FRAMES
        ]


class _Known(NamedTuple):
    slot: int
    box: Box
    age: float
    sightings: float
    credit: float

    def nearness(self, box: Box, likeness: float) -> float:
        """1 where it is expected, falling off the more slowly the longer it has been unseen; 0 if unlike it."""
        sigma = min(NEARNESS_SIGMA + 0.03 * self.age, 1.0) * span(box.width, box.height)
        alike = min(max((float(likeness) - UNLIKE) / (ALIKE - UNLIKE), 0.0), 1.0)
        return alike * math.exp(-0.5 * (box.distance(self.box) / sigma) ** 2) / (1 + 0.01 * self.age)


def _may_be_either(seen: Proposal, target: Box) -> bool:
    return seen.probed or seen.box.iou(target) > MINGLED_IOU


def _credit(seen: Proposal, target: Proposal) -> float:
    low, high = CREDIT_SCORES
    return min(max((target.score - max(seen.score - high, 0.0) - low) / (high - low), 0.0), 1.0) * (
        target.score > seen.score - 2
    )


def own_nearness(jump: float) -> float:
    """The target's counterpart of a look-alike's nearness, for a proposal so many spans from where it was expected."""
    return math.exp(-0.5 * (jump / NEARNESS_SIGMA) ** 2)
