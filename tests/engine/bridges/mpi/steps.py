"""Users' own steps, for `mpiexec -n 3`. The short batches are also tried on two ranks and on one."""

import warnings
from functools import partial

import numpy as np
import pytest
from mpi4py import MPI

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.nn import functional as F

WORLD = MPI.COMM_WORLD
ROWS = np.random.default_rng(0)
X, Y = ROWS.normal(size=(64, 4)), ROWS.integers(3, size=64)
CASES = {}


class Alone:
    """The reference: one process that knows nothing of ranks."""

    rank, size = 0, 1

    def __init__(self, *parts):
        pass

    def average_gradients(self, rows, *values):
        return values

    def share(self, batch):
        return batch

    def join(self, output, rows):
        return output


def case(function):
    CASES[function.__name__] = function
    return function


def like_one_process(train):
    """`train(Ranks, jit)` gives what must be the same without ranks. The last of three ranks runs eagerly."""

    def check(comm):
        tg.manual_seed(0)
        expected = train(Alone, lambda step: step)
        tg.manual_seed(comm.rank)  # Only rank 0 starts from the reference's weights.
        found = train(partial(tg.Ranks, comm=comm), tg.jit if comm.rank < 2 else lambda step: step)
        for ours, theirs in zip(found, expected, strict=True):
            assert (ours is None) == (theirs is None)
            if ours is not None:
                np.testing.assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), 1e-9, 1e-11)

    CASES[train.__name__] = check


def network(*middle):
    return nn.Sequential(nn.Linear(4, 5), *middle, nn.Tanh(), nn.Linear(5, 3)).double()


@like_one_process
def short_batches_with_clipping(Ranks, jit):
    model = network()
    optimizer = optim.AdamW(model.parameters(), lr=0.1)
    schedule = optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
    ranks = Ranks(model, optimizer, schedule)

    @jit
    def step(x, y):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        (loss,) = ranks.average_gradients(len(x), loss)
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        schedule.step()
        return loss

    losses = [step(*ranks.share((tg.tensor(X[:n]), tg.tensor(Y[:n])))) for n in (7, 7, 1)]
    return [*losses, *model.parameters()]


@like_one_process
def padding_and_no_rows(Ranks, jit):
    model = network()
    optimizer = optim.SGD(model.parameters(), lr=0.5)
    ranks = Ranks(model, optimizer)

    @jit
    def step(x, y):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        ranks.average_gradients((y != -100).sum())
        optimizer.step()

    step(*ranks.share((tg.tensor(X[:6]), tg.tensor([-100, -100, -100, 1, 2, 0]))))
    last = slice(0 if ranks.rank else 2)
    step(tg.tensor(X[last]), tg.tensor(Y[last]))
    return [*model.parameters()]


@like_one_process
def accumulation(Ranks, jit):
    model = network()
    optimizer = optim.SGD(model.parameters(), lr=0.5, momentum=0.9)
    ranks = Ranks(model, optimizer)

    @jit
    def step(x, y, is_last):
        F.cross_entropy(model(x), y).backward()
        if is_last:
            ranks.average_gradients(len(x))
            optimizer.step()
            optimizer.zero_grad()

    for i in range(4):
        rows = slice(7 * i, 7 * i + 7)
        step(*ranks.share((tg.tensor(X[rows]), tg.tensor(Y[rows]))), i % 2 == 1)
    return [*model.parameters()]


@like_one_process
def heads_that_only_some_ranks_use(Ranks, jit):
    heads = nn.ModuleList(nn.Linear(4, 1, bias=False) for _ in range(3)).double()
    optimizer = optim.AdamW(heads.parameters(), lr=0.1, weight_decay=0.5)
    ranks = Ranks(heads, optimizer)

    @jit
    def step(x, chosen):
        optimizer.zero_grad()
        (sum(heads[int(name)](x).square().mean() for name in chosen) / len(chosen)).backward()
        ranks.average_gradients(len(chosen))
        nn.utils.clip_grad_norm_(heads.parameters(), 0.1)
        optimizer.step()

    seen = []
    for chosen in ("001111", "000000", "001111"):  # Nobody uses the last head.
        step(tg.tensor(X[:2]), ranks.share(chosen))
        seen += [head.weight.grad for head in heads]
    return [*seen, *heads.parameters()]


@like_one_process
def branches_that_follow_the_data(Ranks, jit):
    model = nn.ModuleList(nn.Linear(4, 1) for _ in range(2)).double()
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    ranks = Ranks(model, optimizer)

    @jit
    def step(x):
        optimizer.zero_grad()
        outputs = [tg.cond(row[0] > 0, model[0], model[1], row) for row in x]
        tg.stack(outputs).square().mean().backward()
        ranks.average_gradients(len(x))
        optimizer.step()

    for start in (0, 6, 12):
        step(ranks.share(tg.tensor(X[start : start + 6])))
    return [*model.parameters()]


@like_one_process
def two_optimisers_in_two_steps(Ranks, jit):
    maker, critic = nn.Linear(4, 4).double(), nn.Linear(4, 1).double()
    making, judging = (optim.SGD(x.parameters(), lr=0.1, weight_decay=0.1) for x in (maker, critic))
    ranks = Ranks(maker, critic, making, judging)

    @jit
    def judge(x):
        (critic(maker(x).detach()) - critic(x)).tanh().mean().backward()
        ranks.average_gradients(len(x))
        judging.step()
        judging.zero_grad()

    @jit
    def make(x):
        (-critic(maker(x))).tanh().mean().backward()
        ranks.average_gradients(len(x))
        making.step()
        making.zero_grad()
        judging.zero_grad()

    for _ in range(2):
        judge(x := ranks.share(tg.tensor(X[:7])))
        make(x)
    return [*maker.parameters(), *critic.parameters()]


@like_one_process
def a_loss_over_pairs_of_rows(Ranks, jit):
    model = network()
    optimizer = optim.SGD(model.parameters(), lr=0.5)
    ranks = Ranks(model, optimizer)

    @jit
    def step(x):
        optimizer.zero_grad()
        own = ranks.share(x)
        z = ranks.join(model(own), len(x))
        F.cross_entropy(z @ z.T, tg.arange(len(x))).backward()
        ranks.average_gradients(len(own))
        optimizer.step()

    for rows in (7, 3):
        step(tg.tensor(X[:rows]))
    return [*model.parameters()]


@like_one_process
def a_native_loop(Ranks, jit):
    model = network()
    optimizer = optim.SGD(model.parameters(), lr=0.5)
    ranks = Ranks(model, optimizer)

    @jit
    def step(*batch):
        x, y = ranks.share(batch)
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        ranks.average_gradients(len(x))
        optimizer.step()

    x, y = tg.tensor(X), tg.tensor(Y)
    if hasattr(step, "loop"):
        step.loop(x, y, batch_size=9)
    else:
        for batch in zip(x.split(9), y.split(9), strict=True):
            step(*batch)
    return [*model.parameters()]


@like_one_process
def sizes_that_vary_on_one_rank(Ranks, jit):
    model = nn.Linear(4, 1).double()
    optimizer = optim.SGD(model.parameters(), lr=0.1)
    ranks = Ranks(model, optimizer)

    @jit
    def step(x):
        optimizer.zero_grad()
        (model(x) - 1).square().mean().backward()
        ranks.average_gradients(len(x))
        optimizer.step()

    for end in range(20, 60):  # Rank 0 has all the rows but the first few.
        start, stop = (ranks.rank - 1, ranks.rank) if ranks.rank else (ranks.size - 1, end)
        if ranks.rank == 1 and end == 30:
            tg.profile(step, tg.tensor(X[:1]))
        step(tg.tensor(X[start:stop]))
    assert getattr(step, "compilations", 0) <= 5
    return [*model.parameters()]


@like_one_process
def an_unused_parameter_and_an_update_outside_the_step(Ranks, jit):
    used, unused = nn.Linear(4, 1).double(), nn.Linear(4, 1).double()
    optimizer = optim.AdamW([*used.parameters(), *unused.parameters()], lr=0.1)
    ranks = Ranks(optimizer)

    @jit
    def step(x):
        used(x).square().mean().backward()
        ranks.average_gradients(len(x))

    for start in (0, 7):  # Averaging after each part of an accumulation is right too.
        step(ranks.share(tg.tensor(X[start : start + 7])))
    optimizer.step()
    return [used.weight, unused.weight, unused.weight.grad]


@case
def what_would_be_wrong_is_refused(comm):
    model = nn.Linear(4, 1)
    ranks = tg.Ranks(model, comm=comm)

    @tg.jit
    def decay():
        ranks.average_gradients(1)
        if model.bias.grad is not None:
            model.bias.data -= 0.1 * (model.bias.grad + model.bias.data)

    with pytest.raises(tg.CheckError, match="no rank has a gradient"):
        decay()
    loss = tg.checkpoint(lambda x: ranks.join(model(x), 6).square().sum())(ranks.share(tg.ones(6, 4)))
    with pytest.raises(tg.RankError, match="repeat an exchange"):
        loss.backward()


@case
def dropout_and_batch_norm(comm):
    tg.manual_seed(0)
    model = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout()).double()
    ranks = tg.Ranks(model, comm=comm)
    output = model(ranks.share(tg.tensor(X[:13])))
    output.mean().backward()
    ranks.average_gradients(len(output))
    masks = ranks.gather((output[:4] == 0).numpy().tobytes())
    assert len(set(masks)) == ranks.size
    np.testing.assert_allclose(model[0].running_mean.numpy(), 0.1 * X[:13].mean(0))
    assert len(set(ranks.gather(model[0].running_var.numpy().tobytes()))) == 1


@case
def optimiser_state_comes_from_rank_0(comm):
    model = network()
    optimizer = optim.Adam(model.parameters(), lr=0.1 + comm.rank)
    if comm.rank == 0:
        model(tg.tensor(X)).sum().backward()
        optimizer.step()
    ranks = tg.Ranks(model, optimizer, comm=comm)
    moment = optimizer.state[model[0].weight]["exp_avg"].numpy()
    assert moment.any() and optimizer.lr == 0.1
    assert len(set(ranks.gather(moment.tobytes()))) == 1


@case
def weights_are_held_together(comm):
    model = network()
    model.register_buffer("cache", tg.zeros(2), persistent=False)
    ranks = tg.Ranks(model, comm=comm)
    model.cache = tg.ones(1 + comm.rank)
    for exchange in (ranks.average_gradients, tg.jit(lambda rows: ranks.average_gradients(rows))):
        model[0].weight.data *= 1 + 1e-9 * comm.rank
        exchange(1)
        assert len(set(ranks.gather(model[0].weight.detach().numpy().tobytes()))) == 1
    model[0].bias.data += comm.rank
    with pytest.raises(tg.RankError, match=r"0\.bias differs between rank 0 and rank 1"):
        exchange(1)


@case
def ranks_out_of_step_all_raise(comm):
    with pytest.raises(tg.RankError, match=r"rank 0 synchronizes 5 numbers.*rank 1 synchronizes 10 numbers"):
        tg.Ranks(nn.Linear(4, 1 + comm.rank), comm=comm)
    ranks = tg.Ranks(network(), comm=comm)
    with pytest.raises(tg.RankError, match="rank 0 calls gather, but rank 1 averages"):
        (ranks.average_gradients if comm.rank else ranks.gather)(1)


if __name__ == "__main__":
    warnings.simplefilter("error", tg.RecompileWarning)
    for check in CASES.values():
        check(WORLD)
    CASES["short_batches_with_clipping"](WORLD.Split(WORLD.rank // 2))
    ranks = tg.Ranks(network())
    if WORLD.rank != 1:
        with pytest.raises(tg.RankError, match="rank 1 has ended"):
            ranks.average_gradients(1)
        print(len(CASES), "cases hold")
