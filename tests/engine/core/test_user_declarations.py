"""Users' ops with a shape rule, a batching rule or a trait."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.compiler.capture.tracing import trace_step
from tinygrad_hw.compiler.runtime.jitter import Jittered
from tinygrad_hw.core.batching import along_axes

X = np.arange(1.0, 13.0).reshape(3, 4)


def pair_sums(calls, **options):
    """An op that halves the last axis, and notes the shapes that it runs on."""

    def forward(x):
        calls.append(x.shape)
        return x[..., ::2] + x[..., 1::2]

    return tg.primitive(lambda g, out, x: np.repeat(g, 2, axis=-1), **options)(forward)


def halved(x):
    return (*x.shape[:-1], x.shape[-1] // 2), x.dtype


def test_a_shape_rule_lets_jit_trace_without_running_the_op():
    calls = []
    op = pair_sums(calls, shape=halved)
    step = tg.value_and_grad(lambda x: (op(x * 2) ** 2).sum())
    trace_step(step, (tg.tensor(X),), {})
    assert calls == []
    compiled = tg.jit(step)
    for x in (tg.tensor(X), tg.tensor(X + 1)):
        for ours, eager in zip(compiled(x), step(x), strict=True):
            np.testing.assert_allclose(ours.numpy(), eager.numpy())


def test_a_shape_rule_can_give_several_results():
    @tg.primitive(shape=lambda x: [(x.shape[:1], x.dtype), (x.shape[:1], np.intp)])
    def best(x):
        return x.max(axis=1), x.argmax(axis=1)

    for function in (best, tg.jit(best)):
        assert [x.tolist() for x in function(tg.tensor(X))] == [[4, 8, 12], [3, 3, 3]]


@pytest.mark.parametrize("wrap", [lambda op: op, tg.jit, tg.vmap], ids=["eager", "jit", "vmap"])
@pytest.mark.parametrize(
    "rule", [lambda x: (x.shape, x.dtype), lambda x: (halved(x)[0], np.float32)], ids=["shape", "dtype"]
)
def test_a_wrong_shape_rule_is_named(wrap, rule):
    with pytest.raises(ValueError, match="but its shape rule gives"):
        wrap(pair_sums([], shape=rule))(tg.tensor(X))


@pytest.mark.parametrize("rule", [lambda x: x.shape, lambda x: [*x.shape], lambda x: None])
def test_a_shape_rule_must_give_a_dtype_too(rule):
    with pytest.raises(TypeError, match=r"Return \(shape, dtype\)"):
        pair_sums([], shape=rule)(tg.tensor(X))


@pytest.mark.parametrize("wrap", [lambda function: function, tg.jit], ids=["eager", "jit"])
def test_a_batching_rule_replaces_the_loop_over_cases(wrap):
    calls = []
    op = pair_sums(calls, batch=lambda node, size, x: op(x.value))
    gradient = wrap(tg.vmap(tg.grad(lambda x: (op(x) ** 2).sum())))(tg.tensor(X))
    assert gradient.tolist() == np.repeat(2 * (X[:, ::2] + X[:, 1::2]), 2, axis=1).tolist()
    assert calls.count((4,)) == 1 and (3, 4) in calls  # The one case is the example that vmap traces.


@pytest.mark.parametrize("axis", [0, -1])
def test_a_shared_batching_rule_serves_a_users_op(axis):
    @tg.primitive(batch=along_axes)
    def running(x, y, *, axis):
        return np.maximum.accumulate(x * y, axis)

    signs = np.array([1.0, -1.0, 1.0, -1.0])
    mapped = tg.vmap(lambda x: running(x, signs, axis=axis))(tg.tensor(X))
    assert mapped.tolist() == np.maximum.accumulate(X * signs, 1).tolist()


def test_a_wrong_batching_rule_is_named():
    op = pair_sums([], batch=lambda node, size, x: op(x.value[0]))
    with pytest.raises(ValueError, match=r"batching rule of forward gave shape \(2,\).*\(3, 2\)"):
        tg.vmap(op)(tg.tensor(X))


def test_compiled_code_skips_an_identity_and_keeps_its_rule():
    calls = []

    @tg.primitive(lambda g, out, x: -g, identity=True, surrogate=True)
    def reverse_gradient(x):
        calls.append(x.shape)
        return x

    gradient = tg.grad(lambda x: (reverse_gradient(x) ** 2).sum())
    compiled = tg.jit(gradient)
    for function in (gradient, tg.vmap(gradient), compiled):
        assert function(tg.tensor(X)).tolist() == (-2 * X).tolist()
    calls.clear()
    assert compiled(tg.tensor(X + 1)).tolist() == (-2 * X - 2).tolist()
    assert calls == []


@pytest.mark.parametrize("wrap", [lambda op: op, tg.jit, tg.vmap], ids=["eager", "jit", "vmap"])
def test_a_false_identity_is_named(wrap):
    with pytest.raises(ValueError, match="did not return its first operand"):
        wrap(tg.primitive(identity=True)(lambda x: x + 1))(tg.tensor(X))


@tg.primitive(identity=True, can_fail=True, shape=lambda x: (x.shape, x.dtype))
def positive(x):
    if (x <= 0).any():
        raise ValueError("not positive")
    return x


def checked(x):
    positive(x)  # Nothing uses its result.
    return x * 2


def scanned(xs):
    return tg.scan(lambda carry, x: (carry, checked(x)), None, xs)[1]


@pytest.mark.parametrize("wrap", [lambda function: function, tg.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("function", [checked, tg.vmap(checked), scanned], ids=["plain", "vmap", "scan"])
def test_an_op_that_can_fail_runs_though_nothing_uses_it(wrap, function):
    function = wrap(function)
    assert function(tg.tensor(X)).tolist() == (2 * X).tolist()
    with pytest.raises(ValueError, match="not positive"):
        function(tg.tensor(np.where(X == 12, -1, X)))


def test_an_op_that_can_fail_has_no_compiled_form():
    with pytest.raises(ValueError, match="Leave out `scalar` and `expand`"):
        tg.primitive(can_fail=True, expand=True)(lambda x: x)


@pytest.mark.parametrize("wrap", [lambda function: function, tg.jit], ids=["eager", "jit"])
def test_a_scan_repeats_a_view_for_its_gradient(wrap):
    @tg.primitive(lambda g, out, x: g[::-1], view=True)
    def mirror(x):
        return x[::-1]

    def loss(xs):
        return tg.scan(lambda total, x: (total + (mirror(x) * x).sum(), None), 0.0, xs)[0]

    assert wrap(tg.grad(loss))(tg.tensor(X)).tolist() == (2 * X[:, ::-1]).tolist()


@pytest.mark.parametrize(
    ("options", "moves"),
    [({}, False), ({"sums": True}, True), ({"scalar": abs}, True), ({"scalar": abs, "exact": True}, False)],
)
def test_verify_allows_for_rounding_by_trait(options, moves):
    op = tg.primitive(**options)(lambda x: abs(x))
    with Jittered(np.random.default_rng(0)):
        result = op(tg.tensor(X))
    assert (result.numpy() != X).any() == moves


def test_export_refuses_a_random_op_and_needs_no_form_for_an_identity(tmp_path):
    pytest.importorskip("onnx")
    noise = tg.primitive(random=True, expand=True)(lambda x: x * 1234.5 % 1)
    with pytest.raises(tg.ExportError, match="could not repeat its random numbers"):
        tg.export_onnx(lambda x: noise(x), tg.tensor(X), tmp_path / "noise.onnx")
    same = tg.primitive(identity=True)(lambda x: x)
    tg.export_onnx(lambda x: same(x) * 2, tg.tensor(X), tmp_path / "same.onnx")
    assert (tmp_path / "same.onnx").exists()
