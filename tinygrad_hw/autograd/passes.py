"""Backward passes from several outputs at once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from ..core.autodiff import gradients
from ..core.graph import Node, enable_grad, topological_order
from ..core.tensor import Tensor, tensor_list
from ..ops import asarray, ones_like, stack, zeros
from ..transforms import custom_gradient

Tensors: TypeAlias = Tensor | Iterable[Tensor]
Gradients: TypeAlias = Tensor | Sequence[Tensor | None] | None


def Variable(data: Any, requires_grad: bool = False) -> Tensor:
    """A new leaf with the values of `data`. Old PyTorch programs wrap their tensors in this."""
    return Tensor(data, requires_grad=requires_grad)


def _seed(output: Tensor, gradient: Tensor | None) -> Tensor:
    if not output.requires_grad:
        raise RuntimeError(
            "an output depends on nothing with requires_grad=True. "
            "Was it computed under no_grad, or from detached tensors?"
        )
    if gradient is None and output.numel() != 1:
        raise RuntimeError(f"an output of shape {output.shape} needs a gradient, such as ones_like(output)")
    seed = ones_like(output) if gradient is None else asarray(gradient, output.dtype)
    if seed.shape != output.shape:
        raise RuntimeError(f"a gradient of shape {seed.shape} does not fit an output of shape {output.shape}")
    return seed


def _root(outputs: list[Tensor], given: Gradients) -> tuple[Tensor, Tensor | None]:
    """One tensor, and its gradient, from which a pass gives each output its own."""
    listed = [None] * len(outputs) if given is None else tensor_list(given)
    if len(listed) != len(outputs):
        raise RuntimeError(f"there are {len(outputs)} outputs, but {len(listed)} gradients for them")
    seeds = list(map(_seed, outputs, listed))
    if len(outputs) == 1:
        return outputs[0], seeds[0]

    def outputs_together(outputs: Any, seeds: Any) -> Tensor:
        return zeros(())

    with enable_grad():
        join = custom_gradient(outputs_together, lambda g, out, outputs, seeds: (seeds, None))
        return join(outputs, seeds), None


def _used(outputs: list[Tensor], inputs: list[Tensor]) -> list[bool]:
    """Whether a gradient can reach each input, under its present value or an earlier one."""

    def edges(node: Node) -> list[Node]:
        return [source for source, is_tracked in zip(node.inputs, node.tracked, strict=False) if is_tracked]

    reached = set(topological_order([output.node for output in outputs], edges))
    owners = {id(owner()) for node in reached for owner in (node.owner, node.former_owner) if owner}
    return [x.node in reached or id(x) in owners for x in inputs]


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """A tuple with the gradient of the outputs for each input. No `.grad` changes.

    Args:
        outputs: A tensor, or several whose gradients are added up.
        inputs: A tensor, or several.
        grad_outputs: The gradient of each output. A single number needs none.
        retain_graph: Has no effect, since the graph is always kept.
        create_graph: Record the pass, so that the gradients can be differentiated.
        only_inputs: Has no effect, as in PyTorch.
        allow_unused: Give None for an input that no output depends on, which is otherwise an error.
        is_grads_batched: The gradients have one more leading axis, and so do the results.
        materialize_grads: Give zeros for such an input.

    Examples:
        >>> x = tg.tensor(3.0, requires_grad=True)
        >>> tg.autograd.grad(x * x, x)[0].item()
        6.0
    """
    ends, starts = tensor_list(outputs), tensor_list(inputs)

    def carry_back(given: Gradients) -> Any:
        root, seed = _root(ends, given)
        return gradients(root, starts, seed, create_graph)

    if is_grads_batched:
        rows = [carry_back(row) for row in zip(*tensor_list(grad_outputs), strict=True)]
        found = [stack(column) for column in zip(*rows, strict=True)]
    else:
        found = carry_back(grad_outputs)
    if materialize_grads:
        return tuple(found)
    used = _used(ends, starts)
    if not (all(used) or allow_unused):
        raise RuntimeError(
            f"no output depends on input {used.index(False)}. Pass allow_unused=True to get None for it."
        )
    return tuple(gradient if is_used else None for gradient, is_used in zip(found, used, strict=True))


def backward(
    tensors: Tensors,
    grad_tensors: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """`Tensor.backward` from several tensors in one pass. With `inputs`, only their `.grad` changes."""
    if inputs is None:
        root, seed = _root(tensor_list(tensors), grad_tensors)
        root.backward(seed, bool(retain_graph), create_graph)
        return
    leaves = list(dict.fromkeys(tensor_list(inputs)))
    found = grad(tensors, leaves, grad_tensors, create_graph=create_graph, allow_unused=True)
    for leaf, gradient in zip(leaves, found, strict=True):
        if gradient is not None:
            leaf.grad = gradient if leaf.grad is None else leaf.grad + gradient
