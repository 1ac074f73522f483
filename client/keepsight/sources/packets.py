"""A container's H.264 or H.265 packets in the form that the service decodes."""

from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

import av
from av.bitstream import BitStreamFilterContext

RELAYED_CODECS: dict[str, Literal["h264", "h265"]] = {"h264": "h264", "hevc": "h265"}

VideoPacket: TypeAlias = "av.Packet[av.VideoStream]"


def annex_b(packets: Iterable[VideoPacket], stream: av.VideoStream) -> Iterator[VideoPacket]:
    """With start codes, and the parameter sets before each keyframe."""
    rewriter = BitStreamFilterContext(f"{stream.codec_context.name}_mp4toannexb,dump_extra", stream)
    for packet in packets:
        if packet.size:
            yield from rewriter.filter(packet)
