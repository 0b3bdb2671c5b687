"""A sparse mixture of experts. Each has room for a fixed number of rows, so no shape depends on the data."""

from __future__ import annotations

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn
from tinygrad_hw.nn import functional as F


class MixtureOfExperts(nn.Module):
    """A router sends each row to a few of many feed-forward networks, and weighs their answers.

    Args:
        width: The number of features of a row.
        hidden: The width of each expert.
        experts: The number of experts.
        chosen: The number of experts that each row goes to.
        headroom: An expert's capacity, as a multiple of an even share. It ignores the rows beyond that.

    Examples:
        >>> from tinygrad_hw.models import MixtureOfExperts
        >>> MixtureOfExperts(width=4, hidden=8)(tg.randn(16, 4)).shape
        (16, 4)
    """

    def __init__(
        self, width: int, hidden: int, experts: int = 8, chosen: int = 2, headroom: float = 1.25
    ) -> None:
        super().__init__()
        self.experts, self.chosen, self.headroom = experts, chosen, headroom
        self.router = nn.Linear(width, experts)
        self.up = nn.Parameter(tg.randn(experts, width, hidden) * width**-0.5)
        self.down = nn.Parameter(tg.randn(experts, hidden, width) * hidden**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        """Transform `x`, of shape (rows, width). The shape is kept."""
        rows, width = x.shape
        capacity = max(int(self.headroom * rows * self.chosen / self.experts), 1)
        weights, choices = self.router(x).softmax(-1).topk(self.chosen)
        choices = choices.flatten()
        # Each choice joins the queue of its expert.
        places = F.one_hot(choices, self.experts).cumsum(0).gather(1, choices[:, None]).flatten() - 1
        admitted = (places < capacity)[:, None].type_as(x)
        slots = choices * capacity + places.clamp(max=capacity - 1)
        sent = x.repeat_interleave(self.chosen, 0) * admitted
        queues = x.new_zeros(self.experts * capacity, width).index_add(0, slots, sent)
        answers = F.gelu(queues.reshape(self.experts, capacity, width) @ self.up) @ self.down
        returned = answers.flatten(0, 1)[slots] * admitted
        return (returned.reshape(rows, self.chosen, width) * weights[..., None]).sum(1)
