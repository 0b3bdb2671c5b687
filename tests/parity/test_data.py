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
    [
        {},
        {"batch_size": 2},
        {"batch_size": 2, "drop_last": True},
        {"batch_size": 2, "sampler": [4, 0, 0]},
        {"batch_sampler": [[1], [3, 2]]},
    ],
)
def test_batches_are_pytorchs(options):
    ours, theirs = (each.DataLoader(EXAMPLES, **options) for each in (data, torch.utils.data))
    assert len(ours) == len(theirs)
    for (fields, point, flag), (their_fields, their_point, their_flag) in zip(ours, theirs, strict=True):
        assert fields["text"] == their_fields["text"]
        found = fields["image"], point.x, point.y, flag
        for a, b in zip(found, (their_fields["image"], *their_point, their_flag), strict=True):
            np.testing.assert_array_equal(a.numpy(), b.numpy(), strict=True)


def test_each_pass_has_every_example_in_a_new_order():
    loader = data.DataLoader(data.TensorDataset(tg.arange(20), -tg.arange(20)), 8, shuffle=True)
    first, second = (tg.cat([x for x, y in loader if x.equal(-y)]).tolist() for _ in range(2))
    assert first != second and sorted(first) == sorted(second) == list(range(20))


def test_endless_sources_are_read_as_needed():
    sampler = data.RandomSampler(range(3), replacement=True, num_samples=10**10)
    assert set(next(iter(data.DataLoader(range(3), 50, sampler=sampler))).tolist()) == {0, 1, 2}
    assert next(iter(data.DataLoader(iter(int, 1), 2, collate_fn=tuple))) == (0, 0)


@pytest.mark.parametrize("lengths", [[7, 4], [0.5, 0.25, 0.25]])
def test_a_split_has_pytorchs_sizes(lengths):
    parts = data.random_split(range(11), lengths)
    assert list(map(len, parts)) == list(map(len, torch.utils.data.random_split(range(11), lengths)))
    assert sorted(x for part in parts for x in part) == list(range(11))
