"""The measurements of the frame path, each a bounded experiment on a server of its own."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median

import httpx
import msgspec
import numpy as np

from keepsight import Client
from keepsight_bench.evaluation.datasets import Clip
from keepsight_bench.evaluation.labels import ABSENT
from keepsight_bench.evaluation.scores import score
from keepsight_bench.load import servers
from keepsight_bench.load.camera import Plan
from keepsight_bench.load.interfaces import Job, RunCommand, interface_costs, through_library
from keepsight_bench.load.measurement import Figures, beside_baseline, measure
from keepsight_bench.load.reels import Reel, make_reel, of_size
from keepsight_bench.load.servers import Server
from keepsight_bench.load.tables import Table
from keepsight_proto.stream import Result

STREAM_SIZE = (1280, 720)
CAMERA_FPS = 30.0
PACED_TOTAL_FPS = 100.0
BUSY_SHARE = 0.7
OVERLOAD = 3.0
MANY_TARGETS = 8
IDLE_SESSIONS = 1000
IDLE_FRAMES = 3
IDLE_WAIT_S = 20.0
STARTS = 3
CELL_S = 0.7


@dataclass
class Studies:
    """`effort` scales how long each runs. `plan` holds the tracker, and in `frames` the length of a reel."""

    clips: Sequence[Clip]
    plan: Plan
    peers: Path | None
    run_command: RunCommand
    effort: float = 1.0

    def cost(self) -> Table:
        """CPU a frame on the 720p clips, with whole JPEGs and in window mode, beside the baseline service."""
        flat_out = replace(self.plan, streams=len(self._reels), frames=self._scaled(self.plan.frames))
        paced = replace(flat_out, fps=PACED_TOTAL_FPS / flat_out.streams)
        plans = {
            "whole": flat_out,
            "window": replace(flat_out, window=True),
            "whole, paced": paced,
            "window, paced": replace(paced, window=True),
        }
        with servers.ours() as server:
            table = {name: measure(server, self._reels, plan) for name, plan in plans.items()}
        if self.peers:
            with servers.baseline(self.peers) as server:
                table["baseline"] = measure(server, self._reels, flat_out)
        return beside_baseline(table)

    def window(self) -> Table:
        """AUC and bytes in window mode beside whole pictures, through the SDK, on the `field` set if there is one."""
        clips = [clip for clip in self.clips if clip.set == "field"] or self.clips
        with servers.ours() as server, Client(server.url) as client:
            runs = np.array([self._both_ways(client, clip) for clip in clips])
        rows = {clip.name: run for clip, run in zip(clips, runs, strict=True)} | {"all": runs.mean(axis=0)}
        return {
            name: {"whole_auc": auc, "auc_lost": auc - window_auc, "bytes_share": window_bytes / whole_bytes}
            for name, ((auc, whole_bytes), (window_auc, window_bytes)) in rows.items()
        }

    def latency(self) -> Table:
        """Latency of 30 fps cameras at 70% of the rate that one worker reaches flat out."""
        with servers.ours() as server:
            offered_fps = BUSY_SHARE * self._flat_out(server, len(self._reels))["results_per_s"]
            streams = max(1, round(offered_fps / CAMERA_FPS))
            # The streams differ in cost, so the rate is set against what these very ones reach.
            capacity = self._flat_out(server, streams)
            fps = BUSY_SHARE * capacity["results_per_s"] / streams
            plan = replace(self.plan, streams=streams, fps=fps, frames=self._scaled(15 * fps))
            return {"flat out": capacity, f"{streams} streams at {fps:.1f} fps": measure(server, self._reels, plan)}

    def overload(self) -> Table:
        """`live` mode offered three times what one worker can track."""
        with servers.ours() as server:
            fps = OVERLOAD * self._flat_out(server, len(self._reels))["results_per_s"] / len(self._reels)
            plan = replace(self.plan, streams=len(self._reels), fps=fps, frames=self._scaled(10 * fps), mode="live")
            return {f"{plan.streams} streams at {fps:.0f} fps": measure(server, self._reels, plan)}

    def targets(self) -> Table:
        """What a further target adds to a stream, beside a lone tracker's own time on the same frames."""
        plan = replace(self.plan, streams=len(self._reels), frames=self._scaled(self.plan.frames / 2))
        with servers.ours() as server:
            one, many = (measure(server, self._reels, replace(plan, targets=count)) for count in (1, MANY_TARGETS))
        jobs = [Job(reel.boxes(1), [reel[frame] for frame in range(plan.frames + 1)], plan) for reel in self._reels]
        own_ms = min(float(np.mean([through_library(job).track_ms for job in jobs])) for _ in range(2))
        further_ms = (many["cpu_ms"] - one["cpu_ms"]) / (MANY_TARGETS - 1)
        figures = {"one_target_ms": one["cpu_ms"], f"{MANY_TARGETS}_targets_ms": many["cpu_ms"]}
        return {"CPU a frame": figures | {"further_target_ms": further_ms, "tracker_alone_ms": own_ms}}

    def idle(self) -> Table:
        """Resident memory of gateway and worker for each session that has tracked a few 720p frames and gone quiet."""
        count = self._scaled(IDLE_SESSIONS)
        with servers.ours() as server, Client(server.url) as client, httpx.Client(base_url=server.url) as http:
            self._leave_idle(client, http, self._reels[0])
            before = server.memory_bytes()
            for number in range(count):
                self._leave_idle(client, http, self._reels[number % len(self._reels)])
            at_once = server.memory_bytes()
            time.sleep(IDLE_WAIT_S * min(self.effort, 1))
            memory = {"at once": at_once, "once quiet": server.memory_bytes()}
        return {
            name: {"sessions": count, "memory_mb": size / 1e6, "mb_per_session": (size - before) / count / 1e6}
            for name, size in memory.items()
        }

    def startup(self) -> Table:
        """From starting `keepsight serve` until it is ready, after one start that fills the caches."""
        times_s = []
        for _ in range(1 + self._scaled(STARTS)):
            with servers.ours() as server:
                times_s.append(server.startup_s)
        return {"one worker": {"median_s": median(times_s[1:]), "slowest_s": max(times_s[1:])}}

    def interfaces(self) -> Table:
        """CPU ms a JPEG, client and server together, through each interface; `tracking` is the trackers' part."""
        with servers.ours() as server:
            return interface_costs(server, self._stream_clips, self.plan, CELL_S * self.effort, self.run_command)

    @cached_property
    def _stream_clips(self) -> list[Clip]:
        return of_size(self.clips, STREAM_SIZE)

    @cached_property
    def _reels(self) -> list[Reel]:
        frames = self._scaled(self.plan.frames) + 1
        return [make_reel(replace(clip, max_frames=frames), self.plan.quality) for clip in self._stream_clips]

    def _scaled(self, count: float) -> int:
        return max(1, round(count * self.effort))

    def _flat_out(self, server: Server, streams: int) -> Figures:
        return measure(server, self._reels, replace(self.plan, streams=streams, frames=self._scaled(self.plan.frames)))

    def _leave_idle(self, client: Client, http: httpx.Client, reel: Reel) -> None:
        session = client.create_session(reel.boxes(1), tracker=self.plan.tracker, options=dict(self.plan.options))
        for frame in range(IDLE_FRAMES):
            http.post(f"/v1/sessions/{session.id}/frames", content=reel[frame], timeout=60).raise_for_status()

    def _both_ways(self, client: Client, clip: Clip) -> list[tuple[float, int]]:
        """AUC and bytes sent, with whole pictures and in window mode."""
        plan, figures = self.plan, []
        for window in (False, True):
            truth, pictures = clip.load()
            session = client.track(
                [truth[0].tolist()],
                tracker=plan.tracker,
                options=dict(plan.options),
                window=window,
                jpeg_quality=plan.quality,
            )
            with session as stream:
                boxes = [r.targets[0].box if isinstance(r, Result) else None for r in stream.run(pictures)]
            rows = np.array([msgspec.structs.astuple(box) if box else ABSENT for box in boxes])
            figures.append((score(truth, rows, np.full(len(rows), np.nan), 0).auc, stream.bytes_sent))
        return figures
