"""The pure parts of siam's choice."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepsight_proto.errors import KeepsightError
from keepsight_tracking import Box, create
from keepsight_tracking.siam import model_files
from keepsight_tracking.siam.chooser import OUTPUTS, Chooser, belief, fuse, offset_box, offsets, trained
from keepsight_tracking.siam.cues import SPEAK_AGAINST, SPEAK_FOR, Cues
from keepsight_tracking.siam.evidence.lookalikes import Lookalikes, is_held
from keepsight_tracking.siam.evidence.prediction import Motion
from keepsight_tracking.siam.proposals import Proposal
from keepsight_tracking.siam.sweep import pick
from tests.support.scenes import wander

boxes = st.builds(Box, *[st.floats(-500, 500)] * 2, *[st.floats(1, 300)] * 2)
LOOKS = np.eye(48, dtype=np.float32)


@settings(derandomize=True, deadline=None)
@given(boxes, boxes)
def test_offsets_lead_back_to_their_box(box, around):
    assert offset_box(around, *offsets(box, around)) == pytest.approx(box, abs=1e-6)


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ({"network": 1, "area": 1, "aspect": 1}, [0.4, 0.2, 0.3, -0.1]),
        ({}, [-0.2, 0.6, 0, 0]),
        ({"network": 0.5, "area": 0.5}, [0.1, 0.4, 0.15, 0]),
        ({"network": 1, "stay": 1}, [0, 0, 0, 0]),
    ],
)
def test_the_filter_may_place_a_box_but_never_shapes_it(shares, expected):
    outputs = np.array([[shares.get(name, 0) for name in OUTPUTS]])
    assert np.ravel(fuse(outputs, np.array([[0.4, 0.2, 0.3, -0.1, -0.2, 0.6]]))) == pytest.approx(expected)


@pytest.mark.parametrize("cue", sorted(SPEAK_FOR | SPEAK_AGAINST))
def test_the_shipped_chances_never_move_against_a_cue(cue):
    cues = np.random.default_rng(0).normal(size=(200, len(Cues._fields)))
    change = trained()(cues + np.eye(cues.shape[1])[Cues._fields.index(cue)]) - trained()(cues)
    assert (change[:, :2] * (1 if cue in SPEAK_FOR else -1) >= 0).all()


def test_doubt_adds_up_and_good_looks_end_it():
    chances = [1.0]
    for _ in range(10):
        chances.append(belief(chances[-1], 0.5, 0.01))
    assert chances == sorted(chances, reverse=True) and chances[-1] < 0.1
    assert belief(chances[-1], 0.99, 0.97) > 0.9


def test_a_chooser_survives_its_file_and_another_releases_is_refused():
    cues = np.ones((1, len(Cues._fields)))
    assert Chooser.from_json(trained().to_json())(cues) == pytest.approx(trained()(cues))
    with pytest.raises(KeepsightError, match="not this release's"):
        Chooser.from_json(trained().to_json().replace(b'"score"', b'"other"'))


@pytest.mark.parametrize("shaken", [False, True])
def test_the_prediction_learns_a_steady_pace_under_a_still_or_shaken_camera(shaken):
    box, rng = Box(0, 0, 20, 20), np.random.default_rng(0)
    motion = Motion.at(box)
    for _ in range(30):
        shift = tuple(rng.normal(0, 6 * shaken, 2))
        box = box.moved(3 + shift[0], -1 + shift[1])
        motion.predict(1.0)
        motion.see_camera(shift)
        miss = motion.expected.distance(box)
        motion.correct(box, contested=False)
    assert miss < 0.3


def test_a_lookalike_holds_the_object_on_its_path_and_no_other():
    target, lookalikes = Box(0, 100, 20, 20), Lookalikes.none(LOOKS[0])
    for number in range(5):
        lookalikes.advance()
        lookalikes.note(
            [Proposal(Box(4 * number, 0, 20, 20), 3.0, 0.8, LOOKS[0])], Proposal(target, 5.0, 0.8, LOOKS[0])
        )
    for _ in range(10):
        lookalikes.advance()

    def held(box, looks, own=LOOKS[0]):
        (rivalry,) = lookalikes.rivalries([Proposal(box, 3.0, 0.8, looks)], own)
        return is_held(rivalry.claim)

    assert held(Box(56, 0, 20, 20), LOOKS[0])
    assert not held(Box(16, 0, 20, 20), LOOKS[0]) and not held(Box(56, 0, 20, 20), LOOKS[1])
    like_both = 0.75 * LOOKS[0] + 0.66 * LOOKS[1]
    assert held(Box(56, 0, 20, 20), like_both) and not held(Box(56, 0, 20, 20), like_both, own=like_both)


def test_the_sweep_visits_tiles_as_often_as_their_weights_say():
    weights = np.array([1.0, 4, 0.5, 2.5])
    assert np.bincount([pick(weights, turn) for turn in range(80)]) == pytest.approx(10 * weights, abs=1.01)


def test_the_models_and_a_snapshot_are_small_and_the_snapshot_names_them():
    (picture,), (box,) = wander(1)
    tracker = create("siam")
    tracker.init(picture, box)
    assert sum(file.stat().st_size for file in model_files.files().values()) < 5_000_000
    assert len(tracker.snapshot()) < 512_000
    assert model_files.digest().encode() in tracker.snapshot()


def test_a_lookalike_that_a_lost_target_passes_does_not_take_on_its_looks():
    there, lookalikes = Box(0, 0, 20, 20), Lookalikes.none(LOOKS[0])
    other, own = Proposal(there, 3.0, 0.8, 0.6 * LOOKS[0] + 0.8 * LOOKS[1]), Proposal(there, 5.0, 0.8, LOOKS[0])
    for seen, beside in [(other, own._replace(box=there.moved(0, 100)))] * 3 + [(own, None)] * 30:
        lookalikes.advance()
        lookalikes.note([seen], beside)
    (rivalry,) = lookalikes.rivalries([own], LOOKS[0])
    assert not is_held(rivalry.claim)
