"""The bytes of a snapshot.

`KSSN`, then three little-endian uint32 (format version, header length, CRC-32 of all that follows), a JSON header,
and raw little-endian buffers. The header lists each buffer's type and shape under `arrays`, beside the `body`.
"""

import json
import math
import struct
import zlib
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from keepsight_proto.errors import KeepsightError

VERSION = 1
_MAGIC = b"KSSN"
_PREFIX = struct.Struct("<4sIII")

Arrays = list[NDArray[Any]]
_Kind = Literal["|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8", "<c8", "<c16"]
_Shape = Annotated[list[Annotated[int, msgspec.Meta(ge=0, le=2**28)]], msgspec.Meta(max_length=8)]


class _Header(msgspec.Struct):
    arrays: list[tuple[_Kind, _Shape]]
    body: Any


def damaged(reason: str) -> KeepsightError:
    return KeepsightError("damaged_snapshot", f"The snapshot cannot be restored: {reason}.")


def pack(body: Any, arrays: Arrays) -> list[bytes]:
    """The snapshot in pieces: its header, then each buffer."""
    layout = [(array.dtype.str, array.shape) for array in arrays]
    header = json.dumps({"arrays": layout, "body": body}, separators=(",", ":")).encode()
    buffers = [array.tobytes() for array in arrays]
    checksum = zlib.crc32(header)
    for buffer in buffers:
        checksum = zlib.crc32(buffer, checksum)
    return [_PREFIX.pack(_MAGIC, VERSION, len(header), checksum) + header, *buffers]


def unpack(data: bytes) -> tuple[Any, Arrays]:
    if len(data) < _PREFIX.size or data[:4] != _MAGIC:
        raise damaged("it is not a Keepsight snapshot")
    _, version, header_length, checksum = _PREFIX.unpack_from(data)
    if version != VERSION:
        raise damaged(f"it has format version {version}, and this release reads version {VERSION}")
    rest = memoryview(data)[_PREFIX.size :]
    if zlib.crc32(rest) != checksum:
        raise damaged("its checksum is wrong")
    try:
        header = msgspec.json.decode(rest[:header_length], type=_Header)
        sizes = [np.dtype(kind).itemsize * math.prod(shape) for kind, shape in header.arrays]
        if header_length + sum(sizes) != len(rest):
            raise damaged("its length does not match its header")
        arrays, offset = [], header_length
        for (kind, shape), size in zip(header.arrays, sizes, strict=True):
            arrays.append(np.frombuffer(rest[offset : offset + size], kind).reshape(shape).copy())
            offset += size
    except (ValueError, RecursionError) as error:
        raise damaged(str(error)) from None
    return header.body, arrays
