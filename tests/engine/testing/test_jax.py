"""The checker on JAX's own backward pass."""

import functools
import gc

import numpy as np
import pytest

from tinygrad_hw.testing import GradientError, check_gradients, check_property

jax = pytest.importorskip("jax")
jnp = jax.numpy
X = np.array([0.3, -1.2, 2.0])


def by_vjp(factor=3.0, inside=lambda x: x):
    @jax.custom_vjp
    def cube(x):
        return (inside(x) ** 3).astype(x.dtype)

    def backward(x, g):
        return (factor * g * x**2,)

    cube.defvjp(lambda x: (cube(x), x), backward)
    return cube, backward


def by_jvp(factor=3.0):
    @jax.custom_jvp
    def cube(x):
        return x**3

    def rule(primals, tangents):
        return cube(*primals), factor * tangents[0] * primals[0] ** 2

    cube.defjvp(rule)
    return cube, rule


def failure(*arguments, **options):
    with pytest.raises(GradientError) as caught:
        check_gradients(*arguments, **options)
    return caught.value


USES = {
    "alone": lambda f: f,
    "jitted": lambda f: jax.jit(lambda x: jax.nn.softmax(f(jax.nn.relu(x) + 0.1))),
    "mapped": lambda f: lambda x: jax.vmap(f)(x) + by_vjp()[0](x),
    "scanned": lambda f: lambda x: jax.lax.scan(lambda c, x: (jnp.sin(f(c + x)), c), 0.0, x),
}


@pytest.mark.parametrize(
    ("make", "use"), [(by_vjp, "alone"), (by_jvp, "jitted"), (by_vjp, "mapped"), (by_jvp, "scanned")]
)
def test_a_rule_is_blamed_with_its_line(make, use):
    assert check_gradients(USES[use](make()[0]), X).error < 1e-6
    cube, rule = make(3.003)
    error = failure(USES[use](cube), jnp.asarray(X))
    assert (error.primitive, error.argument) == ("cube", 0)
    assert error.source == (__file__, rule.__code__.co_firstlineno)
    assert "1.001 times" in error.hint and not jax.config.jax_enable_x64


def test_trees_of_parameters_and_static_arguments():
    @functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
    def affine(scale, params, x):
        return scale * x * params["w"] + params["b"]

    def backward(scale, saved, g):
        params, x = saved
        return {"w": scale * g * x, "b": -g}, scale * g * params["w"]

    affine.defvjp(lambda scale, params, x: (affine(scale, params, x), (params, x)), backward)
    params = {"w": jnp.asarray(X), "b": jnp.ones(3)}
    assert "argument 1['b']" in str(failure(affine, 2.0, params, X))
    assert "(params['b'])" in str(failure(lambda p: affine(2.0, p, X).sum(), params))
    assert list(check_gradients(affine, 2.0, params, X, nondiff="params").shapes) == ["input 2"]


def test_complex_numbers_and_higher_orders():
    assert check_gradients(lambda z: by_vjp()[0](z) * jnp.abs(z), jnp.asarray(X + 1j), order=2).order == 2
    sine = jax.custom_jvp(jnp.sin)
    sine.defjvp(lambda xs, ts: (sine(*xs), ts[0] * jax.lax.stop_gradient(jnp.cos(*xs))))
    error = failure(lambda x: sine(x) * x, jnp.asarray(X), order=2)
    assert "order 2" in str(error) and error.primitive == "sin"


def test_a_stopped_gradient_is_named_and_may_be_deliberate():
    rounded = jax.jit(lambda x: jax.nn.softmax(x + jax.lax.stop_gradient(x.round() - x)))
    error = failure(rounded, X[:2])
    assert str(error).count(f"cut by stop_gradient at {__file__}") == 1 and "deliberate=True" in error.hint
    assert f"stop_gradient at {__file__}" in str(check_gradients(rounded, X[:2], deliberate=True))


def test_code_that_cannot_be_traced():
    def branching(cube):
        return lambda x: cube(x) if x[0] > 0 else -x

    check_gradients(branching(by_vjp()[0]), jnp.asarray(X))
    assert failure(branching(by_vjp(2)[0]), jnp.asarray(X)).primitive == "cube"


def test_float32_is_judged_at_its_precision():
    ones = jnp.ones(3)
    for inside in (lambda x: x.astype(jnp.float32), lambda x: jax.lax.mul(x, ones)):
        assert "computes in float32" in str(check_gradients(by_vjp(3, inside)[0], X))
        assert failure(by_vjp(3.03, inside)[0], X).primitive == "cube"


def test_drawn_inputs():
    with pytest.raises(GradientError, match="cube"):
        check_property(by_jvp(-3)[0], "(3)", domain=(1, 2), broadcast=False, max_examples=3)


def test_a_rule_must_give_the_functions_result():
    sine = jax.custom_vjp(lambda x: jnp.sin(x))
    sine.defvjp(lambda x: (2 * jnp.sin(x), x), lambda x, g: (g * jnp.cos(x),))
    assert "changes its result" in str(failure(sine, X))


def test_a_custom_gradient_is_named():
    def square(x):
        return x**2, lambda g: g * x

    assert failure(jax.custom_gradient(square), X).primitive == "square"


def test_arrays_in_a_closure_are_checked_unless_they_get_no_gradient():
    weights, labels = {"w": jnp.array([0.5, 0.7, 0.9])}, jnp.ones(3)

    def model(cube):
        return jax.jit(lambda x: x * cube(weights["w"]) - jax.lax.stop_gradient(labels))

    report = check_gradients(model(by_vjp()[0]), X)
    assert list(report.shapes) == ["input 0", "weights['w']"] and "no gradient: labels" in str(report)
    assert failure(model(by_vjp(2.0)[0]), X).primitive == "cube"
    assert weights["w"].dtype == jnp.float32


def test_a_surrogate_is_bypassed_and_what_follows_it_is_checked():
    rounded = by_vjp(inside=jnp.round)[0]
    assert "deliberate" in str(check_gradients(lambda x: by_jvp()[0](rounded(x)), X, surrogate=rounded))
    wrong, rule = by_jvp(2.0)
    error = failure(lambda x: wrong(rounded(x)), X, surrogate=rounded)
    assert error.source[1] == rule.__code__.co_firstlineno


def test_a_garbage_collection_does_not_make_our_function_jaxs():
    def refuses(x):
        litter = [[] for _ in range(2 * gc.get_threshold()[0])]
        raise ValueError(f"{len(litter)} lists and a {type(x).__name__}")

    with pytest.raises(ValueError, match="a Tensor"):
        check_gradients(refuses, 1.0)
