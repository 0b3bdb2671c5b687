"""Write the stubs that editors and type checkers read for the array functions and `Tensor`'s methods.

Those get their signatures at run time, and take keywords in several spellings, which no annotation can say.
Run `python tests/typing/stubs.py` after changing one. A test fails while a stub is out of date.
"""

import inspect
import re
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterator
from inspect import Parameter, Signature
from pathlib import Path
from types import ModuleType
from typing import Any, get_overloads

import numpy as np

from tinygrad_hw import ops
from tinygrad_hw.core import methods

PACKAGE = Path(__file__).parents[2] / "tinygrad_hw"

HEADER = """\
# Written by tests/typing/stubs.py. Change the Python source, and run that again.
# ruff: noqa: E501, RUF022, RUF100
"""

# What annotations may name. A stub imports those that it uses.
IMPORTS = {
    "collections.abc": ["Callable", "Sequence"],
    "typing": ["Any", "NoReturn", "Unpack", "overload"],
    "numpy.typing": ["DTypeLike"],
    "tinygrad_hw.core.tensor": ["CreationOptions", "LeafOptions", "Tensor", "TensorLike"],
    "tinygrad_hw.core.pairs": ["ValuesAndIndices"],
    "tinygrad_hw.ops.linalg.attempts": ["CholeskyAttempt", "InverseAttempt", "LUAttempt", "SolveAttempt"],
    "tinygrad_hw.ops.linalg.least_squares": ["LstsqResult"],
    "tinygrad_hw.ops.linalg.lu_factors": ["LUFactorResult", "LUResult"],
    "tinygrad_hw.ops.dialects.linalg_names": ["SVDFactors", "TriangularSolution"],
    "tinygrad_hw.ops.reducing.counting": ["Histogram"],
    "tinygrad_hw.ops.pointwise.floats": ["Frexp"],
    "tinygrad_hw.ops.linalg.matrices": ["EigResult", "EighResult", "QRResult", "SlogdetResult"],
    "tinygrad_hw.ops.rng.random": ["Generator"],
    "tinygrad_hw.core.user_hooks": ["RemovableHandle"],
    "tinygrad_hw.ops.reducing.reductions": ["Axis"],
    "tinygrad_hw.ops.reducing.statistics": ["Extremes"],
}

# Spellings that are refused as ambiguous, or that work only by accident.
UNLISTED = {"split": {"dims"}, "repeat": {"dims"}, "topk": {"diagonal"}}

Function = Callable[..., Any]


def _spellings(function: Function, parameter: Parameter) -> list[Parameter]:
    """The other keywords for a parameter."""
    unlisted = UNLISTED.get(function.__name__, set())
    return [
        parameter.replace(name=other, kind=Parameter.KEYWORD_ONLY)
        for other, ours in getattr(function, "synonyms", {}).items()
        if ours == parameter.name and other not in unlisted
    ]


def _by_keyword(parameters: list[Parameter]) -> list[Parameter]:
    return [p.replace(kind=p.KEYWORD_ONLY) if p.kind == p.POSITIONAL_OR_KEYWORD else p for p in parameters]


def _parameter_lists(function: Function, parameters: list[Parameter]) -> Iterator[list[Parameter]]:
    """Each way to call a function."""
    optional = [other for p in parameters if p.default is not p.empty for other in _spellings(function, p)]
    yield parameters + optional

    # A required parameter must be there under one of its names, so each name needs an overload.
    required = {i: _spellings(function, p) for i, p in enumerate(parameters) if p.default is p.empty}
    required = {i: others for i, others in required.items() if others}
    for others in zip(*required.values(), strict=True):
        renamed = dict(zip(required, others, strict=True))
        respelled = [renamed.get(i, p) for i, p in enumerate(parameters)]
        first = min(required)
        yield respelled[:first] + _by_keyword(respelled[first:]) + optional

    # See `op_in_two_orders`: after the shared parameters, the other library's may follow by position.
    if shared := getattr(function, "shared", 0):
        leading = [p.replace(kind=p.POSITIONAL_ONLY, default=p.empty) for p in parameters[:shared]]
        following = Parameter("setting", Parameter.POSITIONAL_ONLY, annotation="DTypeLike | bool | None")
        rest = Parameter("more", Parameter.VAR_POSITIONAL, annotation="Any")
        named = [p for p in optional if p.name not in ("dim", "dims")]
        yield [*leading, following, rest, *_by_keyword(parameters[shared:]), *named]


class _Source(str):
    """Text that a `Signature` prints without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _annotation(annotation: Any) -> Any:
    if annotation is Parameter.empty:
        return annotation
    return _Source(re.sub(r"\b(bool|int|float)\b", r"builtins.\1", annotation))  # Ops hide these names.


def _printable(parameter: Parameter) -> Parameter:
    default = parameter.default
    if isinstance(default, type) and default is not parameter.empty:
        default = _Source(f"np.{default.__name__}")
    annotation = parameter.empty if parameter.name == "self" else _annotation(parameter.annotation)
    return parameter.replace(default=default, annotation=annotation)


def _docstring(value: Any) -> str:
    doc = inspect.cleandoc(value.__doc__)
    return textwrap.indent(f'"""{doc}\n"""' if "\n" in doc else f'"""{doc}"""', "    ") + "\n"


def _overloads(value: Function) -> Iterator[tuple[list[Parameter], Any]]:
    """Each way to call a function or a method, in either library's spelling, and what it returns."""
    function = getattr(value, "function", value)  # A method's spellings are its function's.
    first = next(iter(inspect.signature(value).parameters.values()), None)
    numpys, *pytorchs = getattr(function, "dialects", [function])
    others = [form for each in pytorchs for form in get_overloads(each) or [each]]
    taken = {name for form in others for name in inspect.signature(form).parameters}
    for form in (numpys, *others):
        signature = inspect.signature(form)
        own = list(signature.parameters.values())
        for parameters in _parameter_lists(
            form, own if function is value else [first.replace(kind=own[0].kind), *own[1:]]
        ):
            kept = [p for p in parameters if p.name in signature.parameters or p.name not in taken]
            yield kept, _annotation(signature.return_annotation)


def _definition(name: str, value: Function) -> str:
    lists = list(_overloads(value))
    text = ""
    for index, (parameters, returns) in enumerate(lists):
        ordered = sorted(map(_printable, parameters), key=lambda parameter: parameter.kind)
        if len(lists) > 1:
            text += "@overload\n"
        text += f"def {name}{Signature(ordered, return_annotation=returns)}:"
        if name in ("__eq__", "__ne__"):  # They give tensors, where `object` promises booleans.
            text += "  # type: ignore[override]"
        text += "\n" + _docstring(value) if index == 0 else " ...\n"
    return text


def _definitions(functions: dict[str, Function]) -> str:
    """A function with several names is defined under the first."""
    first_names: dict[Function, str] = {}
    text = ""
    for name, function in functions.items():
        first = first_names.setdefault(function, name)
        text += _definition(name, function) if first == name else f"{name} = {first}\n"
    return text


def _constant(name: str, value: Any) -> str:
    if value is None:
        return f"{name}: None\n"
    if isinstance(value, float):
        return f"{name}: builtins.float\n"
    if value is np.linalg.LinAlgError:
        return f"{name} = np.linalg.LinAlgError\n"
    return f"{name} = np.{value.__name__}\n"


def _module(module: ModuleType) -> str:
    text = f"__all__ = {sorted(module.__all__)}\n"
    functions = {}
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            text = f"from . import {name}\n" + text
        elif callable(value) and not isinstance(value, type):
            functions[name] = value
        else:
            text += _constant(name, value)
    return text + _definitions(functions)


def _methods() -> str:
    body = "def __hash__(self) -> builtins.int: ...\n"
    functions: dict[str, Function] = {}
    for name, value in vars(methods.Methods).items():
        if name.startswith("__array_"):
            body += f"def {name}(self, *args: Any, **kwargs: Any) -> Any: ...\n"
        elif inspect.isfunction(value):
            functions[name] = value
    body += _definitions(functions)
    text = _definition("check_device", methods.check_device)
    return f"{text}class Methods:\n{_docstring(methods.Methods)}{textwrap.indent(body, '    ')}"


def _with_imports(module: ModuleType, text: str) -> str:
    code = re.sub(r'""".*?"""', "", text, flags=re.DOTALL)
    used = set(re.findall(r"\w+", code))
    lines = ["import builtins"] if "builtins" in used else []
    if "np" in used:
        lines.append("import numpy as np")
    for source, names in IMPORTS.items():
        if needed := [name for name in names if name in used]:
            lines.append(f"from {source} import {', '.join(needed)}")
    return "\n".join([HEADER, f'"""{str(module.__doc__).splitlines()[0]}"""', *lines, text])


def stubs() -> dict[Path, str]:
    """What each stub should hold, before ruff lays it out."""
    return {
        PACKAGE / "ops/__init__.pyi": _with_imports(ops, _module(ops)),
        PACKAGE / "ops/special/__init__.pyi": _with_imports(ops.special, _module(ops.special)),
        PACKAGE / "ops/linalg/__init__.pyi": _with_imports(ops.linalg, _module(ops.linalg)),
        PACKAGE / "core/methods.pyi": _with_imports(methods, _methods()),
    }


if __name__ == "__main__":
    written = stubs()
    for path, text in written.items():
        path.write_text(text)
    for command in (["check", "--fix-only", "--select", "I"], ["format"]):
        subprocess.run([sys.executable, "-m", "ruff", *command, "--quiet", *written], check=True)
