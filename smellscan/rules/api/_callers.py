"""What the project's calls say of a path through a function."""

from collections.abc import Iterable

from smellscan.dataflow.conditions.paths import Path, Search, Step, Turn
from smellscan.dataflow.trace.calls import Tests, agreements, may_pass
from smellscan.frameworks.entry_points import entry_point
from smellscan.program.calls.callgraph import callers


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
        and (not surely or all(agreements(program, site, choosing)))
        for site in sites
    )


def _tests(steps: Iterable[Step]) -> Tests:
    return tuple((step.value, step.holds) for step in steps if step.turn is Turn.TESTS)
