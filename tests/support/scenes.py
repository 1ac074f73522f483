"""Generated scenes with exact ground truth."""

import cv2
import numpy as np

from keepsight_tracking import Box


def texture(seed, width, height, grain_px, low=0, high=256):
    coarse = np.random.default_rng(seed).integers(low, high, (height // grain_px + 2, width // grain_px + 2, 3))
    return cv2.resize(coarse.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)


def backdrop(seed=0, width=320, height=240):
    """A dull, greenish ground with coarse and fine detail."""
    ground = cv2.addWeighted(
        texture(seed, width, height, 30, 50, 150), 0.7, texture(seed + 1, width, height, 5), 0.12, 0
    )
    return cv2.add(ground, (10, 30, 0, 0))


def sprite(seed=1, side=64):
    """A reddish object with a pattern of its own."""
    pattern = cv2.addWeighted(texture(seed, side, side, 11), 0.75, texture(seed + 100, side, side, 4), 0.25, 0)
    pattern = cv2.multiply(cv2.convertScaleAbs(pattern, alpha=1.6, beta=-70), (0.8, 0.6, 1.0, 0))
    return cv2.add(pattern, (0, 0, 70, 0))


def paste(picture, thing, box):
    """A copy of the picture with `thing` stretched over `box`, to a fraction of a pixel."""
    height, width = thing.shape[:2]
    across, down = box[2] / width, box[3] / height
    to_picture = np.array([[across, 0, box[0] + across / 2 - 0.5], [0, down, box[1] + down / 2 - 0.5]])
    size = picture.shape[1::-1]
    layer = cv2.warpAffine(thing, to_picture, size, borderMode=cv2.BORDER_REPLICATE)
    cover = cv2.warpAffine(np.ones((height, width), np.float32), to_picture, size)
    return cv2.blendLinear(layer, picture, cover, 1 - cover)


def wander(count, seed=1):
    """Pictures of an object on a curved path, and its boxes."""
    ground, thing = backdrop(seed), sprite(seed)
    boxes = [Box(80 + 2.0 * n, 90 + 15 * float(np.sin(n / 8)), 48, 48) for n in range(count)]
    return [paste(ground, thing, box) for box in boxes], boxes


def leave_and_return(before=14, away=12, after=14, seed=1):
    """The object wanders, vanishes, and appears where it was last seen. Its box is None while it is away."""
    pictures, boxes = wander(before + after, seed)
    return (
        pictures[:before] + [backdrop(seed)] * away + pictures[before:],
        boxes[:before] + [None] * away + boxes[before:],
    )
