"""Generated from the declarations: each primitive exports correctly, or is refused by name."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw.core import tree
from tinygrad_hw.core.primitive import PRIMITIVES
from tinygrad_hw.core.shapes import abstract, infer
from tinygrad_hw.io.onnx.rules import RULES
from tinygrad_hw.io.onnx.wires import FORMS
from tinygrad_hw.testing.strategies import calls, operand_domains

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def has_form(primitive):
    """Whether it has a rule, or says how it is computed from simpler ops."""
    is_written = primitive in RULES or primitive.identity
    form = FORMS.get(primitive, None if isinstance(primitive.scalar, np.ufunc) else primitive.scalar)
    return bool(is_written or form or primitive.expand) and not primitive.random


EXPORTED = [name for name, primitive in PRIMITIVES.items() if has_form(primitive)]
REFUSED = PRIMITIVES.keys() - set(EXPORTED)

EXTREMES = {
    "f": [0, 0.5, -0.5, 1, -1, 2.5, -3, 7.25, 1e-10, 1e30, -1e30, np.inf, -np.inf, np.nan],
    "i": [0, 1, -1, 2, -3, 7, 2**31 + 5, 2**40, 2**63 - 1, -(2**63)],
    "b": [False, True],
}


def with_dtypes(names):
    return [
        (name, dtype)
        for name in names
        for dtype in ("float32", "float64", "int64", "bool")
        if any(np.dtype(dtype).kind in domain.kinds for domain in operand_domains(PRIMITIVES[name]))
    ]


def as_model(name, call):
    return lambda *operands: PRIMITIVES[name](*operands, **call.settings)


@pytest.mark.parametrize(("name", "dtype"), with_dtypes(EXPORTED))
@settings(max_examples=6)
@given(st.data())
def test_it_exports_correctly(exported, assert_matches, name, dtype, data):
    call = data.draw(calls(PRIMITIVES[name], dtype))
    model, arrays = as_model(name, call), [x for x in call.operands if isinstance(x, np.ndarray)]
    assert_matches(exported(model, call.operands, batch_axis=None)(*arrays), model(*call.operands))

    # Traces at other batch sizes trust this shape.
    operands = [abstract(x.shape, x.dtype) if isinstance(x, np.ndarray) else x for x in call.operands]
    predicted = infer(PRIMITIVES[name], operands, call.settings)
    for guess, real in zip(tree.leaves(predicted), tree.leaves(model(*call.operands)), strict=True):
        assert (guess.shape, guess.dtype) == (real.shape, real.dtype)


@pytest.mark.parametrize(("name", "dtype"), with_dtypes(n for n in EXPORTED if PRIMITIVES[n].example is None))
def test_it_exports_correctly_on_every_combination_of_extreme_values(exported, assert_matches, name, dtype):
    primitive = PRIMITIVES[name]
    dtypes = [
        np.dtype(dtype if np.dtype(dtype).kind in d.kinds else {"f": "f8", "b": "?"}[d.kinds[0]])
        for d in operand_domains(primitive)
    ]
    grids = np.meshgrid(*(np.array(EXTREMES[each.kind], each) for each in dtypes))
    assert_matches(exported(primitive, tuple(grids), batch_axis=None)(*grids), primitive(*grids))


@pytest.mark.parametrize("name", sorted(REFUSED))
@settings(max_examples=2)
@given(st.data())
def test_it_is_refused_by_name(exported, name, data):
    call = data.draw(calls(PRIMITIVES[name], "int64" if name == "uniform" else "float64"))
    with pytest.raises(tg.ExportError, match=rf"(?s)cannot export {name}: .*test_every_primitive\.py"):
        exported(as_model(name, call), call.operands, batch_axis=None)
