"""Every layer and loss against its PyTorch namesake: values, gradients, state and initial weights."""

import inspect
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.core import tree
from tinygrad_hw.nn import functional as F
from tinygrad_hw.testing import check_gradients

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape)


def hidden(*shape):
    """A boolean mask that leaves every row its first entry."""
    return (RNG.random(shape) < 0.4) & (np.arange(shape[-1]) > 0)


ROWS, OTHER, THIRD, SIGNS = 3 * normal(4, 6), normal(4, 6), normal(4, 6), np.array([1.0, -1, -1, 1])
LINE, IMAGE, VOLUME = normal(2, 4, 9), normal(2, 4, 7, 6), normal(2, 4, 3, 5, 4)
SHARES, LABELS, WEIGHT = RNG.dirichlet(np.ones(6), 4), np.array([5, 0, 2, 2]), RNG.random(6) + 0.5
SEQUENCE, MEMORY, TOKENS = normal(5, 2, 6), normal(3, 2, 6), np.array([[1, 4, 4], [0, 2, 1]])
SPATIAL = {"1d": LINE, "2d": IMAGE, "3d": VOLUME}
GRID, LENGTHS = RNG.uniform(-1.6, 1.6, (2, 3, 5, 2)), np.array([2, 4])


@dataclass
class Case:
    """An expression that builds a layer in either library, and the arguments of one call."""

    source: str
    args: tuple
    kwargs: dict


def case(source, *args, **kwargs):
    return Case(source, args, kwargs)


def in_all_ranks(source):
    return [case(source.format(rank), x) for rank, x in SPATIAL.items()]


# Each way in which a layer is composed from lookups, loops or writes. These also go through the transforms.
COMPOSED = [
    *(
        case(source, IMAGE)
        for source in [
            "Unfold((2, 3), (2, 1), 1, 2)", "PixelShuffle(2)", "ChannelShuffle(2)", "CircularPad2d(1)",
            "AdaptiveMaxPool2d((3, 4), True)", "LPPool2d(2, 3, 2, True)", "LocalResponseNorm(2, 0.5)",
            "Upsample((9, 4), mode='bicubic')", "Upsample((3, 8), mode='area')",
            "Sequential(Threshold(-1.0, 3.0), Hardshrink(0.2), Softshrink(0.3), Tanhshrink(), Softmax2d())",
            "utils.weight_norm(Conv2d(4, 2, 3))",
            "utils.parametrizations.weight_norm(Linear(6, 2), dim=None)",
        ]
    ),
    case("Fold((4, 5), 2, padding=(0, 1), stride=(1, 2))", normal(2, 8, 9)),
    case("PixelUnshuffle(2)", normal(2, 4, 6)),
    case("MaxUnpool1d(2)", LINE[..., :3], np.tile([1, 2, 5], (2, 4, 1))),
    case("FractionalMaxPool2d(2, (4, 3), _random_samples=WEIGHT.reshape(1, 3, 2) - 0.5)", IMAGE[:1, :3]),
    case("F.interpolate", IMAGE, (3, 4), mode="bicubic", antialias=True),
    case("F.grid_sample", IMAGE, GRID, align_corners=False),
    case("F.grid_sample", IMAGE, GRID, "bicubic", "reflection", True),
    case("F.affine_grid", normal(2, 2, 3), (2, 1, 3, 4), False),
    case("lambda x, *y: CTCLoss()(x.log_softmax(2), *y)", SEQUENCE, TOKENS + 1, LENGTHS + 1, LENGTHS - 1),
    case("EmbeddingBag(5, 3, padding_idx=2)", TOKENS.ravel(), np.array([0, 2, 2])),
    case("Bilinear(6, 6, 3)", ROWS, OTHER),
    case("MultiMarginLoss(2, weight=WEIGHT)", ROWS, LABELS),
    case("MultiLabelMarginLoss()", ROWS[:2, :3], np.array([[2, 0, -1], [1, -1, 2]])),
    case("PoissonNLLLoss(full=True)", OTHER, 9 * SHARES),
]  # fmt: skip

CASES = [
    *(
        case(source, IMAGE)
        for source in [
            "UpsamplingNearest2d(9)", "UpsamplingBilinear2d(scale_factor=2)", "Dropout3d(1.0)",
            "AlphaDropout(1.0)", "FeatureAlphaDropout(1.0)", "RReLU(0.2, 0.2)",
            "utils.spectral_norm(ConvTranspose2d(4, 2, 3))",
            "utils.parametrizations.spectral_norm(Conv2d(4, 2, 3))",
        ]
    ),
    case("MaxUnpool2d(2)", IMAGE[..., :1, :2], np.tile([5, 2], (2, 4, 1, 1))),
    case("MaxUnpool3d(2)", VOLUME[..., :1, :1, :1], np.full((2, 4, 1, 1, 1), 6)),
    case("Embedding(5, 3, scale_grad_by_freq=True)", TOKENS),
    case("PairwiseDistance(3.0)", ROWS, OTHER),
    case("TripletMarginWithDistanceLoss(distance_function=CosineSimilarity())", ROWS, OTHER, THIRD),
    case(
        "F.multi_head_attention_forward", SEQUENCE, MEMORY, -MEMORY, 6, 2, normal(18, 6), normal(18), None,
        None, True, 0.0, normal(6, 6), None, static_k=normal(4, 3, 3), key_padding_mask=hidden(2, 3),
    ),
    *(
        case(source, ROWS)
        for source in [
            "Identity(3, a=4)", "ReLU()", "ReLU6()", "LeakyReLU()", "ELU(0.5)", "CELU(0.5)", "SELU()",
            "SiLU()", "Mish()", "GELU()", "GELU('tanh')", "Softplus(2)", "Softsign()", "Tanh()",
            "Sigmoid()", "LogSigmoid()", "Hardtanh(-2, 0.5)", "Hardswish()", "GLU(0)", "Softmax(0)",
            "Softmin(1)", "LogSoftmax(1)", "PReLU()", "Linear(6, 3)", "Linear(6, 3, False, device='cpu')",
            "Dropout(1.0)", "Dropout(0.0)", "Dropout1d(1.0)", "Unflatten(-1, (2, -1))", "BatchNorm1d(6)",
            "LayerNorm(6)", "RMSNorm(6)", "GroupNorm(2, 6)",
            "Sequential(OrderedDict(a=Linear(6, 5), b=ReLU(inplace=True), c=Linear(5, 2)))",
        ]
    ),
    *in_all_ranks("Conv{}(4, 6, 3, 2, 1, groups=2)"),
    *in_all_ranks("ConvTranspose{}(4, 6, 2, 2, 1, 1, 2)"),
    *in_all_ranks("MaxPool{}(2)"),
    *in_all_ranks("AvgPool{}(3, 2, 1, ceil_mode=True)"),
    *in_all_ranks("AdaptiveAvgPool{}(3)"),
    *in_all_ranks("AdaptiveMaxPool{}(2)"),
    *in_all_ranks("BatchNorm{}(4, momentum=0.3)"),
    *in_all_ranks("InstanceNorm{}(4)"),
    *(
        case(source, IMAGE)
        for source in [
            "Conv2d(4, 3, (2, 4), padding='same', dilation=(3, 1))",
            "Conv2d(4, 4, 3, (2, 1), 'valid', groups=4, bias=False)",
            "Conv2d(4, 2, 3, padding=(2, 1), padding_mode='reflect')",
            "Conv2d(4, 2, 2, padding='same', padding_mode='replicate')",
            "Conv2d(4, 2, 3, padding=1, padding_mode='circular')",
            "ConvTranspose2d(4, 2, 3, 1, 0, 1, bias=False, dilation=2)",
            "MaxPool2d(3, 2, 1, ceil_mode=True, return_indices=True)",
            "MaxPool2d((2, 3), (3, 1), dilation=2, ceil_mode=True)",
            "MaxPool2d(2, 2, 1, ceil_mode=True)",
            "AvgPool2d(3, 2, 1, True, False)", "AvgPool2d(2, divisor_override=3)",
            "AdaptiveAvgPool2d((None, 4))", "AdaptiveAvgPool2d(1)", "AdaptiveAvgPool2d(8)",
            "BatchNorm2d(4, 0.1, None, affine=False)", "BatchNorm2d(4, track_running_stats=False)",
            "InstanceNorm2d(4, affine=True, track_running_stats=True)",
            "GroupNorm(2, 4, affine=False)", "LayerNorm([7, 6], bias=False)", "RMSNorm((7, 6), 0.1, False)",
            "PReLU(4)", "Dropout2d(1.0)", "Flatten()", "Flatten(0, 2)", "ZeroPad2d((1, -2, 0, 3))",
            "ReflectionPad2d(2)", "Upsample(scale_factor=2)", "Upsample((10, 4), mode='nearest-exact')",
            "Upsample(scale_factor=1.5, mode='bilinear')",
            "Upsample((3, 11), mode='bilinear', align_corners=True)",
        ]
    ),
    *(case(source, IMAGE[0]) for source in ["Conv2d(4, 2, 3)", "MaxPool2d(2)", "InstanceNorm2d(4)"]),
    case("ConvTranspose2d(4, 2, 3, 3, 1)", IMAGE, output_size=(21, 17)),
    case("Embedding(5, 3)", TOKENS),
    case("Embedding(5, 3, padding_idx=-1)", TOKENS),
    case("Embedding(5, 3, max_norm=1.2)", TOKENS),
    case("RNN(6, 3)", SEQUENCE),
    case("RNN(6, 3, 2, 'relu', False, True)", SEQUENCE, normal(2, 5, 3)),
    case("GRU(6, 3, 2, bidirectional=True)", SEQUENCE, normal(4, 2, 3)),
    case("GRU(6, 3, 2, batch_first=True, dropout=1.0)", SEQUENCE[:, 0]),
    case("LSTM(6, 3, batch_first=True)", SEQUENCE),
    case("LSTM(6, 4, 2, bidirectional=True, proj_size=3)", SEQUENCE, (normal(4, 2, 3), normal(4, 2, 4))),
    case("RNNCell(6, 3, nonlinearity='relu')", ROWS, normal(4, 3)),
    case("GRUCell(6, 3)", ROWS[0]),
    case("LSTMCell(6, 3, False)", ROWS, (normal(4, 3), normal(4, 3))),
    case("MultiheadAttention(6, 2)", SEQUENCE, MEMORY, -MEMORY, hidden(2, 3), attn_mask=hidden(5, 3)),
    case("MultiheadAttention(6, 2)", SEQUENCE, MEMORY, MEMORY, None, False, normal(4, 5, 3)),
    case("MultiheadAttention(6, 3, kdim=4, vdim=2, bias=False)", ROWS, normal(3, 4), normal(3, 2), hidden(3)),
    case(
        "MultiheadAttention(6, 2, add_bias_kv=True, add_zero_attn=True, batch_first=True)",
        SEQUENCE, -SEQUENCE, 2 * SEQUENCE, hidden(5, 2), average_attn_weights=False,
    ),
    case("TransformerEncoderLayer(6, 2, 5, 0.0)", SEQUENCE, ~np.tri(5, dtype=bool), is_causal=True),
    case(
        "TransformerEncoder(TransformerEncoderLayer(6, 2, 5, 0.0, 'gelu', norm_first=True), 2, LayerNorm(6))",
        SEQUENCE, src_key_padding_mask=hidden(2, 5),
    ),
    case(
        "TransformerDecoder(TransformerDecoderLayer(6, 3, 5, 0.0, bias=False), 1)",
        SEQUENCE, MEMORY, hidden(5, 5), hidden(5, 3), hidden(2, 5), hidden(2, 3),
    ),
    case("Transformer(6, 2, 1, 1, 4, 0.0)", MEMORY, SEQUENCE, memory_key_padding_mask=hidden(2, 3)),
    case("CosineSimilarity()", ROWS, OTHER[:1]),
    *(
        case(source, ROWS, OTHER)
        for source in [
            "MSELoss()", "L1Loss(reduction='sum')", "SmoothL1Loss(beta=2.0)", "SmoothL1Loss(beta=0.0)",
            "HuberLoss('none', 2.0)", "KLDivLoss(log_target=True)",
        ]
    ),
    case("KLDivLoss(reduction='batchmean')", ROWS, SHARES),
    case("BCELoss(WEIGHT)", SHARES, SHARES[::-1].copy()),
    case("BCEWithLogitsLoss(WEIGHT, pos_weight=2 * WEIGHT)", ROWS, SHARES),
    case("NLLLoss(WEIGHT, ignore_index=0)", ROWS, LABELS),
    case("CrossEntropyLoss()", IMAGE, RNG.integers(0, 4, (2, 7, 6))),
    case("CrossEntropyLoss(WEIGHT, ignore_index=5, label_smoothing=0.2)", ROWS, LABELS),
    case("CrossEntropyLoss(WEIGHT)", ROWS, SHARES),
    case("GaussianNLLLoss(full=True, eps=0.1)", ROWS, OTHER, SHARES),
    case("GaussianNLLLoss()", ROWS, OTHER, WEIGHT[:4]),
    case("MarginRankingLoss(0.5)", ROWS[:, 0], OTHER[:, 0], SIGNS),
    case("CosineEmbeddingLoss(-0.2)", ROWS, OTHER, SIGNS),
    case("TripletMarginLoss(2.0, 3.0, swap=True)", ROWS, OTHER, THIRD),
    case("F.normalize", IMAGE, p=1, dim=2),
    case("F.pairwise_distance", ROWS, OTHER, keepdim=True),
    case("F.one_hot", LABELS, 7),
    case("F.pad", IMAGE, (1, 2, -1, 0, 0, 1), value=3.0),
    case("F.pad", IMAGE, (2, -1, -1, 3), "circular"),
    case("F.interpolate", IMAGE, None, (1.1, 1.7), "bilinear"),
    case("F.interpolate", VOLUME, 4, mode="trilinear"),
    case("F.scaled_dot_product_attention", IMAGE, normal(2, 1, 5, 6), normal(4, 5, 3), scale=0.3),
    case("F.scaled_dot_product_attention", IMAGE, IMAGE[..., :5, :], -IMAGE[..., :5, :], is_causal=True),
    case("F.scaled_dot_product_attention", IMAGE, -IMAGE, IMAGE, np.tri(7, k=-1, dtype=bool)),
    case("F.scaled_dot_product_attention", IMAGE, IMAGE[:, :2], IMAGE[:, 2:], normal(7, 7), enable_gqa=True),
    *COMPOSED,
]  # fmt: skip

LAZY = [f"Lazy{kind}{rank}" for kind in ("BatchNorm", "InstanceNorm") for rank in SPATIAL] + ["LazyLinear"]
EXEMPT = {
    "Buffer": "it computes nothing; test_an_assigned_buffer_is_registered covers it",
    **dict.fromkeys(LAZY, "it has no weights to load until it is called; test_lazy_layers covers it"),
    "Hardsigmoid": "PyTorch rounds its slope to float32, so test_hardsigmoid compares it in that dtype",
    **dict.fromkeys(
        ["Bias", "RBF", "NegExp", "BetaSoftmax", "EuclideanLoss", "CrossEntropyBitsLoss"],
        "the ISOLET study's own, which PyTorch lacks",
    ),
    **dict.fromkeys(
        ["Module", "Parameter", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict"],
        "it computes nothing; test_containers_name_their_weights_alike covers it",
    ),
}


def build(source, library, weight=WEIGHT):
    names = {name: getattr(library, name) for name in nn.__all__ if hasattr(library, name)}
    return eval(source, names | {"F": library.functional, "OrderedDict": OrderedDict, "WEIGHT": weight})


def gradient_seeds(results):
    """Unequal weights, since a plain sum has no gradient through a normalisation."""
    return [np.cos(np.arange(np.prod(y.shape, dtype=int))).reshape(y.shape) for y in results]


def is_float(x):
    return "float" in str(getattr(x, "dtype", ""))


def differentiated(layer, case, convert, gradients):
    """A function that gives a call's results, and the gradients of its floating inputs and weights."""
    args, kwargs = convert((case.args, case.kwargs))
    leaves = [x.requires_grad_() for x in tree.leaves((args, kwargs)) if is_float(x)]
    leaves += list(layer.parameters()) if hasattr(layer, "parameters") else []

    def run():
        results = layer(*args, **kwargs)
        floats = [y for y in tree.leaves(results) if is_float(y)]
        total = sum((y * seed).sum() for y, seed in zip(floats, convert(gradient_seeds(floats)), strict=True))
        return results, gradients(total, leaves) if floats else ()

    return run


def to_ours(nested):
    return tree.map_leaves(lambda x: tg.tensor(x) if isinstance(x, np.ndarray) else x, nested)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.source)
def test_values_gradients_and_state(case, wrap, torch, to_torch, to_numpy, assert_same):
    ours, theirs = build(case.source, nn), build(case.source, torch.nn, to_torch(WEIGHT))
    state = {}
    if isinstance(ours, nn.Module):
        ours, theirs = ours.double(), theirs.double()
        assert [name for name, _ in ours.named_parameters()] == [n for n, _ in theirs.named_parameters()]
        for parameter in ours.parameters():  # Starts of 0 and 1 would hide a weight that is misplaced.
            nn.init.normal_(parameter, std=0.6)
        theirs.load_state_dict(to_torch(ours.state_dict()))
        ours = build(case.source, nn).double()
        ours.load_state_dict(state := to_numpy(theirs.state_dict()))

    def their_gradients(total, leaves):
        return torch.autograd.grad(total, leaves, materialize_grads=True)

    run = wrap(differentiated(ours, case, to_ours, tg.gradients))
    expected = differentiated(theirs, case, to_torch, their_gradients)
    has_modes = "Dropout" in case.source or "dropout" in case.source or "running_mean" in state
    has_modes |= "spectral_norm" in case.source
    for training in (True, True, False) if has_modes else (True,):
        if has_modes:
            ours.train(training)
            theirs.train(training)
        assert_same(run(), expected())
        if state:
            assert_same(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("case", COMPOSED, ids=lambda case: case.source)
def test_a_composed_layer_is_native_mapped_drawn_and_checked_to_second_order(case, assert_same):
    layer = build(case.source, nn)
    layer = layer.double() if isinstance(layer, nn.Module) else layer
    tensors = tree.select(given := to_ours((case.args, case.kwargs)), tg.Tensor)

    def call(*tensors):
        args, kwargs = tree.replace(given, tg.Tensor, tensors)
        return layer(*args, **kwargs)

    assert "numpy" not in tg.jit(differentiated(layer, case, to_ours, tg.gradients)).kernels()
    others = [0.9 * x if is_float(x) else x for x in tensors]
    mapped = tg.vmap(call)(*map(tg.stack, zip(tensors, others, strict=True)))
    assert_same(tree.map_leaves(lambda y: y[1], mapped), call(*others))
    assert "digraph" in tg.draw(call, *tensors).dot
    assert check_gradients(call, *tensors, order=2)


@pytest.mark.parametrize("name", LAZY)
def test_lazy_layers(name, torch):
    x = SPATIAL.get(name[-2:], ROWS).astype(np.float32)
    ours, theirs = (getattr(library, name)(3).eval() for library in (nn, torch.nn))
    for too_early in (lambda: list(nn.Sequential(ours).parameters()), lambda: tg.jit(lambda: ours(x))()):
        with pytest.raises(RuntimeError, match="Call the model once"):
            too_early()
    assert ours(x).shape == theirs(torch.tensor(x)).shape
    assert (type(ours).__name__, ours.training) == (type(theirs).__name__, False)
    assert {k: v.shape for k, v in ours.state_dict().items()} == {
        k: v.shape for k, v in theirs.state_dict().items()
    }


def test_hardsigmoid(torch):
    ours, theirs = tg.linspace(-4, 4, 17, requires_grad=True), torch.linspace(-4, 4, 17, requires_grad=True)
    results = nn.Hardsigmoid()(ours), torch.nn.Hardsigmoid()(theirs)
    for result in results:
        result.sum().backward()
    np.testing.assert_allclose(*(y.detach().numpy() for y in results), atol=np.finfo(np.float32).eps)
    assert ours.grad.tolist() == theirs.grad.tolist()


def test_containers_name_their_weights_alike(torch, to_torch):
    def model(nn, ones):
        root = nn.Module()
        root.blocks = nn.ModuleList(
            [nn.Linear(1, 1), nn.ModuleDict({"b": nn.BatchNorm1d(1), "a": nn.PReLU()})]
        )
        root.blocks.insert(0, nn.Sequential(OrderedDict(z=nn.ReLU(), y=nn.Linear(1, 1), x=nn.PReLU()))[1:])
        root.blocks[0].add_module("last", nn.PReLU())
        root.listed, root.named = nn.ParameterList([ones, ones]), nn.ParameterDict({"k": ones})
        root.own, root.tied = nn.Parameter(ones), root.blocks[1]
        root.register_buffer("saved", ones)
        root.register_buffer("unsaved", ones, persistent=False)
        return [
            list(root.state_dict()),
            *(list(dict(named)) for named in (root.named_parameters(), root.named_buffers())),
            list(dict(root.named_modules())),
        ]

    assert model(nn, tg.ones(1)) == model(torch.nn, torch.ones(1))


def assert_alike_in_distribution(ours, theirs):
    from scipy.stats import ks_2samp

    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert ks_2samp(ours.ravel(), theirs.ravel(), method="asymp").pvalue > 1e-4


@pytest.mark.parametrize(
    "source",
    [
        "Bilinear(9, 4, 200)", "EmbeddingBag(4, 500, padding_idx=1)",
        "Linear(30, 200)", "Conv2d(8, 200, 3, groups=2)", "ConvTranspose1d(8, 200, 3, groups=2)",
        "Embedding(4, 500, 1)", "LSTM(9, 60, proj_size=20)", "GRUCell(9, 60)", "BatchNorm1d(50)",
        "LayerNorm(50)", "RMSNorm(50)", "GroupNorm(2, 50)", "PReLU(50)", "MultiheadAttention(64, 2)",
        "MultiheadAttention(64, 2, add_bias_kv=True, kdim=20)", "Transformer(48, 2, 1, 1, 100)",
    ],
)  # fmt: skip
def test_initial_weights(source, torch, to_numpy):
    torch.manual_seed(0)
    ours, theirs = (to_numpy(build(source, library).state_dict()) for library in (nn, torch.nn))
    for name in theirs:
        if theirs[name].ndim:
            assert_alike_in_distribution(ours[name], theirs[name])


INITIALISERS = {
    "constant_": (3,), "zeros_": (), "ones_": (), "eye_": (), "uniform_": (-1, 3), "normal_": (1, 2),
    "trunc_normal_": (1, 2, -1, 2), "orthogonal_": (2,), "xavier_uniform_": (2,), "xavier_normal_": (),
    "dirac_": (2,), "sparse_": (0.3, 2), "kaiming_uniform_": (2,), "kaiming_normal_": (0, "fan_out", "tanh"),
}  # fmt: skip


@pytest.mark.parametrize("name", [name for name in vars(nn.init) if name.endswith("_") and name[0] != "_"])
def test_initialisers(name, torch):
    torch.manual_seed(0)
    shape = (100, 60) if name in ("eye_", "sparse_") else (100, 12, 5)
    ours = getattr(nn.init, name)(tg.zeros(shape), *INITIALISERS[name])
    theirs = getattr(torch.nn.init, name)(torch.zeros(shape), *INITIALISERS[name])
    assert_alike_in_distribution(ours.numpy(), theirs.numpy())


def test_every_public_layer_has_a_case_or_an_exemption():
    """Or else PyTorch has samples of it, which `test_module_samples` runs."""
    sampled = pytest.importorskip("torch.testing._internal.common_modules").module_db
    public = {name for name in nn.__all__ if inspect.isclass(getattr(nn, name))}
    compared = {name for case in CASES for name in compile(case.source, "case", "eval").co_names}
    assert public - compared - {info.module_cls.__name__ for info in sampled} == set(EXEMPT)


def defaults(function):
    named = inspect.signature(function).parameters.values()
    optional = [p for p in named if p.default is not p.empty and p.kind is not p.KEYWORD_ONLY]
    return {p.name: getattr(p.default, "__name__", p.default) for p in optional}


def test_arguments_have_the_same_order_and_defaults(torch):
    """None leaves a default to be worked out, as where PyTorch guesses the axis of a softmax."""
    pairs = [(nn, torch.nn), (F, torch.nn.functional)]
    for name, ours, theirs in [(n, getattr(a, n), getattr(b, n, None)) for a, b in pairs for n in a.__all__]:
        if inspect.isfunction(theirs) or (inspect.isclass(theirs) and name not in EXEMPT):
            ours, theirs = defaults(ours), defaults(theirs)
            shared = [key for key in ours if key in theirs]
            assert shared == [key for key in theirs if key in ours], name
            assert all(ours[k] == theirs[k] or None in (ours[k], theirs[k]) for k in shared), name
