"""A stand-in for `cv2.Tracker`, in process or through a server."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from keepsight.blocking import Client
from keepsight.frames import Frame
from keepsight.shapes import as_target
from keepsight.sources.picture import Pixels
from keepsight_proto.errors import KeepsightError

_TARGET = "1"


class Tracker:
    """Write `Tracker()` where a script has `cv2.TrackerCSRT_create()`.

    Other keywords are the tracker's options. `result` holds the latest status, confidence and fractional box.
    """

    def __init__(
        self, name: str | None = None, *, server: str | None = None, api_key: str | None = None, **options: Any
    ) -> None:
        self.result: Any = None
        resources = ExitStack()
        self.close = weakref.finalize(self, _release, resources)
        """Ends the server's session, which otherwise happens when the tracker is dropped."""
        self._step = _remote(resources, server, api_key, name, options) if server else _local(name, options)

    def init(self, image: Pixels, box: Sequence[float]) -> bool:
        """Start, or start again, from (x, y, width, height). Returns True, which older scripts check."""
        self.result = self._step(image, box)
        return True

    def update(self, image: Pixels) -> tuple[bool, tuple[int, int, int, int]]:
        """Whether the target is in view, and its box in whole pixels: zeros while it is lost."""
        if self.result is None:
            raise KeepsightError("not_started", "Call init with a picture and a box before update.")
        self.result = self._step(image, None)
        if (box := self.result.box) is None:
            return False, (0, 0, 0, 0)
        x, y = round(box.x), round(box.y)
        return True, (x, y, max(1, round(box.x + box.width) - x), max(1, round(box.y + box.height) - y))

    def getTrackingScore(self) -> float:
        """The latest confidence, as `cv2.TrackerNano` and `cv2.TrackerVit` give it."""
        return float(self.result.confidence) if self.result else 0.0


Step = Callable[[Pixels, Sequence[float] | None], Any]


def _release(resources: ExitStack) -> None:
    """The collector may run on the client's own event loop, which cannot wait for itself."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        resources.close()
    else:
        threading.Thread(target=resources.close).start()


def _local(name: str | None, options: dict[str, Any]) -> Step:
    try:
        import keepsight_tracking
    except ImportError as error:
        raise KeepsightError("no_engine", "keepsight-client has no trackers: pass server=URL.") from error
    tracker = keepsight_tracking.create(name, **options)
    return lambda image, box: tracker.update(image) if box is None else tracker.init(image, box)


def _remote(resources: ExitStack, server: str, api_key: str | None, name: str | None, options: dict[str, Any]) -> Step:
    client = resources.enter_context(Client(server, api_key))
    stream = resources.enter_context(client.track(tracker=name, options=options))

    def step(image: Pixels, box: Sequence[float] | None) -> Any:
        return stream.track(Frame(image, targets=[] if box is None else [as_target(_TARGET, box)])).targets[0]

    return step
