"""JPEG files: strict about lost picture data, lenient about the padding that cameras add."""

import io
import math

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from keepsight_proto.envelope import Bytes
from keepsight_proto.jpeg import is_only_padded, tidied
from keepsight_tracking.arrays import Pixels

_ORIENTATION_TAG = 0x0112
_QUALITY = 90
# EXIF orientation -> (transpose, then flip rows, then flip columns)
_UPRIGHT = {2: (0, 0, 1), 3: (0, 1, 1), 4: (0, 1, 0), 5: (1, 0, 0), 6: (1, 0, 1), 7: (1, 1, 1), 8: (1, 1, 0)}


class Jpeg:
    """Reads the header at once, so that the size can be checked first. A damaged file raises ValueError."""

    def __init__(self, data: Bytes) -> None:
        self._data, has_app1 = tidied(data)
        self._height, self._width, self._colours, _ = simplejpeg.decode_jpeg_header(self._data, strict=False)
        self._turn = _UPRIGHT.get(_orientation(self._data)) if has_app1 else None

    @property
    def size(self) -> tuple[int, int]:
        """Width and height as displayed."""
        return (self._height, self._width) if self._turn and self._turn[0] else (self._width, self._height)

    def decode(self, reduction: int = 1) -> Pixels:
        """Upright BGR or grey pixels, `reduction` times smaller."""
        options: dict[str, object] = {"colorspace": "GRAY" if self._colours == "Gray" else "BGR"}
        if reduction > 1 and min(self.size) >= 8 * reduction:
            options |= {"min_width": math.ceil(self._width / reduction), "min_factor": reduction}
            options["min_height"] = math.ceil(self._height / reduction)
        try:
            pixels: Pixels = simplejpeg.decode_jpeg(self._data, strict=True, **options)
        except ValueError as error:
            if not is_only_padded(error, self._data):
                raise
            pixels = simplejpeg.decode_jpeg(self._data, strict=False, **options)
        if pixels.shape[2] == 1:
            pixels = pixels[:, :, 0]
        if self._turn is None:
            return pixels
        transpose, flip_rows, flip_columns = self._turn
        turned = cv2.transpose(pixels) if transpose else pixels
        return np.ascontiguousarray(turned[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1], np.uint8)


def encode(pixels: Pixels) -> bytes:
    return cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, _QUALITY))[1].tobytes()


def _orientation(data: Bytes) -> int:
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
            value = image.getexif().get(_ORIENTATION_TAG)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return 1  # as viewers do, show a picture with unreadable EXIF unturned
    return value if isinstance(value, int) else 1
