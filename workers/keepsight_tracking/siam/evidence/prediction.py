"""Where the target is expected next: a few motion models, each believed as far as it has lately been right."""

import math
from dataclasses import dataclass

import numpy as np

from keepsight_tracking.arrays import Doubles
from keepsight_tracking.box import Box
from keepsight_tracking.siam.constants import (
    CONTESTED_PULL,
    ERROR_RATE,
    FIRST_ERROR,
    LEAST_ERROR,
    LOST_DAMPING,
    MOST_ELAPSED,
    PACE_RATES,
    USUAL_RATE,
)
from keepsight_tracking.siam.geometry import span

Point = tuple[float, float]


@dataclass
class Motion:
    """`places` are the models' predictions, `errors` their mean squared misses in spans, and `expected` their blend.

    While the target is lost, `expected` moves on with the scene and has the target's usual size, and `last` stays
    where it was in the picture. `age` counts the frames that have been followed in a row. The last model
    has been `waiting` so many frames for the camera's motion, and had `waited` so many before this one.
    """

    last: Box
    expected: Box
    places: Doubles
    paces: Doubles
    errors: Doubles
    usual_size: Point
    usual_miss: float = FIRST_ERROR
    elapsed: float = 1.0
    age: int = 0
    waiting: int = 0
    waited: int = 0

    @classmethod
    def at(cls, box: Box) -> "Motion":
        places, count = np.tile(box.centre, (len(PACE_RATES), 1)), len(PACE_RATES)
        return cls(box, box, places, np.zeros((count, 2)), np.full(count, FIRST_ERROR**2), (box.width, box.height))

    @property
    def in_scene(self) -> Box:
        """The prediction that follows the camera wherever it jumps."""
        return _box(self.places[-1], self.expected.width, self.expected.height)

    def ahead(self, elapsed: float) -> Box:
        """The best prediction that does without the camera's motion. It changes nothing."""
        best, frames = int(self.errors[:-1].argmin()), min(elapsed, MOST_ELAPSED)
        (x, y), (dx, dy) = self.places[best].tolist(), self.paces[best].tolist()
        return Box.around(x + dx * frames, y + dy * frames, self.last.width, self.last.height)

    def predict(self, elapsed: float) -> None:
        """One frame on, without the model that needs the camera's motion."""
        self.expected, self.elapsed, self.waiting = (
            self.ahead(elapsed),
            min(elapsed, MOST_ELAPSED),
            self.waiting + 1,
        )
        self.places += self.paces * self.elapsed

    def see_camera(self, shift: Point) -> None:
        """Amend this frame's prediction by the camera's `shift` since it was last given."""
        self.places[-1] += shift
        weights, self.waited, self.waiting = (self.errors + LEAST_ERROR**2) ** -2, self.waiting - 1, 0
        weights[-1] /= (1 + self.waited) ** 2
        self.expected = _box(weights @ self.places / weights.sum(), self.last.width, self.last.height)

    def drift(self, camera_shift: Point) -> None:
        """A frame on which the target is lost."""
        self.paces *= LOST_DAMPING
        self.places[:] = self.places[-1] + self.paces[-1] + camera_shift
        self.expected, self.age, self.waiting = _box(self.places[-1], *self.usual_size), 0, 0

    def restart(self, box: Box) -> None:
        """The target is in `box`, but how it came there says nothing of its speed."""
        self.places[:], self.last, self.waiting = box.centre, box, 0

    def correct(self, box: Box, contested: bool) -> None:
        """The box of a `contested` target may be drawn to its look-alike, so it is left to go on as it was."""
        size = span(self.last.width, self.last.height)
        miss = box.distance(self.expected) / size
        self.age += 1
        self.usual_size = (
            self.usual_size[0] * (box.width / self.usual_size[0]) ** USUAL_RATE,
            self.usual_size[1] * (box.height / self.usual_size[1]) ** USUAL_RATE,
        )
        if contested:
            held = self.expected.towards(box, max(CONTESTED_PULL, 1 - 0.6 / max(miss, 1e-9)), 1)
            self.places[:], self.last = held.centre, box
            return
        x, y = box.centre
        for model, rate in enumerate(
            PACE_RATES[: len(PACE_RATES) - (self.waiting > 0)]
        ):  # numpy is slow on so few numbers
            frames = 1 + self.waited * (model == len(PACE_RATES) - 1)
            dx, dy = (x - self.places.item(model, 0)) / frames, (y - self.places.item(model, 1)) / frames
            error, gain = self.errors.item(model), rate and max(rate, 1 / (self.age + 1)) / max(self.elapsed, 1.0)
            self.errors[model] = error + ERROR_RATE * (min((dx * dx + dy * dy) / size**2, 1.0) - error)
            self.paces[model] = self.paces.item(model, 0) + gain * dx, self.paces.item(model, 1) + gain * dy
            self.places[model] = x, y
        self.usual_miss = math.sqrt(self.usual_miss**2 + ERROR_RATE * (min(miss, 1.0) ** 2 - self.usual_miss**2))
        self.last = box


def _box(centre: Doubles, width: float, height: float) -> Box:
    x, y = centre.tolist()
    return Box.around(x, y, width, height)
