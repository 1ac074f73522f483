"""What every source yields."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


@dataclass
class Picture:
    """One frame of a source. It is decoded only if `pixels` is read."""

    index: int
    """The source's own frame number, from 0."""
    timestamp: float | None
    """Seconds from the source's start, where it has a clock."""
    decode: Callable[[], Pixels] = field(repr=False)
    name: str | None = None
    """The file's name, for a folder of images."""
    encoded: bytes | None = field(default=None, repr=False)
    """The JPEG, PNG or WebP file that the frame came as, which the service takes unchanged."""

    @cached_property
    def pixels(self) -> Pixels:
        """BGR, (height, width, 3), upright as a viewer shows it."""
        return self.decode()
