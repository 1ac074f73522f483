"""A correlation filter guided by the network.

The filter knows this very target and places it to a fraction of a pixel, but drifts and cannot follow a change of
shape. The network knows what objects are, but is coarser and likes look-alikes. So the filter runs on every frame,
and the network, which costs more, every few frames and whenever the filter falters.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from keepsight_tracking.box import Box
from keepsight_tracking.frame import Frame
from keepsight_tracking.mark import Mark
from keepsight_tracking.models import siamese
from keepsight_tracking.models.anchor import Anchor
from keepsight_tracking.models.lookalikes import Lookalikes
from keepsight_tracking.models.network_geometry import TARGET_PX
from keepsight_tracking.models.siamese import Memory, Sighting
from keepsight_tracking.models.templates import FirstView, Templates
from keepsight_tracking.recipe import Estimate, Tick
from keepsight_tracking.search.dense import DenseSearch, DenseState

_LOOK_PX = 160
_GLANCE_PX = 112
_TURNS = (1, -1, 2, -2)  # in eighths of a circle
_TURN_FRAMES = 8
_UPRIGHT_EVERY = 6
_ANCHOR_EVERY = 4
_NOTHING_SCORE = 0.05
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


class Look(NamedTuple):
    """What the network saw with `templates`. `sightings` is empty when it rested."""

    templates: Templates
    sightings: list[Sighting]


class Finding(NamedTuple):
    """An estimate's `detail`."""

    cues: Cues
    filtered: Estimate
    look: Look


@dataclass
class GuidedState:
    """`followed`, `looked` and `refreshed` are frame numbers. `crowded` says that the last look found a close rival."""

    filter: DenseState
    anchor: Anchor
    lookalikes: Lookalikes
    first_view: FirstView
    templates: Templates
    last: Cues
    usual_peak: float = 0.6
    usual_likeness: float = 0.85
    followed: int = 0
    looked: int = 0
    looks: int = 0
    refreshed: int = 0
    crowded: bool = False

    def cues(self, sighting: Sighting, templates: Templates, number: int) -> Cues:
        first, recent = (
            float(sighting.identity @ one) for one in (templates.first_identity, templates.recent_identity)
        )
        suspicion = self.lookalikes.suspicion(sighting, max(first, recent), number)
        return Cues(sighting.score, first - self.usual_likeness, suspicion)


@dataclass(frozen=True)
class GuidedSearch:
    """The network rests for up to `rest` frames while the filter's peak is above `steady_peak`. Above `weak_peak` it
    only glances at the filter's box, and below that it may try the first view at another angle.

    Its box pulls the filter's by the shares `shift` and `resize`: the first of each at the lower of the `firm`
    peaks, and the second at the higher.
    """

    filter: DenseSearch
    rest: int = 5
    steady_peak: float = 0.42
    weak_peak: float = 0.35
    firm: tuple[float, float] = (0.2, 0.5)
    shift: tuple[float, float] = (1.0, 0.2)
    resize: tuple[float, float] = (0.7, 0.02)
    refresh_every: int = 8

    @property
    def reach(self) -> float:
        return max(self.filter.reach, _LOOK_PX / TARGET_PX)

    def start(self, frame: Frame, mark: Mark, tick: Tick) -> GuidedState:
        box, templates = mark.box, Templates.of(frame, mark.box)
        parts = self.filter.start(frame, mark, tick), Anchor.of(frame, box), Lookalikes.none(templates.first_identity)
        return GuidedState(*parts, FirstView.of(frame, box), templates, Cues(0.95, 0.0, 0.0, match=1.0))

    def locate(self, state: GuidedState, frame: Frame, around: Box, tick: Tick) -> Estimate:
        held = self.filter.locate(state.filter, frame, around, tick) if tick.number == state.followed + 1 else None
        calm = held and held.score > self.steady_peak and state.last.score > 0.5
        if held and calm and tick.number - state.looked <= (1 if state.crowded else self.rest):
            return self._anchored(state, frame, held.box, tick, Finding(state.last, held, Look(state.templates, [])))
        return self._consult(state, frame, around, tick, self._look(state, frame, around, tick, held), held)

    def follow(self, state: GuidedState, frame: Frame, estimate: Estimate, tick: Tick) -> None:
        state.followed = tick.number
        state.last, _, (state.templates, sightings) = estimate.detail
        if sightings:
            state.looked, state.looks = tick.number, state.looks + 1
            state.crowded = sum(sighting.score > 0.85 for sighting in sightings) > 1

    def learn(self, state: GuidedState, frame: Frame, estimate: Estimate, tick: Tick) -> None:
        (cues, filtered, (templates, sightings)), box, number = estimate.detail, estimate.box, tick.number
        if filtered.detail is None:  # nothing was seen
            return
        self.filter.learn(state.filter, frame, replace(filtered, box=box), tick)
        state.usual_peak += 0.1 * (cues.peak - state.usual_peak)
        if number in _EARLY_SURVEYS or number % _SURVEY_EVERY == 0:
            turn = sum(number > early for early in _EARLY_SURVEYS) + number // _SURVEY_EVERY
            tile = siamese.tile(frame.picture, box.side * _SURVEY_COARSENESS, turn)
            state.lookalikes.note_others(siamese.scan(templates.both, frame, tile), box, number)
        if not sightings:
            return
        state.lookalikes.note_others(sightings, box, number)
        state.usual_likeness += 0.015 * cues.likeness
        due = number - state.refreshed >= self.refresh_every * (2 if cues.peak > self.steady_peak else 1)
        if due and cues.score > 0.6 and cues.likeness > -0.1:
            templates.refresh(frame, box)
            state.refreshed = number

    def _look(self, state: GuidedState, frame: Frame, around: Box, tick: Tick, held: Estimate | None) -> Look:
        """The network knows a target only within about 25° of a template, so a poor look tries another angle too."""
        templates, peak = state.templates, held.score if held else 0.0
        memory = templates.memory(state.looks if held else 0)
        if held and peak > self.weak_peak and state.last.score > 0.5 and not state.crowded:
            look = Look(templates, _sight(memory, frame, around.towards(held.box, 1, 0), _GLANCE_PX))
        else:
            look = Look(templates, _sight(memory, frame, around, _LOOK_PX))
        worth = _worth(look, around, state.usual_likeness)
        if held and templates.eighths and state.looks % _UPRIGHT_EVERY == 0:
            eighths = 0
        elif worth < 0.45 and peak < self.weak_peak and tick.number - state.followed < _TURN_FRAMES:
            eighths = (templates.eighths + _TURNS[tick.number % len(_TURNS)]) % 8
        else:
            return look
        turned = state.first_view.turned(eighths)
        other = Look(turned, _sight(turned.first, frame, around, _LOOK_PX))
        # Most targets stay upright, so that angle is easy to go back to and hard to leave.
        needed = max(worth + 0.25, 0.52) if eighths else worth - 0.1
        return other if _worth(other, around, state.usual_likeness) > needed else look

    def _consult(
        self, state: GuidedState, frame: Frame, around: Box, tick: Tick, look: Look, held: Estimate | None
    ) -> Estimate:
        """Choose among the network's sightings. `held` is the filter's answer, unless the target was lost."""
        if held is None and look.sightings[0].score < _NOTHING_SCORE:  # most lost frames, so spare them the filter
            nothing = Estimate(look.sightings[0].box, 0.0)
            return replace(nothing, detail=Finding(Cues(0.0, 0.0, 0.0), nothing, look))
        near = 0.4 * around.side

        def filtered_at(sighting: Sighting) -> Estimate:
            if held and max(sighting.box.distance(held.box), sighting.box.distance(around)) < near:
                return held
            return self.filter.locate(state.filter, frame, around.towards(sighting.box, 1, 0 if held else 0.5), tick)

        judged = [(sighting, state.cues(sighting, look.templates, tick.number)) for sighting in look.sightings]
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
                    found = Finding(cues, held, look._replace(templates=state.templates))
                    return self._anchored(state, frame, held.box, tick, found)
        frames = min(max(tick.number - state.looked, 1), 3) if held else 1
        box = self._fused(filtered, sighting.box, cues.score, frames)
        return self._anchored(state, frame, box, tick, Finding(cues, filtered, look))

    def _fused(self, filtered: Estimate, seen: Box, score: float, frames: int) -> Box:
        """The filter's box, pulled towards the network's for so many frames."""
        firmness = _ramp(filtered.score, *self.firm)
        shift, resize = (loose + firmness * (tight - loose) for loose, tight in (self.shift, self.resize))
        # A firm filter is believed against a network that sees something of quite another size.
        trust = math.exp(-firmness * abs(math.log(seen.area / filtered.box.area)))
        shift, resize = shift * _ramp(score, 0.02, 0.3), resize * score
        if seen.area < filtered.box.area:  # a partly hidden target looks smaller than it is
            resize *= 0.85
        return filtered.box.towards(seen, trust * (1 - (1 - shift) ** frames), trust * (1 - (1 - resize) ** frames))

    def _anchored(self, state: GuidedState, frame: Frame, box: Box, tick: Tick, found: Finding) -> Estimate:
        """Where the target still looks as it first did, the first view places it exactly."""
        peak, match = found.filtered.score, 0.0
        hopeful = state.last.match > 0.6 or tick.number % _ANCHOR_EVERY == 0 or tick.number > state.followed + 1
        if peak > self.firm[0] and hopeful:
            aligned, match = state.anchor.align(frame, box)
            pull = _ramp(match, 0.8, 0.95)
            box = box.towards(aligned, pull, pull)
        cues = found.cues._replace(peak=peak, shock=max(0.6 - peak / max(state.usual_peak, 0.1), 0.0), match=match)
        return Estimate(box, cues.score, found._replace(cues=cues))


def _sight(memory: Memory, frame: Frame, around: Box, side_px: int) -> list[Sighting]:
    return siamese.sight(memory, frame, around.square(side_px / TARGET_PX), side_px)


def _worth(look: Look, around: Box, usual_likeness: float) -> float:
    """The IoU to be expected of a look's best sighting, less for one that is unlike the target or far from it."""
    return max(
        sighting.score * sighting.quality
        + 0.3 * (float(sighting.identity @ look.templates.first_identity) - usual_likeness)
        - 0.1 * (sighting.box.distance(around) / around.side) ** 2
        for sighting in look.sightings
    )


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
        + 2 * cues.likeness
    )


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)
