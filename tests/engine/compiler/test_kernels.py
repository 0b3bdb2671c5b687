"""The stages of the compiler: what gets fused, and that the code is right for any shape and processor."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import binding as llvm

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.compiler import tuning
from tinygrad_hw.compiler.codegen import native
from tinygrad_hw.nn import functional as F

sizes = st.sampled_from([1, 2, 3, 7, 8, 15, 16, 17, 31, 33, 64, 70, 131])


def kernels(function, *args):
    return tg.jit(function).kernels(*args).splitlines()


def test_elementwise_ops_fuse_into_one_kernel():
    assert len(kernels(lambda x, y: tg.tanh(x * y + 1)[::2] * 2, tg.randn(9, 40), tg.randn(40))) == 1


def test_a_reduction_computes_its_own_terms():
    (only,) = kernels(lambda x, y: (x[:, None] - y).square().sum(axis=2), tg.randn(9, 40), tg.randn(5, 40))
    assert "subtract square add.reduce" in only


def test_a_one_row_update_is_one_pass_over_the_weights():
    model = nn.Linear(100, 60, bias=False)
    opt = optim.Adam(model.parameters())
    lines = kernels(
        lambda x: (opt.zero_grad(), model(x).square().sum().backward(), opt.step()), tg.randn(100)
    )
    assert len([line for line in lines if "map" in line and ("60 x 100" in line or "6000" in line)]) == 1


@pytest.mark.parametrize("swapped", [False, True])
def test_reshapes_to_matrices_and_back_copy_nothing(same, swapped):
    def function(x, w):
        x = x.swapaxes(0, 1) if swapped else x
        return (x.reshape(-1, 32) @ w).reshape(*x.shape[:2], 16), x.reshape(-1, 32).sum(axis=0)

    x, w = tg.randn(5, 7, 32), tg.randn(32, 16)
    same(tg.jit(function)(x, w)[1], function(x, w)[1])
    assert not [line for line in kernels(function, x, w) if "copy" in line and "32/" in line]


def test_kernels_that_differ_in_one_number_or_offset_are_not_taken_for_one(same):
    def function(x):
        return x[:4] * 0.0, x[:4] * -0.0, x[1:5] * 2, x[:4] * 2, x[::2] * 2, x[:4].max(), x[:4].min()

    for compiled, eager in zip(tg.jit(function)(x := tg.arange(1.0, 9.0)), function(x), strict=True):
        assert compiled.numpy().tobytes() == eager.numpy().tobytes()


def test_identical_kernels_are_emitted_once_and_buffers_are_reused(monkeypatch):
    monkeypatch.setattr(tuning, "BARRIER_COST", 10**9)  # Threads would each have buffers of their own.
    texts, load = [], native.load
    monkeypatch.setattr(native, "load", lambda text, target: texts.append(text) or load(text, target))

    def chain(x, w):
        for _ in range(50):
            x = tg.tanh(x @ w)
        return x

    program = tg.jit(chain).find((tg.randn(32, 32), tg.randn(32, 32)), {})[0].program
    assert len(program.statements) == 100 and texts[0].count("(ptr noalias %p0") <= 4
    assert program.own[-1].nbytes < 4 * 32 * 32 * 4


@pytest.mark.parametrize("rows", [1, 5, 70])
def test_a_result_may_overwrite_an_operand_of_another_rank(like_eager, rows):
    def scenario(wrap):
        model = nn.Sequential(
            nn.Conv1d(3, 20, 5), nn.GELU(), nn.LayerNorm(33), nn.Flatten(), nn.Linear(660, 7)
        ).double()
        return wrap(lambda x: tg.gradients(model(x).tanh().sum(), model.parameters()))(tg.randn(rows, 3, 37))

    like_eager(scenario)


@pytest.mark.parametrize(
    ("cuts", "count"),
    [(np.s_[:4, 4:9, 9:], 3), (np.s_[3::-1, 9:], 3), (np.s_[:5, 4:], 3), (np.s_[::2, 1::2], 2)],
)
def test_the_gradients_of_slices_are_written_into_one_array(same, cuts, count):
    slope, x = tg.grad(lambda x: sum(x[:, cut].sin().sum() for cut in cuts)), tg.randn(3, 12)
    same(tg.jit(slope)(x), slope(x))
    assert len(kernels(slope, x)) == count


def test_a_long_chain_needs_no_recursion():
    def chain(x):
        for _ in range(3000):
            x = x + 1
        return x

    assert tg.jit(chain)(np.zeros(3)).tolist() == [3000] * 3


@settings(max_examples=60)
@given(
    sizes, sizes, sizes, st.sampled_from(["f4", "f8", "i8"]), st.lists(st.booleans(), min_size=3, max_size=3)
)
def test_products_of_any_size_and_layout(n, k, m, dtype, flips):
    def product(a, b):
        result = (a.T if flips[0] else a) @ (b.T if flips[1] else b)
        return result.T if flips[2] else result

    rng = np.random.default_rng(0)  # Small whole numbers, whose sums are exact in any order.
    a, b = (
        rng.integers(-9, 9, shape[:: -1 if flip else 1]).astype(dtype)
        for shape, flip in zip([(n, k), (k, m)], flips, strict=False)
    )
    np.testing.assert_array_equal(tg.jit(product)(a, b).numpy(), product(a, b), strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(10**7,), (10**6 + 3, 3), (3, 10**6 + 3)])
def test_long_sums_stay_accurate(dtype, shape):
    mean = tg.jit(lambda x: x.mean(axis=int(np.argmax(shape))))(np.full(shape, 0.1, dtype)).numpy()
    np.testing.assert_allclose(mean, dtype(0.1), rtol=128 * np.finfo(dtype).eps)


@pytest.mark.parametrize("shape", [(130, 3, 8, 8), (20, 2, 30, 31), (4099, 2, 1, 3), (2, 2, 5000, 1)])
def test_blocked_sums_over_several_axes_miss_nothing(shape):
    x = tg.randint(0, 9, shape).astype(np.float32)
    assert tg.jit(lambda x: x.sum(axis=(0, 2, 3)))(x).tolist() == x.numpy().sum(axis=(0, 2, 3)).tolist()


def test_arithmetic_keeps_eager_bits_and_special_values():
    def function(x, y):
        return (
            x * y - x * y,
            x / y + x,
            tg.maximum(x, y),
            tg.sqrt(x),
            tg.where(x > y, x, 0),
            x.max(),
            x // y,
            x % y,
        )

    values = np.array([0.0, -0.0, 0.1, -3.3, 1e30, 1e-42, np.inf, -np.inf, np.nan], np.float32)
    x, y = np.meshgrid(values, values)
    with np.errstate(all="ignore"):
        for compiled, eager in zip(tg.jit(function)(x, y), function(tg.tensor(x), tg.tensor(y)), strict=True):
            np.testing.assert_array_equal(compiled.numpy(), eager.numpy(), strict=True)


def test_integer_division_never_traps():
    x, y = np.meshgrid(*[np.array([0, 1, -1, 7, -7, -(2**63)])] * 2)
    with np.errstate(all="ignore"):
        quotient, rest = tg.jit(lambda x, y: (x // y, x % y))(x, y)
        assert (quotient.tolist(), rest.tolist()) == ((x // y).tolist(), (x % y).tolist())


def train(wrap):
    model = nn.Sequential(nn.Linear(13, 37), nn.GELU(), nn.Dropout(0.2), nn.RBF(37, 5), nn.BetaSoftmax(0.1))
    table = nn.Parameter(tg.randn(20, 13))
    opt = optim.Adam([*model.parameters(), table], eps=1e-2)

    @wrap
    def step(rows, y):
        opt.zero_grad()
        loss = F.cross_entropy_bits(model(table[rows]), y)
        loss.backward()
        opt.step()
        return loss

    return [step(tg.randint(0, 20, 19), tg.randint(0, 5, 19)) for _ in range(3)], model.state_dict(), table


@pytest.mark.parametrize(("cpu", "features"), [("x86-64", "+sse2"), ("haswell", "+avx,+avx2,+fma")])
def test_narrower_vectors(like_eager, monkeypatch, cpu, features):
    host = native.host()
    if not set(features.split(",")) <= set(host.features.split(",")):
        pytest.skip(f"this processor cannot run {cpu} code")
    monkeypatch.setattr(native, "host", lambda: native.Target(host.triple, cpu, features))
    like_eager(train)


def test_the_code_builds_for_arm(monkeypatch):
    arm, texts, load = native.Target("aarch64-unknown-linux-gnu", "generic", "+neon"), [], native.load
    host = native.host()
    monkeypatch.setattr(native, "host", lambda: arm)
    monkeypatch.setattr(native, "load", lambda text, target: texts.append(text) or load(text, host))
    train(tg.jit)
    assert "fmla" in arm.machine().emit_assembly(llvm.parse_assembly(texts[0]))


@pytest.mark.parametrize("plain", [False, True])
def test_half_precision_needs_no_support_from_the_processor(monkeypatch, plain):
    def function(x):
        half = x.astype(np.float16)
        return half.T[::2], half * half + x, tg.concatenate([half, x]), half @ x.T, half.astype(np.int32)

    host = native.host()
    if plain and host.triple.startswith("x86"):
        monkeypatch.setattr(native, "host", lambda: native.Target(host.triple, "x86-64", "+sse2"))
    x = tg.randn(3, 5, dtype=np.float64)
    for compiled, eager in zip(tg.jit(function)(x), function(x), strict=True):
        np.testing.assert_array_equal(compiled.numpy(), eager.numpy(), strict=True)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x, w: F.conv_transpose1d(x, w, stride=8), [(16, 64, 2000), (64, 32, 64)]),
        (tg.grad(lambda w, x: F.conv2d(x, w).square().sum()), [(256, 256, 3, 3), (64, 256, 19, 19)]),
    ],
)
def test_convolutions_need_a_few_times_the_memory_of_their_operands(function, shapes):
    operands = [tg.zeros(shape) for shape in shapes]
    arena = tg.jit(function).find(tuple(operands), {})[0].program.own[-1]
    assert arena.nbytes < 120e6


def test_a_users_op_is_not_taken_for_a_product_by_its_name(same):
    @tg.primitive(scalar=lambda x, y: x - y)
    def multiply(x, y):
        return x - y

    x, y = tg.randn(40), tg.randn(40)
    same(tg.jit(lambda x, y: multiply(x, y).sum())(x, y), (x - y).sum())
