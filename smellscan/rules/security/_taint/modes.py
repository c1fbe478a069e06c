"""Branches that a call rules out by the constant that it gives for a mode."""

from typing import Any

from smellscan.dataflow.constants import constant
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program

_RECASING = ("lower", "upper", "strip")


def is_ruled_out(program: Program, site: CallSite, value_id: Id) -> bool:
    """Whether a value of the callee is under a test, as of `kind == "drop"`, that a call fails."""
    function = site.callee
    return any(
        context.kind in (Within.TEST, Within.PASSED)
        and _outcome(program, site, context.value) is (not context.holds)
        for context in function.contexts(function.values[value_id])
    )


def _outcome(program: Program, site: CallSite, test: Id) -> bool | None:
    compare = site.callee.get(test, v.Compare)
    if compare is None or len(compare.ops) != 1:
        return None
    left, right = (_given(program, site, one) for one in compare.operands)
    if not isinstance(left, str):
        return None
    if compare.ops[0] in ("==", "!=") and isinstance(right, str):
        return (left == right) is (compare.ops[0] == "==")
    if compare.ops[0] in ("in", "not in") and isinstance(right, tuple):
        return (left in right) is (compare.ops[0] == "in")
    return None


def _given(program: Program, site: CallSite, value_id: Id) -> Any:
    """The constant that a value of the callee is in one call; else `...`."""
    function = site.callee
    value = function.values[function.origin(value_id)]
    if type(value) is v.Param:
        argument = site.match().argument(value.index)
        return ... if argument == NONE else constant(program, site.scope, argument)
    method = function.get(value.func, v.Attr) if type(value) is v.Call and not value.args else None
    if method and method.name in _RECASING:
        text = _given(program, site, method.base)
        return getattr(text, method.name)() if isinstance(text, str) else ...
    return constant(program, function, value_id)
