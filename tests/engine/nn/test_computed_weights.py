"""Weight norm, spectral norm and other parametrizations, as state that lasts across calls."""

import copy
import pickle

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.nn.utils import parametrizations, parametrize


def unparametrize(layer):
    return parametrize.remove_parametrizations(layer, "weight")


KINDS = {
    "weight_norm": (nn.utils.weight_norm, nn.utils.remove_weight_norm),
    "spectral_norm": (nn.utils.spectral_norm, nn.utils.remove_spectral_norm),
    "parametrized weight_norm": (parametrizations.weight_norm, unparametrize),
    "parametrized spectral_norm": (parametrizations.spectral_norm, unparametrize),
}
each_kind = pytest.mark.parametrize(("add", "remove"), KINDS.values(), ids=KINDS)


def trainer(layer):
    opt = optim.SGD(layer.parameters(), lr=0.1)

    def step(x):
        opt.zero_grad()
        loss = layer(x).sin().sum() - layer(-x).sum()  # Two calls, as for a GAN's real and fake batches.
        loss.backward()
        opt.step()
        return loss

    return step


@each_kind
def test_compiled_training_follows_eager_training(add, remove):
    layer = add(nn.Linear(4, 3)).double()
    twin = copy.deepcopy(layer)
    eager, compiled = trainer(layer), tg.jit(trainer(twin))
    for training in (True, True, True, False, True):
        layer.train(training), twin.train(training)
        x = tg.randn(5, 4)
        assert tg.allclose(compiled(x), eager(x))
        assert all(map(tg.allclose, layer.state_dict().values(), twin.state_dict().values()))
    assert compiled.compilations <= 3
    assert tg.allclose(layer.weight, twin.weight)


@each_kind
def test_a_compiled_step_notices_adding_and_removing(add, remove):
    layer, x = nn.Linear(4, 3).eval(), tg.randn(2, 4)
    run = tg.jit(lambda x: layer(x))
    run(x)
    add(layer)
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    assert tg.allclose(run(x), before := layer(x), atol=1e-5)
    remove(layer)
    assert type(layer) is nn.Linear and set(layer.state_dict()) == {"weight", "bias"}
    assert tg.allclose(layer(x), before)
    nn.init.zeros_(layer.weight)
    assert tg.allclose(run(x), layer.bias)


@each_kind
def test_pickling(add, remove):
    layer, x = add(nn.Conv1d(2, 3, 2)), tg.randn(2, 5)
    twin = pickle.loads(pickle.dumps(layer))
    assert tg.allclose(twin(x), layer(x))
    assert tg.allclose(remove(twin)(x), remove(layer)(x))


@pytest.mark.parametrize("add", [nn.utils.spectral_norm, parametrizations.spectral_norm])
def test_the_largest_singular_value_tends_to_one(add):
    layer = add(nn.Linear(4, 3))
    tg.jit(tg.no_grad()(lambda x: layer(x))).loop(tg.ones(4), times=200)
    assert np.linalg.norm(layer.weight.detach().numpy(), 2) == pytest.approx(1, abs=1e-4)


def test_initialising_after_spectral_norm_reaches_the_original():
    layer = nn.utils.spectral_norm(nn.Linear(2, 2))
    layer.weight.data.fill_(3.0)
    assert layer.weight_orig.tolist() == [[3, 3], [3, 3]]


def test_assignment_goes_through_the_right_inverse():
    layer = parametrizations.weight_norm(nn.Linear(2, 1))
    layer.weight = tg.tensor([[3.0, 4.0]])
    assert layer.parametrizations.weight.original0.item() == 5


def test_a_change_of_shape_is_refused():
    with pytest.raises(ValueError, match="unsafe=True"):
        parametrize.register_parametrization(layer := nn.Linear(2, 3), "weight", nn.Flatten(0))
    assert type(layer) is nn.Linear


@pytest.mark.parametrize("add", [nn.utils.spectral_norm, parametrizations.spectral_norm])
def test_a_complex_weight_is_divided_by_its_largest_singular_value(add):
    layer = nn.Linear(4, 3)
    weight = tg.randn(3, 4, dtype=tg.complex64)
    layer.weight = nn.Parameter(weight)
    add(layer, n_power_iterations=100)(tg.ones(4).cfloat())
    assert tg.allclose(layer.weight, weight / np.linalg.norm(weight.numpy(), 2), atol=1e-4)
