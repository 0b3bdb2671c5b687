"""Sums of products by subscripts, as a sequence of matrix products."""

from __future__ import annotations

import itertools
import math
import re
import string
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core.dispatch import op
from ...core.tensor import Tensor
from ...core.views import returns_views
from ..creation import asarray
from ..movement.diagonals import diagonal

Label: TypeAlias = str | int  # A letter, or the place of an axis in the ellipsis, counted from its end.

_SUBSCRIPTS = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")
_LETTERS = string.ascii_uppercase + string.ascii_lowercase


class _Term(NamedTuple):
    """An operand, and a label for each of its axes. No label repeats, and no axis has size 1."""

    tensor: Tensor
    labels: list[Label]

    def summed(self, kept: set[Label]) -> _Term:
        axes = [axis for axis, label in enumerate(self.labels) if label not in kept]
        tensor = asarray(self.tensor.sum(axes), self.tensor.dtype) if axes else self.tensor
        return _Term(tensor, [label for label in self.labels if label in kept])

    def grouped(self, *groups: Sequence[Label]) -> Tensor:
        """With one axis for each group of labels."""
        axes = [[self.labels.index(label) for label in group] for group in groups]
        moved = self.tensor.permute(list(itertools.chain(*axes)))
        return moved.reshape([math.prod(self.tensor.shape[axis] for axis in group) for group in axes])


def _split(subscripts: str) -> tuple[str, bool, str]:
    if not (match := _SUBSCRIPTS.fullmatch(subscripts)):
        raise ValueError(f"einsum's subscripts are letters and at most one '...', not {subscripts!r}")
    return match[1], bool(match[2]), match[3]


def _input_labels(subscripts: str, x: Tensor) -> list[Label]:
    before, has_ellipsis, after = _split(subscripts)
    spare = x.ndim - len(before + after)
    if spare < 0 or (spare and not has_ellipsis):
        raise ValueError(f"einsum's subscripts {subscripts!r} do not fit an operand of shape {x.shape}")
    return [*before, *range(-spare, 0), *after]


def _output_labels(subscripts: str | None, used: list[Label]) -> list[Label]:
    ellipsis = sorted({label for label in used if isinstance(label, int)})
    if subscripts is None:
        return [*ellipsis, *sorted(x for x in used if isinstance(x, str) and used.count(x) == 1)]
    before, has_ellipsis, after = _split(subscripts)
    labels: list[Label] = [*before, *(ellipsis if has_ellipsis else ()), *after]
    if len(set(labels)) < len(labels) or not set(labels) <= set(used):
        raise ValueError(f"einsum's result {subscripts!r} must use each letter once, and only the operands'")
    return labels


def _sizes(tensors: list[Tensor], inputs: list[list[Label]]) -> dict[Label, int]:
    """Sizes of 1 broadcast between operands, but not within one."""
    sizes: dict[Label, int] = {}
    for x, labels in zip(tensors, inputs, strict=True):
        for label, size in zip(labels, x.shape, strict=True):
            known = sizes.get(label, 1)
            if size != x.shape[labels.index(label)] or len({size, known} - {1}) > 1:
                raise ValueError(
                    f"einsum's subscript {label if isinstance(label, str) else '...'!r} has sizes {known} "
                    f"and {size} in operands of shapes {[x.shape for x in tensors]}"
                )
            sizes[label] = known if size == 1 else size
    return sizes


def _term(x: Tensor, labels: list[Label]) -> _Term:
    labels = [label for label, size in zip(labels, x.shape, strict=True) if size != 1]
    x = x.squeeze()
    while places := [(i, j) for i, j in itertools.combinations(range(x.ndim), 2) if labels[i] == labels[j]]:
        x = diagonal(x, 0, *places[0])
        labels = [*(label for i, label in enumerate(labels) if i not in places[0]), labels[places[0][0]]]
    return _Term(x, labels)


def _product(a: _Term, b: _Term, kept: set[Label], sizes: dict[Label, int]) -> _Term:
    a, b = a.summed(kept | set(b.labels)), b.summed(kept | set(a.labels))
    batch = [label for label in a.labels if label in b.labels and label in kept]
    inner = [label for label in a.labels if label not in kept]
    rows, columns = ([label for label in x.labels if label not in batch + inner] for x in (a, b))
    leading = [[label] for label in batch]
    product = a.grouped(*leading, rows, inner) @ b.grouped(*leading, inner, columns)
    labels = batch + rows + columns
    return _Term(product.reshape([sizes[label] for label in labels]), labels)


def _contract(terms: list[_Term], output: list[Label], sizes: dict[Label, int]) -> _Term:
    """Multiply two terms at a time, always those whose product is smallest."""

    def kept(pair: tuple[int, int]) -> set[Label]:
        others = (term.labels for i, term in enumerate(terms) if i not in pair)
        return set(output).union(*others) & {label for i in pair for label in terms[i].labels}

    while len(terms) > 1:
        pairs = itertools.combinations(range(len(terms)), 2)
        first, second = min(pairs, key=lambda pair: math.prod(sizes[label] for label in kept(pair)))
        terms[first] = _product(terms[first], terms[second], kept((first, second)), sizes)
        del terms[second]
    return terms[0].summed(set(output))


def _spelled(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """NumPy's other form, `einsum(a, [0, 1], b, [1, 2], [0, 2])`, as a string and operands."""
    words = ["".join("..." if n is ... else _LETTERS[n] for n in axes) for axes in arguments[1::2]]
    if len(arguments) % 2:
        return f"{','.join(words)}->{_spelled([None, arguments[-1]])[0]}", arguments[:-1:2]
    return ",".join(words), arguments[::2]


@returns_views
@op
def einsum(*arguments: Any, optimize: Any = None) -> Tensor:
    """Sums of products, written in Einstein's notation as in NumPy.

    Args:
        *arguments: The subscripts, then one tensor for each of their terms.
        optimize: Has no effect, since the order of products is always optimised.

    Returns:
        A tensor with the axes named after "->". It is a view if one operand is only rearranged.

    Examples:
        >>> tg.einsum("bij,bjk->bik", tg.ones(5, 2, 3), tg.ones(5, 3, 4)).shape
        (5, 2, 4)
    """
    operands: Sequence[Any]
    if type(arguments[0]) is str:
        equation, operands = arguments[0], arguments[1:]
    else:
        equation, operands = _spelled(arguments)
    if len(operands) == 1 and isinstance(operands[0], list | tuple):  # PyTorch also takes them as one list.
        holds_one = len(operands[0]) == 1 and isinstance(operands[0][0], Tensor)
        operands = operands[0] if "," in equation or holds_one else operands
    left, arrow, right = equation.replace(" ", "").partition("->")
    words = left.split(",")
    if len(words) != len(operands):
        raise ValueError(f"einsum's subscripts {equation!r} need {len(words)} operands, not {len(operands)}")
    tensors = [asarray(x) for x in operands]
    inputs = list(map(_input_labels, words, tensors))
    output = _output_labels(right if arrow else None, list(itertools.chain(*inputs)))
    sizes = _sizes(tensors, inputs)
    dtype = np.result_type(*(x.dtype for x in tensors))
    terms = [_term(asarray(x, dtype), labels) for x, labels in zip(tensors, inputs, strict=True)]
    result = _contract(terms, output, sizes)
    arranged = result.grouped(*([label] if label in result.labels else [] for label in output))
    return arranged if len(tensors) == 1 and set(output) == set(inputs[0]) else arranged.copy()
