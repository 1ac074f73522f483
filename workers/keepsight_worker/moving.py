"""Giving live sessions to other workers: all of them to stop, or one to even out load."""

import asyncio
import contextlib
import logging
from collections import defaultdict

from keepsight_cluster.calls import Done, Inspect, Message, Moved, Prepare
from keepsight_cluster.link import LinkClosedError, dial_worker, expect
from keepsight_cluster.placement import RESERVATION_S, committed_load, ranked
from keepsight_cluster.records import WorkerInfo
from keepsight_proto.errors import KeepsightError
from keepsight_worker import metrics
from keepsight_worker.host import Host
from keepsight_worker.seat import Seat

log = logging.getLogger(__name__)

_FAILURES = (KeepsightError, LinkClosedError, OSError)
_REBALANCE_EVERY_S = 2.0
_WORTHWHILE_GAP = 0.3
_DRAIN_RETRY_S = 0.25
_PEER_TIMEOUT_S = 3.0


class Mover:
    def __init__(self, host: Host, secret: str) -> None:
        self._host = host
        self._secret = secret

    async def rebalance(self) -> None:
        while True:
            await asyncio.sleep(_REBALANCE_EVERY_S)
            if self._host.load > self._host.settings.rebalance_load and not self._host.draining:
                with contextlib.suppress(*_FAILURES):
                    if await self._shed_one():
                        await asyncio.sleep(RESERVATION_S / 2)

    async def drain(self) -> None:
        """Move every session, the busiest first. One that nobody can take is saved, for whichever worker comes next."""
        host = self._host
        host.draining = True
        log.info("Draining", extra={"sessions": len(host.seats)})
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(host.settings.drain_timeout_s):
                while not await self._drained():
                    await asyncio.sleep(_DRAIN_RETRY_S)

    async def _drained(self) -> bool:
        host, promised = self._host, defaultdict[str, float](float)
        with contextlib.suppress(*_FAILURES):
            await host.backstage.run(host.directory.announce(host.describe(), host.settings.lease_s))
            peers = await self._peers()
            for seat in sorted(host.seats.values(), key=lambda seat: -seat.load):
                while candidates := ranked(peers, seat.session.record.tracker, promised):
                    if await self._prepared(candidates[0], seat):
                        promised[candidates[0].id] += seat.load + 0.001
                        break
                    peers.remove(candidates[0])
                await self._move(seat, candidates[0] if candidates else None, "drain")
        return not host.seats

    async def _shed_one(self) -> bool:
        peers = await self._peers()
        # A video session may have to wait for a keyframe after a move, which evenness does not justify.
        seats = (seat for seat in self._host.seats.values() if seat.session.packets.restart_frame is None)
        for seat in sorted(seats, key=lambda seat: -seat.load):
            tracker = seat.session.record.tracker
            equals = [p for p in peers if tracker in p.accelerated or tracker not in self._host.identity.accelerated]
            for peer in ranked(equals, tracker, {})[:1]:
                gap = self._host.load - committed_load(peer)
                # Moving more than two thirds of the gap would only invite the session back.
                if gap > _WORTHWHILE_GAP and 0.01 < seat.load < gap * 2 / 3 and await self._prepared(peer, seat):
                    await self._move(seat, peer, "rebalance")
                    return True
        return False

    async def _peers(self) -> list[WorkerInfo]:
        roster = await self._host.backstage.run(self._host.directory.roster())
        return [worker for worker in roster.workers if worker.id != self._host.identity.id]

    async def _prepared(self, peer: WorkerInfo, seat: Seat) -> bool:
        tracker = seat.session.record.tracker
        try:
            async with asyncio.timeout(
                _PEER_TIMEOUT_S if tracker in peer.warm else self._host.settings.drain_timeout_s / 2
            ):
                expect(await self._ask(peer, Prepare(tracker)), Done)
        except _FAILURES:
            return False
        return True

    async def _move(self, seat: Seat, peer: WorkerInfo | None, reason: str) -> None:
        host, record = self._host, None
        if seat.holds & {"moving", "gone"}:
            return
        seat.holds.add("moving")
        try:
            await seat.save(final=True)
            if peer and "gone" not in seat.holds:
                record = await host.backstage.run(host.directory.claim(seat.session.record, peer.id))
        except BaseException:
            seat.checkpointer.note(urgent=True)
            seat.release("moving")
            raise
        streaming = seat.audience.writer is not None
        host.evict(seat, Moved(record))
        if peer and record:
            metrics.MOVES[reason].inc()
            log.info("A session moved", extra={"session": seat.id, "to": record.worker, "reason": reason})
            if not streaming:  # no gateway will ask for it, and it needs a worker to renew and expire it
                with contextlib.suppress(*_FAILURES):
                    await asyncio.wait_for(self._ask(peer, Inspect(seat.id)), _PEER_TIMEOUT_S)

    async def _ask(self, peer: WorkerInfo, call: Message) -> Message:
        link = await dial_worker(peer, self._secret)
        try:
            link.send(call)
            return (await link.receive())[0]
        finally:
            link.close()
