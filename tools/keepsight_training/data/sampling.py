"""Choosing what a generated scene shows: its target, its background and its distractors."""

import math
from random import Random
from typing import Literal, NamedTuple

import cv2
import numpy as np

from keepsight_tracking.box import Box
from keepsight_training.data.compositor import NO_TINT, Tint
from keepsight_training.data.objects import Objects, View
from keepsight_training.data.shapes import draw_mottle, draw_shape

Source = Literal["masked", "filmed", "boxed", "top", "patch", "shape"]

SHARES: dict[Source, float] = {
    "masked": 0.37,
    "filmed": 0.36,
    "boxed": 0.05,
    "top": 0.07,
    "patch": 0.12,
    "shape": 0.03,
}
_SHAPES, _MOTTLES = 800, 150
_LEAST_CONTRAST = 14


class Subject(NamedTuple):
    """A target's two views, which are the same unless it was filmed. A `part` is a box within the view's object."""

    source: Source
    first: View
    later: View
    part: Box | None = None


class Sampler:
    """Draws from whatever sources the data has, in the proportions of `SHARES`."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._scenes = [view for film in objects.filmed for views in film for view in views] + objects.boxed
        self._scenes = self._scenes or objects.masked
        self._grounds = objects.backgrounds or [view.picture for view in self._scenes]
        rng = Random(0)
        self._mottles = [draw_mottle(rng) for _ in range(_MOTTLES)]
        self._shapes = [
            draw_shape(rng, rng.choice(self._grounds if at % 3 else self._mottles)) for at in range(_SHAPES)
        ]
        self._cutouts = objects.masked or self._shapes
        # A small data set is drawn from less than a large one, but more than its size alone would give it.
        self._film_weights = [math.sqrt(len(film)) for film in objects.filmed]
        present = {"masked": objects.masked, "top": objects.masked, "filmed": objects.filmed, "boxed": objects.boxed}
        self._sources = [source for source in SHARES if present.get(source, True)]
        self._weights = [SHARES[source] for source in self._sources]

    def subject(self, rng: Random) -> Subject:
        (source,) = rng.choices(self._sources, self._weights)
        if source == "filmed":
            (film,) = rng.choices(self._objects.filmed, self._film_weights)
            first, later = rng.sample(rng.choice(film), 2)
            return Subject(source, first, later)
        if source == "patch":
            view = self._patch(rng)
        else:
            view = rng.choice({"boxed": self._objects.boxed, "shape": self._shapes}.get(source, self._cutouts))
        return Subject(source, view, view, _top(view, rng) if source == "top" else None)

    def ground(self, rng: Random, mottled: float = 0.04) -> View:
        """A place in a picture, as a view whose box is as large as a target would be there. A share is `mottled`."""
        picture = rng.choice(self._grounds) if rng.random() < 0.6 else rng.choice(self._scenes).picture
        picture = rng.choice(self._mottles) if rng.random() < mottled else picture
        height, width = picture.shape[:2]
        side = min(height, width) * rng.uniform(0.12, 0.33)
        return View(picture, Box.around(rng.uniform(0.3, 0.7) * width, rng.uniform(0.3, 0.7) * height, side, side))

    def distractor(self, rng: Random, subject: Subject) -> tuple[View, Tint]:
        """The target's twin in other colours, another of its kind, or anything."""
        view, kind = subject.later, rng.random()
        if kind < 0.12 and view.masked:
            return view, draw_tint(rng)
        other = self.relative(rng, subject) if kind < (0.6 if view.masked else 0.35) else rng.choice(self._cutouts)
        return other if other.picture is not view.picture else rng.choice(self._shapes), NO_TINT

    def relative(self, rng: Random, subject: Subject) -> View:
        """Another object of the target's kind, in another picture."""
        if subject.source == "patch":
            return self._patch(rng)
        kin = self._shapes if subject.source == "shape" else self._objects.kin[subject.first.kind]
        other = rng.choice(kin or self._cutouts)
        same = other.picture is subject.first.picture or other.picture is subject.later.picture
        return rng.choice(self._shapes) if same else other

    def _patch(self, rng: Random) -> View:
        """A textured part of an object, most often near its top, where a face would be. A flat one is untrackable."""
        for _ in range(6):
            view = rng.choice(self._scenes if rng.random() < 0.75 else self._cutouts)
            x, y, width, height = view.box
            side, tall = max(view.box.side * rng.uniform(0.25, 0.6), 18), math.exp(rng.gauss(0.05, 0.17))
            down = side * tall * rng.uniform(0.5, 0.8) if rng.random() < 0.55 else rng.random() * height
            box = Box.around(x + rng.gauss(0.5, 0.13) * width, y + down, side / tall, side * tall)
            box = box.within(Box(0, 0, view.picture.shape[1], view.picture.shape[0]))
            left, top, width, height = map(int, box)
            if min(width, height) >= 12:
                inside = view.picture[top : top + height, left : left + width]
                if cv2.meanStdDev(inside)[1][1, 0] > _LEAST_CONTRAST:
                    return View(view.picture, box)
        return View(view.picture, view.box)


def draw_tint(rng: Random) -> Tint:
    """What makes a twin of an object: other colours, or the same ones much darker or paler."""
    shade, cast = (rng.uniform(0.35, 0.8), 0.3) if rng.random() < 0.6 else (rng.uniform(0.8, 1.3), 0.05)
    shade *= rng.choice([-1, 1])
    blue, green, red = (math.exp(shade + rng.gauss(0, cast)) for _ in range(3))
    return blue, green, red


def _top(view: View, rng: Random) -> Box | None:
    """The box of an object's top part: on a person or an animal, often the head."""
    top, height = max(round(view.box.y), 0), round(max(view.box.height * rng.uniform(0.17, 0.45), 14))
    columns = np.flatnonzero(view.picture[top : top + height, :, 3].max(0, initial=0) > 127)
    return Box(float(columns[0]), top, float(columns[-1] + 1 - columns[0]), height) if len(columns) > 9 else None
