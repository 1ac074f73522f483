"""Online multiple-instance boosting.

The patches near the target form one positive bag, so the learner need not know which of them is exact. Every frame
updates a pool of Gaussian weak classifiers, and picks afresh those that best explain the bags. Ours resamples the
target to one working size, so the radii follow the target's size, and weighs a feature's rectangles equally.
"""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from keepsight_tracking.arrays import Floats, Ints
from keepsight_tracking.entry import Entry
from keepsight_tracking.models.bags import BagOptions, Sampling
from keepsight_tracking.models.mil_boost import select_by_bags
from keepsight_tracking.models.naive_bayes import NaiveBayes
from keepsight_tracking.recipe import up_to
from keepsight_tracking.representation.haar import HaarBank
from keepsight_tracking.representation.integral import Surround
from keepsight_tracking.search.sliding import SlidingSearch

_SAMPLING = Sampling(inner_px=8, outer_px=50, count=65)


class MilOptions(BagOptions):
    pool: int = Field(default=250, ge=100, le=1000, description="Weak classifiers to choose from.")
    selected: int = Field(default=50, ge=5, le=100, description="Weak classifiers that vote.")


@dataclass
class Pool:
    bank: HaarBank
    bayes: NaiveBayes
    chosen: Ints = up_to(lambda pool: len(pool.bank.rectangles) - 1)


@dataclass(frozen=True)
class MilClassifier:
    options: MilOptions
    search_px: int = 35
    context_px: int = _SAMPLING.outer_px

    def start(self, surround: Surround, rng: np.random.Generator) -> Pool:
        bank = HaarBank.scattered(self.options.pool, 6, rng)
        bags = _SAMPLING.draw(bank, surround, rng)
        bayes = NaiveBayes.fit(*bags)
        return Pool(bank, bayes, self._select(bayes, *bags))

    def score(self, model: Pool, surround: Surround, shifts: Ints) -> Floats:
        values = model.bank.only(model.chosen).measure(surround, shifts)
        return model.bayes.only(model.chosen).total_log_odds(values) / np.float32(self.options.selected)

    def learn(self, model: Pool, surround: Surround, rng: np.random.Generator) -> None:
        bags = _SAMPLING.draw(model.bank, surround, rng)
        model.bayes.update(*bags, self.options.learning_rate)
        model.chosen = self._select(model.bayes, *bags)

    def _select(self, bayes: NaiveBayes, positives: Floats, negatives: Floats) -> Ints:
        return select_by_bags(bayes.log_odds(positives), bayes.log_odds(negatives), self.options.selected)


ENTRY = Entry(
    summary="Boosting over bags of patches, which forgives an imprecise box.",
    citation="Babenko, Yang and Belongie 2009",
    choose_when="The target keeps its size, and is often partly covered",
    options=MilOptions,
    recipe=lambda options: SlidingSearch(MilClassifier(options), side_px=48),
    abilities=("position",),
    cost_ms=1.3,
)
