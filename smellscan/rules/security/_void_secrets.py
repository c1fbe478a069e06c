"""Places where what is logged under a secret's name opens nothing."""

import re
from collections.abc import Iterator

from smellscan.dataflow.conditions.atoms import atoms_of
from smellscan.dataflow.effects import IO, effects
from smellscan.dataflow.reach import Region
from smellscan.dataflow.slices import sources
from smellscan.dataflow.trace.model import Event
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.security._taint.calls import own_targets
from smellscan.rules.security._taint.secrets import Secret, Secrets, hides

_DEPTH = 2
_EQUALITIES = ("compare_digest", "constant_time_compare")


def is_rejected(scope: Scope, call_id: Id, secret: Secret) -> bool:
    """Whether a caller's token is logged, alone, where it has failed to match the true one."""
    if secret.scope is not scope or secret.kind == "a password":  # that may be a near miss
        return False
    logged = {scope.path(part) for part in sources(scope, call_id)} - {""}
    return any(
        secret.id in (scope.origin(given), *sources(scope, given))
        and _is_presented(scope, given)
        and not _is_presented(scope, expected)
        and scope.path(expected) not in logged
        for test in scope.tests(scope.values[call_id])
        for pair in _mismatches(scope, *test)
        for given, expected in (pair, pair[::-1])
        if not scope.get(expected, v.Const)
    )


def is_refused(program: Program, scope: Scope, call_id: Id, secret: Secret) -> bool:
    """Whether a caller's token is logged in the handler of its own failure to verify."""
    if secret.scope is not scope or secret.kind != "a token" or not _is_presented(scope, secret.id):
        return False
    statements, clause = scope.body.statements, scope.statement_of(call_id)
    while clause != NONE and statements[clause].kind != "except":
        clause = statements[clause].parent
    if clause == NONE:
        return False
    caught = statements[clause].operands[0]
    several = scope.get(caught, v.Display)
    refusals = program.knowledge.load(Secrets).patterns["refusals"]
    return all(
        one != NONE and re.search(refusals, scope.last_name(one))
        for one in (several.items if several else [caught])
    ) and any(
        secret.id in sources(scope, *scope.arguments(call))
        for statement in scope.block(statements[clause].parent)
        for _, call in scope.each(scope.value_range(statement), v.Call)
    )


def is_malformed(program: Program, scope: Scope, call_id: Id, secret: Secret) -> bool:
    """Whether a key is logged where it has just failed to match the pattern of such keys."""
    if secret.scope is not scope or secret.kind == "a password":
        return False
    for whole in scope.tests(scope.values[call_id]):
        for test, holds in atoms_of(scope, *whole):
            read = scope.get(test, v.Attr)
            check_id = scope.origin(read.refined if read and read.refined != NONE else test)
            check = None if holds else scope.get(check_id, v.Call)
            if (
                check
                and secret.name in map(scope.last_name, check.args)
                and any(name.startswith("re.") for name in _reached(program, scope, check_id))
                and not any(effects(program, Region.call(scope, check_id), IO, _DEPTH))
            ):
                return True
    return False


def _reached(program: Program, scope: Scope, call_id: Id) -> Iterator[str]:
    """What a call runs, itself or in the body of the project's function."""
    yield from dotted_names(program, scope, call_id)
    for site in own_targets(program, scope, call_id):
        for inner in site.callee.body.calls:
            yield from dotted_names(program, site.callee, inner)


def _mismatches(scope: Scope, whole: Id, outcome: bool) -> Iterator[list[Id]]:
    """The pairs that a test finds different, unless it finds one of them missing."""
    for test, holds in atoms_of(scope, whole, outcome):
        value = scope.values[test]
        if type(value) is v.Compare and value.ops in (
            (["!="], ["not in"]) if holds else (["=="], ["in"])
        ):
            yield value.operands
        elif type(value) is v.Call and scope.last_name(test) in _EQUALITIES:
            yield from [value.args] if not holds and len(value.args) == 2 else ()
        elif type(value) is v.Logical:
            *guards, last = value.operands
            missing = [atom for guard in guards for atom in atoms_of(scope, guard, holds)]
            for pair in _mismatches(scope, last, holds):
                sides = set(map(scope.path, pair)) - {""}
                if all(not is_set and scope.path(atom) in sides for atom, is_set in missing):
                    yield pair


def _is_presented(scope: Scope, value_id: Id) -> bool:
    return scope.get(scope.origin(value_id), v.Param) is not None or "request" in map(
        scope.last_name, sources(scope, value_id)
    )


def is_fallback_of_a_mask(program: Program, secret: Secret) -> bool:
    """Whether a secret gets through only in the handler of a `try` that just masks it."""
    for step in secret.steps:
        scope, statements = step.scope, step.scope.body.statements
        bound = scope.get(step.id, v.Bound) if step.event is Event.ASSIGNED else None
        if bound is None or scope.body.contexts[bound.context].kind is not Within.HANDLER:
            continue
        attempt = scope.statement_of(step.id)
        while attempt != NONE and statements[attempt].kind != "try":
            attempt = statements[attempt].parent
        body = scope.block(attempt)
        if len(body) == 1 and any(
            masked.name == bound.name
            and masked.value != NONE
            and hides(program, scope, masked.value)
            for _, masked in scope.each(scope.value_range(body[0]), v.Bound)
        ):
            return True
    return False
