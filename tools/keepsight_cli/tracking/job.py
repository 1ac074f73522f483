"""What `keepsight track` does with its arguments."""

import logging
import os
import re
import signal
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from keepsight.sources import ImageFolder, NetworkCamera, Packet, Picture, VideoFile, Webcam
from keepsight_cli.tracking.cameras import chosen, kept_up, run_camera
from keepsight_cli.tracking.corrections import Script
from keepsight_cli.tracking.engines import Method
from keepsight_cli.tracking.legs import Leg
from keepsight_cli.tracking.outputs import STANDARD_OUTPUT, Destinations, Outputs
from keepsight_cli.tracking.plan import Span, plan_clip, scripted
from keepsight_cli.tracking.runs import Progress, run_clip, run_relayed
from keepsight_proto.errors import KeepsightError
from keepsight_proto.stream import Result
from keepsight_proto.targets import Target

logger = logging.getLogger(__name__)

Source = VideoFile | ImageFolder | Webcam | NetworkCamera


def open_source(text: str, fps: float | None, patience_s: float) -> Source:
    if "://" in text:
        return NetworkCamera(text, patience_s)
    if os.path.isdir(text):
        return ImageFolder(text, fps)
    if camera := re.fullmatch(r"(?:/dev/video)?(\d+)", text):
        return VideoFile(text) if os.path.isfile(text) else Webcam(int(camera[1]))
    return VideoFile(text)


@dataclass(frozen=True)
class Job:
    source: Source
    marks: dict[str, Target]
    corrections: Script
    span: Span
    method: Method
    destinations: Destinations
    quiet: bool

    def run(self, other_inputs: Sequence[Path]) -> None:
        source = self.source
        files = (
            source.files if isinstance(source, ImageFolder) else [source.path] if isinstance(source, VideoFile) else []
        )
        self.destinations.check([*files, *other_inputs])
        # A supervisor's stop must complete the files, as Ctrl-C does.
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            if isinstance(source, VideoFile | ImageFolder):
                self._clip(source)
            else:
                self._camera(source)
        finally:
            signal.signal(signal.SIGTERM, handler)

    def _clip(self, clip: VideoFile | ImageFolder) -> None:
        method, plan = self.method, plan_clip(self.span, self.marks, self.corrections, len(clip))
        with (
            method.engine("every_frame") as engine,
            Outputs(self.destinations, clip.fps, len(clip)) as outputs,
            self._progress(len(plan)) as progress,
        ):
            if isinstance(clip, VideoFile) and method.servers and not (method.window or method.jpeg_quality):
                missed = run_relayed(clip, plan, engine, outputs, progress)
            else:
                missed = run_clip(clip, plan, engine, outputs, progress)
        if missed:
            raise KeepsightError("invalid_frame", f"Frames left out: {_listed(missed)}. The others are written.")

    def _camera(self, camera: Webcam | NetworkCamera) -> None:
        span = self.span
        if span.direction != "forward":
            raise KeepsightError("invalid_request", "A camera can only be tracked forward.")
        start, script = scripted(span, self.marks, self.corrections, span.last)
        with self.method.engine("live") as engine, Outputs(self.destinations) as outputs, self._progress() as progress:
            leg = Leg(engine, script, keep_pictures=outputs.wants_pictures)
            # Packets can be relayed only whole and unseen.
            needs_pixels = outputs.wants_pictures or self.method.window or span.every > 1 or script.keys() != {0}
            items: Iterable[Picture | Packet]
            if not self.method.servers:
                items = kept_up(chosen(camera, span, start, script), leg)
            elif isinstance(camera, NetworkCamera) and not needs_pixels:
                items = chosen(camera.relay(), span, start, script)
            else:
                items = chosen(camera, span, start, script)
            run_camera(items, leg, outputs, progress)
        if +leg.missed:
            logger.warning("Frames left out: %s.", _listed(+leg.missed))

    @contextmanager
    def _progress(self, total: int | None = None) -> Iterator[Progress]:
        rows_on_screen = STANDARD_OUTPUT in self.destinations.tables and os.isatty(1)
        # None leaves the bar out where nobody watches, such as in a log.
        bar = tqdm(total=total, unit=" frames", disable=self.quiet or rows_on_screen or None)

        def advance(result: Result) -> None:
            lost = sum(target.box is None for target in result.targets)
            bar.set_postfix_str(f"{lost} lost" if lost else "", refresh=False)
            bar.update()

        with bar, logging_redirect_tqdm():
            yield advance


def _listed(missed: Counter[str]) -> str:
    return ", ".join(f"{count} {cause}" for cause, count in missed.items())
