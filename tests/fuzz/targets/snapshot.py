"""The bytes of a snapshot, under a checksum that is always right."""

import zlib

from keepsight_proto.errors import KeepsightError
from keepsight_tracking import Frame, Mark, Scene
from keepsight_tracking.snapshot.container import pack, unpack
from tests.fuzz.forgery import forged_header
from tests.support.scenes import wander

PICTURES, BOXES = wander(2)


def seeds():
    """With the crops cut down, so that most changes hit the header."""
    for options in ({"long_term": False}, {}):
        scene = Scene("static", options)
        scene.step(Frame(PICTURES[0], 0.0), {"a": Mark(BOXES[0])})
        body, arrays = unpack(scene.snapshot())
        if not options:
            body["revision"], body["tracks"]["a"]["watch"], arrays = "another", None, arrays[:2]
        yield b"".join(pack(body, [array[:2, :2] for array in arrays]))


def mutate(data, random):
    return forged_header(data, 8, 16, random)


def check(data):
    """Refused by name, or it tracks and can be saved again."""
    try:
        scene = Scene.restore(data[:12] + zlib.crc32(data[16:]).to_bytes(4, "little") + data[16:])
        results = scene.step(Frame(PICTURES[1], 0.1))
    except KeepsightError:
        return
    assert all(0 <= result.confidence <= 1 for result in results.values())
    scene.window()
    scene.snapshot()
