"""A failing example, as a program that runs by itself."""

from __future__ import annotations

import ast
import dis
import functools
import inspect
import io
import linecache
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from ...bridges.gradients.introspection import globals_of, is_installed, nonlocals_of
from ...core.ownership import is_library_module, is_packaged
from ...core.primitive import Primitive
from ...core.tensor import Tensor
from ..structure.symmetries import Symmetry

_MOST_SPELLED = 200  # A larger array goes to a file.
_ALIASES = {"numpy": "np", "tinygrad_hw": "tg"}


class _NoSourceError(Exception):
    """A value cannot be written as source code."""


class Program:
    """Source code that is built up from values.

    A value is imported if it can be, so that the program sees later fixes. Otherwise a function is copied
    with all that it reads, and any other object, such as a model with its weights, is pickled to a file.
    """

    def __init__(self) -> None:
        self._folders: list[str] = []
        self._imports: list[str] = []
        self._lines: list[str] = []
        self._names: dict[str, Any] = {}

    def __str__(self) -> str:
        paths = [f"sys.path.insert(0, {folder!r})" for folder in dict.fromkeys(self._folders)]
        parts = [["import sys", *paths] if paths else [], dict.fromkeys(self._imports), self._lines]
        return "\n\n".join("\n".join(part) for part in parts if part)

    def add(self, line: str) -> None:
        self._lines.append(line)

    def call(self, function: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> str:
        spelled = [*map(self.spell, arguments), *(f"{key}={self.spell(x)}" for key, x in keywords.items())]
        return f"{function}({', '.join(spelled)})"

    def callee(self, function: Any, hint: str) -> str:
        """An expression for a function, which arguments in brackets may follow."""
        expression = self.spell(function, hint)
        return f"({expression})" if expression.startswith("lambda") else expression

    def assign(self, hint: str, expression: str) -> str:
        """Give an expression a name that is not in use."""
        name = self._claim(self._unused(hint), object())
        self.add(f"{name} = {expression}")
        return name

    def spell(self, value: Any, hint: str = "model") -> str:
        """An expression for a value. `hint` names it, if it needs a name and has none."""
        if value is None or value is ... or type(value) in (bool, int, str, bytes, range, slice):
            return repr(value)
        if type(value) in (float, complex):
            return repr(value) if np.isfinite(value) else f"{type(value).__name__}('{value}')"
        if known := next((name for name, held in self._names.items() if held is value), None):
            return known
        before = list(self._imports), list(self._lines), dict(self._names)
        try:
            return self._source(value, hint)
        except _NoSourceError:
            self._imports, self._lines, self._names = before
            return self._pickled(value, hint)

    def _source(self, value: Any, hint: str) -> str:
        if type(value) in (list, tuple):
            items = ", ".join(map(self.spell, value))
            return f"[{items}]" if type(value) is list else f"({items}{',' if len(value) == 1 else ''})"
        if type(value) is dict:
            return "{" + ", ".join(f"{self.spell(k)}: {self.spell(x)}" for k, x in value.items()) + "}"
        if isinstance(value, np.dtype):
            return f"{self.spell(np)}.dtype({value.name!r})"
        if isinstance(value, np.number | np.bool):
            return f"{self.spell(np)}.{value.dtype.name}({self.spell(value.item())})"
        if type(value) is np.ndarray and value.size <= _MOST_SPELLED and value.dtype.kind in "biufc":
            return self._array(value)
        if type(value) is Tensor and value.size <= _MOST_SPELLED:
            keywords = {"requires_grad": True} if value.requires_grad else {}
            return self.call(self.spell(Tensor), [value.numpy()], keywords)
        if isinstance(value, ModuleType) and self._can_import(value.__name__):
            name = self._unused(_ALIASES.get(value.__name__, value.__name__.rpartition(".")[2]))
            return self._import(f"import {value.__name__}", value.__name__, name, value)
        if isinstance(value, MethodType) and getattr(value.__self__, value.__name__, None) == value:
            return f"{self.spell(value.__self__)}.{value.__name__}"
        if type(value) is functools.partial:
            return self.call(self.spell(functools.partial), [value.func, *value.args], value.keywords)
        if isinstance(value, Symmetry) and is_library_module(type(value).__module__):
            return self.call(self.spell(type(value)), value.axes, value.options)
        for module, name in _homes(value):
            if self._can_import(module):
                return self._import(f"from {module} import {name}", name, self._unused(name), value)
        if type(value) is Primitive:
            return self._primitive(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        raise _NoSourceError

    def _array(self, array: np.ndarray[Any, Any]) -> str:
        """It keeps its dtype and its memory layout."""
        keywords = {} if array.dtype == np.array(array.tolist()).dtype else {"dtype": array.dtype.name}
        keywords |= {"order": "F"} if array.flags.fnc else {}
        text = self.call(f"{self.spell(np)}.array", [array.tolist()], keywords)
        return text if array.size else f"{text}.reshape({array.shape})"

    def _primitive(self, op: Primitive) -> str:
        """Its options that matter to a check."""
        flags = ("elementwise", "surrogate", "holomorphic", "takes_complex", "core", "complex_form")
        options = {"name": op.name} | {flag: getattr(op, flag) for flag in flags if getattr(op, flag)}
        name = self._claim(self._unused(op.name if op.name.isidentifier() else "op"), op)
        forward = self.spell(op.forward, "forward")
        declaration = self.call(f"{self.spell(sys.modules['tinygrad_hw'])}.primitive", [op.vjp], options)
        self.add(f"{name} = {declaration}({forward})")
        return name

    def _function(self, function: FunctionType) -> str:
        node = _definition(function.__code__)
        if any(isinstance(each, ast.Nonlocal) for each in ast.walk(node)):
            raise _NoSourceError
        if isinstance(node, ast.FunctionDef):
            node.name = self._claim(self._unused(node.name), function)
            node.decorator_list, node.returns = [], None
        for name, value in (globals_of(function) | nonlocals_of(function)).items():
            self._bind(name, value)
        # Defaults and annotations were evaluated in a scope that is gone.
        for argument in ast.walk(node.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        node.args.defaults = [ast.Name(self.spell(x)) for x in function.__defaults__ or ()]
        given = function.__kwdefaults__ or {}
        node.args.kw_defaults = [
            ast.Name(self.spell(given[x.arg])) if x.arg in given else None for x in node.args.kwonlyargs
        ]
        if isinstance(node, ast.Lambda):
            return ast.unparse(node)
        self.add(f"\n{ast.unparse(node)}\n")
        return node.name

    def _bind(self, name: str, value: Any) -> None:
        """Make a name mean what it meant to a function that is copied."""
        if self._names.get(name, self) is value:
            return
        if isinstance(value, ModuleType) and self._can_import(value.__name__):
            self._import(f"import {value.__name__}", value.__name__, name, value)
        elif (expression := self.spell(value, name)) != name:
            self.add(f"{self._claim(name, value)} = {expression}")

    def _pickled(self, value: Any, hint: str) -> str:
        name = self._claim(self._unused(hint), value)
        contents = io.BytesIO()
        try:
            _Pickler(contents, self._can_import).dump(value)
        except (pickle.PicklingError, TypeError, RuntimeError, AttributeError) as error:
            self.add(f"{name} = ...  # Put your {type(value).__name__} here. It cannot be saved: {error!r}")
            return name
        with tempfile.NamedTemporaryFile(prefix="failing-example-", suffix=".pickle", delete=False) as file:
            file.write(contents.getvalue())
        self.add(f"{name} = {self.spell(pickle)}.loads({self.spell(Path)}({file.name!r}).read_bytes())")
        return name

    def _import(self, statement: str, natural: str, name: str, value: Any) -> str:
        self._imports.append(statement if name == natural else f"{statement} as {name}")
        return self._claim(name, value)

    def _can_import(self, module: str) -> bool:
        """Whether another process can. The folder of a module that is not installed is put on its path."""
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names:
            return True
        if top == "__main__" or not (file := getattr(sys.modules.get(top), "__file__", None)):
            return False
        if is_packaged(file) or is_installed(file):
            return True
        found = next((folder for folder in sys.path if PathFinder.find_spec(top, [folder])), None)
        if found is not None:
            self._folders.append(os.path.abspath(found))
        return found is not None

    def _unused(self, name: str) -> str:
        while name in self._names:
            name += "_"
        return name

    def _claim(self, name: str, value: Any) -> str:
        if self._names.setdefault(name, value) is not value:  # Two scopes gave it different meanings.
            raise _NoSourceError
        return name


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Tells of each module that loading will import, and saves a user's ops by value."""

    def __init__(self, file: io.BytesIO, can_import: Callable[[str], bool]) -> None:
        super().__init__(file)
        self._can_import = can_import

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            self._can_import(value.__module__ or "__main__")
        elif isinstance(value, ModuleType):
            self._can_import(value.__name__)
        elif (isinstance(value, Primitive) and not value.is_registered) or _needs_its_function(value):
            return object.__new__, (type(value),), vars(value)
        return super().reducer_override(value)


def _needs_its_function(value: Any) -> bool:
    """A decorator such as JAX's `custom_vjp` has a `__new__` that pickle would call without arguments."""
    return inspect.isfunction(type(value).__new__) and "__wrapped__" in getattr(value, "__dict__", ())


def _homes(value: Any) -> Iterator[tuple[str, str]]:
    """Modules that hold a value, each with its name there. Outer packages come first, being more public."""
    owner = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", None)
    if not (callable(value) and hasattr(value, "__name__") and isinstance(owner, str)):
        return
    parts = owner.split(".")
    packages = [".".join(parts[: i + 1]) for i in range(len(parts))]
    for module in [*packages, "tinygrad_hw"]:
        names = [name for name, x in getattr(sys.modules.get(module), "__dict__", {}).items() if x is value]
        if names:
            yield module, value.__name__ if value.__name__ in names else names[0]


def _definition(code: CodeType) -> ast.FunctionDef | ast.Lambda:
    """Of the functions that start on its line, the innermost whose body holds all its instructions."""
    try:
        module = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:
        raise _NoSourceError from None
    spans = [x.positions for x in dis.get_instructions(code) if x.opname not in ("RESUME", "RETURN_VALUE")]
    starts = [(x.lineno, x.col_offset) for x in spans if x and x.lineno and x.col_offset and x.end_col_offset]

    def fits(node: ast.FunctionDef | ast.Lambda) -> bool:
        if isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(x.lineno for x in node.decorator_list)])
            return (node.name, first) == (code.co_name, code.co_firstlineno)
        body = node.body
        start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
        is_here = ("<lambda>", node.lineno) == (code.co_name, code.co_firstlineno)
        return is_here and bool(starts) and all(start <= place <= end for place in starts)

    found = [x for x in ast.walk(module) if isinstance(x, ast.FunctionDef | ast.Lambda) and fits(x)]
    if not found:
        raise _NoSourceError
    return found[-1]
