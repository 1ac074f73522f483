"""A correlation filter guided by the network.

The filter knows this very target and places it to a fraction of a pixel, but drifts and cannot follow a change of
shape. The network knows what objects are, but is coarser and likes look-alikes. So the filter runs on every frame,
and the network, which costs more, every few frames and whenever the filter falters.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from keepsight_tracking.arrays import Floats
from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.mark import Mark
from keepsight_tracking.models import siamese
from keepsight_tracking.models.anchor import Anchor
from keepsight_tracking.models.lookalikes import Lookalikes
from keepsight_tracking.models.network_geometry import TARGET_PX
from keepsight_tracking.models.siamese import Memory, Sighting
from keepsight_tracking.recipe import Estimate, Tick
from keepsight_tracking.search.dense import DenseSearch, DenseState

_LOOK_PX = 160
_EARLY_SURVEYS = (2, 8, 14, 20)
_SURVEY_EVERY = 50
_SURVEY_COARSENESS = 1.5


class Cues(NamedTuple):
    """The evidence for a box: the network's `score`; its identity's `likeness` to the first view, less the usual;
    the `suspicion` that it is a look-alike; the filter's `peak`, and how far that has fallen below its usual level
    as `shock`; and the pixels' `match` with the first view.
    """

    score: float
    likeness: float
    suspicion: float
    peak: float = 0.0
    shock: float = 0.0
    match: float = 0.0


class Finding(NamedTuple):
    """An estimate's `detail`. `sightings` is empty when the network did not look."""

    cues: Cues
    filtered: Estimate
    sightings: list[Sighting]


@dataclass
class GuidedState:
    """`first` has only the first template; `both` has a recent one too, which may have drifted.

    `manner` is the first box in units of the network's box for it: users box things in their own way.
    `followed`, `looked` and `refreshed` are frame numbers. `crowded` says that the last look found a close rival.
    """

    filter: DenseState
    anchor: Anchor
    lookalikes: Lookalikes
    first: Memory
    both: Memory
    first_identity: Floats
    recent_identity: Floats
    manner: Box
    last: Cues
    usual_peak: float = 0.6
    usual_likeness: float = 0.85
    followed: int = 0
    looked: int = 0
    looks: int = 0
    refreshed: int = 0
    crowded: bool = False

    def memory(self, turn: int) -> Memory:
        """Every other look uses the first template alone, so that an error in the recent one cannot feed itself."""
        return self.first if turn % 2 else self.both

    def cues(self, sighting: Sighting, number: int) -> Cues:
        first, recent = float(sighting.identity @ self.first_identity), float(sighting.identity @ self.recent_identity)
        suspicion = self.lookalikes.suspicion(sighting, max(first, recent), number)
        return Cues(sighting.score, first - self.usual_likeness, suspicion)


@dataclass(frozen=True)
class GuidedSearch:
    """The network rests for up to `rest` frames while the filter's peak is above `steady_peak`.

    Its box pulls the filter's by the shares `shift` and `resize`: the first of each at the lower of the `firm`
    peaks, and the second at the higher.
    """

    filter: DenseSearch
    rest: int = 3
    steady_peak: float = 0.42
    firm: tuple[float, float] = (0.2, 0.5)
    shift: tuple[float, float] = (1.0, 0.2)
    resize: tuple[float, float] = (0.7, 0.02)
    refresh_every: int = 8

    @property
    def reach(self) -> float:
        return max(self.filter.reach, _LOOK_PX / TARGET_PX)

    def start(self, frame: Frame, mark: Mark, tick: Tick) -> GuidedState:
        box = mark.box
        memory, identity = siamese.study(frame, box)
        seen = max((sighting.box for sighting in _look(memory, frame, box)), key=box.iou)
        seen = box.towards(seen, 0.5, 0.5) if seen.iou(box) > 0.5 else box
        manner = Box(
            (box.x - seen.x) / seen.width,
            (box.y - seen.y) / seen.height,
            box.width / seen.width,
            box.height / seen.height,
        )
        parts = self.filter.start(frame, mark, tick), Anchor.of(frame, box), Lookalikes.none(identity)
        return GuidedState(*parts, memory, memory.copy(), identity, identity, manner, Cues(0.95, 0.0, 0.0))

    def locate(self, state: GuidedState, frame: Frame, around: Box, tick: Tick) -> Estimate:
        held, rested = tick.number == state.followed + 1, tick.number - state.looked
        if not held:
            sightings = _look(state.memory(0), frame, around)
            return self._consult(state, frame, around, tick, sightings, None)
        filtered = self.filter.locate(state.filter, frame, around, tick)
        calm = filtered.score > self.steady_peak and state.last.score > 0.5
        if calm and rested <= (1 if state.crowded else self.rest):
            return self._anchored(state, frame, filtered.box, Finding(state.last, filtered, []))
        return self._consult(state, frame, around, tick, _look(state.memory(state.looks), frame, around), filtered)

    def follow(self, state: GuidedState, frame: Frame, estimate: Estimate, tick: Tick) -> None:
        state.followed, state.last = tick.number, estimate.detail.cues
        if estimate.detail.sightings:
            state.looked, state.looks = tick.number, state.looks + 1
            state.crowded = sum(sighting.score > 0.85 for sighting in estimate.detail.sightings) > 1

    def learn(self, state: GuidedState, frame: Frame, estimate: Estimate, tick: Tick) -> None:
        (cues, filtered, sightings), box, number = estimate.detail, estimate.box, tick.number
        self.filter.learn(state.filter, frame, replace(filtered, box=box), tick)
        state.usual_peak += 0.1 * (cues.peak - state.usual_peak)
        if number in _EARLY_SURVEYS or number % _SURVEY_EVERY == 0:
            turn = sum(number > early for early in _EARLY_SURVEYS) + number // _SURVEY_EVERY
            tile = siamese.tile(frame.picture, box.side * _SURVEY_COARSENESS, turn)
            state.lookalikes.note_others(siamese.scan(state.both, frame, tile), box, number)
        if not sightings:
            return
        state.lookalikes.note_others(sightings, box, number)
        state.usual_likeness += 0.03 * cues.likeness
        due = number - state.refreshed >= self.refresh_every * (2 if cues.peak > self.steady_peak else 1)
        if due and cues.score > 0.6 and cues.likeness > -0.1:
            state.recent_identity, state.refreshed = siamese.refresh(state.both, frame, box), number

    def _consult(
        self,
        state: GuidedState,
        frame: Frame,
        around: Box,
        tick: Tick,
        sightings: list[Sighting],
        held: Estimate | None,
    ) -> Estimate:
        """Choose among the network's sightings. `held` is the filter's answer, unless the target was lost."""
        near = 0.4 * around.side

        def filtered_at(sighting: Sighting) -> Estimate:
            if held and max(sighting.box.distance(held.box), sighting.box.distance(around)) < near:
                return held
            return self.filter.locate(state.filter, frame, around.towards(sighting.box, 1, 0 if held else 0.5), tick)

        judged = [(sighting, state.cues(sighting, tick.number)) for sighting in sightings]
        judged.sort(key=lambda pair: -_merit(pair[0], pair[1], around))
        best = _merit(judged[0][0], judged[0][1], around)
        close = [pair for pair in judged[:2] if _merit(pair[0], pair[1], around) > best - 0.9]
        sighting, cues, filtered = max(
            ((sighting, cues, filtered_at(sighting)) for sighting, cues in close),
            key=lambda found: _merit(found[0], found[1], around) + 1.5 * found[2].score / max(state.usual_peak, 0.3),
        )
        if held and filtered is not held:
            # A filter that still has a hold is left only for a much better one: look-alikes steal tracks so.
            outranked = held.score > (max(filtered.score - 0.15, 0.33) if cues.score > 0.3 else filtered.score)
            mistaken = max(judged, key=lambda pair: pair[0].box.iou(held.box))[1].suspicion > cues.suspicion + 0.5
            if (outranked and not mistaken) or (cues.suspicion > 0.7 and sighting.box.distance(around) > 1.5 * near):
                filtered, (sighting, cues) = held, max(judged, key=lambda pair: pair[0].box.iou(held.box))
                if sighting.box.iou(held.box) < 0.3:  # the network sees nothing where the filter is
                    cues = Cues(min(judged[0][1].score, 0.15), min(state.last.likeness, -0.2), 0.0)
                    return self._anchored(state, frame, held.box, Finding(cues, held, sightings))
        frames = min(max(tick.number - state.looked, 1), 3) if held else 1
        box = self._fused(filtered, _in_manner(sighting.box, state.manner), cues.score, frames)
        return self._anchored(state, frame, box, Finding(cues, filtered, sightings))

    def _fused(self, filtered: Estimate, seen: Box, score: float, frames: int) -> Box:
        """The filter's box, pulled towards the network's for so many frames."""
        firmness = _ramp(filtered.score, *self.firm)
        shift, resize = (loose + firmness * (tight - loose) for loose, tight in (self.shift, self.resize))
        # A firm filter is believed against a network that sees something of quite another size.
        trust = math.exp(-firmness * abs(math.log(seen.area / filtered.box.area)))
        shift, resize = shift * _ramp(score, 0.02, 0.3), resize * score
        return filtered.box.towards(seen, trust * (1 - (1 - shift) ** frames), trust * (1 - (1 - resize) ** frames))

    def _anchored(self, state: GuidedState, frame: Frame, box: Box, found: Finding) -> Estimate:
        """Where the target still looks as it first did, the first view places it exactly."""
        peak, match = found.filtered.score, 0.0
        if peak > self.firm[0]:
            aligned, match = state.anchor.align(frame, box)
            pull = _ramp(match, 0.8, 0.95)
            box = box.towards(aligned, pull, pull)
        cues = found.cues._replace(peak=peak, shock=max(0.6 - peak / max(state.usual_peak, 0.1), 0.0), match=match)
        return Estimate(box, cues.score, found._replace(cues=cues))


def _look(memory: Memory, frame: Frame, around: Box) -> list[Sighting]:
    return siamese.sight(memory, frame, around.square(_LOOK_PX / TARGET_PX), _LOOK_PX)


def _merit(sighting: Sighting, cues: Cues, around: Box) -> float:
    """Log odds, roughly: a target seldom jumps, changes size at once, or stands where a look-alike stood."""
    box = sighting.box
    resized = abs(math.log(box.width / around.width)) + abs(math.log(box.height / around.height))
    jump = box.distance(around) / around.side
    return (
        math.log(sighting.score * sighting.quality + 1e-6)
        - 0.5 * jump**2
        - resized
        - 2.5 * cues.suspicion
        + 3 * cues.likeness
    )


def _in_manner(box: Box, manner: Box) -> Box:
    x, y, width, height = box
    return Box(x + manner.x * width, y + manner.y * height, manner.width * width, manner.height * height)


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)
