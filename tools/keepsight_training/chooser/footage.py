"""Episodes cut from labelled clips, often with a disturbance that the clips have too few of."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from random import Random
from typing import NamedTuple, cast

import cv2
import numpy as np

from keepsight_tracking.arrays import Pixels
from keepsight_tracking.box import Box
from keepsight_training.data.compositor import Pose, linear_map, paste
from keepsight_training.data.sampling import Sampler

_FRAMES = (100, 260)
_LEAST_VISIBLE = 0.3


class Shot(NamedTuple):
    """A picture, and the target's box if it can be seen."""

    picture: Pixels
    box: Box | None


Episode = Iterator[Shot]
Disturbance = Callable[[Shot, int], Shot]


def cut_episode(clip: Sequence[Shot], other: Sequence[Pixels], sampler: Sampler, rng: Random) -> Episode:
    """A stretch of the clip, played either way, at times faster or mirrored. It starts on a clear view.

    `other` is footage to cut away to.
    """
    boxes = [shot.box for shot in clip]
    step, count = rng.choice([1, 1, 1, 1, 2, 3]) * rng.choice([-1, 1]), rng.randint(*_FRAMES)
    starts = [at for at in range(len(clip)) if _is_clear(boxes, at)] or [at for at, box in enumerate(boxes) if box]
    start = (min if step > 0 else max)(rng.choice(starts) for _ in range(1 + min(3 * count // len(clip), 6)))
    shots = [clip[at] for at in range(start, -1 if step < 0 else len(clip), step)[:count]]
    (make,) = rng.choices(
        [None, _pan_away, _cover, partial(_cut_away, other), _change_light], [0.46, 0.14, 0.24, 0.1, 0.06]
    )
    begins = rng.randint(8, max(len(shots) // 2, 8))
    disturb = make and make(shots, sampler, rng, rng.randint(6, max(min(len(shots) // 3, 70), 6)))
    mirrored = rng.random() < 0.5
    for number, shot in enumerate(shots):
        picture, box = disturb(shot, number - begins) if disturb else shot
        if mirrored:
            picture, box = (
                cast(Pixels, cv2.flip(picture, 1)),
                box and box._replace(x=picture.shape[1] - box.x - box.width),
            )
        yield Shot(picture, box)


def _is_clear(boxes: list[Box | None], at: int) -> bool:
    near, box = boxes[max(at - 10, 0) : at + 11], boxes[at]
    return box is not None and all(other and other.area < 1.6 * box.area for other in near)


def _there_and_back(number: int, frames: int, ramp: int) -> float:
    """Rises from 0 to 1 over `ramp` frames from frame 0, stays for `frames`, and falls again."""
    return min(max(min(number, frames + 2 * ramp - number) / ramp, 0.0), 1.0)


def _pan_away(shots: list[Shot], sampler: Sampler, rng: Random, frames: int) -> Disturbance:
    """A narrower camera that follows the target, turns away from it, and turns back to frame it otherwise."""
    (height, width), first = shots[0].picture.shape[:2], cast(Box, shots[0].box)
    size = np.minimum([width, height], np.maximum([width * 0.42, height * 0.55], 2.2 * np.array(first[2:])))
    aim, ramp, away = np.array(first.centre), rng.randint(4, 16), np.zeros(2)
    reframed = np.maximum(size - first[2:], 0) * [rng.uniform(-0.4, 0.4), rng.uniform(-0.4, 0.4)]

    def disturb(shot: Shot, number: int) -> Shot:
        if shot.box:
            aim[:] += 0.25 * (shot.box.centre - aim)
        if number <= 0:
            away[:] = np.where(aim < [width / 2, height / 2], 1, -1) * size * [1, 0.2]
        turned = away * _there_and_back(number, frames, ramp) + reframed * min(max((number - ramp) / frames, 0), 1)
        corner = np.clip(aim - size / 2 + turned, 0, [width, height] - size)
        left, top, across, down = (int(value) for value in (*corner, *size))
        box = shot.box and shot.box.moved(-left, -top)
        window = Box(0, 0, across, down)
        seen = box.within(window) if box and box.cover(window) > _LEAST_VISIBLE else None
        return Shot(np.ascontiguousarray(shot.picture[top : top + down, left : left + across]), seen)

    return disturb


def _cover(shots: list[Shot], sampler: Sampler, rng: Random, frames: int) -> Disturbance:
    """A piece of scenery slides over the target, stays with it, and slides off the other side."""
    scenery, angle, ramp = sampler.ground(rng), rng.uniform(0, 2 * math.pi), rng.choice([1, 1, 3, 6, 12])
    own = rng.random() < 0.6  # a piece of this very scene looks the most like a target that has simply gone

    def disturb(shot: Shot, number: int) -> Shot:
        if not (shot.box and 0 < number < frames + 2 * ramp):
            return shot
        canvas, box = cast(Pixels, cv2.cvtColor(shot.picture, cv2.COLOR_BGR2BGRA)), shot.box
        slid = (1 - _there_and_back(number, frames, ramp)) * (1.4 if number < ramp else -1.4)
        over = box.grown(1.6).moved(slid * box.width * math.cos(angle), slid * box.height * math.sin(angle))
        side = 1 if box.centre[0] < canvas.shape[1] / 2 else -1
        beside = box.grown(1.6).moved(side * 1.6 * box.width, 0)
        if own and beside.cover(Box(0, 0, *canvas.shape[1::-1])) > 0.85:
            paste(canvas, scenery._replace(picture=canvas.copy(), box=beside), Pose(*over.centre, linear_map(1.0)))
        else:
            linear = linear_map(over.side / scenery.box.side, stretch=math.log(box.width / box.height) / 2)
            paste(canvas, scenery, Pose(*over.centre, linear))
        hidden = box.cover(over.grown(0.9)) > 1 - _LEAST_VISIBLE
        return Shot(cast(Pixels, cv2.cvtColor(canvas, cv2.COLOR_BGRA2BGR)), None if hidden else box)

    return disturb


def _cut_away(other: Sequence[Pixels], shots: list[Shot], sampler: Sampler, rng: Random, frames: int) -> Disturbance:
    """The picture cuts to other footage for a while."""
    size, pictures = shots[0].picture.shape[1::-1], other or [sampler.ground(rng).picture[..., :3]]

    def disturb(shot: Shot, number: int) -> Shot:
        if not 0 <= number < frames:
            return shot
        return Shot(cast(Pixels, cv2.resize(pictures[min(number, len(pictures) - 1)], size)), None)

    return disturb


def _change_light(shots: list[Shot], sampler: Sampler, rng: Random, frames: int) -> Disturbance:
    """The lights go down or flare, or the camera turns to its grey night mode, all at once and with noise."""
    gain, grey = rng.choice([0.25, 0.3, 0.45, 1.8]), rng.random() < 0.3
    height, width = shots[0].picture.shape[:2]
    noise = np.random.default_rng(rng.getrandbits(32)).normal(0, rng.uniform(1, 6), (height + 50, width, 3))
    grain = noise.astype(np.int8)
    mixing = (np.full((3, 3), 1 / 3) if grey else np.eye(3)) * gain

    def disturb(shot: Shot, number: int) -> Shot:
        if number < 0:
            return shot
        top = rng.randrange(50)
        changed = cv2.add(cv2.transform(shot.picture, mixing), grain[top : top + height], dtype=cv2.CV_8U)
        return shot._replace(picture=cast(Pixels, changed))

    return disturb
