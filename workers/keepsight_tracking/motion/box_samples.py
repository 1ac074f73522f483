"""Boxes drawn about another, as candidates or as examples of a given overlap. Each is a row x, y, width, height."""

from dataclasses import dataclass

import numpy as np

from keepsight_tracking.arrays import Floats
from keepsight_tracking.box import Box
from keepsight_tracking.motion.poses import Spread, affine_maps

_OVERDRAW = 4


def scatter(box: Box, spread: Spread, count: int, rng: np.random.Generator) -> Floats:
    maps = affine_maps(box, spread.steps(count, rng))
    sizes = maps.diagonal(axis1=1, axis2=2)
    return np.hstack([maps[..., 2] + box.centre - sizes / 2, sizes], dtype=np.float32)


def overlaps(boxes: Floats, box: Box) -> Floats:
    """Each row's intersection over union with `box`."""
    ends = np.minimum(boxes[:, :2] + boxes[:, 2:], (box.x + box.width, box.y + box.height))
    common = np.maximum(ends - np.maximum(boxes[:, :2], box[:2]), 0).prod(axis=1)
    return np.asarray(common / (boxes[:, 2:].prod(axis=1) + box.area - common), np.float32)


@dataclass(frozen=True)
class Examples:
    """Boxes scattered by each of `spreads` alike, whose overlap with the target is from `least` to `most`."""

    spreads: tuple[Spread, ...]
    least: float = 0.0
    most: float = 1.0

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Floats:
        """Always `count`: if too few fit, as about a very thin box, the nearest misses make up the number."""
        each = -(-_OVERDRAW * count // len(self.spreads))
        boxes = rng.permutation(np.concatenate([scatter(box, spread, each, rng) for spread in self.spreads]))
        overlap = overlaps(boxes, box)
        miss = np.abs(overlap - np.clip(overlap, self.least, self.most))
        return boxes[np.argsort(miss, kind="stable")[:count]]
