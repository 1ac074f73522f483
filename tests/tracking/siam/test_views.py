"""The views of a target that the network matches: when each is taken, and what it finds."""

import cv2
import numpy as np
import pytest

from keepsight_tracking import Box, Frame, Mark, Scene, catalogue, create
from tests.support.scenes import backdrop, paste, sprite

pytestmark = pytest.mark.xdist_group(catalogue.DEFAULT)

HERE = Box(200, 150, 48, 48)


def changed(seed, share):
    """From a sprite to a striped ball."""
    first = sprite(seed + 1)
    y, x = np.indices(first.shape[:2]) / len(first) - 0.5
    stripes = np.where(np.sin(20 * (x + y))[..., None] > 0, (240, 240, 240), (20, 20, 160))
    ball = stripes * (np.hypot(x, y) < 0.5)[..., None]
    return cv2.addWeighted(first, 1 - share, np.uint8(ball), share, 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_target_that_has_changed_is_found_again_as_it_last_looked(seed):
    ground, there, tracker = backdrop(seed, 640, 360), HERE.moved(230, 60), create()
    tracker.init(paste(ground, changed(seed, 0), HERE), HERE)
    for n in range(1, 160):
        tracker.update(paste(ground, changed(seed, min(n / 150, 0.85)), HERE.moved(n / 4, 0)))
    assert [tracker.update(ground) for _ in range(20)][-1].status == "lost"
    found = [tracker.update(paste(ground, changed(seed, 0.85), there)) for _ in range(30)][-1].box
    assert found and found.iou(there) > 0.6


def test_the_recent_view_joins_only_once_lost_and_is_not_taken_while_an_edge_cuts_the_target():
    ground, tracker, viewed = backdrop(0, 640, 360), create(), {}
    tracker.init(paste(ground, sprite(1), HERE), HERE)
    for n in range(1, 100):
        tracker.update(paste(ground, sprite(1), HERE.moved(-min(4 * n, 204), 0)))
        viewed[n] = tracker.track.model.viewed_at, len(tracker.track.model.template.memories)
    assert viewed[40][0] > 0 and viewed[40][1] == 1
    assert viewed[99][0] == viewed[52][0]
    for _ in range(6):
        tracker.update(ground)
    assert len(tracker.track.model.template.memories) == 2


@pytest.mark.parametrize("seed", range(3))
def test_a_target_marked_on_an_edge_gets_a_new_first_view_even_while_another_overlaps_it(seed):
    ground, whole, scene = backdrop(seed, 640, 360), Box(0, 0, 640, 360), Scene()
    for n in range(30):
        boxes = {"entering": Box(3 * n - 24, 150, 48, 48), "beside": Box(3 * n - 18, 183, 48, 48)}
        picture = paste(paste(ground, sprite(seed + 5), boxes["beside"]), sprite(seed + 1), boxes["entering"])
        results = scene.step(
            Frame(picture), {} if n else {name: Mark(box.within(whole)) for name, box in boxes.items()}
        )
    assert not scene.targets["entering"].track.model.entering
    assert results["entering"].box.cover(boxes["entering"]) > 0.8
