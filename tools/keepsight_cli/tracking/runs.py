"""A whole run: a clip in either direction, or a camera until it is stopped."""

import logging
from array import array
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from tempfile import TemporaryFile
from typing import Protocol, TypeVar

import msgspec

from keepsight.sources import Packet, Picture, VideoFile, newest
from keepsight_cli.tracking.corrections import Script
from keepsight_cli.tracking.legs import Engine, Leg
from keepsight_cli.tracking.outputs import Outputs
from keepsight_cli.tracking.plan import Plan, Span
from keepsight_proto.errors import KeepsightError
from keepsight_proto.stream import Result

logger = logging.getLogger(__name__)

Progress = Callable[[Result], None]
Item = TypeVar("Item", bound=Picture | Packet)

CAMERA_BACKLOG = 16


class Clip(Protocol):
    def read(self, indices: Sequence[int]) -> Iterator[Picture]: ...


def run_clip(clip: Clip, plan: Plan, engine: Engine, outputs: Outputs, progress: Progress) -> Counter[str]:
    """Returns how many frames have no result, by cause."""
    missed: Counter[str] = Counter()
    if plan.backward:
        _run_backward(clip, plan, Leg(engine, plan.script, missed, backward=True), outputs, progress)
    if plan.forward:
        leg = Leg(engine, plan.script, missed, outputs.wants_pictures)
        _run(_pictures(clip, plan.forward, plan.script), leg, outputs, progress)
    return missed


def run_relayed(video: VideoFile, plan: Plan, engine: Engine, outputs: Outputs, progress: Progress) -> Counter[str]:
    """As `run_clip`, but leaves the decoding to the server if the plan allows, which sends a hundredth of the bytes."""
    # Packets come out of order, so which targets there are to end is not known as they are sent.
    ends_targets = any(None in changes.values() for changes in plan.script.values())
    if len(plan.forward) < len(video) or ends_targets or outputs.wants_pictures or not video.is_relayable():
        return run_clip(video, plan, engine, outputs, progress)
    leg = Leg(engine, plan.script)
    _run(video.packets(), leg, outputs, progress)
    return leg.missed


def run_camera(items: Iterable[Picture | Packet], leg: Leg, outputs: Outputs, progress: Progress) -> None:
    """Until Ctrl-C, which is how such a run ends."""
    try:
        _run(items, leg, outputs, progress)
    except KeyboardInterrupt:
        if not outputs.frames:
            raise


def chosen(items: Iterable[Item], span: Span, start: int, script: Script) -> Iterator[Item]:
    """A camera's frames within the span."""
    for index, item in enumerate(items):
        if index >= start and ((index - start) % span.every == 0 or index in script):
            yield item
        if index == span.last:
            return


def kept_up(pictures: Iterable[Picture], leg: Leg) -> Iterator[Picture]:
    """Drop the oldest pictures when tracking here falls behind, but never one that the script needs."""
    pinned: list[Picture] = []

    def numbered() -> Iterator[tuple[int, Picture]]:
        for number, picture in enumerate(pictures):
            if picture.index in leg.script:
                pinned.append(picture)
            yield number, picture

    with closing(newest(numbered(), CAMERA_BACKLOG)) as recent:
        taken = 0
        for number, picture in recent:
            while pinned and pinned[0].index <= picture.index:
                if (needed := pinned.pop(0)) is not picture:
                    taken += 1
                    yield needed
            leg.missed["dropped"] = number - taken
            taken += 1
            yield picture


def _pictures(clip: Clip, indices: Sequence[int], script: Script) -> Iterator[Picture]:
    """A clip leaves out what it cannot decode, which must not take a mark with it."""
    awaited = deque(index for index in indices if script.get(index))
    for picture in clip.read(indices):
        if awaited and abs(picture.index - indices[0]) > abs(awaited[0] - indices[0]):
            break
        if awaited and picture.index == awaited[0]:
            awaited.popleft()
        yield picture
    if awaited:
        raise KeepsightError("invalid_frame", f"Frame {awaited[0]} cannot be decoded. Mark the target on another.")


def _run(items: Iterable[Picture | Packet], leg: Leg, outputs: Outputs, progress: Progress) -> None:
    with closing(leg.run(items)) as results:
        for result, picture in results:
            outputs.write(result, picture)
            progress(result)


def _run_backward(clip: Clip, plan: Plan, leg: Leg, outputs: Outputs, progress: Progress) -> None:
    """Results wait on disk until the leg ends, or fails, and are then written in rising order."""
    with TemporaryFile() as spool:
        ends, indices = array("q", [0]), array("q")
        try:
            with closing(leg.run(_pictures(clip, plan.backward, plan.script))) as results:
                for result, _ in results:
                    progress(result)
                    if not (plan.forward and result.frame == plan.start):
                        ends.append(ends[-1] + spool.write(msgspec.msgpack.encode(result)))
                        indices.append(result.frame)
        finally:
            pictures = _reread(clip, indices[::-1] if outputs.wants_pictures else ())
            for end, start in pairwise(reversed(ends)):
                spool.seek(start)
                outputs.write(msgspec.msgpack.decode(spool.read(end - start), type=Result), next(pictures, None))


def _reread(clip: Clip, indices: Sequence[int]) -> Iterator[Picture]:
    """The source may be what failed, and the rows must be saved even so."""
    try:
        yield from clip.read(indices)
    except KeepsightError as error:
        logger.warning("The video lacks some frames: %s", error)
