"""What holds for every layer, with no need of PyTorch. `tests/parity` compares their values with it."""

import copy
import pickle

import numpy as np
import pytest
from scipy import signal, special

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.core import tree
from tinygrad_hw.nn import functional as F
from tinygrad_hw.testing import check_gradients

RNG = np.random.default_rng(0)
IMAGE, SEQUENCE = RNG.standard_normal((2, 2, 4, 3)), RNG.standard_normal((3, 2, 4))

LAYERS = {
    "convolution": (lambda: nn.Conv2d(2, 2, 2, padding="same", groups=2, padding_mode="reflect"), IMAGE),
    "transposed convolution": (lambda: nn.ConvTranspose1d(2, 2, 2, stride=2), SEQUENCE),
    "max pool": (lambda: nn.MaxPool2d(2, ceil_mode=True), IMAGE),
    "average pool": (lambda: nn.AvgPool2d(3, 2, 1, count_include_pad=False), IMAGE),
    "adaptive pools": (lambda: nn.Sequential(nn.AdaptiveMaxPool2d((3, 2)), nn.AdaptiveAvgPool2d(2)), IMAGE),
    "resampling": (lambda: nn.Sequential(nn.Upsample(5, mode="linear"), nn.Flatten()), SEQUENCE),
    "batch norm": (lambda: nn.BatchNorm2d(2, momentum=None), IMAGE),
    "batch norm in use": (lambda: nn.BatchNorm1d(2).eval(), SEQUENCE),
    "instance norm": (lambda: nn.InstanceNorm1d(2), SEQUENCE),
    "group norm": (lambda: nn.GroupNorm(2, 2), IMAGE),
    "layer and RMS norm": (lambda: nn.Sequential(nn.RMSNorm(4), nn.LayerNorm(4)), SEQUENCE),
    "embedding": (lambda: nn.Embedding(3, 2), np.array([[2, 0, 2]])),
    "activations": (
        lambda: nn.Sequential(
            nn.PReLU(2), nn.Mish(True), nn.CELU(), nn.SELU(), nn.Hardswish(), nn.Softsign(), nn.GLU()
        ),
        SEQUENCE,
    ),
    "channel dropout": (lambda: nn.Dropout2d(0.4), IMAGE),
    "transformer": (lambda: nn.TransformerEncoderLayer(4, 2, 2, 0.0, F.tanh), SEQUENCE),
    "RNN": (lambda: nn.RNN(4, 2, 2), SEQUENCE),
    "GRU": (lambda: nn.GRU(4, 1, bidirectional=True), SEQUENCE),
    "LSTM": (lambda: nn.LSTM(4, 2, proj_size=1), SEQUENCE),
    "LSTM cell": (lambda: nn.LSTMCell(4, 2), SEQUENCE[0]),
}


def arrays(nested):
    return [x.numpy() for x in tree.leaves(nested)]


@pytest.mark.parametrize("name", LAYERS)
def test_first_and_second_derivatives(name):
    build, x = LAYERS[name]
    assert check_gradients(build(), x, order=2).order == 2


@pytest.mark.parametrize("name", LAYERS)
def test_a_compiled_gradient_penalty_matches_eager(name):
    def outcome(wrap):
        tg.manual_seed(0)
        layer, x = LAYERS[name][0]().double(), tg.tensor(LAYERS[name][1])
        leaves = [*layer.parameters(), *([x.requires_grad_()] if x.dtype.kind == "f" else [])]

        @wrap
        def step():
            loss = sum(y.sin().sum() for y in tree.leaves(layer(x)))
            slopes = tg.gradients(loss, leaves, create_graph=True)
            return loss, slopes, tg.gradients(sum(g.square().sum() for g in slopes), leaves)

        return arrays([step(), step(), layer.state_dict()])

    for ours, expected in zip(outcome(tg.jit), outcome(lambda step: step), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-10, strict=True)


@pytest.mark.parametrize("name", LAYERS)
def test_duplicates_compute_the_same_in_float32(name):
    build, x = LAYERS[name]
    layer = build().eval()
    x = x if list(layer.parameters()) else np.float32(x)  # A layer with weights casts its input itself.
    expected = arrays(layer(x))
    assert all(y.dtype == np.float32 for y in expected)
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        np.testing.assert_equal(arrays(twin(x)), expected)


@pytest.mark.parametrize("name", [name for name in LAYERS if name not in ("batch norm", "channel dropout")])
def test_vmap_gives_each_case_its_own_gradients(name):
    """The two left out write to state: running statistics, and the random counter."""
    build, x = LAYERS[name]
    layer, cases = build().double(), tg.stack([x, x[..., ::-1]])
    weights = dict(layer.named_parameters())

    @tg.value_and_grad
    def loss(weights, x):
        return tree.leaves(tg.functional_call(layer, weights, x))[0].sin().sum()

    batched = arrays(tg.vmap(loss, in_axes=(None, 0))(weights, cases))
    for ours, expected in zip(batched, arrays(loss(weights, cases[1])), strict=True):
        np.testing.assert_allclose(ours[1], expected, rtol=1e-9, atol=1e-12)


def test_convolution_is_cross_correlation():
    layer = nn.Conv2d(2, 3, 3, padding="same").double()
    weight, bias = arrays([layer.weight, layer.bias])
    padded = np.pad(IMAGE[0], [(0, 0), (1, 1), (1, 1)])
    expected = [signal.correlate(padded, w, "valid")[0] + b for w, b in zip(weight, bias, strict=True)]
    np.testing.assert_allclose(layer(IMAGE[0]).numpy(), expected, rtol=1e-12)


def test_pools_of_a_line():
    line = [[1.0, 5, 2, 2, 7]]
    assert [y.tolist() for y in F.max_pool1d(line, 2, ceil_mode=True, return_indices=True)] == [
        [[5, 2, 7]],
        [[1, 2, 4]],
    ]
    assert F.avg_pool1d(line, 2, padding=1).tolist() == [[0.5, 3.5, 4.5]]
    assert F.adaptive_avg_pool1d(line, 3).tolist() == [[3, 3, 4.5]]


def test_batch_norm_tracks_the_mean_and_the_unbiased_variance():
    layer, rows = nn.BatchNorm1d(4, momentum=None).double(), SEQUENCE.swapaxes(0, 1)
    tg.jit(layer).loop(rows)
    mean, variance = rows.mean((0, 1)), rows.var(1, ddof=1).mean(0)
    assert layer.num_batches_tracked.item() == 2
    expected = (rows[0] - mean) / np.sqrt(variance + 1e-5)
    np.testing.assert_allclose(layer.eval()(rows[0]).numpy(), expected, rtol=1e-12)
    layer.reset_parameters()
    assert [buffer.sum().item() for buffer in layer.buffers()] == [0, 4, 0]


def test_causal_attention_follows_its_formula():
    q, k, v = RNG.standard_normal((3, 2, 5, 4))
    expected = special.softmax(np.where(np.tri(5), q @ k.mT / 2, -np.inf), -1) @ v
    for mask in ({"is_causal": True}, {"attn_mask": np.tri(5, dtype=bool)}):
        np.testing.assert_allclose(F.scaled_dot_product_attention(q, k, v, **mask).numpy(), expected, 1e-12)


def test_self_attention_drops_shares_only_in_training():
    layer, x = nn.MultiheadAttention(4, 2, dropout=0.5), tg.tensor(SEQUENCE)
    dropped = layer(x, x, x, average_attn_weights=False)[1].numpy()
    result, whole = arrays(layer.eval()(x, x, x, average_attn_weights=False))
    assert 0 < (dropped == 0).mean() < 1
    np.testing.assert_allclose(dropped, 2 * whole * (dropped != 0), rtol=1e-6)
    np.testing.assert_allclose(layer(x, x.copy(), x, need_weights=False)[0].numpy(), result, atol=1e-6)


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_a_recurrent_layer_is_its_cell_in_a_loop(name):
    layer, cell, state = getattr(nn, name)(4, 3).double(), getattr(nn, f"{name}Cell")(4, 3).double(), None
    cell.load_state_dict({key.removesuffix("_l0"): value for key, value in layer.state_dict().items()})
    for x, output in zip(SEQUENCE, layer(SEQUENCE)[0], strict=True):
        state = cell(x, state)
        np.testing.assert_allclose(output.numpy(), arrays(state)[0], rtol=1e-12)


def test_inplace_changes_the_input():
    x = tg.tensor([-1.0, 2.0], requires_grad=True)
    F.relu(h := 3 * x, inplace=True)
    assert h.tolist() == [0, 6] and tg.gradients(h.sum(), x).tolist() == [0, 3]


def test_channel_dropout_drops_whole_channels():
    kept = F.dropout2d(tg.ones(10, 10, 2, 2), 0.5).sum(axis=(2, 3))
    assert set(kept.ravel().tolist()) == {0, 8}


def test_a_pretrained_embedding_is_frozen():
    layer = nn.Embedding.from_pretrained(np.eye(3), padding_idx=0)
    assert layer([0, 2]).tolist() == [[1, 0, 0], [0, 0, 1]] and not layer.weight.requires_grad


def attend(**masks):
    return nn.MultiheadAttention(4, 2)(SEQUENCE, SEQUENCE, SEQUENCE, **masks)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: nn.Conv2d(3, 4, 1)(IMAGE), r"\(2, 2, 4, 3\).*\(4, 3, 1, 1\).*\(batch, 3, height, width\)"),
        (lambda: nn.Conv2d(2, 4, 5)(IMAGE), r"\(5, 5\).*\(2, 2, 4, 3\)"),
        (lambda: nn.Conv2d(3, 4, 1, groups=2), "in_channels must be a positive multiple of groups"),
        (lambda: nn.Conv2d(1, 1, 3, 2, "same"), "needs a stride of 1"),
        (lambda: nn.Conv1d(1, 1, (3, 3)), r"kernel_size must be"),
        (lambda: nn.Conv1d(1, 1, 3, padding_mode="edge"), "'replicate' or 'circular', not 'edge'"),
        (lambda: nn.ConvTranspose2d(2, 1, 2, output_padding=1)(IMAGE), "below the stride"),
        (lambda: nn.ConvTranspose2d(2, 1, 2, 2)(IMAGE, output_size=(9, 9)), r"become \(8, 6\)"),
        (lambda: nn.MaxPool2d(2, padding=2)(IMAGE), "at most half the window"),
        (lambda: nn.AvgPool1d(2)(IMAGE), r"3 axes.*\(2, 2, 4, 3\)"),
        (lambda: nn.BatchNorm2d(1)(IMAGE), r"\(2, 2, 4, 3\).*\(1,\)"),
        (lambda: nn.BatchNorm2d(2)(SEQUENCE), r"needs 4 axes.*\(3, 2, 4\)"),
        (lambda: nn.LayerNorm(1)(SEQUENCE), r"\(3, 2, 4\).*\(1,\)"),
        (lambda: nn.Embedding(3, 2)([0.0]), r"\.astype\(int\)"),
        (lambda: nn.Embedding(3, 2, padding_idx=3), "only 3 rows"),
        (lambda: nn.GRU(5, 2)(SEQUENCE), r"\(3, 2, 4\).*\(time, batch, 5\)"),
        (lambda: nn.GRU(4, 2)(SEQUENCE, np.zeros((2, 2))), r"shape \(1, 2, 2\), not \(2, 2\)"),
        (lambda: nn.LSTM(4, 2)(SEQUENCE, np.zeros((1, 2, 2))), r"\(1, 2, 2\) and \(1, 2, 2\)"),
        (lambda: nn.MultiheadAttention(5, 2), "embed_dim must be a positive multiple of num_heads"),
        (lambda: attend(attn_mask=np.ones((2, 2))), r"\(2, 2\), not \(3, 3\) or \(4, 3, 3\)"),
        (lambda: attend(key_padding_mask=np.ones((3, 2))), r"\(3, 2\), not \(2, 3\)"),
        (lambda: attend(attn_mask=np.ones((3, 3), int)), "booleans, or floats"),
        (lambda: F.scaled_dot_product_attention(IMAGE, SEQUENCE, SEQUENCE), r"\(2, 2, 4, 3\).*\(3, 2, 4\)"),
        (lambda: F.interpolate(IMAGE), "either `size` or `scale_factor`"),
        (lambda: nn.Linear(1, 1, device="cuda"), "CPU only"),
        (lambda: nn.Linear(1, 1).to("cuda:0"), "CPU only"),
        (lambda: nn.init.xavier_normal_(tg.ones(3)), "at least two axes"),
        (lambda: nn.utils.vector_to_parameters([1.0], [tg.ones(3)]), r"\(3,\), not \(1,\)"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises((TypeError, ValueError), match=message):
        misuse()
