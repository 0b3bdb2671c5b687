"""The PyTorch module behind one of ours, and the choice of a program for each call."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from ...core.dtypes import is_inexact
from ...core.graph import Shape, state
from ...core.internals import value_of
from ...core.tensor import Tensor
from ...core.trace import active_traces
from ...ops import asarray
from .copying import origin_of, settings_of
from .errors import TorchImportError, changed
from .exporting import export
from .fallback import announce
from .modes import switch_mode
from .packing import with_our_sequences
from .program import Program
from .sizes import Sizes
from .structure import Structure, flatten, unflatten
from .values import aside, blank, to_tensor

_INPUTS = Tensor | np.ndarray | torch.Tensor
_KEPT_SIGNATURES = 64
_lock = threading.Lock()  # `torch.export` changes global state.


class TensorType(NamedTuple):
    """All that a graph knows of a parameter or a buffer."""

    shape: Shape
    dtype: np.dtype[Any]
    requires_grad: bool


class Signature(NamedTuple):
    """All that a graph depends on, but for the sizes of the inputs."""

    arguments: Structure
    places: tuple[int, ...]  # Which input stands at each leaf of the arguments. One may stand at several.
    inputs: tuple[tuple[int, np.dtype[Any], bool], ...]  # The `ndim`, `dtype` and `requires_grad` of each.
    states: tuple[tuple[Any, ...], ...]  # For each module, its settings and the types of its tensors.
    grad_enabled: bool

    def in_precision(self, precision: type) -> Signature:
        """With one width for all floats, since PyTorch refuses a mixture."""

        def resized(dtype: np.dtype[Any]) -> np.dtype[Any]:
            return np.result_type(precision, 1j if dtype.kind == "c" else 1.0) if is_inexact(dtype) else dtype

        inputs = tuple((ndim, resized(dtype), requires_grad) for ndim, dtype, requires_grad in self.inputs)
        states = tuple(
            tuple(x._replace(dtype=resized(x.dtype)) if isinstance(x, TensorType) else x for x in values)
            for values in self.states
        )
        return self._replace(inputs=inputs, states=states)


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


class Original:
    """A private copy of a PyTorch module, without its weights, and the programs that came from it."""

    def __init__(self, module: torch.nn.Module, children: dict[str, Original], ours: Any) -> None:
        self._module, self._children = module, children
        self._names = ("_revision", *settings_of(module), *module._parameters, *module._buffers)
        weights = module._parameters | module._buffers
        self._origins = {origin: name for name, x in weights.items() if (origin := origin_of(x))}
        self._results: set[str] = set()  # The attributes in which a call leaves tensors.
        self._imported_state = self._state(ours)
        self._programs: dict[Signature, list[tuple[Sizes, Program]]] = {}
        self._announced: set[str] = set()

    def __deepcopy__(self, memo: Any) -> Original:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_programs": {}}

    def _walk(self, path: str = "") -> Iterator[tuple[str, Original]]:
        yield path, self
        for name, child in self._children.items():
            yield from child._walk(_join(path, name))

    @functools.cached_property
    def _tree(self) -> list[tuple[str, Original]]:
        return list(self._walk())

    @functools.cached_property
    def _places(self) -> tuple[tuple[str, str, str], ...]:
        names = [(path, name) for path, part in self._tree for name in (*part._names, *part._children)]
        return tuple((_join(path, name), path, name) for path, name in names)

    @functools.cached_property
    def _precision(self) -> type:
        """That of the imported weights, which the model's own casts and constants were written for."""
        dtypes = (
            x.dtype for _, part in self._tree for x in part._imported_state if isinstance(x, TensorType)
        )
        return np.float64 if np.dtype(np.float64) in dtypes else np.float32

    def places(self) -> tuple[tuple[str, str, str], ...]:
        """Each module, tensor and setting below this module: its path, its holder's path, and its name."""
        return self._places

    def _state(self, ours: Any) -> tuple[Any, ...]:
        values = [getattr(ours, name, None) for name in self._names]
        for name in self._results.intersection(self._names):
            place = self._names.index(name)
            values[place] = self._imported_state[place]
        return tuple(
            TensorType(x.shape, x.dtype, x.requires_grad) if isinstance(x, Tensor) else x for x in values
        )

    def _adopt(self, values: tuple[Any, ...]) -> None:
        """Make the private module like ours."""
        for name, value in zip(self._names, values, strict=True):
            if isinstance(value, TensorType):
                zeros = blank(value.shape, value.dtype)
                is_buffer = name in self._module._buffers
                value = zeros if is_buffer else torch.nn.Parameter(zeros, value.requires_grad)
            setattr(self._module, name, value)

    def _adopt_all(self, states: tuple[tuple[Any, ...], ...]) -> None:
        for (_, part), values in zip(self._tree, states, strict=True):
            part._adopt(values)

    def describe(self, ours: Any) -> str:
        """PyTorch's `extra_repr`, for the present settings of our module."""
        values = self._state(ours)

        def describe() -> str:
            with _lock:
                self._adopt(values)
                return str(self._module.extra_repr())

        return aside(describe)

    def note_result(self, name: str) -> None:
        """From now on, what ours holds in this attribute is no setting."""
        self._results.add(name)

    def is_fixed(self, name: str) -> bool:
        """Whether this is an attribute of PyTorch's module that ours has no copy of."""
        return name[0] != "_" and name in vars(self._module) and name not in (*self._names, *self._results)

    @property
    def has_own_train(self) -> bool:
        return getattr(self._module.train, "__func__", None) is not torch.nn.Module.train

    def train(self, contents: dict[str, Any], mode: bool) -> list[tuple[Any, str, Any]]:
        """Run the model's own `train`. Give what ours must then be assigned, as (object, name, value)."""
        states, replaced = self._survey(contents)
        parts = [(part._module, contents[path]) for path, part in self._tree if path not in replaced]

        def train() -> list[tuple[Any, str, Any]]:
            with _lock:
                self._adopt_all(states)
                return switch_mode(self._module, mode, parts)

        return aside(train)

    def prepare(self, contents: dict[str, Any], args: Any, kwargs: Any) -> Callable[[], Any]:
        """Find or export the program for a call, and give the function that runs it."""
        leaves, structure = flatten((args, kwargs), _INPUTS)
        if any(issubclass(type(x), torch.Tensor) for x in leaves):
            leaves, structure = flatten(with_our_sequences((args, kwargs)), _INPUTS)
        distinct = {id(x): x for x in leaves}
        numbers = {key: i for i, key in enumerate(distinct)}
        places = tuple(numbers[id(x)] for x in leaves)
        inputs = [
            to_tensor(x) if issubclass(type(x), torch.Tensor) else asarray(x) for x in distinct.values()
        ]
        types = tuple((x.ndim, x.dtype, x.requires_grad) for x in inputs)
        states, replaced = self._survey(contents)
        signature = Signature(structure, places, types, states, state.grad_enabled)
        if any(trace.widens for trace in active_traces()):
            signature = signature.in_precision(self._precision)
        program = self._program(signature, inputs)
        return functools.partial(program.run, contents, replaced, inputs)

    def _survey(self, contents: dict[str, Any]) -> tuple[tuple[Any, ...], set[str]]:
        """The state of each module, and the paths where another module now stands."""
        states: list[tuple[Any, ...]] = []
        replaced: set[str] = set()
        shared: dict[Original, Any] = {}
        for path, part in self._tree:
            ours = contents[path]
            if replaced and path.rpartition(".")[0] in replaced:
                replaced.add(path)
                states.append(part._imported_state)
                continue
            if shared.setdefault(part, ours) is not ours:
                raise changed(path, "the model holds that module in several places, which must stay alike")
            if getattr(ours, "_original", None) is not part:
                replaced.add(path)
            # With a new `Linear` for a `Linear`, the graph around it can be exported for its new size.
            is_alike = type(ours).__name__ == type(part._module).__name__ == "Linear"
            states.append(part._state(ours) if is_alike or path not in replaced else part._imported_state)
        return tuple(states), replaced

    def _program(self, signature: Signature, inputs: list[Tensor]) -> Program:
        try:
            known = self._programs.get(signature, [])
        except TypeError as error:
            raise TorchImportError(
                f"an argument or a setting cannot be compared with later ones ({error}). "
                "Use tensors, numbers and strings, or tuples, dicts and dataclasses of them."
            ) from None
        shapes = [x.shape for x in inputs]
        exact = [value_of(x).shape for x in inputs]
        # `jit` and the ONNX writer give symbolic sizes where they need one graph for many.
        free = [
            {axis for axis, size in enumerate(shape) if type(size) is not int and numbers[axis] > 1}
            for shape, numbers in zip(shapes, exact, strict=True)
        ]
        for sizes, program in known:
            if all(map(set.issubset, free, sizes.free)) and sizes.admit(exact):
                sizes.admit(shapes)  # Symbolic sizes note what the graph assumes of them.
                return program
        for sizes, _ in known:
            for axes, shape, earlier in zip(free, exact, sizes.example, strict=True):
                axes.update(axis for axis, size in enumerate(shape) if size > 1 and size != earlier[axis])
        sizes, program = aside(lambda: self._export(signature, exact, free))
        sizes.admit(shapes)
        self._programs[signature] = [(sizes, program), *known]
        if len(self._programs) > _KEPT_SIGNATURES:
            del self._programs[next(iter(self._programs))]
        announce(type(self._module).__name__, program.fallbacks - self._announced)
        self._announced |= program.fallbacks
        return program

    def _export(
        self, signature: Signature, shapes: list[Shape], free: list[set[int]]
    ) -> tuple[Sizes, Program]:
        inputs = [  # The clones are no leaves, so that the model may write to them.
            blank(shape, dtype).requires_grad_(requires_grad).clone()
            for shape, (_, dtype, requires_grad) in zip(shapes, signature.inputs, strict=True)
        ]

        def arguments(inputs: list[torch.Tensor]) -> Any:
            return unflatten(signature.arguments, [inputs[i] for i in signature.places])

        with _lock, torch.set_grad_enabled(signature.grad_enabled):
            self._adopt_all(signature.states)
            paths = {
                origin: _join(path, name)
                for path, part in self._tree
                for origin, name in part._origins.items()
            }
            program, exported = export(self._module, paths, arguments, inputs, free)
            return Sizes(exported, shapes, free), program
