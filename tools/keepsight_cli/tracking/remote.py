"""Tracking on a server."""

from collections.abc import Generator, Iterable
from typing import Unpack

from keepsight import Client, Frame, Reply
from keepsight.async_client import TrackArguments
from keepsight_cli.tracking.legs import Engine


def remote_engine(client: Client, **arguments: Unpack[TrackArguments]) -> Engine:
    def track(frames: Iterable[Frame]) -> Generator[Reply, None, None]:
        with client.track(**arguments) as stream:
            yield from stream.run(frames)

    return track
