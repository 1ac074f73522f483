"""The lookout that serves any tracker."""

import math
from dataclasses import dataclass, field
from typing import Any

from keepsight_tracking.box import Box
from keepsight_tracking.course import Course
from keepsight_tracking.frame import Frame
from keepsight_tracking.longterm.presence import Thresholds
from keepsight_tracking.longterm.rivals import Rivals
from keepsight_tracking.longterm.sweep import Tile, tiles
from keepsight_tracking.longterm.verifier import FIRST, Cues, Looks
from keepsight_tracking.recipe import Estimate, Tick

_ZOOMS = (0.75, 1.33, 0.56, 1.78)
_NEAR_CELLS = 28
_RIVALS_EVERY = 10
_RIVAL_MARGIN = 0.15
_SHORTLIST = 4
_PROPOSALS = 2


@dataclass
class Memory:
    """`size` is a running mean of the trusted boxes' sizes: the last box before a loss is often a poor one."""

    looks: Looks
    rivals: Rivals
    first_size: tuple[float, float]
    size: tuple[float, float]


@dataclass(frozen=True)
class GeneralLookout:
    """Belief is the product of the cues, each as a share of its usual level and raised to its power in `weights`.

    The tracker's own score counts for nothing unless a tracker whose score is telling asks for it. While the target
    is lost, each frame searches near its last place, `tiles` tiles of the picture at its size, and as many at another.
    """

    thresholds: Thresholds = field(default=Thresholds(drop=0.18, keep=0.3, learn=0.4, regain=0.45, certain=0.7))
    weights: Cues = field(default=Cues(structure=1.4, colour=0.8, score=0.0))
    tiles: int = 2
    momentum: float = 0.0
    far_cost: float = 0.4
    rival_slope: float = 2.0
    adapt: float = 0.6
    widen: float = 0.1

    def start(self, frame: Frame, box: Box, model: Any) -> Memory:
        looks, size = Looks.of(frame, box), (box.width, box.height)
        memory = Memory(looks, Rivals.none(looks.views[FIRST]), size, size)
        self._note_rivals(memory, frame, box, tiles(frame.picture, box, 0, 2 * self.tiles))
        return memory

    def expect(self, memory: Memory, frame: Frame, course: Course, tick: Tick) -> Box:
        ahead = 0.0 if course.unseen else self.momentum * min(tick.elapsed, 3.0)
        return course.box.moved(course.pace[0] * ahead, course.pace[1] * ahead)

    def judge(self, memory: Memory, frame: Frame, estimate: Estimate, course: Course) -> float:
        return self._belief(memory, frame, estimate.box, estimate.score, course)

    def propose(self, memory: Memory, model: Any, frame: Frame, course: Course) -> list[Box]:
        searched = self._to_search(memory, frame, course)
        hits = sorted((hit for tile in searched for hit in tile.hits(frame, memory.looks)), reverse=True)
        shortlist: list[Box] = []
        for hit in hits:
            if len(shortlist) < _SHORTLIST and all(hit.box.iou(other) < 0.5 for other in shortlist):
                shortlist.append(hit.box)
        score = memory.looks.usual.score
        ranked = sorted(((self._belief(memory, frame, box, score, course), box) for box in shortlist), reverse=True)
        return [box for belief, box in ranked[:_PROPOSALS] if belief >= self.thresholds.drop]

    def learn(self, memory: Memory, frame: Frame, estimate: Estimate, tick: Tick) -> None:
        box, looks, (width, height) = estimate.box, memory.looks, memory.size
        looks.learn(frame, box, estimate.score)
        memory.size = width + 0.1 * (box.width - width), height + 0.1 * (box.height - height)
        turn, due = divmod(looks.sightings, _RIVALS_EVERY)
        if due == 0:
            self._note_rivals(memory, frame, box, tiles(frame.picture, box, turn, 1))

    def _belief(self, memory: Memory, frame: Frame, box: Box, score: float, course: Course) -> float:
        cues, usual, weights = memory.looks.cues(frame, box, score), memory.looks.usual, self.weights
        belief: float = (
            (cues.structure / (usual.structure + 1e-6) ** self.adapt) ** weights.structure
            * min((cues.colour + 0.05) / (usual.colour + 0.05), 1.0) ** weights.colour
            * (cues.score / max(usual.score, 0.1) ** self.adapt) ** weights.score
        )
        doubt = self.rival_slope * max(memory.rivals.likeness(frame, box) - cues.structure + _RIVAL_MARGIN, 0.0)
        if course.unseen:
            # The best of many places looks good by chance, so a far one must look better.
            spread = course.box.side * (1 + self.widen * course.unseen)
            doubt += self.far_cost * (1 - math.exp(-0.5 * (box.distance(course.box) / spread) ** 2))
        return min(belief, 1.0) * math.exp(-doubt)

    def _to_search(self, memory: Memory, frame: Frame, course: Course) -> list[Tile]:
        turn, centre = course.unseen - 1, course.box.centre
        usual = Box.around(*centre, *memory.size)
        others = [*(usual.grown(zoom) for zoom in _ZOOMS), Box.around(*centre, *memory.first_size)]
        lap, which = divmod(turn, len(others))
        return [
            Tile.about(others[turn // 2 % len(others)] if turn % 2 else usual, _NEAR_CELLS),
            *tiles(frame.picture, usual, turn, self.tiles),
            *tiles(frame.picture, others[which], lap, self.tiles),
        ]

    def _note_rivals(self, memory: Memory, frame: Frame, target: Box, searched: list[Tile]) -> None:
        for tile in searched:
            others = [hit for hit in tile.hits(frame, memory.looks) if hit.box.iou(target) < 0.05]
            if others:
                memory.rivals.note(frame, others[0])
