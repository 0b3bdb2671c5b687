"""The memory comparison gives both engines the same work."""

import pytest

import tinygrad_hw as tg
from tinygrad_hw.experiments.benchmark.memory import ENGINES, on_pytorch, training_step
from tinygrad_hw.models import cnn, gpt


@pytest.mark.parametrize(
    ("file", "build", "draw"),
    [
        (cnn, lambda file: file.mnist_cnn(), lambda: tg.rand(3, 1, 28, 28, dtype=tg.float64)),
        (gpt, lambda file: file.GPT(11), lambda: tg.randint(0, 11, (3, 9))),
    ],
    ids=["CNN", "GPT"],
)
def test_a_model_file_means_the_same_on_pytorch(to_torch, assert_same, file, build, draw):
    (ours, theirs), x = (build(each).double().eval() for each in (file, on_pytorch(file))), draw()
    theirs.load_state_dict(to_torch(ours.state_dict()))
    assert_same(ours(x), theirs(to_torch(x)))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_checkpointed_step_trains(engine):
    step = training_step(engine, "GPT", rows=1, checkpoint=True)
    assert step().item() > step().item()
