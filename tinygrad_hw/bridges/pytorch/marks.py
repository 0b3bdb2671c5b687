"""Keeping in the graph what `torch.export` would drop: module calls, backward rules, hooks and assignments.

Each becomes a call of an op of ours, whose first argument is an index into the `Marks` of that export.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, TypeAlias
from unittest.mock import patch

import torch
from torch.autograd.function import _SingleLevelFunction
from torch.nn.modules import transformer
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import CheckpointFunction

from .errors import TorchImportError
from .structure import Structure, flatten, unflatten
from .values import aside

SYMBOLS = torch.SymInt | torch.SymFloat | torch.SymBool


class Enter(NamedTuple):
    """A module is called with the mark's tensors."""

    path: str
    structure: Structure


class Leave(NamedTuple):
    """The module returns the mark's tensors."""

    structure: Structure


class Hook(NamedTuple):
    """A hook is registered on the mark's tensor."""

    function: Callable[..., Any]


class Assign(NamedTuple):
    """The mark's first tensor gets the values of its second, as by `.data =`."""


class Apply(NamedTuple):
    """An `autograd.Function` is applied. `call` takes the mark's tensors, and gives a list like `results`."""

    name: str
    call: Callable[..., list[torch.Tensor]]
    results: list[tuple[torch.Size, torch.dtype]]


Mark: TypeAlias = Enter | Leave | Hook | Assign | Apply

_exporting = threading.local()
_untyped: Any = torch  # These parts of PyTorch have no types.
_library = _untyped.library.Library("tinygrad_hw", "FRAGMENT")
_library.define("mark(int index, Tensor[] tensors) -> Tensor[]")


def _results(index: int, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    mark = _exporting.marks.entries[index]
    return [torch.empty(shape, dtype=dtype) for shape, dtype in getattr(mark, "results", ())]


_library.impl("mark", _results, "CompositeExplicitAutograd")
torch.library.register_fake("tinygrad_hw::mark", _results, lib=_library)
MARK = torch.ops.tinygrad_hw.mark.default
torch.fx.node.has_side_effect(MARK)


class Marks(TorchFunctionMode):
    """The marks of one export."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Mark] = []
        self._latest_draw: torch.Tensor | None = None

    def add(self, mark: Mark, tensors: list[torch.Tensor]) -> Any:
        self.entries.append(mark)
        return MARK(len(self.entries) - 1, tensors)

    @contextmanager
    def around(self, model: torch.nn.Module) -> Iterator[None]:
        """Mark what the model does in this block."""
        buffers = dict(model.named_buffers(remove_duplicate=False))
        with ExitStack() as stack:
            for path, module in model.named_modules():
                if path:
                    stack.enter_context(self._marking_calls(path, module))
            # Programs keep `Function.apply` under names of their own. It calls this base class's.
            stack.enter_context(patch.object(_SingleLevelFunction, "apply", classmethod(_apply)))
            # These look at values, but only to choose a faster way or to check arguments.
            stack.enter_context(patch.object(transformer, "_detect_is_causal_mask", _is_declared_causal))
            stack.enter_context(patch.object(torch.distributions.Distribution, "_validate_args", False))
            with self:
                yield
        for path, buffer in model.named_buffers(remove_duplicate=False):
            if buffers.get(path, buffer) is not buffer:
                self.add(Assign(), [buffers[path], buffer])

    @contextmanager
    def _marking_calls(self, path: str, module: torch.nn.Module) -> Iterator[None]:
        def enter(module: Any, args: Any, kwargs: Any) -> None:
            tensors, structure = flatten((args, kwargs), torch.Tensor)
            self.add(Enter(path, structure), tensors)

        def leave(module: Any, args: Any, kwargs: Any, result: Any) -> Any:
            given = {id(x) for x in (*args, *kwargs.values()) if isinstance(x, torch.Tensor)}

            def apart(x: Any) -> Any:
                """A hook on the result must not reach the caller's other uses of an argument."""
                return torch.ops.aten.alias(x) if id(x) in given else x

            result = tuple(map(apart, result)) if type(result) is tuple else apart(result)
            tensors, structure = flatten(result, torch.Tensor)
            self.add(Leave(structure), tensors)
            return result

        with (
            module.register_forward_pre_hook(enter, prepend=True, with_kwargs=True),
            module.register_forward_hook(leave, with_kwargs=True),
        ):
            yield

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make these the marks of this thread."""
        _exporting.marks = self
        try:
            yield
        finally:
            _exporting.marks = None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_dynamo_compiling():  # Inside `torch.cond`.
            return function(*args, **kwargs or {})
        if function == _untyped.Tensor.data.__set__:
            if args[0].shape != args[1].shape or args[0].dtype != args[1].dtype:
                raise TorchImportError(
                    "the model sets .data to another shape or dtype. Make a new tensor there."
                )
            self.add(Assign(), list(args))
            return None
        if function == _untyped.Tensor.data.__get__:
            return args[0].detach()
        if function is torch.Tensor.register_hook:
            self.add(Hook(args[1]), [args[0]])
            return torch.utils.hooks.RemovableHandle(OrderedDict())
        if function in (torch.Tensor.lt, torch.Tensor.__lt__) and self._is_never_below(*args):
            return False
        result = function(*args, **kwargs or {})
        self._latest_draw = result if function is torch.rand and not result.ndim else None
        return result

    def _is_never_below(self, tensor: torch.Tensor, bound: Any = None) -> bool:
        """Layer drop asks `if torch.rand([]) < p`, which export refuses even when p is 0."""
        return tensor is self._latest_draw and type(bound) in (int, float) and bound <= 0


def _is_declared_causal(mask: Any, is_causal: bool | None = None, size: Any = None) -> bool:
    return is_causal is True


def _apply(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Takes the place of `Function.apply` during an export."""
    apply = super(_SingleLevelFunction, function).apply
    marks = getattr(_exporting, "marks", None)
    # PyTorch wraps custom ops and `torch.cond` in functions of its own. The graph keeps those whole.
    is_wrapper = function.__name__.startswith("GeneratedBackwardFor_") or function.__module__.startswith(
        "torch._"
    )
    if marks is None or is_wrapper:
        return apply(*args, **kwargs)
    if function is CheckpointFunction:  # It saves memory, and changes no gradient.
        return args[0](*args[2:])
    if flatten((args, kwargs), torch.nn.Module)[0]:
        raise TorchImportError(
            f"{function.__name__} is handed a module, whose weights its backward would not reach here. "
            "Pass it the weights as tensors."
        )
    leaves, structure = flatten((args, kwargs), torch.Tensor | SYMBOLS)
    tensors = [x for x in leaves if isinstance(x, torch.Tensor)]
    numbers = [None if isinstance(x, torch.Tensor) else x.node.pytype(x) for x in leaves]

    def call(*tensors: torch.Tensor) -> Any:
        supply = iter(tensors)
        args, kwargs = unflatten(structure, [next(supply) if x is None else x for x in numbers])
        return apply(*args, **kwargs)

    results, returned = flatten(_on_examples(call, tensors), torch.Tensor)
    kinds = [(x.shape, x.dtype) for x in results]
    mark = Apply(function.__name__, lambda *tensors: flatten(call(*tensors), torch.Tensor)[0], kinds)
    return unflatten(returned, marks.add(mark, tensors))


def _on_examples(call: Callable[..., Any], tensors: list[torch.Tensor]) -> Any:
    """Call on real tensors, since a `Function` often leaves PyTorch, for NumPy or C."""
    kinds = [([int(size) for size in x.shape], x.dtype) for x in tensors]

    def examples() -> Iterator[torch.Tensor]:
        for shape, dtype in kinds:
            yield (
                torch.rand(shape, dtype=dtype) if dtype.is_floating_point else torch.zeros(shape, dtype=dtype)
            )

    return aside(lambda: call(*examples()))
