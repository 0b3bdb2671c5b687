"""A model with its inputs, for the checks that run it again on other arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ...bridges.gradients.program import Call
from ...bridges.pytorch import TorchImportError
from ...core import hooks, tree
from ...core.graph import Array
from ...core.internals import value_of
from ...core.tensor import Tensor
from ...nn import Module, Parameter
from ..numerics.subject import Evaluation, Subject
from ..subjects.foreign import OtherFramework, evident_bridge, own_subject
from ..subjects.frameworks import foreign_subject
from ..subjects.variables import as_array, spells_array, subject_of, with_our_tensors


def _bridge_for(model: Callable[..., Any], inputs: tuple[Any, ...]) -> str | None:
    if isinstance(model, Module):
        return None
    call = Call(model, inputs, {})
    if bridge := evident_bridge(call):
        return bridge
    try:
        own_subject(call)
    except OtherFramework as found:
        return found.bridge
    except TypeError:  # It has gradient code of its own, which is not in question here.
        pass
    return None


class Specimen:
    """PyTorch's and JAX's code runs as one op, unless it is a module that can be `imported` op by op."""

    def __init__(self, model: Callable[..., Any], inputs: Sequence[Any], imported: bool = True) -> None:
        inputs = tuple(np.array(x) if spells_array(x) else x for x in inputs)
        self.given = tree.leaves(inputs)
        if imported:
            with suppress(TorchImportError):
                model, _, _ = hooks.as_ours(model, inputs, {})
        self.model, self.bridge = model, _bridge_for(model, inputs)
        self.inputs = with_our_tensors(inputs)
        found = enumerate(map(as_array, self.given))
        self.arrays = {i: x for i, x in found if x is not None}  # By position among the inputs' leaves.

    def subject(self, arrays: Mapping[int, Array] | None = None) -> Subject:
        leaves = tree.leaves(self.inputs)
        for i, array in (arrays or {}).items():
            leaves[i] = Tensor(array) if isinstance(leaves[i], Tensor) else array
        inputs = tree.replace(self.inputs, object, leaves)
        if self.bridge is None:
            return replace(subject_of(self.model, inputs), cutting=False)
        return replace(foreign_subject(self.bridge, Call(self.model, inputs, {}), False), cutting=False)

    def run(self, arrays: Mapping[int, Array] | None = None, trained: bool = True) -> Evaluation:
        """With `trained`, parameters that start at zero get small values, as the first step would give them.

        Until then a gate, a last layer or a table of positions hides whatever passes through it.
        """
        subject, rng = self.subject(arrays), np.random.default_rng(0)
        point = list(subject.point)
        for i in self._zeros(subject).values() if trained else ():
            point[i] = np.asarray(rng.normal(0, 0.1, point[i].shape))
        run = Evaluation(subject, point)
        if not run.outputs:
            raise ValueError("there is nothing to check: the model returns no floating tensor")
        return run

    def parameters(self, subject: Subject) -> dict[str, int]:
        """The position of each among the variables, by its name."""
        variables, given = enumerate(subject.variables.items()), set(tree.select(self.inputs, Tensor))
        if self.bridge is not None:
            return {name: i for i, (name, _) in variables if not name.startswith("input ")}
        return {name: i for i, (name, x) in variables if x.requires_grad and x not in given}

    def _zeros(self, subject: Subject) -> dict[str, int]:
        tensors = subject.variables
        parameters = self.parameters(subject).items()
        return {
            name: i
            for name, i in parameters
            if (self.bridge or isinstance(tensors[name], Parameter)) and not value_of(tensors[name]).any()
        }

    def caveats(self, run: Evaluation) -> list[str]:
        """Lines for a failure whose numbers the model as it stands would not repeat."""
        names = list(self._zeros(run.subject))
        listed = ", ".join([*names[:3], "..."] if len(names) > 3 else names)
        return [f"parameters that are all zeros were given small values: {listed}"] if names else []
