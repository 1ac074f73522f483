"""A session's work taken a step a turn, on the event loop or on a thread, and hidden while it is half done."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from keepsight_cluster.tasks import spawn
from keepsight_tracking.scene import Steps
from keepsight_worker.scheduling.inference_pool import InferencePool
from keepsight_worker.scheduling.scheduler import Schedulable, Scheduler

LONG_STEP_S = 0.008
"""A step that takes more CPU time than this, such as decoding a large picture, would hold up every other session."""


@dataclass(slots=True, eq=False)
class Work:
    """`on_end` hears of the outcome on the event loop. If it returns True, the turn goes on to the next work."""

    steps: Steps[Any]
    on_end: Callable[["Work"], bool]
    whole_between_steps: bool = False
    in_one_turn: bool = False
    marks: int = 0
    ended: bool = False
    outcome: Any = None
    error: Exception | None = None
    cpu_s: float = 0.0
    longest_step_s: float = 0.0

    def advance(self) -> None:
        began = time.thread_time()
        try:
            next(self.steps)
            while self.in_one_turn:
                next(self.steps)
        except StopIteration as ending:
            self.ended, self.outcome = True, ending.value
        except Exception as error:
            self.ended, self.error = True, error
        took_s = time.thread_time() - began
        self.cpu_s += took_s
        self.longest_step_s = max(self.longest_step_s, took_s)


class SessionLock:
    """`async with` it gives the session between two pieces of work. None begins while anybody holds it or waits."""

    def __init__(self) -> None:
        self.users = 0
        self.released: Callable[[], None] | None = None
        self.whole = asyncio.Event()
        self.whole.set()

    async def __aenter__(self) -> None:
        self.users += 1
        try:
            await self.whole.wait()
        except BaseException:
            await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self.users -= 1
        if self.released:
            self.released()


class SteppedTask(Schedulable):
    """With a `pool`, steps run there after a long one, or with `always_in_pool` all do. Work once begun is finished."""

    def __init__(self, scheduler: Scheduler, lock: SessionLock) -> None:
        self.pool: InferencePool | None = None
        self.always_in_pool = False
        self._scheduler = scheduler
        self._lock = lock
        self._work: Work | None = None
        self._in_pool = False
        self._expects_long_step = False
        lock.released = self.wake

    @property
    @abstractmethod
    def has_work(self) -> bool: ...

    @abstractmethod
    def _next_work(self) -> Work: ...

    @abstractmethod
    def _announces(self) -> bool:
        """Whether a message has just been sent that must leave before the next work begins."""

    @property
    def runnable(self) -> bool:
        return self._can_step and not self._in_pool

    @property
    def half_done(self) -> bool:
        return self._work is not None

    def wake(self) -> None:
        self._scheduler.wake(self)

    async def settled(self) -> None:
        """Wait until no work is half done. The session is then the caller's, until the caller next awaits."""
        async with self._lock:
            pass

    def take_turn(self) -> bool:
        if self.pool and (self.always_in_pool or self._expects_long_step):
            self._in_pool = True
            spawn(self._turn_in(self.pool))
            return False
        while self._can_step:
            if not self._work and self._announces():
                return True
            if not self._step():
                break
        return False

    def _step(self) -> bool:
        """On the event loop. Returns whether the turn goes on."""
        work = self._begun()
        work.advance()
        return self._stepped(work)

    async def _turn_in(self, pool: InferencePool) -> None:
        """The work is chosen only once there is a thread for it, so that a live stream's newest frame wins."""
        try:
            async with pool.free:
                while self._can_step:
                    if not self._work and self._announces():
                        await asyncio.sleep(0)
                        continue
                    work = self._begun()
                    await pool.run(work.advance, self, work.marks)
                    if not self._stepped(work):
                        break
        finally:
            self._in_pool = False
            self.wake()

    @property
    def _can_step(self) -> bool:
        return self._work is not None or (self.has_work and not self._lock.users)

    def _begun(self) -> Work:
        self._lock.whole.clear()
        self._work = self._work or self._next_work()
        return self._work

    def _stepped(self, work: Work) -> bool:
        """Whether the turn goes on."""
        if work.ended or work.whole_between_steps:
            self._work = None
            self._lock.whole.set()
        if work.ended and work.on_end(work):
            return True
        was_long = work.longest_step_s > LONG_STEP_S
        self._expects_long_step = was_long or (self._expects_long_step and not work.ended)
        return False
