import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.core import tree


def values_and_gradients(function, arrays, compiled):
    """The results for these inputs, then the gradient of a weighted sum of them for each floating input."""
    inputs = [tg.tensor(array, requires_grad=array.dtype.kind in "fc") for array in arrays]

    def step():
        results = tree.leaves(function(*inputs))
        total = sum((y * np.cos(np.arange(y.size), dtype="f4").reshape(y.shape)).sum() for y in results)
        total = total.real + 2 * total.imag if total.is_complex() else total
        tracked = [x for x in inputs if x.requires_grad]
        return results + (tg.gradients(total, tracked) if total.requires_grad else [])

    if compiled:
        step = tg.jit(step)
        step()  # The call that is compared is then one that did no tracing.
    return [tensor.numpy() for tensor in step()]


@pytest.fixture(scope="session")
def assert_compiled_matches_eager():
    def check(function, arrays, ulps):
        """Sums are ordered differently, so rounding is judged against the largest value.

        A sum of n terms may cancel to nothing, yet its rounding is that of a value of sqrt(n).
        """
        with np.errstate(all="ignore"):
            eager, compiled = (values_and_gradients(function, arrays, mode) for mode in (False, True))
        floats = [x for x in (*arrays, *eager) if x.dtype.kind in "fc"]
        tolerance = ulps * max((np.finfo(x.dtype).eps for x in floats), default=0)
        longest = max(x.size for x in (*arrays, *eager))
        for ours, expected in zip(compiled, eager, strict=True):
            if expected.dtype.kind in "fc":
                terms = longest / max(expected.size, 1)
                size = np.abs(expected[np.isfinite(expected)]).max(initial=np.sqrt(terms))
                np.testing.assert_allclose(ours, expected, rtol=0, atol=tolerance * size, strict=True)
            else:
                np.testing.assert_array_equal(ours, expected, strict=True)

    return check
