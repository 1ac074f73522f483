"""Image files and video frames as upright BGR pixels."""

import io
from contextlib import suppress

import av
import numpy as np
import simplejpeg
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter
from PIL import ExifTags, Image, ImageOps

from keepsight.sources.picture import Pixels
from keepsight_proto.errors import KeepsightError


def decode_image(data: bytes, name: str = "The image") -> Pixels:
    try:
        image: Image.Image = Image.open(io.BytesIO(data))
        if image.format == "JPEG" and image.mode == "RGB" and image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
            with suppress(ValueError):  # Twice as quick as Pillow, which is left the irregular files.
                return np.asarray(simplejpeg.decode_jpeg(data, "BGR"))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):
            image = _narrow(image)
        if image.mode != "RGB":
            image = image.convert("RGB")
        packed = bytearray(image.tobytes("raw", "BGR"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise KeepsightError("invalid_frame", f"{name} is damaged, too large or not an image.") from error
    return np.frombuffer(packed, np.uint8).reshape(image.height, image.width, 3)


def _narrow(image: Image.Image) -> Image.Image:
    """Lab cameras store 10, 12 or 14 bits in 16, so keep the top eight of the depth in use."""
    values = np.asarray(image).clip(0, 0xFFFF)
    depth = max(8, (int(values.max()).bit_length() + 1) // 2 * 2)
    return Image.fromarray((values >> (depth - 8)).astype(np.uint8))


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
