"""When `siam` takes a thumbnail of the whole picture, for the camera's motion and for cuts."""

from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.motion.camera import camera_shift, has_cut, resemblance, thumbnail
from keepsight_tracking.motion.trajectory import Trajectory
from keepsight_tracking.recipe import Tick
from keepsight_tracking.siam import constants
from keepsight_tracking.siam.geometry import span
from keepsight_tracking.siam.state import SiamState


def expect_held(state: SiamState, frame: Frame, trajectory: Trajectory, tick: Tick) -> Box:
    """A thumbnail needs the whole of a JPEG, so a lone target that is surely held takes one only now and then."""
    motion, is_due = state.motion, tick.number % constants.schedule(frame.targets).look_every == 0
    if was_moved := trajectory.box != motion.last:  # it coasted, or was corrected
        motion.restart(trajectory.box)
    state.lookalikes.advance()
    motion.predict(tick.elapsed)
    if is_due or was_moved or not state.is_sure or state.is_approached(motion.expected):
        motion.see_camera(see_scene(state, frame, motion.waiting) or (0.0, 0.0))
    return motion.expected


def reconsider(state: SiamState, frame: Frame, belief: float) -> list[Box]:
    """A doubtful look that did without the camera's motion may have missed a cut or a jolt."""
    motion, around = state.motion, state.motion.expected
    if not motion.waiting or belief > constants.SURE:
        return []
    motion.see_camera(see_scene(state, frame, motion.waiting) or (0.0, 0.0))
    if motion.in_scene.distance(around) > constants.JOLT * span(around.width, around.height):
        return [around, motion.in_scene]
    return [around] if state.elsewhere == 1 else []


def see_scene(state: SiamState, frame: Frame, frames: int) -> tuple[float, float] | None:
    """The camera's shift over the `frames` since the last thumbnail. Where there is none, it looks for a cut."""
    if shift := camera_shift(state.view, frame):
        state.lookalikes.see_camera(shift, frames)
    elif has_cut(state.view, frame):
        state.elsewhere = float(resemblance(state.scene, frame) < constants.SAME_SCENE)
    state.view = thumbnail(frame)
    return shift
