"""Whether a use that would fail is one that the code expects to, or never reaches here."""

from smellscan.facts import values as v
from smellscan.program.callgraph import callers
from smellscan.program.guards import is_anticipated, may_not_run_here
from smellscan.program.program import Program
from smellscan.program.scope import Scope

_MAX_CALLER_DEPTH = 2


def is_excused(program: Program, scope: Scope, value: v.Value, *exceptions: str) -> bool:
    """Whether it, or each call of its function, is for another environment or expects to fail."""
    return _is_excused(program, scope, value, exceptions, (scope,))


def _is_excused(
    program: Program,
    scope: Scope,
    value: v.Value,
    exceptions: tuple[str, ...],
    chain: tuple[Scope, ...],
) -> bool:
    if is_anticipated(scope, value, *exceptions) or may_not_run_here(program, scope, value):
        return True
    if scope.kind != "function" or len(chain) > _MAX_CALLER_DEPTH:
        return False
    sites = [
        site
        for site in callers(program, scope)
        if site.scope not in chain and site.scope.module.is_test == scope.module.is_test
    ]
    return bool(sites) and all(
        _is_excused(program, site.scope, site.call, exceptions, (*chain, site.scope))
        for site in sites
    )
