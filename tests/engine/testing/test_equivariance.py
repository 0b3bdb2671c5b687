import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F
from tinygrad_hw.testing import (
    ArchitectureError,
    ImageRotation,
    InconclusiveError,
    Permutation,
    Rotation,
    Shift,
    Translation,
    check_equivariance,
)

rng = np.random.default_rng(0)
X, A, IMAGE = rng.normal(size=(5, 3)), rng.normal(size=(5, 5)), rng.normal(size=(1, 2, 12, 12))
EDGES = np.array([[0, 1, 2, 4], [1, 2, 0, 3]])


def distances(x):
    return ((x[:, None] - x) ** 2).sum(-1)


def cases():
    linear, conv = nn.Linear(3, 3), nn.Conv2d(2, 2, 3, padding=1)
    circular = nn.Conv2d(2, 2, 3, padding=1, padding_mode="circular")
    pooled = nn.Sequential(circular, nn.MaxPool2d(2))
    graph, plane = Permutation(0, (0, 1)), (2, 3)
    return {
        "graph": (lambda x, a: a @ linear(x), [X, A], {"transform": graph}, {"transform": Permutation(0, 0)}),
        "edges": (
            lambda x, edges: tg.zeros(5, 3).index_add(0, tg.tensor(edges[1]), x[edges[0]].float()),
            [X, EDGES],
            {"transform": Permutation(0, "indices")},
            {"transform": Permutation(0, None)},
        ),
        "set": (
            lambda x: linear(x).sum(0),
            [X],
            {"transform": Permutation(), "invariant": True},
            {"transform": Permutation(1), "invariant": True},
        ),
        "integer results": (
            lambda x: (x.sum(), x.argmax(1)),
            [X],
            {"transform": Permutation(), "output": Permutation(None, 0)},
            {"transform": Permutation(), "invariant": True},
        ),
        "circular": (circular, [IMAGE], {"transform": Shift(plane)}, {"transform": ImageRotation()}),
        "padded": (
            conv,
            [IMAGE],
            {"transform": Shift(plane, border=1)},
            {"transform": Shift(plane, border=0)},
        ),
        "unpadded": (nn.Conv2d(2, 2, 3), [IMAGE], {"transform": Shift(border=0)}, {"transform": Shift()}),
        "pooled": (pooled, [IMAGE], {"transform": Shift(plane, stride=2)}, {"transform": Shift(plane)}),
        "turned": (
            lambda x: F.avg_pool2d(x, 2),
            [IMAGE],
            {"transform": ImageRotation(reflections=True)},
            {"transform": ImageRotation(), "invariant": True},
        ),
        "cross product": (
            lambda a, b: np.cross(a, b),
            [X, X[::-1]],
            {"transform": Rotation()},
            {"transform": Rotation(reflections=True)},
        ),
        "plane": (
            distances,
            [X[:, :2]],
            {"transform": Rotation(), "invariant": True},
            {"transform": lambda x: 2 * x, "invariant": True},
        ),
        "centre": (
            lambda x: x.mean(0),
            [X],
            {"transform": Translation()},
            {"transform": Translation(), "invariant": True},
        ),
        "own": (tg.relu, [tg.tensor(X)], {"transform": lambda x: 3 * x}, {"transform": lambda x: -x}),
        "own output": (
            distances,
            [X],
            {"transform": lambda x: 2 * x, "output": lambda d: 4 * d},
            {"transform": lambda x: 2 * x},
        ),
    }


@pytest.mark.parametrize("case", cases())
def test_a_true_symmetry_passes_and_a_false_one_fails(case):
    model, inputs, right, wrong = cases()[case]
    assert "variant to" in check_equivariance(model, *inputs, **right).summary
    with pytest.raises(ArchitectureError, match="differs by"):
        check_equivariance(model, *inputs, **wrong)


def test_a_failure_names_the_element_and_the_layer():
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Flatten(0), nn.Linear(20, 2), nn.Tanh())
    with pytest.raises(ArchitectureError, match=r"swapping items 0 and 1") as caught:
        check_equivariance(model, X, transform=Permutation(), invariant=True)
    assert caught.value.module == "3" and len(caught.value.element) == 1
    assert "<svg" in caught.value.draw().svg


def test_a_nonlinearity_on_coordinates_is_blamed():
    with pytest.raises(ArchitectureError) as caught:
        check_equivariance(
            lambda x: (x * distances(x).sum(1, keepdims=True)).tanh() * 2, X, transform=Rotation()
        )
    assert caught.value.primitive == "tanh"


def test_dropout_gets_a_hint():
    with pytest.raises(ArchitectureError, match=r"\.eval\(\)"):
        check_equivariance(nn.Dropout(), IMAGE, transform=Permutation(2))


@pytest.mark.parametrize(
    ("model", "x", "transform"),
    [
        (tg.sin, np.ones((4, 2)), Permutation()),
        (tg.sin, X[:1], Permutation()),
        (tg.sin, X, Shift(0, border=3)),
        (tg.sin, X, lambda x: x),
        (lambda x: 1e-19 * x.cumsum(0), X, Permutation()),
        (lambda x: 0 * x, X, Rotation()),
        (lambda x: np.nan * x, X, Rotation()),
    ],
)
def test_what_compared_nothing_does_not_pass(model, x, transform):
    with pytest.raises(InconclusiveError):
        check_equivariance(model, x, transform=transform)


def test_a_result_that_does_not_fit_says_what_to_give():
    with pytest.raises(ValueError, match="invariant=True"):
        check_equivariance(lambda x: x.sum(0), X, transform=Permutation())
    with pytest.raises(TypeError, match=r"Permutation\(0\)"):
        check_equivariance(tg.sin, X, transform=Permutation)


def test_a_random_transformation_moves_the_results_as_it_moved_the_inputs():
    assert "12 transformations" in check_equivariance(tg.sin, IMAGE, transform=shuffled(np.random)).summary
    with pytest.raises(ValueError, match="from call to call"):
        check_equivariance(tg.sin, IMAGE, transform=shuffled(np.random.default_rng(0)))


def shuffled(generator):
    return lambda x: x[..., generator.permutation(x.shape[-1])]


def test_a_parameter_that_starts_at_zero_hides_no_fault():
    positions = nn.Parameter(tg.zeros(5, 3), name="positions")
    with pytest.raises(ArchitectureError, match="small values: positions") as caught:
        check_equivariance(
            lambda x: F.layer_norm((x + positions).softmax(0), (3,)), X, transform=Permutation()
        )
    assert caught.value.primitive == "add" and not positions.any()
    with pytest.raises(ArchitectureError):
        tg.testing.check_batch_independence(lambda x: x + positions * x.sum(), X)
