import pytest

from keepsight import Client, KeepsightError
from keepsight.opencv import Tracker
from tests.support.footage import moving_patch, true_box
from tests.support.shared_server import KEY, server_url


@pytest.mark.parametrize("remote", [False, True])
def test_an_opencv_loop_runs_unchanged(remote):
    tracker = Tracker(server=server_url(), api_key=KEY) if remote else Tracker()
    first, *rest = moving_patch(35, hidden=range(10, 20))
    with pytest.raises(KeepsightError, match="init"):
        tracker.update(first)
    tracker.init(first, (0, 0, 30, 30))
    assert tracker.init(first, true_box(0))
    answers = [None, *map(tracker.update, rest)]
    assert answers[19] == (False, (0, 0, 0, 0))
    ok, box = answers[34]
    assert ok is True
    assert box == pytest.approx(true_box(34), abs=6)
    assert {type(value) for value in box} == {int}
    assert tracker.getTrackingScore() > 0.3


def test_a_dropped_tracker_ends_its_session():
    with Client(server_url(), KEY) as client:
        before = {session.id for session in client.sessions()}
        tracker = Tracker("static", server=server_url(), api_key=KEY, long_term=False)
        (new,) = [session for session in client.sessions() if session.id not in before]
        assert (new.tracker, new.options["long_term"]) == ("static", False)
        del tracker
        assert new.id not in {session.id for session in client.sessions()}
