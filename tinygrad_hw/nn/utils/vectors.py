"""Treating many parameters as one vector: clipping their gradients, and reading and writing their values."""

from __future__ import annotations

from collections.abc import Iterable

from ...core.graph import no_grad
from ...core.tensor import Tensor, TensorLike, tensor_list
from ...ops import asarray, concatenate, linalg, minimum, stack, zeros


def _gradients(parameters: Tensor | Iterable[Tensor]) -> dict[Tensor, Tensor]:
    """A parameter that is listed twice counts once."""
    return {p: gradient for p in tensor_list(parameters) if (gradient := p.grad) is not None}


def get_total_norm(
    tensors: Tensor | Iterable[Tensor], norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Tensor:
    """The norm of all their elements together. It is finite wherever the dtype can hold it."""
    order = float(norm_type)
    norms = [linalg.norm(tensor.ravel(), order) for tensor in tensor_list(tensors) if tensor.size]
    total = linalg.norm(stack(norms), order or 1) if norms else zeros()
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"the total norm is {total.item()}; tg.detect_anomaly() finds where that began")
    return total


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients down together, so that their total norm is at most `max_norm`.

    Args:
        parameters: The tensors whose `grad` is scaled. Those without one are skipped.
        max_norm: The largest norm to allow.
        norm_type: The order of the norm, which may be `math.inf`.
        error_if_nonfinite: Raise if the norm is NaN or infinite.

    Returns:
        The total norm before clipping.

    Examples:
        >>> w = tg.zeros(2, requires_grad=True)
        >>> w.grad = tg.tensor([3.0, 4.0])
        >>> nn.utils.clip_grad_norm_([w], max_norm=1.0).item()
        5.0
        >>> np.allclose(w.grad.tolist(), [0.6, 0.8])
        True
    """
    gradients = _gradients(parameters)
    with no_grad():
        total = get_total_norm(gradients.values(), norm_type, error_if_nonfinite)
        factor = minimum(max_norm / (total + 1e-6), 1)
        for parameter in list(gradients):  # One at a time, so that old and new are never all held at once.
            parameter.grad = gradients.pop(parameter) * factor
    return total


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Bring every element of the gradients within +-`clip_value`."""
    with no_grad():
        for parameter, gradient in _gradients(parameters).items():
            parameter.grad = gradient.clip(-clip_value, clip_value)


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """Their elements end to end. Gradients flow back through it."""
    return concatenate([parameter.ravel() for parameter in tensor_list(parameters)])


def vector_to_parameters(vec: TensorLike, parameters: Iterable[Tensor]) -> None:
    """Copy a vector laid out by `parameters_to_vector` into the parameters, which keep their dtypes."""
    vector, parameters = asarray(vec), tensor_list(parameters)
    expected = (sum(parameter.size for parameter in parameters),)
    if vector.shape != expected:
        raise ValueError(f"these parameters need a vector of shape {expected}, not {vector.shape}")
    start = 0
    with no_grad():
        for parameter in parameters:
            parameter.copy_(vector[start : start + parameter.size].reshape(parameter.shape))
            start += parameter.size
