"""PyTorch's names that are not array functions."""

import sys

import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn


def test_the_usual_first_lines_of_a_script():
    import tinygrad_hw.backends.cudnn as cudnn
    from tinygrad_hw.jit import script
    from tinygrad_hw.nn.modules.batchnorm import _BatchNorm
    from tinygrad_hw.nn.parameter import Parameter
    from tinygrad_hw.utils.checkpoint import checkpoint

    device = tg.device("cuda" if tg.cuda.is_available() else "cpu")
    layer = nn.Linear(2, 2).to(device)
    x = tg.ones(2, device=device).to(device)
    assert device == x.device == "cpu" and x.device.type == "cpu" and not cudnn.is_available()
    assert tg.is_tensor(x) and not tg.is_tensor(x.numpy()) and isinstance(layer.weight, Parameter)
    assert isinstance(x.shape, tg.Size) and x.shape == tg.Size([2])
    assert script is tg.jit.script and isinstance(nn.BatchNorm2d(1), _BatchNorm)
    with tg.autocast("cpu", enabled=False):
        assert checkpoint(layer, x, use_reentrant=False).equal(tg.jit.script(layer)(x))


def test_a_loader_needs_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    from tinygrad_hw.utils.data import DataLoader

    with pytest.raises(NotImplementedError, match="Install it"):
        DataLoader([])


def test_a_scaler_for_a_missing_gpu_only_steps():
    tg.backends.cuda.matmul.allow_tf32 = True
    tg.set_float32_matmul_precision("high")
    weight = nn.Parameter(tg.ones(()))
    optimizer, scaler = tg.optim.SGD([weight], lr=1), tg.cuda.amp.GradScaler()
    scaler.scale(3 * weight).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    assert weight.item() == -2


def test_fork_rng_puts_the_random_state_back():
    with tg.random.fork_rng():
        inside = tg.rand(2)
    assert inside.equal(tg.rand(2))


def test_the_old_constructors():
    assert tg.FloatTensor(2, 3).shape == (2, 3) and tg.FloatTensor().shape == (0,)
    assert tg.LongTensor([2, 3]).tolist() == [2, 3]
    cast = tg.ones(1).type(tg.LongTensor)
    assert cast.dtype == tg.long and isinstance(cast, tg.LongTensor) and not isinstance(cast, tg.FloatTensor)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: tg.compile, r"tg\.jit"),
        (lambda: tg.device("cuda:0"), "CPU only"),
        (lambda: nn.ReLU().cuda(), "CPU only"),
        (lambda: tg.cuda.current_device(), "CPU only"),
        (lambda: tg.autocast("cpu"), "mixed precision"),
        (lambda: tg.amp.GradScaler("cpu"), "mixed precision"),
        (lambda: tg.sparse.FloatTensor, "SciPy"),
        (lambda: tg.autograd.gradcheck, "check_gradients"),
        (lambda: tg.expand_as, r"x\.expand_as"),
        (lambda: nn.Linaer, "did you mean Linear"),
    ],
)
def test_what_is_missing_says_what_to_write(use, message):
    with pytest.raises((AttributeError, NotImplementedError, ValueError), match=message):
        use()


def test_extra_repr():
    class Scale(nn.Module):
        def extra_repr(self):
            return "by two"

    assert repr(Scale()) == "Scale(by two)"


def test_a_compiled_step_follows_a_parameters_own_attribute():
    weight = nn.Parameter(tg.ones(1))
    step = tg.jit(lambda x: x * weight * getattr(weight, "scale", 1))
    assert step(tg.ones(1)).item() == 1
    for weight.scale in (2, 3):
        assert step(tg.ones(1)).item() == weight.scale


def test_containers_as_models_use_them():
    layers = nn.ModuleList(modules=[None, nn.Linear(1, 1, bias=False)]) + nn.ModuleList([nn.ReLU()])
    assert layers[0] is None and len(layers) == 3 and list(layers.state_dict()) == ["1.weight"]
    assert layers.get_parameter("1.weight") is layers[1].weight
    assert (nn.Sequential(tg.neg) + nn.Sequential(nn.ReLU()))(tg.tensor(-2)).item() == 2


def test_an_assigned_buffer_is_registered():
    class Counter(nn.Module):
        def __init__(self):
            self.total = nn.Buffer(tg.zeros(()))
            self.scratch = nn.Buffer(tg.zeros(()), persistent=False)

    model = Counter()
    model.total = model.total + 1
    model.late, model.late_scratch = nn.Buffer(2.0), nn.Buffer(3.0, persistent=False)
    assert len(list(model.buffers())) == 4 and not list(model.parameters())
    assert {name: x.item() for name, x in model.state_dict().items()} == {"total": 1, "late": 2}
