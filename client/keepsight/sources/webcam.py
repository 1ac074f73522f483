"""A camera plugged into this machine."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np

from keepsight.sources.picture import Picture
from keepsight_proto.errors import KeepsightError


class Webcam:
    """A camera by number or device path, read through whichever OpenCV build is installed."""

    def __init__(self, device: int | str = 0) -> None:
        self.device = device

    def __iter__(self) -> Iterator[Picture]:
        try:
            import cv2
        except ImportError as error:
            raise KeepsightError("unreadable_source", "A webcam needs OpenCV: pip install opencv-python") from error
        capture = cv2.VideoCapture(self.device)
        try:
            started_s = None
            for index in count():
                ok, pixels = capture.read()
                if not ok:
                    fault = "stopped giving pictures" if index else "is missing, busy or not permitted"
                    raise KeepsightError("unreadable_source", f"Camera {self.device} {fault}.")
                now_s = time.monotonic()
                started_s = started_s or now_s
                yield Picture(index, now_s - started_s, partial(np.asarray, pixels, np.uint8))
        finally:
            capture.release()
