"""The CPU that one frame costs through each interface, client and server together."""

import contextlib
import io
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import msgspec
from websockets.sync.client import connect

from keepsight import Client
from keepsight_bench.evaluation.datasets import Clip
from keepsight_bench.load.camera import Plan
from keepsight_bench.load.reels import Reel, decode, make_reel
from keepsight_bench.load.servers import Server
from keepsight_bench.load.tables import Table
from keepsight_proto.resources import CreatedSession
from keepsight_proto.targets import Box
from keepsight_tracking import Box as TrackerBox
from keepsight_tracking import Frame, Mark, Scene

SIZES = {"240p": (426, 240), "720p": (1280, 720), "4K": (3840, 2160)}
TARGET_COUNTS = (1, 20)
REEL_FRAMES = 12
FEWEST_FRAMES, MOST_FRAMES = 12, 400

RunCommand = Callable[[list[str]], object]
"""Runs `keepsight` with these arguments in this process, so that Python's start-up is not counted."""


@dataclass(frozen=True)
class Job:
    """Start the boxes on the first JPEG, and track them through the rest."""

    boxes: Sequence[Box]
    jpegs: Sequence[bytes]
    plan: Plan


@dataclass(frozen=True)
class LibraryRun:
    track_ms: float
    lost_share: float


def through_library(job: Job) -> LibraryRun:
    scene, spent_s, statuses = Scene(job.plan.tracker, job.plan.options), 0.0, []
    marks = {str(n): Mark(TrackerBox(*msgspec.structs.astuple(box))) for n, box in enumerate(job.boxes)}
    scene.step(Frame(decode(job.jpegs[0])), marks)
    for jpeg in job.jpegs[1:]:
        frame, started_s = Frame(decode(jpeg)), time.process_time()
        statuses += [result.status for result in scene.step(frame).values()]
        spent_s += time.process_time() - started_s
    return LibraryRun(1000 * spent_s / max(len(job.jpegs) - 1, 1), statuses.count("lost") / max(len(statuses), 1))


class Interfaces:
    """Each method plays a whole job through one interface, which does the decoding."""

    def __init__(self, server: Server, client: Client, run_command: RunCommand) -> None:
        self._server, self._client, self._run_command = server, client, run_command

    def http(self, job: Job) -> None:
        with self._session(job) as session, httpx.Client(base_url=self._server.url, timeout=60, verify=False) as http:
            for jpeg in job.jpegs:
                http.post(f"/v1/sessions/{session.id}/frames", content=jpeg).raise_for_status()

    def websocket(self, job: Job) -> None:
        base = "ws" + self._server.url.removeprefix("http")
        with self._session(job) as session, connect(base + session.stream_url, compression=None) as socket:
            socket.recv()
            for jpeg in job.jpegs:
                socket.send(jpeg)
                socket.recv()

    def sdk(self, job: Job) -> None:
        with self._session(job) as session, self._client.stream(session.id) as stream:
            list(stream.run(job.jpegs))

    def cli(self, job: Job, folder: Path) -> None:
        arguments = ["track", str(folder), "--out", str(folder.with_suffix(".csv"))]
        arguments += [f"--box={box.x},{box.y},{box.width},{box.height}" for box in job.boxes]
        arguments += [
            f"--option={key}={msgspec.json.encode(value).decode()}" for key, value in job.plan.options.items()
        ]
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            self._run_command(arguments + ([f"--tracker={job.plan.tracker}"] if job.plan.tracker else []))

    @contextlib.contextmanager
    def _session(self, job: Job) -> Iterator[CreatedSession]:
        session = self._client.create_session(job.boxes, tracker=job.plan.tracker, options=dict(job.plan.options))
        try:
            yield session
        finally:
            self._client.delete_session(session.id)

    def cost_ms(self, play: Callable[[Job], object], job: Job) -> float:
        """What the further frames add to a job of one frame."""
        spent_s = []
        for jpegs in (job.jpegs[:1], job.jpegs):
            before_s = sum(self._server.cpu_s()) + time.process_time()
            play(replace(job, jpegs=jpegs))
            spent_s.append(sum(self._server.cpu_s()) + time.process_time() - before_s)
        return 1000 * (spent_s[1] - spent_s[0]) / (len(job.jpegs) - 1)

    def costs(self, job: Job) -> dict[str, float]:
        runs: list[LibraryRun] = []
        library_ms = self.cost_ms(lambda job: runs.append(through_library(job)), job)
        with tempfile.TemporaryDirectory() as scratch:
            folders = {count: Path(scratch, str(count)) for count in (1, len(job.jpegs))}
            for count, folder in folders.items():
                folder.mkdir()
                for number, jpeg in enumerate(job.jpegs[:count]):
                    (folder / f"{number}.jpg").write_bytes(jpeg)
            cli_ms = self.cost_ms(lambda job: self.cli(job, folders[len(job.jpegs)]), job)
        return {
            "lost_share": runs[-1].lost_share,
            "tracking": runs[-1].track_ms,
            "library": library_ms,
            **{play.__name__: self.cost_ms(play, job) for play in (self.http, self.websocket, self.sdk)},
            "cli": cli_ms,
        }


def interface_costs(server: Server, clips: Sequence[Clip], plan: Plan, cell_s: float, command: RunCommand) -> Table:
    """The first clip, resized. For `lost` the picture cuts to the last clip after the first frame."""
    table: dict[str, dict[str, float]] = {}
    with Client(server.url) as client:
        interfaces = Interfaces(server, client, command)
        for name, size in SIZES.items():
            own, other = (
                make_reel(replace(c, max_frames=REEL_FRAMES), plan.quality, size) for c in (clips[0], clips[-1])
            )
            for count in TARGET_COUNTS:
                for state, reel in (("tracked", own), ("lost", other)):
                    job = _sized_job(own, reel, replace(plan, targets=count), cell_s)
                    if not table:  # the first use of each interface pays for imports
                        interfaces.costs(replace(job, jpegs=job.jpegs[:2]))
                    table[f"{name}, {count} {state}"] = interfaces.costs(job)
    return table


def _sized_job(first: Reel, rest: Reel, plan: Plan, cell_s: float) -> Job:
    """A job of about `cell_s`, judged from a short trial, which also loads the kernels that it reaches."""
    job = Job(first.boxes(plan.targets), [first[0], *(rest[frame] for frame in range(1, MOST_FRAMES))], plan)
    started_s = time.process_time()
    decode(job.jpegs[0])
    decode_s = time.process_time() - started_s
    track_ms = min(through_library(replace(job, jpegs=job.jpegs[:5])).track_ms for _ in range(2))
    return replace(job, jpegs=job.jpegs[: max(FEWEST_FRAMES, round(cell_s / (decode_s + track_ms / 1000)))])
