"""What every source yields."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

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


@dataclass(frozen=True)
class Packet:
    """One H.264 or H.265 access unit in Annex B form. A keyframe carries its parameter sets."""

    codec: Literal["h264", "h265"]
    data: bytes = field(repr=False)
    timestamp: float
    """Presentation time in seconds. With B-frames it does not rise from packet to packet."""
    keyframe: bool
    index: int | None = None
    """The number of its frame in a file. A camera's packet has none until it is decoded."""
