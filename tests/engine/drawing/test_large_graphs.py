import itertools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_hw as tg
from tinygrad_hw import models, nn
from tinygrad_hw.drawing.summarising.folding import FEWEST_REPEATS, find_runs

ROWS = np.ones((7, 5), np.float32)


class Block(nn.Module):
    def __init__(self):
        self.up, self.down = nn.Linear(5, 9), nn.Linear(9, 5)

    def forward(self, x):
        return x + self.down(self.up(x).relu())


class Tower(nn.Module):
    def __init__(self):
        self.blocks = nn.ModuleList(Block() for _ in range(12))

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x


def chain(steps):
    x = tg.tensor(0.5, requires_grad=True, name="x")
    for step in steps:
        x = step(x)
    return x


def test_repeated_blocks_are_drawn_once(drawn):
    picture = drawn(Tower(), ROWS)
    assert picture["blocks.0…11: Block x12"].lines[1] == "104 parameters each"
    assert picture.box_of("up: Linear") == "blocks.0…11: Block x12"
    assert picture.titles("parameter") == ["bias", "bias", "weight", "weight"]
    # The input and the residual sum meet at one junction, which feeds both of their readers.
    assert picture.dashed_edges == {("+", "")}
    assert picture.edges >= {("x", "", "(7, 5)"), ("", "linear", ""), ("", "+", "(7, 5)")}


def test_expanding_one_block_takes_it_out_of_the_repeat(drawn):
    picture = drawn(Tower(), ROWS, depth=1, expand="blocks.4")
    assert picture.titles("repeat") == ["blocks.0…3: Block x4", "blocks.5…11: Block x7"]
    assert "blocks.4.up: Linear" in picture.boxes()


def test_expanding_a_part_of_every_block_keeps_the_repeat(drawn):
    picture = drawn(Tower(), ROWS, depth=1, expand="blocks.*.up")
    assert picture.boxes() == ["Tower", "blocks.0…11: Block x12", "up: Linear"]


def test_without_folding_one_block_is_open(drawn):
    picture = drawn(Tower(), ROWS, fold=False)
    assert picture.boxes() == ["Tower", "blocks.0: Block"]
    assert len(picture.saying("built like blocks.0")) == 11


def test_layers_of_different_shapes_do_not_fold(drawn):
    model = nn.Sequential(*(nn.Linear(n, n + 1) for n in range(5, 11)))
    assert drawn(model, ROWS).titles("repeat") == []


def test_time_steps_fold_with_their_inputs_and_keep_their_loop(drawn):
    cell = nn.Linear(5, 5)

    def unroll(state, steps):
        for step in steps:
            state = (cell(state) + step).tanh()
        return state

    picture = drawn(unroll, ROWS, [ROWS] * 200)
    assert picture.titles("repeat") == ["x200"]
    assert picture.titles("input") == ["state", "steps[0…199]"]
    assert picture.titles("parameter") == ["bias", "weight"]
    assert picture.dashed_edges == {("tanh", "linear")}


def test_a_loop_in_a_loop_folds_twice(drawn):
    picture = drawn(chain(([tg.sin] * 6 + [tg.cos]) * 9))
    assert picture.box_of("sin x6") == picture.box_of("cos") == "x9"


def test_a_number_that_differs_between_rounds_is_not_shown_as_the_first(drawn):
    picture = drawn(chain([lambda x, i=i: x * 2 + i for i in range(20)]))
    assert picture.titles("op") == ["* 2", "+ …"]


def test_a_short_loop_keeps_every_value(drawn):
    assert drawn(chain([tg.sin] * 6)).titles("op") == ["sin"] * 6


def test_a_chain_of_20_000_ops_is_one_vertex_or_is_refused(drawn):
    end = chain([tg.tanh] * 20_000)
    assert drawn(end).edges == {("x", "tanh x20,000", ""), ("tanh x20,000", "output", "")}
    with pytest.raises(ValueError, match=r"too large.*20,000 ops.*expand="):
        tg.draw(end, fold=False)


def test_a_long_chain_without_a_pattern_keeps_its_ends(drawn):
    picture = drawn(chain(random.Random(0).choices([tg.sin, tg.cos, tg.tanh, tg.sigmoid, abs], k=3000)))
    (omitted,) = picture.titles("omitted")
    assert omitted.startswith("2,9") and len(picture.shapes) < 25
    assert len(picture.edges) > 10


def test_few_ops_with_many_long_edges_are_refused():
    weight = tg.tensor(1.0, requires_grad=True)
    with pytest.raises(ValueError, match="rows crossed by edges"):
        tg.draw(chain([lambda x: x * weight] * 400), fold=False)


def test_many_inputs_or_outputs_of_one_vertex_become_one(drawn):
    picture = drawn(lambda xs: list(tg.stack(xs)), [ROWS] * 1000)
    assert picture["xs[0…999]"].lines[1] == picture["output[0…999]"].lines[1] == "1,000 tensors"


@given(st.lists(st.tuples(st.lists(st.integers(0, 2), min_size=1, max_size=4), st.integers(1, 7))))
def test_runs_are_true_repeats_that_do_not_overlap(pieces):
    sequence = [item for pattern, times in pieces for item in pattern * times]
    runs = find_runs(sequence)
    assert runs or all(times < FEWEST_REPEATS for _, times in pieces)
    for start, period, times in runs:
        assert sequence[start : start + period * times] == sequence[start : start + period] * times
    assert all(a.start + a.period * a.times <= b.start for a, b in itertools.pairwise(runs))


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from([tg.add, tg.maximum]), st.integers(1, 3)), min_size=1, max_size=6))
def test_any_wiring_of_a_loop_leaves_no_vertex_loose(drawn, body):
    values = [tg.tensor(0.5, requires_grad=True, name=f"x{i}") for i in range(3)]
    for op, back in body * 35:
        values.append(op(values[-1], values[-back]))
    picture = drawn(values[-1])
    vertices = {shape.title for shape in picture.shapes if not shape.is_box}
    assert {source for source, _, _ in picture.edges} == vertices - {"output"}
    assert {target for _, target, _ in picture.edges} == vertices - set(picture.titles("input"))


def test_a_12_layer_gpt_is_one_block_with_its_tied_matrix_once(drawn):
    picture = drawn(models.GPT(11, width=8, heads=2, layers=12), np.ones((2, 4), int))
    assert picture.titles("repeat") == ["blocks.0…11: Block x12"] and len(picture.shapes) < 36
    assert {edge[1] for edge in picture.edges if edge[0] == "tokens.weight"} == {
        "tokens: Embedding",
        "linear",
    }


def test_an_lstm_of_200_steps_is_one_loop_whether_scanned_or_unrolled(drawn):
    cell, sequence = nn.LSTMCell(5, 3), np.ones((200, 2, 5), np.float32)

    def unrolled(sequence, state=None):
        for item in sequence:
            state = cell(item, state)
        return state

    assert drawn(nn.LSTM(5, 3), sequence)["scan"].lines == ["scan", "loop x200"]
    assert drawn(unrolled, sequence).boxes() == ["cell: LSTMCell", "x200"]
