"""A worker's periodic duties: its lease, its measured load, and the care of idle sessions."""

import asyncio
import contextlib
import itertools
import logging
import os
import time

from msgspec.structs import replace

from keepsight_cluster.directory import RENEW_EVERY_S
from keepsight_cluster.tasks import spawn
from keepsight_proto.errors import KeepsightError
from keepsight_worker import metrics
from keepsight_worker.host import Host
from keepsight_worker.seat import Seat

log = logging.getLogger(__name__)

_TICK_S = 0.25
_LOAD_MEMORY_S = 1.5
_SAVE_WHEN_IDLE_S = 1.0
_SHRINK_WHEN_IDLE_S = 15.0
_BEATS_A_LEASE = 6
_RENEW_BATCH = 200


class Upkeep:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._renew_at = 0.0
        self._renewing: asyncio.Task[None] | None = None
        self._expiring: dict[str, asyncio.Task[None]] = {}

    async def hold_lease(self) -> None:
        """Runs backstage. After any doubt about what the directory holds, the sessions are confirmed at once."""
        host, lease_s = self._host, self._host.settings.lease_s
        generation, confirmed = None, time.monotonic()
        for beat in itertools.count(1):
            self._exit_if_stuck()
            with contextlib.suppress(KeepsightError):
                latest = await host.directory.announce(replace(host.describe(), beat=beat), lease_s)
                if latest != generation or time.monotonic() - confirmed > lease_s / 2:
                    self._renew_at = 0.0
                generation, confirmed = latest, time.monotonic()
            await asyncio.sleep(min(lease_s / _BEATS_A_LEASE, 0.5))

    async def tend(self) -> None:
        host, then = self._host, time.monotonic()
        while True:
            await asyncio.sleep(_TICK_S)
            now = time.monotonic()
            span_s, then = max(now - then, 1e-3), now
            host.lanes.charge()
            host.load, host.scheduler.spent_s = _smoothed(host.load, host.scheduler.spent_s, span_s), 0.0
            for seat in list(host.seats.values()):
                seat.load, seat.share.spent_s = _smoothed(seat.load, seat.share.spent_s, span_s), 0.0
                self._tend_seat(seat, 0.0 if seat.queue else now - seat.active_at)
            if now >= self._renew_at and (self._renewing is None or self._renewing.done()):
                self._renew_at = now + RENEW_EVERY_S
                self._renewing = spawn(self._renew())
            metrics.LOAD.set(host.load)
            metrics.SESSIONS.set(len(host.seats))
            metrics.QUEUED.set(sum(len(seat.queue) for seat in host.seats.values()))

    def _tend_seat(self, seat: Seat, idle_s: float) -> None:
        seat.save_if_due(idle=idle_s > _SAVE_WHEN_IDLE_S)
        if idle_s > _SHRINK_WHEN_IDLE_S and not seat.rested:
            seat.rested = True
            seat.session.history.shrink()
        unattended = seat.audience.writer is None and not seat.holds
        if unattended and idle_s > seat.session.record.ttl_s and seat.id not in self._expiring:
            self._expiring[seat.id] = spawn(self._host.expire(seat))
            self._expiring[seat.id].add_done_callback(lambda _: self._expiring.pop(seat.id))

    async def _renew(self) -> None:
        host, seats = self._host, list(self._host.seats.values())
        for start in range(0, len(seats), _RENEW_BATCH):
            batch = seats[start : start + _RENEW_BATCH]
            try:
                standings = await host.backstage.run(host.directory.renew([seat.session.record for seat in batch]))
            except KeepsightError:
                self._renew_at = 0.0
                return
            for seat, standing in zip(batch, standings, strict=True):
                if standing == "missing":
                    seat.checkpointer.note(urgent=True)
                    seat.save_if_due()
                elif standing != "held" and "moving" not in seat.holds:
                    host.fenced(seat, standing)

    def _exit_if_stuck(self) -> None:
        began = self._host.scheduler.turn_began
        turn_s = 0.0 if began is None else time.perf_counter() - began
        if max(turn_s, self._host.lanes.longest_s) > self._host.settings.frame_timeout_s:
            log.critical("One frame has taken too long; exiting so that the sessions can move")
            os._exit(70)


def _smoothed(load: float, spent_s: float, span_s: float) -> float:
    return load + min(span_s / _LOAD_MEMORY_S, 1.0) * (min(spent_s / span_s, 1.0) - load)
