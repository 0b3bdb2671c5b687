"""Reading one batch: which of its parts are the model's inputs, and which is the target."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

import tinygrad_hw as tg
from tinygrad_hw import Tensor, nn
from tinygrad_hw.core.foreign import is_pytorchs
from tinygrad_hw.nn.dry_run import refuse_class

TARGET_KEYS = ("labels", "label", "targets", "target", "y")


class Batch(NamedTuple):
    """A call `model(*args, **kwargs)`, and the target. Its arrays are ndarrays until `as_tensors`."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    target: Any = None

    def map(self, function: Callable[[Any], Any]) -> Batch:
        """The same batch with a function applied to each array."""
        return Batch(*map_arrays(function, tuple(self)))

    def as_tensors(self) -> Batch:
        """A copy, which a loader that fills its buffer again cannot change."""
        return self.map(tg.asarray)

    @property
    def inputs(self) -> list[Any]:
        return list(arrays_in((self.args, self.kwargs)))

    @property
    def targets(self) -> list[Any]:
        return list(arrays_in(self.target))

    @property
    def rows(self) -> int:
        """The targets decide, since an input may be a graph's edges, or have time as its first axis."""
        return next((len(array) for array in self.targets + self.inputs if array.ndim), 0)

    @property
    def is_by_rows(self) -> bool:
        """Whether all its arrays have the rows along their first axis, so that it can be split."""
        return len({len(array) for array in self.inputs + self.targets if array.ndim}) == 1

    @property
    def shapes(self) -> str:
        return ", ".join(str(array.shape) for array in self.inputs + self.targets)


@dataclass(frozen=True)
class Reader:
    """Makes a `Batch` of a tuple, a dict or an array, to suit the parameters of the model's `forward`."""

    parameters: Mapping[str, inspect.Parameter]
    # "loss" splits off a target, "own loss" hands everything to the model, and "predict" drops any target.
    purpose: Literal["loss", "own loss", "predict"]

    @classmethod
    def to_predict(cls, model: nn.Module) -> Reader:
        return cls(_parameters(model), "predict")

    @classmethod
    def to_score(cls, model: nn.Module, loss: object) -> Reader:
        if is_pytorchs(type(loss)) or getattr(loss, "__module__", "").startswith("torch."):
            raise TypeError("the loss is PyTorch's; take the one of the same name from tinygrad_hw.nn")
        if isinstance(loss, type):
            raise TypeError(f"the loss is a class; pass one built from it, as in {loss.__name__}()")
        if loss is not None and not callable(loss):
            raise TypeError(
                f"the second argument must be a loss, such as nn.MSELoss(), not a {type(loss).__name__}"
            )
        return cls(_parameters(model), "own loss" if loss is None else "loss")

    def read(self, given: Any) -> Batch:
        if isinstance(given, Mapping):
            return self._read_columns(self._columns(given))
        parts = list(given) if isinstance(given, tuple | list) else [given]
        if len(parts) == 1 and isinstance(parts[0], Mapping):
            return self.read(parts[0])
        if self.purpose == "loss" and len(parts) < 2:
            raise ValueError(
                "there are inputs but no targets; give (x, y), or pass None as the loss if the model "
                "returns its own"
            )
        if len(parts) == 2 and self._is_unzipped(*parts):
            parts = [list(part) for part in parts]
        is_all_inputs = self.purpose == "predict" and self._requires(len(parts)) and not is_batch(parts[0])
        if len(parts) == 1 or is_all_inputs:
            return self.inputs(parts[0] if len(parts) == 1 else tuple(parts))
        *inputs, last = parts
        batch = self.inputs(inputs[0] if len(inputs) == 1 else tuple(inputs))
        if self.purpose == "predict":
            return batch
        target = _converted(last)
        if self.purpose == "loss":
            return batch._replace(target=target)
        name = self._target_name()
        if batch.kwargs or name in self.parameters:
            return Batch(batch.args, {**batch.kwargs, name or "labels": target}, target)
        return Batch((*batch.args, target), {}, target)

    def inputs(self, given: Any) -> Batch:
        """A batch without a target. A tuple holds several inputs, and a dict holds them by keyword."""
        if isinstance(given, Mapping):
            return self._by_keyword(self._columns(given))
        inputs = _converted(given)
        if not isinstance(inputs, tuple) or self._takes_one():
            return Batch((inputs,), {})
        return Batch(inputs, {})

    def _columns(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Data sets keep the text and the file names beside the numbers that were made of them."""
        wanted = {*self.parameters, *TARGET_KEYS}
        columns = {key: value for key, value in given.items() if key in wanted or not _is_text(value)}
        for key, value in columns.items():
            if isinstance(value, list) and value and _is_torch(value[0]):
                raise ValueError(
                    f"{key!r} is a list of tensors, not one tensor. Call with_format('torch') on a data set "
                    "before it goes into a DataLoader, and pad rows of unequal length in its collate_fn"
                )
        return {key: _converted(value) for key, value in columns.items()}

    def _read_columns(self, columns: dict[str, Any]) -> Batch:
        key = next((key for key in TARGET_KEYS if key in columns), None)
        if key is None and self.purpose == "loss":
            raise ValueError(
                f"none of the keys {list(columns)} names a target; call it one of {list(TARGET_KEYS)}, or "
                "pass None as the loss if the model returns its own"
            )
        if key is None or (self.purpose == "predict" and self._needs(key)):
            return self._by_keyword(columns)
        target = columns[key]
        if self.purpose == "own loss":
            name = self._target_name()
            if name and key not in self.parameters and (name in self.parameters or key == "label"):
                columns[name] = columns.pop(key)  # Hugging Face's data say "label", and its models `labels`.
            return self._by_keyword(columns)._replace(target=target)
        del columns[key]
        return self._by_keyword(columns)._replace(target=target if self.purpose == "loss" else None)

    def _by_keyword(self, columns: dict[str, Any]) -> Batch:
        if len(columns) == 1 and columns.keys().isdisjoint(self.parameters):
            return Batch(tuple(columns.values()), {})
        if len(columns) > 1 and self._takes_one() and columns.keys().isdisjoint(self.parameters):
            return Batch((columns,), {})
        if self._is_complete(columns):  # The other columns, such as an index, cannot be meant for the model.
            return Batch((), {key: value for key, value in columns.items() if key in self.parameters})
        return Batch((), columns)

    def _is_unzipped(self, x: Any, y: Any) -> bool:
        """Whether `x` is a tuple of rows, as `zip(*pairs)` gives, and not of several inputs."""
        if not (isinstance(x, tuple) and x and self._takes_one() and isinstance(y, Sized)):
            return False
        return len(x) == len(y) and is_array(x[0]) and len(x[0]) != len(y)

    def _target_name(self) -> str | None:
        """The keyword by which a model takes its target. A wrapper with `**kwargs` gets Hugging Face's."""
        named = next((name for name in TARGET_KEYS if name in self.parameters), None)
        takes_any = any(found.kind is found.VAR_KEYWORD for found in self.parameters.values())
        return named or ("labels" if takes_any else None)

    def _is_complete(self, columns: dict[str, Any]) -> bool:
        return all(name in columns or name in TARGET_KEYS for name in self.parameters)

    def _takes_one(self) -> bool:
        return len(self.parameters) == 1 and self._requires(1)

    def _requires(self, count: int) -> bool:
        return sum(map(self._needs, self.parameters)) == count

    def _needs(self, name: str) -> bool:
        found = self.parameters.get(name)
        is_variadic = found is None or found.kind in (found.VAR_POSITIONAL, found.VAR_KEYWORD)
        return not is_variadic and self.parameters[name].default is inspect.Parameter.empty


def _parameters(model: nn.Module) -> Mapping[str, inspect.Parameter]:
    refuse_class(model)
    if is_pytorchs(type(model)):
        raise TypeError(
            f"{type(model).__name__} is a PyTorch module; import it with tg.from_torch(model, *inputs), and "
            "give the parameters of the result to one of tinygrad_hw.optim's optimisers"
        )
    return inspect.signature(model.forward).parameters


def is_array(value: Any) -> bool:
    """Whether it is an array or a tensor of any library, with at least one axis."""
    return hasattr(value, "__array__") and len(getattr(value, "shape", ())) > 0


def is_batch(value: Any) -> bool:
    """Whether it is a dict, or holds arrays side by side. A list of ndarrays is an array, by its rows."""
    if isinstance(value, tuple | list) and value:
        first = value[0]
        is_part = is_array(first) and (isinstance(value, tuple) or _is_torch(first))
        return is_part or is_batch(first)
    return isinstance(value, Mapping)


def arrays_in(value: Any) -> Iterator[Any]:
    """The ndarrays and tensors in nested tuples, lists and dicts."""
    if isinstance(value, dict | tuple | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(item)
    elif isinstance(value, np.ndarray | Tensor):
        yield value


def map_arrays(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: map_arrays(function, item) for key, item in value.items()}
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map_arrays(function, item) for item in value)
    return function(value) if isinstance(value, np.ndarray | Tensor) else value


def check_finite(batch: Batch, role: str, first_row: int = 0) -> None:
    """Raise at the first NaN or infinity. Inputs after the first may be masks, which can hold -inf."""
    for name, arrays in (("inputs", batch.inputs), ("targets", batch.targets)):
        for i, array in enumerate(arrays):
            if array.dtype.kind not in "fc":
                continue
            finite = array < np.inf if i and name == "inputs" else np.isfinite(array)
            if not finite.all():
                place = np.argwhere(~finite)[0].tolist()
                value = array[tuple(place)].item()
                place[:1] = [row + first_row for row in place[:1]]
                raise ValueError(f"the {role} {name} hold {value} at {place}; fill it in or drop the row")


def _converted(value: Any) -> Any:
    """The same nest, with ndarrays in it. They may share memory with what was given."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return {key: _converted(item) for key, item in value.items()}
    if is_batch(value):  # PyTorch's collation makes lists of tuples.
        return getattr(value, "_make", tuple)(map(_converted, value))
    if _is_text(value):
        raise ValueError(f"a model takes numbers, not text such as {str(next(iter(value)))!r}; encode it")
    if isinstance(value, Tensor):
        return value.numpy()
    if _is_torch(value):
        return value.numpy(force=True)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError("the rows of a batch differ in shape; pad them to one length") from error
    if array.dtype.kind not in "biufc":
        raise TypeError(
            f"a {type(value).__name__} of dtype {array.dtype} cannot be a tensor; it must hold only numbers, "
            "in rows that are padded to one length"
        )
    return array


def _is_text(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and _is_text(value[0])
    if isinstance(value, np.ndarray):
        return value.size > 0 and isinstance(value.flat[0], str)
    return isinstance(value, str)


def _is_torch(value: Any) -> bool:
    return hasattr(value, "__torch_function__") and not isinstance(value, Tensor)
