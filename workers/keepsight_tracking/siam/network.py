"""The trained network: one copy a process, on ONNX Runtime."""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from keepsight_tracking.arrays import Floats
from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.numerics.inference import open_session
from keepsight_tracking.siam import model_files
from keepsight_tracking.siam.geometry import TARGET_PX, TEMPLATE_PX, span

_TINY = np.float32(1e-12)


class Features(NamedTuple):
    """A square `region` as the backbone sees it, whatever the target.

    `identities` describes each cell's object, but only the mean of four is trained. So `corners` has that mean, as a
    unit column, for each point at which four cells meet.
    """

    region: Box
    maps: Floats
    identities: Floats
    corners: Floats


class Template(NamedTuple):
    """The keys and values that a search attends to, for each view of the target, and a unit vector for its looks."""

    memories: Floats
    identity: Floats

    @classmethod
    def of(cls, frame: Frame, box: Box) -> "Template":
        seen = features(frame, region_about(box, TEMPLATE_PX), TEMPLATE_PX)
        size = np.array([box[2:]], np.float32) * np.float32(TEMPLATE_PX / seen.region.width)
        (memory,) = _session("memory").run(None, {"features": seen.maps, "size": size})
        return cls(memory[None], seen.corners[:, seen.corners.shape[1] // 2].copy())

    def joined(self, other: "Template") -> "Template":
        identity = self.identity + other.identity
        return Template(np.concatenate([self.memories, other.memories]), identity / (np.linalg.norm(identity) + _TINY))

    def match(self, seen: Features) -> NDArray[np.float32]:
        """For each cell, on the first axis: the logits of score and IoU, the centre's offset, and the log size.

        They are the means over the views.
        """
        run = _session("match").run
        first, *others = (run(None, {"features": seen.maps, "memory": memory})[0][0] for memory in self.memories)
        cells: Floats = sum(others, first) / len(self.memories) if others else first
        return cells


def region_about(box: Box, side_px: float) -> Box:
    """The square that shows a target in `box` at the size that the network was trained on, in a crop of `side_px`."""
    side = span(box.width, box.height) * side_px / TARGET_PX
    return Box.around(*box.centre, side, side)


def features(frame: Frame, region: Box, side_px: int) -> Features:
    pixels = cv2.cvtColor(frame.crop(region, side_px, side_px), cv2.COLOR_BGR2BGRA)
    maps, identities = _session("features").run(None, {"pixels": pixels[None]})
    pairs = identities[0, :, 1:] + identities[0, :, :-1]
    sums = (pairs[:, :, 1:] + pairs[:, :, :-1]).reshape(len(pairs), -1)
    return Features(region, maps, identities[0], sums / (np.sqrt(np.einsum("ij,ij->j", sums, sums)) + _TINY))


@cache
def _session(name: str) -> Any:
    return open_session(model_files.files()[name])
