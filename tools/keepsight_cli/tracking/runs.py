"""A run on a clip, in either direction."""

import logging
from array import array
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from tempfile import TemporaryFile
from typing import Protocol

import msgspec

from keepsight.sources import Packet, Picture, VideoFile
from keepsight_cli.tracking.corrections import Script
from keepsight_cli.tracking.legs import Engine, Leg
from keepsight_cli.tracking.outputs import Outputs
from keepsight_cli.tracking.plan import Plan
from keepsight_proto.errors import KeepsightError
from keepsight_proto.stream import Result

logger = logging.getLogger(__name__)

Progress = Callable[[Result], None]


class Clip(Protocol):
    def read(self, indices: Sequence[int]) -> Iterator[Picture]: ...


def run_clip(clip: Clip, plan: Plan, engine: Engine, outputs: Outputs, progress: Progress) -> Counter[str]:
    """Returns how many frames have no result, by cause."""
    missed: Counter[str] = Counter()
    if plan.backward:
        _run_backward(clip, plan, Leg(engine, plan.script, missed, backward=True), outputs, progress)
    if plan.forward:
        leg = Leg(engine, plan.script, missed, outputs.wants_pictures)
        run_leg(_pictures(clip, plan.forward, plan.script), leg, outputs, progress)
    return missed


def run_relayed(video: VideoFile, plan: Plan, engine: Engine, outputs: Outputs, progress: Progress) -> Counter[str]:
    """As `run_clip`, but leaves the decoding to the server if the plan allows, which sends a hundredth of the bytes."""
    # Packets come out of order, so which targets there are to end is not known as they are sent.
    ends_targets = any(None in changes.values() for changes in plan.script.values())
    if len(plan.forward) < len(video) or ends_targets or outputs.wants_pictures or not video.is_relayable():
        return run_clip(video, plan, engine, outputs, progress)
    leg = Leg(engine, plan.script)
    run_leg(video.packets(), leg, outputs, progress)
    return leg.missed


def run_leg(items: Iterable[Picture | Packet], leg: Leg, outputs: Outputs, progress: Progress) -> None:
    with closing(leg.run(items)) as results:
        for result, picture in results:
            outputs.write(result, picture)
            progress(result)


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
