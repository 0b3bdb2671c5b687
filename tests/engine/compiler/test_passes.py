"""Each pass by itself: what it changes in a small program, on one fixed processor."""

import subprocess
import sys

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.compiler import debug, pipeline
from tinygrad_hw.compiler.codegen.native import Target
from tinygrad_hw.compiler.ir import values as ir
from tinygrad_hw.compiler.ir.verifier import InvalidIR
from tinygrad_hw.compiler.passes.statements import Fallback, Repeat
from tinygrad_hw.nn import functional as F

PASSES = pipeline.passes(Target("x86_64-unknown-linux-gnu", "haswell", "+avx,+avx2", cores=2))


def before(name, function, *arguments):
    """What the pass of this name is given. The function is traced, but never compiled to machine code."""

    class Lowered(Exception):
        pass

    def stop(_, graph):
        raise Lowered(graph)

    with debug.after_each_pass(stop), pytest.raises(Lowered) as caught:
        tg.jit(function)(*arguments)
    names = list(PASSES)
    return pipeline.run({x: PASSES[x] for x in names[1 : names.index(name)]}, caught.value.args[0])


def apply(name, given):
    return pipeline.run({name: PASSES[name]}, given)


def after(name, function, *arguments):
    return apply(name, before(name, function, *arguments))


def lines(ir):
    return debug.format_ir(ir).splitlines()


def test_lower_makes_a_product_a_sum_over_views():
    assert lines(before("inline", lambda a, b: a @ b, tg.ones(2, 3), tg.ones(3, 4))) == [
        "%0: float32[2, 3] = input",
        "%1: float32[3, 4] = input",
        "%5: float32[2, 4, 3] = %0[i0, i2]",
        "%6: float32[2, 4, 3] = %1[i2, i1]",
        "%7: float32[2, 4, 3] = multiply(%5, %6)",
        "%8: float32[2, 4] = add.reduce(%7)",
        "return %8",
    ]


def test_lower_shares_equal_values_and_copies_a_duplicate_output():
    graph = before("inline", lambda x: (x.exp(), x.exp()), tg.ones(3))
    assert lines(graph) == [
        "%0: float32[3] = input",
        "%1: float32[3] = exp(%0)",
        "%2: float32[3] = copy(%1)",
        "return %1, %2",
    ]


def test_inline_computes_a_map_inside_the_sum_that_uses_it():
    assert lines(after("inline", lambda x: x[::-1].exp().sum(axis=1), tg.ones(2, 3))) == [
        "result %3: float32[2]",
        "argument %0: float32[2, 3]",
        "for i0 < 2, i1 < 3:",
        "  t0 = %0[-i0 + 1, i1]",
        "  t1 = exp(t0)",
        "  %3[i0] = add.reduce(t1) over i1",
    ]


def test_inline_stores_a_costly_value_that_a_broadcast_would_compute_again():
    plan = after("inline", lambda x, y: x.exp() * y, tg.ones(3), tg.ones(5, 3))
    assert [kernel.loops for kernel in plan.statements] == [(3,), (5, 3)]


def test_schedule_merges_kernels_and_drops_the_store_between_them():
    def function(x):
        shared = x.exp()
        return shared + 1, shared + 2

    plan = before("schedule", function, tg.ones(5))
    assert len(plan.statements) == 3
    (kernel,) = apply("schedule", plan).statements
    assert kernel.writes == plan.results


def test_schedule_puts_an_update_after_all_that_can_fail():
    total = tg.zeros(5)

    def function(x):
        total.add_(x)
        return tg.lgamma(x)

    plan = before("schedule", function, tg.ones(5))
    assert plan.statements[0].writes == [plan.uncommitted[0]] and isinstance(plan.statements[1], Fallback)
    plan = apply("schedule", plan)
    ((old, new),) = plan.state
    assert old in plan.statements[-1].reads and plan.statements[-1].writes == [new]


def test_schedule_copies_state_that_cannot_be_overwritten_in_place():
    state = tg.zeros(5)
    plan = after("schedule", lambda x: state.copy_(state[::-1] + x).sum(), tg.ones(5))
    ((_, new),) = plan.state
    assert plan.statements[-1].is_copy and plan.statements[-1].writes == [new]


def test_expand_scans_repeats_the_body_and_hoists_what_does_not_change():
    def function(start, xs, w):
        return tg.scan(lambda carry, x: (carry * w.exp().sum() + x, None), start, xs)[0]

    plan = before("expand_scans", function, tg.ones(3), tg.ones(7, 3), tg.ones(5))
    assert any(isinstance(x, Fallback) for x in plan.statements)
    plan = apply("expand_scans", plan)
    _, hoisted, body, _ = plan.statements  # The others copy the carry in and out.
    assert hoisted.loops == (5,) and not hoisted.within
    assert [repeat.count for repeat in body.within] == [7]
    assert "    t0 = %1[r0, i0]" in lines(plan)


def test_collect_constants_gives_slots_to_arrays_but_not_to_numbers():
    plan = after("collect_constants", lambda x: x * tg.arange(3.0) + 2, tg.ones(3))
    assert [array.tolist() for array in plan.own.values()] == [[0, 1, 2]]


def two_layers(x, w):
    return ((x @ w).tanh() @ w).sum(axis=0)


def test_divide_takes_chunks_of_the_batch_through_both_layers():
    plan = after("divide", two_layers, tg.ones(512, 64), tg.ones(64, 64))
    first, second = [kernel for kernel in plan.statements if kernel.loops[1:] == (64, 64)]
    threads, chunks = first.within
    assert second.within == first.within and threads.parallel and threads.count == 2
    assert chunks.count * first.loops[0] == 512
    assert first.writes[0].shape == (first.loops[0], 64)  # Only the chunk at hand exists.


def test_divide_leaves_a_small_program_alone():
    plan = before("divide", two_layers, tg.ones(8, 4), tg.ones(4, 4))
    assert apply("divide", plan).statements == plan.statements


@pytest.mark.parametrize(
    ("length", "dtype", "loops"),
    [
        (4096, np.float32, [(4096,)]),
        (5000, np.float32, [(4, 1024), (904,), (5,)]),
        (5000, np.int64, [(5000,)]),
    ],
)
def test_block_sums_splits_only_long_sums_of_floats(length, dtype, loops):
    plan = after("block_sums", lambda x: x.sum(), tg.ones(length, dtype=dtype))
    assert [kernel.loops for kernel in plan.statements] == loops


def one_row_step():
    w = tg.ones(128, 128)

    def step(x):
        w.sub_((w * x).sum(axis=1).tanh()[:, None] * x)

    return step


def test_look_ahead_moves_the_product_into_the_update():
    plan = before("look_ahead", one_row_step(), tg.ones(128))
    product, *_ = plan.statements
    plan = apply("look_ahead", plan)
    assert plan.prologue == [product] and product not in plan.statements
    assert plan.statements[-1].writes == [plan.state[0][1], *product.writes]


def test_lay_out_runs_contiguous_loops_as_one_along_the_lanes():
    assert "for i0.i1 < 60 (8 lanes):" in lines(after("lay_out", lambda x: x + 1, tg.ones(6, 10)))


def test_lay_out_transposes_an_operand_that_is_read_across_its_rows():
    copy, product = after("lay_out", lambda a, b: a @ b.T, tg.ones(64, 32), tg.ones(48, 32)).statements
    assert copy.across and product.kernel.loads[1].value in copy.kernel.writes


def test_tile_fills_most_of_the_registers_with_sums():
    (product,) = after("tile", lambda a, b: a @ b, tg.ones(48, 16), tg.ones(16, 48)).statements
    assert len(product.tile) == 2 and np.prod(list(product.tile.values())) == 12


def test_tile_takes_the_rows_that_share_a_cache_line():
    def product(a, b):
        return (a[:, :, :, None] * b[:, None, None, :]).sum(0).permute(1, 0, 2)

    (nest,) = after("tile", lambda a, b: product(a[:, :, :16], b), tg.ones(20, 12, 64), tg.ones(20, 16)).nests
    assert [loop.size for loop in nest.tile] == [16, 16]


@pytest.mark.parametrize(("depth", "offsets"), [(128, [range(64, 128, 64)]), (8, [])])
def test_prefetch_tiles_asks_for_the_next_columns_of_a_large_operand(depth, offsets):
    plan = after("prefetch_tiles", lambda a, b: a @ b, tg.ones(6, depth), tg.ones(depth, 160))
    assert [list(nest.prefetches.values()) for nest in plan.nests] == [offsets]
    assert lines(plan)[-1].endswith("64 bytes on") == bool(offsets)


@pytest.mark.parametrize(("size", "is_parallel"), [(2**8, False), (2**18, True)])
def test_parallelize_takes_only_a_large_kernel(size, is_parallel):
    (nest,) = after("parallelize", lambda x: x + 1, tg.ones(size)).statements
    assert (nest.parallel is not None) == is_parallel


def chain(x):
    for _ in range(6):
        x = x @ x
    return x


def test_allocate_reuses_the_memory_of_dead_values():
    plan = after("allocate", chain, tg.ones(16, 16))
    offsets = [buffer.offset for buffer in plan.buffers.values() if buffer.slot is None]
    assert len(offsets) == 5 and len(set(offsets)) == 2


def test_link_writes_equal_kernels_once():
    module = after("link", chain, tg.ones(16, 16))
    assert module.text.count("call void @kernel") == 6
    assert module.text.count("define internal") == 1


def first(values, kind):
    return next(x for x in values if isinstance(x, kind))


def shift(access, by):
    access.index = tuple((*row[:-1], row[-1] + by) for row in access.index)


def share_memory(plan):
    a, b, *_ = (buffer for buffer in plan.buffers.values() if buffer.slot is None)
    b.offset = a.offset


def in_parallel(plan):
    plan.statements[0].within = (Repeat(2, parallel=True),)


# The pass that would be given the damaged program, the damage, and the verifier's complaint.
DAMAGE = [
    ("inline", lambda graph: graph.values.reverse(), "comes before one of its operands"),
    ("inline", lambda graph: shift(first(graph.values, ir.Reindex), 1), "from 1 to 16 on an axis of 16"),
    ("inline", lambda graph: setattr(first(graph.values, ir.Map), "shape", (3,)), "differs in shape"),
    ("inline", lambda graph: graph.results.append(graph.arguments[0]), "has no kernel to store it"),
    ("divide", lambda plan: plan.statements.reverse(), "reads a value that nothing has written"),
    ("divide", lambda plan: plan.statements.pop(), "is never written"),
    ("divide", lambda plan: plan.statements[0].terms.reverse(), "uses a term before it is computed"),
    ("divide", lambda plan: shift(plan.statements[0].loads[0], -1), "from -1 to 14 on an axis of 16"),
    ("divide", in_parallel, "lets several threads write one element"),
    ("tile", lambda plan: plan.statements[0].loops.pop(), "does not run each of its loops once"),
    ("tile", lambda plan: plan.statements[0].loops.reverse(), "has a kept loop inside a reduced one"),
    ("link", share_memory, "overlaps a live one"),
]


@pytest.mark.parametrize(("name", "damage", "complaint"), DAMAGE)
def test_the_verifier_names_the_pass_and_the_broken_rule(name, damage, complaint):
    program = before(name, chain, tg.ones(16, 16))
    damage(program)
    with pytest.raises(InvalidIR, match=f"after my_pass: .*{complaint}"):
        debug.verify_ir("my_pass", program)


def test_the_verifier_reads_llvm_text():
    module = after("link", chain, tg.ones(4, 4))
    with pytest.raises(InvalidIR, match="after link"):
        debug.verify_ir("link", module._replace(text=module.text.replace("ret i32 0", "ret i64 0")))


def test_every_pass_is_observed_and_printed_also_for_the_body_of_a_scan():
    def function(x, rows):
        joined = tg.concatenate([tg.lgamma(x)[rows], x.T.reshape(2, 3)])
        return tg.scan(lambda total, row: (total + row, total), x[0], joined)

    texts = {}
    with debug.after_each_pass(lambda name, program: texts.update({name: debug.format_ir(program)})):
        tg.jit(function)(tg.ones(2, 3), tg.tensor([1, 0]))
    assert [name for name in texts if "/" not in name] == list(PASSES) and "scan/schedule" in texts
    assert all(word in texts["lower"] for word in ("numpy", "check", "gather", "assemble", "flat"))
    assert all(word in texts["allocate"] for word in ("numpy", "check", "repeat r0 < 4:", "arena + "))


def test_users_load_neither_printers_nor_verifiers():
    program = (
        "import sys, tinygrad_hw as tg; tg.jit(tg.exp)(tg.ones(2)); "
        "print([x for x in sys.modules if '.compiler.' in x and x.endswith(('printer', 'verifier'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def add_to_rows(table, rows):
    return tg.grad(lambda table: table[rows].square().sum())(table)


def set_rows(table, rows):
    table = table.copy()
    table[rows] = rows[:, None].astype(np.float32)
    return table


def add_windows(x):
    return tg.grad(lambda x: F.avg_pool2d(x, 3, stride=1).square().sum())(x)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [(add_to_rows, [(4, 32), 2**15]), (set_rows, [(2**13, 64), 2**14]), (add_windows, [(1, 1, 512, 512)])],
)
def test_parallelize_leaves_writes_that_may_collide_to_one_thread(function, shapes):
    arguments = [tg.ones(shapes[0]), *(tg.zeros(count, dtype=np.int64) for count in shapes[1:])]
    plan = before("divide", function, *arguments)  # Undivided, so that each kernel is judged by itself.
    nests = apply("parallelize", apply("lay_out", plan)).nests
    colliding = [x for x in nests if x.kernel.accumulate or x.kernel.stores[0][0].rows]
    assert colliding and all(nest.parallel is None for nest in colliding)
    assert all(np.prod(nest.kernel.loops) >= 2**20 for nest in colliding)  # Their size is not the reason.
