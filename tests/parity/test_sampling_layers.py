"""Resampling, warping and CTC against PyTorch, over all their settings."""

import itertools

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.nn import functional as F

RNG = np.random.default_rng(0)


@pytest.fixture
def compare(torch, assert_same):
    """The value of `call(F, *arrays)` in each library, and its gradients."""

    def run(library, functional, call, arrays):
        leaves = [library.tensor(x, requires_grad=x.dtype == float) for x in arrays]
        y = call(functional, *leaves)
        (y * library.tensor(np.cos(np.arange(y.numel())).reshape(y.shape))).sum().backward()
        return y, [0 * x if x.grad is None else x.grad for x in leaves]

    return lambda call, *arrays: assert_same(
        run(tg, F, call, arrays), run(torch, torch.nn.functional, call, arrays)
    )


@pytest.mark.parametrize(
    "settings",
    [
        *({"mode": mode} for mode in ("nearest", "nearest-exact", "area")),
        *(
            {"mode": mode, "align_corners": aligned, "antialias": antialias}
            for mode, aligned, antialias in itertools.product(
                ("bilinear", "bicubic"), (False, True), (False, True)
            )
        ),
        {"mode": "lanczos", "antialias": True},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "size",
    [
        {"size": (3, 20)},
        {"size": (11, 2)},
        {"size": (1, 7)},
        {"scale_factor": (0.6, 1.7)},
        {"scale_factor": (0.6, 1.7), "recompute_scale_factor": True},
    ],
    ids=str,
)
def test_interpolate(settings, size, compare):
    compare(lambda F, x: F.interpolate(x, **size, **settings), RNG.standard_normal((2, 2, 11, 7)))


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_a_factor_that_leaves_an_axis_its_size(mode, compare):
    compare(lambda F, x: F.interpolate(x, None, (1.05, 2.5), mode), RNG.standard_normal((2, 2, 11, 7)))


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("mode", "sides"),
    [
        *itertools.product(["bilinear", "nearest"], [(4, 5), (1, 3), (3, 2, 4)]),
        ("bicubic", (4, 5)),
        ("bicubic", (1, 3)),
    ],
)
def test_grid_sample(mode, sides, padding, aligned, compare):
    grid = RNG.uniform(-1, 1, (2, *[4] * len(sides), len(sides))) ** 3 * 5
    compare(
        lambda F, x, grid: F.grid_sample(x, grid, mode, padding, aligned),
        RNG.standard_normal((2, 3, *sides)),
        grid,
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("sides", [(3, 4), (1, 2), (2, 3, 4)])
def test_affine_grid(sides, aligned, compare):
    theta = RNG.standard_normal((2, len(sides), len(sides) + 1))
    compare(lambda F, theta: F.affine_grid(theta, (2, 1, *sides), aligned), theta)


@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize("blank", [0, 3])
def test_ctc_loss_of_a_log_softmax(blank, joined, reduction, compare, wrap):
    """The targets have repeats, and one is empty, one cannot be spelt and one is longer than the input."""
    steps, lengths = np.array([6, 4, 5, 3, 6]), np.array([4, 2, 0, 3, 7])
    labels = np.tile([1, 1, 2, 1, 2, 2, 1], (5, 1))
    labels = labels[np.arange(7) < lengths[:, None]] if joined else labels

    def loss(functional, x, *rest):
        function = wrap(F.ctc_loss) if functional is F else functional.ctc_loss
        return function(x.log_softmax(2), *rest, blank, reduction, True)

    compare(loss, RNG.standard_normal((6, 5, 4)), labels, steps, lengths)
