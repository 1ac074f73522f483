import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from keepsight_proto.envelope import pack, stated_frame, unpack
from keepsight_proto.errors import KeepsightError
from keepsight_proto.masks import decode_mask, encode_mask
from keepsight_proto.parsing import parse
from keepsight_proto.stream import FrameHeader
from keepsight_proto.targets import Mask
from tests.support.plain_client import box, envelope

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["id", "box", "x", "mask"]), inner),
)


@given(st.integers(0, 2**53 - 1), st.text(max_size=20), st.binary(), st.binary())
def test_an_envelope_gives_back_what_was_packed(frame, label, picture, thumbnail):
    message = pack(FrameHeader(frame=frame, label=label), picture, thumbnail)
    header, *bodies = unpack(message)
    assert (header.frame, header.label, stated_frame(message), bodies) == (frame, label, frame, [picture, thumbnail])


@given(
    st.binary().map(b"KSF1".__add__)
    | st.binary().map(lambda text: b"KSF1" + len(text).to_bytes(4, "little") + text)
    | st.dictionaries(st.sampled_from(FrameHeader.__struct_fields__), json_values).map(lambda h: envelope(b"x", **h))
)
def test_any_bytes_are_read_or_refused_by_name(message):
    frame = stated_frame(message)
    with contextlib.suppress(KeepsightError):
        assert unpack(message)[0].frame == frame


@pytest.mark.parametrize(
    ("given_box", "hint"),
    [
        ([10, 20, 30, 40], '"width"'),
        (box(0.1, 0.2, 0.3, 0.4), "fractions"),
        (box(10, 10, 0, 0), "above 0"),
        (box(10, 10, -5, 5), "above 0"),
        ({"x": 1, "y": 2, "w": 30, "h": 40}, '"width"'),
        (box(float("nan"), 2, 30, 40), "finite"),
    ],
)
def test_a_mistaken_box_gets_a_hint_and_keeps_its_frame_number(given_box, hint):
    message = envelope(frame=7, targets=[{"box": given_box}])
    with pytest.raises(KeepsightError, match=hint):
        unpack(message)
    assert stated_frame(message) == 7


def test_deep_nesting_is_refused():
    text = b'{"x":' + b"[" * 200_000
    message = b"KSF1" + len(text).to_bytes(4, "little") + text
    with pytest.raises(KeepsightError):
        unpack(message)
    assert stated_frame(message) is None


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)))
def test_a_mask_survives_its_run_lengths(cells):
    assert np.array_equal(decode_mask(encode_mask(cells)), cells)


def test_run_lengths_go_by_columns_and_start_with_zeros():
    assert encode_mask(np.array([[1, 0], [1, 1]], bool)).counts == [0, 2, 1, 1]


def test_compressed_counts_equal_their_list():
    # 40 takes two groups; the fourth and fifth counts are written as 2 - 5 and 10 - 3.
    assert np.array_equal(decode_mask(Mask((6, 10), "X153M7")), decode_mask(Mask((6, 10), [40, 5, 3, 2, 10])))


@given(st.text(max_size=30) | st.lists(st.integers(0, 9)))
def test_any_counts_fill_the_mask_or_are_refused(counts):
    with contextlib.suppress(KeepsightError):
        assert decode_mask(Mask((3, 4), counts)).shape == (3, 4)


def test_json_saved_with_a_byte_order_mark_reads_the_same():
    assert parse('{"frame": 7}'.encode("utf-8-sig"), FrameHeader, "invalid_message").frame == 7
