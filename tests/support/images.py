"""Image files as cameras and programs write them, whole and damaged."""

import io
import struct
import zlib

import cv2
import numpy as np
from PIL import Image

from tests.support.footage import jpeg


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def twelve_bits(pixels, suffix=".png"):
    return cv2.imencode(suffix, pixels.astype(np.uint16) << 4)[1].tobytes()


def turned_jpeg(pixels):
    """Stored on its side, with the EXIF orientation that stands it up."""
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(Image.fromarray(np.rot90(pixels[..., ::-1])), "JPEG", exif=exif, quality=95)


def without_huffman_tables(data):
    while (at := data.find(b"\xff\xc4", 0, data.index(b"\xff\xda"))) >= 0:
        data = data[:at] + data[at + 2 + int.from_bytes(data[at + 2 : at + 4]) :]
    return data


def with_strays(data):
    return data.replace(b"\xff\xc0", b"\x00\x12\x34\xff\xc0", 1)


def with_restarts(pixels):
    """As hardware encoders write it."""
    return cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_RST_INTERVAL, 7))[1].tobytes()


def quirky_jpegs(pixels):
    """Files that must decode as `jpeg(pixels)` does, by the name of their quirk."""
    clean = jpeg(pixels)
    return {
        "trailing zeros": clean + bytes(2000),
        "no tables": without_huffman_tables(clean),
        "strays in the header": with_strays(clean),
        "strays at the end": clean[:-2] + bytes(40) + clean[-2:],
        "strays at a restart": with_restarts(pixels).replace(b"\xff\xd3", bytes(12) + b"\xff\xd3"),
        "blank scan parameters": clean.replace(b"\x03\x11\x00\x3f\x00", b"\x03\x11\x00\x00\x00", 1),
        "unknown revision": clean.replace(b"JFIF\0\x01", b"JFIF\0\x02", 1),
    }


def cut_short(data):
    return data[: len(data) * 3 // 4]


def with_a_gap(data, at=None):
    at = len(data) // 2 if at is None else at
    return data[:at] + data[at + 1400 :]


def declaring(kind, width, height):
    """A tiny file that claims this size."""
    data = bytearray(saved(Image.new("RGB", (8, 8)), kind, exif=b"Exif\0\0"))
    if kind == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    elif kind == "PNG":
        struct.pack_into(">II", data, 16, width, height)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    else:
        sides = b"".join((side - 1).to_bytes(3, "little") for side in (width, height))
        data[12:30] = b"VP8X" + struct.pack("<II", 10, 0) + sides
    return bytes(data)
