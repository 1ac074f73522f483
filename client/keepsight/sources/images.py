"""Image files as upright BGR pixels."""

import io
from contextlib import suppress
from dataclasses import dataclass

import av
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageFile, ImageOps

from keepsight.sources.picture import Pixels
from keepsight_proto.bit_depth import narrowed
from keepsight_proto.errors import KeepsightError
from keepsight_proto.jpeg import is_only_padded, tidied

_FAULTS = (OSError, ValueError, SyntaxError, av.FFmpegError, Image.DecompressionBombError)


@dataclass
class ImageDecoder:
    """Decodes one source's images. `bit_depth` is the most that its 16-bit files have used so far."""

    bit_depth: int = 8

    def decode(self, data: bytes, name: str = "The image") -> Pixels:
        try:
            image = Image.open(io.BytesIO(data))
            if image.format in ("JPEG", "MPO"):
                return _turned(_jpeg(data), image)
            if image.mode.startswith("I"):
                grey = np.asarray(ImageOps.exif_transpose(image)).clip(0, 0xFFFF)
                pixels, self.bit_depth = narrowed(np.dstack([grey] * 3), self.bit_depth)
                return pixels
            if _is_wide(image):
                pixels, self.bit_depth = narrowed(_wide_colours(data), self.bit_depth)
                return _turned(pixels, image)
            ImageOps.exif_transpose(image, in_place=True)
            packed = bytearray((image if image.mode == "RGB" else image.convert("RGB")).tobytes("raw", "BGR"))
        except _FAULTS as error:
            raise KeepsightError("invalid_frame", f"{name} is damaged, too large or not an image.") from error
        return np.frombuffer(packed, np.uint8).reshape(image.height, image.width, 3)


def _jpeg(data: bytes) -> Pixels:
    """Pillow would paint over lost data, and takes twice as long."""
    clean, _ = tidied(data)
    try:
        return np.asarray(simplejpeg.decode_jpeg(clean, "BGR", strict=True))
    except ValueError as warning:
        if not is_only_padded(warning, clean):
            raise
        return np.asarray(simplejpeg.decode_jpeg(clean, "BGR", strict=False))


def _is_wide(image: ImageFile.ImageFile) -> bool:
    return image.format in ("PNG", "TIFF") and any(";16" in str(tile.args) for tile in image.tile)


def _wide_colours(data: bytes) -> np.ndarray:
    """Pillow keeps only the top eight of a colour's sixteen bits."""
    with av.open(io.BytesIO(data), "r", metadata_errors="replace") as container:
        for frame in container.decode(video=0):
            return frame.to_ndarray(format="rgb48le")[..., ::-1].copy()
    raise ValueError("no picture")


def _turned(pixels: Pixels, image: Image.Image) -> Pixels:
    """`pixels` under the EXIF orientation of `image`. As viewers do, it ignores EXIF that cannot be read."""
    with suppress(*_FAULTS):
        if (orientation := image.getexif().get(ExifTags.Base.Orientation, 1)) != 1:
            stored = Image.fromarray(pixels)
            stored.getexif()[ExifTags.Base.Orientation] = orientation
            return np.array(ImageOps.exif_transpose(stored))
    return pixels
