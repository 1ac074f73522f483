"""Our trackers as a `got10k.trackers.Tracker`."""

from typing import Any

import cv2
import numpy as np
from got10k.trackers import Tracker
from numpy.typing import ArrayLike
from PIL.Image import Image

from keepsight_bench.evaluation.labels import Floats
from keepsight_tracking import create


class Got10kTracker(Tracker):  # type: ignore[misc]
    """While the target is lost it answers with the last sighting, since the toolkit wants a box for every frame.

    With `hold=False` it answers with an empty box instead, which scores 0 as it does in `keepsight eval`.
    """

    def __init__(self, name: str | None = None, *, hold: bool = True, **options: Any) -> None:
        self._tracker, self._hold = create(name, **options), hold
        # The toolkit reuses any results kept under the same name, so the name must tell settings apart.
        settings = options if hold else {**options, "hold": False}
        parts = ("keepsight", self._tracker.name, *(f"{key}={settings[key]}" for key in sorted(settings)))
        super().__init__("-".join(parts), is_deterministic=True)

    def init(self, image: Image, box: ArrayLike) -> None:
        self._tracker.init(_bgr(image), np.asarray(box).tolist())

    def update(self, image: Image) -> Floats:
        result = self._tracker.update(_bgr(image))
        box = result.box or (result.last_box if self._hold else None)
        return np.array(box or (0, 0, 0, 0), dtype=np.float64)


def _bgr(image: Image) -> Any:
    return cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)
