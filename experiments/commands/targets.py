"""Naming a model or function on the command line, and making example inputs for it."""

from __future__ import annotations

import ast
import functools
import inspect
import math
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

import tinygrad_hw as tg
from tinygrad_hw import Tensor, models, nn
from tinygrad_hw.core.foreign import is_pytorchs
from tinygrad_hw.core.ownership import is_library
from tinygrad_hw.models import isolet

MOST_ELEMENTS = 100_000_000

_WORDS = {"true": True, "false": False, "none": None}  # As text, "false" would count as true.


class KnownModel(NamedTuple):
    build: Callable[..., nn.Module]
    shape: str  # Of an input that it takes.


def _on_random_rows(build: Callable[..., nn.Module]) -> Callable[..., nn.Module]:
    """For a model that starts from training rows. Random ones give the same graph."""
    return lambda **settings: build(tg.randn(520, isolet.FEATURES), **settings)


def _voice_committee(rows: Tensor, **settings: Any) -> nn.Module:
    letters = np.arange(len(rows)) % isolet.LETTERS
    return models.isolet_tuned.voice_committee(rows, letters, **settings)


KNOWN_MODELS = {
    "digits": KnownModel(models.digit_classifier, "8,64"),
    "heart": KnownModel(models.HeartClassifier, "8,13"),
    "logistic-regression": KnownModel(isolet.logistic_regression, "8,617"),
    "single-layer": KnownModel(isolet.single_layer, "8,617"),
    "double-layer": KnownModel(functools.partial(isolet.double_layer, hidden=80), "8,617"),
    "triple-layer": KnownModel(isolet.triple_layer, "8,617"),
    "rbf-hybrid": KnownModel(isolet.rbf_hybrid, "8,617"),
    "svm-like": KnownModel(_on_random_rows(isolet.svm_like), "8,617"),
    "voice-committee": KnownModel(_on_random_rows(_voice_committee), "8,617"),
    "cnn": KnownModel(models.mnist_cnn, "8,1,28,28"),
    "gpt": KnownModel(functools.partial(models.GPT, vocabulary=65), "2,16:int"),
    "field": KnownModel(models.Field, "8,2"),
}

Target = Annotated[
    str,
    typer.Argument(
        metavar="TARGET",
        help="`file.py:Name` for a Module class (ours or PyTorch's), an instance, a function that builds "
        f"one, or a function of tensors. Or one of {', '.join(KNOWN_MODELS)}.",
    ),
]
Shapes = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SHAPE]...",
        help="One for each input: `32,13` for normal floats, `2,16:int50` for integers from 0 to 49 "
        "(`:int` for 0 and 1), `:float64` or `:bool` for those types, `scalar` for one number.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A keyword argument for the class or function."),
]


def parse_settings(settings: Sequence[str] | None) -> dict[str, Any]:
    """From `hidden=(6, 3)` and the like. A value that is no Python literal is text."""
    parsed: dict[str, Any] = {}
    for setting in settings or ():
        name, equals, text = setting.partition("=")
        if not (equals and name.isidentifier()):
            raise ValueError(f"--set takes NAME=VALUE, such as layers=12, not {setting!r}")
        try:
            parsed[name] = ast.literal_eval(text)
        except (SyntaxError, ValueError):
            parsed[name] = _WORDS.get(text.lower(), text)
    return parsed


def load_target(target: str, settings: Mapping[str, Any] | None = None, seed: int = 0) -> Callable[..., Any]:
    """The model or function that `target` names. A class or factory is called with the settings, seeded."""
    tg.manual_seed(seed)
    found = KNOWN_MODELS[target].build if target in KNOWN_MODELS else from_file(target)
    settings = settings or {}
    if torch := sys.modules.get("torch"):  # The file has imported it.
        torch.manual_seed(seed)
    if isinstance(found, nn.Module) or is_pytorchs(type(found)):
        if settings:
            raise ValueError(f"{target} is already built, so --set cannot change it; name its class instead")
        return found
    if inspect.isclass(found) or not _takes_inputs(found, settings):
        with one_line_errors(f"cannot build {target} (give its arguments with --set NAME=VALUE)"):
            built = found(**settings)
        if callable(built):
            return built
    return functools.partial(found, **settings) if settings else found


def from_file(target: str) -> Callable[..., Any]:
    file, _, name = target.rpartition(":")
    if target.endswith(".py"):
        raise ValueError(f"say which model or function of {target} you mean, as in {target}:Net")
    if not (file.endswith(".py") and name):
        raise ValueError(f"{target!r} is neither file.py:Name nor one of {', '.join(KNOWN_MODELS)}")
    if not Path(file).is_file():
        raise ValueError(f"there is no file {file}")
    if (folder := str(Path(file).resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)  # As `python file.py` does, so that it can import its neighbours.
    with one_line_errors(f"cannot run {file}"):
        contents = runpy.run_path(file, run_name=Path(file).stem)
    if not callable(contents.get(name)):
        names = [key for key, value in contents.items() if callable(value) and not key.startswith("_")]
        raise ValueError(
            f"{file} has no model or function called {name}; it has {', '.join(names) or 'none'}"
        )
    return contents[name]  # type: ignore[no-any-return]


def _takes_inputs(function: Callable[..., Any], settings: Mapping[str, Any]) -> bool:
    """Whether it has parameters that the settings leave open. If not, it may be a factory."""
    return any(
        p.default is p.empty and p.kind is not p.VAR_KEYWORD and p.name not in settings
        for p in inspect.signature(function).parameters.values()
    )


@contextmanager
def one_line_errors(doing: str, on_type_error: str = "") -> Iterator[None]:
    """Turn whatever the user's code raises into a `ValueError` that names its line."""
    try:
        yield
    except Exception as error:
        advice = on_type_error if isinstance(error, TypeError) else ""
        raise ValueError(f"{doing}{advice}: {described(error)}") from error


def described(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    ours = (str(Path(__file__).parent), "<", str(Path(inspect.getfile(contextmanager))))
    frames[:] = [
        frame for frame in frames if not (is_library(frame.filename) or frame.filename.startswith(ours))
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def example_inputs(target: str, shapes: Sequence[str] | None, seed: int = 0) -> list[Tensor]:
    """A random tensor for each shape. A known model needs none to be given."""
    if not shapes and target in KNOWN_MODELS:
        shapes = [KNOWN_MODELS[target].shape]
    generator = np.random.default_rng(seed)
    return [tg.tensor(_random_array(shape, generator)) for shape in shapes or ()]


def _random_array(text: str, generator: np.random.Generator) -> Any:
    sizes, _, kind = text.partition(":")
    sizes = "" if sizes == "scalar" else sizes.strip("()[], ")
    kind_match = re.fullmatch(r"|float32|float64|bool|int([1-9]\d{0,17})?", kind)
    if kind_match is None or not re.fullmatch(r"(\d+( *[,x] *\d+)*)?", sizes):
        raise ValueError(
            f"{text!r} is not a shape such as 32,13 or 2,16:int50 or 3:float64 or 3:bool or scalar"
        )
    shape = tuple(map(int, re.findall(r"\d+", sizes)))
    if math.prod(shape) > MOST_ELEMENTS:
        raise ValueError(f"{text} has more than {MOST_ELEMENTS:,} elements; a small batch is enough")
    if kind.startswith("int"):
        return generator.integers(0, int(kind_match[1] or 2), shape)
    values = generator.standard_normal(shape)
    return values > 0 if kind == "bool" else values.astype(kind or "float32")
