"""Generated from the declarations of the primitives, so that none can exist untested."""

import random

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw.core.primitive import PRIMITIVES
from tinygrad_hw.experiments.checker_study.trials import faults
from tinygrad_hw.ops.pointwise.elementwise import zero_gradient
from tinygrad_hw.testing import GradientError, check_gradients, check_property
from tinygrad_hw.testing.strategies import calls, operand_domains

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DIFFERENTIABLE = [name for name, p in PRIMITIVES.items() if p.differentiable]
TRUE_RULES = [name for name in DIFFERENTIABLE if not PRIMITIVES[name].surrogate]


def kinds(name):
    return "".join(domain.kinds for domain in operand_domains(PRIMITIVES[name]))


def of_arrays(primitive, call):
    """The call as a function of its array operands. Python numbers stay as they are."""

    def function(*arrays):
        supply = iter(arrays)
        result = primitive(
            *(next(supply) if isinstance(x, np.ndarray) else x for x in call.operands), **call.settings
        )
        return tg.concatenate(result, axis=None) if isinstance(result, tuple) else result

    return function, [x for x in call.operands if isinstance(x, np.ndarray)]


def has_gradient(function, arrays):
    return any(x.dtype.kind in "fc" for x in arrays) and function(*arrays).dtype.kind in "fc"


@pytest.mark.parametrize("name", TRUE_RULES)
def test_first_and_second_derivatives(name):
    assert check_property(PRIMITIVES[name], order=2, max_examples=5).order == 2


@pytest.mark.parametrize("name", [name for name in TRUE_RULES if PRIMITIVES[name].takes_complex])
def test_first_and_second_derivatives_on_complex_numbers(name):
    assert check_property(PRIMITIVES[name], domain=complex, order=2, max_examples=2).order == 2


@pytest.mark.parametrize("name", TRUE_RULES)
def test_planted_faults_are_caught_and_blamed(name, random_seed):
    """Two of each op's faults. The checker's study tries them all."""
    planted = faults(PRIMITIVES[name])
    assert planted or PRIMITIVES[name].vjp is zero_gradient  # Any multiple of a zero gradient is right.
    random.Random(f"{name} {random_seed}").shuffle(planted)
    for fault in planted[:2]:
        with fault.planted(), pytest.raises(GradientError) as caught:
            check_gradients(fault.example, *fault.example.inputs)
        assert caught.value.primitive == name
        assert fault.argument in (None, caught.value.argument)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@settings(max_examples=10)
@given(st.data(), st.sampled_from([np.float32, np.float64]))
def test_rules_change_nothing_and_agree_on_arrays_and_tensors(name, data, dtype):
    function, arrays = of_arrays(PRIMITIVES[name], data.draw(calls(PRIMITIVES[name], dtype)))
    assume(has_gradient(function, arrays))
    inputs = [tg.tensor(array, requires_grad=array.dtype.kind in "fc") for array in arrays]
    tracked = [x for x in inputs if x.requires_grad]
    result = function(*inputs)
    seed = tg.randn_like(result.real) * (1 - 2j if result.is_complex() else 1)
    watched = [*inputs, result, seed]
    before = [*arrays, result.numpy(), seed.numpy()]
    on_arrays, on_tensors = (tg.gradients(result, tracked, seed, create_graph=mode) for mode in (False, True))
    for tensor, value in zip(watched, before, strict=True):
        np.testing.assert_array_equal(tensor.numpy(), value, strict=True)
    for x, first, second in zip(tracked, on_arrays, on_tensors, strict=True):
        assert (first.shape, first.dtype) == (x.shape, x.dtype)
        np.testing.assert_allclose(first.numpy(), second.numpy(), rtol=16 * np.finfo(dtype).eps, strict=True)


def with_constant(function, place, constant):
    return lambda *arrays: function(*arrays[:place], constant, *arrays[place:])


def with_dtypes(names):
    dtypes = ("float32", "float64", "int64", "bool")
    return [(name, dtype) for name in names for dtype in dtypes if np.dtype(dtype).kind in kinds(name)]


@pytest.mark.parametrize("name", [name for name, p in PRIMITIVES.items() if p.takes_complex])
@settings(max_examples=2)
@given(st.data())
def test_compiled_matches_eager_on_complex_numbers(assert_compiled_matches_eager, name, data):
    call = data.draw(calls(PRIMITIVES[name], "complex64", max_side=20))
    assert_compiled_matches_eager(*of_arrays(PRIMITIVES[name], call), ulps=64)


@pytest.mark.parametrize(("name", "dtype"), with_dtypes(PRIMITIVES))
@settings(max_examples=5)
@given(st.data())
def test_compiled_matches_eager(assert_compiled_matches_eager, name, dtype, data):
    call = data.draw(calls(PRIMITIVES[name], dtype, max_side=70))
    function, arrays = of_arrays(PRIMITIVES[name], call)
    # Constants take their own paths through the compiler, above all those whose entries are all equal.
    if len(arrays) > 1 and data.draw(st.booleans()):
        place = data.draw(st.integers(0, len(arrays) - 1))
        constant = arrays.pop(place)
        if constant.size and PRIMITIVES[name].core is None and data.draw(st.booleans()):  # Not singular.
            constant = np.full_like(constant, constant.flat[0])
        function = with_constant(function, place, constant)
    assert_compiled_matches_eager(function, arrays, ulps=64)


EXTREMES = {
    "f": [0, 0.5, -0.5, 1, -1, 2, -3, 7.25, 1e-10, 1e30, -1e30, np.inf, -np.inf, np.nan],
    "i": [0, 1, -1, 2, -3, 7, 2**40, 2**63 - 1, -(2**63)],
    "b": [False, True],
}


@pytest.mark.parametrize(
    ("name", "dtype"), with_dtypes(name for name, p in PRIMITIVES.items() if p.example is None)
)
def test_compiled_matches_eager_on_every_combination_of_extreme_values(name, dtype):
    primitive = PRIMITIVES[name]
    dtypes = [
        np.dtype(dtype if np.dtype(dtype).kind in d.kinds else {"f": "f8", "b": "?"}[d.kinds[0]])
        for d in operand_domains(primitive)
    ]
    grids = np.meshgrid(*(np.array(EXTREMES[each.kind], each) for each in dtypes))
    inputs = [tg.tensor(grid, requires_grad=grid.dtype.kind == "f") for grid in grids]

    def step():
        result = primitive(*inputs)
        tracked = [x for x in inputs if x.requires_grad]
        return [
            result,
            *(tg.gradients(result, tracked, tg.ones_like(result)) if result.requires_grad else []),
        ]

    for part, (ours, expected) in enumerate(zip(tg.jit(step)(), step(), strict=True)):
        if expected.dtype.kind in "fc":
            tolerance = 16 * np.finfo(expected.dtype).eps
            floor = tolerance if part else 0  # Slopes such as 1 - tanh(x) ** 2 are only that exact.
            np.testing.assert_allclose(ours.numpy(), expected.numpy(), tolerance, floor, strict=True)
        else:
            np.testing.assert_array_equal(ours.numpy(), expected.numpy(), strict=True)
