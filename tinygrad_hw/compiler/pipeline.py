"""The compiler's passes, in order. docs/compiler-internals.md follows one step through them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

from .codegen.blocking import block_products
from .codegen.layout import lay_out
from .codegen.link import LinkedModule, link
from .codegen.memory import allocate
from .codegen.native import Target
from .codegen.nests import NestedPlan
from .codegen.parallelize import parallelize
from .codegen.prefetch import prefetch_tiles
from .codegen.tiling import tile
from .ir.lower import TracedGraph, lower
from .ir.pieces import forward_slices, join_slices, join_writes
from .ir.stacking import stack_products
from .ir.values import ValueGraph
from .observers import observers
from .passes.branches import expand_branches
from .passes.channels import channels_last
from .passes.constants import collect_constants
from .passes.derivatives import keep_derivatives
from .passes.divide import divide
from .passes.inline import inline
from .passes.lookahead import look_ahead
from .passes.scan import expand_scans
from .passes.schedule import schedule
from .passes.sequential import expand_sequential
from .passes.statements import Plan
from .passes.strips import cut_strips
from .passes.sums import block_sums

IR: TypeAlias = ValueGraph | Plan | NestedPlan | LinkedModule
Pass: TypeAlias = Callable[[Any], IR]  # It may change what it is given.
Observer: TypeAlias = Callable[[str, IR], None]


def passes(target: Target) -> dict[str, Pass]:
    """Every pass from a traced graph to LLVM text, by name."""
    return {
        **_front_end(),
        "keep_derivatives": keep_derivatives,
        "channels_last": channels_last,
        "collect_constants": collect_constants,
        "divide": partial(divide, cores=target.cores, lanes=target.vector_bytes // 4),
        "cut_strips": partial(cut_strips, cores=target.cores, cache_bytes=target.cache_bytes),
        "block_sums": block_sums,
        "look_ahead": look_ahead,
        "lay_out": partial(lay_out, vector_bytes=target.vector_bytes),  # From here on, a NestedPlan.
        "tile": partial(tile, registers=target.registers),
        "block_products": partial(block_products, target=target),
        "prefetch_tiles": prefetch_tiles,
        "parallelize": partial(parallelize, cores=target.cores),
        "allocate": allocate,
        "link": link,  # A LinkedModule.
    }


def _front_end(atomic: bool = True) -> dict[str, Pass]:
    """The passes that a branch or the body of a loop also takes, by itself."""
    return {
        "lower": lower,  # A ValueGraph.
        "join_slices": join_slices,
        "forward_slices": forward_slices,
        "join_writes": join_writes,
        "stack_products": stack_products,
        "inline": inline,  # From here on, a Plan.
        "schedule": partial(schedule, atomic=atomic),
        "expand_sequential": expand_sequential,
        "expand_scans": partial(expand_scans, plan_body=partial(_plan_body, "scan/")),
        "expand_branches": partial(expand_branches, plan_body=partial(_plan_body, "branch/")),
    }


def _plan_body(prefix: str, body: TracedGraph, atomic: bool = True) -> Plan:
    plan: Plan = run(_front_end(atomic), body, prefix)
    return plan


def run(chosen: Mapping[str, Pass], start: TracedGraph | IR, prefix: str = "") -> Any:
    """Apply these passes in order. The observers see each name after the prefix."""
    current = start
    for name, apply in chosen.items():
        current = apply(current)
        for observe in observers:
            observe(prefix + name, current)
    return current
