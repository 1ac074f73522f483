"""A session in its worker: its queue, its turns on the core, and its checkpoints."""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from keepsight_cluster.link import Link
from keepsight_cluster.messages import Attach, Feed, Message, Refused, Saved, Started
from keepsight_cluster.records import Ownership
from keepsight_cluster.tasks import spawn
from keepsight_proto import envelope
from keepsight_proto.errors import KeepsightError
from keepsight_proto.limits import MIB
from keepsight_tracking.scene import Steps
from keepsight_worker.hosting.checkpointer import Checkpointer
from keepsight_worker.hosting.lifecycle import Event, State
from keepsight_worker.hosting.overtaking import Overtaking
from keepsight_worker.hosting.read_ahead import ReadAhead
from keepsight_worker.hosting.subscribers import REPLACED, Subscribers
from keepsight_worker.scheduling.demand import Demand
from keepsight_worker.scheduling.scheduler import Scheduler
from keepsight_worker.scheduling.stepped_task import SteppedTask, Work
from keepsight_worker.session.frame_job import FrameAnswer, FrameJob
from keepsight_worker.session.state import Session, internal_error

log = logging.getLogger(__name__)

T = TypeVar("T")

_LARGE_PIXELS = 4_000_000  # any step may have to decode all of such a picture, however short the last one was


class SessionRunner(SteppedTask):
    """`on_fenced` hears that it is no longer this worker's. A `dormant` one has had no frame lately."""

    def __init__(
        self,
        session: Session,
        demand: Demand,
        scheduler: Scheduler,
        checkpointer: Checkpointer,
        on_fenced: Callable[["SessionRunner", Ownership], None],
    ) -> None:
        super().__init__(scheduler, checkpointer.session_lock)
        self.id = session.record.id
        self.session = session
        self.checkpointer = checkpointer
        self.subscribers = Subscribers()
        self.queue: deque[tuple[FrameJob, Link | None]] = deque()
        self.state = State.WARMING
        self.load = 0.0
        self.demand = demand
        self.arrived_at = self.active_at = time.monotonic()
        self.dormant = True
        self.changing = asyncio.Lock()  # held through a change of targets, and through a move
        self.last_refusal: tuple[float, KeepsightError] | None = None  # until when changes get the same
        self._frames_held = False
        self._on_fenced = on_fenced
        self._commands: deque[tuple[Work, asyncio.Future[Any]]] = deque()
        self._overtaking = Overtaking()
        self._read_ahead = ReadAhead()
        self._saving: asyncio.Task[None] | None = None

    @property
    def has_work(self) -> bool:
        return bool((self.queue and not self._frames_held) or self._commands) and self.state is State.RUNNING

    @property
    def idle_s(self) -> float:
        return 0.0 if self.queue or self._commands else time.monotonic() - self.active_at

    def transition(self, event: Event) -> None:
        self.state = self.state.after(event)
        self.wake()

    def attach(self, link: Link, call: Attach) -> None:
        """Make `link` the writer, and send it the replies that it missed."""
        if call.writer is not None and call.writer < self.session.progress.writer:
            raise REPLACED.error
        self._replace_writer(call.writer)
        self.session.gaps.writer_attached(call.log_from, call.resume_from)
        self.subscribers.writer = link
        self.checkpointer.back_up_to(link if call.backup else None)
        self.subscribers.greet_writer(self.session, call.resume_from)
        spawn(self._await_leaving(link))
        link.listen(self._fed)
        # The new gateway's log starts here, so the checkpoint must too.
        self.checkpointer.note(urgent=call.writer is None)
        self.save_if_due()

    def submit(self, link: Link, message: memoryview) -> None:
        """Queue a frame that came by HTTP. It is the writer now."""
        if self.subscribers.writer and self.half_done:  # replacing it changes the session
            spawn(self._submit_when_settled(link, message))
            return
        frame = envelope.stated_frame(message)
        if frame is None:
            frame = max([self.session.progress.next_frame, *(job.frame + 1 for job, caller in self.queue if caller)])
        job = FrameJob.read(Feed(0, frame), message)
        if job.is_video:
            link.close(Refused("unsupported_format", "Video packets need the WebSocket stream."))
            return
        self._replace_writer(None)
        self.session.gaps.writer_attached(None)
        self._enqueue(job, link)

    async def run_command(self, steps: Steps[T]) -> T:
        """Run an operator's change, a step a turn, ahead of the frames."""
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._commands.append((Work(steps, self._command_ended, whole_between_steps=True, marks=1), done))
        self.active_at = time.monotonic()
        self.wake()
        return await done

    @contextlib.contextmanager
    def frames_held(self) -> Iterator[None]:
        self._frames_held = self.checkpointer.tentative = True
        try:
            yield
        finally:
            self._frames_held = self.checkpointer.tentative = False
            self.wake()

    def take_turn(self) -> bool:
        if self.queue and not (self.half_done or self._commands):
            job, writer = self.queue[0][0], self.subscribers.writer
            arriving = self.session.record.mode == "live" and writer is not None and writer.mid_message
            if not job.announced and self._read_ahead.goes_on(arriving):
                return False
            self._expects_long_step |= self.session.picture_pixels > _LARGE_PIXELS
            if job.feed.suspect:  # nothing may run beside it, or it would be blamed for another's crash
                self._expects_long_step = False
        return super().take_turn()

    def save_if_due(self, idle: bool = False) -> None:
        if self._saving is None or self._saving.done():
            if self.checkpointer.due(idle):
                self._saving = spawn(self.save())
            elif self.subscribers.writer and self.checkpointer.backup_due():
                self._saving = spawn(self.checkpointer.back_up())

    async def save(self, final: bool = False, acknowledged: bool = False) -> None:
        if self.state is State.CLOSED or not (self.state.takes_calls or final):
            return
        ownership, keep_from = await self.checkpointer.save(final, acknowledged)
        if ownership == "held":
            self.subscribers.tell_writer(Saved(keep_from))
        else:
            self._on_fenced(self, ownership)

    def close(self, last_message: Message) -> None:
        self.transition(Event.CLOSED)
        self.queue.clear()
        self._lock.released = None
        self.session.grant.close()
        self.subscribers.dismiss(last_message)
        while self._commands:
            self._commands.pop()[1].cancel()

    def _replace_writer(self, successor: int | None) -> None:
        """Writers are numbered by the clock, so that a number outranks those that a checkpoint has forgotten."""
        progress = self.session.progress
        progress.writer = successor or max(progress.writer + 1, time.time_ns() // 1_000_000)
        if link := self.subscribers.writer:
            link.close(REPLACED)
            self._writer_left(link)

    async def _submit_when_settled(self, link: Link, message: memoryview) -> None:
        await self.settled()
        self.submit(link, message)

    async def _await_leaving(self, writer: Link) -> None:
        await writer.closed
        await self.settled()
        self._writer_left(writer)

    def _writer_left(self, link: Link) -> None:
        if self.subscribers.writer is link:
            self.subscribers.writer = None
            self.checkpointer.back_up_to(None)
            self.queue = deque(entry for entry in self.queue if entry[1])
            self._overtaking.clear()
            self.session.packets.forget_writer()
            self.demand.left()
            self.active_at = time.monotonic()

    def _fed(self, message: Message, body: memoryview) -> None:
        if isinstance(message, Feed):
            self._enqueue(FrameJob.read(message, body), None)

    def _enqueue(self, job: FrameJob, caller: Link | None) -> None:
        if not self.queue:
            self._overtaking.clear()
        self._overtaking.arrived(job)
        self.queue.append((job, caller))
        self._expects_long_step |= self.dormant and (job.size_bytes > MIB or self.session.packets.resting)
        self.active_at, self.dormant = time.monotonic(), False
        self.demand.arrived(self.active_at, job.header.timestamp)
        # Its turn may be long in coming, and newer frames would meanwhile back up in the gateway.
        while self.background and self._next_is_dropped():
            self._step()
        self.wake()

    def _next_is_dropped(self) -> bool:
        """Whether the next work is only to say that a picture was dropped."""
        if not self.runnable or self.half_done or self._commands:
            return False
        job = self.queue[0][0]
        if job.is_video or job.feed.answered or job.feed.suspect or not self.session.may_drop(job.header):
            return False
        return self._overtaking.gives_way(job, time.perf_counter())

    def _announces(self) -> bool:
        """If the next frame may end the process, its gateway must have heard so first."""
        if self._commands or (job := self.queue[0][0]).announced or not job.feed.suspect:
            return False
        job.announced = True
        self.subscribers.tell_writer(Started(job.feed.serial))
        return True

    def _next_work(self) -> Work:
        if self._commands:
            return self._commands[0][0]
        job, caller = self.queue[0]
        marks = len(self.session.progress.pending) + len(job.header.targets)
        steps = self.session.steps(job, overtaken=self._overtaking.gives_way(job, time.perf_counter()))
        return Work(steps, partial(self._frame_ended, job, caller), in_one_turn=job.feed.suspect, marks=marks)

    def _frame_ended(self, job: FrameJob, caller: Link | None, work: Work) -> bool:
        """Deliver the answers. True if the frame was dropped, which cost too little to end the turn."""
        if self.queue and self.queue[0][0] is job:
            self.queue.popleft()
        if work.error:
            log.error("A frame failed", exc_info=work.error, extra={"session": self.id, "frame": job.frame})
        answers: list[FrameAnswer] = [internal_error(job)] if work.error else work.outcome
        for answer in answers:
            self.subscribers.deliver(answer, caller)
            if answer.result:
                self._overtaking.tracked()
        self.checkpointer.note(work.cpu_s, len(job.picture), urgent=bool(work.marks or job.header.remove))
        dropped = bool(answers) and answers[0].outcome == "dropped"
        self.active_at = time.monotonic()
        self.demand.answered(self.active_at, not dropped, bool(self.queue))
        self.save_if_due()
        if dropped and not job.is_video:
            return True
        self._read_ahead.turn_s = work.cpu_s
        return False

    def _command_ended(self, work: Work) -> bool:
        if self._commands:
            _, done = self._commands.popleft()
            if work.error:
                done.set_exception(work.error)
            else:
                done.set_result(work.outcome)
        return False
