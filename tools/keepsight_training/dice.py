"""Random numbers for a whole batch, drawn on its device."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Dice:
    """Each draw has shape (count, *shape)."""

    count: int
    device: torch.device

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(self.count, *shape, device=self.device).uniform_(low, high)

    def normal(self, sigma: float, *shape: int) -> Tensor:
        return torch.empty(self.count, *shape, device=self.device).normal_(0, sigma)

    def chance(self, share: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < share

    def pick(self, rows: Tensor) -> Tensor:
        return rows[torch.randint(len(rows), (self.count,), device=self.device)]

    def within(self, runs: Tensor) -> Tensor:
        """A row from each run (first row, count)."""
        return runs[:, 0] + torch.randint(2**30, (self.count,), device=self.device) % runs[:, 1]


def where(condition: Tensor, chosen: Tensor, otherwise: Tensor | float) -> Tensor:
    """`torch.where` with one condition a sample."""
    return torch.where(per_sample(condition, chosen), chosen, otherwise)


def per_sample(values: Tensor, like: Tensor) -> Tensor:
    """`values` with trailing axes, so that they broadcast over `like`."""
    return values.reshape(*values.shape, *[1] * (like.ndim - values.ndim))
