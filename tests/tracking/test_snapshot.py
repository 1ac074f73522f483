from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepsight_proto.errors import KeepsightError
from keepsight_tracking import Frame, Mark, Scene, create, restore
from keepsight_tracking.recipe import up_to
from keepsight_tracking.snapshot.state import flatten, rebuild
from tests.support.scenes import wander

PICTURES, BOXES = wander(4)


@pytest.fixture(scope="module")
def snapshot():
    tracker = create()
    tracker.init(PICTURES[0], BOXES[0])
    tracker.update(PICTURES[1])
    return tracker.snapshot()


def refusal(data):
    with pytest.raises(KeepsightError) as caught:
        restore(data)
    return caught.value.code


@given(st.data())
def test_any_changed_byte_or_cut_is_noticed(snapshot, data):
    at = data.draw(st.integers(0, 40) | st.integers(0, len(snapshot) - 1))
    changed = bytes([snapshot[at] ^ data.draw(st.integers(1, 255))])
    assert refusal(snapshot[:at] + changed + snapshot[at + 1 :]) == "damaged_snapshot"
    assert refusal(snapshot[:at]) == "damaged_snapshot"


def test_indices_and_values_are_checked_before_use():
    @dataclass
    class State:
        samples: np.ndarray
        count: int = up_to(lambda state: len(state.samples))

    def restored(state):
        arrays = []
        return rebuild(State(np.zeros(3), 0), flatten(state, arrays), arrays)

    assert restored(State(np.ones(3), 3)).count == 3
    for state in (State(np.ones(3), 4), State(np.ones(3), -1), State(np.full(3, np.nan), 0)):
        with pytest.raises(KeepsightError, match="cannot be restored"):
            restored(state)


def test_a_box_of_no_area_is_refused():
    with pytest.raises(KeepsightError, match="no area"):
        rebuild(BOXES[0], [0, 0, -1, 5], [])


def test_a_scene_restores_all_its_targets_and_most_pieces_stay_the_same():
    scene = Scene()
    scene.step(Frame(PICTURES[0]), {"one": Mark(BOXES[0]), "two": Mark(BOXES[0].moved(120, 60))})
    before = scene.parts()
    scene.step(Frame(PICTURES[1]))
    assert len(set(before) & set(scene.parts())) >= 2
    assert Scene.restore(scene.snapshot()).step(Frame(PICTURES[2])) == scene.step(Frame(PICTURES[2]))
    assert refusal(scene.snapshot()) == "damaged_snapshot"
