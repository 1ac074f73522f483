"""Training pairs: one generated scene at two times, seen as a template and as a search crop."""

import math
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepsight_tracking.arrays import Floats, Pixels
from keepsight_tracking.box import Box
from keepsight_tracking.siam.geometry import TARGET_PX, TEMPLATE_PX, span
from keepsight_training.data.compositor import NO_TINT, Linear, Pose, Tint, fill, linear_map, paste
from keepsight_training.data.framing import Edge, cut_off, framed, part_pose
from keepsight_training.data.objects import View
from keepsight_training.data.photometry import Camera, Light, cast_shadow, expose
from keepsight_training.data.sampling import Sampler, Subject, draw_tint

_ABSENT, _LEFT_ITS_PLACE, _OCCLUDED, _STYLED = 0.09, 0.08, 0.2, 0.3  # shares of the pairs
_ENTERING, _BY_AN_EDGE = 0.08, 0.05
_NEAR_AND_FAR, _SHADOWED, _TURNED_AWAY = 0.16, 0.05, 0.12
_CHANGE = {"masked": 1.0, "shape": 0.8, "boxed": 0.6, "top": 0.7, "patch": 0.6, "filmed": 0.35}
"""How much a target from each source is turned and stretched between its views."""


class Batch(NamedTuple):
    """Crops are BGRA. `boxes` holds (centre x, centre y, width, height), in pixels from the search crop's middle.

    `presence` is 1 for a target in plain view, 0 for one that is absent or hidden, and between for one partly so.
    Where `masked`, the search crop's alpha is the target's mask. `subjects` is equal for the pairs of one object.
    """

    templates: Pixels
    sizes: Floats
    searches: Pixels
    boxes: Floats
    presence: Floats
    masked: Floats
    subjects: NDArray[np.int64]


class _Neighbour(NamedTuple):
    """A distractor, `dx` and `dy` target spans from the target, and `size` times as large."""

    view: View
    tint: Tint
    dx: float
    dy: float
    size: float


class _Setting(NamedTuple):
    """A `ground` of None leaves the target in its own picture."""

    ground: View | None
    neighbours: list[_Neighbour]


def draw_batch(sampler: Sampler, rng: Random, count: int, search_px: int) -> Batch:
    templates = np.empty((count, TEMPLATE_PX, TEMPLATE_PX, 4), np.uint8)
    searches = np.empty((count, search_px, search_px, 4), np.uint8)
    subjects = [sampler.subject(rng) for _ in range(count)]
    pairs = [_Pair(sampler, rng, subject) for subject in subjects]
    labels = np.array([pair.draw(*crops) for pair, *crops in zip(pairs, templates, searches, strict=True)], np.float32)
    pictures = np.array([id(subject.first.picture) for subject in subjects])
    return Batch(templates, labels[:, :2], searches, labels[:, 2:6], labels[:, 6], labels[:, 7], pictures)


class _Pair:
    def __init__(self, sampler: Sampler, rng: Random, subject: Subject) -> None:
        self._sampler, self._rng, self._subject = sampler, rng, subject
        self._whole = subject.first.masked and subject.part is None
        self._mirrored = rng.random() < 0.5
        self._turn = rng.uniform(-math.pi, math.pi) if self._whole and rng.random() < 0.1 else rng.gauss(0, 0.06)
        self._stretch = rng.gauss(0, 0.4 if rng.random() < 0.15 else 0.08)
        # People box the same object loosely or tightly, and expect the tracker to keep to their way.
        styled = rng.random() < _STYLED
        looser = rng.gauss(0.02, 0.08)
        self._style = [rng.gauss(0, 0.04), rng.gauss(0, 0.04), rng.gauss(looser, 0.08), rng.gauss(looser, 0.08)]
        self._style = self._style if styled else [0.0] * 4
        self._edge: Edge | None = None  # the one that the template shows

    def draw(self, template: Pixels, search: Pixels) -> tuple[float, ...]:
        """Fill both crops, and return the template's size, the box, the presence, and whether the mask is true."""
        rng = self._rng
        before = self._setting()
        size = self._template(template, before)
        # A target that was marked by an edge is the likeliest to leave.
        has_left = rng.random() < _LEFT_ITS_PLACE * (3 if self._edge else 1)
        now = self._moved(before) if has_left or rng.random() < 0.55 else self._setting()
        box, presence = self._search(search, now, has_left)
        camera = Camera.draw(rng)
        amount = 2.6 if rng.random() < 0.12 else rng.uniform(0.2, 1.2)
        # A target that was marked close by may come back far away, where it has few pixels, and the reverse.
        far = rng.choice([template, search]) if rng.random() < _NEAR_AND_FAR else None
        for canvas, blurred in ((template, 0.05), (search, 0.14)):
            seen = camera._replace(coarseness=camera.coarseness * math.exp(rng.gauss(0, 0.25)))
            seen = seen.from_afar(rng) if canvas is far else seen
            if rng.random() < _SHADOWED:
                cast_shadow(canvas, rng)
            blur_px = (1, 1)
            if rng.random() < blurred:
                length = rng.choice([3, 5, 7, 9, 13, 17])
                blur_px = rng.choice([(length, 1), (1, length), (length, 3), (3, 3), (5, 5)])
            light = Light.draw(rng, amount)
            if canvas is search and rng.random() < 0.025:  # the lights go out
                light = Light(gains=(rng.uniform(0.2, 0.45),) * 3)
                seen = seen._replace(noise=rng.uniform(1, 6))
            expose(canvas, seen, light, rng, blur_px)
        middle = len(search) / 2
        return *size, box.centre[0] - middle, box.centre[1] - middle, box.width, box.height, presence, self._whole

    def _setting(self) -> _Setting:
        rng, source = self._rng, self._subject.source
        away = rng.random() < {"shape": 1, "masked": 0.6, "top": 0.6, "patch": 0.3, "filmed": 0.04}.get(source, 0.1)
        count = rng.choice([0, 1, 1, 2, 3] if self._subject.first.masked else [0, 0, 0, 1])
        nearest = 0.5 if away or self._subject.first.masked else 1.0
        mottled = 0.3 if source == "shape" else 0.03
        return _Setting(
            self._sampler.ground(rng, mottled) if away else None, [self._neighbour(nearest, 1.8) for _ in range(count)]
        )

    def _neighbour(self, nearest: float, furthest: float) -> _Neighbour:
        rng = self._rng
        angle, distance = rng.uniform(0, 2 * math.pi), rng.uniform(nearest, furthest)
        view, tint = self._sampler.distractor(rng, self._subject)
        return _Neighbour(view, tint, distance * math.cos(angle), distance * math.sin(angle), rng.uniform(0.65, 1.25))

    def _moved(self, setting: _Setting) -> _Setting:
        """The same place a little later, so that the background is no guide to the target."""
        gauss, ground = self._rng.gauss, setting.ground
        if ground:
            side = ground.box.side
            ground = ground._replace(box=ground.box.moved(gauss(0, 0.5 * side), gauss(0, 0.5 * side)))
        moved = [one._replace(dx=one.dx + gauss(0, 0.2), dy=one.dy + gauss(0, 0.2)) for one in setting.neighbours]
        return _Setting(ground, moved)

    def _template(self, canvas: Pixels, setting: _Setting) -> tuple[float, float]:
        rng, view, change = self._rng, self._subject.first, _CHANGE[self._subject.source]
        change *= 2.2 if rng.random() < _TURNED_AWAY else 1
        spun = self._whole and rng.random() < 0.14
        linear = linear_map(
            1,
            self._turn + (rng.gauss(0, 1.1) if spun else rng.gauss(0, 0.17 * change)),
            self._stretch + rng.gauss(0, 0.15 * change),
            rng.gauss(0, 0.1 * change),
            self._mirrored ^ (self._subject.source != "patch" and rng.random() < 0.15),
        )
        bend = rng.uniform(0, 7) * min(change, 1) if setting.ground and rng.random() < 0.7 else 0.0
        pose = self._pose(view, linear, TEMPLATE_PX / 2, TEMPLATE_PX / 2, TARGET_PX)._replace(
            bend=bend, phase=rng.uniform(0, 100)
        )
        if self._whole and (bend or spun):  # its box is known only once it is drawn
            pose = framed(pose, self._styled(paste(canvas, view, pose, target=True)))
        if self._subject.part is None and rng.random() < _ENTERING:
            return self._entering(canvas, view, pose, setting)
        error = 0.005 if self._subject.source == "patch" else 0.06 if rng.random() < 0.15 else 0.02
        pose = pose._replace(
            x=pose.x + rng.gauss(0, error * 0.5 * TARGET_PX), y=pose.y + rng.gauss(0, error * 0.5 * TARGET_PX)
        )
        near = [one for one in setting.neighbours if math.hypot(one.dx, one.dy) < 1.2]
        box = self._styled(self._compose(canvas, view, pose, setting._replace(neighbours=near), TARGET_PX))
        if rng.random() < 0.04:
            self._paste_neighbour(canvas, self._neighbour(0.7, 1.1), box.centre, TARGET_PX)
        if rng.random() < _BY_AN_EDGE:
            self._edge = Edge.draw(rng, -0.35, -0.08)  # any nearer, and it might be cutting the target
            cut_off(canvas, box, self._edge)
        return box.width * math.exp(rng.gauss(0, error)), box.height * math.exp(rng.gauss(0, error))

    def _entering(self, canvas: Pixels, view: View, pose: Pose, setting: _Setting) -> tuple[float, float]:
        """A target that was marked while an edge of the picture cut it. The search shows it whole."""
        box, share = self._styled(pose.box(view)), self._rng.uniform(0.3, 0.85)
        box = Box.around(TEMPLATE_PX / 2, TEMPLATE_PX / 2, box.width, box.height)
        self._edge = Edge.draw(self._rng, 0, 0)
        side = self._edge.side
        width, height = (box.width * share, box.height) if side > 1 else (box.width, box.height * share)
        part = Box(
            box.x + (box.width - width) * (side == 2), box.y + (box.height - height) * (side == 0), width, height
        )
        zoom = TARGET_PX / span(width, height)
        self._compose(canvas, view, framed(pose, part), setting._replace(neighbours=[]), TARGET_PX * zoom)
        cut_off(canvas, Box.around(TEMPLATE_PX / 2, TEMPLATE_PX / 2, width * zoom, height * zoom), self._edge)
        return width * zoom, height * zoom

    def _search(self, canvas: Pixels, setting: _Setting, has_left: bool) -> tuple[Box, float]:
        rng, view, side_px = self._rng, self._subject.later, len(canvas)
        reach = side_px / 2 - 10 if rng.random() < 0.55 else 0.4 * TARGET_PX
        x, y = side_px / 2 + rng.uniform(-reach, reach), side_px / 2 + rng.uniform(-reach, reach)
        size = TARGET_PX * math.exp(rng.gauss(0, 0.14) if rng.random() < 0.8 else rng.uniform(-0.8, 0.65))
        linear = linear_map(1, self._turn, self._stretch + rng.gauss(0, 0.03), 0, self._mirrored)
        pose, visible = self._pose(view, linear, x, y, size), 0.0
        box = self._box(view, pose)
        if has_left:
            self._empty_place(canvas, view, pose, setting, size)
        elif rng.random() < _ABSENT:
            self._without_target(canvas, setting, linear, (x, y), size)
        else:
            box = self._compose(canvas, view, pose, setting, size)
            visible = self._occlude(canvas, box, size) if rng.random() < _OCCLUDED else 1.0
        box, edge = self._styled(box), None
        if self._edge and rng.random() < (0.85 if has_left else 0.4):
            edge = self._edge if has_left else self._edge._replace(inset=rng.uniform(-0.8, 0.5))
        elif rng.random() < 0.08:
            edge = Edge.draw(rng, -1.2, 0.85)
        if edge:
            box, whole = cut_off(canvas, box, edge), box
            visible *= box.area / whole.area
        return box, min(max((visible - 0.15) / 0.3, 0.0), 1.0)

    def _empty_place(self, canvas: Pixels, view: View, pose: Pose, setting: _Setting, size: float) -> None:
        """All that surrounded the target is still there. In its own picture, what lay beside it covers it."""
        box, (height, width) = self._box(view, pose), view.picture.shape[:2]
        if setting.ground:
            self._fill_ground(canvas, setting.ground, box.centre, size)
        else:
            steps = self._rng.sample([(1.3, 0), (-1.3, 0), (0, 1.3), (0, -1.3)], 4)
            beside = (view.box.moved(across * view.box.width, down * view.box.height) for across, down in steps)
            cover = max(beside, key=lambda there: round(there.cover(Box(0, 0, width, height)), 1))
            scenery = np.empty_like(canvas)
            fill(scenery, View(view.picture, cover), pose)
            fill(canvas, view, pose)
            whole = pose.box(view)
            paste(
                canvas, View(scenery, whole), Pose(*whole.centre, linear_map(1)), margin=self._rng.uniform(1.25, 1.45)
            )
        for neighbour in setting.neighbours:
            self._paste_neighbour(canvas, neighbour, box.centre, size)

    def _without_target(
        self, canvas: Pixels, setting: _Setting, linear: Linear, at: tuple[float, float], size: float
    ) -> None:
        """Some background, in which the target's twin in other colours, or another of its kind, may stand."""
        rng = self._rng
        other, tint = self._sampler.relative(rng, self._subject), NO_TINT
        if setting.ground and self._whole and rng.random() < 0.4:
            other, tint = self._subject.later, draw_tint(rng)
        scale = size / span(*other.box[2:])
        pose = Pose(*at, (linear[0] * scale, linear[1] * scale, linear[2] * scale, linear[3] * scale))
        if rng.random() < (0.35 if setting.ground else 0.2):
            self._fill_ground(canvas, setting.ground or self._sampler.ground(rng), at, size)
        elif setting.ground or other.kind == "shape":
            self._fill_ground(canvas, setting.ground or self._sampler.ground(rng), at, size)
            paste(canvas, other, pose, tint=tint)
        else:
            fill(canvas, other, pose)
        for neighbour in setting.neighbours:
            self._paste_neighbour(canvas, neighbour, at, size)

    def _compose(self, canvas: Pixels, view: View, pose: Pose, setting: _Setting, size: float) -> Box:
        """Draw the scene, and return the target's box."""
        box = self._box(view, pose)
        if setting.ground:
            self._fill_ground(canvas, setting.ground, box.centre, size)
        else:
            fill(canvas, view, pose)
        for neighbour in setting.neighbours:
            self._paste_neighbour(canvas, neighbour, box.centre, size)
        if view.masked or setting.ground:
            drawn = paste(canvas, view, pose, target=True, margin=self._rng.uniform(1.05, 1.6))
            box = drawn if self._whole and min(drawn[2:]) > 1 else box
        return box

    def _fill_ground(self, canvas: Pixels, ground: View, at: tuple[float, float], size: float) -> None:
        fill(canvas, ground, Pose(*at, linear_map(size / ground.box.side, mirrored=self._mirrored)), mirror_edges=True)

    def _paste_neighbour(self, canvas: Pixels, one: _Neighbour, at: tuple[float, float], size: float) -> None:
        rng = self._rng
        linear = linear_map(size * one.size / span(*one.view.box[2:]), rng.gauss(0, 0.15), mirrored=rng.random() < 0.5)
        paste(canvas, one.view, Pose(at[0] + one.dx * size, at[1] + one.dy * size, linear), tint=one.tint)

    def _occlude(self, canvas: Pixels, box: Box, size: float) -> float:
        """Put something in front of the target, and return the share of it that is still seen."""
        left, top, width, height = (round(value) for value in box.within(Box(0, 0, len(canvas), len(canvas))))
        cover = canvas[top : top + height + 1, left : left + width + 1, 3]
        if not self._whole:
            cover[:] = 255
        before = int(cover.sum())
        occluder = self._neighbour(0.1, 0.95)
        if self._rng.random() < 0.3:  # a piece of the scenery: a pole, a branch or a wall
            ground = self._sampler.ground(self._rng)
            long = math.exp(self._rng.gauss(0, 0.7))
            box_there = Box.around(*ground.box.centre, ground.box.width / long, ground.box.height * long)
            occluder = occluder._replace(view=ground._replace(box=box_there), size=self._rng.uniform(0.8, 1.8))
        self._paste_neighbour(canvas, occluder, box.centre, size)
        return int(cover.sum()) / max(before, 1)

    def _pose(self, view: View, linear: Linear, x: float, y: float, size: float) -> Pose:
        """The pose that puts the target's box, as the user would draw it, at (`x`, `y`) with a span of `size`."""
        pose = Pose(0.0, 0.0, linear)
        return framed(pose, self._styled(self._box(view, pose)), x, y, size)

    def _box(self, view: View, pose: Pose) -> Box:
        part = self._subject.part
        return part_pose(view, part, pose).box(view._replace(box=part)) if part else pose.box(view)

    def _styled(self, box: Box) -> Box:
        (x, y), (dx, dy, wider, taller) = box.centre, self._style
        return Box.around(
            x + dx * box.width, y + dy * box.height, box.width * math.exp(wider), box.height * math.exp(taller)
        )
