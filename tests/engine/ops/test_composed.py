"""Each composed function gives NumPy's result, has true derivatives of two orders, and compiles."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, special

import tinygrad_hw as tg
from tinygrad_hw.core import tree
from tinygrad_hw.nn import functional as F
from tinygrad_hw.testing import check_gradients
from tinygrad_hw.testing.strategies import Draw

la = np.linalg

PAD_MODES = ("edge", "reflect", "symmetric", "wrap")


def gram(a):
    return a @ a.mT + np.eye(a.shape[-2], dtype=a.dtype)


def projector(columns):
    return columns @ columns.mT


# A function that NumPy's dispatch runs on arrays and on tensors, and the shapes of its arguments.
NUMPY_CASES = {
    "round": (lambda x: [np.round(x), np.round(x, 1), np.round(40 * x, -1)], (5,)),
    "sinc": (lambda x: [np.sinc(x), np.sinc(0 * x)], (6,)),
    "clip": (lambda x: np.clip(x, a_min=-0.5, a_max=0.5), (6,)),
    "nan_to_num": (lambda x: np.nan_to_num(x + np.float32([0, np.nan, np.inf]), nan=2, posinf=3), (3,)),
    "isclose": (lambda x, y: [np.isclose(x, y, atol=1), x], (2, 3), (3,)),
    "special": (lambda x: [special.gammaln(x * x), special.expit(x)], (4,)),
    "inverses": (lambda x: [special.erfinv(np.tanh(x)), special.logit(special.expit(x))], (4,)),
    "xlogy": (lambda x, y: special.xlogy(x, y * y), (3,), (2, 1)),
    "prod": (lambda x: [np.prod(x), x.prod((0, -1), keepdims=True), x.prod(()), x[:0].prod(0)], (2, 3, 2)),
    "cumsum": (lambda x: [np.cumsum(x), x.cumsum(-2), x[0, 0].cumsum(), x[:0].cumsum(0)], (3, 4)),
    "cumprod": (lambda x: [np.cumprod(x), x.cumprod(-1), x[:0].cumprod(0)], (2, 5)),
    "diff": (lambda x: [np.diff(x), np.diff(x, 2, 0), np.diff(x, 0), np.diff(x > 0)], (3, 4)),
    "statistics": (lambda x: [np.ptp(x, 0), np.count_nonzero(x > 0, 1), np.var(x, correction=1)], (3, 4)),
    "nan statistics": (lambda x: [f(np.where(x > 1, np.nan, x), 1) for f in (np.nansum, np.nanmean)], (3, 4)),
    "average": (lambda x, w: [np.average(x, 0, w * w), np.average(x, weights=x * x)], (3, 2), (3,)),
    "cov": (lambda x, y: [np.cov(x, y), np.cov(x, rowvar=False), np.cov(y), np.corrcoef(x)], (2, 4), (4,)),
    "sort": (lambda x: [np.sort(x), np.sort(x, 0), np.sort(x, None), np.argsort(x, 0)], (3, 4)),
    "searchsorted": (lambda x, y: [np.searchsorted(np.sort(x), y, side="right"), x], (5,), (2, 3)),
    "split": (lambda x: [*np.split(x, 2, -1), *np.split(x, [1, 1, 9]), *np.array_split(x, 3, 1)], (3, 4)),
    "unstack": (lambda x: np.unstack(x, axis=1), (3, 2)),
    "stacking": (lambda x, y: [np.vstack([x, y]), np.hstack([x, x]), np.hstack([y, y[0]])], (2, 3), (3,)),
    "columns": (lambda x, y: [np.column_stack([x, y]), np.append(x, y), np.atleast_2d(y)], (3, 2), (3,)),
    "flip": (lambda x: [np.flip(x), np.flip(x, -1), np.flip(x, (0, 1))], (2, 3, 2)),
    "roll": (lambda x: [np.roll(x, 5), np.roll(x, (1, -4), (0, -1)), np.roll(x[:0], 1, 0)], (3, 3)),
    "tile": (lambda x: [np.tile(x, 2), np.tile(x, (2, 1, 2)), np.tile(x, 0), np.tile(x[0, 0], 2)], (2, 3)),
    "repeat": (lambda x: [np.repeat(x, 2), x.repeat(2, axis=-1), np.repeat(x, [0, 3], 0)], (2, 3)),
    "meshgrid": (lambda x, y: [*np.meshgrid(x, y), *np.meshgrid(x, y, x, indexing="ij")], (2,), (3,)),
    "broadcast_arrays": (np.broadcast_arrays, (2, 1), (3,)),
    "pad": (lambda x: [np.pad(x, 1), np.pad(x, ((0, 2), (1, 0)), constant_values=(3, 4))], (2, 3)),
    "pad by copying": (lambda x: [np.pad(x, (1, 4), mode) for mode in PAD_MODES], (2, 3)),
    "diagonal": (lambda x: [x.diagonal(k, 2, 0) for k in (-5, -1, 0, 2, 5)], (3, 2, 4)),
    "trace and diag": (lambda x: [np.trace(x), x.trace(1), np.diag(x, -1), np.diag(x[0], -2)], (3, 4)),
    "triangles": (lambda x: [np.tril(x), np.triu(x, 1), np.tril(x[0, 0], -1), np.triu(x > 0)], (2, 3, 4)),
    "take": (lambda x: [np.take(x, [[5, -1]]), x.take([0, 0], 1), np.take(x, 1, 0)], (2, 3)),
    "take_along_axis": (lambda x: np.take_along_axis(x, np.array([[2, -1, 0, 2]]), 1), (2, 3)),
    "tensordot": (lambda a, b: [np.tensordot(a, b, n) for n in (0, 1, ([2, 0], [0, -1]))], (2, 3, 4), (4, 2)),
    "inner": (lambda a, b: [np.inner(a, b), np.inner(a, b[0]), np.vecdot(a, b[0])], (2, 3), (4, 3)),
    "kron": (lambda a, b: [np.kron(a, b), np.kron(b, a)], (2, 3), (2,)),
    "cross": (lambda a, b: [np.cross(a, b), la.cross(a.T, a.T[::-1], axis=0)], (2, 3), (3,)),
    "einsum by numbers": (lambda a, b: np.einsum(a, [..., 1], b, [1, 2], [2, ...]), (2, 3), (3, 4)),
    "vector norms": (lambda x: [la.norm(x, p, 1) for p in (None, 0, 1, 3, -1, np.inf, -np.inf)], (2, 3)),
    "matrix norms": (lambda x: [la.norm(x, p) for p in (None, "fro", "nuc", 1, -1, 2, -2, np.inf)], (2, 3)),
    "norms' axes": (lambda x: [la.norm(x, 1, (2, 0), True), la.vector_norm(x, ord=3)], (2, 3, 2)),
    "solve": (lambda a, b: [la.solve(gram(a), b), la.solve(gram(a), b[:, 0])], (2, 3, 3), (3, 2)),
    "inv": (lambda a: [la.inv(gram(a)), la.matrix_norm(a)], (2, 3, 3)),
    "pinv": (lambda a: [la.pinv(a), la.pinv(a.T)], (2, 4)),
    "determinants": (lambda a: [la.det(a), *la.slogdet(a), la.det(a[0, :1, :1])], (2, 3, 3)),
    "cholesky": (lambda a: [la.cholesky(gram(a)), la.cholesky(gram(a), upper=True)], (2, 3, 3)),
    "eigh": (lambda a: [la.eigh(a, "U")[1] ** 2, la.eigvalsh(a, "L"), la.eigvalsh(gram(a))], (3, 3)),
    "qr": (lambda a: [*la.qr(a), *la.qr(a.T), la.qr(a, "r")], (4, 2)),
    "complete qr": (lambda a: [projector((qr := la.qr(a, "complete")).Q[:, 2:]), qr.R], (4, 2)),
    "svd": (lambda a: [x * x for m in (a, a.mT) for x in la.svd(m, full_matrices=False)], (2, 3, 2)),
    "full svd": (lambda a: [projector(la.svd(a).U[:, 1:3]), projector(la.svd(a.T).Vh[2:].T)], (3, 2)),
    "powers": (lambda a: [la.matrix_power(gram(a) / 4, n) for n in (-2, 0, 1, 5)], (2, 2)),
    "multi_dot": (lambda a, b: [la.multi_dot([a, b, a]), la.svdvals(a)], (2, 3), (3, 2)),
}  # fmt: skip


def by_segment(reduce):
    return lambda x: np.stack([reduce(x[[1]], 0), 0 * x[0], reduce(x[[0, 2, 3]], 0)])


def scattered(reduce, *rows):
    """By `ROWS`, the second row of two gets both rows of the source, and the first gets none."""
    return lambda x, src: np.stack([x[0], reduce([*(x[row] for row in rows), src[0], src[1]], 0)])


def scattering(reduce, include_self):
    return lambda x, src: tg.scatter_reduce(x, 0, ROWS, src, reduce, include_self)


def triangular_solutions(library):
    solve = library.solve_triangular
    return lambda a, b: [solve(gram(a), b), solve(a, b, lower=True, unit_diagonal=True)]


SEGMENTS, ROWS = [2, 0, 2, 2], np.ones((2, 3), int)

# A function that NumPy lacks, the same thing for arrays, and the shapes of the arguments.
OTHER_CASES = {
    "trace": (tg.trace, np.trace, (3, 3)),  # The function, and not the module of that name.
    "rsqrt": (lambda x: tg.rsqrt(x * x), lambda x: 1 / abs(x), (3,)),
    "silu": (F.silu, lambda x: x * special.expit(x), (5,)),
    "gelu by tanh": (
        lambda x: F.gelu(x, approximate="tanh"),
        lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
        (5,),
    ),
    "lerp": (tg.lerp, lambda a, b, t: (1 - t) * a + t * b, (2, 3), (3,), (2, 1)),
    "digamma": (lambda x: tg.digamma(x * x + 1), lambda x: special.digamma(x * x + 1), (3,)),
    "polygamma": (lambda x: tg.polygamma(1, x * x + 1), lambda x: special.zeta(2, x * x + 1), (3,)),
    "logcumsumexp": (lambda x: x.logcumsumexp(1), lambda x: np.logaddexp.accumulate(x, 1), (2, 5)),
    "topk": (lambda x: x.topk(2, 0), lambda x: [-np.sort(-x, 0)[:2], np.argsort(-x, 0)[:2]], (4, 3)),
    "smallest": (lambda x: x.topk(1, largest=False).values, lambda x: x.min(-1, keepdims=True), (2, 3)),
    "chunk": (lambda x: x.chunk(3, dim=1), lambda x: np.split(x, [2], 1), (2, 4)),
    "sizes": (lambda x: x.split_with_sizes([1, 0, 4]), lambda x: np.split(x, [1, 1]), (5,)),
    "one size": (lambda x: x.split_with_sizes(2), lambda x: np.split(x, [2, 4]), (5,)),
    "narrow": (lambda x: x.narrow(1, -3, 2).unflatten(0, (-1, 2)), lambda x: x[None, :, 1:3], (2, 4)),
    "unfold": (lambda x: x.unfold(0, 2, 3), lambda x: np.stack([x[:2].T, x[3:].T]), (5, 3)),
    "diag_embed": (tg.diag_embed, lambda x: np.stack([np.diag(row) for row in x]), (2, 3)),
    "gather": (lambda x: x.gather(1, [[2, 2], [0, 1]]), lambda x: x[[[0], [1]], [[2, 2], [0, 1]]], (3, 3)),
    "index_select": (lambda x: x.index_select(1, [2, 0]), lambda x: x[:, [2, 0]], (2, 3)),
    "scatter": (lambda x, y: x.scatter(0, ROWS, y), lambda x, y: np.stack([x[0], y[1]]), (2, 3), (3, 3)),
    "scatter_add": (lambda x, y: x.scatter_add(0, ROWS, y), scattered(np.sum, 1), (2, 3), (2, 3)),
    "scatter mean": (scattering("mean", True), scattered(np.mean, 1), (2, 3), (2, 3)),
    "scatter mean of others": (scattering("mean", False), scattered(np.mean), (2, 3), (2, 3)),
    "scatter max": (scattering("amax", True), scattered(np.max, 1), (2, 3), (2, 3)),
    "scatter min of others": (scattering("amin", False), scattered(np.min), (2, 3), (2, 3)),
    "index_add": (lambda x, y: x.T.index_add(1, [1, -1], y.T).T, scattered(np.sum, 1), (2, 3), (2, 3)),
    "segment_sum": (lambda x: tg.segment_sum(x, SEGMENTS, 3), by_segment(np.sum), (4, 2)),
    "segment_mean": (lambda x: tg.segment_mean(x, SEGMENTS, 3), by_segment(np.mean), (4, 2)),
    "segment_max": (lambda x: tg.segment_max(x, SEGMENTS, 3), by_segment(np.max), (4, 2)),
    "segment_min": (lambda x: tg.segment_min(x, SEGMENTS, 3), by_segment(np.min), (4,)),
    "cdist": (tg.cdist, lambda x, y: la.norm(x[:, None] - y, axis=-1), (2, 3), (4, 3)),
    "cdist by 1": (lambda x: tg.cdist(x, x[0], 1), lambda x: abs(x[:, :, None] - x[0]).sum(-1), (2, 2, 3)),
    "norm of elements": (lambda x: x.norm(1), lambda x: abs(x).sum(), (2, 3)),
    "solve_triangular": (triangular_solutions(tg.linalg), triangular_solutions(linalg), (3, 3), (3,)),
}  # fmt: skip

CASES = {
    name: (function, function, *shapes) for name, (function, *shapes) in NUMPY_CASES.items()
} | OTHER_CASES


def case(name, dtype=np.float64):
    function, reference, *shapes = CASES[name]
    rng = np.random.default_rng(0)
    return function, reference, [rng.standard_normal(shape).astype(dtype) for shape in shapes]


@pytest.mark.parametrize("name", CASES)
def test_values_shapes_and_dtypes(name):
    function, reference, arrays = case(name)
    ours, expected = tree.leaves(function(*map(tg.tensor, arrays))), tree.leaves(reference(*arrays))
    for tensor, array in zip(ours, expected, strict=True):
        np.testing.assert_allclose(tensor.numpy(), array, rtol=1e-12, atol=1e-14, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_first_and_second_derivatives(name):
    function, _, arrays = case(name)
    assert check_gradients(function, *arrays, order=2).order == 2


@pytest.mark.parametrize("name", CASES)
def test_float32_stays_float32_and_compiles(name, assert_compiled_matches_eager):
    function, _, arrays = case(name, np.float32)
    assert np.float64 not in [x.dtype for x in tree.leaves(function(*map(tg.tensor, arrays)))]
    assert_compiled_matches_eager(function, arrays, ulps=64)


@settings(max_examples=150)
@given(st.data())
def test_einsum_of_any_subscripts(data):
    """Letters repeat, sizes of 1 broadcast, ellipses differ in length, and the result may be implicit."""
    draw = Draw(data.draw)
    sizes, batch = dict(zip("abC", draw.shape(3, 3), strict=True)), draw.shape(max_dims=2)
    words, arrays = [], []
    for _ in range(draw.integer(1, 3)):
        own = {letter: draw.choice(size, size, size, 1) for letter, size in sizes.items()}
        word = [draw.choice(*own) for _ in range(draw.integer(0, 3))]
        word[draw.integer(0, len(word)) : 0] = draw.choice([], ["..."])
        shape = [n for x in word for n in (draw.broadcastable_to(batch) if x == "..." else [own[x]])]
        words.append("".join(word))
        arrays.append(draw.array(tuple(shape), dtype=draw.choice(np.float64, np.float64, np.int32, np.bool_)))
    kept = [letter for letter in "bCa" if letter in "".join(words) and draw.choice(True, False)]
    equation = ", ".join(words) + draw.choice("", f" -> {''.join(kept[:1])}...{''.join(kept[1:])}")
    ours = np.einsum(equation, *map(tg.tensor, arrays)).numpy()
    np.testing.assert_allclose(ours, np.einsum(equation, *arrays), rtol=1e-10, atol=1e-10, strict=True)


def test_einsum_multiplies_the_smallest_pair_first():
    column = tg.ones(100_000, 1, dtype=np.float64) * [1, 2]
    assert tg.einsum("ik,jk,j->i", column, column, column[:, 0]).mean().item() == 500_000


def test_sorting_is_stable_in_both_directions_and_puts_nan_last():
    x = tg.tensor([1, np.nan, 0, 1])
    assert (x.argsort().tolist(), x.argsort(descending=True).tolist()) == ([2, 0, 3, 1], [1, 0, 3, 2])
    assert tg.tensor(np.uint8([0, 200, 3])).topk(2).values.tolist() == [200, 3]


def test_positions_where_a_condition_holds():
    x = tg.tensor([[0, 5], [6, 0]])
    assert [part.tolist() for part in np.where(x > 5)] == [[1], [0]]
    assert (np.argwhere(x).tolist(), x.masked_select([True, False]).tolist()) == ([[0, 1], [1, 0]], [0, 6])


def test_put_along_axis_writes_to_the_tensor():
    x = tg.zeros(2, 3)
    np.put_along_axis(x, np.array([[2], [0]]), 7, axis=1)
    assert x.tolist() == [[0, 0, 7], [7, 0, 0]]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tg.pad(x, 0),
        lambda x: tg.roll(x, 0),
        lambda x: tg.tile(x, 1),
        lambda x: tg.diff(x, 0),
        tg.sort,
    ],
)
def test_a_result_that_numpy_would_copy_is_no_view(function):
    x = tg.zeros(2)
    function(x)[0] = 1
    assert x.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda x: tg.split(x, 2, 1), ValueError, "does not divide into 2.*array_split"),
        (lambda x: x.split_with_sizes([1, 1], 1), ValueError, r"\[1, 1\] do not make up axis 1"),
        (lambda x: x.chunk(0), ValueError, "at least 1"),
        (lambda x: x.narrow(1, 2, 2), IndexError, "do not fit axis 1"),
        (lambda x: tg.pad(x, (1, 1, 2, 2)), ValueError, r"nn\.functional\.pad"),
        (lambda x: tg.pad(x, -1), ValueError, "not negative"),
        (lambda x: tg.pad(x, 1, "replicate"), ValueError, "edge.*not 'replicate'"),
        (lambda x: x.topk(4), ValueError, "cannot take 4"),
        (lambda x: x.gather(0, [0]), ValueError, r"\(1,\) do not fit shape \(2, 3\)"),
        (lambda x: x.take([0.5]), IndexError, "whole numbers"),
        (lambda x: tg.segment_sum(x, [0, 2], 2), IndexError, "index 2 is out of range"),
        (lambda x: tg.segment_max(x, [0], 2), ValueError, "one segment a row"),
        (lambda x: x.scatter_reduce(0, ROWS, x, "xor"), ValueError, "not 'xor'"),
        (lambda x: tg.einsum("ij,jk", x, x), ValueError, r"'j' has sizes 3 and 2.*\(2, 3\)"),
        (lambda x: tg.einsum("i", x), ValueError, r"'i' do not fit.*\(2, 3\)"),
        (lambda x: tg.einsum("ij->k", x), ValueError, "only the operands'"),
        (lambda x: tg.einsum("ij,j", x), ValueError, "need 2 operands"),
        (lambda x: tg.tensordot(x, x, 1), ValueError, "do not match"),
        (la.inv, la.LinAlgError, r"inv needs square.*\(2, 3\)"),
        (lambda x: la.inv(x[:, :2]), la.LinAlgError, "singular.*pinv"),
        (lambda x: tg.linalg.solve_triangular(0 * x[:, :2], x), la.LinAlgError, "singular"),
        (lambda x: la.cholesky(-x[:, :2]), la.LinAlgError, "positive definite.*multiple of the identity"),
        (lambda x: la.solve(x[:, :2], x[0]), ValueError, r"\(2, 2\) for shape \(3,\)"),
        (lambda x: la.norm(x, 3), ValueError, "vector_norm"),
        (lambda x: (x * 1j).relu(), TypeError, "relu does not take complex"),
        (lambda x: (x * 1j).float(), TypeError, "drop the imaginary"),
        (lambda x: tg.tensor(np.array([1j]), np.float32), TypeError, "complex"),
    ],
)
def test_misuse_is_explained(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(tg.ones(2, 3, requires_grad=True))
