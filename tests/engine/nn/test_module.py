import copy
import pickle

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
