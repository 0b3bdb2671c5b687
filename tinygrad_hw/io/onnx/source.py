"""What only the user's source can show, since Python calls no method for it: where text goes."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
from collections.abc import Iterator
from types import FrameType

from ...core.ownership import is_library

_TEXT_FUNCTIONS = {
    "str", "repr", "format", "join", "map", "tuple", "list", "ljust", "rjust", "center", "pformat",
}  # fmt: skip
_LOGGERS = {"debug", "info", "warning", "warn", "error", "critical", "print", "pprint"}
_KEEPERS = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "put", "setattr"}
_CARRIERS = (
    ast.JoinedStr, ast.FormattedValue, ast.BinOp, ast.Tuple, ast.List, ast.Dict, ast.Starred, ast.keyword,
    ast.GeneratorExp, ast.ListComp,
)  # fmt: skip
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.Module)


class _Source:
    def __init__(self, text: str) -> None:
        try:
            nodes = list(ast.walk(ast.parse(text)))
        except SyntaxError:  # The file has changed since it was imported.
            nodes = []
        self.parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        self.placed = [node for node in nodes if isinstance(node, ast.expr | ast.stmt)]

    def running(self, frame: FrameType) -> ast.AST | None:
        """The innermost node round the frame's instruction."""
        at = inspect.getframeinfo(frame, context=0).positions
        if at is None or None in at:
            return None
        start, end = (at.lineno, at.col_offset), (at.end_lineno, at.end_col_offset)
        around = (
            node
            for node in reversed(self.placed)
            if (node.lineno, node.col_offset) <= start and end <= (node.end_lineno, node.end_col_offset)
        )
        return next(around, None)

    def only_shows(self, node: ast.AST, frame: FrameType, names: frozenset[str] = frozenset()) -> bool:
        """Whether a node's text ends in an error or in a call for effect. `names` are being followed."""
        parent = self.parents.get(node)
        match parent:
            case ast.Expr() | ast.withitem(optional_vars=None):
                return _callee(node) not in _KEEPERS
            case ast.Raise():
                return True
            case ast.Assert():
                return node is parent.msg
            case ast.Return() | ast.Lambda():
                return frame.f_back is not None and is_message(frame.f_back)
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AugAssign(target=ast.Name(id=name)):
                is_local = name in frame.f_code.co_varnames
                uses = () if name in names else self._uses(name, parent)
                return is_local and all(self.only_shows(use, frame, names | {name}) for use in uses)
            case ast.Call():
                is_for_effect = isinstance(self.parents[parent], ast.Expr | ast.Raise | ast.withitem)
                passes_on = is_for_effect or _callee(parent) in _TEXT_FUNCTIONS
            case ast.Attribute():
                passes_on = parent.attr in _TEXT_FUNCTIONS
            case ast.IfExp():
                passes_on = node is not parent.test
            case _:
                passes_on = isinstance(parent, _CARRIERS)
        return passes_on and parent is not None and self.only_shows(parent, frame, names)

    def _uses(self, name: str, scope: ast.AST) -> Iterator[ast.Name]:
        while not isinstance(scope, _FUNCTIONS):
            scope = self.parents[scope]
        for node in ast.walk(scope):
            if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load):
                yield node


_parsed = functools.lru_cache(32)(_Source)


def _source(frame: FrameType) -> _Source:
    return _parsed("".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals)))


def _callee(node: ast.AST) -> str | None:
    function = getattr(node, "func", None)
    return getattr(function, "attr", getattr(function, "id", None))


def _is_logging(frame: FrameType | None) -> bool:
    """Whether the model's code is in a statement such as `log.info(...)`, however deep."""
    while frame is not None and not is_library(frame.f_code.co_filename):
        node = (source := _source(frame)).running(frame)
        is_log_call = (
            node is not None and _callee(node) in _LOGGERS and isinstance(source.parents[node], ast.Expr)
        )
        if is_log_call or frame.f_globals.get("__name__") == "logging":
            return True
        frame = frame.f_back
    return False


def is_message(frame: FrameType) -> bool:
    """Whether the text that a frame is making is only for people to read."""
    node = (source := _source(frame)).running(frame)
    return _is_logging(frame) or (node is not None and source.only_shows(node, frame))


def is_formatting(frame: FrameType) -> bool:
    """Whether a frame takes a plain number to make text of it, as `"%d" % n` does."""
    match _source(frame).running(frame):
        case ast.BinOp(left=ast.Constant(value=str()), op=ast.Mod()):
            return True
    return _is_logging(frame)
