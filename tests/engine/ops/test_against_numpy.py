"""The public array functions give NumPy's values, shapes and dtypes, and true gradients."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import tinygrad_hw as tg
from tinygrad_hw.core.dispatch import OPS
from tinygrad_hw.testing import check_gradients
from tinygrad_hw.testing.strategies import Draw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DTYPES = (np.float64, np.float32, np.int64, np.int32, np.bool_)
UFUNCS = sorted(
    name
    for name in OPS.keys() - {"ldexp"}  # It also takes float exponents, as in PyTorch.
    if isinstance(ufunc := getattr(np, name, None), np.ufunc) and ufunc.nout == 1 and not ufunc.signature
)
OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lt le gt ge eq ne".split()  # noqa: SIM905


def assert_like_numpy(function, *arguments, reference=None):
    """NumPy's dispatch lets one function run on arrays and on tensors."""
    tensors = [tg.tensor(x) if isinstance(x, np.ndarray) else x for x in arguments]
    try:
        expected = np.asarray((reference or function)(*arguments))
    except (TypeError, ValueError) as refusal:
        with pytest.raises(TypeError if isinstance(refusal, TypeError) else ValueError):
            function(*tensors)
        return
    result = function(*tensors)
    assert isinstance(result, tg.Tensor)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    tolerance = 16 * np.finfo(expected.dtype).eps if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(result.numpy(), expected, rtol=tolerance, atol=tolerance)


def operands(draw, count):
    shape = draw.shape()
    arrays = [draw.array(draw.broadcastable_to(shape), dtype=draw.choice(*DTYPES)) for _ in range(count)]
    if count > 1 and draw.choice(False, True):
        arrays[draw.integer(0, count - 1)] = draw.choice(2, -1.5, 0, True)
    return arrays


@pytest.mark.parametrize("name", UFUNCS)
@settings(max_examples=15)
@given(st.data())
def test_ufuncs(name, data):
    ufunc = getattr(np, name)

    def reference(*arguments):
        """Where NumPy would take booleans to float16, we take them to float32."""
        result = ufunc(*arguments)
        return ufunc(*arguments, dtype=np.float32) if result.dtype == np.float16 else result

    assert_like_numpy(ufunc, *operands(Draw(data.draw), ufunc.nin), reference=reference)


@pytest.mark.parametrize("name", OPERATORS)
@settings(max_examples=15)
@given(st.data())
def test_operators(name, data):
    function = getattr(operator, name)
    assert_like_numpy(function, *operands(Draw(data.draw), 2), reference=np.power if name == "pow" else None)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8])
def test_bytes_divide_in_float64(dtype):
    x = np.ones(2, dtype)
    assert_like_numpy(operator.truediv, x, x)
    assert_like_numpy(operator.truediv, x, 255)


def some_axis(draw, ndim):
    axes = tuple(axis - ndim * draw.choice(0, 1) for axis in draw.axes(ndim))
    return draw.choice(None, axes, *axes)


@pytest.mark.parametrize(
    "name", ["sum", "mean", "var", "std", "max", "min", "any", "all", "argmax", "argmin"]
)
@settings(max_examples=40)
@given(st.data())
def test_reductions(name, data):
    draw = Draw(data.draw)
    x = draw.array(dtype=draw.choice(*DTYPES))
    options = {"axis": some_axis(draw, x.ndim), "keepdims": draw.choice(False, True)}
    if name in ("var", "std"):
        options["ddof"] = draw.choice(0, 1)
    if name.startswith("arg") and isinstance(options["axis"], tuple):
        options["axis"] = None
    assert_like_numpy(lambda x: getattr(np, name)(x, **options), x)
    assert_like_numpy(lambda x: getattr(x, name)(**options), x)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
@settings(max_examples=20)
@given(st.data())
def test_exponential_reductions(name, data):
    draw = Draw(data.draw)
    x = draw.array(draw.shape(min_dims=1, min_side=1))
    axis = some_axis(draw, x.ndim)
    assert_like_numpy(
        lambda x: getattr(tg, name)(x, axis), x, reference=lambda x: getattr(special, name)(x, axis)
    )


def matmul_case(draw):
    batch, (n, k, m) = draw.shape(max_dims=2), draw.shape(3, 3)
    left = draw.choice((k,), (*draw.broadcastable_to(batch), n, k))
    right = draw.choice((k,), (*draw.broadcastable_to(batch), k, m))
    return draw.choice(np.matmul, np.dot, operator.matmul), draw.array(left), draw.array(right)


def joining_case(draw):
    shape = draw.shape(min_dims=1)
    join, axis = draw.choice(np.stack, np.concatenate), draw.integer(-len(shape), len(shape) - 1)
    return (
        lambda a, b: join([a, b, a], axis),
        draw.array(shape),
        draw.array(shape, dtype=draw.choice(*DTYPES)),
    )


def rearranging_case(draw):
    x = draw.array(draw.shape(min_dims=1))
    first, second = (draw.integer(-x.ndim, x.ndim - 1) for _ in range(2))
    order, shape = draw.permutation(x.ndim), draw.reshaped(x.shape)
    return draw.choice(
        lambda x: np.transpose(x, order),
        lambda x: np.permute_dims(x, order),
        lambda x: x.transpose(order),
        lambda x: x.T,
        lambda x: np.swapaxes(x, first, second),
        lambda x: np.moveaxis(x, first, second),
        lambda x: np.reshape(x, shape),
        lambda x: x.reshape(-1, 1),
        lambda x: np.expand_dims(x, first),
        lambda x: np.broadcast_to(x[..., None], (2, *x.shape, 3)),
        np.squeeze,
        np.ravel,
        np.copy,
        lambda x: x.flatten(),
        lambda x: np.concatenate([x, x], axis=None),
    ), x


def choosing_case(draw):
    shape = draw.shape()
    return draw.choice(
        np.clip,
        lambda x, y, z: np.clip(x, None, y) * z,
        lambda x, y, z: np.where(x > 0, y, z),
        lambda x, y, z: np.where(x, 1.5, y) + z,
        lambda x, y, z: np.outer(x * z, y),
        lambda x, y, z: np.zeros_like(x) + np.ones_like(y) * np.full_like(z, 3) * x,
    ), *(draw.array(draw.broadcastable_to(shape)) for _ in range(3))


@pytest.mark.parametrize("case", [matmul_case, joining_case, rearranging_case, choosing_case])
@settings(max_examples=50)
@given(st.data())
@pytest.mark.filterwarnings("ignore:numpy.dot received:DeprecationWarning")  # From the reference.
def test_composed_functions(case, data):
    function, *arrays = case(Draw(data.draw))
    assert_like_numpy(function, *arrays)
    check_gradients(lambda *xs: function(*map(tg.asarray, xs)), *arrays)


def test_constructors():
    for made, expected in [
        (tg.zeros(2, 3), np.zeros((2, 3), np.float32)),
        (tg.ones((2,), dtype=int), np.ones(2, int)),
        (tg.full(2, 1.5), np.full(2, 1.5, np.float32)),
        (tg.arange(1, 7, 2), np.arange(1, 7, 2)),
        (tg.arange(0, 1, 0.25), np.arange(0, 1, 0.25, np.float32)),
        (tg.linspace(0, 1, 5), np.linspace(0, 1, 5, dtype=np.float32)),
        (tg.eye(2, 3), np.eye(2, 3, dtype=np.float32)),
        (tg.tensor([1.0, 2]), np.array([1.0, 2.0])),
        (tg.tensor(np.float32(1)), np.array(1, np.float32)),
        (tg.asarray([tg.tensor(1.0), 2.0]), np.array([1.0, 2.0])),
    ]:
        np.testing.assert_array_equal(made.numpy(), expected, strict=True)


def test_pytorch_spellings():
    array = np.arange(6.0).reshape(2, 3)
    x = tg.tensor(array)
    assert x.sum(dim=1, keepdim=True).tolist() == [[3], [12]]
    assert x.view(3, 2).permute(1, 0).unsqueeze(0).tolist() == array.reshape(3, 2).T[None].tolist()
    assert x.masked_fill(x > 1, -1).clamp(max=0).tolist() == [[0, 0, -1], [-1, -1, -1]]
    assert x[None].flatten(1).shape == (1, 6)
