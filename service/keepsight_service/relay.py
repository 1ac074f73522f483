"""Carries one socket's traffic to and from its session's worker, through that worker's moves and deaths."""

import asyncio
import time

import msgspec

from keepsight_cluster.calls import Attach, Attached, Message, Moved, Refused, Replied, Saved, Started, Watch
from keepsight_cluster.link import Link
from keepsight_cluster.records import SessionRecord
from keepsight_cluster.settings import GatewaySettings
from keepsight_proto import envelope
from keepsight_proto.errors import KeepsightError
from keepsight_proto.limits import CREDITS, Limits
from keepsight_proto.stream import FrameError, Ready
from keepsight_service import metrics
from keepsight_service.frame_log import MAX_FRAMES, FrameLog
from keepsight_service.router import Router, crashes_workers, no_worker

_MAX_CRASHES_IN_A_ROW = 5
_VIEWER_BACKLOG = 256


def too_large(limit: int) -> KeepsightError:
    return KeepsightError("message_too_large", f"The message is over the limit of {limit} bytes.")


class Relay:
    """A viewer's relay, and the base of a writer's. `outbox` holds JSON for the client, then why it all ended."""

    def __init__(self, router: Router, settings: GatewaySettings, record: SessionRecord) -> None:
        self.outbox: asyncio.Queue[bytes | KeepsightError] = asyncio.Queue()
        self._router = router
        self._settings = settings
        self._record = record
        self._link: Link | None = None
        self._farewell: Moved | Refused | None = None

    async def open(self, resume_from: int | None) -> None:
        self._link, attached, _ = await self._router.open(Watch(self._record.id), Attached)
        self._greet(attached.next_frame, [])

    def accept(self, message: bytes | None) -> bool:
        """Take a client's message, which is None for text. False asks the caller to wait for `room`."""
        return True

    async def room(self) -> None:
        pass

    def delivered(self) -> None:
        pass

    async def run(self) -> None:
        """Stay attached until the session ends, or no worker comes in time."""
        try:
            while link := self._link:
                link.listen(self._received)
                await asyncio.shield(link.closed)
                self._link, farewell, self._farewell = None, self._farewell, None
                if isinstance(farewell, Refused):
                    raise farewell.error
                if farewell:
                    self._router.follow(farewell)
                await self._reopen(crashed=farewell is None)
        except KeepsightError as error:
            self._fail(error)

    def close(self) -> None:
        if self._link:
            self._link.abort()

    async def _reopen(self, crashed: bool) -> None:
        call = Watch(self._record.id)
        self._link, _, _ = await self._router.open(call, Attached, patience_s=self._settings.failover_wait_s)

    def _fail(self, error: KeepsightError) -> None:
        self.outbox.put_nowait(error)

    def _greet(self, next_frame: int, owed: list[int]) -> None:
        record, settings = self._record, self._settings
        limits = Limits(settings.max_message_bytes, record.max_pixels, record.max_targets, settings.max_buffered_bytes)
        ready = Ready(record.id, next_frame, CREDITS, record.mode, record.tracker, limits, owed)
        self.outbox.put_nowait(msgspec.json.encode(ready))

    def _received(self, message: Message, body: memoryview) -> None:
        if isinstance(message, Replied):
            self._replied(message, bytes(body))
        elif isinstance(message, Moved | Refused):
            self._farewell = message

    def _replied(self, replied: Replied, reply: bytes) -> None:
        if self.outbox.qsize() >= _VIEWER_BACKLOG:
            self.outbox.get_nowait()
        self.outbox.put_nowait(reply)


class WriterRelay(Relay):
    """Numbers the frames, and keeps them until a checkpoint makes replay needless."""

    async def open(self, resume_from: int | None) -> None:
        self._link, attached, _ = await self._router.open(Attach(self._record.id, resume_from), Attached)
        self._writer = attached.writer
        self._owed = set(attached.owed)
        self._next_frame = max(attached.next_frame, resume_from or 0)
        self._log = FrameLog(self._settings.max_replay_bytes, attached.floor)
        self._crashes = 0
        self._freed = asyncio.Event()
        self._greet(self._next_frame, attached.owed)

    def accept(self, message: bytes | None) -> bool:
        data, refusal = message or b"", None
        if message is None:
            refusal = KeepsightError("invalid_message", "Send pictures as binary messages, not as text or base64.")
        elif len(data) > self._settings.max_message_bytes:
            refusal = too_large(self._settings.max_message_bytes)
        stated = envelope.stated_frame(data)
        frame = self._next_frame if stated is None else stated
        self._next_frame = max(self._next_frame, frame + 1)
        metrics.RECEIVED_BYTES.inc(len(data))
        self._log.add(frame, data, refusal)
        self._pump()
        return self._has_room()

    async def room(self) -> None:
        while not self._has_room():
            self._freed.clear()
            await self._freed.wait()

    def delivered(self) -> None:
        self._freed.set()

    def _has_room(self) -> bool:
        # Replies that the client has not read count too, or one that never reads would fill the memory.
        held = len(self._log) + self.outbox.qsize()
        return self._log.unanswered_bytes < self._settings.max_buffered_bytes and held < MAX_FRAMES

    def _pump(self) -> None:
        if self._link:
            for entry in self._log.to_send():
                self._link.send(entry.feed, entry.data)

    async def _reopen(self, crashed: bool) -> None:
        began = time.perf_counter()
        if crashed:
            self._crashes += bool(self._log)
            if self._crashes > _MAX_CRASHES_IN_A_ROW:
                raise no_worker()
            if guilty := self._log.crashed():
                self._log.refuse(guilty, crashes_workers())
        call = Attach(self._record.id, writer=self._writer, log_from=self._log.whole_from)
        link, _, _ = await self._router.open(call, Attached, patience_s=self._settings.failover_wait_s)
        for entry in self._log.to_resend():
            link.send(entry.feed, entry.data)
            metrics.REPLAYED.inc()
        self._link = link
        self._pump()
        metrics.PAUSE.observe(time.perf_counter() - began)

    def _fail(self, error: KeepsightError) -> None:
        if error.code == "damaged_checkpoint":
            for frame in self._log.unanswered():
                self.outbox.put_nowait(msgspec.json.encode(FrameError(frame, error.code, error.message)))
        super()._fail(error)

    def _received(self, message: Message, body: memoryview) -> None:
        if isinstance(message, Saved):
            self._log.saved(message.keep_from)
        elif isinstance(message, Started):
            self._log.started(message.serial)
        else:
            super()._received(message, body)

    def _replied(self, replied: Replied, reply: bytes) -> None:
        if replied.serial is None:
            if replied.frame in self._owed:
                self._owed.remove(replied.frame)
                self.outbox.put_nowait(reply)
        elif entry := self._log.answer(replied.serial, replied, reply):
            self._crashes = 0
            self.outbox.put_nowait(reply)
            if replied.outcome == "result":
                metrics.RESULT_AGE.observe(time.perf_counter() - entry.arrived)
            self._pump()
