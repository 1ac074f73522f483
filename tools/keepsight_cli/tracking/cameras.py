"""A run on a camera, which does not wait and has no end."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TypeVar

from keepsight.sources import Packet, Picture, newest
from keepsight_cli.tracking.corrections import Script
from keepsight_cli.tracking.legs import Leg
from keepsight_cli.tracking.outputs import Outputs
from keepsight_cli.tracking.plan import Span
from keepsight_cli.tracking.runs import Progress, run_leg

Item = TypeVar("Item", bound=Picture | Packet)

CAMERA_BACKLOG = 16


def run_camera(items: Iterable[Picture | Packet], leg: Leg, outputs: Outputs, progress: Progress) -> None:
    """Until Ctrl-C, which is how such a run ends."""
    try:
        run_leg(items, leg, outputs, progress)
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
