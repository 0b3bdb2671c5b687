"""Statistics, calculus, polynomials and assembling, called through NumPy and compared with it."""

import warnings

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.core import tree

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, 3, 4))
CUBE = RANDOM.normal(size=(3, 4, 5))
LONG, SHORT, EVEN = (RANDOM.normal(size=size) for size in (7, 3, 4))
KNOTS = np.array([-1.0, -0.3, 0.2, 1.1])
GAPS = np.where([[0, 1, 0, 0], [0, 1, 1, 0], [0, 1, 0, 0]], np.nan, A)

# A name, a call, and the operands that become tensors.
CALLS = [
    ("median", lambda x: [np.median(x), np.median(x, 1), np.median(x, (0, 2), keepdims=True)], CUBE),
    ("median of gaps", lambda x: [np.median(x, 0), np.nanmedian(x, 0), np.nanmedian(x)], GAPS),
    ("quantile", lambda x: [np.quantile(x, 0.3), np.quantile(x, [[0, 0.4, 1]], 1, keepdims=True)], CUBE),
    ("quantile in q", lambda x, q: np.quantile(x, q, axis=-1), A, np.array([0.2, 0.9])),
    *[
        (method, lambda x, m=method: np.percentile(x, [10, 50, 62.5], axis=(0, 1), method=m), CUBE)
        for method in ("lower", "higher", "nearest", "midpoint")
    ],
    ("nanquantile", lambda x: [np.nanquantile(x, 0.7, 0), np.nanpercentile(x, [5, 80], axis=1)], GAPS),
    ("nanmax", lambda x: [np.nanmax(x), np.nanmax(x, 0), np.nanmin(x, 1, keepdims=True)], GAPS),
    ("nanvar", lambda x: [np.nanvar(x, 0, ddof=2), np.nanstd(x, 1), np.nanvar(x), np.nanprod(x, 0)], GAPS),
    ("nancumsum", lambda x: [np.nancumsum(x), np.nancumprod(x, 1)], GAPS),
    ("fmax", lambda x, y: [np.fmax(x, y), np.fmin(y, x), np.fmax(x, 0.1)], GAPS, B),
    (
        "heaviside",
        lambda x: [np.heaviside(x, 0.5), np.heaviside(x * 0, x), np.signbit(-abs(x) * 0)[0, 0]],
        GAPS,
    ),
    ("parts", lambda x: [np.modf(5 * x), np.frexp(x), np.divmod(x, 0.3), np.ldexp(x, [1, -2, 0, 5])], A),
    ("second names", lambda x: [np.fabs(x), np.fix(x), np.around(x, 1), np.degrees(x), np.radians(x)], A),
    ("powers", lambda x, y: [np.float_power(abs(x), y), np.logaddexp2(x, y), np.positive(x)], A, B),
    ("interp", lambda x, xp, fp: [np.interp(x, xp, fp), np.interp(x, xp, fp, -5, 5)], A, KNOTS, EVEN),
    ("interp with a period", lambda x, fp: np.interp(x, KNOTS, fp, period=1.7), A, EVEN),
    ("interp of one point", lambda x, fp: np.interp(x, [0.1], fp, right=2), A, EVEN[:1]),
    ("trapezoid", lambda y, x: [np.trapezoid(y), np.trapezoid(y, x, axis=0), np.trapezoid(y, x[0])], A, B),
    ("gradient", lambda x: [np.gradient(x), np.gradient(x, 0.5, axis=1), np.gradient(x[0])], A),
    ("gradient at points", lambda x, at: np.gradient(x, 2.0, at, edge_order=2), A, KNOTS),
    ("diff", lambda x, y: [np.diff(x, prepend=0), np.diff(x, 2, 0, append=y), np.ediff1d(x, y, 1)], A, B),
    ("unwrap", lambda x: [np.unwrap(4 * x), np.unwrap(x, axis=0, period=1.5)], A),
    *[
        (
            f"{function.__name__} {mode}",
            lambda a, v, w, f=function, m=mode: [
                f(a, v, m),
                f(v, a, m),
                f(a, w, m),
                f(w, a, m),
                f(w, w**2, m),
            ],
            LONG,
            SHORT,
            EVEN,
        )
        for function in (np.convolve, np.correlate)
        for mode in ("full", "same", "valid")
    ],
    ("polyval", lambda p, x: [np.polyval(p, x), np.polyval([1, 2], x), np.polyval(p, 2)], SHORT, A),
    (
        "polyadd",
        lambda p, q: [np.polyadd(p, q), np.polysub(p, q), np.polyder(q, 2), np.polyint(p)],
        SHORT,
        LONG,
    ),
    ("vander", lambda x: [np.vander(x), np.vander(x, 2, True), np.vander(x, 0)], EVEN),
    (
        "turning",
        lambda x: [np.fliplr(x), np.flipud(x), *(np.rot90(x, k, (2, 0)) for k in range(-1, 4))],
        CUBE,
    ),
    ("axes", lambda x: [np.matrix_transpose(x), np.rollaxis(x, 2), np.rollaxis(x, 0, 3)], CUBE),
    ("splitting", lambda x: [np.hsplit(x, 2), np.vsplit(x, [1]), np.dsplit(x, [2, 3])], CUBE),
    ("stacking", lambda x, y: [np.dstack([x, y]), np.atleast_3d(x[0]), np.diagflat(x[:2], -1)], A, B),
    ("block", lambda x, y: [np.block([[x, y], [y[:1], x[0]]]), np.block([x[0], 1.0])], A, B),
    (
        "insert",
        lambda x, v: [np.insert(x, 1, v, 1), np.insert(x, [0, 2, 2], v), np.insert(x, 3, 7, 0)],
        A,
        SHORT,
    ),
    ("delete", lambda x: [np.delete(x, 1, 0), np.delete(x, slice(0, 9, 2)), np.resize(x, (5, 3))], A),
    ("select", lambda x, y: [np.select([x > 1, x > 0], [x, y], 3), np.compress([1, 0, 1], x, 1)], A, B),
    ("choose", lambda x, y: [np.choose([1, 0, 2, 1], [x, y, 5.0]), np.choose(x > 0, [x, y])], A, B),
    (
        "cumulative_sum",
        lambda x: [np.cumulative_sum(x, axis=1, include_initial=True), np.cumulative_prod(x[0])],
        A,
    ),
    ("partition", lambda x: np.partition(x, 2)[:, 2], A),
    ("bincount", lambda w: np.bincount([3, 0, 3, 1], w, 6), EVEN),
    ("cov", lambda x, w: np.cov(x, fweights=[1, 2, 1, 3], aweights=w**2), A, EVEN),
    ("isin", lambda x: [np.isin(x, x[0]), np.isin(x, x[:2], invert=True)], CUBE),
]
each_call = pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])


@pytest.fixture(autouse=True)
def quiet():
    with warnings.catch_warnings(action="ignore"):
        yield


def assert_same(ours, theirs):
    for a, b in zip(tree.leaves(ours), tree.leaves(theirs), strict=True):
        assert isinstance(a, tg.Tensor)
        np.testing.assert_allclose(a.numpy(), np.asarray(b), rtol=1e-9, atol=1e-12, strict=True)


@each_call
def test_values(call):
    _, function, *arrays = call
    assert_same(function(*(tg.tensor(x, requires_grad=True) for x in arrays)), function(*arrays))


@each_call
def test_compiled_and_mapped(call):
    _, function, *arrays = call
    others = [0.9 * x for x in arrays]
    step = tg.jit(function)
    for case in (arrays, others):
        assert_same(step(*map(tg.tensor, case)), function(*case))
    mapped = tg.vmap(function)(*map(tg.stack, zip(arrays, others, strict=True)))
    assert_same([x[1] for x in tree.leaves(mapped)], function(*others))


@each_call
def test_derivatives_along_a_line(call):
    """The first and the second, against differences of NumPy's own results."""
    _, function, *arrays = call
    directions = [np.cos(np.arange(x.size)).reshape(x.shape) for x in arrays]

    def total(t):
        results = tree.leaves(function(*(x + t * d for x, d in zip(arrays, directions, strict=True))))
        return sum(np.sin(np.where(y == y, y, 0) + 0.0).sum() for y in results) + t**3

    t, h = tg.tensor(0.0, requires_grad=True), 1e-5
    first = tg.gradients(total(t), t, create_graph=True)
    second = tg.gradients(first, t)
    assert first.item() == pytest.approx((total(h) - total(-h)) / (2 * h), rel=1e-4, abs=1e-6)
    assert second.item() == pytest.approx((total(h) - 2 * total(0) + total(-h)) / h**2, rel=1e-3, abs=1e-2)


@pytest.mark.parametrize("dtype", [np.int64, np.int8, np.float32])
def test_dtypes(dtype):
    def function(x):
        return [
            np.median(x), np.quantile(x, 0.25), np.quantile(x, [0.5], method="lower"), np.convolve(x, x[:2]),
            np.nanmax(x), np.nanvar(x), np.fmax(x, 2), np.gradient(x), np.polyval(x[:2], x), np.unwrap(x),
            np.interp(x, [0, 9], [0, 1]), np.trapezoid(x), np.insert(x, 1, 2.5),
        ]  # fmt: skip

    x = np.array([3, 1, 4, 9], dtype)
    for ours, theirs in zip(function(tg.tensor(x)), function(x), strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-6, strict=True)


def test_a_float_argument_of_a_compiled_step_widens_nothing():
    def function(x, a):
        return [
            tg.quantile(x, a),
            tg.fmax(x, a),
            tg.heaviside(x, a),
            tg.logaddexp2(a, x),
            tg.trapezoid(x, dx=a),
        ]

    x = tg.tensor(LONG, tg.float32)
    for ours, eager in zip(tg.jit(function)(x, 0.3), function(x, 0.3), strict=True):
        assert ours.dtype == eager.dtype == np.float32 and tg.allclose(ours, eager)


def test_positions_given_as_a_tensor():
    x = tg.tensor(LONG)
    assert_same(np.delete(x, x > 0), LONG[LONG <= 0])
    assert_same(np.insert(x, tg.tensor([1, 3]), 0), np.insert(LONG, [1, 3], 0))


def test_a_histogram_of_nan_needs_a_range():
    x = tg.tensor([0.5, np.nan])
    assert tg.histc(x, 2, 0, 1).tolist() == [0, 1]
    with pytest.raises(tg.CheckError, match="range"):
        tg.histc(x, 2)


def test_whole_numbers():
    def function(x, y):
        return [x << y, x >> y, 1 << y, np.gcd(x, y), np.lcm(x, y)]

    x, y = np.array([-12, 0, 18, 7]), np.array([3, 2, 12, 0])
    assert_same(function(tg.tensor(x), tg.tensor(y)), function(x, y))
    assert_same(tg.jit(function)(tg.tensor(x), tg.tensor(y)), function(x, y))


def test_infinities_and_extremes():
    x = np.array([-np.inf, 1, np.inf, np.inf, np.inf, np.inf])
    assert tg.median(tg.tensor(x), axis=0).item() == np.inf
    tiny = np.array([5e-324, 1e308, 0.0, np.inf])
    assert_same(np.frexp(tg.tensor(tiny)), np.frexp(tiny))
    samples = [0, 1, 2], [1, np.inf, 3]
    assert_same(np.interp(tg.tensor([0.0, 0.5, 1, 2]), *samples), np.interp([0.0, 0.5, 1, 2], *samples))


def test_what_we_lack_is_left_to_numpy_if_no_gradient_is_lost():
    assert np.quantile(tg.tensor(LONG), 0.3, method="hazen") == np.quantile(LONG, 0.3, method="hazen")
    with pytest.raises(TypeError, match="with the argument `method`"):
        np.quantile(tg.tensor(LONG, requires_grad=True), 0.3, method="hazen")
    assert type(np.unique(tg.tensor([2, 1, 2]))) is np.ndarray


@pytest.mark.parametrize(
    "call",
    [
        lambda: tg.median(tg.tensor(EVEN)),
        lambda: tg.median(tg.tensor(A), 0),
        lambda: tg.nanmedian(tg.tensor(LONG)),
        lambda: tg.gradient(tg.tensor(LONG)),
        lambda: tg.triu_indices(3, 1),
    ],
)
def test_a_call_with_two_meanings_raises(call):
    with pytest.raises(TypeError, match=r"in NumPy, but .* in PyTorch"):
        call()


def test_a_call_with_one_meaning_gets_it():
    assert tg.median(tg.tensor(LONG)).item() == np.median(LONG)
    assert tg.triu_indices(3, 3, 1).tolist() == [[0, 0, 1], [1, 2, 2]]
    assert_same(tg.triu_indices(3, k=1), np.triu_indices(3, 1))


@pytest.mark.parametrize("transform", [tg.jit, tg.vmap])
@pytest.mark.parametrize("function", [tg.unique, tg.unique_consecutive, tg.bincount])
def test_a_shape_that_depends_on_the_data_is_refused(transform, function):
    x = tg.tensor([[1, 1, 3]] if transform is tg.vmap else [1, 1, 3])
    with pytest.raises((TypeError, tg.TraceError), match="depends on the data"):
        transform(function)(x)


def test_bincount_with_a_length_compiles_and_checks_it():
    step = tg.jit(lambda x: x.bincount(minlength=3))
    assert step(tg.tensor([0, 0, 1])).tolist() == [2, 1, 0]
    assert step(tg.tensor([2, 2, 2])).tolist() == [0, 0, 3]
    with pytest.raises(IndexError, match="cannot count 3"):
        step(tg.tensor([0, 3, 1]))
