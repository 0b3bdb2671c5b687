"""Batches, beside those of PyTorch's loader."""

import collections

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.utils import data

torch = pytest.importorskip("torch")

Point = collections.namedtuple("Point", "x y")
EXAMPLES = [
    ({"image": np.full(2, i, np.float32), "text": str(i)}, Point(i, i / 2), torch.tensor([i > 2]))
    for i in range(5)
]


@pytest.mark.parametrize(
    "options",
    [{}, {"batch_size": 2}, {"batch_sampler": [[1], [3, 2]]}],
)
def test_batches_are_pytorchs(options):
    ours, theirs = (each.DataLoader(EXAMPLES, **options) for each in (data, torch.utils.data))
    assert len(ours) == len(theirs)
    for (fields, point, flag), (their_fields, their_point, their_flag) in zip(ours, theirs, strict=True):
        assert fields["text"] == their_fields["text"]
        found = fields["image"], point.x, point.y, flag
        assert all(map(tg.is_tensor, found))
        for a, b in zip(found, (their_fields["image"], *their_point, their_flag), strict=True):
            np.testing.assert_array_equal(a.numpy(), b.numpy(), strict=True)


def test_each_pass_has_every_example_in_a_new_order():
    loader = data.DataLoader(data.TensorDataset(tg.arange(20), -tg.arange(20)), 8, shuffle=True)
    first, second = (tg.cat([x for x, y in loader if x.equal(-y)]).tolist() for _ in range(2))
    assert first != second and sorted(first) == sorted(second) == list(range(20))


@pytest.mark.parametrize(
    "choose",
    [
        lambda: data.DataLoader(range(20), shuffle=True),
        lambda: data.DataLoader(range(20), sampler=data.WeightedRandomSampler(tg.ones(20), 20)),
        lambda: data.random_split(range(20), [0.5, 0.5])[0],
    ],
)
def test_the_order_follows_our_seed(choose):
    def order(seed):
        tg.manual_seed(seed)
        return [int(x) for x in choose()]

    assert order(1) == order(1) != order(2)
