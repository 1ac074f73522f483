"""Each tracker's own state, forged inside a snapshot. Run it with numba's bounds checks on.

The input seeds the forgery, and its first byte picks the tracker.
"""

from contextlib import suppress
from functools import cache
from random import Random

import numpy as np

from keepsight_proto.errors import KeepsightError
from keepsight_tracking import catalogue, create, restore
from keepsight_tracking.snapshot.container import pack, unpack
from tests.fuzz.forgery import NUMBERS, forge
from tests.support.scenes import leave_and_return

PICTURES, BOXES = leave_and_return(before=9, away=2, after=1)
NAMES = catalogue.base_names()


def seeds():
    return [bytes([index, 0]) for index in range(len(NAMES))]


def mutate(data, random):
    return random.randbytes(8)


def check(data):
    """Refused by name, or it tracks on within its arrays. Impossible floats may fail a frame's arithmetic."""
    random = Random(data)
    body, arrays = unpack(_snapshot(NAMES[data[0] % len(NAMES) if data else 0]))
    for _ in range(random.randint(1, 3)):
        if random.random() < 0.5:
            forge(body["tracks"][""], random)
        else:
            _spoil(random.choice(arrays).reshape(-1), random)
    try:
        tracker = restore(b"".join(pack(body, arrays)))
    except KeepsightError:
        return
    # No check of ranges can tell that a forged matrix is singular. An index out of bounds is an IndexError.
    with suppress(KeepsightError, ArithmeticError, ValueError), np.errstate(all="ignore"):
        for result in map(tracker.update, PICTURES[7:]):
            assert 0 <= result.confidence <= 1 and np.isfinite(result.box or 0).all()


@cache
def _snapshot(name):
    tracker = create(name)
    tracker.init(PICTURES[0], BOXES[0])
    for picture in PICTURES[1:7]:
        tracker.update(picture)
    return tracker.snapshot()


def _spoil(values, random):
    with np.errstate(all="ignore"):
        value = np.array(float(random.choice(NUMBERS))).astype(values.dtype)
    values[:: random.choice([1, 3, len(values) or 1])] = value
