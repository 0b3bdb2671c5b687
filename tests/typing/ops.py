"""What mypy accepts and rejects of the array functions and Tensor's methods.

Strict mypy fails on an ignore that is not needed. The tests also run `accepted`, so that it stays true.
"""

from typing import assert_type

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw import Tensor


def accepted(x: Tensor) -> None:
    """`x` is a square matrix of floats."""
    index = tg.zeros(x.shape, dtype=tg.int64)
    assert_type(tg.sum(x, axis=0, keepdims=True), Tensor)
    assert_type(tg.sum(x, dim=0, keepdim=True), Tensor)
    assert_type(tg.sum(x, [0, 1], True), Tensor)
    assert_type(tg.sum(x, 0, np.float64, None, True), Tensor)
    assert_type(x.mean(dim=(0, 1), keepdims=True), Tensor)
    assert_type(x.var(dim=0, correction=1), Tensor)
    assert_type(x.std(0, unbiased=False), Tensor)
    assert_type(x.std(0, True, True), Tensor)
    assert_type(x.max(dim=1).indices, Tensor)
    assert_type(x.max(axis=1) + tg.max(x, x), Tensor)
    assert_type(x.sort(dim=0).values, Tensor)
    assert_type(x.split(1, dim=1)[0].repeat(1, 2, 1).transpose(1, 2), Tensor)
    assert_type(tg.add(x, x, alpha=2).div(2, rounding_mode="floor"), Tensor)
    assert_type(x.softmax(dim=-1), Tensor)
    assert_type(x.unsqueeze(dim=0), Tensor)
    assert_type(x.gather(dim=1, index=index), Tensor)
    assert_type(x.roll(shifts=1, dims=0), Tensor)
    assert_type(x.flip(dims=[0]), Tensor)
    assert_type(x.triu(diagonal=1), Tensor)
    assert_type(x.clone().clamp_(min=0).add_(x, alpha=2), Tensor)
    assert_type(x.new_zeros(2, 3, requires_grad=True), Tensor)
    assert_type(tg.cat([x, x], dim=1), Tensor)
    assert_type(tg.linspace(0, 1, steps=5, requires_grad=True), Tensor)
    assert_type(tg.linalg.norm(x, dim=1, keepdim=True), Tensor)
    assert_type(tg.linalg.eigh(x).eigenvalues, Tensor)
    assert_type(tg.exp(x) + tg.maximum(x, 0), Tensor)
    assert_type(1 - x @ x.T / np.ones(len(x)), Tensor)
    assert_type(-x[0] == 1, Tensor)
    assert_type(x.topk(1, dim=0).indices, Tensor)
    assert_type(x.chunk(2), tuple[Tensor, ...])
    assert_type(x.allclose(x), bool)
    assert_type(x.clamp(max=1).mm(x), Tensor)
    assert_type(x.size(0), int)


def rejected(x: Tensor) -> None:
    tg.sum(x, axsi=3)  # type: ignore[call-overload]
    tg.sum(x, dim="rows")  # type: ignore[arg-type]
    tg.sum()  # type: ignore[call-overload]
    tg.exp(x, x)  # type: ignore[call-arg]
    tg.add(x)  # type: ignore[call-overload]
    tg.relu(x, dim=0)  # type: ignore[call-arg]
    tg.zeros(3, require_grad=True)  # type: ignore[call-arg]
    x.transpose(dim0=0)  # type: ignore[call-overload]
    tg.linalg.inv(x, x)  # type: ignore[call-arg]
    x.sum(axsi=3)  # type: ignore[call-overload]
    x.softmax(dim=1.5)  # type: ignore[arg-type]
    x.unsqueeze()  # type: ignore[call-overload]
    x.clamp_(low=0)  # type: ignore[call-arg]
    x.float(32)  # type: ignore[call-arg]
    x.summ()  # type: ignore[attr-defined]
