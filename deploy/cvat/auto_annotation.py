"""Keepsight as a CVAT auto-annotation tracking function.

cvat-cli function create-native Keepsight --function-file deploy/cvat/auto_annotation.py
cvat-cli function run-agent FUNCTION_ID --function-file deploy/cvat/auto_annotation.py
"""

from dataclasses import dataclass
from typing import Any

import cvat_sdk.auto_annotation as cvataa
import numpy as np
from PIL.Image import Image

import keepsight_tracking
from keepsight_tracking import Box, Frame, Mark, Tracker


@dataclass
class State:
    """`outline` holds the shape's points as fractions of its box, so that a polygon moves and scales with it."""

    tracker: Tracker
    outline: np.ndarray


class TrackingFunction:
    spec = cvataa.TrackingFunctionSpec(supported_shape_types=["rectangle", "polygon"])

    def __init__(self, tracker: str | None, options: dict[str, Any]) -> None:
        self._create = lambda: keepsight_tracking.create(tracker, **options)
        self._create()  # A wrong name or option should stop the agent now, not each request.

    def preprocess_image(self, context: cvataa.TrackingFunctionContext, image: Image) -> Frame:
        return Frame(np.ascontiguousarray(np.asarray(image.convert("RGB"))[..., ::-1]))

    def init_tracking_state(
        self, context: cvataa.TrackingFunctionShapeContext, pp_image: Frame, shape: cvataa.TrackableShape
    ) -> State:
        points = np.reshape(shape.points, (-1, 2))
        upright = Box(*points.min(axis=0), *np.ptp(points, axis=0))
        tracker = self._create()
        box = np.array(tracker.init(pp_image, Mark.from_polygon(points) if shape.type == "polygon" else upright).box)
        return State(tracker, (points - box[:2]) / box[2:])

    def track(
        self, context: cvataa.TrackingFunctionShapeContext, pp_image: Frame, state: State
    ) -> cvataa.TrackableShape | None:
        """None while the target is lost, which CVAT shows as outside."""
        if (box := state.tracker.update(pp_image).box) is None:
            return None
        points = (state.outline * box[2:] + box[:2]).clip(0, pp_image.size)
        return cvataa.TrackableShape(type=context.original_shape_type, points=points.ravel().tolist())


def create(tracker: str | None = None, **options: Any) -> TrackingFunction:
    """Called by cvat-cli with its `-p` parameters, such as `-p tracker=str:dcf`."""
    return TrackingFunction(tracker, options)
