"""How much of a module the api rules could check, so that silence is not taken for a check."""

from collections import Counter

from smellscan.absence.attributes import judge_read
from smellscan.absence.judging import Outcome
from smellscan.core.result import Coverage
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Function, Returning, Unknown, Why, without_none


def coverage(program: Program, module: Module) -> dict[str, Coverage]:
    """For calls and for attribute reads: how many were checked, and why the rest were not."""
    calls: Counter[str] = Counter()
    reads: Counter[str] = Counter()
    for scope in module.scopes:
        calls.update(_call_obstacle(program, scope, call) for _, call in scope.calls())
        verdicts = (judge_read(program, scope, read) for read in scope.body.reads)
        reads.update("" if isinstance(one, Outcome) else one.value for one in verdicts)
    return {
        kind: Coverage(counts.pop("", 0), dict(counts))
        for kind, counts in (("calls", calls), ("attribute reads", reads))
    }


def _call_obstacle(program: Program, scope: Scope, call: v.Call) -> str:
    callee = without_none(type_of(program, scope, call.func))
    for atom in callee:
        if type(atom) is Unknown:
            return atom.why.value
        if type(atom) is Function and not atom.keeps_signature:
            return Why.DECORATED.value
        if type(atom) is Returning:
            return "declared only as a Callable"
    return "" if callee else Why.NONE.value
