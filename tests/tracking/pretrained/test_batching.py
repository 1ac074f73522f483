import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from keepsight_tracking.deep.batching import Batcher
from tests.support.server import wait_until


def together(batcher, call, items):
    """`call` on each item from a thread of its own, all of them arriving in order while the device is busy."""
    began, free = threading.Event(), threading.Event()
    with ThreadPoolExecutor(len(items) + 1) as threads:
        threads.submit(batcher.call, lambda _: [began.set() or free.wait(60)], None, None)
        began.wait(60)
        answers = []
        for item in items:
            answers.append(threads.submit(call, item))
            wait_until(lambda: len(batcher._waiting) == len(answers))
        free.set()
        return [answer.result() for answer in answers]


def test_waiting_calls_of_one_shape_run_together_up_to_the_limit():
    batcher, batches = Batcher(limit=3), []

    def shout(words):
        batches.append(words)
        return [word.upper() for word in words]

    words = ["a", "bb", "c", "d", "e", "ff"]
    assert together(batcher, lambda word: batcher.call(shout, len(word), word), words) == [
        "A",
        "BB",
        "C",
        "D",
        "E",
        "FF",
    ]
    assert batches == [["a", "c", "d"], ["bb", "ff"], ["e"]]


def test_a_failure_reaches_the_whole_batch_and_no_later_one():
    batcher = Batcher(limit=8)

    def invert(numbers):
        return [1 / number for number in numbers]

    def fails(number):
        with pytest.raises(ZeroDivisionError):
            batcher.call(invert, None, number)

    together(batcher, fails, [1, 0])
    assert batcher.call(invert, None, 4) == 0.25
