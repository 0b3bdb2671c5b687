import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw.core.primitive import PRIMITIVES
from tinygrad_hw.testing import GradientError, check_gradients
from tinygrad_hw.testing.strategies import arrays, basic_indices, calls, shapes


@pytest.mark.parametrize("domain", [tg.Domain(0, 3), tg.Domain(low=20), tg.Domain(high=-20)])
@settings(max_examples=25)
@given(st.data(), shapes(1, 2, 2, 5), st.sampled_from([np.float32, np.float64, np.int32]))
def test_arrays_and_indices_are_as_asked(domain, data, shape, dtype):
    assert len(shape) in (1, 2) and 2 <= min(shape) <= max(shape) <= 5
    array = data.draw(arrays(shape, domain, dtype))
    assert (array.shape, array.dtype) == (shape, dtype)
    assert (domain.low < array).all() and (array < domain.high).all()
    assert array[data.draw(basic_indices(shape))].size <= array.size


@pytest.mark.parametrize(
    "feature",
    [
        lambda x, y: type(x) is float,
        lambda x, y: np.ndim(x) == 0 and np.ndim(y) == 3,
        lambda x, y: np.size(x) == 0,
        lambda x, y: np.size(x) > 2 and not x.flags.forc,
        lambda x, y: np.size(x) > 2 and x.flags.fnc,
        lambda x, y: np.result_type(x).kind == "b",
        lambda x, y: np.size(x) > 2 and x.dtype.kind == "f" and 0 in x,
    ],
)
def test_calls_reach_the_awkward_cases(feature):
    search = settings(max_examples=5000, phases=[Phase.generate])
    assert feature(
        *find(calls(PRIMITIVES["add"]), lambda call: feature(*call.operands), settings=search).operands
    )


def test_drawn_calls_expose_a_rule_that_is_wrong_only_in_places():
    cube = tg.primitive(lambda g, out, x: 3 * g * x * abs(x), elementwise=True)(lambda x: x**3)

    @settings(phases=[Phase.generate])
    @given(calls(cube))
    def test(call):
        check_gradients(cube, *call.operands)

    with pytest.raises(GradientError, match="sign"):
        test()
