"""Kernels outside the divided stages: strips, teams, and the barriers that those save."""

import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler import debug, tuning
from tinygrad_hw.compiler.codegen import native
from tinygrad_hw.compiler.ir.verifier import InvalidIR


def plan_for(patch, cores):
    """Without `divide`, or the blocks of a small cache, which would take the kernels first."""
    target = native.host()._replace(cores=cores, cache_bytes=2**20)
    patch.setattr(native, "host", lambda: target)
    patch.setattr(tuning, "BARRIER_COST", 2**60)


def planned(function, *arguments):
    plans = {}
    with debug.after_each_pass(plans.__setitem__):
        tg.jit(function).kernels(*arguments)
    return plans["allocate"]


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
