"""Random programs of views, writes and backward passes, beside NumPy and PyTorch, eager and compiled."""

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import tinygrad_hw as tg

torch = pytest.importorskip("torch")

SHAPE = (2, 3, 4)


def unfolded(x):
    return np.lib.stride_tricks.sliding_window_view(x, 2, -1, writeable=True)[..., ::2, :]


def diagonal(x):
    return np.einsum("...ii->...i", x[..., : min(x.shape[-2:]), : min(x.shape[-2:])])


# The fewest axes that each needs, its spelling for tensors, and NumPy's where that differs.
TAKES = {
    "row": (2, lambda x: x[-1], None),
    "tail": (1, lambda x: x[..., x.shape[-1] // 2 :], None),
    "head": (1, lambda x: x[:1], None),
    "every other": (1, lambda x: x[..., ::2], None),
    "new axis": (0, lambda x: x[None], None),
    "swap": (2, lambda x: x.swapaxes(0, -1), None),
    "flat": (0, lambda x: x.reshape(-1), None),
    "matrix": (1, lambda x: x.reshape(-1, x.shape[-1]), None),
    "merged": (1, lambda x: x.reshape(x.shape[0], -1), None),
    "ravel": (0, lambda x: x.ravel(), None),
    "squeeze": (0, lambda x: x.squeeze(), None),
    "contiguous": (1, lambda x: x.contiguous(), np.ascontiguousarray),
    "narrow": (1, lambda x: x.narrow(-1, 0, 1), lambda x: x[..., :1]),
    "diagonal": (2, lambda x: x.diagonal(0, -2, -1), diagonal),
    "unfold": (1, lambda x: x.unfold(-1, 2, 2), unfolded),
    "expand": (0, lambda x: x.expand(1, *x.shape), lambda x: x[None]),
    "rows": (1, lambda x: x[[0, 0]].contiguous(), lambda x: x[[0, 0]].copy()),
    "computed": (1, lambda x: (x * 0.5).contiguous(), lambda x: np.ascontiguousarray(x * 0.5)),
}  # fmt: skip


def add(x, w):
    x += w


def set_first(x, w):
    x[..., :1] = w


def set_by_index(x, w):
    x[[-1]] = w * 2


def set_from_itself(x, w):
    x[...] = x.sum() * 0.125 + w


WRITES = [add, set_first, set_by_index, set_from_itself]


def run(actions, tensors, w):
    """Extend the list of tensors, and write to them."""
    tensors = list(tensors)
    for i, action in actions:
        if isinstance(action, str):
            _, spelled, in_numpy = TAKES[action]
            tensors.append((in_numpy or spelled if isinstance(w, float) else spelled)(tensors[i]))
        else:
            action(tensors[i], w)
    return tensors


def loss_of(tensors):
    return sum((x * x).sum() * (i + 1) for i, x in enumerate(tensors))


def start():
    return np.arange(24.0).reshape(SHAPE)


class Views(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.actions = []
        self.arrays = [start()]
        self.leaves = {
            library: [library.tensor(x, dtype=library.float64, requires_grad=True) for x in (start(), 1.5)]
            for library in (tg, torch)
        }
        self.tensors = {library: [x * 1] for library, (x, _) in self.leaves.items()}

    def act(self, i, action):
        self.actions.append((i, action))
        self.arrays = run([(i, action)], self.arrays, 1.5)
        for library, (_, w) in self.leaves.items():
            self.tensors[library] = run([(i, action)], self.tensors[library], w)

    def choose(self, data, ndim):
        fitting = [i for i, x in enumerate(self.arrays) if ndim <= x.ndim < 5]
        return data.draw(st.sampled_from(fitting))

    @rule(data=st.data(), name=st.sampled_from(list(TAKES)))
    def take(self, data, name):
        i = self.choose(data, TAKES[name][0])
        if name != "unfold" or self.arrays[i].shape[-1] > 1:
            self.act(i, name)

    @rule(data=st.data(), write=st.sampled_from(WRITES))
    def write(self, data, write):
        self.act(self.choose(data, 1), write)

    @rule(data=st.data())
    def read(self, data):
        """Only one, so that the others stay out of date for a while."""
        i = self.choose(data, 0)
        np.testing.assert_allclose(self.tensors[tg][i].numpy(), self.arrays[i], strict=True)

    @precondition(lambda self: self.actions)
    @rule()
    def backward(self):
        ours = tg.gradients(loss_of(self.tensors[tg]), self.leaves[tg])
        theirs = torch.autograd.grad(
            loss_of(self.tensors[torch]), self.leaves[torch], retain_graph=True, materialize_grads=True
        )
        for mine, expected in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(mine.numpy(), expected.numpy())

    @invariant()
    def the_oracles_agree(self):
        for array, tensor in zip(self.arrays, self.tensors[torch], strict=True):
            np.testing.assert_allclose(tensor.detach().numpy(), array)

    def teardown(self):
        for array, tensor in zip(self.arrays, self.tensors[tg], strict=True):
            np.testing.assert_allclose(tensor.numpy(), array, strict=True)


class CompiledViews(Views):
    """At the end, the same program runs in a compiled step: whole, and with its first part outside."""

    def teardown(self):
        self.check_gradients()
        for cut in {len(self.actions) // 3, 2 * len(self.actions) // 3}:
            self.check_state(self.actions[:cut], self.actions[cut:], passed=False)
        self.check_state(self.actions[:cut], self.actions[cut:], passed=True)

    def check_gradients(self):
        def step(x, w):
            return tg.gradients(loss_of(run(self.actions, [x * 1], w)), [x, w])

        for got, expected in zip(tg.jit(step)(*self.leaves[tg]), step(*self.leaves[tg]), strict=True):
            np.testing.assert_allclose(got.numpy(), expected.numpy())

    def check_state(self, before, inside, passed):
        arrays, outside = run(before, [start()], 1.5), run(before, [tg.tensor(start())], tg.tensor(1.5))
        step = tg.jit(lambda w, given: [x * 1 for x in run(inside, given or outside, w)])
        for w in (2.0, -1.0, 0.5):
            expected = run(inside, arrays, w)
            results = step(tg.tensor(w), outside if passed else None)
            for tensor, array in zip(results + outside, expected + arrays, strict=True):
                np.testing.assert_allclose(tensor.numpy(), array)
            add(outside[0], 1), add(arrays[0], 1)


TestViews = Views.TestCase
TestViews.settings = settings(max_examples=100, stateful_step_count=25, report_multiple_bugs=False)
TestCompiledViews = CompiledViews.TestCase
TestCompiledViews.settings = settings(max_examples=40, stateful_step_count=15, report_multiple_bugs=False)
