"""The sessions that a worker holds: how they arrive, are kept and leave."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from keepsight_cluster.calls import Create, Created, Message, Moved, Refused
from keepsight_cluster.directory import Directory, unknown_session
from keepsight_cluster.placement import RESERVATION_S, expected_load
from keepsight_cluster.records import SessionRecord, Standing, WorkerInfo
from keepsight_cluster.settings import WorkerSettings
from keepsight_cluster.tasks import spawn
from keepsight_proto.errors import KeepsightError
from keepsight_tracking import Scene, catalogue
from keepsight_worker import metrics
from keepsight_worker.backstage import Backstage
from keepsight_worker.checkpointer import Checkpointer
from keepsight_worker.deep_seat import DeepSeat
from keepsight_worker.lanes import GPU_LANES, Lanes
from keepsight_worker.scheduler import Scheduler
from keepsight_worker.seat import Seat
from keepsight_worker.session.progress import Progress
from keepsight_worker.session.state import Session
from keepsight_worker.warmup import Warmup

log = logging.getLogger(__name__)

T = TypeVar("T")

ENDED = Refused.of(unknown_session())
_CREATE_WAITS_FOR_WARMUP_S = 2.0


class Host:
    def __init__(
        self, identity: WorkerInfo, settings: WorkerSettings, directory: Directory, backstage: Backstage
    ) -> None:
        self.identity = identity
        self.settings = settings
        self.directory = directory
        self.backstage = backstage
        self.seats: dict[str, Seat] = {}
        self.scheduler = Scheduler()
        self.lanes = Lanes(1 if identity.device == "cpu" else GPU_LANES, self.scheduler)
        self.warmup = Warmup(lambda: any(not seat.holds and not seat.rested for seat in self.seats.values()))
        self.load = 0.0
        self.draining = False
        self._restoring: dict[str, asyncio.Task[Seat | Moved]] = {}

    def describe(self) -> WorkerInfo:
        """What the lease says now. It is read from the other thread, so it only looks."""
        seats, recent = list(self.seats.values()), time.monotonic() - RESERVATION_S
        reserved = sum(max(seat.expected_load - seat.load, 0) for seat in seats if seat.seated_at > recent)
        return replace(
            self.identity,
            warm=self.warmup.warm,
            load=round(self.load, 4),
            reserved=round(reserved, 4),
            sessions=len(seats),
            full=len(seats) >= self.settings.max_sessions or 0 < self.settings.max_load <= self.load + reserved,
            draining=self.draining,
        )

    def check_room(self) -> None:
        limited = self.settings.max_load and self.describe().full
        if self.draining or limited or len(self.seats) >= self.settings.max_sessions:
            raise KeepsightError("at_capacity", "Every worker is full. Try again, or end a session.")

    async def create(self, call: Create) -> Created:
        scene = await _built(call.record.tracker, partial(Scene, call.record.tracker, call.record.options))
        self.check_room()
        record = replace(call.record, options=scene.options, worker=self.identity.id)
        session = Session(record, scene, Progress())
        session.roll.await_picture(call.targets)
        seat = await self._admit(session, call.quota)
        await asyncio.wait([self.warmup.ready(record.tracker)], timeout=_CREATE_WAITS_FOR_WARMUP_S)
        seat.active_at = time.monotonic()
        return Created(record, session.roll.ids)

    async def find(self, session_id: str, epoch: int) -> Seat | Moved:
        """The session, restored if the directory routes it here."""
        if (seat := self.seats.get(session_id)) and seat.session.record.epoch < epoch:
            self.fenced(seat, "moved")  # it went elsewhere and came back while this worker was frozen
        if session_id not in self.seats and session_id not in self._restoring:
            self._restoring[session_id] = spawn(self._restore(session_id))
            self._restoring[session_id].add_done_callback(lambda _: self._restoring.pop(session_id))
        found = (
            self.seats[session_id] if session_id in self.seats else await asyncio.shield(self._restoring[session_id])
        )
        if isinstance(found, Seat):
            await found.settled()
        # Once its last checkpoint is being written, a session takes nothing new.
        return Moved() if isinstance(found, Seat) and found.holds & {"moving", "gone"} else found

    def evict(self, seat: Seat, farewell: Message) -> None:
        if self.seats.get(seat.id) is seat:
            del self.seats[seat.id]
        seat.vacate(farewell)

    def fenced(self, seat: Seat, standing: Standing) -> None:
        if "gone" not in seat.holds:
            log.info("A session is no longer this worker's", extra={"session": seat.id, "standing": standing})
            self.evict(seat, ENDED if standing == "ended" else Moved())

    async def expire(self, seat: Seat) -> None:
        """It keeps its seat until the directory agrees, or a call could restore it from there."""
        with contextlib.suppress(KeepsightError):
            [standing] = await self.backstage.run(self.directory.renew([seat.session.record]))
            if standing != "moved":
                await self.backstage.run(self.directory.end(seat.session.record))
                log.info("A session expired", extra={"session": seat.id})
            self.evict(seat, Moved() if standing == "moved" else ENDED)

    async def _admit(self, session: Session, quota: int) -> Seat:
        """The quota comes first, so that a key which is over it never takes up another's room."""
        record = session.record
        if not await self.backstage.run(self.directory.admit(record, quota)):
            raise KeepsightError("quota_exceeded", f"A key has at most {quota} sessions at once.")
        try:
            self.check_room()
            seat = self._seat(session)
            await seat.save()
        except KeepsightError:
            if record.id in self.seats:
                self.evict(self.seats[record.id], ENDED)
            with contextlib.suppress(KeepsightError):
                await self.backstage.run(self.directory.end(record))
            raise
        return seat

    async def _restore(self, session_id: str) -> Seat | Moved:
        record = await self.backstage.run(self.directory.get(session_id))
        if record is None or record.worker != self.identity.id:
            return Moved(record)
        checkpoint = await self.backstage.run(self.directory.load(session_id))
        try:
            session = await _built(record.tracker, partial(Session.restore, record, checkpoint))
        except KeepsightError as error:
            if error.code == "damaged_checkpoint":
                metrics.RESTORES["damaged"].inc()
            log.error("A session cannot be restored", extra={"session": session_id, "reason": error.message})
            raise
        if self.draining:
            return Moved()
        metrics.RESTORES["restored"].inc()
        log.info("A session was restored", extra={"session": session_id, "next_frame": session.progress.floor})
        seat = self._seat(session)
        # The stored checkpoint may claim to be final, which holds only until the next frame.
        seat.checkpointer.note(urgent=True)
        return seat

    def _seat(self, session: Session) -> Seat:
        record: SessionRecord = session.record
        checkpointer = Checkpointer(session, self.directory, self.backstage, self.settings.checkpoint_work_ms / 1000)
        seating = session, self.scheduler, checkpointer, self.fenced
        deep = catalogue.entry(record.tracker).deep
        seat = self.seats[record.id] = DeepSeat(self.lanes, *seating) if deep else Seat(*seating)
        seat.expected_load = expected_load(self.identity.cost_ms[record.tracker], len(session.roll.ids))
        if record.tracker not in self.warmup.warm:
            seat.holds.add("cold")
            self.warmup.ready(record.tracker).add_done_callback(lambda _: seat.release("cold"))
        return seat


async def _built(tracker: str, build: Callable[[], T]) -> T:
    """Making a deep tracker may load PyTorch and run a network, which takes too long for the event loop."""
    return await asyncio.to_thread(build) if catalogue.entry(tracker).deep else build()
