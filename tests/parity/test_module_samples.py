"""PyTorch's own samples for its modules. Each agrees, or is a row of the table in docs/layers.md."""

import copy
import os
import warnings
from pathlib import Path

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.core import tree
from tinygrad_hw.nn import functional as F
from tinygrad_hw.nn.utils.rnn import PackedSequence

torch = pytest.importorskip("torch")
pytest.importorskip("expecttest", reason="PyTorch's samples import it: pip install expecttest")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

with warnings.catch_warnings(action="ignore"):
    from torch.testing._internal.common_modules import module_db

MANUAL = (Path(__file__).parents[2] / "docs" / "layers.md").read_text()
MODULES = {info.module_cls.__name__: info for info in module_db}
PRESENT = [name for name in MODULES if hasattr(nn, name)]
EVERYTHING = bool(os.environ.get("ALL_SAMPLES"))  # Some modules have hundreds, which take minutes.


def translate(x, seen):
    """One of PyTorch's arguments as ours. A tensor that occurs twice stays one tensor."""
    if isinstance(x, torch.nn.utils.rnn.PackedSequence):
        return PackedSequence(*translate(tuple(x), seen))
    if isinstance(x, torch.Tensor):
        return seen.setdefault(x, tg.tensor(x.detach().numpy(), requires_grad=x.requires_grad))
    if isinstance(x, torch.dtype):
        return np.dtype(str(x).removeprefix("torch."))
    if isinstance(x, torch.nn.TransformerEncoderLayer):
        attention = x.self_attn
        return nn.TransformerEncoderLayer(
            attention.embed_dim, attention.num_heads, x.linear1.out_features, x.dropout.p,
            translate(x.activation, seen), x.norm1.eps, attention.batch_first, x.norm_first,
            x.linear1.bias is not None,
        )  # fmt: skip
    if isinstance(x, list | tuple):
        return type(x)([translate(item, seen) for item in x])
    if isinstance(x, dict):
        return {key: translate(value, seen) for key, value in x.items()}
    return getattr(F, x.__name__) if callable(x) else x


def tensors_in(nested):
    """A packed sequence counts as its data."""
    if type(nested).__name__ == "PackedSequence":
        return [nested.data]
    if (items := tree.children(nested)) is not None:
        return [x for _, item in items for x in tensors_in(item)]
    return [nested] if isinstance(nested, tg.Tensor | torch.Tensor) else []


def is_float(x):
    return "float" in str(x.dtype)


def score(results, make):
    """Unequal weights, since a plain sum has no gradient through a normalisation."""
    floats = [y for y in tensors_in(results) if is_float(y)]
    return sum((y * make(np.cos(np.arange(y.numel())).reshape(y.shape))).sum() for y in floats)


def close(ours, theirs, tolerance=1e-8):
    pairs = [[x.detach().numpy() for x in pair] for pair in zip(ours, theirs, strict=True)]
    return all(
        (a.shape, a.dtype) == (b.shape, b.dtype) and np.allclose(a, b, tolerance, tolerance, equal_nan=True)
        for a, b in pairs
    )


class Sample:
    """One module of each library, with the same weights, and the arguments of one call."""

    def __init__(self, name, given, training):
        self.name, self.description, self.training = name, given.desc, training
        self.settings, call = given.constructor_input, given.forward_input
        self.kwargs = dict(call.kwargs)
        self.args = (self.kwargs.pop("input"), *call.args) if "input" in call.kwargs else call.args
        self.theirs = getattr(torch.nn, name)(*self.settings.args, **self.settings.kwargs).double()
        if name.startswith("Lazy"):
            self.theirs(*self.args)
        for parameter in self.theirs.parameters():  # Starts of 0 and 1 would hide a weight that is misplaced.
            torch.nn.init.normal_(parameter, std=0.5)
        self.state = copy.deepcopy(self.theirs.state_dict())

    def ours(self):
        args, kwargs = translate((self.settings.args, self.settings.kwargs), {})
        layer = getattr(nn, self.name)(*args, **kwargs)
        if self.name.startswith("Lazy"):
            layer(*translate(self.args, {}))
        layer.double().load_state_dict({key: value.numpy() for key, value in self.state.items()})
        for module in [*layer.modules(), *self.theirs.modules()]:  # The two libraries draw other masks.
            for rate in ("p", "dropout"):
                if type(getattr(module, rate, None)) is float and "Loss" not in self.name:
                    setattr(module, rate, 0.0)
        self.theirs.train(self.training)
        self.inputs = {}
        return layer.train(self.training), *translate((self.args, self.kwargs), self.inputs)

    def outcome(self):
        """What differs first, or else "agrees"."""
        layer, args, kwargs = self.ours()
        results = layer(*args, **kwargs)
        expected = self.theirs(*self.args, **self.kwargs)
        if not close(tensors_in(results), tensors_in(expected)):
            return "values"
        if not close(layer.state_dict().values(), self.theirs.state_dict().values()):
            return "state"
        pairs = [*zip(layer.parameters(), self.theirs.parameters(), strict=True)]
        pairs += [(ours, theirs) for theirs, ours in self.inputs.items()]
        pairs = [pair for pair in pairs if pair[1].requires_grad]
        if not pairs:
            return "agrees"
        ours, theirs = zip(*pairs, strict=True)
        wanted = torch.autograd.grad(score(expected, torch.tensor), theirs, materialize_grads=True)
        return "agrees" if close(tg.gradients(score(results, tg.tensor), list(ours)), wanted) else "gradients"


def samples(name):
    info = MODULES[name]
    torch.manual_seed(0)
    extra = [{"with_packed_sequence": True}] if name in ("RNN", "GRU") else []
    found = [
        (given, training)
        for training in (True, False)[: 1 + info.train_and_eval_differ]
        for options in [{}, *extra]
        for given in info.module_inputs_func(info, "cpu", torch.float64, True, training, **options)
    ]
    most = None if EVERYTHING else 4 if name.startswith("Transformer") else 16
    chosen = np.random.default_rng(0).permutation(len(found))[:most]
    return [Sample(name, *found[i]) for i in sorted(chosen)]


def gives_nan(sample):
    return sample.theirs(*sample.args).isnan().any()


# For a module: what may differ, when, and the first cell of the manual's row that says so.
DIFFERENCES = {
    "CrossEntropyLoss": ("values", gives_nan, "a mean over labels that are all ignored"),
    "NLLLoss": ("values", gives_nan, "a mean over labels that are all ignored"),
    "CTCLoss": ("gradients", lambda sample: True, "the gradient of `ctc_loss`"),
    **{f"LPPool{n}d": ("gradients", gives_nan, "a NaN in a power-average pool") for n in (1, 2, 3)},
}


def test_the_count_of_modules():
    assert len(PRESENT) >= 114
    assert "for 114 modules" in MANUAL


@pytest.mark.parametrize("name", PRESENT)
def test_each_sample_agrees_or_is_listed(name):
    for sample in samples(name):
        if (outcome := sample.outcome()) != "agrees":
            assert name in DIFFERENCES, (outcome, sample.description)
            what, applies, row = DIFFERENCES[name]
            assert outcome == what and applies(sample), (outcome, sample.description)
            assert f"\n| {row} |" in MANUAL
