"""Views are live, snapshots lose no write, and copies are their own: eagerly and compiled."""

import copy
import gc
import pickle
import queue
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.testing import check_gradients


@pytest.fixture(params=[lambda f: f, tg.jit], ids=["eager", "jit"])
def wrap(request):
    return request.param


def grid():
    return tg.arange(6.0).reshape(2, 3).clone()


@given(st.data())
def test_reshape_and_ravel_copy_exactly_where_numpy_does(data):
    shape = data.draw(arrays.array_shapes(max_dims=4, max_side=4))
    index = data.draw(arrays.basic_indices(shape, allow_newaxis=True))
    array = np.zeros(shape)
    tensor = tg.tensor(array)
    order = data.draw(st.permutations(range(np.ndim(array[index]))))
    if not order:
        return
    ours, theirs = tensor[index].permute(order), array[index].transpose(order)
    cut = data.draw(st.integers(0, len(order)))
    new = (int(np.prod(theirs.shape[:cut])), 1, int(np.prod(theirs.shape[cut:])))
    pairs = [(ours.reshape(new), theirs.reshape(new)), (ours.ravel(), theirs.ravel())]
    tensor += 1
    array += 1
    for got, expected in pairs:
        np.testing.assert_array_equal(got.numpy(), expected)


@pytest.mark.parametrize(
    "take",
    [
        lambda x: x[:, 1:].contiguous(),
        lambda x: x[:, 1:].reshape(-1),
        lambda x: x[:, 1:].detach().contiguous(),
        lambda x: x.T.ravel(),
        lambda x: x.T.flatten(0, 1),
        lambda x: x.flip(0),
        lambda x: x.expand(2, 2, 3).contiguous(),
        lambda x: x.tile(1, 1),
        lambda x: x.roll(0),
    ],
)
def test_masking_a_copy_leaves_the_original(take, wrap):
    @wrap
    def masked(x):
        labels = take(x)
        labels[labels > 0] = -100
        return labels

    x = grid()
    assert masked(x).min() == -100 and x.tolist() == grid().tolist()


def test_an_arguments_strides_decide_whether_a_write_reaches_it(wrap):
    step = wrap(lambda x: x.contiguous().zero_().sum())
    whole, sliced = tg.ones(2, 2), tg.ones(2, 3)
    for x in (sliced[:, 1:], whole, sliced[:, 1:]):
        step(x)
    assert not whole.any() and sliced.all()


def test_a_computed_result_counts_as_row_major(wrap):
    @wrap
    def step(x, image, filters):
        results = [x.T * 2, tg.einsum("ij,jk->ki", x, x.T), nn.functional.conv2d(image, filters)]
        for result in results:
            result.view(-1).zero_()
        return results

    assert not any(x.any() for x in step(grid(), tg.ones(2, 2, 3, 3), tg.ones(3, 2, 2, 2)))


def test_view_refuses_to_copy():
    with pytest.raises(RuntimeError, match="contiguous"):
        grid().T.view(-1)


def test_sibling_views_both_reach_the_base(wrap):
    @wrap
    def step(t):
        a, b = t.chunk(2)
        a *= 2
        b *= 3

    step(t := tg.ones(4))
    assert t.tolist() == [2, 2, 3, 3]


def test_unfold_and_expand_reach_the_base_unless_elements_repeat(wrap):
    x = tg.arange(5.0)
    wrap(lambda: x.unfold(0, 2, 3).add_(100))()
    wrap(lambda: x.expand(3, 5)[1].add_(1))()
    for write in (lambda: x.unfold(0, 3, 1).add_(1), lambda: x.expand(3, 5).add_(1)):
        with pytest.raises(RuntimeError, match=r"\.clone\(\)"):
            wrap(write)()
    assert x.tolist() == [101, 102, 3, 104, 105]


def test_one_element_keeps_its_value(wrap):
    @wrap
    def step(x):
        x[0], x[1] = x[1], x[0]
        total = x[0]
        total += x[1]
        x[2] += 10
        x[3].zero_()
        x.data[4].fill_(7)
        return total

    assert step(x := tg.arange(1.0, 6.0)).item() == 3
    assert x.tolist() == [2, 1, 13, 0, 7]


def test_a_graph_keeps_the_values_that_it_saw():
    x, w = tg.ones(3), tg.ones(2, requires_grad=True)
    loss = (x[:2] * w).sum()
    x += 5
    loss.backward()
    assert w.grad.tolist() == [1, 1]


def test_a_view_of_a_weight_follows_training(wrap):
    w = tg.ones(2, 3, requires_grad=True)
    tied, opt = w.T, optim.SGD([w], lr=0.25)

    @wrap
    def step():
        opt.zero_grad()
        (tied * tied).sum().backward()
        opt.step()

    for expected in (0.5, 0.25, 0.125):
        step()
        with tg.no_grad():
            assert (tied == expected).all()


def test_a_view_made_a_leaf_trains_and_writes_to_its_base(wrap):
    base = tg.ones(2, 2)
    row = base[0].requires_grad_()
    opt = optim.SGD([row], lr=0.25)

    @wrap
    def step():
        opt.zero_grad()
        (row[None] ** 2).sum().backward()
        opt.step()

    step(), step()
    assert base.tolist() == [[0.25, 0.25], [1, 1]] and row.grad.tolist() == [1, 1] and row.is_leaf


def test_a_view_follows_its_base_into_the_graph():
    buffer, w = tg.zeros(3), tg.ones(2, requires_grad=True)
    with tg.no_grad():
        head = buffer[:2]
    buffer[1:] = 3 * w
    head.sum().backward()
    assert w.grad.tolist() == [3, 0]


def test_a_view_cut_by_no_grad_refuses_a_recorded_write():
    h = tg.ones(3, requires_grad=True) * 2
    with tg.no_grad():
        head = h[:2]
    with pytest.raises(RuntimeError, match="taken under no_grad"):
        head *= 2


@pytest.mark.parametrize("transform", ["scan", "checkpoint"])
def test_an_outside_view_is_followed_in_a_body(transform, wrap):
    cache = tg.zeros(3)
    head = cache[:1]

    def body(carry, x):
        seen = head * 1
        cache.add_(x)
        return carry, seen + 10 * head

    @wrap
    def step(xs):
        if transform == "scan":
            return tg.scan(body, None, xs)[1]
        return tg.stack([tg.checkpoint(body)(None, x)[1] for x in xs])

    assert step(tg.ones(3)).ravel().tolist() == [10, 21, 32]
    assert head.tolist() == [3]


@pytest.mark.parametrize("mode", [tg.enable_grad, tg.no_grad])
def test_a_checkpoint_loses_no_write_to_its_arguments(mode, wrap):
    def block(x, cache):
        cache[0] = x.sum()
        return x * cache.sum()

    w, cache = tg.ones(2, requires_grad=True), tg.ones(3)
    step = wrap(mode()(lambda: tg.checkpoint(block)(w.detach() * 3, cache[1:]) * w))
    assert step().tolist() == [21, 21] and cache.tolist() == [1, 6, 1]
    assert tg.checkpoint(lambda head: cache.add_(1).sum() * 0 + head)(cache[:1]).item() == 2


def test_a_write_through_a_position_that_is_a_tensor(wrap):
    cache = tg.zeros(3, 2)
    step = wrap(lambda i: cache[i].add_(1).sum() + cache.expand(2, 3, 2)[0, i, :1].add_(1).sum())
    for i in (np.int64(1), np.int64(2), tg.tensor(1)):
        step(i)
    tg.scan(lambda _, i: (None, cache[i].mul_(10).sum()), None, tg.arange(2))
    assert cache.tolist() == [[0, 0], [40, 20], [2, 1]]


@pytest.mark.parametrize("take", [lambda x: x[0], lambda x: x.data[0].requires_grad_()])
def test_a_view_is_updated_through_data_again_and_again(take):
    whole = tg.ones(2, 2, requires_grad=True)
    row = take(whole)
    row.data -= 0.5
    row.data -= 0.25
    assert whole.tolist() == [[0.25, 0.25], [1, 1]]


def test_a_view_that_is_taken_again_keeps_its_gradients():
    h = tg.ones(2, 2, requires_grad=True) * 1
    x = h[:, :1]
    x.retain_grad()
    earlier = (x * 3).sum()
    h[:, 1] = 5
    (x * x).sum().backward(retain_graph=True)
    assert x.grad.tolist() == [[2], [2]] and tg.gradients(earlier, x).tolist() == [[3], [3]]


def test_a_view_is_frozen_and_cast_with_its_base():
    model = nn.Linear(2, 2)
    tied = model.weight.T
    assert not model.requires_grad_(False).weight.data.mul_(2).requires_grad and not tied.requires_grad
    model.requires_grad_(True).double()
    assert tied.dtype == tg.float64
    tied.sum().backward()
    assert model.weight.grad.tolist() == [[1, 1], [1, 1]]
    model.forward = lambda x: x @ tied
    assert check_gradients(model.float(), tg.ones(2))


def test_writes_that_stop_at_an_argument(wrap):
    def add(x):
        x += 1

    def replace(x):
        x.data = x.data + 1

    vector, matrix = tg.zeros(2), tg.zeros(2, 2)
    wrap(add)(vector[0]), wrap(replace)(matrix[0])
    assert not vector.any() and not matrix.any()


def test_a_step_notices_that_a_view_has_become_a_tensor_of_its_own(wrap):
    x = tg.zeros(2, 3)[:, 1:]
    step = wrap(lambda: x.reshape(-1).add_(1).sum())
    step()
    assert not x.any()
    x.data = tg.zeros(2, 2)
    step()
    assert x.all()


def test_kept_views_hold_no_old_values_of_their_base():
    buffer = tg.zeros(100, 1000)
    assert growth(lambda: buffer.add_(1)[0], 20) < buffer.size


def test_functional_call_leaves_the_module_and_its_inputs_alone():
    model = nn.Linear(2, 2, bias=False)
    model.weight.data = tg.ones(2, 2)
    for layer in (model, tg.jit(model)):
        assert tg.functional_call(layer, {"weight": 2 * tg.eye(2)}, model.weight[0]).tolist() == [2, 2]
    model.forward = lambda: in_thread(model.weight.tolist)
    assert tg.functional_call(model, {"weight": tg.eye(2)}) == [[1, 1], [1, 1]]

    norm = nn.BatchNorm1d(2)
    saved = norm.state_dict()
    tg.functional_call(norm, saved, tg.randn(4, 2))
    assert saved["running_mean"].all() and not norm.running_mean.any()


def test_a_transforms_result_is_no_view():
    x = grid()
    results = [
        tg.vmap(lambda row: row)(x),
        tg.checkpoint(lambda x: x.T)(x),
        tg.scan(lambda c, r: (c, r), 0, x)[1],
    ]
    x.zero_()
    assert all(result.max() == 5 for result in results)


def test_an_argument_that_overlaps_what_the_step_writes(wrap):
    tokens = tg.ones(2, 2)

    @wrap
    def step(row):
        tokens.mul_(2)
        return row.sum()

    assert [step(x).item() for x in (tg.ones(2), tokens[0], tokens[1])] == [2, 8, 16]
    both = wrap(lambda x, y: x.add_(1).sum() + y.sum())
    assert both(tokens[0], tg.zeros(2, 2)).item() == 18
    assert both(tokens[1], tokens).item() == 54


def test_a_loop_over_a_tensor_that_the_step_writes():
    state = tg.ones(3)
    assert tg.jit(lambda x: x + 0 * state.mul_(2).sum()).loop(state).tolist() == [1, 2, 4]


def test_functional_call_lends_weights_to_views_too():
    class Tied(nn.Module):
        def __init__(self):
            self.weight = nn.Parameter(tg.ones(3))
            self.head = self.weight[:2]

        def forward(self):
            return self.head

    model = Tied()
    saved = model.state_dict()
    assert tg.functional_call(model, {"weight": tg.zeros(3)}).tolist() == [0, 0]
    saved["weight"] += 1
    assert model().tolist() == [2, 2]


def test_a_view_kept_from_a_functional_call_has_the_lent_weights(wrap):
    class Keeping(nn.Module):
        def __init__(self):
            self.weight = nn.Parameter(tg.ones(2))

        def forward(self, keep):
            keep(self.weight[None])

    @wrap
    def gradient(w):
        kept = []
        tg.functional_call(model, {"weight": w}, kept.append)
        return tg.gradients((kept[0] ** 2).sum(), w)

    model = Keeping()
    assert gradient(tg.full(2, 3.0, requires_grad=True)).tolist() == [6, 6]


def test_data_of_another_shape_cuts_views_loose():
    w = nn.Parameter(tg.ones(3))
    old, outdated = w[:2], w[1:]
    w.data += 1
    assert old.tolist() == [2, 2]
    w.data = tg.zeros(5)
    w.data[:2] = old
    assert w.tolist() == [2, 2, 0, 0, 0] and old.tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="another shape"):
        outdated.tolist()


def test_data_of_a_computed_tensor_keeps_its_history(wrap):
    @wrap
    def slope(w):
        h = w * 3
        h.data = h.data.sign()
        return tg.gradients((h * h).sum(), w)

    assert slope(tg.tensor([-2.0, 5.0], requires_grad=True)).tolist() == [-6, 6]


def test_writing_a_leaf_into_a_tensor_makes_no_leaf_of_that():
    w, buffer = tg.ones(2, requires_grad=True), tg.zeros(2)
    buffer.copy_(w)
    buffer *= 3
    buffer.sum().backward()
    assert w.grad.tolist() == [3, 3]


def test_long_chains_of_views():
    x = base = tg.zeros(5001)
    for _ in range(5000):
        x = x[1:]
    x += 1
    base *= 2
    assert x.tolist() == [2]


# Snapshots.

SNAPSHOTS = [
    lambda model: model.weight.detach(),
    lambda model: model.weight.data,
    lambda model: model.state_dict()["weight"],
    lambda model: model.weight.detach().data.detach(),
    lambda model: model.weight.T.detach().T,
    lambda model: model.weight.data[None].detach()[0],
]


@pytest.mark.parametrize("take", SNAPSHOTS)
def test_a_write_to_a_snapshot_reaches_the_model(take, wrap):
    model = nn.Linear(2, 2)
    step = wrap(lambda value: take(model).copy_(value).mul_(2))
    for value in (1.0, 3.0):
        step(tg.full((2, 2), value))
        assert (model.weight == 2 * value).all() and model.weight.is_leaf


@pytest.mark.parametrize("take", [*SNAPSHOTS, lambda model: model.weight.data[0, 0]])
def test_a_snapshot_keeps_its_value_and_then_refuses_writes(take, wrap):
    model = nn.Linear(2, 2)
    step = wrap(lambda: model.weight.data.add_(1).sum())
    step(), step()
    snapshot = take(model)
    before = snapshot.tolist()
    step()
    with pytest.raises(RuntimeError, match=r"\.clone\(\)"):
        snapshot.zero_()
    assert snapshot.tolist() == before and model.weight.all()


def test_tied_weights_load_through_a_state_dict():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[1].weight = model[0].weight
    for entry in model.state_dict().values():
        entry.copy_(7)
    assert all((p == 7).all() for p in model.parameters())


def test_a_moving_average_through_state_dicts(wrap):
    model, average = nn.Linear(1, 1), nn.Linear(1, 1)
    model.weight.data.fill_(8), average.weight.data.zero_()

    @wrap
    def update():
        for old, new in zip(average.state_dict().values(), model.state_dict().values(), strict=True):
            old.mul_(0.5).add_(new, alpha=0.5)

    update(), update()
    assert average.weight.item() == 6


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_and_pickles_have_no_link(duplicate):
    x = tg.zeros(2, 2)
    for linked in (x[0], x.detach()):
        duplicate(linked).add_(1)
    assert not x.any()


def test_a_snapshot_of_a_slice_keeps_no_graph_alive():
    h = tg.ones(100, requires_grad=True).exp()
    kept, node = [h[:2].detach(), h[0].detach()], weakref.ref(h.node)
    del h
    assert node() is None
    assert kept[0].zero_().tolist() == [0, 0]


def growth(function, times):
    function()
    gc.collect()
    tracemalloc.start()
    kept = [function() for _ in range(times)]
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size / len(kept)


@pytest.mark.parametrize(
    "keep",
    [
        lambda p: p[:, 0].clone(),
        lambda p: tg.tensor(p[:, 0]),
        lambda p: p[np.arange(128), np.zeros(128, int)],
        lambda p: p[0].flatten()[:9].copy(),
        lambda p: p[:, 0].contiguous(),
        lambda p: p[0].flatten(),
        lambda p: p[0, 0],
    ],
)
@tg.no_grad()
def test_a_copy_of_a_few_probabilities_holds_only_itself(keep):
    assert growth(lambda: keep(tg.zeros(128, 500).add(1).softmax()), 5) < 20_000


def test_detaching_and_writing_in_a_loop_keeps_memory_flat():
    held = [tg.zeros(10_000)]

    def step():
        held[0] = held[0].detach()
        held[0] += 1

    assert growth(step, 100) < 5_000 and held[0][0] == 101


# Threads.


def in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def test_other_threads_see_and_keep_their_own_values_during_a_trace():
    w = tg.ones(3, requires_grad=True)
    seen = queue.SimpleQueue()  # Drawing a step would undo what it appends to a list.

    def other():
        seen.put((w.tolist(), w.grad))
        w.data += 10

    def function():
        w.sum().backward()
        w.data *= 5
        in_thread(other)
        return w * 1

    tg.draw(function)
    assert seen.get_nowait() == ([1, 1, 1], None) and w.tolist() == [11, 11, 11]


@pytest.mark.parametrize(
    "draw",
    [
        lambda: tg.rand(2000, dtype=tg.float64),
        tg.jit(lambda: tg.rand(2000, dtype=tg.float64)),
        lambda: tg.scan(lambda c, _: (c, tg.rand(100, dtype=tg.float64)), None, length=20)[1],
        lambda: tg.vmap(lambda _: tg.rand(100, dtype=tg.float64))(tg.zeros(20)),
        tg.checkpoint(lambda: tg.rand(2000, dtype=tg.float64)),
    ],
)
def test_threads_never_repeat_each_others_draws(draw):
    drawn, done = [], threading.Event()

    def loader():
        while not done.is_set() and len(drawn) < 500:
            drawn.append(tg.rand(2000, dtype=tg.float64).numpy())

    thread = threading.Thread(target=loader)
    draw()
    thread.start()
    ours = [draw().numpy().ravel() for _ in range(50)]
    done.set()
    thread.join()
    numbers = np.concatenate(drawn + ours)
    assert len(np.unique(numbers)) == len(numbers)


def test_a_users_op_draws_apart_from_the_compiled_step_around_it():
    noise = tg.primitive()(lambda x: x + tg.rand(50, dtype=tg.float64).numpy())
    step = tg.jit(lambda x: tg.stack([tg.rand(50, dtype=tg.float64), noise(x)]))
    numbers = np.stack([step(np.zeros(50)).numpy() for _ in range(3)])
    assert len(np.unique(numbers)) == numbers.size
