"""`backward=`, for functions of plain NumPy arrays."""

import numpy as np
import pytest

from tinygrad_hw.testing import GradientError, check_gradients, check_property

RNG = np.random.default_rng(0)
X, W, B = (RNG.standard_normal(shape).astype("f4") for shape in ((4, 3), (3, 2), 2))
LABELS = np.array([0, 2, 1, 2])


def affine(x, w, b):
    assert type(x) is type(w) is type(b) is np.ndarray and x.dtype == np.float64
    return x @ w + b


def affine_backward(g, x, w, b):
    assert type(g) is type(x) is np.ndarray
    return g @ w.T, x.T @ g, g.sum(axis=0)


def loss(scores, labels):
    assert labels.dtype.kind == "i"
    return np.mean(np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(len(labels)), labels])


def loss_gradient(scores, labels):
    shares = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    shares[np.arange(len(labels)), labels] -= 1
    return shares / len(labels)


def dropout(x, rate):
    mask = (np.random.rand(*x.shape) > rate) / (1 - rate)
    return x * mask, mask


RIGHT = {
    "g first": (affine, affine_backward, X, W, B),
    "g last": (affine, lambda x, w, b, dout: affine_backward(dout, x, w, b), X, W, B),
    "with the result": (affine, lambda g, out, *inputs: list(affine_backward(g, *inputs)), X, W, B),
    "only the result": (np.tanh, lambda g, out: g * (1 - out**2), X),
    "only some inputs": (affine, lambda g, x, w: affine_backward(g, x, w, None), X, W, B),
    "a cache": (lambda *xs: (affine(*xs), xs), lambda g, cache: affine_backward(g, *cache), X, W, B),
    "a loss": (loss, loss_gradient, X, LABELS),
    "None for labels": (loss, lambda g, s, y: (g * loss_gradient(s, y), None), X, LABELS.tolist()),
    "a random mask and a rate": (dropout, lambda g, cache: g * cache, X, 0.5),
    "numbers": (lambda a, b: a * b, lambda g, a, b: (g * b, g * a), 2.0, 3.0),
    "settings": (lambda x, axis, how: getattr(x, how)(axis), lambda g, x, axis, how: g + 0 * x, X, 0, "sum"),
    "a dict": (lambda p: X @ p["w"] + p["b"], lambda g, p: {"b": g.sum(0), "w": X.T @ g}, {"w": W, "b": B}),
    "two results": (lambda x: (x * 2, x * x), lambda g, x: 2 * g[0] + 2 * x * g[1], X),
}


@pytest.mark.parametrize("form", RIGHT)
def test_the_usual_forms_of_backward_pass(form):
    forward, backward, *inputs = RIGHT[form]
    assert check_gradients(forward, *inputs, backward=backward).elements


@pytest.mark.parametrize(
    ("backward", "argument", "message"),
    [
        (lambda g, x, w, b: (g @ w.T, x.T @ g, g.mean(0)), 2, "0.25 times"),
        (lambda g, x, w, b: (g @ w.T, x.T @ g, g), 2, r"shape \(4, 2\)"),
        (lambda g, x, w, b: (g @ w.T, x.T @ g, g.sum(0, keepdims=True)), 2, r"shape \(1, 2\)"),
        (lambda g, x, w, b: (g @ w.T, g.T @ x, g.sum(0)), 1, r"shape \(2, 3\)"),
        (lambda g, x, w, b: (g @ w.T, None, g.sum(0)), 1, "no gradient arrives"),
        (lambda g, x, w, b: (g @ w.T, x.T @ g), 0, "2 gradients for 3"),
    ],
)
def test_mistakes_fail(backward, argument, message):
    with pytest.raises(GradientError, match=message) as caught:
        check_gradients(affine, X, W, B, backward=backward)
    assert (caught.value.primitive, caught.value.argument) == ("affine", argument)


def test_a_backward_that_fits_no_form_is_refused():
    with pytest.raises(TypeError, match=r"backward\(g, \*inputs\)"):
        check_gradients(np.sin, X, backward=lambda a, b, c, d: a)


def test_the_callers_arrays_are_left_alone():
    def forward(x):
        x *= 2
        return x

    x = np.ones(3)
    assert check_gradients(forward, x, backward=lambda g, x: 2 * g).elements == 3
    assert x.tolist() == [1, 1, 1]


def test_drawn_inputs_with_labels():
    assert check_property(affine, "(n,k),(k,m),(m)", backward=affine_backward, max_examples=12).examples > 5
    assert (
        check_property(loss, "(n,c),(n)", [None, "c"], backward=loss_gradient, max_examples=12).examples > 5
    )
    with pytest.raises(GradientError) as caught:
        check_property(
            loss, "(n,c),(n)", {"labels": "c"}, backward=lambda s, y: loss_gradient(s, y) * len(y), max_side=2
        )
    assert caught.value.example[0].shape == (2, 2)
