"""A binary stream message: a bare picture file, or `KSF1`, a little-endian uint32 length, JSON and the picture."""

import json

import msgspec

from keepsight_proto.errors import KeepsightError
from keepsight_proto.limits import MAX_HEADER_BYTES
from keepsight_proto.parsing import parse
from keepsight_proto.stream import FrameHeader, FrameNumber

MAGIC = b"KSF1"
_JSON_START = 8

Bytes = bytes | memoryview


class _Numbered(msgspec.Struct):
    frame: FrameNumber | None = None


_numbered = msgspec.json.Decoder(_Numbered)


def pack(header: FrameHeader, picture: Bytes, thumbnail: Bytes = b"") -> bytes:
    """Build an envelope; `thumbnail_bytes` is filled in."""
    if thumbnail:
        header = msgspec.structs.replace(header, thumbnail_bytes=len(thumbnail))
    text = msgspec.json.encode(header)
    return b"".join((MAGIC, len(text).to_bytes(4, "little"), text, picture, thumbnail))


def unpack(message: Bytes) -> tuple[FrameHeader, memoryview, memoryview]:
    """Split a message into its header, picture and thumbnail (empty if there is none), copying nothing."""
    view = memoryview(message)
    if view[:4] != MAGIC:
        if media_type(view) is None:
            raise KeepsightError(
                "unsupported_format",
                "Send a JPEG, PNG or WebP file as binary (not base64), bare or in a KSF1 envelope.",
            )
        return FrameHeader(), view, view[:0]
    text = _header_json(view)
    header = parse(text, FrameHeader, "invalid_message") if text else FrameHeader()
    start, end = _JSON_START + len(text), len(view) - header.thumbnail_bytes
    if end < start:
        raise KeepsightError("invalid_message", "thumbnail_bytes is more than the bytes that follow the JSON.")
    return header, view[start:end], view[end:]


def stated_frame(message: Bytes) -> int | None:
    """The sender's number in a message that may be refused for another reason, so that the error can carry it."""
    if message[:4] != MAGIC:
        return None
    try:
        text = _header_json(memoryview(message))
        try:
            return _numbered.decode(text).frame
        except msgspec.DecodeError:
            # Python writes NaN, which is not JSON, and only its own parser reads it.
            return msgspec.convert(json.loads(bytes(text)), _Numbered).frame
    except (KeepsightError, msgspec.DecodeError, ValueError, RecursionError):
        return None


def media_type(picture: Bytes) -> str | None:
    """The type of a picture file that the service reads, from its signature."""
    if picture[:2] == b"\xff\xd8":
        return "image/jpeg"
    if picture[:4] == b"\x89PNG":
        return "image/png"
    return "image/webp" if picture[:4] == b"RIFF" and picture[8:12] == b"WEBP" else None


def _header_json(view: memoryview) -> memoryview:
    length = int.from_bytes(view[4:_JSON_START], "little")
    if _JSON_START + length > len(view):
        raise KeepsightError("invalid_message", "The envelope ends before its JSON does; the length is little-endian.")
    if length > MAX_HEADER_BYTES:
        raise KeepsightError("invalid_message", f"The envelope's JSON is over the limit of {MAX_HEADER_BYTES} bytes.")
    return view[_JSON_START : _JSON_START + length]
