"""Products with SciPy's sparse matrices."""

import numpy as np
import pytest
from scipy import sparse

import tinygrad_hw as tg
from tinygrad_hw.testing import check_gradients

DENSE = np.array([[0, 2, 0, 1], [0, 0, 0, 0], [3, 0, -1, 0]], float)
X = np.random.default_rng(0).normal(size=(2, 4, 3))


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_each_format_on_either_side(layout, kind):
    matrix = getattr(sparse, f"{layout}_{kind}")(DENSE)
    for array in (X, X[0], X[0, :, 0]):
        x = tg.tensor(array, requires_grad=True)
        assert (matrix @ x).requires_grad
        np.testing.assert_allclose((matrix @ x).numpy(), DENSE @ array, strict=True)
    for array in (X, X[0], X[0, 0]):
        np.testing.assert_allclose((tg.tensor(array) @ matrix).numpy(), array @ DENSE, strict=True)
    assert type(matrix @ X[0]) is np.ndarray


def test_gradients_and_vmap():
    matrix = sparse.csr_array(DENSE)

    def function(x):
        return (matrix @ x).sin() @ matrix

    x = tg.tensor(X, requires_grad=True)
    assert check_gradients(function, x, order=2)
    assert tg.allclose(tg.vmap(function)(x), function(x))


def test_it_is_never_made_dense():
    side = 10**6
    matrix = sparse.coo_array(([1.0, 2.0, 4.0], ([5, 5, 7], [9, 9, 0])), (side, side), np.float32)
    x = tg.ones(side, requires_grad=True)
    product = matrix @ x
    product.sum().backward()
    assert (product.dtype, product[5].item(), x.grad[9].item()) == (np.float32, 3, 3)


def _scale(matrix):
    matrix.data *= 2


def _move(matrix):
    matrix.indices[0] = 0


def _insert(matrix):
    with pytest.warns(sparse.SparseEfficiencyWarning):
        matrix[1, 1] = 7


@pytest.mark.parametrize("change", [_scale, _move, _insert])
@pytest.mark.parametrize("how", ["left", "right", "function", "argument", "attribute", "transposed", "vmap"])
def test_a_compiled_step_sees_a_change(change, how):
    matrix = sparse.csr_array(DENSE)

    class Layer(tg.nn.Module):
        def forward(self, x):
            return self.matrix @ x

    layer = Layer()
    layer.matrix = matrix
    function, *arguments = {
        "left": [lambda x: matrix @ x],
        "right": [lambda x: x @ matrix],
        "function": [lambda x: tg.matmul(matrix, x)],
        "argument": [lambda x, given: given @ x, matrix],
        "attribute": [layer],
        "transposed": [lambda x: matrix.T @ x.mT],
        "vmap": [tg.vmap(lambda x: matrix @ x)],
    }[how]
    step, x = tg.jit(function), tg.tensor(X)
    for _ in range(3):
        before = step(x, *arguments)
    assert step.compilations == 1
    change(matrix)
    assert tg.allclose(step(x, *arguments), function(x, *arguments))
    assert not tg.allclose(step(x, *arguments), before)


@pytest.mark.parametrize("layout", ["bsr", "coo", "csc", "dia"])
def test_a_change_is_seen_in_each_format(layout):
    matrix = sparse.csr_array(DENSE).asformat(layout)
    steps = tg.jit(lambda x: matrix @ x), tg.jit(lambda x: (x.mT @ matrix.T).mT)
    for _ in range(3):
        for step in steps:
            np.testing.assert_allclose(step(tg.tensor(X)).numpy(), matrix.toarray() @ X)
        matrix.data *= 2


def test_a_moved_coordinate_is_seen():
    matrix = sparse.coo_array(DENSE)
    step = tg.jit(lambda x: matrix @ x)
    for matrix.row[0] in (0, 1, 2):
        np.testing.assert_allclose(step(tg.tensor(X)).numpy(), matrix.toarray() @ X)


def test_shapes_that_do_not_fit():
    with pytest.raises(ValueError, match=r"shape \(3, 4\) does not fit an axis of 3"):
        sparse.csr_array(DENSE) @ tg.ones(3, 2)
