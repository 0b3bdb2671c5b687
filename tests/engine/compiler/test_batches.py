"""A batch is data, whichever object carries it."""

from collections import UserDict
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import tinygrad_hw as tg


def weighted(ids, mask):
    return (tg.asarray(ids) * tg.asarray(mask)).sum()


def test_a_namespace_is_data():
    step = tg.jit(lambda batch: weighted(batch.ids, batch.mask) * getattr(batch, "scale", 1))
    assert [step(SimpleNamespace(ids=tg.ones(2) * n, mask=np.ones(2))).item() for n in (1, 2)] == [2, 4]
    assert step.compilations == 1
    assert step(SimpleNamespace(ids=tg.ones(2), mask=np.ones(2), scale=3)).item() == 6


@pytest.mark.parametrize("convert", [np.array, tg.tensor, pd.Series])
@pytest.mark.parametrize("kind", ["UserDict", "BatchEncoding"])
@pytest.mark.parametrize("use", [lambda x: weighted(**x), lambda x: weighted(x["ids"], x["mask"])])
def test_a_mapping_is_data(use, kind, convert):
    kind = UserDict if kind == "UserDict" else pytest.importorskip("transformers").BatchEncoding
    step = tg.jit(use)
    for n in range(3):
        batch = kind({"ids": convert([n, 1]), "mask": convert([2, 1])})
        batch.texts = [object()]
        assert step(batch).item() == 2 * n + 1
    assert step.compilations == 1


def test_what_a_mapping_holds_beside_its_data_is_followed():
    reads, returns = tg.jit(lambda batch: batch["x"] * batch.scales[0]), tg.jit(lambda batch: batch)
    for n in (1, 2):
        batch = UserDict(x=tg.ones(()) * n)
        batch.scales = [0]
        for batch.scales[0] in (2, 3):
            assert reads(batch).item() == n * batch.scales[0]
            assert (returns(batch)["x"].item(), returns(batch).scales) == (n, batch.scales)


def test_a_batch_is_not_changed():
    batch = UserDict(x=tg.ones(2), y=tg.ones(2))
    with pytest.raises(tg.TraceError, match="passed to it"):
        tg.jit(lambda batch: batch.pop("y"))(batch)
    assert [*batch] == ["x", "y"]
