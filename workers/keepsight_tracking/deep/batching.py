"""Gathers the calls that several threads make to one network, so that a GPU runs them together."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

In = TypeVar("In")
Out = TypeVar("Out")


class _Call(NamedTuple):
    kind: Hashable
    item: Any
    answer: Future[Any]


class Batcher:
    """Calls pile up while the device is busy, and go together when it is free, so a lone caller never waits."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._waiting: deque[_Call] = deque()
        self._busy = False
        self._changed = threading.Condition()

    def call(self, run: Callable[[Sequence[In]], Sequence[Out]], shape: Hashable, item: In) -> Out:
        """`run([item])[0]`, batched with the other calls of the same `run` and `shape`."""
        mine = _Call((run, shape), item, Future())
        with self._changed:
            self._waiting.append(mine)
            self._changed.wait_for(lambda: mine.answer.done() or (not self._busy and self._waiting[0] is mine))
            batch = [] if mine.answer.done() else self._take(mine.kind)
        if batch:
            self._serve(run, batch)
        answer: Out = mine.answer.result()
        return answer

    def _take(self, kind: Hashable) -> list[_Call]:
        batch = [call for call in self._waiting if call.kind == kind][: self._limit]
        taken = set(map(id, batch))
        self._waiting = deque(call for call in self._waiting if id(call) not in taken)
        self._busy = True
        return batch

    def _serve(self, run: Callable[[Sequence[Any]], Sequence[Any]], batch: list[_Call]) -> None:
        try:
            for call, answer in list(zip(batch, run([call.item for call in batch]), strict=True)):
                call.answer.set_result(answer)
        except BaseException as error:  # every caller must hear of it, or it would wait for ever
            for call in batch:
                call.answer.set_exception(error)
        with self._changed:
            self._busy = False
            self._changed.notify_all()
