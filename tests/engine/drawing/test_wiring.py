"""A picture is true: unfolded as the docs say to read it, it has exactly the edges of the graph."""

import itertools
import random
import re
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn

ROWS = np.ones((2, 3), np.float32)
INPUTS = ["a", "b"]


class One(nn.Module):
    def __init__(self):
        self.weight = nn.Parameter(np.ones(3, np.float32))

    def forward(self, x):
        return x * self.weight


class Two(One):
    def forward(self, x, y):
        return x * self.weight - y


class Wired(nn.Module):
    """Layer `i` reads `sources[i]`, each of which is an input's name or an earlier layer's number."""

    def __init__(self, reads, returns):
        self.sources, self.results = reads, returns
        self.layers = nn.ModuleList([One, Two][len(each) - 1]() for each in reads)

    def forward(self, a, b):
        values = {"a": a, "b": b}
        for number, (layer, sources) in enumerate(zip(self.layers, self.sources, strict=True)):
            values[number] = layer(*(values[source] for source in sources))
        return [values[result] for result in self.results]

    def edges(self):
        """Those on which the results depend, with the layers numbered again without the others."""
        edges = {(source, f"output[{i}]") for i, source in enumerate(self.results)}
        for number in reversed(range(len(self.sources))):
            if any(source == number for source, _ in edges):
                edges |= {(source, number) for source in self.sources[number]}
        used = {n: i for i, n in enumerate(sorted({n for n, _ in edges if isinstance(n, int)}))}
        return {(used.get(source, source), used.get(target, target)) for source, target in edges}


def random_model(seed):
    """Loops whose layers read near by, one value, or an earlier stretch either way round; and stray skips."""
    rng, sources = random.Random(seed), []
    for _ in range(rng.randint(1, 3)):
        start, times = len(sources), rng.choice([1, 3, 4, 5, 6, 9])
        earlier = [*INPUTS, *range(start)]

        def rule(start=start, earlier=earlier):
            back, fixed, step = rng.choice([1, 1, 1, 2, 3]), rng.choice(earlier), rng.choice([1, 2])
            return rng.choice(
                [lambda here, _: here - back if here - back >= start else earlier[-1]] * 4
                + [
                    lambda _, __: fixed,
                    lambda _, n: earlier[-1 - step * n % len(earlier)],
                    lambda _, n: earlier[(2 + step * n) % len(earlier)],
                ]
            )

        body = [[rule() for _ in range(rng.randint(1, 2))] for _ in range(rng.randint(1, 3))]
        if rng.random() < 0.3:
            body = [body[0]] * 4 + body
        for turn, rules in itertools.product(range(times), body):
            sources.append([each(len(sources), turn) for each in rules])
    for _ in range(rng.randint(0, 2)):
        number = rng.randrange(len(sources))
        sources[number][-1] = rng.choice([*INPUTS, *range(number)])
    results = [len(sources) - 1, *rng.choices(range(len(sources)), k=rng.randint(0, 3))]
    return Wired(sources, results)


def numbers_in(text):
    """`1,3…9` and the like."""
    listed, _, last = text.partition("…")
    numbers = [int(number) for number in listed.split(",")]
    if not last:
        return numbers
    step = numbers[1] - numbers[0] if len(numbers) > 1 else 1 if int(last) > numbers[0] else -1
    return list(range(numbers[0], int(last) + step, step))


class Unfolded:
    """The edges between single layers that a reader gets from an SVG."""

    counted = ("module", "repeat")

    def __init__(self, parsed):
        self.shapes, self.names, self.loops, self.edges = parsed.by_id, {}, {}, set()
        self.children, self.count = defaultdict(list), itertools.count()
        for name in sorted(self.shapes, key=lambda name: int(name[1:])):
            self.children[self.shapes[name].parent_id].append(name)
        self.run(None, (), ())
        arrows = [
            (
                group.get("data-from"),
                group.get("data-to"),
                bool(group.find("{*}path").get("stroke-dasharray")),
                [text.text for text in group.iterfind("{*}text")],
            )
            for group in ElementTree.fromstring(parsed.picture.svg).iterfind(".//{*}g[@data-from]")
        ]
        for source, target, is_dashed, notes in arrows:
            if self.shapes[target].kind == "junction":
                for reader in [end for start, end, *_ in arrows if start == target]:
                    self.join(source, reader, is_dashed, notes)
            elif self.shapes[source].kind != "junction":
                self.join(source, target, is_dashed, notes)
        for name, shape in self.shapes.items():
            if shape.kind == "repeat" and not shape.is_box and "side by side" not in shape.lines:
                is_dense = "each reads all before it" in shape.lines
                self.join(name, name, True, ["from all earlier rounds"] if is_dense else [])

    def times(self, name):
        return int(self.shapes[name].title.rpartition("x")[2])

    def run(self, box, loops, turns):
        for name in self.children[box]:
            shape = self.shapes[name]
            self.loops[name] = (*loops, name) if shape.kind == "repeat" else loops
            for turn in itertools.product(*map(range, map(self.times, self.loops[name][len(loops) :]))):
                if shape.is_box:
                    self.run(name, self.loops[name], turns + turn)
                elif shape.kind != "junction":
                    is_layer = shape.kind in self.counted
                    self.names[name, turns + turn] = next(self.count) if is_layer else shape.title

    def rounds(self, loops, notes, word, default):
        every = list(itertools.product(*(range(self.times(loop)) for loop in loops)))
        text = next((note for note in notes if note.startswith(f"{word} ")), None)
        if text is None:
            return [every[default]]
        if "each round" in text:
            named = every[::-1] if "last first" in text else every
        else:
            named = [every[number - 1] for number in numbers_in(text.split()[2].rstrip(","))]
        if again := re.search(r"(\d+) times (each|over)", text):
            return (
                named * int(again[1])
                if again[2] == "over"
                else [x for x in named for _ in range(int(again[1]))]
            )
        return named

    def join(self, source, target, is_dashed, notes):
        is_dense = "from all earlier rounds" in notes
        notes = [note for note in notes if note != "from all earlier rounds"]
        shared = [loop for loop in self.loops[source] if loop in self.loops[target]]
        outwards = re.search(r"(\d+) loops? further out", " ".join(notes))
        shared = shared[: len(shared) - int(outwards[1])] if outwards else shared
        starts = self.rounds(self.loops[source][len(shared) :], notes, "from", -1)
        ends = self.rounds(self.loops[target][len(shared) :], notes, "to", 0)
        pairs = (
            zip(starts, ends, strict=True) if len(starts) == len(ends) else itertools.product(starts, ends)
        )
        turns = itertools.product(*(range(self.times(loop)) for loop in shared))
        for (start, end), turn in itertools.product(pairs, turns):
            before = (*turn[:-1], turn[-1] - 1) if is_dashed else turn
            befores = [(*turn[:-1], n) for n in range(turn[-1])] if is_dense else [before]
            for earlier in befores if min(before, default=0) >= 0 else ():
                self.edges.add((self.names[source, earlier + start], self.names[target, turn + end]))


@pytest.mark.parametrize("seeds", [range(start, start + 30) for start in (0, 30, 60, 1050)], ids=str)
def test_random_models_unfold_to_their_graphs(drawn, seeds, random_seed):
    folded = 0
    for seed in seeds:
        model = random_model(random_seed + seed)
        picture = drawn(model, ROWS, ROWS, depth=1)
        assert Unfolded(picture).edges == model.edges(), f"seed {seed}"
        folded += bool(picture.titles("repeat"))
    assert folded > len(seeds) / 4


def chain(count, *others):
    return [["a"], *([i] for i in range(count - 1)), *others]


def u_net(skips):
    return Wired(chain(7, *([6 + i, skip] for i, skip in enumerate(skips))), [6 + len(skips)])


@pytest.mark.parametrize(
    "models",
    [
        [Wired(chain(12, [11, skip]), [12]) for skip in (0, 2, 5, 10, 11, "a")],
        [u_net(skips) for skips in ([5, 4, 3, 2, 1, 0], [0, 1, 2, 3, 4, 5], [5, 4, 2, 3, 1, 0], [5] * 6)],
        [Wired(sources, range(12)) for sources in (chain(12), [["a"]] * 12, [["a"], *[[0]] * 11])],
        [Wired([["a", "b"], *([i, "b"][::way] for i in range(5))], [5]) for way in (1, -1)],
    ],
)
def test_models_that_differ_in_wiring_look_different(drawn, models):
    looks = set()
    for model in models:
        picture = drawn(model, ROWS, ROWS, depth=1)
        looks.add((tuple(tuple(shape.lines) for shape in picture.shapes), frozenset(picture.edges)))
    assert len(looks) == len(models)


def test_edges_say_which_rounds_they_join(drawn):
    picture = drawn(u_net([5, 4, 3, 2, 1, 0]), ROWS, ROWS, depth=1)
    assert {text for source, target, text in picture.edges if "One" in source and "Two" in target} == {
        "x (2, 3)",
        "yfrom rounds 6…1to each round",
    }
    heads = drawn(Wired([["a"]] * 12, range(12)), ROWS, ROWS, depth=1)
    assert heads.saying("side by side") == ["layers.0…11: One x12"]


def test_the_results_of_one_op_are_told_apart(drawn):
    def gate(x, way):
        first, second = x.chunk(2)[::way]
        return first * second.sigmoid()

    for way, number in ((1, 2), (-1, 1)):
        x = tg.ones(4, 3, requires_grad=True)
        for picture in (drawn(gate, x, way), drawn(gate(x, way))):
            (text,) = [text for _, target, text in picture.edges if target == "sigmoid"]
            assert text.endswith(f"result {number}")


def test_steps_taken_backwards_differ_from_steps_taken_forwards(drawn):
    cell = Two()

    def both_ways(state, steps, way):
        for step in [*steps, None, *steps[::way]]:
            state = state.tanh() if step is None else cell(state, step)
        return state

    forwards, backwards = (drawn(both_ways, ROWS, [ROWS] * 8, way, depth=0) for way in (1, -1))
    assert any("in the order 8…1" in text for _, _, text in backwards.edges - forwards.edges)


def test_a_loop_that_ends_in_a_loop_keeps_both_counts(drawn):
    layer = One()

    def sampled(x):
        kept = []
        for _ in range(5):
            for _ in range(4):
                x = layer(x)
            kept.append(x)
        return tg.stack(kept)

    assert drawn(sampled, ROWS, depth=0).box_of("layer: One x4") == "x5"


def test_a_closed_module_hides_its_own_weights_but_not_those_that_it_is_given(drawn):
    class Decoder(nn.Module):
        def __init__(self):
            self.queries, self.layer = nn.Parameter(ROWS), Two()

        def forward(self, x):
            return self.layer(x, self.queries)

    picture = drawn(Decoder(), ROWS, depth=1)
    assert picture.titles("parameter") == ["queries"] and ("queries", "layer: Two", "y") in picture.edges
