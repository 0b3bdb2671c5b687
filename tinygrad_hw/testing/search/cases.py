"""What `check_property` draws: settings, and inputs of the shapes that go with them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ...core import tree
from ...core.primitive import Primitive
from .. import strategies
from ..check import check_gradients, checking
from ..numerics.subject import REFUSALS, Evaluation
from ..signatures import Signature, domains_for
from ..strategies import Call, values_inside
from ..subjects.forms import input_names
from ..subjects.layers import passes_of
from .settings import REJECTIONS, built, signature_for
from .trial import Trial


@dataclass
class Cases:
    """The calls that a function may be given. The fields are the arguments of `check_property`."""

    trial: Trial
    signature: str | Callable[..., str] | None
    domain: Any
    settings: Mapping[str, Any]
    broadcast: bool | None
    sides: range  # The lengths that a named axis may have.
    notes: list[str] = field(default_factory=list)

    @property
    def function(self) -> Callable[..., Any]:
        return self.trial.function

    def strategy(self) -> st.SearchStrategy[Call]:
        function, max_side = self.function, self.sides[-1]
        if isinstance(function, Primitive) and self.signature is None and not self.settings:
            if self.domain is complex:
                return strategies.calls(function, np.complex128, max_side)
            if self.domain is None and function.example is not None:
                return strategies.calls(function, max_side=max_side)
        if not self.settings:
            return self._calls({})
        choices = {name: _choices(name, values) for name, values in self.settings.items()}
        return st.tuples(*choices.values()).flatmap(lambda x: self._calls(dict(zip(choices, x, strict=True))))

    def _calls(self, settings: dict[str, Any]) -> st.SearchStrategy[Call]:
        if (text := self._signature(settings)) is None:
            return st.just(Call((), settings))  # The trial meets the same error, and counts it.
        parsed, broadcast = Signature.parse(text), self.broadcast
        domains = self._domains(parsed, settings)
        if broadcast is None and any(parsed.cores):
            broadcast = self._takes_leading_axes(parsed, domains, self.sides[-1])
        elif broadcast is None:
            broadcast = bool(settings) or not self._takes_only_numbers(domains)
        drawn = strategies.inputs(text, domains, broadcast, self.sides[-1], min_side=self.sides[0])
        return drawn.map(lambda operands: Call(operands, settings))

    def _signature(self, settings: Mapping[str, Any]) -> str | None:
        """None if it depends on a layer that cannot be built."""
        if self.signature is not None:
            return signature_for(self.signature, settings)
        try:
            function = built(self.function, settings, self.trial.seed)
        except REJECTIONS:
            return None
        return _implied_signature(function)

    def _domains(self, signature: Signature, settings: Mapping[str, Any]) -> list[Any]:
        domain = self.domain
        if domain is None and isinstance(self.function, Primitive):
            domain = self.function.domain
        if isinstance(domain, dict):
            names = input_names(self.function)
            domain = {names.index(key) if key in names else key: value for key, value in domain.items()}
        domain = tree.map_leaves(
            lambda x: range(settings[x]) if type(x) is str and x in settings else x, domain
        )
        return domains_for(domain, signature)

    def _takes_only_numbers(self, domains: Sequence[Any]) -> bool:
        """As a function does that calls `float` or `math.exp`, or branches on its input."""

        def runs(shape: tuple[int, ...]) -> bool:
            operands = [np.full(shape, values_inside((), domain)) for domain in domains]
            with suppress(*REFUSALS, TypeError), checking():
                Evaluation(self.trial.subject(self.function, operands, {}))
                return True
            return False

        if runs((2,)) or not runs(()):
            return False
        self.notes.append("the function takes only single numbers, so no arrays were drawn")
        return True

    def _takes_leading_axes(self, signature: Signature, domains: Sequence[Any], max_side: int) -> bool:
        """A rule for plain matrices fails loudly on a stack of them, and is then not given any."""
        if self.settings or any(signature.batched) or self.trial.check is not check_gradients:
            return False
        if "backward" in self.trial.options or passes_of(self.function)[1] is not None:
            return False
        if isinstance(self.function, Primitive) and (self.function.core or self.function.elementwise):
            return True
        sides = {name: 2 + i for i, name in enumerate(signature.names)}
        shapes = [[sides.get(side) or int(side) for side in core] for core in signature.cores]
        batch = 1 + max(max_side, *(side for shape in shapes for side in shape))  # Like no other side.
        operands = [
            values_inside((batch, *shape), range(1) if isinstance(domain, str) else domain)
            for shape, domain in zip(shapes, domains, strict=True)
        ]
        with suppress(*REFUSALS, TypeError), checking():
            run = Evaluation(self.trial.subject(self.function, operands, {}))
            run.backward(np.ones_like(run.results))
            return True
        self.notes.append("the function or its rule takes no leading axes, so none were drawn")
        return False

    def size(self, call: Call) -> tuple[int, int]:
        """Earlier choices of the settings count first, and then fewer elements."""
        ranks = [len(self._simpler(name, value)) for name, value in call.settings.items()]
        return sum(ranks), sum(map(np.size, call.operands))

    def _simpler(self, name: str, value: Any) -> Sequence[Any]:
        choices = self.settings.get(name)
        if isinstance(choices, range):
            return choices[: choices.index(value)]
        return choices[: [x is value for x in choices].index(True)] if isinstance(choices, list) else ()

    def names(self, call: Call) -> list[str]:
        """Of the settings and the axes that `smaller` can change."""
        if isinstance(self.function, Primitive) and self.signature is None and not self.settings:
            return []
        return [*self.settings, *self._free_axes(call)[1]]

    def _free_axes(self, call: Call) -> tuple[Signature, list[str]]:
        """An axis that another input indexes keeps its length."""
        parsed = Signature.parse(self._signature(call.settings) or "")
        domains = self._domains(parsed, call.settings)
        return parsed, [name for name in parsed.names if name not in domains]

    def smaller(self, call: Call, name: str) -> Iterator[Call]:
        """The call with a simpler value of a setting, or with one place fewer along an axis."""
        for simpler in self._simpler(name, call.settings.get(name)):
            settings = call.settings | {name: simpler}
            if (text := self._signature(settings)) is not None:
                yield Call(Signature.parse(text).fitted(call.operands), settings)
        parsed, axes = self._free_axes(call)
        if name in axes:
            yield from (call._replace(operands=x) for x in parsed.shortened(call.operands, name))


def _choices(name: str, values: Any) -> st.SearchStrategy[Any]:
    """A list or a range holds the choices, the simplest first. Any other value is the only choice."""
    if isinstance(values, st.SearchStrategy):
        return values
    if not isinstance(values, list | range):
        return st.just(values)
    if not values:
        raise ValueError(f"the setting {name} has no values to draw from")
    return st.sampled_from(values)


def _implied_signature(function: Callable[..., Any]) -> str:
    """Rows for a module that starts with a linear layer; any other function is taken as elementwise."""
    if hasattr(function, "modules"):
        first = next((m for m in function.modules() if list(m.parameters(recurse=False))), None)
        if features := getattr(first, "in_features", None):
            return f"(n,{features})"
    if isinstance(function, Primitive) and any(function.core or ()):
        raise ValueError(f"{function.name} is not elementwise, so it needs a signature such as '(n,k),(k,m)'")
    forward = getattr(function, "forward", function)
    count = forward.nin if isinstance(forward, np.ufunc) else len(input_names(forward))
    return ",".join(["()"] * max(count, 1))
