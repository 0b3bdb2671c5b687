"""What a PyTorch user types either does what PyTorch does, or raises and names the way out."""

import copy

import numpy as np
import pytest

import tinygrad_hw as tg


@pytest.fixture
def x():
    return tg.tensor([[1, 5, 3], [4, 2, 6]], dtype=tg.float)


@pytest.mark.parametrize("run", [lambda f: f, tg.jit])
def test_size_is_a_number_and_a_method(x, run):
    def sizes(x):
        rows, columns = x.size()
        return tg.tensor([rows, columns, x.size(-1), x.size(dim=0), x.size, x.numel(), x.dim()])

    assert run(sizes)(x).tolist() == [2, 3, 3, 2, 6, 6, 2]
    assert isinstance(x.size, int)


@pytest.mark.parametrize(
    ("habit", "expected"),
    [
        (lambda x: x.t().contiguous().view(-1), [1, 4, 5, 2, 3, 6]),
        (lambda x: x[:, :1].expand(-1, 2), [[1, 1], [4, 4]]),
        (lambda x: x[0, 0].expand_as(x[0]).view_as(x[:1]), [[1, 1, 1]]),
        (lambda x: tg.cat(x.unbind(dim=1), dim=0), [1, 4, 5, 2, 3, 6]),
        (lambda x: x.roll(shifts=1, dims=1).flip(dims=[0]), [[6, 4, 2], [3, 1, 5]]),
        (lambda x: x[:, :1].flip(0, 1).tile(1, 2), [[4, 4], [1, 1]]),
        (lambda x: tg.einsum("ij,j->i", [x, x[0]]), [35, 32]),
        (lambda x: x.triu(diagonal=1), [[0, 5, 3], [0, 0, 6]]),
        (lambda x: x[None].diagonal(dim1=-2, dim2=-1), [[1, 2]]),
        (lambda x: x[0].repeat_interleave(2), [1, 1, 5, 5, 3, 3]),
        (lambda x: x.where(x.gt(4), 0), [[0, 5, 0], [0, 0, 6]]),
        (lambda x: x.var(dim=1, unbiased=True), [4, 4]),
        (lambda x: x.std(dim=0, correction=0), [1.5, 1.5, 1.5]),
        (lambda x: x.max(dim=1, keepdim=True).values, [[5], [6]]),
        (lambda x: tg.sort(x[0], descending=True).values, [5, 3, 1]),
        (lambda x: (x > 4).nonzero(as_tuple=False), [[0, 1], [1, 2]]),
        (lambda x: x.new_ones(2) + x.new_full((1,), 2) + x.new_tensor([1, 2]), [4, 5]),
        (lambda x: tg.arange(2, device=x.device).to(x.device), [0, 1]),
        (lambda x: tg.linspace(0, 1, steps=3), [0, 0.5, 1]),
    ],
)
def test_habits_that_work(x, habit, expected):
    assert habit(x).tolist() == expected


def test_dtypes_and_devices(x):
    cast = [x.long(), x.int(), x.bool(), x.double(), x.half(), x.long().float(), x.to("cpu", tg.uint8)]
    assert [y.dtype for y in cast] == ["i8", "i4", "?", "f8", "f2", "f4", "u1"]
    assert x.long().type_as(x).dtype == x.to("float32").dtype == x.new_zeros(1).dtype == np.float32
    assert x.to(device="cpu") is x.cpu() is x.float() is x
    assert x.equal(x.clone()) and not x.equal(x[0]) and x.allclose(x + 1e-6) and not x.allclose(x + 1e-3)


def test_in_place_methods_write_and_return_the_tensor(x):
    assert x.add_(x.clone(), alpha=2).sub_(3).addcmul_(x * 0 + 1, 2, value=-1).clamp_min_(0) is x
    assert x.tolist() == [[0, 10, 4], [7, 1, 13]]
    x[1].masked_fill_(x[1] > 5, 9).sqrt_()
    x.diagonal().neg_()
    assert x.scatter_(1, [[2]], 8).tolist() == [[0, 10, 8], [3, -1, 3]]


@pytest.mark.parametrize(
    ("habit", "message"),
    [
        (lambda x: x.split(2, axis=1), "tg.split"),
        (lambda x: x.transpose(-2, -1), "swapaxes"),
        (lambda x: x[0].repeat(3), r"x\.tile"),
        (lambda x: x[0].repeat([3]), r"x\.tile"),
        (lambda x: x.sort(0), r"dim=-1"),
        (lambda x: x.repeat(2, 1), r"x\.tile"),
        (lambda x: x.sort(), "dim=-1"),
        (lambda x: x.nonzero(), "as_tuple"),
        (lambda x: x.max(axis=1, keepdim=True)[0], "dim=1"),
        (lambda x: x.max(1)[1], "dim=1"),
        (lambda x: x.min(1).indices, "dim=1"),
        (lambda x: tg.sort(x, 1)[0], "dim=1"),
        (lambda x: tg.Tensor(4, 16), r"tg\.empty\(4, 16\)"),
        (lambda x: tg.arange(1, start=0, end=3), "one start"),
        (lambda x: x.div(2, rounding_mode="up"), "'floor' or 'trunc'"),
        (lambda x: x.to("cuda:0"), "CPU only"),
        (lambda x: x.cuda(), "CPU only"),
        (lambda x: tg.zeros(2, device="mps"), "CPU only"),
        (lambda x: x[None].t(), "swapaxes"),
    ],
)
def test_habits_that_name_the_way_out(x, habit, message):
    with pytest.raises((TypeError, ValueError), match=message):
        habit(x)


def test_two_maxima_do_not_pass_for_values_and_indices(x):
    with pytest.raises(TypeError, match=r"x\.max\(axis=1\)"):
        _values, _indices = x.max(1)
    first, second = x.max(axis=1)
    assert [first, second] == x.max(1).tolist() == [np.max(x, 1)[0], x.max(1)[-1]] == [5, 6]
    assert copy.deepcopy(x.max(1)).tolist() == tg.jit(lambda y: y + 0)(x.max(1)).tolist() == [5, 6]


@pytest.mark.parametrize(
    "use",
    [
        lambda x, pair: x.T - pair,
        lambda x, pair: x.T.eq(pair),
        lambda x, pair: pair * 2,
        lambda x, pair: pair == 5,
        lambda x, pair: pair.sum(),
        lambda x, pair: tg.exp(pair),
        lambda x, pair: tg.sum(pair),
        lambda x, pair: tg.stack([pair, pair]),
        lambda x, pair: np.mean(pair),
        lambda x, pair: np.ones(2) + pair,
    ],
)
def test_a_pair_is_not_an_array(x, use):
    with pytest.raises((TypeError, AttributeError), match="amax"):
        use(x, x.max(dim=1))


def test_what_only_numpy_could_mean(x):
    array = x.numpy()
    for call in (lambda a: a.repeat(3), lambda a: a.repeat(2, -1), lambda a: a[None].repeat(2, 1)):
        assert call(x).tolist() == call(array).tolist()
    assert x.repeat([1, 2], 0).tolist() == array.repeat([1, 2], 0).tolist()
    assert x.sort(axis=1) is None and x.tolist() == [[1, 3, 5], [2, 4, 6]]


def test_dlpack_copies_both_ways(x):
    assert not np.shares_memory(np.from_dlpack(x), np.from_dlpack(x))
    array = np.from_dlpack(x.T).copy()  # NumPy 2.1 imports every array as read-only.
    back = tg.from_dlpack(array)
    array[:] = 0
    assert back.dtype == x.dtype and back.T.tolist() == x.tolist() == [[1, 5, 3], [4, 2, 6]]
    with pytest.raises(BufferError, match="only as a copy"):
        np.from_dlpack(x, copy=False)
    with pytest.raises(TypeError, match="drop its graph"):
        np.from_dlpack(x.requires_grad_())


def test_an_attention_mask_as_language_models_write_it():
    scores = tg.zeros(2, dtype=tg.half)
    scores = scores.masked_fill(tg.tensor([False, True]), tg.finfo(scores.dtype).min)
    weights = tg.nn.functional.softmax(scores, dim=-1, dtype=tg.float32)
    assert weights.dtype == scores.log_softmax(dim=-1, dtype=tg.float32).dtype == tg.float32
    assert weights.tolist() == [1, 0]
