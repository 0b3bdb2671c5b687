"""The same line of code, run on our tensors and on PyTorch's."""

import numpy as np
import pytest

import tinygrad_hw as tg

torch = pytest.importorskip("torch")

# It has ties, where PyTorch gives the whole gradient to one element.
ARRAY = np.random.default_rng(0).integers(-4, 5, (2, 3, 4)).astype(np.float32)

LINES = """
x.transpose(1, 2)
x.transpose(dim0=0, dim1=-1)
x[0].transpose(1, 0)
x[0].transpose(1, 1)
x[0, 0].transpose(0, -1)
t.transpose(x[0], 0, 1)
x.split(3, dim=2)
x.split([1, 2], 1)
x.split(1)
t.split(x, 2, dim=1)
t.split(x, split_size_or_sections=1)
x.repeat(1, 4, 1)
x.repeat((2, 1, 1, 2))
x[0].repeat(1, 2)
x[0].repeat(1, 1)
x[0, 0].repeat(2, 1)
x[0, 0, :1].repeat(3)
x.max(dim=1)
x.min(-1, keepdim=True)
x.max(1, True)
x.max(dim=1, keepdims=True)
x[0, 0, 0].max(dim=0)
t.max(x, x.flip(0))
x.min(x[0])
x.sort(dim=0, stable=True)
t.sort(x, dim=1, descending=True, stable=True)
x.var(dim=1)
x.var(1, keepdim=True)
t.var(x, dim=(0, 2), unbiased=False)
(x + t.arange(4) / 8).float().std(dim=-1, correction=0)
x.var(False)
x.squeeze(1)
x[:1].squeeze(0, 2)
t.squeeze(x[:, :1], dim=1)
t.add(x, x[0], alpha=2)
t.sub(x, 1, alpha=3)
x.div(3, rounding_mode="trunc")
t.div(x.long(), -3, rounding_mode="trunc")
t.div(x.long(), 3, rounding_mode="floor")
t.zeros(size=(2, 3)) + t.ones(size=[3])
t.arange(1, 9, step=3)
t.arange(start=2, end=5)
t.arange(end=3)
t.linspace(start=0, end=1, steps=3, dtype=None) + t.full(size=(3,), fill_value=1.0)
x.new(x.size()).fill_(1) + x.data.new(3, 4).zero_() + x.new([1, 2, 3, 4]) + t.FloatTensor(x.shape).zero_()
t.rsub(x, 1, alpha=2) + t.addcmul(x, x, x, value=2) + t.clamp_min(x, 0.5) + t.scalar_tensor(t.numel(x))
x.expand(size=(2, 2, 3, 4)).to(t.float, copy=True).floor_()
t.sum(input=x, dim=1) + t.var(input=x, dim=1) + t.nn.functional.softmax(input=x, dim=1)[:, 0]
x.chunk(2) + (x,)
(x * 2).unsqueeze_(1).transpose_(0, 2).squeeze_().cumsum_(0)
((y := x * 2), (z := y[0].t_()), z[1].mul_(3), y.add_(1))
((y := x.detach().clone()), y.data.unsqueeze_(0)[0, 1].zero_())
((y := x * 2) * 3, y.detach_() * x)
x.detach().clone().ge_(1) + x.greater(0).bitwise_not()
x[0, 0, 0].unfold(0, 1, 1)
t.tensor([x.is_contiguous(), x.mT.is_contiguous(), x.grad_fn is None, (x * 2).grad_fn is None, x.is_cuda])
""".strip().splitlines()


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "compiled"])
def test_a_call_that_only_pytorch_could_mean(line, wrap):
    call = eval(f"lambda t, x: {line}")

    def step(library, x):
        result = call(library, x)
        parts = list(result) if isinstance(result, tuple | list) else [result]
        sum(((part * part + part).sum() for part in parts), (x * 0).sum()).backward()
        return [*parts, x.grad]

    ours = wrap(lambda x: step(tg, x))(tg.tensor(ARRAY, requires_grad=True))
    theirs = step(torch, torch.tensor(ARRAY, requires_grad=True))
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found.numpy(), expected.detach().numpy(), 1e-5, 1e-5, strict=True)
