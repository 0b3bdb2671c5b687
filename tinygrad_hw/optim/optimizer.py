"""What all optimisers share: parameter groups with live settings, and state allocated up front."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..graph import enable_grad, no_grad, untraced
from ..live import Live, assign, operand
from ..nn.module import clear_gradients
from ..ops import zeros, zeros_like
from ..ops.indexing import check_range
from ..tensor import Tensor

_FRACTIONS = ("betas", "dampening")


class Group(MutableMapping[str, Any]):
    """Parameters and their settings. Numbers are held live, so changing one recompiles nothing."""

    def __init__(self, entries: Mapping[str, Any], switch_on: Callable[[str], None] | None = None) -> None:
        """`switch_on(key)` is called when a setting becomes other than 0 or False."""
        self._entries: dict[str, Any] = {}
        self._switch_on = switch_on
        self.update(entries)

    def __getitem__(self, key: str) -> Any:
        entry = self._entries[key]
        if isinstance(entry, Live):
            return entry.get()
        return (entry[0].get(), entry[1].get()) if key == "betas" else entry

    def now(self) -> dict[str, Any]:
        """The same as `dict(self)`, which takes several times as long."""
        return {key: self[key] for key in self._entries}

    def __setitem__(self, key: str, value: Any) -> None:
        held = self._entries.get(key)
        if key == "betas":
            pair = held or (Live(0), Live(0))
            for part, number in zip(pair, [_checked(key, number) for number in value], strict=True):
                part.set(number)
            self._entries[key] = pair
        elif key == "lr" or isinstance(held, Live) or _is_number(value):
            live = held if isinstance(held, Live) else Live(0)
            live.set(_checked(key, value))
            self._entries[key] = live
        else:
            self._entries[key] = value
        if self._switch_on and (isinstance(value, Tensor) or value):
            self._switch_on(key)

    def __delitem__(self, key: str) -> None:
        del self._entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(dict(self))


def _is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return not value.ndim
    return isinstance(value, int | float | np.number | Tensor) and type(value) is not bool


def _checked(key: str, value: Any) -> Any:
    if not _is_number(value):
        raise TypeError(f"{key} must be a number, not {value!r}")
    limit = 1 if key in _FRACTIONS else math.inf
    rule = f"{key} must be {'between 0 and 1' if limit == 1 else 'finite and at least 0'}"
    is_valid = (value >= 0) & (value <= 1 if key == "dampening" else value < limit)
    if isinstance(is_valid, Tensor):  # A compiled step can test it only when it runs.
        check_range(is_valid.astype(np.int32), low=1, high=2, message=rule)
    elif not is_valid:
        raise ValueError(f"{rule}, not {value}")
    return value


def _allocate(state: Mapping[Tensor, dict[str, Tensor]], names: Mapping[str, str], key: str) -> None:
    """Add the state that a setting calls for. It is done ahead, so that no step has to."""
    for parameter, own in state.items() if key in names else ():
        if names[key] not in own:
            own.update({"step": own.get("step", zeros(dtype=np.float64)), names[key]: zeros_like(parameter)})


class Optimizer:
    """Subclasses name their state and write `update`. A setting is also an attribute: `opt.lr = 0.01`."""

    buffers: tuple[str, ...] = ()  # State with the shape of its parameter. With any comes a count, "step".
    optional_buffers: ClassVar[Mapping[str, str]] = {}  # More such state, by the setting that asks for it.

    def __init__(self, params: Iterable[Any], **defaults: Any) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimiser takes a list of tensors, such as [w] or model.parameters()")
        self.defaults = defaults
        self.param_groups: list[Group] = []
        self.state: dict[Tensor, dict[str, Tensor]] = {}
        entries = list(params)
        if not entries:
            raise ValueError("the optimiser got no parameters; an iterator of them can be used only once")
        for group in entries if isinstance(entries[0], Mapping) else [{"params": entries}]:
            self.add_param_group(group)

    def add_param_group(self, group: Mapping[str, Any]) -> None:
        given = group["params"]
        listed = [given] if isinstance(given, Tensor) else given
        parameters = list(dict.fromkeys(listed))  # Tied ones step once.
        for parameter in parameters:
            if not isinstance(parameter, Tensor) or not parameter.is_leaf or parameter.dtype.kind != "f":
                raise TypeError(f"an optimiser trains floating leaf tensors, not {parameter!r}")
            if parameter in self.state:
                raise ValueError(f"a parameter of shape {parameter.shape} is in more than one group")
        state: dict[Tensor, dict[str, Tensor]] = {parameter: {} for parameter in parameters}
        for name in self.buffers:
            _allocate(state, {name: name}, name)
        switch_on = partial(_allocate, state, dict(self.optional_buffers))
        self.param_groups.append(Group({**self.defaults, **group, "params": parameters}, switch_on))
        self.state.update(state)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("defaults", ()):
            raise AttributeError(f"{type(self).__name__} has no attribute or setting {name!r}")
        return self.param_groups[0][name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("defaults", ()):
            for group in self.param_groups:
                group[name] = value
        else:
            super().__setattr__(name, value)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for group in self.param_groups:
            clear_gradients(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient. A `closure` is called first, for its result."""
        loss = None if closure is None else enable_grad()(closure)()
        with no_grad():
            for group in self.param_groups:
                settings = group.now()
                for parameter in settings["params"]:
                    if (gradient := parameter.grad) is not None:
                        self._step_one(parameter, operand(gradient), settings)
        return loss

    def _step_one(self, parameter: Tensor, g: Any, settings: Mapping[str, Any]) -> None:
        own = self.state[parameter] and self._state_of(parameter)
        state = {name: operand(tensor) for name, tensor in own.items()} if own else {}
        new, changed = self.update(operand(parameter), -g if settings.get("maximize") else g, state, settings)
        assign(parameter, new)
        for name in changed:
            assign(own[name], changed[name])

    def _state_of(self, parameter: Tensor) -> dict[str, Tensor]:
        """The state, which follows a parameter that has been cast since, as by `model.double()`."""
        own = self.state[parameter]
        for name, tensor in own.items():
            if tensor._data.dtype != parameter._data.dtype and name != "step":
                with untraced():  # It happens once, so it is no part of a compiled step.
                    tensor.data = tensor.astype(parameter.dtype)
        return own

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        """The new weight, and the state that changed. It gets arrays, or tensors when traced."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        """A snapshot, laid out as PyTorch's: parameters are known by their position."""
        position = {parameter: i for i, parameter in enumerate(self.state)}
        return {
            "state": {
                position[p]: {name: Tensor(t) for name, t in own.items()} for p, own in self.state.items()
            },
            "param_groups": [
                {**group, "params": [position[p] for p in group["params"]]} for group in self.param_groups
            ],
        }

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        """Copy a snapshot in. On any mismatch, nothing is changed."""
        theirs, ours = (
            [len(group["params"]) for group in groups]
            for groups in (saved["param_groups"], self.param_groups)
        )
        if theirs != ours:
            raise ValueError(f"the saved groups have {theirs} parameters, but this optimiser's have {ours}")
        settings = [
            Group({k: v for k, v in group.items() if k != "params"}) for group in saved["param_groups"]
        ]
        writes = []
        for group, entries, stored in zip(self.param_groups, settings, saved["param_groups"], strict=True):
            merged = {**group, **entries}
            names = [*self.buffers, *(name for key, name in self.optional_buffers.items() if merged[key])]
            for parameter, i in zip(group["params"], stored["params"], strict=True):
                found = saved["state"].get(i, {})
                # PyTorch's SGD counts no steps, but has state only once it has taken one.
                values = {"step": Tensor(found.get("step", bool(found)), np.float64)}
                for name in names:
                    value = found.get(name)
                    values[name] = zeros_like(parameter) if value is None else Tensor(value, parameter.dtype)
                    if (shape := values[name].shape) != parameter.shape:
                        raise ValueError(f"{name} of parameter {i} has shape {shape}, not {parameter.shape}")
                writes.append((parameter, values))
        for group, entries in zip(self.param_groups, settings, strict=True):
            group.update(entries)
        for parameter, values in writes:
            own = self._state_of(parameter)
            for name, tensor in own.items():
                assign(tensor, values.get(name, 0))
