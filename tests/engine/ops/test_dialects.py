"""No argument lands on another parameter, or is ignored, whichever library's order a call has."""

import inspect
import operator

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.core.dispatch import OPS
from tinygrad_hw.core.signatures import SYNONYMS, numpy_signature

ARRAY = np.array([[4, 1, 0], [2, 5, -1], [3, 1, 6]], np.float32)


def numpys(name):
    try:
        return operator.attrgetter(name)(np)
    except AttributeError:
        return None


SHARED = sorted(name for name in OPS if type(numpys(name)) is type(np.sum))


@pytest.mark.parametrize("name", SHARED)
def test_a_default_that_numpy_leaves_out_means_the_same_here(name):
    ours = OPS.get(f"numpy.{name}", OPS[name])
    theirs = numpy_signature(numpys(name), ours).defaults
    own = inspect.signature(ours).parameters if theirs else {}
    for key, default in theirs.items():
        if default is None or default is np._NoValue or (key := SYNONYMS.get(key, key)) not in own:
            continue
        assert own[key].default in (default, None), key


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.sum(x, 0, np.float64),
        lambda x: np.sum(a=x, axis=0, out=None),
        lambda x: np.mean(x, 1, None, None, True),
        lambda x: np.prod(x, 0, np.float64),
        lambda x: np.var(x, 0, None, None, 1),
        lambda x: np.std(x, 0, np.float64, None, 1, True),
        lambda x: np.nansum(x, 0, np.float64),
        lambda x: np.nanmean(x, 0, np.float64, None, True),
        lambda x: np.max(x, 0, None, True),
        lambda x: np.ptp(x, 0, None, True),
        lambda x: np.any(x, 0, None, True),
        lambda x: np.argsort(x, 0, "stable"),
        lambda x: np.sort(x, 0, "stable"),
        lambda x: np.nan_to_num(np.where(x == 0, np.nan, x), True),
        lambda x: np.nan_to_num(np.where(x == 0, np.nan, x), True, 7),
        lambda x: np.cov(x.astype(float), None, False, False, 0),
        lambda x: np.cross(x, x.T, axis=0),
        lambda x: np.reshape(x, -1, order="C"),
        lambda x: np.transpose(x, (0, 1)),
        lambda x: np.clip(x, 1, 3, None),
        lambda x: np.concatenate([x, x], 1, None),
        lambda x: np.linalg.cholesky(x),
        lambda x: np.linalg.cholesky(x, upper=True),
        lambda x: np.linalg.eigvalsh(x),
        lambda x: np.linalg.eigh(x, "U")[0],
        lambda x: np.linalg.pinv(x, rcond=0.7),
        lambda x: x.sum(0, np.float64),
        lambda x: x.mean(0, None, None, True),
        lambda x: x.var(0, None, None, 1),
        lambda x: x.max(1, None, True),
        lambda x: x.argsort(0, "stable"),
    ],
)
@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "compiled"])
def test_numpys_order_has_numpys_meaning(call, wrap):
    result, expected = wrap(call)(tg.tensor(ARRAY, requires_grad=True)), call(ARRAY)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(result.detach().numpy(), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "parameter"),
    [
        (lambda x: np.reshape(x, -1, order="F"), "order"),
        (lambda x: np.sum(x, 0, None, None, False, 10), "initial"),
        (lambda x: np.mean(x, where=ARRAY > 0), "where"),
        (lambda x: np.cov(x, None, True, True), "bias"),
        (lambda x: np.take(x, [11], None, None, "wrap"), "mode"),
    ],
)
def test_an_argument_that_we_lack_goes_to_numpy_unless_a_graph_would_be_lost(call, parameter):
    np.testing.assert_array_equal(call(tg.tensor(ARRAY)), call(ARRAY))
    with pytest.raises(TypeError, match=f"`{parameter}`"):
        call(tg.tensor(ARRAY, requires_grad=True))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda x: x.sum(0, True), ARRAY.sum(0, keepdims=True)),
        (lambda x: x.var(0, True), ARRAY.var(0, ddof=1)),
        (lambda x: x.var(0, False, True), ARRAY.var(0, keepdims=True)),
        (lambda x: x.std(False), ARRAY.std()),
        (lambda x: tg.std(x, True), ARRAY.std(ddof=1)),
        (lambda x: x[0].argsort(0, True), [0, 1, 2]),
        (lambda x: (x[0] * np.nan).nan_to_num(1.0), [1, 1, 1]),
        (lambda x: tg.take_along_dim(x, [[0, 4], [8, 1]]), [4, 5, 6, 1]),
        (lambda x: x.take_along_dim([[0, 4], [8, 1]]), [4, 5, 6, 1]),
        (lambda x: x.cross(x.T), np.cross(ARRAY, ARRAY.T, axis=0)),
        (lambda x: x[0, :2].long().reciprocal(), [0.25, 1]),
        (lambda x: x[0].addcdiv(3, x[1], x[2]), [6, 16, -0.5]),
        (lambda x: tg.meshgrid([x[0, :2], x[1]])[0], [[4, 4, 4], [1, 1, 1]]),
        (lambda x: tg.meshgrid([x[0, :2], x[1]], indexing="xy")[0], [[4, 1]] * 3),
    ],
)
def test_pytorchs_order_has_pytorchs_meaning(call, expected):
    result = call(tg.tensor(ARRAY))
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(result.numpy(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.sum(0, 1), "data type"),
        (lambda x: x.max(0, 1), "several axes as one tuple"),
        (lambda x: x.sum(axis=0, dim=1), "both axis and dim"),
        (lambda x: x.var(0, True, correction=0), "both"),
        (lambda x: tg.exp(x, x), "no `out`"),
        (lambda x: tg.add(x, 1, out=np.zeros((3, 3))), "no `out`"),
        (lambda x: tg.logspace(0, 1, 3, False), "endpoint"),
        (lambda x: tg.arange(0, 3, 1, np.float64), "dtype by keyword"),
        (lambda x: tg.cdist(x, x[:, :1]), "rows of one length"),
        (lambda x: tg.pad(x, 1, "edge", 5), "no use for constant_values"),
    ],
)
@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "compiled"])
def test_an_argument_with_no_place_is_refused(call, message, wrap):
    x = tg.tensor(ARRAY)
    with pytest.raises((TypeError, ValueError), match=message):
        wrap(call)(x)
    assert x.tolist() == ARRAY.tolist()


def test_nan_to_num_without_a_copy_writes():
    x = tg.tensor([np.nan, 1])
    np.nan_to_num(x, False)
    assert x.tolist() == [0, 1]


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_maxima_never_pass_for_values_and_indices(rows):
    with pytest.raises(TypeError, match="dim=1"):
        _values, _indices = tg.ones(rows, 4).max(1)


@pytest.mark.parametrize(
    "copy",
    [
        lambda x: tg.tile(x, 1),
        lambda x: tg.tile(x, 2),
        lambda x: tg.repeat(x, 1),
        lambda x: tg.roll(x, 0),
        lambda x: tg.pad(x, 0),
        lambda x: x.diag(),
        lambda x: tg.meshgrid(x)[0],
        lambda x: tg.meshgrid(x, x)[1],
        lambda x: tg.linalg.matrix_power(x, 0),
        lambda x: tg.logcumsumexp(x[:1], 0),
        lambda x: tg.nn.functional.pad(x, (0, -1)),
    ],
)
def test_what_numpy_copies_can_be_written_and_shares_nothing(copy):
    x = tg.tensor(ARRAY)
    result = copy(x)
    result.fill_(9)
    assert x.tolist() == ARRAY.tolist()
    x.zero_()
    assert (result == 9).all()


def test_unique_asks_what_several_nans_count_as():
    x = tg.tensor([np.nan, 1, np.nan])
    assert [len(tg.unique(x, equal_nan=equal)) for equal in (True, False)] == [2, 3]
    with pytest.raises(ValueError, match="equal_nan"):
        tg.unique(x)


@pytest.mark.parametrize("data", [[np.complex64(1j)], [[1.0], np.array([1j])]])
def test_a_list_never_loses_its_imaginary_parts(data):
    with pytest.raises(TypeError, match="imag"):
        tg.tensor(data, tg.float32)
