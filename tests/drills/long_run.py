"""One tracker through many frames, and many trackers made and dropped: nothing may grow.

python -m tests.drills.long_run [--frames 50000] [--cycles 1000]
"""

import argparse
import gc
import sys
import time
from itertools import cycle, islice

import psutil

from keepsight_tracking import create, use_one_thread
from tests.support.scenes import leave_and_return

STAGES = 5


def usage():
    gc.collect()
    return {"objects": sys.getallocatedblocks(), "rss_mb": round(psutil.Process().memory_info().rss / 1e6, 1)}


def stream(frames):
    """A row of figures after each stage. The target goes to and fro, and is away for a part of each pass."""
    pictures, boxes = leave_and_return(before=25, away=10, after=25)
    tracker, endless = create(), cycle(pictures + pictures[::-1])
    tracker.init(pictures[0], boxes[0])
    for _ in range(STAGES):
        began, count = time.process_time(), frames // STAGES
        seen = sum(tracker.update(picture).box is not None for picture in islice(endless, count))
        ms = round((time.process_time() - began) * 1000 / count, 2)
        yield {"ms": ms, "seen": round(seen / count, 3), "snapshot_bytes": len(tracker.snapshot()), **usage()}


def churn(cycles):
    pictures, boxes = leave_and_return()
    for _ in range(STAGES):
        for _ in range(cycles // STAGES):
            tracker = create()
            tracker.init(pictures[0], boxes[0])
            tracker.update(pictures[1])
        yield usage()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--frames", type=int, default=50_000)
    parser.add_argument("--cycles", type=int, default=1000)
    arguments = parser.parse_args()
    use_one_thread()
    for rows in (stream(arguments.frames), churn(arguments.cycles)):
        for row in rows:
            print(row, flush=True)
