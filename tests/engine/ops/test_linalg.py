"""Factorisations and what is built on them, for real and complex batches."""

import numpy as np
import pytest
import scipy.linalg

import tinygrad_hw as tg
from tinygrad_hw.testing import check_gradients

la = tg.linalg
pytestmark = pytest.mark.parametrize("dtype", [float, complex])


def matrices(dtype, *shape):
    real, imag = np.random.default_rng(len(shape)).standard_normal((2, *shape))
    return real + 1j * imag if dtype is complex else real


def assert_close(ours, expected):
    np.testing.assert_allclose(ours.numpy(), expected, atol=1e-10)


@pytest.mark.parametrize("shape", [(2, 3, 3), (4, 2), (2, 4), (0, 2)])
def test_factors_multiply_back(dtype, shape):
    a = matrices(dtype, *shape)
    p, lower, upper = la.lu(a)
    assert_close(p @ lower @ upper, a)
    u, s, vh = la.svd(a, full_matrices=False)
    assert_close(u * s[..., None, :] @ vh, a)


def test_eigenvectors(dtype):
    a = tg.tensor(matrices(dtype, 2, 4, 4))
    for matrix, (values, vectors) in ((a, la.eig(a)), (a + a.mH, la.eigh(a + a.mH))):
        assert_close(matrix @ vectors, (vectors * values[..., None, :]).numpy())
    assert la.eigvals(tg.eye(2)).dtype == tg.complex64
    assert np.linalg.eigvals(tg.eye(2)).dtype == tg.float32
    check_gradients(lambda a: [x.abs().pow(3).sum() for x in la.eig(a)], a[0], order=2)


def test_equal_eigenvalues_have_a_gradient(dtype):
    def total(a):
        return la.eigvals(a).real.sum() + la.eigvalsh(a).sum() + la.svdvals(a).sum()

    np.testing.assert_allclose(tg.grad(total)(np.eye(2, dtype=dtype)), 3 * np.eye(2))


def test_values_are_numpys_and_scipys(dtype):
    a, tall, b = matrices(dtype, 3, 3), matrices(dtype, 5, 3), matrices(dtype, 5)
    for ours, expected in zip(la.lstsq(tall, b), np.linalg.lstsq(tall, b), strict=True):
        assert_close(ours, expected)
    assert_close(la.matrix_exp(a), scipy.linalg.expm(a))
    assert_close(la.cond(a, 1), np.linalg.cond(a, 1))
    assert_close(la.lu_solve(*la.lu_factor(a), tall.T, adjoint=True), np.linalg.solve(a.conj().T, tall.T))
    positive = a @ a.conj().T
    assert_close(
        la.cholesky_inverse(np.linalg.cholesky(tg.tensor(positive), upper=True), True) @ positive, np.eye(3)
    )
    assert la.matrix_rank(tall @ tall.T).item() == 3


def test_attempts_report_what_fails_and_spare_the_rest(dtype):
    a = tg.tensor([np.eye(2) * 4, np.ones((2, 2))], dtype, requires_grad=True)
    for (result, info), first in (
        (la.cholesky_ex(a), 2 * np.eye(2)),
        (la.inv_ex(a), np.eye(2) / 4),
        (la.solve_ex(a, np.ones(2)), [0.25, 0.25]),
    ):
        assert info.tolist() == [0, 2]
        assert_close(result[0], first)
        assert result[1].isnan().all()
        assert tg.gradients(result[0].real.sum(), a).isfinite().all()
    assert la.cond(a, 1).tolist() == [1, np.inf]
    with pytest.raises(la.LinAlgError):
        la.inv_ex(a, check_errors=True)


def test_under_vmap_and_jit(dtype):
    def loss(a):
        parts = la.lu(a).U, la.lstsq(a[:, :2], a[:, 2]).solution, la.matrix_exp(a), la.eigvals(a)
        return sum(x.abs().sum() for x in parts)

    a = matrices(dtype, 2, 3, 3)
    assert_close(tg.jit(tg.vmap(tg.grad(loss)))(tg.tensor(a)), [tg.grad(loss)(x) for x in a])


@pytest.mark.parametrize("scale", [1e12, 1e25])
def test_the_gradient_of_the_exponential_is_exact_for_a_large_loss(dtype, scale):
    a = matrices(dtype, 4, 4)
    gradient = tg.grad(lambda a: la.matrix_exp(a).real.sum() * scale)(tg.tensor(a))
    assert_close(gradient / scale, scipy.linalg.expm_frechet(a.conj().T, np.ones((4, 4)))[1])


def test_the_method_lu_gives_packed_factors(dtype):
    a, b = tg.tensor(matrices(dtype, 3, 3)), tg.tensor(matrices(dtype, 2, 3, 1))
    assert_close(b.lu_solve(*a.lu()), np.linalg.solve(a.numpy(), b.numpy()))


@pytest.mark.parametrize("name", ["H", "mH"])
def test_a_write_to_the_adjoint_reaches_the_matrix(dtype, name):
    def overwritten(a, row):
        a = a.copy()
        getattr(a, name)[0] = row
        return a

    a, row = matrices(dtype, 3, 3), matrices(dtype, 3)
    for function in (overwritten, tg.jit(overwritten)):
        assert_close(function(tg.tensor(a), tg.tensor(row)), np.column_stack([row.conj(), a[:, 1:]]))
    check_gradients(overwritten, a, row)
