import copy
import pickle
from collections import OrderedDict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 2), nn.Dropout(), nn.Linear(2, 2, bias=False))
        self.heads = {"tied": self.body[0], "more": [nn.Bias(2)]}
        self.register_buffer("count", np.array(0))

    def forward(self, x):
        return self.heads["more"][0](self.heads["tied"](self.body(x)))


def values(module):
    return {name: tensor.tolist() for name, tensor in module.state_dict().items()}


def test_shared_parameters_are_listed_once_and_saved_under_each_name():
    net, names = Net(), ["body.0.weight", "body.0.bias", "body.2.weight", "heads.more.0.bias"]
    assert [name for name, _ in net.named_parameters()] == names
    assert [name for name, _ in net.named_buffers()] == ["count"]
    assert set(net.state_dict()) == {*names, "count", "heads.tied.weight", "heads.tied.bias"}


def test_a_module_may_refer_to_its_parent():
    net = Net()
    before = values(net)
    net.body[0].parent = net
    assert values(net) == before
    assert "(parent): ..." in repr(net)


def test_loading_copies_into_the_same_parameters():
    net, other = Net(), Net().double()
    weight = net.body[0].weight
    net.load_state_dict(other.state_dict())
    assert values(net) == values(other)
    assert net.body[0].weight is weight and weight.dtype == np.float32 and weight.requires_grad


def test_a_failed_load_lists_every_fault_and_changes_nothing():
    layer = nn.Linear(2, 2)
    before = values(layer)
    with pytest.raises(ValueError, match=r"weight has shape \(3,\).*bias is missing.*extra is not in"):
        layer.load_state_dict({"weight": np.ones(3), "extra": 1})
    with pytest.raises(ValueError, match="bias has shape"):
        layer.load_state_dict({"weight": np.ones((2, 2)), "bias": np.ones(1)})
    assert values(layer) == before
    layer.load_state_dict({"bias": np.ones(2)}, strict=False)
    assert layer.bias.tolist() == [1, 1]


def test_modes_and_dtypes_reach_every_layer():
    net = Net().eval().double()
    assert not any(module.training for module in net.modules())
    assert net(np.float32([1, 2])).dtype == np.float64 and net.count.dtype == np.int64
    assert net.float()([1, 2]).dtype == np.float32
    assert net.train().body[1].training


def test_freezing_and_clearing_gradients():
    net = Net().eval()
    net.body[2].requires_grad_(False)
    net([1.0, 2.0]).sum().backward()
    assert [p.grad is None for p in net.parameters()] == [False, False, True, False]
    net.zero_grad()
    assert all(p.grad is None for p in net.parameters())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_duplicate_keeps_its_ties_and_shares_nothing(duplicate):
    net = Net()
    twin = duplicate(net)
    assert values(twin) == values(net) and twin.heads["tied"] is twin.body[0]
    nn.init.zeros_(twin.body[0].weight)
    assert net.body[0].weight.all() and len(list(twin.parameters())) == 4


def test_sequential_is_a_list():
    model = nn.Sequential(nn.Linear(2, 3), nn.ReLU()).append(nn.Sequential(nn.Softmax()))
    x = tg.randn(2)
    assert len(model) == 3 and model[1:](model[0](x)).tolist() == model(x).tolist()
    assert repr(model).splitlines() == [
        "Sequential(",
        "  (0): Linear(in_features=2, out_features=3)",
        "  (1): ReLU(inplace=False)",
        "  (2): Sequential(",
        "    (0): Softmax(dim=-1)",
        "  )",
        ")",
    ]


def test_initialisers_fill_in_place():
    weight = nn.Parameter(tg.zeros(5000))
    assert nn.init.uniform_(weight, 2, 3) is weight and 2 <= weight.min() < 2.01 < 2.99 < weight.max() <= 3
    nn.init.normal_(weight, 5, 0.1)
    assert abs(weight.mean() - 5) < 0.01 and abs(weight.std() - 0.1) < 0.01
    assert nn.init.ones_(weight).sum() == 5000 and weight.is_leaf and weight.requires_grad


@pytest.mark.parametrize("shape", [(3, 5), (6, 2, 2)])
def test_orthogonal_rows_or_columns(shape):
    matrix = nn.init.orthogonal_(tg.zeros(shape), 2).flatten(1).numpy()
    np.testing.assert_allclose(np.linalg.svdvals(matrix), 2, rtol=1e-6)


def test_a_model_works_in_another_process():
    model = nn.Sequential(nn.Conv1d(1, 2, 2), nn.BatchNorm1d(2), nn.ReLU(), nn.Flatten(), nn.Linear(4, 1))
    x = tg.randn(3, 1, 3)
    model(x).sum().backward()
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        returned = worker.submit(model.eval).result()
        assert worker.submit(returned, x).result().tolist() == model.eval()(x).tolist()
    assert values(returned) == values(model)


@pytest.mark.parametrize("wrap", [lambda model: model, tg.jit], ids=["eager", "compiled"])
def test_a_shape_error_names_the_layer_and_both_shapes(wrap):
    net = Net()
    net.body[2] = nn.Linear(7, 2)
    with pytest.raises(ValueError, match=r"\(5, 2\).*\(2, 7\).*7 \[in layer body\.2 \(Linear\) of Net\]$"):
        wrap(net)(tg.ones(5, 2))


def test_an_error_in_a_users_own_arithmetic_names_the_layer():
    class Residual(nn.Linear):
        def forward(self, x):
            return x + super().forward(x)

    with pytest.raises(ValueError, match=r"\(2,\).*\(3,\).*layer skip \(Residual\) of Sequential"):
        nn.Sequential(OrderedDict(skip=Residual(2, 3)))(tg.ones(2))


def test_a_compiled_model_follows_its_named_layers():
    model = nn.Sequential(OrderedDict(first=nn.Tanh(), second=nn.Identity()))
    whole, part = tg.jit(model), tg.jit(lambda x: model.first(x))
    x = tg.tensor([-900.0, 900])
    assert whole(x).tolist() == part(x).tolist() == [-1, 1]
    model.first = nn.ReLU()
    assert whole(x).tolist() == part(x).tolist() == [0, 900]
    model.add_module("third", nn.ReLU6())
    assert whole(x).tolist() == [0, 6] and len(model) == 3


def test_lists_and_dicts_can_be_edited():
    a, b, c = (nn.PReLU() for _ in range(3))
    listed, named = nn.ModuleList([a]), nn.ModuleDict({"a": a})
    listed += [b]
    listed.insert(0, c)
    assert listed.pop(1) is a and dict(listed.named_children()) == {"0": c, "1": b}
    named.update({"b": b, "c": c})
    del named["a"]
    assert named.pop("c") is c and "b" in named and named.b is b and list(named.state_dict()) == ["b.weight"]
    assert list(dict(nn.ParameterList([tg.ones(1), a.weight])[1:].named_parameters())) == ["0"]


def test_a_buffer_that_is_not_persistent_is_cast_but_not_saved():
    net = Net()
    net.body.register_buffer("mask", tg.ones(2), persistent=False)
    assert net.double().get_submodule("body").mask.dtype == np.float64
    skipped = net.load_state_dict({**Net().state_dict(), "body.mask": np.zeros(2)}, strict=False)
    assert skipped == ([], ["body.mask"]) and net.body.mask.all()


def test_a_part_may_have_its_own_train():
    class Frozen(nn.Sequential):
        def train(self, mode=True):
            return super().train(False)

    model = nn.Sequential(Frozen(nn.Dropout()), nn.Dropout()).train()
    assert [module.training for module in model.modules()] == [True, False, False, True]


@pytest.mark.parametrize("by_subclass", [True, False])
def test_a_part_whose_train_does_nothing_stays_frozen(by_subclass):
    class Frozen(nn.Sequential):
        def train(self, mode=True):
            return self

    part = nn.Module.train((Frozen if by_subclass else nn.Sequential)(nn.Dropout()), False)
    if not by_subclass:
        part.train = lambda mode=True: None
    model = nn.Sequential(nn.Sequential(part), nn.Dropout()).eval().train()
    assert [module.training for module in model.modules()] == [True, True, False, False, True]


def test_a_buffer_that_is_registered_again_takes_its_new_persistence():
    model = nn.Module()
    for persistent in (False, True, False):
        model.register_buffer("table", tg.ones(2), persistent)
        assert ("table" in model.state_dict()) == persistent


def test_parameters_go_to_one_vector_and_back():
    net, other = Net(), Net()
    nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(other.parameters()), net.parameters())
    assert values(net) == values(other) and all(p.is_leaf for p in net.parameters())


def test_apply_visits_parts_in_order_and_before_their_owner():
    net, visited = Net(), []
    net.apply(visited.append)
    assert visited == [*net.body, net.body, net.heads["more"][0], net]


def test_a_size_given_for_a_parameters_value_names_empty():
    with pytest.raises(TypeError, match=r"tg.empty\(n\)"):
        nn.Parameter(tg.Tensor(8))
