"""Loops in Python, which a trace unrolls: their slices, their writes and their weights' gradients."""

import math

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.compiler import debug
from tinygrad_hw.compiler.codegen.rolling import rolls
from tinygrad_hw.compiler.passes.statements import Kernel


def kernels(function, *arguments):
    """As `inline` leaves them."""
    found = []

    def keep(name, plan):
        if name == "inline":
            found.extend(x for x in plan.statements if isinstance(x, Kernel))

    with debug.after_each_pass(keep):
        tg.jit(function).kernels(*arguments)
    return found


def points(function, *arguments):
    return sum(math.prod(kernel.loops) for kernel in kernels(function, *arguments))


def doubles(*shape):
    return tg.randn(*shape, dtype=np.float64)


def by_index(x):
    h, out = 0, tg.zeros_like(x)
    for t in range(len(x)):
        h = (h + x[t]).tanh()
        out[t] = h
    return out


def from_the_row_before(x):
    out = x.clone()
    for t in range(1, len(x)):
        out[t] = out[t - 1].sin() + out[t]
    return out


LOOPS = {
    "unbind": lambda x: tg.stack([row.sin() for row in x.unbind(0)]),
    "backwards": lambda x: sum(x[t].sin() * t for t in reversed(range(len(x)))),
    "strided": lambda x: sum(x[t :: len(x) // 2].sin() * t for t in range(len(x) // 2)),
    "overlapping": lambda x: sum(x[t : t + 3].sin() * t for t in range(len(x) - 2)),
    "with gaps": lambda x: sum(x[t, 1:].sin() * t for t in range(0, len(x), 2)),
    "and the whole": lambda x: sum(x[t].sin() for t in range(len(x))) * x.cos().sum(),
    "by row number": lambda x: sum(x[(x[t, :2] > 0) * 1].sin() for t in range(len(x))),
    "writes": by_index,
    "writes that read": from_the_row_before,
}


@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_over_slices_gives_eager_results_for_work_that_is_linear_in_its_length(same, loop):
    both = tg.value_and_grad(lambda x: LOOPS[loop](x).square().sum())
    x = doubles(20, 3)
    same(tg.jit(both)(x), both(x))
    assert points(both, doubles(40, 3)) < 2.3 * points(both, x)


def random_index(rng, shape):
    def entry(size):
        start, stop = sorted(rng.choice(size + 1, 2, replace=False))
        forwards = slice(start, stop, rng.integers(1, 3))
        return [int(start), forwards, forwards, slice(stop - 1, None, -1), slice(None)][rng.integers(5)]

    return tuple(map(entry, shape))


@pytest.mark.parametrize("seed", range(12))
def test_random_reads_and_writes_of_slices_give_eager_results(same, seed):
    def function(x):
        rng = np.random.default_rng(seed)
        out, total = x * (seed % 2) if seed % 3 else tg.zeros_like(x), 0
        for _ in range(8):
            place = random_index(rng, x.shape)
            out[place] = (x[place] + total).sin() + (out[place] if rng.random() < 0.5 else 0)
            total = total + out.T[random_index(rng, x.T.shape)].cos().mean()
        return total + (out * x).sum()

    both, x = tg.value_and_grad(function), doubles(5, 4)
    same(tg.jit(both)(x), both(x))


@pytest.mark.parametrize(("cell", "sums"), [(nn.RNNCell, 3), (nn.GRUCell, 4)])
def test_a_weight_of_every_iteration_gets_one_product(same, cell, sums):
    cell = cell(8, 8).double()

    def slopes(xs):
        h = None
        for x in xs:
            h = cell(x, h)
        return tg.gradients(h.square().sum(), list(cell.parameters()))

    xs = doubles(7, 3, 8)
    same(tg.jit(slopes)(xs), slopes(xs))
    summed = [kernel.loops[kernel.kept :] for kernel in kernels(slopes, xs)]
    assert summed.count((7, 3)) == sums  # Two weights, and one gradient or two for the biases.
    assert (3,) not in summed


def test_large_operands_much_larger_than_their_products_are_not_stacked():
    def total(xs):
        return sum(x.exp().T @ x.sin() for x in xs)

    assert any(kernel.reduced == 2 for kernel in kernels(total, doubles(6, 100, 3)))
    assert all(kernel.reduced < 2 for kernel in kernels(total, tg.zeros(6, 2**17, 3)))


def test_a_sum_of_products_may_mix_layouts_and_other_terms(same):
    def total(a, b, c):
        terms = [a[0] @ b[0], c, a[1] @ b[1], (b[2].T @ a[2].T).T, a[3] @ b[3], a[4] @ tg.ones_like(b[4])]
        terms += [c[:, :2] @ c[:, 3:5].T, c[::-1, :2] @ b[0], a[0] @ a[1].T]
        return sum(terms), terms[2]

    operands = doubles(5, 6, 2), doubles(5, 2, 6), doubles(6, 6)
    same(tg.jit(total)(*operands), total(*operands))


def test_rolls_cover_all_calls_and_find_each_loop():
    calls = "xy" + "aab" * 10 + "z" + "cd" * 3 + "e" * 30
    assert list(rolls(calls)) == [(0, 2, 1), (2, 3, 10), (32, 7, 1), (39, 1, 30)]


@pytest.mark.parametrize("rows", [1, 600], ids=["one thread", "divided"])
def test_the_machine_code_of_a_loop_does_not_grow_with_its_length(same, rows):
    cell = nn.GRUCell(4, 16).double()

    def slopes(xs):
        h, outputs = None, []
        for x in xs:
            outputs.append(h := cell(x, h))
        return tg.gradients(tg.stack(outputs).square().sum(), [cell.weight_hh])

    def calls(length):
        texts, xs = [], doubles(length, rows, 4)
        with debug.after_each_pass(lambda name, module: name == "link" and texts.append(module.text)):
            same(tg.jit(slopes)(xs), slopes(xs))
        return texts[0].count("call void @kernel")

    assert calls(24) < 1.5 * calls(12)


def test_writes_over_pieces_that_share_a_kernel_keep_their_order(like_eager):
    """One kernel writes the nine taps of this gradient, and the later writes are eight ninths of it."""

    def patched(x, w):
        mean = x.mean()
        gradient = tg.grad(lambda w: nn.functional.conv2d(x, w, padding=1).sin().sum())(w)
        for start in range(0, 8, 2):
            gradient[start : start + 2] = mean
        return gradient

    like_eager(lambda wrap: wrap(patched)(doubles(2, 3, 2, 2), doubles(9, 3, 3, 3)))
