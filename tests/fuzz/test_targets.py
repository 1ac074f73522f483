"""Quick, seeded runs of the targets that `python -m tests.fuzz` gives to atheris."""

from random import Random

import pytest

from keepsight_tracking import catalogue
from tests.fuzz.effort import EFFORT
from tests.fuzz.forgery import mangled
from tests.fuzz.targets import envelope, snapshot, state


@pytest.mark.parametrize("target", [envelope, snapshot], ids=["envelope", "snapshot"])
def test_any_bytes_are_used_or_refused_by_name(target):
    random, seeds = Random(0), list(target.seeds())
    for _ in range(1500 * EFFORT):
        data = random.choice(seeds)
        for _ in range(random.randrange(4)):
            data = random.choice([target.mutate, mangled])(data, random)
        target.check(data)


# In the conformance suite's groups, so that no tracker is compiled twice.
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in catalogue.base_names()]
)
def test_a_forged_state_is_refused_or_harmless(name):
    for seed in range(6 * EFFORT):
        state.check(bytes([state.NAMES.index(name)]) + str(seed).encode())
