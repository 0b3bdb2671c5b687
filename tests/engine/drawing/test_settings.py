import functools

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn
from tinygrad_hw.drawing.summarising import series
from tinygrad_hw.nn import functional as F

SIGNAL = np.ones((2, 4, 12), np.float32)


def dilated(dilations):
    blocks = (nn.Sequential(nn.Conv1d(4, 4, 3, padding="same", dilation=n), nn.ReLU()) for n in dilations)
    return nn.Sequential(*blocks)


class Scaled(nn.Module):
    def __init__(self, factor=1, number=0):
        self._factor, self.number = factor, number

    def forward(self, x):
        return (x * self._factor).tanh()


@pytest.mark.parametrize("eager", [False, True])
@pytest.mark.parametrize("depth", [None, 1, 5])
def test_layers_that_differ_in_a_setting_show_it_and_do_not_fold(drawn, eager, depth):
    def picture(model):
        return drawn(model(SIGNAL), depth=depth) if eager else drawn(model, SIGNAL, depth=depth)

    growing, even = dilated([1, 2, 4, 8, 16, 32]), dilated([2] * 6)
    assert picture(growing).titles("repeat") == []
    assert [len(picture(growing).saying(f"dilation={n}")) for n in (2, 4, 8, 16, 32)] == [1] * 5
    assert len(picture(even).titles("repeat")) == len(picture(even).saying("dilation=2")) == 1


@pytest.mark.parametrize(
    ("layer", "text"),
    [
        (nn.Conv1d(4, 4, 3, stride=2, groups=2), "stride=2, groups=2"),
        (nn.MaxPool1d(3, stride=2), "kernel_size=3, stride=2"),
        (nn.Dropout(0.25), "p=0.25"),
        (nn.Softmax(1), "dim=1"),
        (nn.GroupNorm(2, 4), "num_groups=2"),
        (nn.BatchNorm1d(4, momentum=0.3), "momentum=0.3"),
    ],
)
def test_a_layer_shows_what_is_not_its_default(drawn, layer, text):
    for depth in (0, 1):
        lines = [shape.lines for shape in drawn(layer, SIGNAL, depth=depth).shapes if text in shape.lines]
        assert len(lines) == 1 and lines[0][0] == type(layer).__name__


def test_blocks_fold_by_what_they_do_and_not_by_their_attributes(drawn):
    numbered = drawn(nn.Sequential(*(Scaled(number=n) for n in range(1, 7))), SIGNAL)
    assert numbered.saying("number=1…6") == numbered.titles("repeat") == ["0…5: Scaled x6"]
    scaled = drawn(nn.Sequential(*(Scaled(n) for n in range(1, 7))), SIGNAL, depth=1)
    assert scaled.titles("repeat") == [] and "* 3" in scaled["2: Scaled"].tooltip.split("\n")


def test_checkpoints_fold_only_if_they_run_the_same(drawn):
    def picture(dilations):
        blocks = [tg.checkpoint(block) for block in dilated(dilations)]
        return drawn(lambda x: functools.reduce(lambda x, block: block(x), blocks, x), SIGNAL)

    assert len(picture([2] * 32).titles("repeat")) == 1
    different = picture(range(1, 33))
    assert different.titles("repeat") == []
    assert sum("dilation=(7,)" in shape.tooltip for shape in different.shapes) == 1


def test_a_scan_says_if_it_runs_backwards(drawn):
    picture = drawn(lambda x: tg.scan(lambda total, row: (total + row, None), x[0], x, reverse=True), SIGNAL)
    assert picture["scan"].lines[1] == "loop x2, last first"


def test_a_long_call_keeps_its_arguments(drawn):
    picture = drawn(
        lambda x, w: F.conv1d(x, w, None, stride=1, padding=4, dilation=4), SIGNAL, np.ones((4, 4, 3))
    )
    assert picture.saying("dilation=4") == ["conv1d"]


def test_an_eager_op_has_its_primitives_settings_in_its_tooltip(drawn):
    x = tg.ones(3, 3, requires_grad=True)
    assert "axes=(1,)" in drawn(x.sum(1))["sum"].tooltip


def test_a_users_primitive_shows_its_settings(drawn):
    @tg.primitive(lambda g, out, x, by: g)
    def shift(x, by):
        return x + by

    assert drawn(lambda x: shift(x, by=3), SIGNAL)["shift"].lines == ["shift", "by=3"]


@pytest.mark.parametrize(
    ("numbers", "text"),
    [(range(40), "0, 1 … 39"), (range(40, 0, -1), "40, 39 … 1"), ([1, 2, 4] * 14, "1, 2, 4")],
)
def test_a_folded_op_lists_its_numbers(drawn, numbers, text):
    def added(x):
        for number in numbers:
            x = x + number
        return x

    assert f"by round: {text}" in drawn(added, SIGNAL)[f"+ … x{len(numbers)}"].lines


@pytest.mark.parametrize(
    ("numbers", "text"),
    [([0, 1, 2, 3], "0…3"), ([0, 2, 4, 6], "0,2…6"), ([0, 2, 1, 3], "0,2,1,3"), ([3, 3], "3")],
)
def test_merged_names_keep_their_order(numbers, text):
    assert series.of_names([f"blocks.{number}.fc1" for number in numbers]) == f"blocks.{text}.fc1"


@pytest.mark.parametrize(("frozen", "repeats", "marked"), [(0, 1, 0), (1, 1, 1), (3, 0, 3), (6, 1, 2)])
def test_frozen_layers_say_so_and_do_not_fold_with_others(drawn, frozen, repeats, marked):
    model = dilated([1] * 6)
    for number in range(frozen):
        model[number].requires_grad_(False)
    picture = drawn(model, SIGNAL, depth=1)
    # With all six frozen, the model's own frame says so too.
    assert (len(picture.titles("repeat")), len(picture.saying(", frozen"))) == (repeats, marked)


def test_a_frozen_weight_is_counted_and_marked(drawn):
    model = nn.Sequential(nn.Linear(12, 3), nn.Tanh())
    model[0].bias.requires_grad_(False)
    assert drawn(model, SIGNAL, depth=1).saying("39 parameters, 3 frozen")
    assert "frozen" in drawn(model, SIGNAL, depth=3)["bias"].lines
