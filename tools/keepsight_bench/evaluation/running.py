"""Runs trackers over clips: each frame is decoded once, for all of them."""

import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice, zip_longest
from multiprocessing import get_context
from typing import Any

import numpy as np

from keepsight.sources import Picture
from keepsight_bench.evaluation.contenders import Contender, Runner, Step
from keepsight_bench.evaluation.datasets import Clip
from keepsight_bench.evaluation.labels import ABSENT, Bools, Floats
from keepsight_bench.evaluation.masks import mask_overlap, read_mask
from keepsight_bench.evaluation.outcome import Outcome
from keepsight_bench.evaluation.records import Record
from keepsight_bench.evaluation.resets import ResetProtocol
from keepsight_bench.evaluation.scores import Scores, overlaps, score
from keepsight_proto.errors import KeepsightError
from keepsight_tracking import Box, Mark, catalogue, use_one_thread

# Each tracker takes a few frames at a turn, so that its rivals do not empty the CPU's caches before every one.
FRAMES_A_TURN = 8


class Trial:
    """One pass from the first label and, if asked, the reset protocol beside it."""

    def __init__(self, contender: Contender, truth: Floats, reset: bool, stack: ExitStack) -> None:
        self._contender, self._truth, self._stack = contender, truth, stack
        self._runner = stack.enter_context(contender.open())
        self._protocol = ResetProtocol() if reset else None
        self._restarted: Runner | None = None
        self._mask_overlaps: list[float] = []
        self.steps: list[Step] = []

    def advance(self, picture: Picture, mask: Bools | None) -> None:
        frame = len(self.steps)
        step = self._runner.step(picture, None if frame else self._first_mark(mask))
        self.steps.append(step._replace(mask=None))  # a long clip's masks would fill the memory
        if mask is not None and frame:
            self._mask_overlaps.append(mask_overlap(mask, step.box, step.mask))
        if self._protocol and frame:
            self._advance_with_resets(self._protocol, frame, picture)

    def _first_mark(self, mask: Bools | None) -> Mark:
        if self._contender.from_mask and mask is not None:
            return Mark.from_mask(mask)
        return Mark(Box(*self._truth[0].tolist()))

    def _advance_with_resets(self, protocol: ResetProtocol, frame: int, picture: Picture) -> None:
        label = self._label(frame)
        if protocol.running:
            # Until the first failure the two runs are the same one.
            box = (self._restarted.step(picture) if self._restarted else self.steps[frame]).box
            if label:
                protocol.observe(frame, float(overlaps(self._truth[frame], np.array(box or ABSENT, dtype=float))))
        elif label and protocol.restarts(frame):
            self._restarted = self._restarted or self._stack.enter_context(self._contender.open())
            try:
                self._restarted.step(picture, Mark(label))
            except KeepsightError as error:
                if error.code != "invalid_box":
                    raise
                protocol.restart_at = frame + 1  # a sliver at the picture's edge: try the next label

    def _label(self, frame: int) -> Box | None:
        return None if math.isnan(self._truth[frame, 0]) else Box(*self._truth[frame].tolist())

    def scores(self) -> Scores:
        boxes = np.array([step.box or ABSENT for step in self.steps], dtype=float)
        confidence = np.array([step.confidence for step in self.steps])
        times_s = [step.cpu_s for step in self.steps if not math.isnan(step.cpu_s)]
        scores = score(self._truth, boxes, confidence, 1000 * sum(times_s) / max(len(times_s), 1))
        mask_iou = float(np.mean(self._mask_overlaps)) if self._mask_overlaps else None
        return replace(scores, reset=self._protocol.scores() if self._protocol else None, mask_iou=mask_iou)


def run_clip(clip: Clip, contenders: Sequence[Contender], reset: bool = False) -> list[Outcome]:
    use_one_thread()
    truth, pictures = clip.load()
    mask_files = iter(clip.masks())
    frames: list[tuple[int, float | None]] = []
    with ExitStack() as stack:
        trials = {contender.label: Trial(contender, truth, reset, stack) for contender in contenders}
        while turn := list(islice(pictures, FRAMES_A_TURN)):
            frames += [(picture.index, picture.timestamp) for picture in turn]
            masks = [read_mask(path, p.pixels.shape) for p, path in zip(turn, mask_files, strict=False)]
            for label, trial in trials.items():
                try:
                    for picture, mask in zip_longest(turn, masks):
                        trial.advance(picture, mask)
                except KeepsightError as error:
                    raise KeepsightError(error.code, f"{label} on {clip.name}: {error.message}") from error
    if len(frames) != len(truth):
        raise KeepsightError("unreadable_source", f"Only {len(frames)} of {clip.name}'s {len(truth)} frames decode.")
    return [Outcome(Record(label, clip.set, clip.name, t.scores()), frames, t.steps) for label, t in trials.items()]


def score_clip(clip: Clip, tracker: str | None = None, **options: Any) -> Scores:
    """The figures of one of our trackers on one clip."""
    return run_clip(clip, [Contender(tracker or catalogue.DEFAULT, options)])[0].record.scores


def run_clips(
    clips: Sequence[Clip], contenders: Sequence[Contender], reset: bool = False, jobs: int | None = None
) -> Iterator[list[Outcome]]:
    """Each clip's outcomes as it finishes, from `jobs` processes: by default one a core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    jobs = min(jobs or cores, len(clips))
    if jobs == 1:
        yield from (run_clip(clip, contenders, reset) for clip in clips)
        return
    longest_first = sorted(clips, key=lambda clip: -clip.labels.stat().st_size if clip.labels.exists() else 0)
    pool = ProcessPoolExecutor(jobs, get_context("spawn"))
    try:
        for future in as_completed(pool.submit(run_clip, clip, contenders, reset) for clip in longest_first):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)
