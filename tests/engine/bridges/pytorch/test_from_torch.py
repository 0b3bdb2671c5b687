"""What an imported model keeps of PyTorch's, and what it does with later changes."""

import copy
import inspect
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.testing import GradientError, check_gradients

torch = pytest.importorskip("torch")
nn = torch.nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.ReLU(inplace=True))
        self.skip = nn.Identity()
        self.tied = nn.Linear(4, 4)
        self.tied.weight = self.body[0].weight
        self.tied.bias.requires_grad = False
        self.head = nn.Linear(4, 3)
        self.register_buffer("scale", torch.tensor(2.0), persistent=False)

    def forward(self, x):
        return self.head(self.tied(self.body(x) + self.skip(x) + x) * self.scale)


class Lambda(nn.Module):
    """A linear layer, and then `function(self, its result, ...)`."""

    def __init__(self, function, **attributes):
        super().__init__()
        self.layer, self.function = nn.Linear(4, 4), function
        vars(self).update(attributes)

    def forward(self, x, *args, **kwargs):
        return self.function(self, self.layer(x), *args, **kwargs)


def pair(model):
    x = torch.randn(5, 4)
    return model, tg.from_torch(model, x), x


def test_names_ties_flags_and_buffers_are_kept(agree):
    theirs, ours, x = pair(Net())
    assert repr(ours) == repr(theirs)
    assert [name for name, _ in ours.named_modules()] == [name for name, _ in theirs.named_modules()]
    assert ours.tied.weight is ours.body[0].weight and not ours.tied.bias.requires_grad
    agree(theirs, ours, x)
    agree(theirs, ours, x, compiled=True)
    assert ours.body[1].num_batches_tracked.item() == 2


def test_a_compiled_step_follows_modes_settings_and_new_layers(close):
    theirs, ours, x = pair(Net())
    compiled = tg.jit(lambda x: ours(x))
    for change in (lambda m: m, lambda m: m.body[1].eval(), lambda m: setattr(m.body[1], "eps", 0.5)):
        change(theirs), change(ours)
        close(compiled(tg.tensor(x.numpy())), theirs(x))
    ours.head = tg.nn.Linear(4, 7)
    assert compiled(tg.tensor(x.numpy())).shape == (5, 7)


def test_dropout_is_drawn_afresh_and_only_in_training():
    ours = tg.from_torch(nn.Dropout(0.5))
    compiled, x = tg.jit(ours), tg.ones(200)
    assert compiled(x).tolist() != compiled(x).tolist()
    ours.eval()
    assert compiled(x).tolist() == x.tolist()


def test_other_sizes_follow_the_models_branches(agree):
    theirs, ours, _ = pair(Lambda(lambda self, y: y.flatten() / len(y.T[0]) if y.shape[0] % 3 else -y))
    for rows in (5, 4, 6, 1, 7, 9):
        agree(theirs, ours, torch.randn(rows, 4))


def test_a_size_that_varies_is_exported_only_once_more(agree):
    calls = []
    theirs, ours, _ = pair(Lambda(lambda self, y: calls.append(1) or y.view(y.shape[0] * 2, 2)))
    for rows in (3, 4, 8, 9):
        assert ours(tg.ones(rows, 4)).shape == (2 * rows, 2)
    assert len(calls) == 2
    agree(theirs, ours, torch.randn(11, 4))


def test_keywords_and_nested_values(agree):
    def function(self, y, extra, *, power=1):
        return {"sum": y**power + extra["pair"][0] * extra["pair"][1], "more": (None, [y], y.shape[0])}

    theirs, x = Lambda(function), torch.randn(2, 4)
    extra = {"pair": (torch.arange(4), 2.0)}
    ours = tg.from_torch(theirs, x, extra, power=2)
    agree(theirs, ours, x, extra, power=2)
    agree(theirs, ours, x, extra, power=3)
    assert ours(x.numpy(), extra, power=2)["more"][::2] == (None, 2)


def test_the_original_is_neither_changed_nor_followed(close):
    theirs, x = Net(), torch.randn(5, 4)
    untouched, state = copy.deepcopy(theirs), torch.get_rng_state()
    ours = tg.from_torch(theirs, x)
    ours(x)
    assert theirs.training and torch.equal(state, torch.get_rng_state())
    assert theirs.body[1].num_batches_tracked == 0
    theirs.body[1].eps, theirs.skip = 1.0, nn.Tanh()
    theirs.head.weight.data.zero_()
    close(ours(x[:3]), untouched(x[:3]))


def test_trained_weights_go_back(close):
    theirs, ours, x = pair(Net())
    ours(x).square().sum().backward()
    tg.optim.SGD(ours.parameters(), lr=0.01).step()
    theirs.load_state_dict(ours.state_dict())
    close(ours.eval()(x), theirs.eval()(x))


def test_weights_that_share_memory_stay_tied_or_are_refused(close):
    theirs = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    theirs[1].weight.data = theirs[0].weight.data
    theirs[0].bias.data, theirs[1].bias.data = torch.randn(4, 2).unbind(1)  # These do not overlap.
    theirs, ours, x = pair(theirs)
    for library, model in ((torch, theirs), (tg, ours)):
        model(x).sum().backward()
        library.optim.SGD(model.parameters(), lr=0.1).step()
    close(ours(x), theirs(x))
    theirs[1].weight = nn.Parameter(theirs[0].weight.t())
    with pytest.raises(tg.TorchImportError, match=r"0\.weight and 1\.weight share memory"):
        tg.from_torch(theirs)


def test_copies_files_and_onnx(tmp_path, close):
    theirs, ours, x = pair(Net().eval())
    tg.save(ours.state_dict(), tmp_path / "weights.safetensors")
    copies = [copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))]
    ours.head.weight.data.zero_()
    for other in copies:
        close(other(x), theirs(x))
    ours.load_state_dict(tg.load(tmp_path / "weights.safetensors"))
    close(ours(x), theirs(x))
    runtime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnx")
    tg.export_onnx(ours, tg.tensor(x.numpy()), tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    (result,) = session.run(None, {session.get_inputs()[0].name: x[:3].numpy()})
    close(tg.tensor(result), theirs(x[:3]))


def test_hooks_see_and_change_what_pytorchs_do(agree):
    theirs, ours, x = pair(Net())
    for model in (theirs, ours):
        model.skip.register_forward_hook(lambda module, args, result: result * 3)
        model.body.register_forward_pre_hook(lambda module, args: args[0] ** 2)
    agree(theirs, ours, x)


def test_a_submodule_runs_on_its_own_or_inside_ours(agree):
    theirs, ours, x = pair(Net())
    agree(theirs.body, ours.body, x)
    ours.head = tg.nn.Sequential(ours.head, tg.nn.Linear(3, 9))
    assert ours(x).shape == (5, 9)


def test_a_change_that_the_graph_cannot_follow_is_refused():
    _, ours, x = pair(Lambda(lambda self, y: y / y.shape[1]))
    ours.layer = tg.nn.Sequential(tg.nn.Linear(4, 2))
    with pytest.raises(tg.TorchImportError, match=r"layer was replaced.*shape \(5, 4\)"):
        ours(x)
    theirs = Lambda(lambda self, y: self.blocks[0](y))
    theirs.blocks = nn.ModuleList([nn.Tanh()])
    ours = tg.from_torch(theirs, x)
    ours.blocks = tg.nn.ModuleList([tg.nn.ReLU(), tg.nn.ReLU()])
    with pytest.raises(tg.TorchImportError, match="one by one"):
        ours(x)
    with pytest.raises(tg.TorchImportError, match="new entry"):
        tg.from_torch(Net()).body.add_module("more", tg.nn.ReLU())


def test_a_replacement_is_never_handed_a_size_of_an_earlier_call():
    theirs = Lambda(lambda self, y: self.inner(y, y.shape[0]))
    theirs.inner = Lambda(lambda self, y, rows: y / rows)
    _, ours, _ = pair(theirs)
    ours.inner = lambda y, rows: y * rows
    with pytest.raises(tg.TorchImportError, match="size that varies"):
        ours(tg.ones(3, 4))


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.factor = factor
        return x.view_as(x)

    @staticmethod
    def backward(ctx, g):
        return -ctx.factor * g, None


class Noisy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.noise = torch.rand_like(x)
        return torch.from_numpy(x.detach().numpy() * ctx.noise.numpy())

    @staticmethod
    def backward(ctx, g):
        return g * ctx.noise


reverse = Reverse.apply


@pytest.mark.parametrize("compiled", [False, True])
def test_a_custom_backward_is_kept(agree, compiled):
    with pytest.warns(tg.FallbackWarning, match="Reverse"):
        theirs, ours, x = pair(Lambda(lambda self, y: reverse(y, 0.5).tanh()))
    agree(theirs, ours, x, compiled=compiled)


def test_a_random_function_draws_the_same_in_backward():
    with pytest.warns(tg.FallbackWarning, match="Noisy"):
        _, ours, x = pair(Lambda(lambda self, y, z=None: y if z is None else Noisy.apply(z)))
        result = ours(x, z := tg.ones(6, requires_grad=True))
    result.sum().backward()
    assert z.grad.tolist() == result.tolist() != ours(x, z).tolist()


@torch.library.custom_op("tests::cube", mutates_args=())
def cube(x: torch.Tensor) -> torch.Tensor:
    return torch.tensor(x.detach().numpy() ** 3)


cube.register_fake(torch.empty_like)
cube.register_autograd(
    lambda ctx, g: 3 * g * ctx.saved_tensors[0] ** 2,
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)


def test_a_custom_op_calls_pytorch_to_any_order(agree):
    with pytest.warns(tg.FallbackWarning, match="tests.cube"):
        theirs, ours, x = pair(Lambda(lambda self, y, z=None: cube(y if z is None else z)))
    agree(theirs, ours, x, compiled=True)
    assert tg.grad(tg.grad(lambda z: ours(x, z)))(tg.tensor(2.0)).item() == 12


def _hooked(self, y):
    y.register_hook(lambda g: g.clamp(min=0))
    return y * 2


def _frozen_part(self, y):
    with torch.no_grad():
        target = self.layer(y)
    return y * target


def _writes(self, y):
    z = y.clone()
    z[:, 0] = 0
    z[z > 0.5] = 1.0
    z.t()[1].mul_(y[:, 2].detach())
    return z


def _binarises(self, y):
    y.data = y.data.sign()
    self.layer.bias.data.clamp_(-0.1, 0.1)
    return y * y.data


def _records(self, y):
    self.latest = y
    return y


def _sees_a_later_write(self, y):
    z = y.clone()
    detached, corner = z.detach(), z[0, 0]
    return z.mul_(2) * detached + corner


def _writes_to_a_copy(self, y):
    z = y.t() * 2  # It stays transposed, so `reshape` and `contiguous` copy it.
    return z, z.reshape(-1).add_(1), z.contiguous().mul_(3)


def _takes_a_derivative(self, y):
    return torch.autograd.grad(self.layer(y).tanh().sum(), y, create_graph=True)[0]


@pytest.mark.parametrize(
    "function",
    [
        _hooked,
        _frozen_part,
        _writes,
        _binarises,
        _records,
        _sees_a_later_write,
        _writes_to_a_copy,
        _takes_a_derivative,
        lambda self, y: (y - y.detach()).clamp(0, 1) + y.clamp(max=0.1),
        lambda self, y: torch.vmap(lambda row: self.layer(row.outer(row)))(y),
        lambda self, y: (torch.cdist(y, -y), self.layer.weight.inverse(), y[:4].slogdet()[1]),
        lambda self, y: y[y[:, 0] > y[:, 0].mean()],
        lambda self, y: y * torch.arange(4) / torch.tensor([1, 2, 3, 4]),
        lambda self, y: nn.functional.softshrink(y, 0.1).addcmul(y, y, value=2),
        lambda self, y: y.T.multiply(2).tensor_split([1])[1].index_put((torch.tensor([0]),), y[:, 0]),
        lambda self, y: y[:4].clone().t_().unsqueeze_(0).transpose_(0, 1),
        lambda self, y: torch.distributions.Normal(y, y.exp()).log_prob(y * 2),
        lambda self, y: torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,)),
        lambda self, y: torch.utils.checkpoint.checkpoint(self.layer, y, use_reentrant=True),
        lambda self, y: torch.utils.checkpoint.checkpoint(self.layer, y, use_reentrant=False),
        lambda self, y: -y if torch.rand([]) < 0.0 else y,
    ],
)
@pytest.mark.filterwarnings("error::tinygrad_hw.FallbackWarning")
def test_pytorchs_habits(agree, function):
    agree(*pair(Lambda(function)))


def test_backward_hooks_and_assigned_buffers_are_kept(agree):
    def average(self, y):
        self.mean = 0.9 * self.mean + 0.1 * y.detach().mean(0)
        return self.layer(y - self.mean)

    theirs = Lambda(average)
    theirs.register_buffer("mean", torch.zeros(4))
    theirs.layer.register_full_backward_pre_hook(lambda module, grads: (grads[0] * 2,))
    theirs.layer.bias.register_hook(torch.neg)
    theirs, ours, x = pair(theirs)
    agree(theirs, ours, x)
    agree(theirs, ours, x)


def test_a_result_left_in_an_attribute_reaches_the_training_loop(close):
    theirs, ours, _ = pair(nn.Sequential(Lambda(_records, latest=0), Lambda(_records)))

    def penalty(model, x):
        model.zero_grad()
        model(x)
        (model[0].latest * model[1].latest).sum().backward()

    compiled = tg.jit(lambda x: penalty(ours, x))
    for x in torch.randn(3, 5, 4):
        penalty(theirs, x)
        compiled(tg.tensor(x.numpy()))
        close(ours[0].latest, theirs[0].latest)
        close(ours[0].layer.weight.grad, theirs[0].layer.weight.grad)
    assert list(ours.state_dict()) == list(theirs.state_dict())


def test_what_the_model_asks_of_autograd_and_of_its_arguments_is_true():
    def answers(self, y, a, b):
        return torch.is_grad_enabled(), self.layer.bias.requires_grad, a.requires_grad, a is b

    ours, x = tg.from_torch(Lambda(answers)), tg.ones(4)
    assert ours(x, x, x) == (True, True, False, True)
    ours.layer.bias.requires_grad = False
    with tg.no_grad():
        assert ours(x, tg.ones(4, requires_grad=True), x) == (False, False, True, False)


def test_a_model_may_enable_gradients_for_itself(close):
    def force(self, y):
        with torch.enable_grad():
            return _takes_a_derivative(self, y.requires_grad_())

    theirs, ours, x = pair(Lambda(force))
    with torch.no_grad(), tg.no_grad():
        close(ours(x), theirs(x))


def test_packed_sequences(agree):
    def encode(self, y, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(y, lengths, enforce_sorted=False)
        output, final = self.gru(packed)
        return nn.utils.rnn.pad_packed_sequence(output, total_length=5)[0], final

    theirs = Lambda(encode)
    theirs.gru = nn.GRU(4, 3, bidirectional=True)
    ours = tg.from_torch(theirs)
    for lengths, compiled in (([2, 4, 1], False), ([5, 3, 3], False), ([3, 1, 4], True)):
        agree(theirs, ours, torch.randn(5, 3, 4), torch.tensor(lengths), compiled=compiled)


class Merging(nn.Linear):
    """As LoRA does, it adds an update to its weight for evaluation."""

    def train(self, mode=True):
        if mode != self.training:
            self.weight.data += -1 if mode else 1
        return super().train(mode)


class FrozenStatistics(Net):
    def train(self, mode=True):
        super().train(mode).body[1].eval()
        return self


def test_a_models_own_train_method_is_followed(agree):
    theirs, ours, x = pair(nn.Sequential(Merging(4, 4), FrozenStatistics()))
    for mode in (False, True):
        agree(theirs.train(mode), ours.train(mode), x)


def test_a_closure_reaches_the_imported_layers(agree):
    theirs = Lambda(None)
    theirs.function = lambda self, y: theirs.layer(y)
    agree(*pair(theirs))


def test_bfloat16_weights_become_float32(close):
    theirs, x = nn.Linear(4, 4).bfloat16(), torch.randn(5, 4).bfloat16()
    ours = tg.from_torch(theirs, x)
    theirs.load_state_dict(ours.state_dict())
    close(ours(x), theirs.float()(x.float()))


def test_forward_shows_pytorchs_signature():
    ours = copy.deepcopy(tg.from_torch(nn.GRU(2, 2)))
    assert str(inspect.signature(ours.forward)) == "(input, hx=None)"


def test_a_size_inside_a_returned_object_may_vary():
    ours = tg.from_torch(Lambda(lambda self, y: Cache(y)))
    assert [ours(tg.ones(rows, 4)).length for rows in (2, 3, 4)] == [2, 3, 4]


@pytest.mark.parametrize("wrap", [lambda model: model, tg.jit])
def test_an_argument_that_the_model_changes_is_changed(close, wrap):
    def remember(self, y, caches):
        caches[0].keys = torch.cat([caches[0].keys, y])
        return caches[0].keys.sum(0)

    theirs, x = Lambda(remember), torch.randn(2, 4)
    ours = tg.from_torch(theirs)
    expected, cache = Cache(x), Cache(tg.tensor(x.numpy()))
    step = wrap(lambda x: ours(x, caches=[cache]))
    for _ in range(3):
        close(step(tg.tensor(x.numpy())), theirs(x, [expected]))
        close(cache.keys, expected.keys)


class Cache:
    def __init__(self, keys):
        self.keys, self.length = keys, keys.shape[0]


def _counts(self, y):
    self.state += 1
    return y if self.state < 100 else -y


def _carries(self, y):
    self.state = y if self.state is None else y + self.state.detach()
    return self.state


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Lambda(lambda self, y: y if y.sum() > 0 else -y), r"(?s)y\.sum\(\) > 0.*torch\.where"),
        (Lambda(lambda self, y: y * random.random()), "random numbers"),
        (Lambda(lambda self, y: y * np.random.rand()), "random numbers"),
        (Lambda(_counts, state=0), "keeps state from one call"),
        (Lambda(_carries, state=None), "keeps state from one call"),
        (Lambda(lambda self, y: y * self.state.add_(1), state=torch.ones(4)), "keeps state"),
        (
            Lambda(lambda self, y: self.state.append(y.detach()) or y + sum(self.state), state=[]),
            "keeps state",
        ),
        (nn.LazyLinear(3), "Call the model once"),
        (Lambda(lambda self, y: y.bfloat16().float()), "compute in float32"),
        (Lambda(lambda self, y: y * torch.rand(4, generator=torch.Generator())), "generator of its own"),
        (Lambda(lambda self, y: lambda: y), "returns a function"),
    ],
)
def test_a_refusal_gives_the_reason_and_the_way_out(model, message, capsys):
    with pytest.raises(tg.TorchImportError, match=message):
        pair(model)
    assert "def forward" not in capsys.readouterr().err


def test_a_compiled_step_takes_lengths_that_vary(close):
    theirs, ours, _ = pair(Lambda(lambda self, y: y.sum(0) / y.shape[0] * (1 if y.shape[0] < 9 else -1)))
    compiled = tg.jit(ours)
    for rows in (5, 6, 7, 8, 3, 9, 1, 12, 4, 10):
        x = torch.randn(rows, 4)
        close(compiled(tg.tensor(x.numpy())), theirs(x))


def test_pytorch_is_not_imported_before_a_model_is_given():
    program = "import sys, tinygrad_hw; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_a_convolution_is_checked_inside_a_loss_on_pytorchs_batch():
    class Casting(nn.Conv1d):
        def forward(self, x):
            return super().forward(x.float()).mean(-1)

    x, labels = torch.linspace(-1, 1, 12).reshape(2, 2, 3), torch.tensor([0, 1])
    model = tg.from_torch(Casting(2, 2, 1), x)
    report = check_gradients(lambda x, y: tg.nn.functional.cross_entropy(model(x), y), x, labels)
    assert list(report.shapes) == ["input 0", "weight", "bias"] and not report.notes
    with pytest.raises(tg.TorchImportError, match=r"astype\(np.float32\)"):
        tg.from_torch(nn.Conv1d(2, 2, 1), np.ones((2, 2, 3)))


def test_a_fault_in_an_imported_function_is_blamed_on_its_own_argument():
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, g):
            return g * ctx.saved_tensors[0]

    class Squaring(nn.Module):
        def forward(self, x):
            return Square.apply(x)

    with pytest.warns(tg.FallbackWarning):
        model = tg.from_torch(Squaring(), torch.ones(2))
    with pytest.raises(GradientError) as caught:
        check_gradients(model, torch.ones(2))
    assert (caught.value.primitive, caught.value.argument) == ("Square", 0)


def test_pytorchs_tensor_is_drawn_as_the_input_of_our_module(tmp_path):
    model = tg.nn.Linear(2, 2)
    for name, x in {"theirs": torch.ones(3, 2), "ours": tg.ones(3, 2)}.items():
        tg.draw(model, x).save(tmp_path / f"{name}.svg")
    assert (tmp_path / "theirs.svg").read_bytes() == (tmp_path / "ours.svg").read_bytes()
