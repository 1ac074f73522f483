"""Batches for training. On a CPU a sample costs as much to make as to learn from, so each can serve several times."""

from dataclasses import replace

import torch
from torch import Tensor

from keepsight_training.objects import Objects
from keepsight_training.pairs import Pairs, draw_pairs

_POOL_BATCHES = 190
_FRESH_BATCHES = 12  # drawn whole, so that the first steps do not see the same few samples


class Supply:
    """With `reuse` above 1, draws at random from a pool of recent samples, which a resumed run fills anew."""

    def __init__(self, objects: Objects, batch: int, reuse: int) -> None:
        self._objects, self._batch, self._reuse = objects, batch, reuse
        self._pool: dict[str, Tensor] = {}
        self._made = self._drawn = 0

    def draw(self) -> Pairs:
        if self._reuse == 1:
            return draw_pairs(self._objects, self._batch)
        size = _POOL_BATCHES * self._batch
        if self._drawn < _FRESH_BATCHES or self._drawn % self._reuse == 0:
            start = self._made % size
            for name, values in vars(draw_pairs(self._objects, self._batch)).items():
                stored = values.round().byte() if values.ndim == 4 else values
                if name not in self._pool:
                    self._pool[name] = stored.new_empty(size, *stored.shape[1:])
                self._pool[name][start : start + self._batch] = stored
            self._made += self._batch
        self._drawn += 1
        rows = torch.randint(min(self._made, size), (self._batch,))
        pairs = Pairs(
            **{name: kept[rows].float() if kept.ndim == 4 else kept[rows] for name, kept in self._pool.items()}
        )
        return _mirrored(pairs) if self._drawn % 2 else pairs


def _mirrored(pairs: Pairs) -> Pairs:
    boxes = torch.cat([-pairs.boxes[:, :1], pairs.boxes[:, 1:]], 1)
    return replace(
        pairs, first=pairs.first.flip(3), recent=pairs.recent.flip(3), search=pairs.search.flip(3), boxes=boxes
    )
