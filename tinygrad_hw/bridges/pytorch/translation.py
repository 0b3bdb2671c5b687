"""From an exported graph to a program of our ops."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch.amp.autocast_mode import _enter_autocast, _exit_autocast
from torch.export.graph_signature import InputKind
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from ... import ops
from ...core.tensor import Tensor
from ...transforms import cond
from . import aten
from .aliases import Aliases, laid_out
from .copying import origin_of
from .errors import TorchImportError
from .fallback import calling_pytorch
from .lowering import bound, decomposition, inlined, lower_transforms, nodes_in
from .marks import MARK, Assign, Compute, Enter, Mark, Store
from .program import CONTENTS, Call, Crossing, Load, Op, Program, Slot, Step
from .structure import Structure, flatten, unflatten
from .values import to_array

_DEEPEST_DECOMPOSITION = 8
_ON_NUMBERS: dict[Any, Callable[..., Any]] = {
    torch.sym_max: max,
    torch.sym_min: min,
    torch.sym_int: math.trunc,
    torch.sym_float: float,
    torch.sym_not: operator.not_,
    torch.sym_sum: sum,
    torch.sym_ite: lambda condition, a, b: a if condition else b,
    torch.sym_sqrt: math.sqrt,
}


def translate(
    exported: torch.export.ExportedProgram, marks: Sequence[Any], paths: dict[str, str], returned: Structure
) -> Program:
    """The program for a graph, whose marks and whose result's structure are given."""
    lower_transforms(exported.graph_module)
    translator = _Translator(marks)
    inputs: list[Slot] = []
    sources: list[Any] = []
    for spec in exported.graph_signature.input_specs:
        if spec.kind is InputKind.USER_INPUT:
            inputs.append(translator.new_slot())
            sources.append(inputs[-1])
        elif spec.kind in (InputKind.PARAMETER, InputKind.BUFFER):
            sources.append(_Stored(str(spec.target).removeprefix("model.")))
        else:
            constant = exported.constants[str(spec.target)]
            origin = origin_of(constant)  # A model may reach its own weights through a list as well.
            sources.append(_Stored(paths[origin]) if origin in paths else constant)
    return translator.program(inputs, translator.inline(exported.graph_module, sources), returned)


class _Stored(str):
    """The path of a parameter or a buffer."""


class _Translator:
    def __init__(self, marks: Sequence[Any]) -> None:
        self._marks = marks
        self._slots = map(Slot, itertools.count())
        self._steps: list[Step] = []
        self._calls: list[tuple[Call, list[Step], dict[Any, Slot]]] = []  # With the caller's steps and names.
        self._names: dict[Any, Slot] = {}  # A value has a new slot once it has entered or left a call.
        self._records: bool | None = None
        self._depth = 0
        self._fallbacks: set[str] = set()

    def new_slot(self) -> Slot:
        return next(self._slots)

    def program(self, inputs: list[Slot], outputs: Any, returned: Structure) -> Program:
        outputs = self._operand(list(outputs))
        return Program(inputs, self._steps, outputs, returned, self._fallbacks)

    def inline(self, graph: GraphModule, inputs: Sequence[Any]) -> Any:
        """Add the steps of a graph, and give its outputs."""
        values: dict[Node, Any] = dict(zip(graph.graph.find_nodes(op="placeholder"), inputs, strict=True))
        aliases = Aliases(graph.graph)

        def read(node: Node) -> Any:
            if aliases.is_behind(node):
                outer, self._records = self._records, aliases.records[node]
                values[node] = read(node.all_input_nodes[0]) if aten.written(node) else compute(node)
                aliases.note_taken(node, self._records)
                self._records = outer
            return values[node]

        def compute(node: Node) -> Any:
            value = self._node(node, *map_arg((node.args, node.kwargs), read))
            order = aliases.layout(node)
            return value if order is None else self._emit(laid_out, value, order)

        for node in graph.graph.nodes:
            if node.op == "get_attr":
                values[node] = operator.attrgetter(node.target)(graph)
            elif node.op == "call_function":
                values[node] = compute(node)
                aliases.note(node, self._records)
        return map_arg(graph.graph.output_node().args[0], read)

    def _operand(self, value: Any) -> Any:
        """What a step is given for a value of the graph."""
        if isinstance(value, list | tuple):
            return [self._operand(item) for item in value]
        if isinstance(value, Slot | _Stored | torch.Tensor) and (name := self._names.get(value)) is not None:
            return name
        if isinstance(value, _Stored):
            self._steps.append(Load(str(value), slot := self.new_slot()))
            return slot
        if isinstance(value, torch.Tensor):
            _refuse_weight(value)
            return self._emit(functools.partial(ops.asarray, to_array(value)))
        return value

    def _emit(self, function: Callable[..., Any], *arguments: Any) -> Slot:
        self._steps.append(Op(function, self._operand(arguments), slot := self.new_slot(), self._records))
        return slot

    def _node(self, node: Node, args: Any, kwargs: Any) -> Any:
        target: Any = node.target
        if target is MARK:
            return self._mark(self._marks[args[0]], args[1], node.args[1])
        if isinstance(target, OpOverload):
            return self._op(node, args, kwargs)
        if isinstance(target, torch._ops.HigherOrderOperator):
            return self._higher_order(node, args, kwargs)
        if target is operator.getitem and isinstance(args[0], list | tuple):
            return args[0][args[1]]
        if target is torch._C._set_grad_enabled:
            self._records = args[0]
            return None
        if target in (_enter_autocast, _exit_autocast):
            return None
        if target is inlined:
            return self.inline(args[0], args[1:])
        return self._emit(_ON_NUMBERS.get(target, target), *args)

    def _op(self, node: Node, args: Any, kwargs: Any) -> Any:
        if aten.is_idle_check(node):
            return None
        if (translation := aten.translation(node, args, kwargs)) is not None:
            return self._emit(*translation)
        if (parts := self._decomposed(node, args, kwargs)) is not None:
            return parts
        return self._fallback(node, args, kwargs)

    def _decomposed(self, node: Node, args: Any, kwargs: Any) -> Any:
        """The result of PyTorch's decomposition of an op, or None if that would not do without PyTorch."""
        if self._depth == _DEEPEST_DECOMPOSITION or (graph := decomposition(node)) is None:
            return None
        count, fallbacks = len(self._steps), self._fallbacks
        self._fallbacks = set()
        self._depth += 1
        result = self.inline(graph, _given(node, args, kwargs))
        self._depth -= 1
        is_complete, self._fallbacks = not self._fallbacks, fallbacks
        if is_complete:
            return result
        del self._steps[count:]
        return None

    def _fallback(self, node: Node, args: Any, kwargs: Any) -> Slot:
        self._fallbacks.add(str(node.target))
        return self._emit(_calling(node), _given(node, args, kwargs))

    def _higher_order(self, node: Node, args: Any, kwargs: Any) -> Any:
        name = str(node.target)
        if name == "wrap_with_autocast":
            return self.inline(args[4], args[5:])
        if name == "wrap_with_set_grad_enabled":
            outer, self._records = self._records, args[0]
            result = self.inline(args[1], args[2:])
            self._records = outer
            return result
        if name == "cond":
            branches = [self._subprogram(graph, len(args[3])) for graph in args[1:3]]
            return self._emit(functools.partial(_cond, branches), args[0], args[3])
        return self._fallback(node, args, kwargs)

    def _subprogram(self, graph: GraphModule, count: int) -> Program:
        inner = _Translator(self._marks)
        inputs = [inner.new_slot() for _ in range(count)]
        outputs = inner.inline(graph, inputs)
        self._fallbacks |= inner._fallbacks
        return inner.program(inputs, outputs, flatten(tuple(outputs), Slot | torch.Tensor)[1])

    def _mark(self, mark: Mark, values: list[Any], sources: Any) -> Any:
        if isinstance(mark, Compute):
            self._fallbacks.update([mark.fallback] if mark.fallback else [])
            return self._emit(mark.function, *values)
        if isinstance(mark, Assign):
            return self._emit(functools.partial(_assign, mark), CONTENTS, values)
        if isinstance(mark, Store):
            return None
        names = {value: self.new_slot() for value in values}
        examples = [source.meta["val"] for source in sources]
        shapes: list[Any] = [tuple(n if type(n) is int else None for n in x.shape) for x in examples]
        crossing = Crossing(mark.structure, self._operand(values), [names[x] for x in values], shapes)
        if isinstance(mark, Enter):
            call = Call(mark.path, crossing, self._records)
            self._steps.append(call)
            self._calls.append((call, self._steps, self._names))
            self._steps = call.steps
        else:
            call, self._steps, self._names = self._calls.pop()
            call.result = crossing
        self._names = self._names | names
        return None


def _given(node: Node, args: Any, kwargs: Any) -> list[Any]:
    """What stands in the translated arguments at the place of each of `nodes_in`."""

    def walk(original: Any, translated: Any) -> Iterator[Any]:
        if isinstance(original, Node):
            yield translated
        elif isinstance(original, list | tuple):
            for pair in zip(original, translated, strict=True):
                yield from walk(*pair)

    return list(walk((node.args, list(node.kwargs.values())), (args, list(kwargs.values()))))


def _calling(node: Node) -> Callable[..., Any]:
    """Our function for a node that PyTorch is to run. It takes a list of values for `nodes_in`."""
    op: Any = node.target
    call, name = bound(node, op), str(op)
    examples, returned = flatten(node.meta.get("val"), torch.Tensor)
    count = len(examples)
    written = aten.written(node)
    is_written = [source in written for source in nodes_in(node)]

    def apply(values: list[Any]) -> Any:
        tensors, structure = flatten(values, Tensor)

        def function(*tensors: torch.Tensor) -> list[torch.Tensor]:
            values = unflatten(structure, tensors)
            return [*flatten(call(*values), torch.Tensor)[0], *itertools.compress(values, is_written)]

        results = calling_pytorch(name, function)(*tensors)
        for tensor, new in zip(itertools.compress(values, is_written), results[count:], strict=True):
            tensor.copy_(new)
        return unflatten(returned, results)

    return apply


def _assign(mark: Assign, contents: dict[str, Any], tensors: list[Tensor]) -> None:
    contents[mark.path]._keep(mark.name, unflatten(mark.structure, tensors))


def _cond(branches: list[Program], predicate: Any, operands: list[Any]) -> Any:
    if_true, if_false = (functools.partial(branch.run, {}, (), operands) for branch in branches)
    if not isinstance(predicate, Tensor):
        return if_true() if predicate else if_false()
    return cond(predicate.reshape(()), if_true, if_false)


def _refuse_weight(constant: torch.Tensor) -> None:
    """A constant would neither get a gradient nor follow training."""
    origin = origin_of(constant)
    if origin is not None or (isinstance(constant, torch.nn.Parameter) and constant.requires_grad):
        raise TorchImportError(
            f"the model reads {origin or 'a parameter through a global or an argument'}, which would be a "
            "constant here. Have forward reach its weights through self, or freeze those of another model."
        )
