"""The choice of engine: on a server, or in this process."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Unpack

from keepsight import Client, Frame, Reply
from keepsight.async_client import TrackArguments
from keepsight_cli.tracking.legs import Engine
from keepsight_proto.stream import Mode


@dataclass(frozen=True)
class Method:
    """Where and how to track. Without `servers`, in this process."""

    tracker: str | None
    options: dict[str, Any]
    servers: Sequence[str]
    api_key: str | None
    window: bool
    jpeg_quality: int | None
    patience_s: float

    @contextmanager
    def engine(self, mode: Mode) -> Iterator[Engine]:
        if not self.servers:
            from keepsight_cli.tracking.local import local_engine  # Loads the trackers, which a relay does not need.

            yield local_engine(self.tracker, self.options, warm=mode == "live")
            return
        with Client(self.servers, self.api_key, patience_s=self.patience_s) as client:
            yield remote_engine(
                client,
                tracker=self.tracker,
                options=self.options,
                mode=mode,
                window=self.window,
                jpeg_quality=self.jpeg_quality,
            )


def remote_engine(client: Client, **arguments: Unpack[TrackArguments]) -> Engine:
    def track(frames: Iterable[Frame]) -> Generator[Reply, None, None]:
        with client.track(**arguments) as stream:
            yield from stream.run(frames)

    return track
