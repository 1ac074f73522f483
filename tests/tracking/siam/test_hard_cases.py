"""Scenes that have broken other trackers, run through the default one.

Each runs on several grounds and objects, at other parts of a pixel, so that no processor's rounding decides it.
"""

import math
from functools import cache

import cv2
import numpy as np
import pytest

from keepsight_bench.evaluation.datasets import find_clips
from keepsight_tracking import Box, catalogue, create
from tests.support.clips import SEQUENCES, needs_clips
from tests.support.scenes import backdrop, paste, sprite

pytestmark = pytest.mark.xdist_group(catalogue.DEFAULT)


class World:
    def __init__(self, seed):
        self.seed, self.ground, self.thing = seed, backdrop(2 * seed, 640, 360), sprite(seed + 1)
        self.here = Box(300 + 1.3 * seed, 150 - 0.7 * seed, 48, 48)

    def show(self, *placed):
        picture = self.ground
        for thing, box in placed:
            picture = paste(picture, thing, box) if box else picture
        return picture

    def at(self, box):
        return self.show((self.thing, box))

    def lookalike(self, share):
        return cv2.addWeighted(self.thing, share, sprite(self.seed + 7), 1 - share, 0)

    def drawn(self, box):
        """As a person might mark it: each edge up to 2% off."""
        left, top, right, bottom = np.random.default_rng(self.seed).uniform(-0.02, 0.02, 4) * np.tile(box[2:], 2)
        return Box(box.x + left, box.y + top, box.width + right - left, box.height + bottom - top)


@pytest.fixture(params=range(3), ids="seed {}".format)
def world(request):
    return cache(World)(request.param)


def track(pictures, box, interval_s=1 / 30):
    pictures, tracker = iter(pictures), create()
    first = tracker.init(next(pictures), box, 0.0)
    return [first, *(tracker.update(picture, n * interval_s) for n, picture in enumerate(pictures, 1))]


def statuses(results):
    return [result.status for result in results]


def noisy(pictures, sigma, seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, sigma, (460, 640, 3)).astype(np.int16)
    return (cv2.add(picture, noise[(at := rng.integers(100)) : at + 360], dtype=cv2.CV_8U) for picture in pictures)


def test_a_vanished_target_is_lost_within_five_frames(world):
    pictures = [world.at(world.here.moved(n, 0)) for n in range(30)] + [world.ground] * 15
    results = track(pictures, world.drawn(world.here))
    assert set(statuses(results[:30])) == {"tracking"}
    assert all(r.status == "lost" and r.box is None and r.confidence < 0.3 for r in results[34:])


def test_the_place_of_a_target_that_fades_away_is_not_taken_for_it(world):
    shares = [max(1 - n / 60, 0) for n in range(120)]
    pictures = (cv2.addWeighted(world.at(world.here), share, world.ground, 1 - share, 0) for share in shares)
    results = track(noisy(pictures, 4, world.seed), world.drawn(world.here))
    assert set(statuses(results[:20])) == {"tracking"}
    assert set(statuses(results[90:])) == {"lost"}


@pytest.mark.parametrize("wander_px", [0, 60])
def test_a_target_that_returns_on_the_other_side_is_told_from_a_lookalike(world, wander_px):
    leaving = [world.here.moved(-10 * n, 0) for n in range(36)]
    boxes = leaving + [None] * 100 + [Box(640 - 6 * n, 120, 48, 48) for n in range(30)]
    others, other = [Box(380 + wander_px * math.sin(n / 25), 270, 48, 48) for n in range(166)], world.lookalike(0.75)
    pictures = (world.show((other, there), (world.thing, box)) for there, box in zip(others, boxes, strict=True))
    results = track(pictures, world.drawn(world.here))
    assert statuses(results).count("redetected") == 1
    assert set(statuses(results[40:136])) == {"lost"}
    assert results[-1].box.iou(boxes[-1]) > 0.7


def test_it_recovers_after_300_black_frames(world):
    scene = world.at(world.here)
    results = track([scene] * 5 + [np.zeros_like(scene)] * 300 + [scene] * 5, world.here)
    assert set(statuses(results[9:305])) == {"lost"}
    assert all(0 <= result.confidence <= 1 for result in results)
    assert results[-1].box.iou(world.here) > 0.9


def test_the_same_frame_gives_the_same_box(world):
    box = Box(64.7, 41.7, 32.6, 32.6)
    for result in track([world.at(box)] * 12, box):
        assert result.box == pytest.approx(box, abs=0.5)


@pytest.mark.parametrize("path", [[0] * 1000, [*range(0, 150, 2), *range(150, -1, -2)]], ids=["still", "out and back"])
def test_it_does_not_drift_under_sensor_noise(world, path):
    scenes = {dx: world.at(world.here.moved(dx, dx / 3)) for dx in set(path)}
    last = track(noisy((scenes[dx] for dx in path), 5, world.seed), world.here)[-1].box
    assert last.distance(world.here) < 1
    assert last[2:] == pytest.approx(world.here[2:], rel=0.02)


@pytest.mark.parametrize(("dx", "dy"), [(-8, 0), (8, 0), (0, -5), (0, 5)])
def test_sliding_over_an_edge_keeps_a_size_and_ends_lost(world, dx, dy):
    results = track((world.at(world.here.moved(dx * n, dy * n)) for n in range(56)), world.drawn(world.here))
    assert all(result.box.area > 0 for result in results if result.box)
    assert set(statuses(results[:28])) == {"tracking"}
    assert set(statuses(results[-6:])) == {"lost"}


@pytest.mark.parametrize("likeness", [0.4, 0.75, 1.0])
@pytest.mark.parametrize("in_front", [True, False], ids=["in front", "behind"])
def test_crossing_a_lookalike_keeps_the_right_one_or_says_lost(world, in_front, likeness):
    other, here = world.lookalike(likeness), world.here
    pairs = [((other, here.moved(120 - 3 * n, 8)), (world.thing, here.moved(3 * n - 120, 0))) for n in range(80)]
    results = track((world.show(*(pair if in_front else pair[::-1])) for pair in pairs), world.drawn(pairs[0][1][1]))
    for result, (_, (_, box)) in zip(results, pairs, strict=True):
        assert result.box is None or result.box.iou(box) > 0.1
    assert results[-1].box.iou(pairs[-1][1][1]) > 0.7


@pytest.mark.parametrize("angle_deg", [60, 120, 180])
def test_two_identical_dots_that_cross_are_not_swapped(world, angle_deg):
    turn = complex(math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg)))
    paths = [[complex(*world.here.centre) + 2.5 * (n - 35) * way for n in range(70)] for way in (1, turn)]

    def picture(*dots):
        canvas = world.ground.copy()
        for dot in dots:
            cv2.circle(canvas, (round(16 * dot.real) - 8, round(16 * dot.imag) - 8), 96, (240,) * 3, -1, cv2.LINE_AA, 4)
        return canvas

    first, last = (Box.around(paths[0][n].real, paths[0][n].imag, 12, 12) for n in (0, -1))
    found = track(map(picture, *paths), world.drawn(first))[-1].box
    assert found and found.iou(last) > 0.5


def test_a_thin_rod_keeps_its_size(world):
    rod, boxes = np.full((100, 3, 3), 20, np.uint8), [Box(world.here.x - 100 + 2 * n, 120, 3, 100) for n in range(80)]
    results = track((world.show((rod, box)) for box in boxes), boxes[0])
    assert min(result.box.iou(box) if result.box else 0 for result, box in zip(results, boxes, strict=True)) > 0.5
    assert results[-1].box.height == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize("change", ["dark", "bright", "grey"])
def test_a_sudden_change_of_the_whole_picture_is_held(world, change):
    mixing = {"dark": 0.3 * np.eye(3), "bright": 1.8 * np.eye(3), "grey": np.full((3, 3), 1 / 3)}[change]
    boxes = [world.here.moved(2 * n, 0) for n in range(40)]
    pictures = (cv2.transform(world.at(box), mixing if n >= 20 else np.eye(3)) for n, box in enumerate(boxes))
    results = track(noisy(pictures, 4, world.seed), world.drawn(world.here))
    assert all(result.box and result.box.iou(box) > 0.6 for result, box in zip(results, boxes, strict=True))


@needs_clips
def test_a_real_walker_is_held_when_the_lights_go_down(world):
    (clip,), rng = find_clips(SEQUENCES, names=["Crossing"], max_frames=80), np.random.default_rng(world.seed)
    truth, read = clip.load()
    pictures = [picture.pixels for picture in read]
    pictures[40:] = [np.uint8(np.clip(0.3 * one + rng.normal(0, 4, one.shape), 0, 255)) for one in pictures[40:]]
    results = track(pictures, world.drawn(Box(*truth[0])))
    assert np.mean([bool(r.box and r.box.iou(Box(*box)) > 0.4) for r, box in zip(results, truth, strict=True)]) > 0.9


@pytest.mark.parametrize("upset", ["five a second", "jump", "blur", "zoom"])
def test_it_holds_or_recovers_within_three_sharp_frames(world, upset):
    boxes = [Box(100 + (24 if upset == "five a second" else 2) * n, 150, 48, 48) for n in range(15)]
    pictures = [world.at(box) for box in boxes]
    for n in range(10, 15):
        if upset == "jump":
            pictures[n], boxes[n] = np.roll(pictures[n], 160, axis=1), boxes[n].moved(160, 0)
        elif upset == "zoom":
            pictures[n], boxes[n] = cv2.resize(pictures[n][90:270, :320], (640, 360)), boxes[n].scaled(2).moved(0, -180)
        elif upset == "blur" and n < 12:
            pictures[n] = cv2.blur(pictures[n], (31, 9))
    result = track(pictures, world.drawn(boxes[0]), 0.2)[14 if upset == "blur" else 12]
    assert result.box and result.box.iou(boxes[14 if upset == "blur" else 12]) > 0.5


@pytest.mark.parametrize("step_deg", [-18, 18])
def test_a_thin_target_is_followed_through_a_quick_quarter_turn(world, step_deg):
    layer = np.zeros((360, 640, 4), np.uint8)
    layer[170:190, 270:370] = cv2.cvtColor(cv2.resize(world.thing, (100, 20)), cv2.COLOR_BGR2BGRA)
    turns = (cv2.getRotationMatrix2D((319.5, 179.5), step_deg * min(max(n - 5, 0), 5), 1) for n in range(25))
    layers = (cv2.warpAffine(layer, turn, (640, 360)) for turn in turns)
    pictures = (np.where(turned[..., 3:] > 127, turned[..., :3], world.ground) for turned in layers)
    last = track(pictures, world.drawn(Box(270, 170, 100, 20)))[-1].box
    assert last and last.iou(Box(310, 130, 20, 100)) > 0.5


def test_the_bare_method_outlives_a_restart_on_which_it_sees_nothing(world):
    tracker = create("siam", long_term=False)
    tracker.init(world.at(world.here), world.here)
    tracker.track.trajectory.number = 40  # as after a restart from the portable core
    assert tracker.update(np.zeros_like(world.ground)).confidence < 0.05
    assert tracker.update(world.at(world.here)).status == "tracking"
