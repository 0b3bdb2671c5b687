"""An ODE solver that chooses its own steps, in a `while_loop`, and is trained through them."""

import numpy as np
from scipy.linalg import expm, expm_frechet

import tinygrad_hw as tg

SPIRAL = np.array([[-0.1, 1.0], [-1.0, -0.1]])


def solve(velocity, start, end, tolerance=1e-5, max_steps=100):
    """The state at time `end`, and the number of steps tried, by Bogacki and Shampine's method."""

    def attempt(carry):
        t, dt, y, tried = carry
        dt = tg.minimum(dt, end - t)
        k1 = velocity(y)
        k2 = velocity(y + dt / 2 * k1)
        k3 = velocity(y + 3 * dt / 4 * k2)
        new = y + dt * (2 * k1 + 3 * k2 + 4 * k3) / 9
        error = dt * (-5 * k1 + 6 * k2 + 8 * k3 - 9 * velocity(new)) / 72
        ratio = error.detach().abs().max() / tolerance
        t, y = tg.cond(ratio <= 1, lambda: (t + dt, new), lambda: (t, y))
        return t, dt * (0.9 * ratio ** (-1 / 3)).clip(0.2, 5), y, tried + 1

    _, _, y, tried = tg.while_loop(lambda carry: carry[0] < end, attempt, (0.0, 0.5, start, 0), max_steps)
    return y, tried


def test_each_case_takes_the_steps_that_it_needs(wrap):
    start, speeds = np.array([1.0, 2.0]), np.array([0.5, 3.0])
    ends, tried = wrap(tg.vmap(lambda c: solve(lambda y: c * (SPIRAL @ y), start, 1.0)))(tg.tensor(speeds))
    np.testing.assert_allclose(ends, [expm(c * SPIRAL) @ start for c in speeds], atol=1e-3)
    assert 2 * tried[0] < tried[1]


def test_the_gradient_is_that_of_the_matrix_exponential(wrap):
    start = np.array([1.0, 2.0])
    gradient = wrap(tg.grad(lambda a: solve(lambda y: a @ y, start, 1.0)[0].sum()))(tg.tensor(SPIRAL))
    np.testing.assert_allclose(gradient, expm_frechet(SPIRAL.T, np.outer([1, 1], start))[1], atol=1e-3)


def test_it_learns_the_dynamics():
    starts = tg.randn(2, 8, dtype=tg.float64)
    targets = expm(SPIRAL) @ starts
    a = tg.tensor(np.full((2, 2), 0.1), requires_grad=True)
    optimizer = tg.optim.Adam([a], 0.05)

    @tg.jit
    def step():
        optimizer.zero_grad()
        (solve(lambda y: a @ y, starts, 1.0)[0] - targets).square().mean().backward()
        optimizer.step()

    for _ in range(300):
        step()
    np.testing.assert_allclose(a.detach(), SPIRAL, atol=1e-3)
