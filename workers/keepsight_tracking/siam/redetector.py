"""Where `siam` looks: along the target's path while it is held, and through the picture once it is lost."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from keepsight_tracking.arrays import Pixels
from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.longterm.presence import Thresholds
from keepsight_tracking.longterm.redetector import Redetector
from keepsight_tracking.motion.camera import SIDE_PX, resemblance
from keepsight_tracking.motion.trajectory import Trajectory
from keepsight_tracking.recipe import Estimate, Tick
from keepsight_tracking.siam import camera, constants, sweep
from keepsight_tracking.siam.evidence.lookalikes import is_held
from keepsight_tracking.siam.geometry import span
from keepsight_tracking.siam.orientation import Oriented
from keepsight_tracking.siam.propagation import propagate
from keepsight_tracking.siam.state import SiamState


@dataclass
class Changes:
    """For each pixel of the thumbnail, the frames for which a change there still draws the search.

    After a gap or a cut back to the target's scene, the search is as eager as after a loss until frame `hurry_until`.
    """

    frames_left: Pixels
    hurry_until: int = 0


@dataclass(frozen=True)
class SiamRedetector(Redetector[Changes]):
    """The recipe judges its own estimates, so this only says where to look."""

    thresholds: Thresholds = constants.THRESHOLDS

    def start(self, frame: Frame, box: Box, model: SiamState) -> Changes:
        return Changes(np.zeros((SIDE_PX, SIDE_PX), np.uint8))

    def propagate(self, model: SiamState, frame: Frame, trajectory: Trajectory, tick: Tick) -> Estimate | None:
        return propagate(model, frame, tick) if trajectory.box == model.motion.last else None

    def expect(self, memory: Changes, model: SiamState, frame: Frame, trajectory: Trajectory, tick: Tick) -> Box | None:
        after_gap = trajectory.unseen > model.unseen + 1
        motion, before, model.unseen = model.motion, model.view, trajectory.unseen
        if not trajectory.unseen:
            return camera.expect_held(model, frame, trajectory, tick)
        if after_gap:
            memory.hurry_until = trajectory.number + constants.HURRY_FRAMES
        elif _rests(memory, frame, trajectory):
            if not _is_long_lost(memory, trajectory):
                model.lookalikes.advance()
                motion.drift((0.0, 0.0))
            return None
        model.lookalikes.advance()
        shift = camera.see_scene(model, frame, motion.waiting + 1)
        is_back = shift is None and resemblance(model.scene, frame) > constants.SAME_SCENE > resemblance(before, frame)
        motion.last = trajectory.box
        if trajectory.unseen >= constants.UPRIGHT_AFTER:
            model.oriented = Oriented(0, model.first_view.upright)
        motion.drift(shift or (0.0, 0.0))
        memory.frames_left -= memory.frames_left > 0
        memory.frames_left[cv2.absdiff(before, model.view) > constants.CHANGED_LEVELS] = constants.CHANGE_FRAMES
        if is_back:
            memory.hurry_until = trajectory.number + constants.HURRY_FRAMES
        if _is_long_lost(memory, trajectory):
            return motion.last if _turn(frame, trajectory) % (constants.OLD_PLACE_EVERY * _share(frame)) == 0 else None
        if is_back or after_gap:
            return motion.last
        turn = trajectory.unseen // _share(frame)
        if trajectory.unseen > 6 and turn % 3 == 0:
            return None
        # A camera that follows the target keeps it in one part of the picture; any other leaves it in the scene.
        in_scene = turn % 2 and motion.expected.cover(frame.picture) > 0
        return motion.expected if in_scene else motion.expected.towards(motion.last, 1, 0)

    def reconsider(self, model: SiamState, frame: Frame, belief: float) -> list[Box]:
        return camera.reconsider(model, frame, belief)

    def saw_scene(self, model: SiamState) -> bool:
        return not model.motion.waiting

    def propose(self, memory: Changes, model: SiamState, frame: Frame, trajectory: Trajectory) -> list[Box]:
        if _rests(memory, frame, trajectory) or not (tile := _tile(memory, model, frame, trajectory)):
            return []
        usual = model.usual.likeness - constants.LONG_SCAN_SLACK if _is_long_lost(memory, trajectory) else 0.0
        found = sweep.scan(model, frame, tile, max(usual, constants.SCAN_LIKENESS))
        proposals = [one for one in found if one.score > constants.SCAN_SCORE]
        ranked, rivals = [], []
        for proposal, rivalry in zip(proposals, model.rivalries(proposals), strict=True):
            likeness = float(proposal.identity @ model.template.identity)
            if is_held(rivalry.claim):
                rivals.append(proposal)
            elif proposal.box.cover(frame.picture) > 0.3:
                ranked.append((proposal.score + 6 * likeness - 2 * rivalry.nearness, proposal.box))
        model.note_lookalikes(rivals)
        return [max(ranked)[1]] if ranked else []


def _is_long_lost(memory: Changes, trajectory: Trajectory) -> bool:
    lost_s = trajectory.unseen * trajectory.usual_interval_s
    return lost_s > constants.LONG_LOST_S and trajectory.number > memory.hurry_until


def _period(trajectory: Trajectory) -> int:
    """The frames from one turn of a long search to the next."""
    return min(max(round(1 / (constants.TURNS_A_SECOND * trajectory.usual_interval_s)), 1), constants.LONGEST_PERIOD)


def _clock(frame: Frame, trajectory: Trajectory) -> int:
    return max(frame.clock, trajectory.number)


def _turn(frame: Frame, trajectory: Trajectory) -> int:
    return _clock(frame, trajectory) // _period(trajectory)


def _rests(memory: Changes, frame: Frame, trajectory: Trajectory) -> bool:
    """Between its turns, a search reads no pixel."""
    if _is_long_lost(memory, trajectory):
        return _clock(frame, trajectory) % _period(trajectory) > 0
    return trajectory.unseen > constants.UNSHARED_FRAMES and trajectory.unseen % _share(frame) > 0


def _share(frame: Frame) -> int:
    """Among many lost targets, each search has only one turn in so many."""
    return min(1 + frame.lost // constants.LOST_A_SHARE, constants.MOST_SHARES)


def _tile(memory: Changes, model: SiamState, frame: Frame, trajectory: Trajectory) -> Box | None:
    """Tiles near the last place, and those in which something has moved, come round the most often."""
    expected, long_lost = model.motion.expected, _is_long_lost(memory, trajectory)
    size = span(expected.width, expected.height)
    turn = _clock(frame, trajectory) // _share(frame)
    if long_lost:
        every = _share(frame) * (1 if memory.frames_left.any() else constants.STILL_EVERY)
        turn, waiting = divmod(_turn(frame, trajectory) + sweep.level(size), every)
        if waiting:
            return None
    factor = constants.SCAN_SIZES[turn % len(constants.SCAN_SIZES)]
    sought = size * factor if factor != 1 or turn % 5 else math.sqrt(size * model.first_span)
    side, centres = sweep.grid(frame.picture, sought)
    changed = (memory.frames_left > 0).view(np.uint8)
    weights = constants.STILL_WEIGHT + sweep.changed_tiles(changed, frame.picture, side, centres)
    if not long_lost:
        radius = 0.5 * side + 0.1 * trajectory.unseen * size
        distances = np.minimum(*(np.hypot(*(centres - box.centre).T) for box in (expected, trajectory.box)))
        nearness = 1 / (1 + (distances / radius) ** 2) ** 2
        weights *= nearness / nearness.mean() + 1
    x, y = centres[sweep.pick(weights, turn)].tolist()
    return Box.around(x, y, side, side)
