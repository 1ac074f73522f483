"""A HOG descriptor of each of many candidates."""

import numpy as np

from keepsight_tracking.arrays import Floats
from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.representation.hog import CELL_PX, hog
from keepsight_tracking.representation.patches import PatchGrid, standardise

GRID = PatchGrid(24, 24)
_SIGNED = 18
_BATCH = 64  # patches whose histograms fit in the cache
DESCRIPTOR_SIZE = _SIGNED * GRID.size // CELL_PX**2


def describe(frame: Frame, box: Box, poses: Floats) -> Floats:
    """Shape (poses, DESCRIPTOR_SIZE): the signed directions in 6×6 cells, with a mean of zero and a length of one."""
    return describe_patches(GRID.grey(frame, box, poses))


def describe_patches(patches: Floats) -> Floats:
    """As `describe`, for patches on `GRID`."""
    descriptors = np.empty((len(patches), DESCRIPTOR_SIZE), np.float32)
    for start in range(0, len(patches), _BATCH):
        batch = slice(start, start + _BATCH)
        stack = (patches[batch].T * 255).astype(np.uint8, order="C").reshape(GRID.rows, GRID.columns, -1)
        descriptors[batch] = hog(stack)[:_SIGNED].reshape(DESCRIPTOR_SIZE, -1).T
    return standardise(descriptors)
