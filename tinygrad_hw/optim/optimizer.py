"""What all optimisers share: parameter groups with live settings, and state allocated up front."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..core import kernels
from ..core.dtypes import is_complex, is_inexact
from ..core.foreign import is_pytorchs
from ..core.graph import enable_grad, no_grad, state, untraced
from ..core.live import assign, operand
from ..core.optional_gradients import heed_optional
from ..core.ownership import is_library_module
from ..core.tensor import Tensor
from ..nn.module import Module, clear_gradients
from .group import Group
from .parts import from_pairs, to_pairs
from .state import SCALARS, State, copied

_LATER_SETTINGS = {"maximize", "decoupled_weight_decay"}  # Older snapshots lack these.


def _switch_on(state: State, names: Mapping[str, str], parameters: list[Tensor], key: str) -> None:
    """Add the state that a setting calls for. It is done ahead, so that no step has to."""
    if key in names:
        state.allocate(parameters, [names[key]])


def _flat_update(
    g: Any, *operands: Any, kind: type[Optimizer], names: tuple[str, ...], keys: tuple[str, ...]
) -> tuple[Any, ...]:
    """An update whose operands are the state that `names` lists, the weight, and the settings."""
    held = dict(zip(names, operands, strict=False))
    w, *numbers = operands[len(names) :]
    settings = dict(zip(keys, numbers, strict=True))
    settings["betas"] = [number for key, number in zip(keys, numbers, strict=True) if key == "betas"]
    new, changed = object.__new__(kind).update(w, g, held, settings)
    return new, *(held | changed).values()


class Optimizer:
    """The base class of optimisers. A subclass names its state in `buffers`, and writes `update`.

    Or, as in PyTorch, it passes `defaults`, writes `step`, and keeps what it likes in `state[p]`.

    Args:
        params: The tensors to train, or dicts that each hold "params" and that group's own settings.
        defaults: The settings of groups that do not give their own.
        **settings: More of those, which are also attributes: `opt.lr = 0.01` sets the rate in every group.

    Attributes:
        param_groups: For each group, a mapping with its "params" and its settings.
        state: For each parameter, its buffers by name.

    Examples:
        >>> class SignDescent(optim.Optimizer):
        ...     def update(self, w, g, state, settings):
        ...         return w - settings["lr"] * np.sign(g), {}
        >>> w = tg.ones(2, requires_grad=True)
        >>> (3 * w).sum().backward()
        >>> SignDescent([w], lr=0.25).step()
        >>> w.tolist()
        [0.75, 0.75]
    """

    buffers: tuple[str, ...] = ()  # State with the shape of its parameter. With any comes a count, "step".
    optional_buffers: ClassVar[Mapping[str, str]] = {}  # More such state, by the setting that asks for it.
    _is_elementwise = True

    def __init__(
        self, params: Iterable[Any], defaults: Mapping[str, Any] | None = None, **settings: Any
    ) -> None:
        if isinstance(params, Tensor) or (callable(params) and not isinstance(params, Iterable)):
            raise TypeError("an optimiser takes a list of tensors, such as [w] or model.parameters()")
        self.defaults = {**(defaults or {}), **settings}
        self._attributes = tuple(settings)
        self.param_groups: list[Group] = []
        self.state: dict[Any, Any] = defaultdict(dict)
        entries = list(params)
        if not entries:
            raise ValueError("the optimiser got no parameters; an iterator of them can be used only once")
        for group in entries if isinstance(entries[0], Mapping) else [{"params": entries}]:
            self.add_param_group(group)

    def add_param_group(self, group: Mapping[str, Any]) -> None:
        """Train more tensors. `group` holds them under "params", beside any settings of their own."""
        given = group["params"]
        listed = [given] if isinstance(given, Tensor) else given
        parameters = list(dict.fromkeys(listed))  # Tied ones step once.
        present = set(self._parameters())
        for parameter in parameters:
            self._check_trainable(parameter)
            if parameter in present:
                raise ValueError(f"a parameter of shape {parameter.shape} is in more than one group")
        added = Group({**self.defaults, **group, "params": parameters})
        self.param_groups.append(added)
        self._allocate(added)

    def _check_trainable(self, parameter: Any) -> None:
        if is_pytorchs(type(parameter)):
            raise TypeError("these parameters are PyTorch's; import their model with tg.from_torch first")
        if isinstance(parameter, Module):
            raise TypeError("an optimiser takes tensors, not modules; pass model.parameters()")
        if not isinstance(parameter, Tensor) or not parameter.is_leaf or not is_inexact(parameter.dtype):
            raise TypeError(f"an optimiser trains floating leaf tensors, not {parameter!r}")

    def _allocate(self, group: Group) -> None:
        """Give a group's parameters the state that they need now, and later what a new setting calls for."""
        if isinstance(self.state, State):
            self.state.allocate(group["params"], self._buffer_names(group))
            group.switch_on = partial(_switch_on, self.state, dict(self.optional_buffers))

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def _buffer_names(self, settings: Mapping[str, Any]) -> list[str]:
        return [*self.buffers, *(name for key, name in self.optional_buffers.items() if settings.get(key))]

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_attributes", ()):
            raise AttributeError(f"{type(self).__name__} has no attribute or setting {name!r}")
        return self.param_groups[0][name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_attributes", ()):
            for group in self.param_groups:
                group[name] = value
        elif name == "state" and (self.buffers or self.optional_buffers):
            held = value if isinstance(value, State) else State()
            super().__setattr__(name, held)
            held.update(value)
            for group in self.param_groups:
                self._allocate(group)
        else:
            super().__setattr__(name, value)

    def __setstate__(self, attributes: Mapping[str, Any]) -> None:
        """Optimisers that are written in PyTorch's way extend this."""
        vars(self).update(attributes)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set every parameter's gradient to None, or without `set_to_none` to zeros."""
        for group in self.param_groups:
            clear_gradients(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient. A `closure` is called first, for its result."""
        loss = None if closure is None else enable_grad()(closure)()
        if state.inspector is None:
            self._update_all()
        else:
            state.inspector.update(self, self._update_all)
        return loss

    def _update_all(self) -> None:
        count = 0
        with no_grad():
            for group in self.param_groups:
                settings = group.now()
                count += len(settings["params"])
                for parameter in settings["params"]:
                    if (gradient := parameter.grad) is not None:
                        self._step_one(parameter, operand(gradient), settings)
        if len(self.state) > count and state.trace is None:  # Parameters have been taken out of the groups.
            for parameter in self.state.keys() - set(self._parameters()):
                dict.__delitem__(self.state, parameter)

    def _step_one(self, parameter: Tensor, g: Any, settings: Mapping[str, Any]) -> None:
        if parameter not in self.state and isinstance(self.state, State):  # It was put straight into a group.
            self.state.allocate([parameter], self._buffer_names(settings))
        w, own, held = operand(parameter), self.state.get(parameter, {}), {}
        for name, tensor in own.items():
            held[name] = value = operand(tensor)
            if value.dtype != w.dtype and name not in SCALARS:
                held[name] = operand(self._state_of(parameter)[name])
        if settings.get("maximize"):
            g = -g
        update = self._update_pairs if is_complex(w.dtype) else self._update_real
        new, changed = update(w, g, held, settings)
        if (exists := heed_optional(parameter)) is not None:
            new = np.where(exists, new, w)
            changed = {name: np.where(exists, x, held[name]) for name, x in changed.items()}
        assign(parameter, new)
        for name in changed:
            assign(own[name], changed[name])

    def _update_pairs(
        self, w: Any, g: Any, held: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        """A complex weight is two real ones, each with its own mean square, as in PyTorch."""
        held = {name: x if name in SCALARS else to_pairs(x) for name, x in held.items()}
        new, changed = self._update_real(to_pairs(w), to_pairs(g), held, settings)
        return from_pairs(new), {name: x if name in SCALARS else from_pairs(x) for name, x in changed.items()}

    def _update_real(
        self, w: Any, g: Any, held: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        is_large = type(w) is np.ndarray and w.size >= kernels.LARGE
        stepped = self._update_by_kernel(w, g, held, settings) if is_large else None
        return stepped or self.update(w, g, held, settings)

    def _update_by_kernel(
        self, w: Any, g: Any, held: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]] | None:
        """Only the library's own updates are known to be elementwise, and to read nothing else."""
        if not is_library_module(type(self).__module__) or "update" in vars(self) or not self._is_elementwise:
            return None
        numbers: list[Any] = []
        keys = []
        for key in self.defaults:
            parts = settings[key] if key == "betas" else [settings[key]]
            numbers += parts
            keys += [key] * len(parts)
        layout = {"kind": type(self), "names": tuple(held), "keys": tuple(keys)}
        results = kernels.compiled(_flat_update, (g, *held.values(), w, *numbers), layout)
        return results and (results[0], dict(zip(held, results[1:], strict=True)))

    def _state_of(self, parameter: Tensor) -> dict[str, Tensor]:
        """The state, which follows a parameter that has been cast since, as by `model.double()`."""
        own: State = self.state[parameter]
        dtype = parameter.dtype
        for name, tensor in own.items():
            if name not in SCALARS and tensor.dtype != dtype:
                with untraced():  # It happens once, so it is no part of a compiled step.
                    tensor.data = tensor.astype(dtype)
        return own

    def update(
        self, w: Any, g: Any, state: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        """Compute one parameter's step. It gets arrays in eager code, and tensors when traced.

        Args:
            w: The parameter's value. If that is complex, a last axis holds its two parts.
            g: Its gradient.
            state: Its buffers, by name.
            settings: Those of its group.

        Returns:
            The new value, and the buffers that changed, by name.
        """
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        """A snapshot, laid out as PyTorch's: parameters are known by their position."""
        position = {parameter: i for i, parameter in enumerate(self._parameters())}
        others = {key: copied(value) for key, value in self.state.items() if not isinstance(key, Tensor)}
        return {
            "state": {position[p]: copied(self.state[p]) for p in position if p in self.state} | others,
            "param_groups": [
                {**group, "params": [position[p] for p in group["params"]]} for group in self.param_groups
            ],
        }

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        """Copy a snapshot in. On any mismatch, nothing is changed."""
        self._check_fits(saved)
        settings = [
            Group({k: v for k, v in group.items() if k != "params"}) for group in saved["param_groups"]
        ]
        if isinstance(self.state, State):
            self._load_buffers(saved, settings)
        else:
            self._load_own_state(saved)
            for group, entries in zip(self.param_groups, settings, strict=True):
                group.update(entries)

    def _load_buffers(self, saved: Mapping[str, Any], settings: Sequence[Group]) -> None:
        values = {
            parameter: self._loaded(saved["state"].get(i, {}), parameter, i, self._buffer_names(entries))
            for group, entries, stored in zip(self.param_groups, settings, saved["param_groups"], strict=True)
            for parameter, i in zip(group["params"], stored["params"], strict=True)
        }
        for group, entries in zip(self.param_groups, settings, strict=True):
            group.update(entries)
            self._allocate(group)
        for parameter, loaded in values.items():
            for name, tensor in self._state_of(parameter).items():
                assign(tensor, loaded.get(name, 0))

    def _load_own_state(self, saved: Mapping[str, Any]) -> None:
        """State that a subclass's `step` made, and which can be anything."""
        positions = [i for group in saved["param_groups"] for i in group["params"]]
        parameters = dict(zip(positions, self._parameters(), strict=True))
        loaded = {
            parameters.get(key, key): copied(value, like=parameters.get(key))
            for key, value in saved["state"].items()
        }
        self.state.clear()
        self.state.update(loaded)

    def _check_fits(self, saved: Mapping[str, Any]) -> None:
        groups, kind = saved["param_groups"], type(self).__name__
        theirs = [len(group["params"]) for group in groups]
        ours = [len(group["params"]) for group in self.param_groups]
        if theirs != ours:
            raise ValueError(f"the saved groups have {theirs} parameters, but this optimiser's have {ours}")
        strays = saved["state"].keys() - {i for group in groups for i in group["params"]}
        if strays and isinstance(self.state, State):
            raise ValueError(f"the saved state has the key {strays.pop()!r}, which no saved group lists")
        for group in groups:
            if missing := self.defaults.keys() - group.keys() - _LATER_SETTINGS:
                raise ValueError(
                    f"the saved groups have no {min(missing)!r}, so they are not those of {kind}; "
                    "load them into the kind of optimiser that saved them"
                )

    def _loaded(
        self, found: Mapping[str, Any], parameter: Tensor, position: int, names: Sequence[str]
    ) -> dict[str, Tensor]:
        """One parameter's saved state, checked and cast."""
        found = {name: value for name, value in found.items() if value is not None}
        if unknown := found.keys() - {"step", *self.buffers, *self.optional_buffers.values()}:
            raise ValueError(
                f"parameter {position} has the saved state {min(unknown)!r}, which {type(self).__name__} "
                "would not use; load it into the kind of optimiser that saved it"
            )
        # PyTorch's SGD counts no steps, but has state only once it has taken one.
        values = {"step": Tensor(found.pop("step", bool(found)), np.float64)}
        for name in found.keys() & set(names):
            initial = State.initial(name, parameter)
            values[name] = Tensor(found[name], initial.dtype)
            if (shape := values[name].shape) != initial.shape:
                raise ValueError(f"{name} of parameter {position} has shape {shape}, not {initial.shape}")
        return values
