"""Modules that load one another at import time."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, NamedTuple

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.structure._loading import (
    Graph,
    import_location,
    imports_between,
    is_loaded_first,
    load_graph,
)
from smellscan.rules.structure._wording import quoted

_EDGES_TRIED = 30  # the cheapest are each tried out, to see how much of the cycle they leave


class Spared(Reason):
    """See the rule's page."""

    LOADED_FOR_EFFECT = "loaded-for-effect"


class _Cost(NamedTuple):
    """What cutting an import takes."""

    is_used_on_load: bool
    functions: int
    names: tuple[str, ...]


class ImportCycle(ProgramRule):
    """One finding for each strongly connected component, at the cheapest import to cut."""

    name = "import-cycle"
    family = "structure"
    level = Level.NOTE

    def check_project(self, program: Program) -> Iterator[Finding | Exemption]:
        """Report each cycle."""
        for graph in _cycles(program, load_graph(program)):
            needed: Graph = {path: [] for path in graph}
            for path, target in graph.edges:
                if _is_loaded_for_effect(program, path, target):
                    place = import_location(program, path, target)
                    yield self.exempt(Spared.LOADED_FOR_EFFECT, place)
                else:
                    needed[path].append(target)
            yield from (self._finding(program, cycle) for cycle in _cycles(program, needed))

    def _finding(self, program: Program, graph: Any) -> Finding:
        import networkx

        edges = (edge for edge in graph.edges if program.project.is_reported(edge[0]))
        costs = {edge: _cost(program, *edge) for edge in edges}
        cheapest = sorted(costs, key=lambda edge: (costs[edge][:2], edge))[:_EDGES_TRIED]
        left = {edge: _left_tangled(graph, edge) for edge in cheapest}
        helping = [edge for edge in cheapest if left[edge] < len(graph)] or cheapest
        path, target = cut = min(helping, key=lambda one: (costs[one].is_used_on_load, left[one]))
        name = program.project.layout.module_name
        cycle = [path, *networkx.shortest_path(graph, target, path)]
        way = " -> ".join(map(name, cycle))
        among = f"; {len(graph)} modules are tangled in all" if len(graph) >= len(cycle) else ""
        rest = f"; {left[cut]} modules then remain in cycles" if left[cut] else ""
        return self.finding(
            f"Modules import each other while they load: {way}{among}",
            import_location(program, path, target),
            evidence=[
                Evidence(
                    f"`{name(one)}` imports `{name(other)}`", import_location(program, one, other)
                )
                for one, other in pairwise(cycle[1:])
            ],
            help=f"this import is the cheapest to cut: {_advice(costs[cut])}{rest}",
            subject=name(target),
        )


def _cycles(program: Program, imports: Graph) -> Iterator[Any]:
    """The graph of each set of modules that load one another, if one of them is reported."""
    if not _has_cycle(imports):
        return
    import networkx

    graph: Any = networkx.DiGraph(imports)
    for paths in sorted(map(sorted, networkx.strongly_connected_components(graph))):
        if len(paths) > 1 and any(map(program.project.is_reported, paths)):
            inside = set(paths)
            yield networkx.DiGraph(
                [(one, to) for one in paths for to in graph[one] if to in inside]
            )


def _has_cycle(imports: Graph) -> bool:
    """Spares most projects the cost of importing networkx."""
    try:
        TopologicalSorter(imports).prepare()
    except CycleError:
        return True
    return False


def _is_loaded_for_effect(program: Program, path: str, target: str) -> bool:
    """Whether an import stands below definitions and is never read: a plug-in, or a re-export."""
    imports = imports_between(program, path, target)
    top = imports[0][0].module.scope
    first = min((child.header.value for child in top.children), default=NONE)
    if first == NONE or any(scope is not top or at < first for scope, at in imports):
        return False
    values = (value for _, value in top.each([at for _, at in imports], v.Imported))
    stem = program.project.layout.module_name(target).rpartition(".")[2]
    takes_names = any(value.name not in ("", stem) for value in values)
    if takes_names and not is_loaded_first(program, path, target):
        return False
    names = tuple(_bound_name(top, at) for _, at in imports)
    return not any(_evaluates(scope, names) for scope in top.module.scopes)


def _left_tangled(graph: Any, edge: tuple[str, str]) -> int:
    import networkx

    rest: Any = networkx.DiGraph(one for one in graph.edges if one != edge)
    return sum(len(one) for one in networkx.strongly_connected_components(rest) if len(one) > 1)


def _cost(program: Program, path: str, target: str) -> _Cost:
    imports = imports_between(program, path, target)
    module = imports[0][0].module
    names = tuple(dict.fromkeys(_bound_name(scope, value_id) for scope, value_id in imports))
    keys = (kind + name for name in names for kind in ("use:", "call:"))
    users = dict.fromkeys(scope for key in keys for scope in module.scopes_with(key))
    on_load = any(scope.kind in ("module", "class") and _evaluates(scope, names) for scope in users)
    is_exported = module.is_package or "*" in names
    functions = sum(scope.kind in ("function", "lambda") for scope in users)
    return _Cost(on_load or is_exported, functions, names)


def _bound_name(scope: Scope, imported: int) -> str:
    bound = scope.get(imported + 1, v.Bound) if imported + 1 < len(scope.values) else None
    return bound.name if bound else "*"


def _evaluates(scope: Scope, names: tuple[str, ...]) -> bool:
    """Whether a scope reads one of the names other than in an annotation."""
    return any(
        isinstance(value, (v.Local, v.Outer))
        and value.name in names
        and all(context.kind is not Within.ANNOTATION for context in scope.contexts(value))
        for value in scope.values
    )


def _advice(cost: _Cost) -> str:
    names = quoted(cost.names, 3)
    if cost.is_used_on_load:
        return f"move {names}, or what needs it, to a module that both sides can import"
    if not cost.functions:
        return f"no code here runs {names}; re-export elsewhere, or import under `TYPE_CHECKING`"
    needs = f"{counted(cost.functions, 'function')} need{'s' * (cost.functions == 1)}"
    return f"{needs} {names}; pass that in, move it, or import it there"
