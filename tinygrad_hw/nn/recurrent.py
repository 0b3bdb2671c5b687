"""Recurrent layers and their cells. The loop over time is a `scan`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar, Unpack

from ..core.tensor import Tensor, TensorLike
from ..ops import asarray, concatenate, relu, sigmoid, stack, tanh, where, zeros
from ..transforms import scan
from ..transforms.large_layers import as_one_op
from .dropout import check_probability, dropout
from .linear import linear
from .module import Module
from .settings import check_choice
from .utils.rnn import PackedSequence
from .weights import Placement, fill_uniform, new_parameter

State: TypeAlias = tuple[Tensor, ...]
Step: TypeAlias = Callable[[State, Any], tuple[State, Tensor]]
Hidden = TypeVar("Hidden")  # The state as users see it: a tensor, or an LSTM's pair.

_NONLINEARITIES: dict[str, Callable[[Tensor], Tensor]] = {"tanh": tanh, "relu": relu}


class _Recurrence(Module):
    """What cells and layers share. Each set of weights has its own suffix, such as "_l1_reverse"."""

    _gates: ClassVar[int]
    hidden_size: int
    proj_size = 0

    def _advance(self, incoming: Tensor, recurrent: Tensor, state: State) -> State:
        """The next state, from what the input and the last output each give to the gates."""
        raise NotImplementedError

    def _state_widths(self) -> tuple[int, ...]:
        return (self.hidden_size,)

    def _add_weights(self, suffix: str, inputs: int, bias: bool, placement: Placement) -> None:
        if min(inputs, self.hidden_size) < 1:
            raise ValueError(
                f"input_size and hidden_size must be above 0, not {inputs} and {self.hidden_size}"
            )
        rows = self._gates * self.hidden_size
        for name, shape, wanted in [
            ("weight_ih", (rows, inputs), True),
            ("weight_hh", (rows, self._state_widths()[0]), True),
            ("bias_ih", (rows,), bias),
            ("bias_hh", (rows,), bias),
            ("weight_hr", (self.proj_size, self.hidden_size), self.proj_size),
        ]:
            setattr(self, name + suffix, new_parameter(*shape, **placement) if wanted else None)

    def reset_parameters(self) -> None:
        """Draw every weight and bias uniformly from +-1/sqrt(hidden_size)."""
        fill_uniform(self.hidden_size, *self.parameters(recurse=False))

    def _incoming(self, x: TensorLike, suffix: str) -> Tensor:
        return linear(x, getattr(self, f"weight_ih{suffix}"), getattr(self, f"bias_ih{suffix}"))

    def _stepper(self, suffix: str) -> Step:
        weight, bias = getattr(self, f"weight_hh{suffix}"), getattr(self, f"bias_hh{suffix}")
        projection = getattr(self, f"weight_hr{suffix}")

        def step(state: State, incoming: Tensor) -> tuple[State, Tensor]:
            output, *rest = self._advance(incoming, linear(state[0], weight, bias), state)
            output = output if projection is None else linear(output, projection)
            return (output, *rest), output

        return step

    def _start(self, given: Any, leading: tuple[int, ...], x: Tensor, suffix: str) -> State:
        """The first state: zeros, unless given."""
        shapes = [(*leading, width) for width in self._state_widths()]
        dtype = getattr(self, f"weight_hh{suffix}").dtype
        if given is None:
            return tuple(zeros(shape, dtype=dtype) for shape in shapes)
        is_pair = len(shapes) > 1 and isinstance(given, tuple | list)
        state = tuple(asarray(part, dtype) for part in (given if is_pair else [given]))
        if [part.shape for part in state] != shapes:
            needed = " and ".join(map(str, shapes))
            got = " and ".join(str(part.shape) for part in state)
            raise ValueError(f"an input of shape {x.shape} needs a hidden state of shape {needed}, not {got}")
        return state


class _Elman(_Recurrence):
    _gates = 1
    nonlinearity: str

    def _advance(self, incoming: Tensor, recurrent: Tensor, state: State) -> State:
        return (_NONLINEARITIES[self.nonlinearity](incoming + recurrent),)


@as_one_op
def _gru_gates(incoming: Tensor, recurrent: Tensor, last: Tensor) -> State:
    split = 2 * last.shape[-1]
    reset, update = sigmoid(incoming[..., :split] + recurrent[..., :split]).chunk(2, -1)
    candidate = tanh(incoming[..., split:] + reset * recurrent[..., split:])
    return (candidate + update * (last - candidate),)


@as_one_op
def _lstm_gates(incoming: Tensor, recurrent: Tensor, last_cell: Tensor) -> State:
    input_gate, forget_gate, candidate, output_gate = (incoming + recurrent).chunk(4, -1)
    cell = sigmoid(forget_gate) * last_cell + sigmoid(input_gate) * tanh(candidate)
    return sigmoid(output_gate) * tanh(cell), cell


class _Gated(_Recurrence):
    _gates = 3

    def _advance(self, incoming: Tensor, recurrent: Tensor, state: State) -> State:
        return _gru_gates(incoming, recurrent, state[0])


class _LongShortTerm(_Recurrence):
    _gates = 4

    def _state_widths(self) -> tuple[int, ...]:
        return (self.proj_size or self.hidden_size, self.hidden_size)

    def _advance(self, incoming: Tensor, recurrent: Tensor, state: State) -> State:
        return _lstm_gates(incoming, recurrent, state[1])


def _masked(step: Step) -> Step:
    """A step that leaves a sequence's state as it is outside the sequence, whichever way time runs."""

    def masked(state: State, now: tuple[Tensor, Tensor]) -> tuple[State, Tensor]:
        incoming, within = now
        new, _ = step(state, incoming)
        kept = tuple(where(within, after, before) for after, before in zip(new, state, strict=True))
        return kept, kept[0]

    return masked


def _unpacked(state: State) -> Any:
    return state[0] if len(state) == 1 else state


class _Cell(_Recurrence, Generic[Hidden]):
    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, **placement: Unpack[Placement]
    ) -> None:
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        self._add_weights("", input_size, bias, placement)
        self.reset_parameters()

    def forward(self, input: TensorLike, hx: Any = None) -> Hidden:
        """The next state, from an input of shape (batch, input_size) and the last state, `hx`.

        A state has shape (batch, hidden_size), and is zeros unless given. An LSTM's is a pair of those,
        (h, c). The batch may be left out.
        """
        x = asarray(input)
        start = self._start(hx, x.shape[:-1], x, "")
        state, _ = self._stepper("")(start, self._incoming(x, ""))
        return _unpacked(state)  # type: ignore[no-any-return]


class _Layers(_Recurrence, Generic[Hidden]):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        **placement: Unpack[Placement],
    ) -> None:
        for name, flag in {"bias": bias, "batch_first": batch_first}.items():
            if not isinstance(flag, bool):  # Most likely it was meant for another place.
                raise TypeError(f"{name} must be True or False, not {flag!r}; pass settings by keyword")
        check_probability(dropout)
        if num_layers < 1:
            raise ValueError(f"num_layers must be at least 1, not {num_layers}")
        if proj_size and not (isinstance(self, LSTM) and 0 < proj_size < hidden_size):
            raise ValueError(
                f"proj_size is for an LSTM, and must be below hidden_size, but it is {proj_size}"
            )
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.dropout = bias, batch_first, dropout
        self.bidirectional, self.proj_size = bidirectional, proj_size
        for layer in range(num_layers):
            inputs = (1 + bidirectional) * self._state_widths()[0] if layer else input_size
            for suffix in self._suffixes(layer):
                self._add_weights(suffix, inputs, bias, placement)
        self.reset_parameters()

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"] if self.bidirectional else [f"_l{layer}"]

    def flatten_parameters(self) -> None:
        """It does nothing: PyTorch models call it for the sake of GPUs."""

    def forward(self, input: TensorLike | PackedSequence, hx: Any = None) -> tuple[Tensor, Hidden]:
        """Run over a sequence. The batch axis may be left out.

        Args:
            input: Shape (time, batch, input_size), or with `batch_first` (batch, time, input_size).
                A `PackedSequence` gives one as its output, and the state at each sequence's own end.
            hx: The first state, of shape (num_layers * directions, batch, hidden_size), or for an LSTM a
                pair of those. It is zeros unless given.

        Returns:
            The last layer's output at each time, shaped like `input` but with `directions * hidden_size`
            features, and the final state, shaped like `hx`.
        """
        if isinstance(input, PackedSequence):
            if input.padded.ndim != 3:
                raise ValueError(f"each element of a packed sequence must be a vector of {self.input_size}")
            output, final = self._run(input.padded, hx, False, input.within)
            # It is typed as a tensor, so that the usual call needs no cast.
            packed: Any = PackedSequence.of(output, input.lengths, input.sorted_indices)
            return packed, final
        x = asarray(input)
        return self._run(x, hx, self.batch_first and x.ndim == 3, None)

    def _run(self, given: Tensor, hx: Any, swapped: bool, within: Tensor | None) -> tuple[Tensor, Hidden]:
        x = given
        time_axis = 1 if swapped else 0
        if x.ndim not in (2, 3) or x.shape[-1] != self.input_size or not x.shape[time_axis]:
            order = "batch, time" if self.batch_first else "time, batch"
            raise ValueError(
                f"an input of shape {x.shape} does not fit: it must be ({order}, {self.input_size}), "
                "with or without the batch, and have at least one time"
            )
        x = x.swapaxes(0, 1) if swapped else x
        directions = 2 if self.bidirectional else 1
        starts = self._start(hx, (self.num_layers * directions, *x.shape[1:-1]), given, "_l0")
        finals: list[State] = []
        for layer in range(self.num_layers):
            if layer:
                x = dropout(x, self.dropout, self.training)
            outputs = []
            for suffix, direction in zip(self._suffixes(layer), (1, -1), strict=False):
                start = tuple(part[len(finals)] for part in starts)
                # The input's part in the gates needs no loop: it is one product for all times.
                step, incoming = self._stepper(suffix), self._incoming(x, suffix)[::direction]
                if within is None:
                    final, output = scan(step, start, incoming)
                else:
                    final, output = scan(_masked(step), start, (incoming, within[::direction]))
                finals.append(final)
                outputs.append(output[::direction])
            x = concatenate(outputs, -1) if self.bidirectional else outputs[0]
        x = x.swapaxes(0, 1) if swapped else x.copy()
        final_state = tuple(stack(parts) for parts in zip(*finals, strict=True))
        return x, _unpacked(final_state)


class RNNCell(_Elman, _Cell[Tensor]):
    """One step of an `RNN`: `h = nonlinearity(W_ih x + b_ih + W_hh h + b_hh)`.

    Args:
        input_size: The number of features of the input.
        hidden_size: The number of features of the state.
        bias: Whether the products with the input and the state each add a bias.
        nonlinearity: "tanh" or "relu".
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        **placement: Unpack[Placement],
    ) -> None:
        check_choice("nonlinearity", nonlinearity, _NONLINEARITIES)
        super().__init__(input_size, hidden_size, bias, **placement)
        self.nonlinearity = nonlinearity


class GRUCell(_Gated, _Cell[Tensor]):
    """One step of a `GRU`, which has the formula.

    Args:
        input_size: The number of features of the input.
        hidden_size: The number of features of the state.
        bias: Whether the products with the input and the state each add a bias.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".
    """


class LSTMCell(_LongShortTerm, _Cell[tuple[Tensor, Tensor]]):
    """One step of an `LSTM`, which has the formula. The state is a pair, (h, c).

    Args:
        input_size: The number of features of the input.
        hidden_size: The number of features of the state.
        bias: Whether the products with the input and the state each add a bias.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".
    """


class RNN(_Elman, _Layers[Tensor]):
    """An Elman network. At each time, `h = nonlinearity(W_ih x + b_ih + W_hh h + b_hh)`.

    Args:
        input_size: The number of features of the input.
        hidden_size: The number of features of the state.
        num_layers: The number of stacked layers, each of which reads the outputs of the one below.
        nonlinearity: "tanh" or "relu".
        bias: Whether the products with the input and the state each add a bias.
        batch_first: Put the batch before the time in the input and the output, but not in the state.
        dropout: The probability of dropout between layers, in training.
        bidirectional: Also run backwards in time, and concatenate the two outputs.
        proj_size: It must be 0, since only an `LSTM` projects its output.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        **placement: Unpack[Placement],
    ) -> None:
        check_choice("nonlinearity", nonlinearity, _NONLINEARITIES)
        settings = (num_layers, bias, batch_first, dropout, bidirectional, proj_size)
        super().__init__(input_size, hidden_size, *settings, **placement)
        self.nonlinearity = nonlinearity


class GRU(_Gated, _Layers[Tensor]):
    """A gated recurrent unit.

    At each time, `W_ih x + b_ih` and `W_hh h + b_hh` are each split in three, and then::

        r = sigmoid(x_r + h_r)  # The reset gate.
        z = sigmoid(x_z + h_z)  # The update gate.
        n = tanh(x_n + r * h_n)  # The candidate.
        h = (1 - z) * n + z * h

    Args:
        input_size: The number of features of the input.
        hidden_size: The number of features of the state.
        num_layers: The number of stacked layers, each of which reads the outputs of the one below.
        bias: Whether the products with the input and the state each add a bias.
        batch_first: Put the batch before the time in the input and the output, but not in the state.
        dropout: The probability of dropout between layers, in training.
        bidirectional: Also run backwards in time, and concatenate the two outputs.
        proj_size: It must be 0, since only an `LSTM` projects its output.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".

    Examples:
        >>> output, h = nn.GRU(3, 8)(tg.randn(5, 2, 3))
        >>> output.shape, h.shape
        ((5, 2, 8), (1, 2, 8))
    """


class LSTM(_LongShortTerm, _Layers[tuple[Tensor, Tensor]]):
    """A long short-term memory. Its state is a pair, (h, c).

    At each time, `W_ih x + b_ih + W_hh h + b_hh` is split into the input gate `i`, the forget gate `f`, the
    candidate `g` and the output gate `o`, and then::

        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    Args:
        input_size: The number of features of the input.
        hidden_size: The number of features of the state.
        num_layers: The number of stacked layers, each of which reads the outputs of the one below.
        bias: Whether the products with the input and the state each add a bias.
        batch_first: Put the batch before the time in the input and the output, but not in the state.
        dropout: The probability of dropout between layers, in training.
        bidirectional: Also run backwards in time, and concatenate the two outputs.
        proj_size: If above 0, a learned matrix projects `h` down to this many features.
        **placement: `dtype`, which is float32 unless given, and `device`, which can only be "cpu".

    Examples:
        >>> lstm = nn.LSTM(3, 8, num_layers=2, batch_first=True)
        >>> output, (h, c) = lstm(tg.randn(4, 5, 3))
        >>> output.shape, h.shape
        ((4, 5, 8), (2, 4, 8))
    """
