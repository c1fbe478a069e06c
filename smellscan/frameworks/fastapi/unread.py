"""What names a router or a view that cannot be traced may have."""

from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.frameworks.routes.routers import RouterFramework
from smellscan.frameworks.routes.views import definition_at
from smellscan.program.program import Program
from smellscan.program.store.tracking import query

_LOOKUPS = ("url_for", "url_path_for")


def is_own(program: Program, framework: RouterFramework, given: Place | None) -> bool:
    """Whether a router or a view comes from the project's own code, and from no library."""
    if given is None:
        return False
    found = origins(Flows(program), *given, into_callers=True)
    return found.is_complete and all(
        source.scope.module.in_project
        and _is_made_here(program, framework, (source.scope, source.id))
        for source in found.sources
    )


def _is_made_here(program: Program, framework: RouterFramework, place: Place) -> bool:
    scope, value_id = place
    if type(scope.values[value_id]) in (v.Const, v.Param, v.Defined, v.Display, v.DictDisplay):
        return True
    call = scope.get(value_id, v.Call)
    defined = definition_at(program, (scope, call.func if call else value_id))
    return bool((defined and defined.module.in_project) or framework.router_at(program, place))


@query(on_cycle=True)
def is_spelled(program: Program, name: str) -> bool:
    """Whether a function, a class, or a string that is no look-up could give a route some name."""
    project, last = program.project, name.rpartition(":")[2]
    keys = ("def:" + last, "import:" + last, "store:__name__")
    if not last.isidentifier() or any(map(project.paths_with, keys)):
        return True
    return any(
        const.value in (name, last) and at not in asked
        for scope in project.scopes_with("text:" + last)
        for asked in [
            {
                it
                for lookup in _LOOKUPS
                for _, call in scope.calls_named(lookup)
                for it in call.args[:1]
            }
        ]
        for at, const in scope.every(v.Const)
    )
