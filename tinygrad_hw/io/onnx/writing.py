"""From a draft to the bytes of an ONNX file."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any

import numpy as np

from .draft import Body, Draft, ExportError, Operator, Port

try:
    import onnx
    from onnx import helper, numpy_helper
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("export_onnx needs an extra: pip install 'tinygrad_hw[onnx]'") from error

OPSET = 18
LARGEST_FILE = 2**31 - 2**24  # Protocol buffers end at 2 GiB, and the steps need some room.


def check_size(size: int) -> None:
    """Raise if so many bytes of weights do not fit in one file."""
    if size > LARGEST_FILE:
        raise ExportError(
            f"the weights take {size / 2**30:.2f} GiB, but an ONNX file holds under 2; export it in parts"
        )


def serialise(draft: Draft) -> bytes:
    """The file's bytes. Constants that nothing reads are left out."""
    read: set[str] = set()
    graph = _graph(draft.body, read)
    arrays = {name: array for name, array in draft.constants.items() if name in read}
    check_size(sum(array.nbytes for array in arrays.values()))
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    model = helper.make_model_gen_version(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="tinygrad_hw",
        producer_version=version("tinygrad_hw"),
    )
    return bytes(model.SerializeToString())


def _graph(body: Body, read: set[str]) -> onnx.GraphProto:
    """Only the steps that lead to an output. `read` gains the names that they use."""
    read.update(port.name for port in body.outputs)
    nodes = [_node(step, read) for step in reversed(body.steps) if not read.isdisjoint(step.outputs)]
    inputs, outputs = ([_value(port) for port in ports] for ports in (body.inputs, body.outputs))
    return helper.make_graph(nodes[::-1], "forward", inputs, outputs)


def _node(step: Operator, read: set[str]) -> onnx.NodeProto:
    def attribute(value: Any) -> Any:
        if isinstance(value, np.dtype):
            return helper.np_dtype_to_tensor_dtype(value)
        return _graph(value, read) if isinstance(value, Body) else value

    read.update(step.inputs)
    attributes = {name: attribute(value) for name, value in step.attributes.items()}
    name = f"{step.origin.name}:{step.outputs[0]}"  # A runtime's errors quote it.
    return helper.make_node(step.op, step.inputs, step.outputs, name, **attributes)


def _value(port: Port) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(port.name, helper.np_dtype_to_tensor_dtype(port.dtype), port.sides)
