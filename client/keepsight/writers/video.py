"""Annotated video that ordinary players open: H.264, 4:2:0, with each frame at its own time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from os import PathLike
from typing import Self

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from keepsight.sources.picture import Pixels
from keepsight.writers.drawing import draw
from keepsight_proto.errors import KeepsightError
from keepsight_proto.targets import TargetResult

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv")
DEFAULT_FPS = 30.0
TICK_S = Fraction(1, 90_000)
BT709 = 1


class VideoWriter:
    """Takes its size from the first frame. `fps` spaces the frames that have no timestamp."""

    def __init__(self, path: str | PathLike[str], fps: float | None = None) -> None:
        self._path = path
        self.fps = fps or DEFAULT_FPS
        self._reformatter = VideoReformatter()
        self._origin_s: float | None = None
        self._last_tick = -1
        with self._named_errors():
            self._container = av.open(f"file:{path}", "w", options={"movflags": "+faststart"})
            options = {"preset": "superfast", "crf": "21", "bf": "0"}
            self._stream = self._container.add_stream("libx264", Fraction(self.fps).limit_denominator(1001), options)
        codec = self._stream.codec_context
        codec.time_base, codec.pix_fmt, codec.color_range = TICK_S, "yuv420p", ColorRange.MPEG
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709

    def write(self, pixels: Pixels, targets: Iterable[TargetResult], timestamp: float | None = None) -> None:
        """Add a frame of BGR pixels, which are left as they are."""
        # 4:2:0 needs even sides. Padding keeps every pixel where its coordinates say.
        canvas = np.pad(pixels, [(0, len(pixels) % 2), (0, pixels.shape[1] % 2), (0, 0)], mode="edge")
        draw(canvas, targets)
        if self._last_tick < 0:
            self._stream.height, self._stream.width = canvas.shape[:2]
        with self._named_errors():
            frame = self._reformatter.reformat(
                av.VideoFrame.from_numpy_buffer(canvas, format="bgr24"),
                self._stream.width,
                self._stream.height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            frame.time_base, frame.pts = TICK_S, self._tick(timestamp)
            self._container.mux(self._stream.encode(frame))

    def finish(self) -> None:
        """Complete the file. Leaving a `with` block calls this."""
        with self._named_errors(), self._container:
            if self._last_tick >= 0:
                self._container.mux(self._stream.encode(None))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    def _tick(self, timestamp: float | None) -> int:
        if timestamp is None:
            tick = 0 if self._last_tick < 0 else self._last_tick + round(1 / self.fps / TICK_S)
        else:
            self._origin_s = timestamp if self._origin_s is None else self._origin_s
            tick = round((timestamp - self._origin_s) / TICK_S)
        # Matroska counts in milliseconds, and no two frames may share a time.
        self._last_tick = max(tick, self._last_tick + 90) if self._last_tick >= 0 else 0
        return self._last_tick

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise KeepsightError("unwritable_output", f"Cannot write {self._path}: {reason}.") from error
