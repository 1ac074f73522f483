"""A new connection to a worker's port, until its first bytes show whether it is a probe or a link."""

import asyncio

from keepsight_cluster.calls import Hello
from keepsight_cluster.link import Link
from keepsight_worker.door import Door
from keepsight_worker.probes import Probe

_GREETING_TIMEOUT_S = 10.0


class Visitor(asyncio.Protocol):
    """A stranger is not waited for."""

    def __init__(self, door: Door) -> None:
        self._door = door
        self._transport: asyncio.Transport
        self._patience: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport = transport
        self._patience = asyncio.get_running_loop().call_later(_GREETING_TIMEOUT_S, transport.abort)

    def data_received(self, data: bytes) -> None:
        successor: asyncio.Protocol
        if data.startswith(b"GET "):
            successor = Probe(self._transport, self._door.host.settings, self._door.ready)
        else:
            successor = Link(self._greet)
            successor.connection_made(self._transport)
        self._transport.set_protocol(successor)
        successor.data_received(data)

    def _greet(self, link: Link, hello: Hello) -> bool:
        self._patience.cancel()
        return self._door.greet(link, hello)
