"""Where a target lies in a crop, and where the picture ends."""

from random import Random
from typing import NamedTuple

import cv2

from keepsight_tracking.arrays import Pixels
from keepsight_tracking.box import Box
from keepsight_tracking.siam.geometry import TARGET_PX, TEMPLATE_PX, span
from keepsight_training.data.compositor import Pose
from keepsight_training.data.objects import View


def framed(
    pose: Pose, box: Box, x: float = TEMPLATE_PX / 2, y: float = TEMPLATE_PX / 2, size: float = TARGET_PX
) -> Pose:
    """The pose, zoomed and moved so that what lay in `box` is centred on (`x`, `y`) with a span of `size`."""
    zoom, (old_x, old_y), (a, b, c, d) = size / span(box.width, box.height), box.centre, pose.linear
    linear = a * zoom, b * zoom, c * zoom, d * zoom
    return Pose(x + (pose.x - old_x) * zoom, y + (pose.y - old_y) * zoom, linear, pose.bend * zoom, pose.phase)


def part_pose(view: View, part: Box, pose: Pose) -> Pose:
    (a, b, c, d), dx, dy = pose.linear, part.centre[0] - view.box.centre[0], part.centre[1] - view.box.centre[1]
    return Pose(pose.x + a * dx + b * dy, pose.y + c * dx + d * dy, pose.linear)


class Edge(NamedTuple):
    """The picture ends above, below, left or right, by its `side`, and `inset` of the way into a target's box.

    Its last pixels are repeated, as in a tracker's crop, unless it has a `black` border.
    """

    side: int
    inset: float
    black: bool

    @classmethod
    def draw(cls, rng: Random, least_inset: float, most_inset: float) -> "Edge":
        return cls(rng.choice([0, 1, 1, 2, 2, 3, 3]), rng.uniform(least_inset, most_inset), rng.random() < 0.2)


def cut_off(canvas: Pixels, box: Box, edge: Edge) -> Box:
    """End the picture, and return what is left of the box."""
    side_px, inset = len(canvas), edge.inset
    x, y, width, height = box
    gaps = (
        y + inset * height,
        side_px - y - (1 - inset) * height,
        x + inset * width,
        side_px - x - (1 - inset) * width,
    )
    top, bottom, left, right = (
        min(max(int(gap), 0), side_px - 8) * (side == edge.side) for side, gap in enumerate(gaps)
    )
    kept = canvas[top : side_px - bottom, left : side_px - right].copy()
    cv2.copyMakeBorder(
        kept, top, bottom, left, right, cv2.BORDER_CONSTANT if edge.black else cv2.BORDER_REPLICATE, canvas
    )
    far = 10.0 * side_px
    low_x, low_y = left or -far, top or -far
    high_x, high_y = side_px - right if right else far, side_px - bottom if bottom else far
    left_over = box.within(Box(low_x, low_y, high_x - low_x, high_y - low_y))
    return left_over._replace(width=max(left_over.width, 1.0), height=max(left_over.height, 1.0))
