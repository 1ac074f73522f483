"""A deep tracker's step, held still in its lane, with the cheapest tracker standing in for the network."""

import asyncio
import json
import threading
from dataclasses import replace

import pytest

from keepsight_cluster.calls import Create
from keepsight_cluster.memory_directory import MemoryDirectory
from keepsight_cluster.settings import WorkerSettings
from keepsight_proto.targets import Box, Target
from keepsight_tracking import Scene
from keepsight_tracking.trackers.baseline import static
from keepsight_worker.backstage import Backstage
from keepsight_worker.host import Host
from tests.support.plain_client import clip, numbered, record, worker_info


class Caller:
    def __init__(self):
        self.replies = asyncio.Queue()

    def send(self, message, body):
        self.replies.put_nowait(json.loads(body))


@pytest.fixture
async def held(monkeypatch):
    """A host with a deep session whose first step waits for `go`, and a plain one."""
    host = Host(worker_info(cost_ms={"static": 1.0}), WorkerSettings(), MemoryDirectory(), Backstage())
    host.warmup.warm = ["static"]
    terms = {"tracker": "static", "options": {"long_term": False}, "mode": "live"}
    monkeypatch.setattr(host.warmup, "ready", lambda _: asyncio.ensure_future(asyncio.sleep(0)))
    await host.create(Create(record(id="plain", **terms), [Target(box=Box(5, 5, 20, 20))], 0))
    monkeypatch.setattr(static, "ENTRY", replace(static.ENTRY, deep=True))
    await host.create(Create(record(id="deep", **terms), [Target(box=Box(5, 5, 20, 20))], 0))
    began, go, step, caller = threading.Event(), threading.Event(), Scene.step, Caller()

    def slow_step(scene, *arguments):
        if scene is host.seats["deep"].session.roll.scene:
            began.set()
            assert go.wait(60)
        return step(scene, *arguments)

    monkeypatch.setattr(Scene, "step", slow_step)
    host.seats["deep"].submit(caller, memoryview(clip()[0]))
    await asyncio.to_thread(began.wait, 60)
    yield host, caller, go
    go.set()


async def test_other_sessions_go_on_and_the_step_counts_as_load(held):
    host, caller, go = held
    other = Caller()
    host.seats["plain"].submit(other, memoryview(clip()[0]))
    assert (await other.replies.get())["type"] == "result" and caller.replies.empty()
    before_s = host.seats["deep"].share.spent_s
    host.lanes.charge()
    assert host.seats["deep"].share.spent_s > before_s and host.lanes.longest_s > 0
    go.set()
    assert (await caller.replies.get())["type"] == "result"


async def test_checkpoints_and_calls_wait_for_the_step(held):
    host, _, go = held
    waiting = [asyncio.ensure_future(work) for work in (host.seats["deep"].save(), host.find("deep", 0))]
    assert not (await asyncio.wait(waiting, timeout=0.1))[0]
    go.set()
    await asyncio.gather(*waiting)


async def test_the_newest_live_frame_wins_after_the_step(held):
    host, caller, go = held
    for message in numbered(clip()[1:4], start=1):
        host.seats["deep"].submit(caller, memoryview(message))
    go.set()
    replies = [await caller.replies.get() for _ in range(4)]
    assert [reply["type"] for reply in replies] == ["result", "dropped", "dropped", "result"]
