"""Runs one OpenCV tracker over pipes: `python opencv_process.py FACTORY`, such as `legacy.TrackerTLD_create`.

A request is a JSON line `{"shape", "box"}` and then the pixels; with a box, a new tracker starts.
The reply is a JSON line `{"box", "cpu_s"}`.
"""

import json
import os
import sys
import time
from operator import attrgetter

import cv2
import numpy as np


def main() -> None:
    # Some of the trackers print, so replies get a descriptor of their own.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    cv2.setNumThreads(1)
    create = attrgetter(sys.argv[1])(cv2)
    tracker = None
    for line in sys.stdin.buffer:
        request = json.loads(line)
        shape, box = request["shape"], request["box"]
        pixels = np.frombuffer(sys.stdin.buffer.read(int(np.prod(shape))), np.uint8).reshape(shape)
        started_s = time.process_time()
        try:
            if box is not None:
                tracker = create()
                tracker.init(pixels, tuple(max(round(value), 1 if side > 1 else 0) for side, value in enumerate(box)))
            elif tracker is not None:
                found, box = tracker.update(pixels)
                box = list(box) if found else None
        except cv2.error:  # they throw on boxes at the picture's edge, and cannot go on after it
            tracker = box = None
        print(json.dumps({"box": box, "cpu_s": time.process_time() - started_s}), file=replies, flush=True)


if __name__ == "__main__":
    main()
