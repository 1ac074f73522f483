"""Answers each frame of a session exactly once, and never learns from one twice."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import msgspec

from keepsight_cluster.messages import STORED_REPLIES, ReplyType
from keepsight_cluster.records import Checkpoint, SessionRecord
from keepsight_proto.errors import KeepsightError
from keepsight_proto.images.levels import Levels
from keepsight_proto.resources import DetectionsApplied, DetectionsRequest, TargetChange, TargetRequest
from keepsight_proto.stream import Dropped, FrameError, FrameHeader, PictureSize, Result, Timing
from keepsight_proto.targets import Target, TargetResult
from keepsight_tracking import Frame, Scene
from keepsight_tracking.scene import Steps, finish
from keepsight_worker.decoding.memory_budget import Grant
from keepsight_worker.decoding.pictures import PictureDecoder
from keepsight_worker.decoding.video import Decoded
from keepsight_worker.session.frame_history import FrameHistory
from keepsight_worker.session.frame_job import FrameAnswer, FrameJob, timed
from keepsight_worker.session.progress import Progress, damaged, unpack_checkpoint
from keepsight_worker.session.recent_frame import RecentFrame
from keepsight_worker.session.replay_gaps import GapDetector, Phase
from keepsight_worker.session.targets import SessionTargets
from keepsight_worker.session.video_packets import VideoPackets

T = TypeVar("T")

log = logging.getLogger(__name__)
_to_json = msgspec.json.Encoder().encode
_TRACKER_FAULT = KeepsightError("internal_error", "The tracker failed on this frame; the worker's log has the cause.")


class Session:
    def __init__(self, record: SessionRecord, scene: Scene, progress: Progress, phase: Phase = Phase.CURRENT) -> None:
        self.record = record
        self.progress = progress
        self.targets = SessionTargets(record, scene, progress)
        self.grant = Grant(record.owner)
        self.packets = VideoPackets(record.max_pixels, progress.held, self.grant)
        self._decoder = PictureDecoder(
            record.max_pixels, record.decode_reduction, Levels(progress.black_white), self.grant
        )
        self.history = FrameHistory(self._decoder)
        self.gaps = GapDetector(progress, phase)
        self.picture_pixels = 0.0  # of the latest frame

    @classmethod
    def restore(cls, record: SessionRecord, checkpoint: Checkpoint | None) -> "Session":
        progress, snapshot = unpack_checkpoint(checkpoint)
        try:
            session = cls(
                record, Scene.restore(snapshot), progress, Phase.CURRENT if progress.final else Phase.RESTORED
            )
        except KeepsightError as error:
            if error.status == 503:  # this worker lacks the weights; the checkpoint is sound
                raise
            raise damaged(error.message) from None
        if not progress.final:
            progress.counters.failovers += 1
        return session

    @property
    def keep_from(self) -> int:
        """The first frame that a replay from the present state would need."""
        restart = self.packets.restart_frame
        return self.progress.floor if restart is None else restart

    def capture(self, final: bool) -> tuple[bytes, list[bytes]]:
        """The progress and the scene's parts, as bytes that another thread may pack and store."""
        progress = msgspec.structs.replace(
            self.progress,
            final=final,
            held=self.packets.unanswered,
            black_white=self._decoder.levels.black_white,
            resumed=self.gaps.unreported if final else self.progress.resumed,
        )
        return msgspec.msgpack.encode(progress), self.targets.scene.parts()

    def rest(self, has_writer: bool) -> None:
        """Give up the memory that only a running stream needs."""
        self.history.shrink()
        if self.packets.rest(at_any_cost=not has_writer):
            self.grant.release()

    def may_drop(self, header: FrameHeader) -> bool:
        return self.record.mode == "live" and not (self.targets.changed_by(header) or header.gap)

    def process(self, job: FrameJob, overtaken: bool = False) -> list[FrameAnswer]:
        """The answers that `job` brings: its own, except that video's come late. `overtaken`: a newer frame waits."""
        return finish(self.steps(job, overtaken))

    def steps(self, job: FrameJob, overtaken: bool) -> Steps[list[FrameAnswer]]:
        """`process`, yielding between targets and pictures. Until it returns, the session is half done."""
        if job.frame < self.progress.floor:
            return (yield from self._repeat(job))
        if job.is_video:
            self.progress.floor = job.frame + 1
            self.progress.next_frame = max(self.progress.next_frame, job.frame + 1)
            return (yield from self._settle_video(self.packets.feed(job), overtaken))
        decode = partial(self._decoder.decode, job.picture, thumbnail=job.thumbnail)
        return (yield from self._settle(job, job.error or decode, overtaken))

    def set_target(self, request: TargetRequest) -> Steps[TargetChange]:
        """Yields between pictures. A target without an id is given one."""
        target = Target(**{name: getattr(request, name) for name in Target.__struct_fields__})
        recents = self.history.since(request.frame)
        if not recents:
            return TargetChange(self.targets.await_picture([target])[0], None)
        found = yield from self.targets.catch_up(target, (recent.decode(self._decoder) for recent in recents))
        self.progress.last_result = _amended(self.progress.last_result, {found[-1].id: found[-1]})
        for recent, result in zip(recents, found, strict=True):
            if recent is self.history.whole:
                recent.reply = _amended(recent.reply, {result.id: result})
        return TargetChange(found[-1].id, recents[-1].frame)

    def remove_target(self, name: str) -> Steps[None]:
        self.targets.remove(name)
        self.progress.last_result = _amended(self.progress.last_result, {name: None})
        if recent := self.history.whole:
            recent.reply = _amended(recent.reply, {name: None})
        yield

    def apply_detections(self, request: DetectionsRequest) -> Steps[DetectionsApplied]:
        frames = self.history.for_detector(request.frame)
        then, latest = msgspec.json.decode(frames.recents[0].reply, type=Result), frames.recents[-1]
        changed, retired = yield from self.targets.apply_late(request.detections, frames, then.targets)
        changes: dict[str, TargetResult | None] = {target.id: target for target in changed} | dict.fromkeys(retired)
        self.progress.last_result = _amended(self.progress.last_result, changes)
        if latest is self.history.whole:
            latest.reply = _amended(latest.reply, changes)
        return DetectionsApplied(latest.frame, changed, retired)

    def undoable(self, change: Steps[T]) -> Steps[tuple[T, Callable[[], None]]]:
        """Run one of the three changes above. Also returns how to take it back, which holds until the next frame."""
        progress, scene = self.progress, self.targets.scene
        before = dict(scene.targets), dict(progress.pending), progress.lost, progress.last_result
        ids = progress.last_id, progress.retired
        shown = [(recent, recent.reply) for recent in [self.history.whole] if recent]

        def undo() -> None:
            scene.targets, progress.pending, progress.lost, progress.last_result = before
            progress.last_id, progress.retired = ids
            for recent, reply in shown:
                recent.reply = reply
            progress.changes += 1

        outcome = yield from change
        progress.changes += 1
        return outcome, undo

    def _repeat(self, job: FrameJob) -> Steps[list[FrameAnswer]]:
        answers = []
        if job.is_video:
            awaited = job.frame in self.packets.unanswered
            answers = yield from self._settle_video(self.packets.refeed(job) or [], overtaken=False)
            if awaited:
                return answers
        if job.feed.answered:
            return answers
        if job.error is None and job.frame in self.progress.replies:
            return [*answers, FrameAnswer(job, *self.progress.replies[job.frame], fresh=False)]
        stale = KeepsightError("stale_frame", f"Frame numbers rise, and the next is at least {self.progress.floor}.")
        return [*answers, _failure(job, job.error or stale, fresh=False)]

    def _settle_video(self, settled: list[tuple[FrameJob, Decoded]], overtaken: bool) -> Steps[list[FrameAnswer]]:
        answers = []
        for index, (job, source) in enumerate(settled):
            if index:
                yield
            answers += yield from self._settle(job, source, overtaken)
        return answers

    def _settle(self, job: FrameJob, source: Decoded, overtaken: bool) -> Steps[list[FrameAnswer]]:
        """Answer a job from its picture, its error or its lack of either. A replayed one goes as it did before."""
        header, before = job.header, job.feed.answered
        if header.gap:
            self.targets.scene.lose()
        if before:
            if before == "result":
                again = (yield from self._tracked(job, source)) if callable(source) else None
                if not (again and again.result):  # the log did not reach back to a keyframe, or memory is short
                    self.gaps.lost(job.frame)
            self._note(job, before, job.feed.reply)
            return []
        if isinstance(source, KeepsightError):
            answer = _failure(job, source)
        elif source is None or (overtaken and self.may_drop(header)):
            answer = FrameAnswer(job, "dropped", _to_json(Dropped(job.frame, header.timestamp, header.label)))
        else:
            answer = yield from self._tracked(job, source)
        self._note(job, answer.outcome, answer.reply)
        return [answer]

    def _tracked(self, job: FrameJob, decode: Callable[[FrameHeader], Frame]) -> Steps[FrameAnswer]:
        header, waited_s, began = job.header, time.perf_counter() - job.arrived, time.thread_time()
        jpegs = self._decoder.jpegs
        try:
            frame = decode(header)
            decode_s, jpegs.late_s = time.thread_time() - began, 0.0
            self.picture_pixels = frame.extent.area * frame.scale**2
            targets, track_s = yield from timed(self.targets.steps(frame, header))
        except KeepsightError as error:
            return _failure(job, error)
        except Exception:
            log.exception("A frame failed", extra={"session": self.record.id, "frame": job.frame})
            return internal_error(job)
        spans_s = max(waited_s - job.decode_s, 0), job.decode_s + decode_s + jpegs.late_s, track_s - jpegs.late_s
        timing = Timing(*(round(span * 1000, 3) for span in spans_s))
        result = Result(job.frame, targets, timing, header.timestamp, header.label, picture=PictureSize(*frame.size))
        result.removed, result.edits = self.targets.take_retired(), self.progress.changes
        if header.lookahead:
            result.window = None if self.history.wants_whole else self.targets.window(header.lookahead, frame.size)
        if not job.feed.answered:
            result.resumed = self.gaps.report()
        reply = job.feed.reply or _to_json(result)
        pixels = frame.pixels if job.is_video else None
        self.history.add(RecentFrame(job.frame, header, job.picture, job.thumbnail, reply, job.size_bytes, pixels))
        return FrameAnswer(job, "result", reply, result=result)

    def _note(self, job: FrameJob, outcome: ReplyType, reply: bytes) -> None:
        progress, counters = self.progress, self.progress.counters
        progress.next_frame = max(progress.next_frame, job.frame + 1)
        progress.replies.pop(job.frame, None)
        progress.replies[job.frame] = outcome, reply
        if len(progress.replies) > STORED_REPLIES:
            del progress.replies[next(iter(progress.replies))]
        counters.frames += 1
        if outcome == "error":
            counters.errors += 1
            return
        progress.floor = max(progress.floor, job.frame + 1)
        if outcome == "dropped":
            counters.dropped += 1
        else:
            counters.results += 1
            progress.last_result, progress.last_result_at = reply, time.time()


def _amended(reply: bytes, changes: dict[str, TargetResult | None]) -> bytes:
    """A result as it stands after an operator has set or removed a target. What the stream was told is not changed."""
    if not reply:
        return reply
    result = msgspec.json.decode(reply, type=Result)
    targets = {target.id: target for target in result.targets} | changes
    result.targets = [target for target in targets.values() if target]
    return _to_json(result)


def internal_error(job: FrameJob) -> FrameAnswer:
    return _failure(job, _TRACKER_FAULT)


def _failure(job: FrameJob, error: KeepsightError, fresh: bool = True) -> FrameAnswer:
    reply = FrameError(job.frame, error.code, error.message, job.header.timestamp, job.header.label)
    return FrameAnswer(job, "error", _to_json(reply), fresh)
