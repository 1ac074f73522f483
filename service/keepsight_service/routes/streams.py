"""The WebSockets: a session's one writer, and its viewers."""

import asyncio
import contextlib

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from keepsight_cluster.tasks import spawn
from keepsight_proto.errors import KeepsightError
from keepsight_proto.parsing import parse
from keepsight_proto.stream import SUBPROTOCOL, CloseCode, FrameNumber
from keepsight_service import metrics
from keepsight_service.gateway import Gateway
from keepsight_service.problems import problem
from keepsight_service.relay import Relay, WriterRelay

routes = APIRouter(prefix="/v1/sessions/{session_id}")

_CLOSE_CODES = {
    "unknown_session": CloseCode.SESSION_ENDED,
    "replaced": CloseCode.REPLACED,
    "damaged_checkpoint": CloseCode.SESSION_FAILED,
}


@routes.websocket("/stream")
async def stream(socket: WebSocket, session_id: str) -> None:
    with metrics.STREAMS.track_inprogress():
        await _serve(socket, session_id, WriterRelay)


@routes.websocket("/results")
async def results(socket: WebSocket, session_id: str) -> None:
    with metrics.VIEWERS.track_inprogress():
        await _serve(socket, session_id, Relay)


async def _serve(socket: WebSocket, session_id: str, kind: type[Relay]) -> None:
    gateway = Gateway.of(socket)
    try:
        record = await gateway.authorize(socket, session_id, write=kind is WriterRelay)
        relay = kind(gateway.router, gateway.settings, record)
        await relay.open(_resume_from(socket))
    except KeepsightError as error:
        with contextlib.suppress(OSError, WebSocketDisconnect):
            await socket.send_denial_response(problem(error))
        return
    with contextlib.closing(relay), contextlib.suppress(OSError, WebSocketDisconnect):
        await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope["subprotocols"] else None)
        reading, writing, attached = spawn(_read(socket, relay)), spawn(_write(socket, relay)), spawn(relay.run())
        try:
            await asyncio.wait([reading, writing], return_when="FIRST_COMPLETED")
        finally:
            for task in (reading, writing, attached):
                task.cancel()


def _resume_from(socket: WebSocket) -> int | None:
    text = socket.query_params.get("resume_from")
    try:
        return None if text is None else parse(text.encode(), FrameNumber, "")
    except KeepsightError:
        raise KeepsightError("invalid_request", "resume_from is a frame number.") from None


async def _read(socket: WebSocket, relay: Relay) -> None:
    """Reads ahead of the worker, since uvicorn answers no ping while a message is unread."""
    while (message := await socket.receive())["type"] == "websocket.receive":
        if not relay.accept(message.get("bytes")):
            await relay.room()


async def _write(socket: WebSocket, relay: Relay) -> None:
    # RuntimeError: uvicorn has closed the socket itself, on a message far too large or to stop.
    with contextlib.suppress(OSError, WebSocketDisconnect, RuntimeError):
        while isinstance(item := await relay.outbox.get(), bytes):
            await socket.send({"type": "websocket.send", "text": item.decode()})
            relay.delivered()
        await socket.close(_CLOSE_CODES.get(item.code, CloseCode.TRY_AGAIN), item.code)
