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
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from keepsight import Client
from keepsight.sources import ImageFolder, NetworkCamera, Packet, Picture, VideoFile, Webcam
from keepsight_cli.tracking.corrections import Script
from keepsight_cli.tracking.legs import Engine, Leg
from keepsight_cli.tracking.outputs import STANDARD_OUTPUT, Destinations, Outputs
from keepsight_cli.tracking.plan import Span, plan_clip, scripted
from keepsight_cli.tracking.remote import remote_engine
from keepsight_cli.tracking.runs import Progress, chosen, kept_up, run_camera, run_clip, run_relayed
from keepsight_proto.errors import KeepsightError
from keepsight_proto.stream import Mode, Result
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
class Method:
    """Where and how to track. Without `servers`, in this process."""

    tracker: str | None
    options: dict[str, Any]
    servers: Sequence[str]
    api_key: str | None
    window: bool
    jpeg_quality: int | None
    patience_s: float

    @contextmanager
    def engine(self, mode: Mode) -> Iterator[Engine]:
        if not self.servers:
            from keepsight_cli.tracking.local import local_engine  # Loads the trackers, which a relay does not need.

            yield local_engine(self.tracker, self.options, warm=mode == "live")
            return
        with Client(self.servers, self.api_key, patience_s=self.patience_s) as client:
            yield remote_engine(
                client,
                tracker=self.tracker,
                options=self.options,
                mode=mode,
                window=self.window,
                jpeg_quality=self.jpeg_quality,
            )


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
            items: Iterable[Picture | Packet] = chosen(camera, span, start, script)
            if not self.method.servers:
                items = kept_up(chosen(camera, span, start, script), leg)
            elif isinstance(camera, NetworkCamera) and not needs_pixels:
                items = chosen(camera.relay(), span, start, script)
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
