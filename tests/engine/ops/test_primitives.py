"""Generated from the declarations of the primitives, so that none can exist untested."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw.primitive import PRIMITIVES, Domain
from tinygrad_hw.testing import check_gradients
from tinygrad_hw.testing.strategies import calls

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DIFFERENTIABLE = [name for name, p in PRIMITIVES.items() if p.differentiable]
TRUE_RULES = [name for name in DIFFERENTIABLE if not PRIMITIVES[name].surrogate]


def kinds(primitive):
    domains = [primitive.domain] if isinstance(primitive.domain, Domain) else primitive.domain
    return "".join(domain.kinds for domain in domains)


def of_arrays(primitive, call):
    """The call as a function of its array operands. Python numbers stay as they are."""

    def function(*arrays):
        supply = iter(arrays)
        return primitive(
            *(next(supply) if isinstance(x, np.ndarray) else x for x in call.operands), **call.settings
        )

    return function, [x for x in call.operands if isinstance(x, np.ndarray)]


def has_gradient(function, arrays):
    return any(x.dtype.kind == "f" for x in arrays) and function(*arrays).dtype.kind == "f"


@pytest.mark.parametrize("name", TRUE_RULES)
@settings(max_examples=12)
@given(st.data())
def test_first_and_second_derivatives(name, data):
    function, arrays = of_arrays(PRIMITIVES[name], data.draw(calls(PRIMITIVES[name])))
    assume(has_gradient(function, arrays))
    assert check_gradients(function, *arrays, order=2).order == 2


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@settings(max_examples=10)
@given(st.data(), st.sampled_from([np.float32, np.float64]))
def test_rules_change_nothing_and_agree_on_arrays_and_tensors(name, data, dtype):
    function, arrays = of_arrays(PRIMITIVES[name], data.draw(calls(PRIMITIVES[name], dtype)))
    assume(has_gradient(function, arrays))
    inputs = [tg.tensor(array, requires_grad=array.dtype.kind == "f") for array in arrays]
    tracked = [x for x in inputs if x.requires_grad]
    result = function(*inputs)
    seed = tg.randn_like(result)
    watched = [*inputs, result, seed]
    before = [*arrays, result.numpy(), seed.numpy()]
    on_arrays, on_tensors = (tg.gradients(result, tracked, seed, create_graph=mode) for mode in (False, True))
    for tensor, value in zip(watched, before, strict=True):
        np.testing.assert_array_equal(tensor.numpy(), value, strict=True)
    for x, first, second in zip(tracked, on_arrays, on_tensors, strict=True):
        assert (first.shape, first.dtype) == (x.shape, x.dtype)
        np.testing.assert_allclose(first.numpy(), second.numpy(), rtol=16 * np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        (name, dtype)
        for name, primitive in PRIMITIVES.items()
        for dtype in ("float32", "float64", "int64", "bool")
        if np.dtype(dtype).kind in kinds(primitive)
    ],
)
@settings(max_examples=5)
@given(st.data())
def test_compiled_matches_eager(assert_compiled_matches_eager, name, dtype, data):
    call = data.draw(calls(PRIMITIVES[name], dtype, max_side=70))
    assert_compiled_matches_eager(*of_arrays(PRIMITIVES[name], call), ulps=64)
