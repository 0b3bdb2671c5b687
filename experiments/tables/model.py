"""A trained model, and the one file that holds it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tinygrad_hw as tg

from .decision import Decision
from .features import CategoryFeature, DateFeature, Features, NumberFeature, Rows
from .network import Architecture, TableNetwork, build_network, in_float64
from .reading.column import Numbers, Values
from .reading.dates import DateStyle
from .settings import Settings
from .target import Classes, Quantity, Target

FORMAT, FORMAT_VERSION = "tinygrad_hw table model", 3

_BATCH_ROWS = 1024
_WORTH_COMPILING = 200_000  # Rows.


@dataclass
class TableModel:
    features: Features
    target: Target
    settings: Settings
    network: TableNetwork
    decision: Decision = field(default_factory=Decision)

    def estimates(self, columns: Mapping[str, Values], rows: Rows) -> Numbers:
        """For each row, the probability of each class, or the quantity."""
        return self.target.decode(self.outputs(self.features.encode(columns, rows)))

    def outputs(self, x: NDArray[np.float32]) -> Numbers:
        network = in_float64(self.network).eval()
        # The user's own code may not compile, and `predict` has no flag to say so.
        compiles = len(x) >= _WORTH_COMPILING and self.settings.compiled and not network.is_own
        on_full_batch = tg.jit(network) if compiles else network
        outputs = []
        with tg.no_grad():
            for start in range(0, len(x), _BATCH_ROWS):
                batch = tg.asarray(x[start : start + _BATCH_ROWS].astype(float))
                forward = on_full_batch if len(batch) == _BATCH_ROWS else network
                outputs.append(forward(batch).numpy())
        return np.concatenate(outputs)


@dataclass(frozen=True)
class Origin:
    """The file that a model was trained on, as far as reading another like it depends on that."""

    names: list[str]
    target: str
    has_header: bool
    missing: tuple[str, ...]
    architecture: str | None  # The user's own, as `file.py:Name`. It is only ever shown, and never imported.
    decimal_commas: bool = False
    missing_as_written: tuple[str, ...] = ()
    encoding: str | None = None  # If the user named it.


def save_model(path: Path, model: TableModel, origin: Origin) -> None:
    probe = np.cos(np.arange(8.0 * model.network.width, dtype=np.float32)).reshape(8, -1)
    state = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "origin": asdict(origin),
        "settings": asdict(model.settings),
        "features": asdict(model.features),
        "classes" if isinstance(model.target, Classes) else "quantity": asdict(model.target),
        "threshold": model.decision.threshold,
        "class_factors": model.decision.factors,
        "weights": model.network.body.state_dict(),
        "probe": {"inputs": probe, "outputs": model.outputs(probe)},
    }
    tg.save(state, path)


def load_model(path: Path, architecture: Architecture | None = None) -> tuple[TableModel, Origin]:
    """Only data is read from the file. A user's own architecture must come from the caller."""
    state = tg.load(path)
    if not isinstance(state, dict) or not isinstance(name := state.get("format"), str) or name != FORMAT:
        raise ValueError(f"{path} is not a model that `tinygrad-hw train` wrote; train one with that command")
    if (version := state.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{path} has model format {version}, but this tinygrad_hw reads 1 to {FORMAT_VERSION}; "
            "use the release that wrote it"
        )
    try:
        state = _from_version_1(state) if version == 1 else state
        origin = Origin(**state["origin"])
        _check_architecture(path, origin, architecture)
        model = _rebuilt(state, architecture)
        probe = state["probe"]
        is_same = np.allclose(model.outputs(probe["inputs"].numpy()), probe["outputs"].numpy(), 1e-4, 1e-4)
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"{path} is damaged ({error!r}); copy it or train it again") from error
    if not is_same:
        cause = "use the code that it was trained with" if architecture else "the file is damaged"
        raise ValueError(f"the model in {path} no longer gives the outputs that it gave when saved; {cause}")
    return model, origin


def _from_version_1(state: Mapping[str, Any]) -> dict[str, Any]:
    """It has no dates. It matched its codes by spelling, so it may have learned -200.0 as a value."""
    origin = {**state["origin"], "missing": (), "missing_as_written": state["origin"]["missing"]}
    return {**state, "origin": origin, "features": {**state["features"], "dates": []}}


def _check_architecture(path: Path, origin: Origin, architecture: Architecture | None) -> None:
    if origin.architecture and architecture is None:
        raise ValueError(
            f"{path} was trained with your own architecture, {origin.architecture!r}. A model file holds no "
            "code and runs none, so name that code again, with --model file.py:Name"
        )
    if architecture and not origin.architecture:
        raise ValueError(f"{path} holds its whole architecture; leave out --model")


def _date_feature(style: Mapping[str, Any], trend: Mapping[str, Any], **rest: Any) -> DateFeature:
    return DateFeature(DateStyle(**style), NumberFeature(**trend), **rest)


def _rebuilt(state: Mapping[str, Any], architecture: Architecture | None) -> TableModel:
    features = Features(
        [NumberFeature(**feature) for feature in state["features"]["numbers"]],
        [CategoryFeature(**feature) for feature in state["features"]["categories"]],
        [_date_feature(**feature) for feature in state["features"]["dates"]],
    )
    target = Classes(**state["classes"]) if "classes" in state else Quantity(**state["quantity"])
    settings = Settings(**state["settings"])
    network = build_network(features, target, settings, architecture)
    network.body.load_state_dict(state["weights"])
    decision = Decision(state["threshold"], state.get("class_factors", ()))  # Those came with version 3.
    return TableModel(features, target, settings, network, decision)
