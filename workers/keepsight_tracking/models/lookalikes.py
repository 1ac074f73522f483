"""The network's sightings that stood beside the target, and so are not it."""

import math
from dataclasses import dataclass

import numpy as np

from keepsight_tracking.arrays import Doubles, Floats
from keepsight_tracking.box import Box
from keepsight_tracking.kernel import kernel
from keepsight_tracking.models.siamese import Sighting

_COUNT = 8
_LEAST_SCORE = 0.25
_NEVER = -1e9
_COAST_FRAMES = 30


@dataclass
class Lookalikes:
    """Each one's centre, motion in a frame, identity vector, and the frame on which it was last seen."""

    centres: Doubles
    paces: Doubles
    identities: Floats
    seen: Doubles

    @classmethod
    def none(cls, identity: Floats) -> "Lookalikes":
        identities = np.zeros((_COUNT, len(identity)), np.float32)
        return cls(np.zeros((_COUNT, 2)), np.zeros((_COUNT, 2)), identities, np.full(_COUNT, _NEVER))

    def note_others(self, sightings: list[Sighting], target: Box, number: int) -> None:
        for sighting in sightings:
            apart = sighting.box.within(target).area < 0.25 * min(sighting.box.area, target.area)
            if apart and sighting.score > _LEAST_SCORE:
                self.note(sighting, number)

    def note(self, sighting: Sighting, number: int) -> None:
        """Renew the one expected in that place, or else replace the stalest."""
        centre = sighting.box.centre
        distances = _distances(self.centres, self.paces, self.seen, *centre, number) / sighting.box.side
        slot = distances.argmin()
        if distances[slot] > min(0.6 + 0.04 * (number - self.seen[slot]), 1.5):
            slot = self.seen.argmin()
            self.paces[slot] = 0
        elif number > self.seen[slot]:
            self.paces[slot] += (0.6 if self.paces[slot].any() else 1) * (
                (centre - self.centres[slot]) / (number - self.seen[slot]) - self.paces[slot]
            )
        self.centres[slot], self.identities[slot], self.seen[slot] = centre, sighting.identity, number

    def suspicion(self, sighting: Sighting, likeness: float, number: int) -> float:
        """About 1 where a look-alike is expected, and more if the sighting is more like it than like the target.

        `likeness` is its identity's cosine with the target's.
        """
        box, worst = sighting.box, 0.0
        distances = _distances(self.centres, self.paces, self.seen, *box.centre, number).tolist()
        cosines = (self.identities @ sighting.identity).tolist()
        for distance, cosine, seen in zip(distances, cosines, self.seen.tolist(), strict=True):
            age = abs(number - seen)
            near = math.exp(-0.5 * (distance / box.side / min(0.3 + 0.04 * age, 1)) ** 2) / (1 + 0.005 * age)
            worst = max(worst, near + max(5 * (cosine - likeness), -0.15))
        return min(worst, 1.5)


@kernel
def _distances(centres: Doubles, paces: Doubles, seen: Doubles, x: float, y: float, number: int) -> Doubles:
    """From where each has coasted to. Empty slots are far away."""
    distances = np.full(len(seen), -_NEVER)
    for slot in range(len(seen)):
        if seen[slot] > _NEVER:
            frames = min(number - seen[slot], _COAST_FRAMES)
            distances[slot] = math.hypot(
                centres[slot, 0] + frames * paces[slot, 0] - x, centres[slot, 1] + frames * paces[slot, 1] - y
            )
    return distances
