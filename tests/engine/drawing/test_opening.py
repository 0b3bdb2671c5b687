"""What the default picture of a well-known kind of model opens, folds and states."""

import itertools

import pytest

import tinygrad_hw as tg
from tinygrad_hw import models, nn
from tinygrad_hw.drawing import drawer
from tinygrad_hw.drawing.summarising import series
from tinygrad_hw.nn import functional as F

IMAGES = tg.zeros(2, 3, 32, 32)


def texts_into(picture, title):
    return {text for _, target, text in picture.edges if target == title}


def test_a_resnet_opens_its_residual_blocks_and_not_its_stem(drawn):
    picture = drawn(models.ResNet(10, widths=(4, 8, 16, 32)), IMAGES)
    assert "stages.0.0…1: ResidualBlock x2" in picture.boxes() and not picture["stem: Sequential"].is_box
    assert picture["stem: Sequential"].lines[1].startswith("Conv2d (4, 3, 7, 7) stride=2")
    assert "stages.1…3: Sequential x3" in picture.titles("repeat")
    assert picture.saying("Conv2d (8/16/32, 4/8/16, 3, 3) stride=2")
    assert texts_into(picture, "+") == {"", "(2, 4, 8, 8)", "(2, 8/16/32, 4/2/1, 4/2/1)"}
    assert picture.saying("built like stages.0.0…1") == ["1: ResidualBlock"]


def test_an_encoder_and_a_decoder_each_show_one_layer(drawn):
    model, rows = nn.Transformer(8, 2, 3, 2, 16), tg.zeros(5, 2, 8)
    mask = nn.Transformer.generate_square_subsequent_mask(5)
    picture = drawn(lambda a, b: model(a, b, tgt_mask=mask, tgt_is_causal=True), rows, rows + 1)
    repeats = {
        shape.title.split(": ")[1] for shape in picture.shapes if shape.kind == "repeat" and shape.is_box
    }
    assert repeats == {"TransformerEncoderLayer x3", "TransformerDecoderLayer x2"}
    assert picture.saying("is_causal=True") == ["self_attn: MultiheadAttention"]


def convolutions(a, b, **options):
    return nn.Sequential(nn.Conv2d(a, b, 3, padding=1, **options), nn.BatchNorm2d(b), nn.ReLU())


class UNet(nn.Module):
    def __init__(self):
        self.down = nn.ModuleList(convolutions(n, n + 1, stride=2) for n in range(3, 8))
        self.up = nn.ModuleList(convolutions(2 * n - 1, n - 1) for n in range(8, 3, -1))

    def forward(self, x):
        skips = []
        for level in self.down:
            skips.append(x)
            x = level(x)
        for level in self.up:
            x = level(tg.cat([F.interpolate(x, scale_factor=2), skips.pop()], 1))
        return x


def test_a_u_net_keeps_its_levels_and_each_skip_has_its_shape(drawn):
    picture = drawn(UNet(), IMAGES)
    assert picture.titles("repeat") == [] and picture.boxes() == ["UNet"]
    skips = {f"2nd {(2, 3 + n, 32 >> n, 32 >> n)}" for n in range(5)}
    assert texts_into(picture, "concatenate(·, 1)") >= skips


def test_the_branches_of_a_pyramid_stay_at_their_levels(drawn):
    down, lateral = UNet().down, [convolutions(n, 2) for n in range(4, 9)]

    def pyramid(x):
        levels = [x := level(x) for level in down]
        return [branch(level) for branch, level in zip(lateral, levels, strict=True)]

    assert drawn(pyramid, IMAGES).titles("repeat") == []


def test_a_closed_chain_says_which_of_its_layers_are_frozen(drawn):
    model = convolutions(3, 4)
    model[1].requires_grad_(False)
    assert "→ BatchNorm2d frozen → ReLU" in drawn(model, IMAGES, depth=0)["Sequential"].lines


class Mixture(nn.Module):
    def __init__(self, combine):
        self.gate, self._combine = nn.Linear(4, 6), combine
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(4, 9), nn.GELU(), nn.Linear(9, 4)) for _ in range(6)
        )

    def forward(self, x):
        return self._combine(self.experts, x, *self.gate(x).softmax(-1).topk(2))


def dense(experts, x, weights, chosen):
    return sum(((chosen == n) * weights).sum(-1, keepdim=True) * each(x) for n, each in enumerate(experts))


def gathered(experts, x, weights, chosen):
    total = tg.zeros_like(x)
    for number, expert in enumerate(experts):
        rows, places = tg.where(chosen == number)
        total = total.index_add(0, rows, expert(x[rows]) * weights[rows, places, None])
    return total


def assigned(experts, x, weights, chosen):
    total = tg.zeros_like(x)
    for number, expert in enumerate(experts):
        rows, places = tg.where(chosen == number)
        total[rows] += expert(x[rows]) * weights[rows, places, None]
    return total


@pytest.mark.parametrize("combine", [dense, gathered, assigned])
@pytest.mark.parametrize("rows", [1, 20])
def test_experts_fold_as_parallel_however_many_rows_they_get(drawn, combine, rows):
    tg.manual_seed(0)
    picture = drawn(Mixture(combine), tg.randn(rows, 4))
    assert picture.saying("side by side, added up") == picture.titles("repeat") == ["x6"]
    assert picture.box_of("experts.0…5: Sequential") == "x6"


def test_a_recurrence_is_not_called_parallel(drawn):
    def recurrent(experts, x, *_):
        total = x
        for expert in experts:
            total = total.tanh() + expert(x)
        return total

    picture = drawn(Mixture(recurrent), tg.ones(2, 4))
    assert picture.titles("repeat") and not picture.saying("side by side")


def test_a_closed_repeat_states_the_widths_and_settings_of_each_round(drawn):
    model = nn.Sequential(*(convolutions(n, 2 * n, groups=n) for n in (3, 6, 12, 24)))
    text = " ".join(drawn(model, IMAGES, depth=1)["0…3: Sequential x4"].lines)
    assert "(6/12/24/48, 1, 3, 3)" in text and "groups=3/6/12/24" in text
    assert "gives (2, 6/12/24/48, 32, 32)" in text and "1,080 parameters in all" in text


@pytest.mark.parametrize(
    ("sizes", "text"),
    [
        ([4, 4, 8, 8], "4/4/8/8"),
        ([4, 8, 4, 8], "4/8"),
        ([4, 8, 12, 16], "4/8…16"),
        ([4, *[8] * 11], "4/8 (11 times)"),
    ],
)
def test_widths_are_listed_by_round(sizes, text):
    assert series.of_shapes([(2, size) for size in sizes]) == f"(2, {text})"


class Masked(nn.Module):
    def __init__(self):
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(12))

    def forward(self, x):
        places = tg.arange(4)
        mask = ((places[:, None] >= places[None]) & (places % 2 == 0)).float()
        for layer in self.layers:
            x = F.dropout(layer(x) * mask, 0.25)
        return x


def test_the_making_of_a_mask_is_one_box_unless_a_depth_is_given(drawn):
    assert drawn(Masked(), tg.ones(4, 4)).titles("omitted") == ["8 ops on indices and masks"]
    assert drawn(Masked(), tg.ones(4, 4), depth=1).titles("omitted") == []


def test_a_closed_module_states_the_options_of_the_functions_that_it_calls(drawn):
    assert drawn(Masked(), tg.ones(4, 4), depth=0).saying("dropout=0.25") == ["Masked"]


def test_a_module_that_is_called_again_keeps_its_many_weights_inside(drawn):
    tower = nn.Sequential(convolutions(3, 4), convolutions(4, 5))
    picture = drawn(lambda a, b: tower(a) - tower(b.tanh()), IMAGES, IMAGES + 1, depth=0)
    assert len(picture.saying("same weights in 2 calls")) == 2 and picture.titles("parameter") == []


def test_a_dense_block_folds_although_its_list_grows(drawn):
    layers = nn.ModuleList(convolutions(3 + 2 * n, 2) for n in range(6))

    def dense_block(x):
        features = [x]
        for layer in layers:
            features.append(layer(tg.cat(features, 1)))
        return tg.cat(features, 1)

    picture = drawn(dense_block, IMAGES, depth=0)
    assert picture.saying("each reads all before it") == picture.titles("repeat") == ["x6"]
    assert any("from all earlier rounds" in text for _, _, text in picture.edges)


def test_in_a_large_picture_ops_in_a_row_share_a_vertex(drawn):
    steps = [tg.sin, tg.cos, tg.tanh, tg.abs, tg.exp, tg.square, tg.sigmoid, tg.relu, tg.floor, tg.ceil]

    def function(x):
        for first, second in itertools.pairwise(steps):
            x = x + second(first(x))
        return x

    assert drawn(function, IMAGES)["sin"].lines == ["sin", "→ cos"]
    assert not drawn(function, IMAGES, fold=False).saying("→")


def test_fewer_modules_open_if_the_text_would_be_too_small(drawn, monkeypatch):
    model = models.ResNet(10, widths=(4, 8, 16, 32))
    roomy = drawn(model, IMAGES).boxes()
    monkeypatch.setattr(drawer, "is_legible", lambda width, height: False)
    assert "stages.0.0…1: ResidualBlock x2" in drawn(model, IMAGES).boxes() != roomy


def test_a_pytorch_model_names_its_inputs_and_states_its_settings(drawn):
    torch = pytest.importorskip("torch")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = torch.nn.Conv2d(3, 6, 3, dilation=2, groups=3)

        def forward(self, image):
            return self.conv(image).softmax(2)

    picture = drawn(Net(), torch.zeros(1, 3, 8, 8), depth=1)
    assert picture.titles("input") == ["image"] and picture.saying("softmax(·, 2")
    assert picture.saying("dilation=2, groups=3") == ["conv: Conv2d"]
