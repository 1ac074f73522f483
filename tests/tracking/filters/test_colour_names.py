import numpy as np
import pytest

from keepsight_tracking.representation.colour_names import NamedColourCells, colour_names
from keepsight_tracking.representation.hog import CHANNELS

NAMES = ("black", "grey", "white", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")


def test_plain_colours_get_their_names():
    bgr = {"black": (0, 0, 0), "white": (255, 255, 255), "red": (0, 0, 200), "green": (0, 150, 0), "blue": (200, 80, 0)}
    shares = colour_names(np.array([list(bgr.values())], np.uint8))[0]
    assert [NAMES[best] for best in shares.argmax(axis=1)] == list(bgr)
    assert shares.sum(axis=1) == pytest.approx(1)


def test_names_see_a_target_that_is_as_bright_as_its_surroundings():
    patch = np.full((48, 48, 3), (0, 102, 0), np.uint8)
    patch[16:32, 16:32] = (0, 0, 200)
    part = NamedColourCells()
    features = part.extract(part.basis(patch), patch)
    assert np.abs(features[:CHANNELS]).max() < 1e-3
    assert features[CHANNELS + NAMES.index("red"), 6, 6] > 0.5
