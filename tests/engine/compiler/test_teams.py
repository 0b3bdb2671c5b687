"""Kernels outside the divided stages: strips, teams, and the barriers that those save."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler import debug, tuning
from tinygrad_hw.compiler.codegen import native
from tinygrad_hw.compiler.ir.verifier import InvalidIR


def plan_for(patch, cores, **constants):
    """Without `divide`, which would take the kernels first."""
    target = native.host()._replace(cores=cores)
    patch.setattr(native, "host", lambda: target)
    for name, value in {"BARRIER_COST": 2**60, **constants}.items():
        patch.setattr(tuning, name, value)


def planned(function, *arguments):
    plans = {}
    with debug.after_each_pass(plans.__setitem__):
        tg.jit(function).kernels(*arguments)
    return plans["allocate"]


def scanned(x, w):
    def step(carry, item):
        return (carry[0] @ w % 7 + item, (carry[1] * item) % 5), carry[0] - carry[1]

    return tg.scan(step, (x[0], x[-1]), x)[1]


BLOCKS = {
    "product": lambda x, w: x @ w,
    "branches": lambda x, w: (x @ w) * (x @ w.T) + x.sum(axis=1, keepdims=True),
    "transposed": lambda x, w: x + (x @ x.mT) @ x,
    "looked up": lambda x, w: x + w[x[..., 0].astype(np.int64) % len(w)],
    "joined": lambda x, w: tg.concatenate([x[:, 1:], 2 * x[:, :1]], axis=1),
    "scan": scanned,
}


@settings(max_examples=12)
@given(
    st.lists(st.sampled_from(sorted(BLOCKS)), min_size=1, max_size=3),
    st.tuples(st.sampled_from([2, 3]), st.sampled_from([2, 13, 29]), st.sampled_from([3, 20, 45])),
    st.sampled_from([2, 7, 64]),
    st.sampled_from([1, 50]),
)
def test_random_graphs_agree_with_eager_code_however_finely_they_are_shared(same, names, shape, cores, grain):
    def train(wrap):
        rng = np.random.default_rng(0)
        w = nn.Parameter(rng.integers(-2, 3, (shape[-1],) * 2).astype(float))
        x = tg.tensor(rng.integers(0, 5, shape).astype(float))

        @wrap
        def step(x):
            for name in names:
                x = BLOCKS[name](x, w)
                x = x - 5 * (x.detach() // 5)
            slope = tg.gradients((x * x).sum() + w.sum(), w)
            with tg.no_grad():
                w.copy_((w + tg.sign(slope)) % 3)
            return x.detach(), slope

        return [*step(x), *step(x), w]

    with pytest.MonkeyPatch.context() as patch:
        plan_for(patch, cores, GRAIN=grain, NEAR_STATE=0)
        same(train(tg.jit), train(lambda f: f))


def test_a_second_loop_is_cut_if_the_first_is_too_short_for_the_cores(monkeypatch):
    plan_for(monkeypatch, 32)
    (product,) = planned(tg.matmul, tg.ones(128, 256), tg.ones(256, 384)).nests
    assert product.parallel.strips > 1 and product.parallel.iterations >= product.parallel.most >= 16


def updates(count):
    weights = [nn.Parameter(tg.ones(64, 64 + i)) for i in range(count)]
    opt = optim.Adam(weights)
    for weight in weights:
        weight.grad = tg.ones_like(weight)
    return opt.step


def test_the_updates_of_many_small_weights_share_one_barrier(monkeypatch):
    plan_for(monkeypatch, 8)
    nests = [nest for nest in planned(updates(12)).nests if nest.kernel.loops]
    (team,) = {nest.team for nest in nests}
    assert len(nests) >= 12 and len(set(team.owners.values())) == team.parts > 1


def test_a_little_work_forms_no_team(monkeypatch):
    plan_for(monkeypatch, 64)
    assert not any(nest.team or nest.parallel for nest in planned(updates(2)).nests)


def test_the_verifier_refuses_a_team_whose_kernels_depend_on_each_other(monkeypatch):
    plan_for(monkeypatch, 2)
    plan = planned(lambda x: (x @ x) * (x @ x.tanh()), tg.ones(256, 256))
    team = next(nest.team for nest in plan.nests if nest.team)
    for nest in plan.nests:
        nest.team = team
    with pytest.raises(InvalidIR, match="depends on another of its team"):
        debug.verify_ir("allocate", plan)


@pytest.mark.parametrize(("layers", "is_shared"), [(2, False), (16, True)])
def test_products_with_one_row_are_shared_once_the_weights_outgrow_the_cache(monkeypatch, layers, is_shared):
    plan_for(monkeypatch, 2)
    model = nn.Sequential(*(nn.Linear(320, 320) for _ in range(layers)))
    with tg.no_grad():
        products = [nest for nest in planned(lambda x: model(x), tg.ones(320)).nests if nest.kernel.reduced]
    assert [bool(nest.parallel) for nest in products] == [is_shared] * layers


def test_threads_share_the_columns_of_a_wide_scatter(monkeypatch, like_eager):
    plan_for(monkeypatch, 8)
    rows, table = tg.randint(0, 5, 4096), tg.ones(5, 256)
    slope = tg.grad(lambda table, rows: (table[rows] * rows[:, None]).sum())
    (scatter,) = (nest for nest in planned(slope, table, rows).nests if nest.kernel.may_collide)
    assert scatter.parallel.loop.size == 256
    like_eager(lambda wrap: wrap(slope)(table, rows))
