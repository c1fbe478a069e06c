"""What the project's calls say of a path through a function."""

from collections.abc import Iterable

from smellscan.dataflow.conditions import parts_of_test
from smellscan.dataflow.conditions.paths import Path, Search, Step, Turn
from smellscan.dataflow.trace.calls import Tests, agreements, may_pass, parameters_in
from smellscan.facts import values as v
from smellscan.frameworks.entry_points import entry_point
from smellscan.program.calls.callgraph import callers
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program


def is_taken_by_a_caller(search: Search, path: Path, pivots: list[Step], *, surely: bool) -> bool:
    """Where tests choose a path, whether some call lets it be taken, or `surely` is seen to.

    An entry point, or a function that the project does not call, may be given anything.
    """
    program, function, choosing = search.program, search.scope, _tests(pivots)
    if not choosing or entry_point(program, function):
        return True
    sites = callers(program, function)
    return not sites or any(
        may_pass(program, site, _tests(path.steps))
        and (
            all(agreements(program, site, choosing))
            or not (surely or _is_vetted(program, site, choosing))
        )
        for site in sites
    )


def _is_vetted(program: Program, site: CallSite, tests: Tests) -> bool:
    """Whether the caller's own guards read an argument that the tests turn on."""
    scope, function = site.scope, site.callee
    if not scope.get(site.id, v.Call):
        return False
    read = (parameter for test, _ in tests for parameter in parameters_in(function, test))
    given = {scope.path(site.match().argument(parameter.index)) for parameter in read} - {""}
    guards = scope.tests(site.call) if given else ()
    return any(
        scope.path(part) in given for test, _ in guards for part in parts_of_test(scope, test)
    )


def _tests(steps: Iterable[Step]) -> Tests:
    return tuple((step.value, step.holds) for step in steps if step.turn is Turn.TESTS)
