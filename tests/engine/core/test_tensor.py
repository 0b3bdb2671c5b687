"""Tensors as Python objects, the backward pass, and what misuse is told."""

import copy
import pickle

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.core import tree


@pytest.fixture
def x():
    return tg.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True, name="x")


def test_python_protocols(x):
    assert (len(x), [row.tolist() for row in x]) == (2, [[1, 2], [3, 4]])
    assert (float(x[0, 1]), int(x[1, 0]), f"{x[1, 1]:.2f}", "abc"[tg.tensor(1)]) == (2, 3, "4.00", "b")
    assert repr(x[0].detach()) == "tensor([1., 2.], dtype=float64)"
    assert {x: 1}[x] == 1


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_duplicate_is_a_leaf_of_its_own(x, duplicate):
    x.sum().backward()
    twin = duplicate(x)
    twin.sum().backward()
    assert (twin.name, twin.tolist(), twin.grad.sum().item(), x.grad.sum().item()) == ("x", x.tolist(), 8, 4)


def test_only_leaves_get_a_gradient_unless_asked(x):
    kept, dropped = x * 2, x * 3
    kept.retain_grad()
    (kept * dropped).sum().backward()
    assert dropped.grad is None and kept.grad.tolist() == dropped.tolist()


def test_gradients_follows_the_nesting_and_changes_nothing(x):
    h, unused = x * 2, tg.ones(1, requires_grad=True)
    loss = h.square().sum()
    found = tg.gradients(loss, {"x": x, "others": [h, unused]})
    assert tree.map_leaves(lambda g: g.sum().item(), found) == {"x": 80, "others": [40, 0]}
    assert x.grad is None
    loss.backward()
    assert x.grad.tolist() == found["x"].tolist()


def test_backward_can_build_a_graph():
    x = tg.tensor(2.0, requires_grad=True)
    (x**4).backward(create_graph=True)
    second = tg.gradients(x.grad, x, create_graph=True)
    assert [x.grad.item(), second.item(), tg.gradients(second, x).item()] == [32, 48, 48]


def test_numpy_functions_that_we_lack_work_on_untracked_tensors(x):
    assert np.spacing(x.detach()).max() < 1e-6
    with pytest.raises(ValueError, match="read-only"):
        np.fill_diagonal(x.detach(), 0)


def bypassed(x):
    probabilities = x.softmax()
    return tg.gradients(probabilities.log().sum(), probabilities)


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda x: x.backward(), ValueError, r"shape \(2, 2\).*\.sum\(\)"),
        (lambda x: x.backward(np.ones(3)), ValueError, r"\(3,\).*\(2, 2\)"),
        (lambda x: x.detach().sum().backward(), RuntimeError, "no_grad, or from detached"),
        (lambda x: tg.gradients(x.sum(), x.detach()), ValueError, "requires_grad=True"),
        (bypassed, ValueError, r"p\.copy\(\)"),
        (lambda x: setattr(x, "grad", np.ones(3)), ValueError, r"\(3,\).*\(2, 2\)"),
        (lambda x: (x * 2).requires_grad_(False), RuntimeError, r"\.detach\(\)"),
        (lambda x: tg.tensor([1], requires_grad=True), TypeError, "write 1.0 for 1"),
        (lambda x: tg.tensor(["1"]), TypeError, "a tensor holds"),
        (lambda x: tg.tensor(["a"]), TypeError, "floats.*integers or booleans"),
        (lambda x: tg.tensor([x, x]), TypeError, "tg.stack"),
        (np.asarray, TypeError, r"drop its graph.*\.numpy\(\)"),
        (np.spacing, TypeError, "np.spacing cannot be differentiated.*tg.primitive"),
        (np.add.reduce, TypeError, "cannot be differentiated"),
        (lambda x: np.zeros((2, 2)).__iadd__(x), TypeError, r"a = a \+ tensor"),
        (lambda x: x.transpose(0, 1), ValueError, "swapaxes"),
        (lambda x: x @ np.ones(3), ValueError, r"\(2, 2\) and \(3,\)"),
        (lambda x: x + np.ones(3), ValueError, r"\(2,2\) \(3,\)"),
        (lambda x: x.sum(axis=2), ValueError, "axis 2"),
        (lambda x: tg.stack([x, x[0]]), ValueError, r"\(2, 2\), \(2,\)"),
        (lambda x: tg.concatenate([x, x[0]]), ValueError, "equally many axes"),
        (lambda x: tg.arange(2).copy_(0.5), TypeError, r"\.astype"),
        (lambda x: tg.zeros(2).copy_(x), ValueError, r"\(2, 2\).*\(2,\)"),
    ],
)
def test_misuse_is_explained(x, misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(x)
