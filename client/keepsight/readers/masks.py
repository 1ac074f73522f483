"""An object's mask, from an image."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from keepsight_proto.errors import KeepsightError


def read_mask(path: Path, code: str) -> NDArray[np.bool_]:
    """True where the image is neither black nor transparent. A fault has `code`."""
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
            coloured = image.mode == "P" or len(image.getbands()) > 1
            values = np.asarray(image.convert("RGBA") if coloured else image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise KeepsightError(code, f"Cannot read the mask {path}: {error}.") from error
    if coloured:  # A cut-out is marked by its opacity, and anything else by its colour.
        values = values[..., 3] if values[..., 3].min() == 0 else values[..., :3].max(axis=2)
    # Grey masks may hold small labels. JPEG leaves faint ripples around the object, which must not count.
    return np.asarray(values > (values.max() / 2 if file.format == "JPEG" else 0))
