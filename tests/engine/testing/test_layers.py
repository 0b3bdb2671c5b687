"""NumPy layers in the styles that people publish. Each takes `slip`, the name of a fault to plant."""

import copy

import numpy as np
import pytest

from tinygrad_hw.testing import GradientError, InconclusiveError, check_gradients, check_property
from tinygrad_hw.testing.search import properties


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


X, LABELS = normal(4, 3), np.array([0, 2, 1, 2])
STYLES = {}


def style(*slips):
    def register(make):
        STYLES[make.__name__] = make, slips
        return make

    return register


def methods(layer, *inputs):
    return layer.forward, layer.backward, *inputs


@style("dx", "dW", "db")
def stored_gradients(slip):
    class Linear:
        def __init__(self):
            self.W, self.b = normal(3, 2).astype("f4"), np.zeros((1, 2))

        def forward(self, x):
            self.x = x
            return x @ self.W + self.b

        def backward(self, g):
            self.dW = (abs(self.x) if slip == "dW" else self.x).T @ g
            self.db = g.mean(0) if slip == "db" else g.sum(0)
            self.dx = g @ self.W.T * (1.001 if slip == "dx" else 1)
            return self.dx

    return methods(Linear(), X)


@style("gamma", "never written")
def dicts_of_accumulated_gradients(slip):
    class Scale:
        def __init__(self):
            self.params = {"gamma": normal(3), "beta": normal(3)}
            self.grads = {"gamma": np.ones(3), "beta": np.zeros(3)}

        def forward(self, inputs, training=True):
            self.inputs = inputs
            return inputs * self.params["gamma"] + self.params["beta"]

        def backward(self, grad_output):
            self.grads["gamma"] += (grad_output * (1 if slip == "gamma" else self.inputs)).sum(0)
            if slip != "never written":
                self.grads["beta"] += grad_output.sum(0)
            return grad_output * self.params["gamma"]

    return methods(Scale(), X)


@style("W")
def weights_made_in_the_first_call(slip):
    class FullyConnected:
        def __init__(self):
            self.X, self.parameters, self.gradients, self.xp = [], {}, {}, np

        def forward(self, X, retain_derived=True):
            if not self.parameters:
                self.parameters["W"] = np.random.randn(X.shape[1], 2)
                self.gradients["W"] = np.zeros((X.shape[1], 2))
            self.X.append(X)
            return self.xp.tanh(X @ self.parameters["W"])

        def backward(self, dLdy, retain_grads=True):
            dZ = dLdy / np.cosh(self.X[0] @ self.parameters["W"]) ** 2
            self.gradients["W"] += self.X[0].T @ (dLdy if slip else dZ)
            return dZ @ self.parameters["W"].T

    return methods(FullyConnected(), X)


@style("updates first", "sign")
def an_update_inside_backward(slip):
    class Dense:
        def __init__(self):
            self.weights, self.bias = normal(2, 3), normal(2, 1)

        def forward(self, input):
            self.input = input
            return np.dot(self.weights, input) + self.bias

        def backward(self, output_gradient, learning_rate):
            before = self.weights.copy()
            self.weights -= learning_rate * np.dot(output_gradient, self.input.T)
            self.bias -= learning_rate * output_gradient * (-1 if slip == "sign" else 1)
            return np.dot((self.weights if slip == "updates first" else before).T, output_gradient)

    return methods(Dense(), normal(3, 1))


@style("dW")
def an_update_by_the_mean_at_a_stored_rate(slip):
    class Dense:
        def __init__(self):
            self.w, self.lr = normal(3, 2), 0.01

        def forward(self, x):
            self.x = x
            return x @ self.w

        def backward(self, d):
            dx = d @ self.w.T
            self.w = self.w - self.lr * (self.x + bool(slip)).T @ d / len(d)
            return dx

    return methods(Dense(), X)


@style("dweights", "dinputs")
def nothing_returned(slip):
    class Dense:
        def __init__(self):
            self.weights, self.biases = normal(3, 2), normal(1, 2)

        def forward(self, inputs):
            self.inputs = inputs
            self.output = np.dot(inputs, self.weights) + self.biases

        def backward(self, dvalues):
            self.dweights = np.dot(self.inputs.T, dvalues) * (2 if slip == "dweights" else 1)
            self.dbiases = np.sum(dvalues, axis=0, keepdims=True)
            self.dinputs = np.dot(dvalues, self.weights.T) * (2 if slip == "dinputs" else 1)

    return methods(Dense(), X)


@style("db")
def returned_gradients(slip):
    class Affine:
        def __init__(self):
            self.W, self.b = normal(3, 2), normal(2)

        def __call__(self, x):
            self.cache = x
            return x @ self.W + self.b

        def backward(self, dout):
            return dout @ self.W.T, self.cache.T @ dout, dout[0] if slip else dout.sum(0)

    return (layer := Affine()), layer.backward, X


@style("repeats")
def an_embedding_with_parameter_objects(slip):
    class Parameter:
        def __init__(self, data):
            self.data, self.grad = data, np.zeros_like(data)

    class Embedding:
        def __init__(self):
            self.table = Parameter(normal(3, 2))

        def forward(self, ids):
            self.ids = ids
            return self.table.data[ids]

        def backward(self, dy):
            if slip:
                self.table.grad[self.ids] += dy
            else:
                np.add.at(self.table.grad, self.ids, dy)

    return methods(Embedding(), LABELS)


@style("dW", "db")
def a_stack_with_dropout_behind_wrappers(slip):
    class Dropout:
        def __init__(self):
            self.rng = np.random.default_rng(0)

        def forward(self, x):
            self.mask = self.rng.random(x.shape) < 0.8
            return x * self.mask

        def backward(self, upstream):
            return upstream * self.mask

    class Sequential:
        def __init__(self, *layers):
            self.layers = list(layers)

        def forward(self, x, train):
            for layer in self.layers:
                x = layer.forward(x)
            return x

        def backward(self, delta):
            for layer in reversed(self.layers):
                delta = layer.backward(delta)
            return delta

    net = Sequential(Dropout(), stored_gradients(slip)[0].__self__, Dropout())
    return lambda x: net.forward(x, train=True), lambda g, x: net.backward(g), X


@style("db")
def a_number_as_a_parameter(slip):
    class Logistic:
        def __init__(self):
            self.w, self.b = normal(3), 0

        def forward(self, x, y):
            self.x, self.y, self.p = x, y, 1 / (1 + np.exp(-x @ self.w - self.b))
            return -np.mean(y * np.log(self.p + 1e-9) + (1 - y) * np.log(1 - self.p + 1e-9))

        def backward(self):
            dz = (self.p - self.y) / len(self.y)
            self.dw, self.db = self.x.T @ dz, dz.mean() if slip else dz.sum()
            return np.outer(dz, self.w)

    return methods(Logistic(), X, LABELS % 2)


@style("no 2")
def a_loss_with_floating_targets(slip):
    class MSE:
        def forward(self, y_pred, y):
            self.difference = y_pred - y
            return np.mean(self.difference**2)

        def backward(self, dout=1):
            return dout * (1 if slip else 2) * self.difference / self.difference.size

    return methods(MSE(), X, X[::-1])


@style("2")
def names_that_tell_nothing(slip):
    class Dense:
        def __init__(self):
            self.first, self.second = normal(3, 3), normal(3, 3).T

        def forward(self, x):
            self.seen = x, x @ self.first
            return self.seen[1] @ self.second

        def backward(self, x):
            self.changes = [self.seen[1].T @ x, self.seen[0].T @ x @ self.second.T * (2 if slip else 1)]
            return x @ self.second.T @ self.first.T

    return methods(Dense(), X)


@style("no square")
def an_activation_and_its_derivative(slip):
    class Tanh:
        def fn(self, z):
            return np.tanh(z)

        def grad(self, x):
            return 1 - np.tanh(x) ** (1 if slip else 2)

    return (unit := Tanh()).fn, unit.grad, X


@style("no mean")
def batch_norm_with_a_cache_and_settings(slip):
    def forward(x, gamma, beta, bn_param):
        deviation = np.sqrt(x.var(0) + bn_param["eps"])
        bn_param["running_mean"] = 0.9 * bn_param["running_mean"] + 0.1 * x.mean(0)
        unit = (x - x.mean(0)) / deviation
        return gamma * unit + beta, (unit, gamma, deviation)

    def backward(dout, cache):
        unit, gamma, deviation = cache
        dx = dout - (0 if slip else dout.mean(0)) - unit * (dout * unit).mean(0)
        return dx * gamma / deviation, (dout * unit).sum(0), dout.sum(0)

    return forward, backward, X, normal(3), X[0], {"mode": "train", "eps": 1e-5, "running_mean": np.zeros(3)}


@style("forgets the cell")
def a_cell_with_two_results(slip):
    def forward(x, prev_c):
        next_c = prev_c * x
        return np.tanh(next_c), next_c, (x, prev_c)

    def backward(dnext_h, dnext_c, cache):
        x, prev_c = cache
        dc = dnext_h / np.cosh(prev_c * x) ** 2 + (0 if slip else dnext_c)
        return {"dprev_c": dc * x, "dx": dc * prev_c}

    return forward, backward, X, X[::-1]


@style("2")
def a_context(slip):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    def backward(ctx, grad_output):
        (x,) = ctx.saved_tensors
        return (2 if slip else 3) * x**2 * grad_output

    return forward, backward, X


@pytest.mark.parametrize("name", STYLES)
def test_a_right_layer_passes(name):
    forward, backward, *inputs = STYLES[name][0](None)
    report = check_gradients(forward, *inputs, backward=backward, pure=True)
    assert all("input" in note for note in report.notes)


@pytest.mark.parametrize(("name", "slip"), [(name, x) for name, (_, slips) in STYLES.items() for x in slips])
def test_a_planted_fault_fails(name, slip):
    forward, backward, *inputs = STYLES[name][0](slip)
    with pytest.raises(GradientError, match="is wrong for"):
        check_gradients(forward, *inputs, backward=backward)


def test_a_parameter_is_named_and_the_layer_is_left_as_it_was():
    forward, backward, x = dicts_of_accumulated_gradients("gamma")
    layer = forward.__self__
    before, gamma = copy.deepcopy(vars(layer)), layer.params["gamma"]
    with pytest.raises(GradientError, match=r"wrong for params\.gamma"):
        check_gradients(forward, x, backward=backward)
    np.testing.assert_equal(vars(layer), before)
    assert layer.params["gamma"] is gamma


def test_a_layer_that_has_already_run_passes():
    forward, backward, x = stored_gradients(None)
    backward(forward(x))
    assert list(check_gradients(forward, x, backward=backward).shapes) == ["input 0", "W", "b"]


def test_second_derivatives():
    forward, backward, x = stored_gradients(None)
    assert check_gradients(forward, x, backward=backward, order=2, forward=True).order == 2
    assert check_gradients(lambda x: np.sin(np.asarray(x)), X, backward=lambda g, x: g * np.cos(x), order=2)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        check_gradients(np.sin, X, backward=lambda g, x: g * np.cos(np.asarray(x)), order=2)


def test_a_parameter_with_no_gradient_is_reported():
    class Scale:
        def __init__(self):
            self.factor = normal(3)

        def forward(self, x):
            return x * self.factor

        def backward(self, g):
            return g * self.factor

    (note,) = check_gradients(layer := Scale(), X, backward=layer.backward).notes
    assert "not checked" in note and "factor" in note


def test_layers_on_drawn_inputs(monkeypatch):
    monkeypatch.setattr(properties, "_MOST_SHRINKS", 5)

    class ReLU:
        def forward(self, x):
            self.mask = x > 0
            return x * self.mask

        def backward(self, g):
            return g * self.mask

    assert check_property((layer := ReLU()).forward, backward=layer.backward, max_examples=10).examples > 4
    forward, backward, _ = stored_gradients(None)
    assert check_property(forward, "(n,3)", backward=backward, max_examples=10).examples > 4
    forward, backward, _ = stored_gradients("db")
    with pytest.raises(GradientError, match="wrong for b") as caught:
        check_property(forward, "(n,3)", backward=backward, max_side=2)
    assert caught.value.example[0].shape == (2, 3)


class Adam:
    def __init__(self):
        self.mean = self.square = 0

    def update(self, value, gradient):
        self.mean, self.square = 0.9 * self.mean + gradient, 0.99 * self.square + gradient**2
        return value - 0.01 * self.mean / (np.sqrt(self.square) + 1e-8)


class Affine:
    __slots__ = ("W", "bias", "dW", "factor", "optimizer", "shift", "x")

    def __init__(self, factor=1.0):
        self.W, self.bias, self.factor, self.optimizer = normal(3, 2), normal(2), factor, Adam()

    def forward(self, x):
        self.x = x
        return x @ self.W + self.bias


def by_an_optimizer(self, g):
    grad_w, dx = self.x.T @ g, g @ self.W.T
    self.W = Adam().update(self.W, grad_w)
    self.bias = self.optimizer.update(self.bias, self.factor * g.sum(0))
    return dx


def by_a_fixed_rate(self, g):
    dW, db, dx = self.x.T @ g / len(g), self.factor * g.mean(0), g @ self.W.T
    self.W, self.bias = self.W - 0.01 * dW, self.bias - 0.01 * db
    return dx


def by_alpha(self, g, alpha):
    dx = g @ self.W.T
    self.W -= alpha * self.x.T @ g
    self.bias -= alpha * self.factor * g.sum(0)
    return dx


def with_one_odd_name(self, g):
    self.dW, self.shift = self.x.T @ g, self.factor * g.sum(0)
    return g @ self.W.T


def as_a_whole_network(self, g):
    with_one_odd_name(self, g)


@pytest.mark.parametrize(
    "backward", [by_an_optimizer, by_a_fixed_rate, by_alpha, with_one_odd_name, as_a_whole_network]
)
def test_a_gradient_is_found_wherever_backward_leaves_it(backward):
    kind = type("Dense", (Affine,), {"backward": backward, "__slots__": ()})
    assert {"W", "bias"} <= set(check_gradients(layer := kind(), X).shapes)
    assert np.array_equal(layer.W, normal(3, 2)) and not hasattr(layer, "x")
    with pytest.raises(GradientError, match="rule of Dense is wrong for bias") as caught:
        check_gradients(kind(1.01), X)
    assert caught.value.source == (__file__, backward.__code__.co_firstlineno)


def test_a_weight_with_no_gradient_does_not_pass_unless_it_is_listed():
    class Forgetful(Affine):
        def backward(self, g):
            self.dW = self.x.T @ g
            return g @ self.W.T

    with pytest.raises(InconclusiveError, match="nondiff='bias'"):
        check_gradients(Forgetful(), X)
    assert list(check_gradients(Forgetful(), X, nondiff="bias").shapes) == ["input 0", "W"]
    with pytest.raises(TypeError, match=r"nondiff lists 'bais'.*'bias'"):
        check_gradients(Forgetful(), X, nondiff="bais")


def test_a_ufunc_is_no_layer():
    assert check_gradients(np.sin, X, backward=lambda g, x: g * np.cos(x)).elements == X.size


def test_a_network_may_return_a_dict_of_its_parameters_gradients_alone():
    class Network(Affine):
        def backward(self, g):
            return {"dW": self.x.T @ g, "bias": self.factor * g.sum(0)}

    assert list(check_gradients(Network(), X).shapes) == ["W", "bias"]
    with pytest.raises(GradientError, match="wrong for bias"):
        check_gradients(Network(1.01), X)


@pytest.mark.parametrize("step", [with_one_odd_name, by_a_fixed_rate])
def test_targets_are_not_taken_for_a_gradient(step):
    class Network(Affine):
        def backward(self, x, y):
            step(self, self.forward(x) - y)

    def check(net):
        def loss(x, y):
            return ((net.forward(x) - y) ** 2).sum() / 2

        return check_gradients(loss, X, normal(len(X), 2), backward=lambda x, y: net.backward(x, y))

    with pytest.raises(TypeError, match="takes `y` and no gradient"):
        check_gradients(Network(), X)
    assert list(check(Network()).shapes) == ["W", "bias"]
    with pytest.raises(GradientError, match="wrong for bias"):
        check(Network(1.01))


def test_the_faulty_layer_of_a_network_is_blamed():
    class Tanh:
        def forward(self, x, training=True):
            self.y = np.tanh(x)
            return self.y

        def backward(self, g):
            return g * (1 - self.y)

    class Network:
        def __init__(self, *layers):
            self.layers = layers

        def forward(self, x):
            return self.layers[1].forward(self.layers[0].forward(x))

        def backward(self, g):
            return self.layers[0].backward(self.layers[1].backward(g))

    dense = type("Dense", (Affine,), {"backward": with_one_odd_name})()
    with pytest.raises(GradientError, match=r"In layers\[1\], checked by itself") as caught:
        check_gradients(Network(dense, Tanh()), X)
    assert (caught.value.module, caught.value.primitive) == ("layers[1]", "Tanh")
    assert caught.value.source == (__file__, Tanh.backward.__code__.co_firstlineno)
