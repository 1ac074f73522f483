import contextlib
import io
import struct
import tracemalloc
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from keepsight_proto.errors import KeepsightError
from keepsight_proto.masks import encode_mask
from keepsight_proto.stream import Crop, FrameHeader
from keepsight_proto.targets import Target
from keepsight_tracking import Box
from keepsight_worker.decoding.pictures import PictureDecoder
from keepsight_worker.wire import to_mark
from tests.support.footage import jpeg, texture

PIXELS = texture(3, 320, 240)
GREY = cv2.cvtColor(PIXELS, cv2.COLOR_BGR2GRAY)
RGB = Image.fromarray(PIXELS[..., ::-1])
CLEAN = jpeg(PIXELS)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pixels_of(data, **header):
    return PictureDecoder().decode(data, FrameHeader(**header)).pixels


def code_of(data, **header):
    with pytest.raises(KeepsightError) as refused:
        pixels_of(data, **header)
    return refused.value.code


def without_huffman_tables(data):
    while (at := data.find(b"\xff\xc4", 0, data.index(b"\xff\xda"))) >= 0:
        data = data[:at] + data[at + 2 + int.from_bytes(data[at + 2 : at + 4]) :]
    return data


def with_strays(data):
    return data.replace(b"\xff\xc0", b"\x00\x12\x34\xff\xc0", 1)


@pytest.mark.parametrize(
    "data",
    [saved(RGB, "PNG"), saved(RGB.convert("RGBA"), "PNG"), saved(RGB, "WEBP", lossless=True)],
    ids=["png", "rgba", "webp"],
)
def test_lossless_files_give_their_pixels(data):
    assert np.array_equal(pixels_of(data), PIXELS)


@pytest.mark.parametrize(
    ("image", "kind", "options"),
    [
        (RGB.quantize(), "PNG", {}),
        (RGB.convert("L"), "JPEG", {}),
        (RGB, "JPEG", {"progressive": True}),
        (RGB.convert("CMYK"), "JPEG", {}),
        (RGB, "WEBP", {}),
    ],
)
def test_other_forms_look_as_they_do_in_a_viewer(image, kind, options):
    data = saved(image, kind, **options)
    shown = np.array(Image.open(io.BytesIO(data)).convert("RGB"))[..., ::-1].astype(int)
    assert np.abs(np.atleast_3d(pixels_of(data)) - shown).mean() < 1


def test_twelve_bits_in_sixteen_keep_their_contrast_and_do_not_flicker():
    decoder = PictureDecoder()
    for grey in (GREY, GREY // 8):
        data = cv2.imencode(".png", grey.astype(np.uint16) << 4)[1].tobytes()
        assert np.array_equal(decoder.decode(data).pixels[..., 0], grey)


@pytest.mark.parametrize(
    "data",
    [CLEAN + bytes(2000), without_huffman_tables(CLEAN), with_strays(CLEAN), CLEAN[:-2] + bytes(40) + CLEAN[-2:]],
    ids=["trailing zeros", "no tables", "strays in the header", "strays at the end"],
)
def test_a_camera_s_quirks_change_nothing(data):
    assert np.array_equal(pixels_of(data), cv2.imdecode(np.frombuffer(CLEAN, np.uint8), cv2.IMREAD_COLOR))


@pytest.mark.parametrize("whole", [CLEAN, with_strays(CLEAN), saved(RGB, "PNG")], ids=["jpeg", "strays", "png"])
def test_lost_picture_data_is_an_error(whole):
    assert code_of(whole[: len(whole) * 3 // 4]) == "invalid_frame"
    for at in range(1000, len(whole) - 1500, len(whole) // 40):
        assert code_of(whole[:at] + whole[at + 1400 :]) == "invalid_frame"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(RGB, kind, exif=exif)
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    frame = PictureDecoder().decode(data)
    assert frame.size == shown.size
    assert np.abs(frame.pixels[..., ::-1].astype(int) - np.array(shown)).mean() < 1


def declaring_40000(kind):
    data = bytearray(saved(RGB.resize((8, 8)), kind, exif=b"Exif\0\0"))
    if kind == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 40000, 40000)
    elif kind == "PNG":
        struct.pack_into(">II", data, 16, 40000, 40000)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    else:
        data[12:30] = b"VP8X" + struct.pack("<II", 10, 0) + (39999).to_bytes(3, "little") * 2
    return bytes(data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_huge_declared_size_is_refused_before_any_allocation(kind):
    data = declaring_40000(kind)
    tracemalloc.start()
    code, peak = code_of(data), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert code == "picture_too_large"
    assert peak < 2_000_000


def test_8k_passes():
    assert PictureDecoder().decode(jpeg(np.zeros((4320, 7680), np.uint8))).size == (7680, 4320)


@given(st.sampled_from(["JPEG", "PNG", "WEBP"]), st.integers(0, 700), st.binary(max_size=6), st.booleans())
def test_a_mangled_file_is_decoded_or_refused_by_name(kind, at, junk, cut):
    data = saved(RGB.resize((24, 16)), kind)
    with contextlib.suppress(KeepsightError):
        mangled = data[:at] + junk + (b"" if cut else data[at + len(junk) :])
        assert PictureDecoder(max_pixels=100_000).decode(mangled).pixels.size <= 300_000


def test_raw_pixels():
    size = {"width": 320, "height": 240}
    planar = cv2.cvtColor(PIXELS, cv2.COLOR_BGR2YUV_I420)
    nv12 = planar[:240].tobytes() + planar[240:].reshape(2, -1).T.tobytes()
    assert np.array_equal(pixels_of(PIXELS.tobytes(), format="bgr", **size), PIXELS)
    assert np.array_equal(pixels_of(GREY.tobytes(), format="gray", **size), GREY)
    assert np.array_equal(pixels_of(nv12, format="nv12", **size), cv2.cvtColor(planar, cv2.COLOR_YUV2BGR_I420))
    assert code_of(GREY.tobytes(), format="bgr", **size) == "invalid_frame"
    assert code_of(GREY.tobytes(), format="gray") == "invalid_message"


@pytest.mark.parametrize("reduction", [2, 4, 8])
def test_reduced_decoding_keeps_the_picture_s_coordinates(reduction):
    frame = PictureDecoder(reduction=reduction).decode(jpeg(PIXELS[:237, :315]))
    assert (frame.size, frame.scale, frame.pixels.shape[1]) == ((315, 237), 1 / reduction, -(-315 // reduction))


def test_a_crop_knows_its_place():
    frame = PictureDecoder().decode(CLEAN, FrameHeader(crop=Crop(100, 50, 640, 480)), jpeg(PIXELS[::4, ::4]))
    assert (frame.extent, frame.size, frame.thumbnail.shape) == ((100, 50, 320, 240), (640, 480), (60, 80))
    assert code_of(CLEAN, crop=Crop(400, 0, 640, 480)) == "invalid_frame"


def test_a_small_mask_is_stretched_over_the_picture():
    cells = np.zeros((24, 32), bool)
    cells[5:10, 8:16] = True
    assert to_mark(Target(mask=encode_mask(cells)), Box(0, 0, 320, 240)).box == (80, 50, 80, 50)
