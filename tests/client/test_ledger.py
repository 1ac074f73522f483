import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepsight.ledger import Ledger
from keepsight.retry import Gateways, Outage, UnavailableError, closure, refusal
from keepsight_proto.errors import KeepsightError
from keepsight_proto.limits import Limits
from keepsight_proto.stream import Dropped, FrameHeader, Ready

CREDITS = 4


def ready(next_frame=0, owed=(), **limits):
    return Ready("session", next_frame, CREDITS, "every_frame", "static", Limits(**limits), list(owed))


def add(ledger, message=None, **header):
    ledger.add(FrameHeader(frame=ledger.next_frame, **header), message or str(ledger.next_frame).encode())


class Service:
    """The server's side of the protocol, behind a link that loses whatever is on it when it breaks."""

    def __init__(self):
        self.upward, self.downward, self.applied = [], [], []

    def take(self):
        if self.upward:
            self.applied.append(int(self.upward.pop(0)))
            self.downward.append(Dropped(self.applied[-1]))

    def reconnect(self, resume_from):
        owed = [frame for frame in self.applied if frame >= resume_from]
        self.upward, self.downward = [], [Dropped(frame) for frame in owed]
        return ready(len(self.applied), owed)


@given(st.lists(st.sampled_from(["add", "add", "write", "take", "answer", "overtake", "break"]), max_size=200))
def test_each_frame_is_applied_once_and_answered_once_in_order(events):
    ledger, service = Ledger(ready()), Service()
    for event in [*events, *["write", "take", "answer"] * 3 * CREDITS]:
        if event == "add" and ledger.has_credit:
            add(ledger)
        elif event == "write" and (message := ledger.next_message()):
            service.upward.append(message)
        elif event == "take":
            service.take()
        elif event in ("answer", "overtake") and service.downward:
            ledger.answer(service.downward.pop(0 if event == "answer" else -1))
        elif event == "break":
            ledger.resume(service.reconnect(ledger.resume_from))
        assert ledger.in_flight <= CREDITS
    assert service.applied == [reply.frame for reply in ledger.replies] == list(range(ledger.next_frame))


def test_an_oversized_frame_is_refused_in_its_turn_and_never_sent():
    ledger = Ledger(ready(max_message_bytes=10))
    add(ledger, b"small")
    add(ledger, b"much too large")
    assert (ledger.next_message(), ledger.next_message(), list(ledger.replies)) == (b"small", None, [])
    ledger.answer(Dropped(0))
    assert [(reply.frame, getattr(reply, "code", None)) for reply in ledger.replies] == [
        (0, None),
        (1, "message_too_large"),
    ]


def test_large_frames_use_up_the_credit_by_bytes():
    ledger = Ledger(ready(max_buffered_bytes=100))
    add(ledger, bytes(60))
    assert not ledger.has_credit


def test_video_is_answered_in_the_decoder_s_order_and_not_held_to_a_tight_limit():
    ledger = Ledger(ready(), most_in_flight=1)
    for flush in (False, False, False, True):
        assert ledger.has_credit
        add(ledger, format="h264", flush=flush)
    for frame in (0, 2, 1, 3):
        ledger.answer(Dropped(frame))
    assert [reply.frame for reply in ledger.replies] == [0, 2, 1]
    assert (ledger.in_flight, ledger.unflushed) == (0, None)


def test_frame_numbers_must_rise():
    with pytest.raises(KeepsightError, match="at least 7"):
        Ledger(ready(next_frame=7)).number(3)


def test_an_outage_tries_each_gateway_at_once_then_backs_off_then_gives_up():
    gateways = Gateways(["a", "b"], patience_s=20)
    gateways.reached = True
    outage, now_s, tried, pauses = Outage(gateways), 0.0, [], []
    with pytest.raises(KeepsightError, match="down") as caught:
        while True:
            tried.append(gateways.url)
            pauses.append(outage.pause_s(UnavailableError("unreachable", "down"), gateways.url, now_s))
            now_s += pauses[-1]
    assert not isinstance(caught.value, UnavailableError)
    assert tried[:4] == ["a", "b", "a", "b"]
    assert pauses[0] == pauses[1] == 0 < pauses[2] < 1 <= max(pauses) <= 2
    assert now_s == pytest.approx(20)


def test_retry_after_is_honoured():
    gateways = Gateways(["a"], patience_s=20)
    gateways.reached = True
    assert Outage(gateways).pause_s(refusal(503, b"<html>", "3"), "a", 0) == 3


def test_only_passing_faults_are_tried_again():
    assert all(isinstance(closure(code, ""), UnavailableError) for code in (None, 1000, 1006, 1011, 1012, 1013))
    final = [closure(4409, "replaced"), closure(1009, ""), refusal(401, b""), refusal(429, b"")]
    assert not any(isinstance(error, UnavailableError) for error in final)
    assert final[0].code == "replaced"
