"""When the network runs, what it can find, and when a box is kept back."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from keepsight_tracking import Box, Frame, catalogue, create, restore
from keepsight_tracking.motion import camera
from keepsight_tracking.siam import constants, network, sweep
from tests.support.scenes import backdrop, paste, sprite

pytestmark = pytest.mark.xdist_group(catalogue.DEFAULT)

GROUND, HERE = backdrop(0, 640, 360), Box(200, 150, 48, 48)


@pytest.fixture
def passes(monkeypatch):
    """The regions that the backbone is run on."""
    regions, features = [], network.features
    monkeypatch.setattr(network, "features", lambda *given: regions.append(given[1]) or features(*given))
    return regions


def started(thing):
    tracker = create()
    tracker.init(paste(GROUND, thing, HERE), HERE)
    return tracker


def test_an_unchanging_target_is_followed_exactly_with_few_looks(passes):
    tracker, boxes = started(sprite(1)), [HERE.moved(n, n / 3) for n in range(1, 81)]
    results = [tracker.update(paste(GROUND, sprite(1), box)) for box in boxes]
    assert min(result.box.iou(box) for result, box in zip(results, boxes, strict=True)) > 0.9
    assert 80 // constants.schedule(1).look_every <= len(passes) < 40


def test_a_change_of_the_target_brings_a_look_on_that_very_frame(passes):
    tracker = started(sprite(1))
    for _ in range(18):
        tracker.update(paste(GROUND, sprite(1), HERE))
    passes.clear()
    tracker.update(paste(GROUND, sprite(1), HERE))
    assert not passes
    assert tracker.update(GROUND).confidence < 0.3
    assert passes


def test_a_target_that_keeps_changing_needs_the_whole_picture_only_now_and_then(passes, monkeypatch):
    tracker, views, thumbnail = started(sprite(1)), [], camera._thumbnail
    monkeypatch.setattr(camera, "_thumbnail", lambda frame: views.append(frame) or thumbnail(frame))
    for n in range(1, 65):
        changed = cv2.addWeighted(sprite(1), 0.65, sprite(n + 1), 0.35, 0)
        assert tracker.update(paste(GROUND, changed, HERE.moved(n, 0))).box.iou(HERE.moved(n, 0)) > 0.7
    assert len(views) <= 12 and len(passes) > 2 * len(views)


@pytest.mark.parametrize("seed", range(3))
def test_a_jolt_of_the_camera_between_two_thumbnails_loses_no_frame(seed):
    here = Box(400, 200, 20, 20)
    scene, tracker = paste(backdrop(seed, 800, 450), sprite(seed), here), create()
    tracker.init(scene[:360, :640], here)
    for _ in range(19):
        tracker.update(scene[:360, :640])
    assert tracker.update(scene[40:400, 130:770]).box.iou(here.moved(-130, -40)) > 0.7


@pytest.mark.parametrize("seed", range(6))
def test_a_scan_finds_the_target_wherever_it_lies_on_the_network_s_cells(seed):
    state, rng = started(sprite(seed)).track.model, np.random.default_rng(seed)
    there = HERE.moved(200, 20)
    frame = Frame(paste(GROUND, sprite(seed), there))
    for shift in rng.uniform(-60, 60, (4, 2)).tolist():
        tile = network.region_about(there.moved(*shift), constants.TILE_PX * constants.TILE_COARSENESS)
        assert any(found.box.iou(there) > 0.5 for found in sweep.scan(state, frame, tile, least=0.6))


def test_a_long_search_rests_between_its_turns(passes):
    tracker, frames = started(sprite(1)), []
    for n in range(200):
        passes.clear()
        assert tracker.update(np.full_like(GROUND, n // 4 % 2 * 40)).status == "lost" or n < 5
        frames.append(bool(passes))
    assert all(frames[:60]) and 10 <= sum(frames[-64:]) <= 20


def test_targets_share_the_backbone_s_pass_over_a_tile(passes):
    states, frame = [started(sprite(seed)).track.model for seed in (1, 2)], Frame(GROUND)
    passes.clear()
    for state in states:
        sweep.scan(state, frame, HERE.grown(6))
    assert len(passes) == 1


def test_a_doubtful_box_is_reported_lost_but_followed_until_it_is_good_again():
    tracker, said = started(sprite(1)), []
    for n, confidence in enumerate([0.3, 0.1, 0.3, 0.6, 0.3], 1):
        tracker = restore(tracker.snapshot())
        track, box = tracker.track, HERE.moved(2 * n, 0)
        look = track.look(tracker.method, Frame(paste(GROUND, sprite(1), box)))
        best = look.candidates[0]
        doubted = best._replace(estimate=replace(best.estimate, confidence=confidence))
        said.append(track.conclude(tracker.method, look, doubted))
    assert [result.status for result in said] == ["tracking", "lost", "lost", "redetected", "tracking"]
    assert said[2].box is None and said[2].last_box == said[0].box
    assert said[2].expected_box.iou(HERE.moved(6, 0)) > 0.8
