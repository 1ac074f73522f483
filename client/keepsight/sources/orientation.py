"""Video frames as upright BGR pixels."""

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter

from keepsight.sources.picture import Pixels


def upright(frame: av.VideoFrame, reformatter: VideoReformatter) -> Pixels:
    """Apply the display matrix, with which phones turn and mirror their video."""
    pixels = reformatter.reformat(frame, format="bgr24", threads=1).to_ndarray()
    # `frame.side_data` would tie the frame into a cycle, which holds its pixels until the collector runs.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is not None:
        (a, b, _), (c, d, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
        # A stored point (x, y) is shown at (a·x + c·y, b·x + d·y).
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels, np.uint8)
