"""What mypy must infer and reject for modules and jitted calls. An ignore that is not needed is an error."""

from collections.abc import Callable
from typing import assert_type

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn
from tinygrad_hw.nn import functional as F


class Network(nn.Module):
    def __init__(self) -> None:
        self.layer = nn.Linear(3, 2)

    def forward(self, x: Tensor, scale: float = 1.0) -> tuple[Tensor, int]:
        return self.layer(x) * scale, 1

    @tg.jit
    def loss(self, x: Tensor) -> Tensor:
        return self.layer(x).sum()


class WithItsOwnCall(nn.Module):
    def __call__(self, x: Tensor) -> Tensor:
        return x


@tg.jit
def step(x: Tensor, y: Tensor) -> Tensor:
    return F.mse_loss(x, y)


@tg.jit(verify=True)
def verified(x: Tensor) -> list[Tensor]:
    return [x]


def a_call_has_the_type_of_forward(x: Tensor, model: Network) -> None:
    assert_type(model(x, scale=2.0), tuple[Tensor, int])
    assert_type(nn.Sequential(nn.Linear(3, 2), nn.ReLU())(x), Tensor)
    assert_type(nn.MaxPool2d(2)(nn.Conv2d(1, 1, 3)(x)), Tensor)
    assert_type(nn.CrossEntropyLoss()(x, x), Tensor)
    assert_type(nn.GRU(3, 2)(x), tuple[Tensor, Tensor])
    assert_type(nn.LSTM(3, 2)(x), tuple[Tensor, tuple[Tensor, Tensor]])
    assert_type(nn.Transformer()(x, x), Tensor)
    model("a")  # type: ignore[arg-type]
    model(x, sacle=2.0)  # type: ignore[call-arg]
    nn.MSELoss()(x)  # type: ignore[call-arg]
    nn.RNN(3, 2, batch_frist=True)  # type: ignore[call-arg]


def the_functions_keep_their_signatures(x: Tensor) -> None:
    assert_type(F.conv2d(x, x, padding="same"), Tensor)
    assert_type(F.softmax(x, dim=1), Tensor)
    assert_type(F.normalize(x, p=1, dim=-1), Tensor)
    assert_type(F.cosine_similarity(x, x, dim=0), Tensor)
    assert_type(F.pairwise_distance(x, x, keepdim=True), Tensor)
    assert_type(F.glu(x, dim=0), Tensor)
    assert_type(F.softmin(x, axis=0), Tensor)
    F.cross_entropy()  # type: ignore[call-arg]
    F.max_pool2d(x, 2, strides=2)  # type: ignore[call-arg]


def a_module_is_a_callable() -> Callable[[Tensor], Tensor]:
    return nn.ReLU()


def a_jitted_call_has_the_type_of_its_function(x: Tensor, model: Network) -> None:
    assert_type(step(x, x), Tensor)
    assert_type(verified(x), list[Tensor])
    assert_type(model.loss(x), Tensor)
    assert_type(model.loss.kernels(x), str)
    assert_type(tg.jit(model)(x), tuple[Tensor, int])
    assert_type(tg.checkpoint(model)(x), tuple[Tensor, int])
    step.loop(x, x, batch_size=2)
    step("a", "b")  # type: ignore[arg-type]
    verified()  # type: ignore[call-arg]
    model.loss("a")  # type: ignore[arg-type]
    tg.jit(model)("a")  # type: ignore[arg-type]
