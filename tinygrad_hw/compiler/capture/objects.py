"""What kind of Python object a value is, and what it holds. None of this runs a user's code.

Kinds go by `type(value)`, since `isinstance` would believe the `__class__` of a mock or a proxy.
"""

from __future__ import annotations

import array
import enum
import functools
import gc
import sys
import types
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ...core import foreign
from ...core.primitive import Primitive
from ...core.tensor import Tensor
from .owners import TRUSTED_PACKAGES, Owner, owner_of, owner_of_class

T = TypeVar("T")

MISSING: Any = object()
_NO_ATTRIBUTES: Any = types.MappingProxyType({})

PLAIN_TYPES = (int, float, complex, str, bytes, type(None), type(...), range, slice, np.generic, np.dtype)
IMMUTABLE = (*PLAIN_TYPES, frozenset, enum.Enum)
CODE = (type, types.ModuleType, types.FunctionType)
_VIEWS = tuple(type(view()) for x in ({0: 0}, OrderedDict({0: 0})) for view in (x.keys, x.values, x.items))
_CONTAINERS = (OrderedDict, dict, list, tuple, set, frozenset, deque, bytearray, array.array, *_VIEWS)
_C_FUNCTIONS = (types.WrapperDescriptorType, types.MethodDescriptorType, types.BuiltinFunctionType)
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8

# The compiled code of these reads and changes nothing but its arguments. `calls.py` has the exceptions.
_PURE = """
    builtins types math cmath operator itertools functools collections array bisect heapq struct string sre
    json unicodedata binascii codecs zlib hashlib blake2 md5 sha1 sha2 sha3 sha256 sha512 datetime zoneinfo
    decimal statistics weakref contextvars thread warnings ast opcode symtable tokenize pickle stat random
"""
PURE_MODULES = frozenset(_PURE.split()) | TRUSTED_PACKAGES


def _by_class(function: Callable[[type], T]) -> Callable[[type], T]:
    return functools.lru_cache(maxsize=4096)(function)


class Category(enum.Enum):
    """The kinds of object that need different guards."""

    PLAIN = enum.auto()  # A number, a string or the like.
    TENSOR = enum.auto()
    CONTAINER = enum.auto()
    ARRAY = enum.auto()
    ARRAY_LIKE = enum.auto()  # A DataFrame, or another library's tensor.
    ITERATOR = enum.auto()  # One that is written in C, or a generator.
    RANDOM = enum.auto()  # A random generator.
    OBJECT = enum.auto()  # All its state is in attributes.
    OPAQUE = enum.auto()  # Foreign compiled code keeps its state.


@_by_class
def category_of(kind: type) -> Category:
    """The kind of a type's instances."""
    native = native_base(kind)
    package = package_of_class(native)
    if issubclass(kind, Tensor):
        return Category.TENSOR
    if issubclass(kind, PLAIN_TYPES) and not issubclass(kind, np.void):
        return Category.PLAIN if native is kind or owner_of_class(kind) is Owner.ENGINE else Category.OBJECT
    if issubclass(native, _CONTAINERS):
        return Category.CONTAINER
    if issubclass(kind, np.ndarray | np.void | memoryview):
        return Category.ARRAY
    if package == "random" or (
        native.__module__.startswith("numpy.random") and "Seed" not in native.__name__
    ):
        return Category.RANDOM
    if lookup(kind, "__array__") is not MISSING and (is_pandas(kind) or package not in PURE_MODULES):
        return Category.ARRAY_LIKE
    if kind in weakref.ProxyTypes:
        return Category.OPAQUE
    if hasattr(native, "__next__"):
        return Category.ITERATOR
    return Category.OBJECT if package in PURE_MODULES and "Seed" not in native.__name__ else Category.OPAQUE


@_by_class
def is_pandas(kind: type) -> bool:
    """Whether a type is one of pandas', or derives from one."""
    return any(package_of(x.__module__) == "pandas" for x in kind.__mro__)


@_by_class
def is_picture(kind: type) -> bool:
    """Whether a type is PIL's image, or derives from it."""
    return any((x.__module__, x.__name__) == ("PIL.Image", "Image") for x in kind.__mro__)


def package_of(module: Any) -> str:
    """The standard library's `_heapq` counts as `heapq`."""
    return str(module).partition(".")[0].lstrip("_")


def package_of_class(kind: type) -> str:
    """An extension's class that names no module claims to be built in."""
    is_nameless = kind.__module__ == "builtins" and kind.__flags__ & _HEAP_TYPE
    return kind.__name__ if is_nameless else package_of(kind.__module__)


@_by_class
def native_base(kind: type) -> type:
    """The nearest of a class and its bases that is written in C."""
    return next(filter(_is_native, kind.__mro__))


def _is_native(kind: type) -> bool:
    if kind.__module__ == "typing":  # `Generic` holds nothing.
        return False
    functions = [x for x in vars(kind).values() if type(x) in _C_FUNCTIONS]
    return not kind.__flags__ & _HEAP_TYPE or any(
        getattr(x, "__objclass__", None) is kind or getattr(x, "__self__", None) is kind for x in functions
    )


def is_constant(value: Any) -> bool:
    """Whether every call may hand out this very object: an immutable value, or a class of a module."""
    if isinstance(value, type):
        return "<locals>" not in value.__qualname__
    return isinstance(value, IMMUTABLE) or foreign.full_name(type(value)) in foreign.CONSTANTS


def is_plain_object(value: Any) -> bool:
    """Whether all that an object is lies in its class and its `__dict__`."""
    kind = type(value)
    has_more = lookup(kind, "__del__") is not MISSING or any(vars(x).get("__slots__") for x in kind.__mro__)
    is_ours = owner_of_class(kind) in (Owner.USER, Owner.INSTALLED, Owner.LAYERS)
    return is_ours and native_base(kind) is object and not has_more and hasattr(value, "__dict__")


def is_proxy(value: Any) -> bool:
    """Whether a value is a `weakref.proxy`."""
    return type(value) in weakref.ProxyTypes


@_by_class
def reads_as(kind: type) -> type:
    """`dict` or `list` for a subclass of it that reads its items as that does. Any other class itself."""
    native = native_base(kind)
    methods = ("__getitem__", "__iter__", "__len__", "__contains__", "__missing__")
    is_alike = native in (dict, list) and all(lookup(kind, x) is lookup(native, x) for x in methods)
    return native if is_alike else kind


def can_change(kind: type) -> bool:
    """Whether a class's attributes can be set, as those of `int` cannot."""
    return not kind.__flags__ & _IMMUTABLE_TYPE


def lookup(kind: type, name: str) -> Any:
    """What a class, or else the nearest of its bases, defines under a name."""
    for base in kind.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return MISSING


def is_python(kind: type, name: str) -> bool:
    """Whether a class has this special method written in Python."""
    method = lookup(kind, name)
    return method is not MISSING and type(method) not in _C_FUNCTIONS


def native_getattr(value: Any, name: str) -> Any:
    """An attribute as C code finds it, past any `__getattribute__` or `__getattr__` of the class."""
    try:
        return lookup(native_base(type(value)), "__getattribute__")(value, name)
    except AttributeError:
        return MISSING


def own_attributes(value: Any) -> Any:
    """The object's own dict. A class gives only a view of that, which is unwrapped."""
    attributes = unproxied(native_getattr(value, "__dict__"))
    return _NO_ATTRIBUTES if attributes is MISSING else attributes


def unproxied(value: Any) -> Any:
    """The mapping behind a read-only view. Any other value stays as it is."""
    while type(value) is types.MappingProxyType:
        (value,) = gc.get_referents(value)
    return value


def contents(container: Any) -> list[Any]:
    """A container's items. A dict's values follow its keys."""
    native: Any = native_base(type(container))
    if isinstance(container, _VIEWS):  # Its pairs are made anew each time.
        return contents(_viewed(container))
    items = [*native.__iter__(container)]
    return [*items, *native.values(container)] if issubclass(native, dict) else items


def _viewed(view: Any) -> Any:
    return gc.get_referents(view)[0]


def fixed_parts(value: Any) -> list[Any]:
    """What a wrapper that is not watched holds for its user, and hands on when it is called."""
    kind = type(value)
    if kind in (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType):
        return [value.__self__]
    if issubclass(kind, functools.partial):
        return [value.func, value.args, value.keywords]
    if issubclass(kind, Primitive):
        return [] if value.builtin else [value.forward, value.vjp, value.expand]
    if kind is types.FunctionType:
        if owner_of(value.__globals__) is not Owner.ENGINE:
            return []
        return [] if _is_decorated_op(value) else gc.get_referents(*value.__closure__ or ())
    if kind in (staticmethod, classmethod):
        return [value.__func__]
    if callable(value) and not issubclass(kind, type):
        return [native_getattr(value, "__wrapped__")]
    return []


def _is_decorated_op(function: types.FunctionType) -> bool:
    wrapped = vars(function).get("__wrapped__")
    if type(wrapped) is not types.FunctionType or wrapped.__closure__:
        return False
    return owner_of(wrapped.__globals__) in (Owner.ENGINE, Owner.LAYERS)


def is_global_generator(value: Any) -> bool:
    """Whether `np.random.rand` or `random.random` draws from this."""
    modules = (sys.modules.get(name) for name in ("numpy.random", "random"))
    return any(module and value is getattr(module.random, "__self__", None) for module in modules)


def is_array_like(value: Any) -> bool:
    """Whether NumPy can take an array from an object that is neither an array nor one of our tensors."""
    category = category_of(type(value))
    if category is not Category.OBJECT:
        return category is Category.ARRAY_LIKE
    protocols = (lookup(type(value), name) for name in ("__array__", "__array_interface__"))
    return not callable(value) and any(x is not MISSING for x in protocols)


def as_array(value: Any) -> np.ndarray[Any, Any]:
    """The values of an array-like. PyTorch gives those of a tracked tensor only after `detach`."""
    return np.asarray(value.detach() if lookup(type(value), "detach") is not MISSING else value)


def written_through(value: Any) -> Any:
    """What a write to this value changes: `array` for `array.flat`, and `frame` for `frame.loc`."""
    if type(value) is np.flatiter:
        return value.base
    if is_pandas(type(value)) and type(value).__name__.endswith("Indexer"):
        return native_getattr(value, "obj")
    return value


def tensors_in(value: Any) -> list[Tensor]:
    """The tensors that a value holds, at any depth."""
    pending, seen, found = [value], set(), []
    while pending:
        value = pending.pop()
        if issubclass(type(value), Tensor):
            found.append(value)
        elif id(value) not in seen and not issubclass(type(value), CODE):
            seen.add(id(value))
            pending += gc.get_referents(value)
    return found


def content_of(cell: types.CellType) -> Any:
    """The value of a closure's variable, or `MISSING` if it has none yet."""
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING
