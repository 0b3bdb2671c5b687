"""Composed ops that ONNX has operators for. Runtimes have fast kernels for them, and viewers know them.

Only float32 is written so, since runtimes lack several of them for other dtypes. There is no `Sigmoid` here,
because onnxruntime's is 17% off at -15, and 0 from about -18 on.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.graph import Node
from ...core.primitive import Primitive, pick
from ...nn.normalization import multiply_add_p, standardize_p
from ...ops.pointwise.activations import leaky_relu_p, log_softmax_p, relu, softmax_p, softplus_p
from ...ops.pointwise.elementwise import multiply
from .wires import Wire, constant


class Layer(NamedTuple):
    """One operator that stands for a node, and the nodes that it reads."""

    op: str
    operands: tuple[Node, ...]
    attributes: dict[str, Any]

    def write(self, x: Wire, *others: Wire) -> Wire:
        if self.op == "LayerNormalization" and not others:  # It must have a scale.
            others = (constant(x.draft, 1, x.dtype).then("Expand", x.sides(start=self.attributes["axis"])),)
        return x.then(self.op, *others, **self.attributes)


def as_layer(node: Node) -> Layer | None:
    """None if the node must be written as its parts."""
    match = _MATCHES.get(node.primitive)
    layer = match(node) if match else None
    if layer is None or any(x.dtype != np.float32 for x in (node, *layer.operands)):
        return None
    return layer


def _leaky_relu(node: Node) -> Layer | None:
    x, slope = node.inputs
    if slope.primitive is not None or slope.owner is not None or slope.value is None or not slope.weak:
        return None
    return Layer("LeakyRelu", (x,), {"alpha": float(slope.value)})


def _along_one_axis(op: str) -> Callable[[Node], Layer | None]:
    def match(node: Node) -> Layer | None:
        axes = node.settings["axes"]
        return Layer(op, node.inputs, {"axis": axes[0]}) if len(axes) == 1 else None

    return match


def _standard_scores(node: Node) -> Layer | None:
    """The first result of standardising over the last axes."""
    if node.primitive is not pick or node.settings["index"] != 0:
        return None
    (call,) = node.inputs
    if call.primitive is not standardize_p or not call.settings["centred"]:
        return None
    axes = call.settings["axes"]
    if not axes or axes != tuple(range(node.ndim - len(axes), node.ndim)):
        return None
    return Layer("LayerNormalization", call.inputs, {"axis": -len(axes), "epsilon": call.settings["eps"]})


def _scaled_scores(node: Node) -> Layer | None:
    """Standard scores times a weight, and perhaps plus a bias, for each element that they are taken over."""
    scores, *parameters = node.inputs
    layer = _standard_scores(scores)
    if layer is None or any(x.shape != scores.shape[layer.attributes["axis"] :] for x in parameters):
        return None
    return layer._replace(operands=(*layer.operands, *parameters))


_MATCHES: dict[Primitive | None, Callable[[Node], Layer | None]] = {
    relu: lambda node: Layer("Relu", node.inputs, {}),
    softplus_p: lambda node: Layer("Softplus", node.inputs, {}),
    leaky_relu_p: _leaky_relu,
    softmax_p: _along_one_axis("Softmax"),
    log_softmax_p: _along_one_axis("LogSoftmax"),
    pick: _standard_scores,
    multiply: _scaled_scores,
    multiply_add_p: _scaled_scores,
}
