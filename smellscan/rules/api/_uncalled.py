"""Functions that are left over: what goes wrong in them on some path harms nobody."""

from smellscan.core.exemption import Reason
from smellscan.program.calls.callgraph import callers, shipped_callers
from smellscan.program.calls.callsites import unresolved_sites
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import evaluators


class Leftover(Reason):
    """Why a fault on one path of a function is not reported."""

    UNCALLED = "uncalled"


def leftover(program: Program, function: Scope) -> Leftover | None:
    """Whether nothing calls, names or exports a function, though other modules use its own."""
    module, name, project = function.module, function.name, program.project
    if function.kind != "function" or function.parent is not module.scope:
        return None
    is_reached = (
        function.header.decorators
        or module.is_package
        or name.startswith("__")
        or any(project.paths_with(key + name) for key in ("use:", "text:", "alias:"))
        or any(path.endswith("__init__.py") for path in project.paths_with("import:" + name))
        or callers(program, function)
        or any(unresolved_sites(evaluators(program)[1], function))
    )
    is_internal = not is_reached and any(
        site.scope.module is not module and not site.scope.module.is_package
        for other in module.scope.children
        if other.kind == "function"
        for site in shipped_callers(program, other)
    )
    return Leftover.UNCALLED if is_internal else None
