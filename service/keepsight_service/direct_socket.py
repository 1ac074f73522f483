"""uvicorn's WebSocket, with a way past ASGI for the messages of an accepted socket.

Two queues, two task switches and a pause of the socket for each frame are saved that way. The handshake,
pings and closing are still uvicorn's.
"""

from collections.abc import Callable
from typing import Any

from starlette.websockets import WebSocket
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.protocol import State

_STATE_KEY = "direct_socket"


class DirectSocket(WebSocketsSansIOProtocol):
    """`on_message` gets each message, or None for text. `on_drained` hears when `congested` ends."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.app_state = {**self.app_state, _STATE_KEY: self}
        self.on_message: Callable[[bytes | None], None] = lambda _: None
        self.on_drained: Callable[[], None] = lambda: None
        self.congested = False
        self._held = False

    @staticmethod
    def of(socket: WebSocket) -> "DirectSocket":
        direct: DirectSocket = socket.scope["state"][_STATE_KEY]
        return direct

    def send_text(self, text: bytes) -> None:
        if self.conn.state is State.OPEN and not self.transport.is_closing():
            self.conn.send_text(text)
            self.transport.writelines(self.conn.data_to_send())

    def hold(self, held: bool) -> None:
        """Stop reading, which slows the sender by TCP; or go on."""
        if held != self._held and not self.transport.is_closing():
            self._held = held
            (self.transport.pause_reading if held else self.transport.resume_reading)()

    def send_receive_event_to_app(self) -> None:
        pieces, self.frames = self.frames, []
        if not self.close_sent:
            data = pieces[0] if len(pieces) == 1 else b"".join(pieces)
            self.on_message(data if self.curr_msg_data_type == "bytes" else None)

    def pause_writing(self) -> None:
        self.congested = True

    def resume_writing(self) -> None:
        self.congested = False
        self.on_drained()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.on_message, self.on_drained = lambda _: None, lambda: None
