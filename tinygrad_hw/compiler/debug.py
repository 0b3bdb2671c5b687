"""Printing and verifying what the passes make. Only tests and developers import this."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from .codegen.link import LinkedModule
from .codegen.nests import NestedPlan
from .codegen.printer import format_nests
from .codegen.verifier import verify_module, verify_nests
from .ir.printer import format_graph
from .ir.values import ValueGraph
from .ir.verifier import InvalidIR, verify_graph
from .observers import observers
from .passes.printer import format_plan
from .passes.statements import Plan
from .passes.verifier import verify_plan
from .pipeline import IR, Observer


def format_ir(ir: IR) -> str:
    """Any pass's output, as text."""
    match ir:
        case ValueGraph():
            return format_graph(ir)
        case Plan():
            return format_plan(ir)
        case NestedPlan():
            return format_nests(ir)
        case LinkedModule():
            return ir.text


def verify_ir(name: str, ir: IR) -> None:
    """Raise `InvalidIR` if the output of the pass of this name breaks a rule."""
    try:
        match ir:
            case ValueGraph():
                verify_graph(ir)
            case Plan():
                verify_plan(ir)
            case NestedPlan():
                verify_nests(ir)
            case LinkedModule():
                verify_module(ir)
    except InvalidIR as error:
        raise InvalidIR(f"after {name}: {error}") from None


def print_ir(name: str, ir: IR) -> None:
    """Print a pass's output under its name."""
    print(f"# after {name}\n{format_ir(ir)}\n")


@contextmanager
def after_each_pass(observer: Observer) -> Iterator[None]:
    """Call `observer(name, ir)` after each pass of all that any thread compiles within this block."""
    observers.append(observer)
    try:
        yield
    finally:
        observers.remove(observer)
