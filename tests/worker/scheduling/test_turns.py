"""Turns between targets: others get in, and nobody sees half a frame."""

import asyncio
import json
import threading
import time
from unittest.mock import Mock

import pytest

from keepsight_cluster.directory.memory import MemoryDirectory
from keepsight_cluster.messages import Create, Feed
from keepsight_cluster.settings import WorkerSettings
from keepsight_proto.resources import TargetRequest
from keepsight_proto.targets import Box, Target
from keepsight_tracking.track import Track
from keepsight_worker.hosting.lifecycle import Event
from keepsight_worker.hosting.session_registry import ENDED, SessionRegistry
from keepsight_worker.scheduling.stepped_task import LONG_STEP_S
from keepsight_worker.session.frame_job import FrameJob
from tests.support.clusters.in_process import until
from tests.support.plain_client import clip, record, worker_info

CROWD = 20
BOX = Box(5, 5, 20, 20)


class Rig:
    """A crowded session and a light one. Only the look for a target takes time, and that on the test's own clock."""

    async def start(self, monkeypatch):
        self.now_s, self.step_s, self.updates, self.replies = 0.0, 0.001, [], []
        look = Track.look

        def counted(*arguments):
            self.now_s += self.step_s
            self.updates.append(threading.current_thread())
            return look(*arguments)

        monkeypatch.setattr(Track, "look", counted)
        for clock in ("thread_time", "perf_counter"):
            monkeypatch.setattr(time, clock, lambda: self.now_s)
        monkeypatch.setattr("keepsight_worker.scheduling.warmup.warm", lambda _: None)
        identity, same_loop = worker_info(cost_ms={"static": 0.1}), Mock(run=asyncio.ensure_future)
        self.registry = SessionRegistry(identity, WorkerSettings(checkpoint_work_ms=1e9), MemoryDirectory(), same_loop)
        self.crowd, self.light = await self._begun("crowd", CROWD), await self._begun("light", 1)
        self.replies.clear()
        return self

    def feed(self, runner):
        runner.submit(self, memoryview(clip(1)[0]))

    def send(self, _, body):
        self.replies.append((len(json.loads(body)["targets"]), len(self.updates)))

    async def mid_frame(self):
        self.feed(self.crowd)
        while self.crowd.queue and len(self.updates) < 3:
            await asyncio.sleep(0)

    async def _begun(self, name, targets, **terms):
        terms = record(id=name, tracker="static", options={"long_term": False}, max_targets=64, **terms)
        await self.registry.create(Create(terms, [Target(box=BOX)] * targets, 0))
        runner = self.registry.runners[name]
        self.feed(runner)
        await until(lambda: not runner.queue)
        await runner.save()
        return runner


@pytest.fixture
async def rig(monkeypatch):
    return await Rig().start(monkeypatch)


def frames_seen(scene):
    return {tracker.track.trajectory.number for tracker in scene.targets.values()}


async def test_a_light_frame_waits_for_one_target_and_not_for_a_frame(rig):
    await rig.mid_frame()
    rig.feed(rig.light)
    await until(lambda: len(rig.replies) == 2)
    assert rig.replies == [(1, 4), (CROWD, CROWD + 1)]


async def test_a_frame_s_timing_leaves_out_the_turns_of_others(rig):
    await rig.mid_frame()
    rig.feed(rig.light)
    await until(lambda: len(rig.replies) == 2)
    assert json.loads(rig.crowd.session.progress.last_result)["timing"]["track_ms"] == pytest.approx(CROWD)


@pytest.mark.parametrize("moving", [False, True])
async def test_a_checkpoint_holds_whole_frames_and_waits_for_only_one(rig, moving):
    await rig.mid_frame()
    rig.feed(rig.crowd)
    if moving:
        rig.crowd.transition(Event.MOVE_BEGAN)
    await rig.crowd.save(final=moving)
    stored = rig.crowd.session.restore(rig.crowd.session.record, await rig.registry.directory.load("crowd"))
    assert (frames_seen(stored.targets.scene), stored.progress.floor) == ({1}, 2)


async def test_calls_and_edits_come_between_frames(rig):
    await rig.mid_frame()
    edit = asyncio.ensure_future(rig.crowd.run_command(rig.crowd.session.set_target(TargetRequest(id="new", box=BOX))))
    assert frames_seen((await rig.registry.find("crowd", 0)).session.targets.scene) == {1}
    assert (await edit).frame == 1 and rig.replies == [(CROWD, CROWD)]


async def test_a_session_that_ends_in_a_frame_leaves_nobody_waiting(rig):
    await rig.mid_frame()
    call = asyncio.ensure_future(rig.crowd.settled())
    rig.registry.evict(rig.crowd, ENDED)
    await asyncio.wait_for(call, 60)
    assert frames_seen(rig.crowd.session.targets.scene) == {1}


async def test_a_frame_suspected_of_a_crash_shares_no_time_with_another(rig):
    rig.crowd.queue.append((FrameJob.read(Feed(0, 1, suspect=True), clip(1)[0]), rig))
    rig.crowd.wake()
    await asyncio.sleep(0)
    rig.feed(rig.light)
    await until(lambda: len(rig.replies) == 2)
    assert rig.replies == [(CROWD, CROWD), (1, CROWD + 1)]


@pytest.mark.parametrize(("mode", "dropped"), [("live", 4), ("every_frame", 0)])
async def test_a_live_stream_in_the_background_drops_old_frames_without_waiting_for_a_turn(rig, mode, dropped):
    runner, caller = await rig._begun("late", 1, mode=mode), Mock()
    runner.background, rig.now_s = True, 1e9  # past each arrival, which is stamped by the real clock
    for _ in range(5):
        runner.submit(caller, memoryview(clip(1)[0]))
    assert caller.send.call_count == dropped and not rig.updates
    await until(lambda: not runner.queue)
    kinds = [json.loads(call.args[1])["type"] for call in caller.send.call_args_list]
    assert kinds == ["dropped"] * dropped + ["result"] * (5 - dropped)


async def test_long_steps_leave_the_event_loop_until_they_are_short_again(rig):
    for count, rig.step_s in enumerate([2 * LONG_STEP_S, 2 * LONG_STEP_S, 0.001, 0.001], 1):
        rig.feed(rig.light)
        await until(lambda count=count: len(rig.replies) == count)
    assert [thread is threading.main_thread() for thread in rig.updates] == [True, False, False, True]


async def test_large_pictures_stay_off_the_event_loop_though_their_steps_are_short(rig, monkeypatch):
    monkeypatch.setattr("keepsight_worker.hosting.session_runner._LARGE_PIXELS", 320 * 240 - 1)
    for count in range(1, 4):
        rig.feed(rig.light)
        await until(lambda count=count: len(rig.replies) == count)
    assert len(rig.updates) == 3 and threading.main_thread() not in rig.updates


async def test_a_fault_outside_the_tracker_is_answered_and_the_stream_goes_on(rig, monkeypatch):
    caller = Mock()
    with monkeypatch.context() as broken:
        broken.setattr(rig.light.session.history, "add", Mock(side_effect=MemoryError))
        rig.light.submit(caller, memoryview(clip(1)[0]))
        await until(lambda: caller.send.called)
    assert json.loads(caller.send.call_args[0][1])["code"] == "internal_error"
    rig.feed(rig.light)
    await until(lambda: rig.replies)
