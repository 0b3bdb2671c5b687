"""Small models that keep their state as people do in PyTorch. Compiled, each trains as it does eagerly."""

import contextlib
import copy
import dataclasses
import functools
import io
import math
import warnings
from collections import OrderedDict

import numpy as np
import pytest
from PIL import Image

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.nn import functional as F

WIDTH = 4
MODELS = []


class Model(nn.Module):
    """`forward` takes 6 rows, and gives a loss."""

    def __init_subclass__(cls):
        MODELS.append(cls)

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.build()

    def build(self):
        pass

    def forward(self, x):
        return F.mse_loss(self.second(self.first(x).tanh()), x)


class Rotary(Model):
    def build(self):
        self.register_buffer("inv_freq", 1.0 / 100 ** (tg.arange(0, WIDTH, 2).float() / WIDTH))
        self.seq_len_cached = None

    def forward(self, x):
        if x.shape[0] != self.seq_len_cached:
            self.seq_len_cached = x.shape[0]
            angles = tg.outer(tg.arange(x.shape[0]).type_as(self.inv_freq), self.inv_freq)
            self.register_buffer("cos_cached", tg.cat((angles, angles), dim=-1).cos(), persistent=False)
        return super().forward(x * self.cos_cached)


class Quantizer(Model):
    def build(self):
        self.codes = nn.Embedding(5, WIDTH)
        self.register_buffer("cluster_size", tg.ones(5))
        self.sums = nn.Parameter(tg.randn(5, WIDTH))

    def forward(self, x):
        z = self.first(x)
        chosen = F.one_hot(tg.cdist(z, self.codes.weight).argmin(1), 5).float()
        quantized = chosen @ self.codes.weight
        self.cluster_size = self.cluster_size * 0.9 + 0.1 * chosen.sum(0)
        self.sums = nn.Parameter(self.sums * 0.9 + 0.1 * chosen.t() @ z)
        self.codes.weight = nn.Parameter(self.sums / self.cluster_size.unsqueeze(1))
        return F.mse_loss(quantized.detach(), z)


class ActNorm(Model):
    def build(self):
        self.scale, self.initialized = nn.Parameter(tg.ones(WIDTH)), False

    def forward(self, x):
        if not self.initialized:
            with tg.no_grad():
                self.scale.data = 1 / (x.std(dim=0, unbiased=True) + 1e-6)
            self.initialized = True
        return super().forward(x * self.scale)


class SpectralNorm(Model):
    def build(self):
        self.first.weight_orig = self.first.weight
        del self.first.weight
        self.first.register_buffer("u", F.normalize(tg.randn(WIDTH), dim=0))
        self.first.register_forward_pre_hook(self.normalise)

    @staticmethod
    def normalise(module, inputs):
        with tg.no_grad():
            v = F.normalize(module.weight_orig.t() @ module.u, dim=0)
            module.u = F.normalize(module.weight_orig @ v, dim=0)
        setattr(module, "weight", module.weight_orig / tg.dot(module.u, module.weight_orig @ v))  # noqa: B010


class WeightDrop(Model):
    def build(self):
        self.first.register_parameter("raw", nn.Parameter(self.first.weight.data))

    def forward(self, x):
        delattr(self.first, "weight")
        self.first.weight = F.dropout(self.first.raw, 0.3, self.training)
        return super().forward(x)


class StatefulLSTM(Model):
    def build(self):
        self.lstm, self.hidden = nn.LSTM(WIDTH, WIDTH), None

    def forward(self, x):
        out, hidden = self.lstm(x.view(3, 2, WIDTH), self.hidden)
        self.hidden = tuple(h.detach() for h in hidden)
        return out.pow(2).mean()


class SegmentMemory(Model):
    def build(self):
        self.mems = [tg.zeros(0, WIDTH), tg.zeros(0, WIDTH)]

    def forward(self, x):
        for i, layer in enumerate((self.first, self.second)):
            context = tg.cat([self.mems[i], x])
            self.mems[i] = context[-8:].detach()
            x = F.softmax(layer(x) @ context.t(), dim=-1) @ context
        return x.pow(2).mean()


class Experts(Model):
    def forward(self, x):
        self.losses = OrderedDict()
        self.gates = self.first(x).softmax(-1)
        self.losses["balance"] = self.gates.mean(0).pow(2).sum()
        self.losses["fit"] = (self.gates * self.second(x)).pow(2).mean()
        return sum(self.losses.values())


class GradCAM(Model):
    def build(self):
        self.first.register_forward_hook(self.save_activation)
        self.first.register_full_backward_hook(self.save_gradient)

    def save_activation(self, module, inputs, output):
        self.activation = output.detach()

    def save_gradient(self, module, grad_input, grad_output):
        self.gradient = grad_output[0]


class Perceptual(Model):
    def forward(self, x):
        features = []
        layers = (self.first, self.second)
        handles = [layer.register_forward_hook(lambda m, i, o: features.append(o)) for layer in layers]
        loss = super().forward(x)
        for handle in handles:
            handle.remove()
        return loss + sum(f.abs().mean() for f in features)


class Adversarial(Model):
    def build(self):
        for p in self.second.parameters():
            p.register_hook(lambda grad: tg.clamp(grad, -0.05, 0.05))
        self.iter_num = 0

    def forward(self, x):
        self.iter_num += 1
        coeff = 2 / (1 + np.exp(-self.iter_num / 10)) - 1
        h = self.first(x) * 1.0
        h.register_hook(lambda grad: -coeff * grad.clone())
        return self.second(h).pow(2).mean()


class Relevance(Model):
    def forward(self, x):
        self.attention = (self.first(x) @ x.t()).softmax(-1)
        self.attention.retain_grad()
        self.attention.register_hook(self.save)
        return (self.attention @ x).pow(2).mean()

    def save(self, gradient):
        self.attention_gradient = gradient


class Meter:
    def __init__(self):
        self.val = self.avg = self.sum = self.count = 0

    def update(self, val, n=1):
        self.val = val
        self.sum += val * n
        self.count += n
        self.avg = self.sum / self.count


class Metered(Model):
    def build(self):
        self.meter = Meter()

    def forward(self, x):
        loss = super().forward(x)
        self.meter.update(loss.detach(), x.size(0))
        return loss + self.meter.avg


class Teacher(Model):
    def build(self):
        self.teacher = copy.deepcopy(self.first).requires_grad_(False)
        self.register_buffer("center", tg.zeros(1, WIDTH))
        self.shadow, self.updates = {}, 0

    def forward(self, x):
        with tg.no_grad():
            self.updates += 1
            decay = min(0.35, (1 + self.updates) / (10 + self.updates))
            for name, p in self.first.named_parameters():
                self.shadow[name] = decay * self.shadow.get(name, p.data) + (1 - decay) * p.data
            for mine, theirs in zip(self.first.parameters(), self.teacher.parameters(), strict=True):
                theirs.data = theirs.data * decay + mine.data * (1 - decay)
            target = self.teacher(x)
            self.center = self.center * 0.9 + target.mean(0, keepdim=True) * 0.1
        return -((target - self.center).softmax(-1) * self.first(x).log_softmax(-1)).mean()


@dataclasses.dataclass
class Posterior:
    mean: tg.Tensor
    log_variance: tg.Tensor


class AnnealedVAE(Model):
    num_iter = 0

    def build(self):
        self.beta, self.noise = 0.0, tg.Generator().manual_seed(3)

    def forward(self, x):
        self.beta = min(1.0, self.beta + 0.3)
        self.num_iter += 1
        self.posterior = q = Posterior(self.first(x), self.second(x))
        z = q.mean + (q.log_variance / 2).exp() * tg.randn(x.shape, generator=self.noise)
        self.kl = (q.mean**2 + q.log_variance.exp() - q.log_variance).mean()
        return F.mse_loss(z, x) + self.beta * (self.kl - tg.tensor(self.num_iter / 100)).abs()


class Spiking(Model):
    def forward(self, x):
        self.v = 0.0
        for row in x:
            if isinstance(self.v, float):
                self.v = tg.full_like(row, self.v)
            self.v = self.v + (self.first(row) - self.v) / 2
            self.v = self.v * (1 - (4 * self.v).sigmoid())
        return self.v.sum()


class Performer(Model):
    def build(self):
        self.register_buffer("projection", tg.randn(WIDTH, WIDTH))
        self.calls = 0

    def forward(self, x):
        if self.calls % 3 == 0:
            self.projection.copy_(tg.randn(WIDTH, WIDTH))
        self.calls += 1
        return super().forward(x @ self.projection)


class CachedMasks(Model):
    def build(self):
        self.mask = functools.lru_cache(maxsize=2)(lambda n: tg.tril(tg.ones(n, n)))

    def forward(self, x):
        return sum((self.mask(n) @ self.first(x[:n])).pow(2).mean() for n in (2, 4, 6))


class Sampler(Model):
    def forward(self, x):
        tqdm = pytest.importorskip("tqdm.auto").tqdm
        for t in tqdm(reversed(range(3)), desc="sampling", total=3, file=io.StringIO()):
            x = x - self.first(x) * math.sqrt(t + 1) / 10
        return x.pow(2).mean()


class Stylised(Model):
    def build(self):
        self.picture = Image.fromarray(np.arange(64, dtype=np.uint8).reshape(8, 8))

    def forward(self, x):
        target = np.asarray(self.picture.resize((WIDTH, 6)).convert("L"), np.float32) / 255
        return F.mse_loss(self.first(x), tg.tensor(target))


@contextlib.contextmanager
def evaluating(module):
    was_training = module.training
    module.eval()
    yield
    module.train(was_training)


class Consistency(Model):
    def build(self):
        self.dropout, self.warned = nn.Dropout(0.5), False

    def forward(self, x):
        if not self.warned:
            warnings.filterwarnings("ignore", "experimental")
            warnings.warn("experimental", stacklevel=1)
            self.warned = True
        saved = tg.get_rng_state()
        with tg.no_grad(), evaluating(self.second):
            target = self.second(self.dropout(x))
        tg.set_rng_state(saved)
        return F.mse_loss(self.first(self.dropout(x)), target)


def test_pictures_are_guarded_by_their_pixels():
    picture = Image.new("L", (2, 1), 3)
    step = tg.jit(lambda other: tg.tensor(np.array(picture.rotate(180)) + np.array(other.resize((2, 1)))))
    assert step(picture.copy()).tolist() == [[6, 6]]
    picture.putpixel((0, 0), 9)
    assert step(Image.new("L", (2, 1), 1)).tolist() == [[4, 10]]
    with pytest.raises(tg.TraceError, match="changes picture"):
        tg.jit(lambda: picture.putpixel((0, 0), 1))()
    assert picture.getpixel((0, 0)) == 9


@pytest.mark.parametrize("kind", MODELS, ids=lambda kind: kind.__name__)
def test_trains_as_in_eager_code(like_eager, kind):
    def scenario(wrap):
        model = kind()
        opt = optim.SGD(model.parameters(), lr=0.05)

        @wrap
        def step(x):
            opt.zero_grad()
            loss = model(x)
            loss.backward()
            opt.step()
            return loss.float()

        losses = [step(tg.randn(6, WIDTH)) for _ in range(7)]
        assert getattr(step, "compilations", 0) <= 3
        kept = {name: x for name, x in vars(model).items() if isinstance(x, tg.Tensor | int | float)}
        return losses, kept, model.state_dict()

    like_eager(scenario)
