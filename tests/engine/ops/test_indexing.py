"""Reading and writing by every form of index: NumPy's values, and gradients that follow the elements."""

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw.core import tree
from tinygrad_hw.testing.strategies import Draw


def any_index(draw, shape):
    """Slices, numbers, lists, arrays, masks of any rank, None and an ellipsis, in any mixture."""
    picks, entries, axis, skipped = draw.shape(max_dims=2), [], 0, False
    while axis < len(shape):
        side, used = shape[axis], 1
        kind = draw.choice("slice", "array", "mask", "number", "list", "...", "None", "bool", "end")
        if kind == "end" and not skipped:
            break
        if kind == "mask":
            used = draw.integer(1, len(shape) - axis)
            entry = draw.array(shape[axis : axis + used], dtype=bool)
        elif kind == "..." and not skipped:
            entry, used, skipped = ..., draw.integer(0, len(shape) - axis), True
        elif kind in ("None", "bool"):
            entry, used = None if kind == "None" else draw.choice(True, False), 0
        elif kind in ("array", "list") and side:
            entry = np.asarray(draw.indices(2 * side, draw.broadcastable_to(picks)) - side)
            entry = entry.tolist() if kind == "list" else entry.astype(draw.choice(np.int64, np.int8))
        elif kind == "number" and side:
            entry = draw.integer(-side, side - 1)
        else:
            entry = draw.slice(side)
        entries.append(entry)
        axis += used
    return entries[0] if len(entries) == 1 and draw.choice(True, False) else tuple(entries)


def maybe_tensors(draw, index):
    if draw.choice(True, False):
        return index
    return tree.map_leaves(lambda x: tg.tensor(x) if isinstance(x, np.ndarray) else x, index)


def numbered(shape, first=0):
    return np.arange(first, first + np.prod(shape), dtype=float).reshape(shape)


def assert_elements_are_followed(result, expected, leaves, draw):
    """Every element holds its own number, so the result says where each part of the gradient belongs."""
    np.testing.assert_array_equal(result.numpy(), expected, strict=True)
    seed = draw.array(result.shape)
    totals = np.bincount(expected.ravel().astype(int), seed.ravel(), sum(leaf.size for leaf in leaves))
    for leaf, gradient in zip(leaves, tg.gradients(result, leaves, seed), strict=True):
        np.testing.assert_allclose(gradient.numpy(), totals[leaf.numpy().astype(int)], atol=1e-12)


@settings(max_examples=600)
@given(st.data())
def test_reading(data):
    draw = Draw(data.draw, max_side=3)
    array = numbered(draw.shape(max_dims=4))
    x, index = tg.tensor(array, requires_grad=True), any_index(draw, array.shape)
    try:
        expected = np.asarray(array[index])
    except IndexError:
        with pytest.raises(IndexError):
            x[index]
    else:
        assert_elements_are_followed(x[maybe_tensors(draw, index)], expected, [x], draw)


@settings(max_examples=600)
@given(st.data())
def test_writing(data):
    draw = Draw(data.draw, max_side=3)
    array = numbered(draw.shape(max_dims=4))
    leaf, index = tg.tensor(array, requires_grad=True), any_index(draw, array.shape)
    x = leaf.copy()
    try:
        places = array[index].astype(int)
    except IndexError:
        with pytest.raises(IndexError):
            x[index] = 0.0
        return
    values = numbered(draw.broadcastable_to(places.shape), first=array.size)
    value = tg.tensor(values, requires_grad=True)
    x[maybe_tensors(draw, index)] = value
    array.reshape(-1)[places.ravel()] = np.broadcast_to(values, places.shape).ravel()
    assert_elements_are_followed(x, array, [leaf, value], draw)


@settings(max_examples=100)
@given(st.data())
def test_writing_through_a_chain_of_views(data):
    draw = Draw(data.draw)
    array = numbered(draw.shape(min_dims=1))
    x = tg.tensor(array)
    ours, theirs = x, array
    for _ in range(draw.integer(1, 3)):
        index = draw.basic_index(theirs.shape)
        index += (...,) * (... not in index)  # So that NumPy gives a view of a single element too.
        order = draw.permutation(theirs[index].ndim)
        ours, theirs = ours[index].transpose(order), theirs[index].transpose(order)
    ours *= -2
    theirs *= -2
    np.testing.assert_array_equal(x.numpy(), array)


@settings(max_examples=80)
@given(st.data())
def test_compiled_matches_eager(assert_compiled_matches_eager, data):
    draw = Draw(data.draw, max_side=data.draw(st.sampled_from([3, 20])))
    array = draw.array(draw.shape(min_dims=1))
    index = any_index(draw, array.shape)
    try:
        shape = array[index].shape
    except IndexError:
        reject()

    def read_and_write(x, value):
        written = x * 2
        written[index] = value
        return x[index], written

    assert_compiled_matches_eager(read_and_write, [array, draw.array(draw.broadcastable_to(shape))], ulps=64)


def test_updating_by_index_is_as_in_numpy():
    x = tg.zeros(4)
    x[[1, 1, 2]] += 1
    x[x > 0] *= 3
    x[::3] -= 1
    assert x.tolist() == [-1, 3, 3, -1]


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ([0, 2], "index 2 is out of range for axis 0, of size 2"),
        ((0, [-4]), "index -4 is out of range for axis 1, of size 3"),
        (2, "2 is out of"),
        (np.array([2**64 - 1], np.uint64), "out of range"),
        ([0.5], "whole numbers"),
        ((0, 0, 0), "too many indices"),
        (([0, 1], [0, 1, 2]), "do not broadcast"),
        (np.ones(3, bool), r"mask of shape \(3,\)"),
        ((..., [0], ...), "ellipsis"),
    ],
)
def test_bad_indices(index, message):
    x = tg.zeros(2, 3)
    with pytest.raises(IndexError, match=message):
        x[index]
    with pytest.raises(IndexError, match=message):
        x[index] = 1
    assert not x.any()
