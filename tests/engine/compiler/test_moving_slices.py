"""Slices of a fixed length at a position that a tensor holds."""

import pytest

import tinygrad_hw as tg


@pytest.mark.parametrize(
    "take",
    [
        lambda x, p: x[p : p + 3],
        lambda x, p: x[..., None, 2 * p : (p + 1) * 2],
        lambda x, p: x[1, p + 1 - 1 : 5 + p : 2],
        lambda x, p: x[-p - 3 : -1 - p, p : p + 1],
        lambda x, p: x[[0, 2], p : p + 2],
        lambda x, p: x.narrow(-1, p - 4, 2),
    ],
)
def test_one_compilation_serves_every_position(same, take):
    def both(x, p):
        return take(x, p), tg.grad(lambda x: take(x, p).square().sum())(x)

    compiled, x = tg.jit(both), tg.randn(6, 7)
    for p in map(tg.tensor, range(3)):
        same(compiled(x, p), both(x, p))
    assert compiled.compilations == 1


def test_writes_reach_the_base(like_eager):
    def scenario(wrap):
        cache, position = tg.zeros(2, 9), tg.tensor([0])

        @wrap
        def append(x):
            cache[:, position : position + 2] = x
            cache[0, position + 1 : position + 3].mul_(2)
            position.add_(3)

        for _ in range(3):
            append(tg.randn(2, 2))
        return cache

    like_eager(scenario)


@pytest.mark.parametrize("position", [4, -1, -3, -7])
def test_a_slice_that_eager_code_would_cut_short_raises(position):
    with pytest.raises(IndexError, match=r"a slice of 3 elements from .* does not fit axis 0"):
        tg.jit(lambda x, p: x[p : p + 3])(tg.ones(6), tg.tensor(position))


@pytest.mark.parametrize("take", [lambda x, p: x[p : 2 * p], lambda x, p: x[:p], lambda x, p: x[p : p * p]])
def test_a_length_that_depends_on_the_position_is_refused(take):
    with pytest.raises(tg.TraceError, match="Python integer"):
        tg.jit(take)(tg.ones(6), tg.tensor(2))


def test_under_vmap_and_scan(same):
    x, starts = tg.randn(8), tg.tensor([0, 5, 2])
    expected = tg.stack([x[p : p + 3] for p in starts.tolist()])
    same(tg.vmap(lambda p: x[p : p + 3])(starts), expected)
    same(tg.scan(lambda _, p: (None, x[p : p + 3]), None, starts)[1], expected)


def test_a_trace_that_knows_the_position_cuts_the_slice_short(same):
    x, p = tg.randn(4), tg.tensor(3)
    same(tg.checkpoint(lambda x: x[p : p + 3])(x), x[3:])
