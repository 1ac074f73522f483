"""The seat of a session whose tracker is a pretrained network."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from keepsight_cluster.tasks import spawn
from keepsight_worker.lanes import Lanes
from keepsight_worker.seat import Seat, advance

T = TypeVar("T")


class DeepSeat(Seat):
    """Its turns run in a lane. The session is then that thread's, and the event loop waits for `settled` to use it."""

    def __init__(self, lanes: Lanes, *seating: Any) -> None:
        super().__init__(*seating)
        self._lanes = lanes
        self._in_turn = False

    @property
    def runnable(self) -> bool:
        return super().runnable and not self._in_turn

    async def settled(self) -> None:
        async with self.checkpointer.session_lock:
            pass

    def take_turn(self) -> bool:
        self._in_turn = True
        spawn(self._turn())
        return False

    async def _turn(self) -> None:
        try:
            async with self._lanes.free, self.checkpointer.session_lock:
                if self._errands and not self.holds:
                    self._settle_errand(await self._in_lane(partial(advance, self._errands[0][0])))
                else:
                    await self._track()
            self.save_if_due()
        finally:
            self._in_turn, self.active_at = False, time.monotonic()
            self._scheduler.wake(self.share)

    async def _track(self) -> None:
        while self.queue and not self.holds:
            if self._warns_of_suspect():
                await asyncio.sleep(0)  # for the warning to leave
                continue
            job, caller = self.queue[0]
            if self._finish(job, caller, *await self._in_lane(partial(self._work, job))):
                return

    async def _in_lane(self, work: Callable[[], T]) -> T:
        marks = len(self.queue[0][0].header.targets) if self.queue else 0
        return await self._lanes.run(work, self.share, len(self.session.roll.ids) + marks)
