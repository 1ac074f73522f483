"""Which frames of a source are tracked, in what order."""

import logging
from dataclasses import dataclass

from keepsight_cli.tracking.corrections import Script
from keepsight_proto.errors import KeepsightError
from keepsight_proto.targets import Target

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Span:
    """The user's choice of frames. `start` is the one that the marks are on."""

    start: int | None = None
    first: int = 0
    last: int | None = None
    every: int = 1
    direction: str = "forward"


@dataclass(frozen=True)
class Plan:
    """Both legs begin with `start`. A leg that is not tracked is empty."""

    script: Script
    start: int
    backward: list[int]
    forward: list[int]

    def __len__(self) -> int:
        return len(self.backward) + len(self.forward)


def scripted(span: Span, marks: dict[str, Target], corrections: Script, last: int | None = None) -> tuple[int, Script]:
    """The frame to start on, and the corrections with the marks added to it."""
    backward, start = span.direction == "backward", span.start
    boxed = [frame for frame, changes in corrections.items() if any(changes.values())]
    if not marks and not boxed:
        raise KeepsightError("invalid_box", "Say what to track, with --box X,Y,WIDTH,HEIGHT.")
    if start is None and marks:
        start = last if backward and last is not None else span.first
    elif start is None:
        start = max(boxed) if backward else min(boxed)
    if start < span.first or (last is not None and start > last):
        raise KeepsightError(
            "invalid_request", f"Frame {start} is not in frames {span.first} to {'the end' if last is None else last}."
        )
    return start, corrections | {start: {**marks, **corrections.get(start, {})}}


def plan_clip(span: Span, marks: dict[str, Target], corrections: Script, frame_count: int) -> Plan:
    if (beyond := max(corrections, default=0)) >= frame_count:
        raise KeepsightError("invalid_request", f"There is no frame {beyond}: the source has {frame_count}, from 0.")
    last = frame_count - 1 if span.last is None else min(span.last, frame_count - 1)
    start, script = scripted(span, marks, corrections, last)
    low = start if span.direction == "forward" else span.first
    high = start if span.direction == "backward" else last
    if unused := [frame for frame in script if not low <= frame <= high]:
        logger.warning("The corrections on %d frames outside %d to %d are not used.", len(unused), low, high)
    # A corrected frame is visited even where --every would step over it.
    frames = sorted({*range(low + (start - low) % span.every, high + 1, span.every), *script} - set(unused))
    backward = [frame for frame in reversed(frames) if frame <= start] if low < start else []
    forward = [frame for frame in frames if frame >= start] if high > start or not backward else []
    return Plan(script, start, backward, forward)
