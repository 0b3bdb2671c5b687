import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.testing import check_gradients

TIES_AND_NANS = np.array([[2, 1, 2, 3, 0], [-np.inf, -np.inf, 1, np.inf, 4], [1, np.nan, 5, np.nan, 7]])
CASES = [TIES_AND_NANS, TIES_AND_NANS > 1, np.int8([[3, -1, 3], [4, -2, 3]]), np.array(2.0), np.zeros((2, 0))]


def test_the_last_of_tied_elements_gets_the_gradient():
    x = tg.tensor([2.0, 1.0, 2.0, 3.0, 0.0], requires_grad=True)
    result = x.cummax(dim=0)
    result.values.sum().backward()
    assert result.values.tolist() == [2, 2, 2, 3, 3]
    assert result.indices.tolist() == [0, 0, 2, 3, 3]
    assert x.grad.tolist() == [2, 0, 1, 2, 0]


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("x", CASES)
def test_eager_and_compiled_results_are_those_of_pytorch(x, axis):
    torch = pytest.importorskip("torch")
    expected = torch.cummax(torch.from_numpy(x), axis)
    for function in (tg.cummax, tg.jit(tg.cummax)):
        result = function(tg.tensor(x), axis)
        np.testing.assert_array_equal(result.values.numpy(), expected.values.numpy(), strict=True)
        np.testing.assert_array_equal(result.indices.numpy(), expected.indices.numpy(), strict=True)


def test_vmap_runs_along_the_axis_of_each_sample():
    mapped = tg.vmap(lambda row: row.cummax(0))(tg.tensor(TIES_AND_NANS))
    assert mapped.indices.tolist() == [[0, 0, 2, 3, 3], [0, 1, 2, 3, 3], [0, 1, 1, 3, 3]]
    np.testing.assert_array_equal(mapped.values.numpy(), np.maximum.accumulate(TIES_AND_NANS, 1))


@pytest.mark.parametrize("x", [[[0.3, 1.2, -0.4], [0.9, 0.1, 2.0]], [1.0, 1.0, 0.0, 1.0]])
def test_the_checker_confirms_the_gradient(x):
    report = check_gradients(lambda x: tg.cummax(x).values ** 2, x, order=2, forward=True, compiled=True)
    assert report.elements == np.size(x)


def test_it_is_drawn_as_one_op():
    dot = tg.draw(lambda x: x.cummax(0).values, tg.ones(3)).dot
    assert "cummax" in dot and "cumargmax" not in dot


def test_an_axis_out_of_range_is_refused():
    with pytest.raises(np.exceptions.AxisError):
        tg.cummax(tg.ones(3), 1)
