"""Results as "CVAT for video 1.1" annotations."""

import shutil
from tempfile import SpooledTemporaryFile
from typing import TextIO
from xml.sax.saxutils import escape, quoteattr

from keepsight.shapes import corners
from keepsight.writers.tables import Writer
from keepsight_proto.stream import Result
from keepsight_proto.targets import Box

DEFAULT_LABEL = "object"


class CvatWriter(Writer):
    """A track for each target, `outside` from where it is lost or removed. Give it frames in rising order.

    `label` must be one of the CVAT task's labels. CVAT holds a track's last box to the end of the video, so
    tracks that stop before `frame_count` are closed.
    """

    def __init__(self, file: TextIO, label: str = DEFAULT_LABEL, frame_count: int = 0) -> None:
        super().__init__(file)
        self._label = label
        self._frame_count = frame_count
        self._next_frame = 0
        # The format groups boxes by track, so each track waits in a file of its own.
        self._tracks: dict[str, SpooledTemporaryFile[str]] = {}
        self._visible: dict[str, Box] = {}

    def write(self, result: Result) -> None:
        self._add(result.frame, {target.id: target.box for target in result.targets if target.box})

    def finish(self) -> None:
        if self._next_frame < self._frame_count:
            self._add(self._next_frame, {})
        self._file.write(
            '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
            f"  <meta><task><size>{max(self._frame_count, self._next_frame)}</size><mode>interpolation</mode>"
            f"<labels><label><name>{escape(self._label)}</name></label></labels></task></meta>\n"
        )
        for number, boxes in enumerate(self._tracks.values()):
            self._file.write(f'  <track id="{number}" label={quoteattr(self._label)} source="auto">\n')
            with boxes:
                boxes.seek(0)
                shutil.copyfileobj(boxes, self._file)
            self._file.write("  </track>\n")
        self._file.write("</annotations>\n")
        super().finish()

    def _add(self, frame: int, visible: dict[str, Box]) -> None:
        for name, box in (self._visible | visible).items():
            if name not in self._tracks:
                self._tracks[name] = SpooledTemporaryFile(max_size=1 << 20, mode="w+")  # noqa: SIM115
            left, top, right, bottom = corners(box)
            self._tracks[name].write(
                f'    <box frame="{frame}" keyframe="1" outside="{int(name not in visible)}" occluded="0" '
                f'xtl="{left:.2f}" ytl="{top:.2f}" xbr="{right:.2f}" ybr="{bottom:.2f}" z_order="0"/>\n'
            )
        self._visible, self._next_frame = visible, frame + 1
