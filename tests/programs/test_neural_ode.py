"""A neural differential equation: a Module inside `scan`, trained through the solver."""

import numpy as np
from scipy.linalg import expm, expm_frechet

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F

SPIRAL = np.array([[-0.1, 1.0], [-1.0, -0.1]])


def solve(velocity, start, times):
    """The state at each time after the first, by the classical Runge-Kutta method."""

    def step(y, dt):
        k1 = velocity(y)
        k2 = velocity(y + dt / 2 * k1)
        k3 = velocity(y + dt / 2 * k2)
        k4 = velocity(y + dt * k3)
        y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return y, y

    return tg.scan(step, start, tg.diff(times))[1]


def test_the_gradient_is_that_of_the_matrix_exponential(wrap):
    start, times = np.array([1.0, 2.0]), np.linspace(0, 1, 41)
    gradient = wrap(tg.grad(lambda a: solve(lambda y: a @ y, start, times)[-1].sum()))(tg.tensor(SPIRAL))
    np.testing.assert_allclose(gradient, expm_frechet(SPIRAL.T, np.outer([1, 1], start))[1], rtol=1e-6)


def test_it_learns_a_spiral_from_its_paths(minimise):
    velocity = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 2))
    starts, times = tg.uniform(-1, 1, (32, 2)), tg.linspace(0, 1, 5)
    paths = tg.tensor([starts.numpy() @ expm(SPIRAL * t).T for t in times.numpy()[1:]], tg.float32)
    minimise(lambda: F.mse_loss(solve(velocity, starts, times), paths), velocity.parameters(), 80, lr=0.03)
    elsewhere = tg.uniform(-0.7, 0.7, (50, 2))
    np.testing.assert_allclose(velocity(elsewhere).detach(), elsewhere.numpy() @ SPIRAL.T, atol=0.1)
