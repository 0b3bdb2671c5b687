"""Handing constant arrays to native code, whose text names no address."""

from __future__ import annotations

from dataclasses import replace

from ..ir.values import Constant, Value
from .statements import Plan


def collect_constants(plan: Plan) -> Plan:
    """Give a slot to each constant that is read from memory."""
    read: list[Value] = [value for statement in plan.statements for value in statement.reads]
    return replace(plan, own={x: x.array for x in read if isinstance(x, Constant)})
