"""Degenerate inputs to layers, losses and clipping, eagerly and compiled."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.nn import functional as F

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["eager", "compiled"])
def run(request):
    return lambda function, *args: (tg.jit(function) if request.param == "compiled" else function)(*args)


@pytest.fixture
def slope(run):
    def of(function, data):
        x = tg.tensor(data, np.float32, requires_grad=True)
        return run(lambda: tg.gradients(function(x).sum(), x)).numpy()

    return of


@pytest.mark.parametrize(
    ("dtype", "size", "clipped"),
    [(np.float32, 1e19, 0.2), (np.float64, 1e200, 0.2), (np.float32, 1e-30, 1e-30), (np.float32, 0, 0)],
)
def test_clipping_neither_overflows_nor_underflows(run, dtype, size, clipped):
    a, b, idle = (tg.zeros(2, dtype=dtype, requires_grad=True) for _ in range(3))
    a.grad, b.grad = [3 * size, 0], [0, 4 * size]
    norm = run(nn.utils.clip_grad_norm_, [a, b, a, idle], 1.0)
    assert norm.dtype == a.grad.dtype == dtype and idle.grad is None
    np.testing.assert_allclose(norm.item(), 5 * size, rtol=1e-6)
    np.testing.assert_allclose((a.grad + b.grad).numpy(), [3 * clipped, 4 * clipped], rtol=1e-6)


def test_clipping_can_refuse_a_gradient_that_is_not_finite():
    w = tg.zeros(2, requires_grad=True)
    assert nn.utils.clip_grad_norm_(w, 1.0).item() == 0
    w.grad = [np.inf, 1]
    with pytest.raises(RuntimeError, match="total norm is inf"):
        nn.utils.clip_grad_norm_(w, 1.0, error_if_nonfinite=True)
    assert w.grad.tolist() == [np.inf, 1]


def test_batch_norm_refuses_to_train_on_one_row_and_changes_nothing(run):
    layer = nn.BatchNorm1d(2)
    with pytest.raises(ValueError, match=r"more than one value.*\(1, 2\).*\.eval\(\)"):
        run(layer, tg.ones(1, 2))
    assert [buffer.tolist() for buffer in layer.buffers()] == [[0, 0], [1, 1], 0]
    assert run(layer.eval(), tg.zeros(1, 2)).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    "layer", [nn.LayerNorm((2, 1), 0.0), nn.BatchNorm1d(1, 0.0), nn.GroupNorm(1, 1, 0.0)]
)
def test_norms_are_exact_at_a_large_mean(run, layer):
    x = np.float32([[1e7], [1e7 + 1]])
    assert run(layer, x.T[None] if isinstance(layer, nn.GroupNorm) else x).ravel().tolist() == [-1, 1]


@pytest.mark.parametrize("layer", [nn.LayerNorm(2), nn.RMSNorm(2), nn.BatchNorm1d(2), F.normalize])
def test_norms_of_zeros_have_finite_gradients(slope, layer):
    assert np.isfinite(slope(layer, np.zeros((2, 2)))).all()


@pytest.mark.parametrize("dropout", [0.0, 0.5])
def test_a_query_that_may_see_no_key_gets_zeros(run, slope, dropout):
    def attend(x):
        return F.scaled_dot_product_attention(x, x, x, np.array([[False, False], [False, True]]), dropout)

    assert run(attend, tg.ones(2, 2))[0].tolist() == [0, 0]
    gradient = slope(attend, np.ones((2, 2)))
    assert np.isfinite(gradient).all() and not gradient[0].any()


def test_ties_in_a_pool_share_the_gradient(slope):
    assert slope(nn.MaxPool1d(3), [[4, 4, 1]]).tolist() == [[0.5, 0.5, 0]]


def test_the_padding_row_starts_at_zero_and_gets_no_gradient(slope):
    assert not nn.Embedding(3, 2, padding_idx=1).weight[1].any()
    assert slope(lambda table: F.embedding([0, 1, 0], table, 1), np.ones((2, 1))).tolist() == [[2], [0]]


@pytest.mark.parametrize("index", [-1, 3])
def test_an_embedding_never_wraps_round(run, index):
    with pytest.raises(IndexError, match=f"index {index} is out of range: the embedding has rows 0 to 2"):
        run(nn.Embedding(3, 2), np.array([0, index]))


def test_a_class_that_both_sides_rule_out_adds_no_divergence(run, slope):
    def divergence(x):
        return F.kl_div(x, [0, 1], "sum")

    assert run(divergence, np.array([-np.inf, -2])).item() == 2
    assert slope(divergence, [-np.inf, -2]).tolist() == [0, -1]


@pytest.mark.parametrize("function", [F.mish, F.selu, F.celu, F.hardswish, F.softsign, F.glu, F.softmin])
def test_saturated_activations_have_finite_gradients(slope, function):
    assert np.isfinite(slope(function, [-900, 900])).all()


def test_huber_loss_of_a_huge_error_does_not_overflow(slope):
    assert slope(lambda x: F.huber_loss(x, [0, 0], "sum"), [3e30, 0]).tolist() == [1, 0]


@pytest.mark.parametrize("loss", [F.huber_loss, F.smooth_l1_loss, F.kl_div])
def test_a_column_against_a_vector_is_refused(loss):
    with pytest.raises(ValueError, match=r"\(3, 1\).*\(3,\)"):
        loss(tg.ones(3, 1), tg.ones(3))


@pytest.mark.parametrize(
    "layer", [nn.Conv1d(2, 2, 1), nn.MaxPool1d(1), nn.LayerNorm(3), nn.GroupNorm(1, 2), nn.AvgPool1d(1)]
)
def test_an_empty_batch_gives_an_empty_result(slope, layer):
    assert slope(layer, np.zeros((0, 2, 3))).shape == (0, 2, 3)


def test_complex_layers_start_centred_and_give_real_errors():
    layer = nn.Linear(4, 500, dtype=np.complex64)
    for weight in (layer.weight, nn.init.uniform_(layer.bias, -0.5, 0.5)):
        assert abs(weight.detach().numpy().mean()) < 0.05
    z = tg.tensor([[[3 + 4j, 1j]]])
    assert F.mse_loss(z, 0 * z).item() == pytest.approx(13)
    assert F.cosine_similarity(z, z, -1).item() == pytest.approx(1)
    assert F.avg_pool1d(z, 2).item() == 1.5 + 2.5j


def test_a_subclass_may_replace_the_branches_of_a_transformer_layer():
    class Constant(nn.TransformerDecoderLayer):
        def _sa_block(self, x, attn_mask, key_padding_mask, is_causal=False):
            return 1

        def _mha_block(self, x, mem, attn_mask, key_padding_mask, is_causal=False):
            return 10

        def _ff_block(self, x):
            return 100

    x = tg.zeros(1, 1, 2)
    assert Constant(2, 1, 2, norm_first=True)(x, x).tolist() == [[[111, 111]]]
