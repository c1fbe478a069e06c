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
from smellscan.program.store.roles import Role, role_of_folder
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

_MOST_CUTS = 3  # a tangle that needs more is the project's design, and no slip

_Edge = tuple[str, str]


class Spared(Reason):
    """See the rule's page."""

    LOADED_FOR_EFFECT = "loaded-for-effect"
    DEEP_TANGLE = "deep-tangle"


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

    def _finding(self, program: Program, graph: Any) -> Finding | Exemption:
        import networkx

        edges = [edge for edge in graph.edges if _is_own(program, edge[0])]
        ways = set(_ways_to_undo(graph, set(edges), _MOST_CUTS))
        if not ways:
            return self.exempt(Spared.DEEP_TANGLE, import_location(program, *min(edges)))
        costs = {edge: _cost(program, *edge) for edge in sorted(frozenset().union(*ways))}
        (path, target), *others = min(
            (sorted(way, key=lambda edge: (costs[edge][:2], edge)) for way in ways),
            key=lambda cuts: (
                sum(costs[cut].is_used_on_load for cut in cuts),
                len(cuts),
                sum(costs[cut].functions for cut in cuts),
                cuts,
            ),
        )
        name = program.project.layout.module_name
        cycle = [path, *networkx.shortest_path(graph, target, path)]
        way = " -> ".join(map(name, cycle))
        among = f"; {len(graph)} modules are tangled in all" if len(graph) >= len(cycle) else ""
        evidence = [
            Evidence(f"`{name(one)}` imports `{name(to)}`", import_location(program, one, to))
            for one, to in pairwise(cycle[1:])
        ] + [
            Evidence(f"cut this import too: {_advice(costs[cut])}", import_location(program, *cut))
            for cut in others
        ]
        rest = f"; with {counted(len(others), 'more cut')}, no cycle is left" if others else ""
        return self.finding(
            f"Modules import each other while they load: {way}{among}",
            import_location(program, path, target),
            evidence=evidence,
            help=f"this import is the cheapest to cut: {_advice(costs[path, target])}{rest}",
            subject=name(target),
        )


def _cycles(program: Program, imports: Graph) -> Iterator[Any]:
    """The graph of each set of modules that load one another, if any is the project's own."""
    if not _has_cycle(imports):
        return
    import networkx

    graph: Any = networkx.DiGraph(imports)
    for paths in sorted(map(sorted, networkx.strongly_connected_components(graph))):
        if len(paths) > 1 and any(_is_own(program, path) for path in paths):
            inside = set(paths)
            yield networkx.DiGraph(
                [(one, to) for one in paths for to in graph[one] if to in inside]
            )


def _is_own(program: Program, path: str) -> bool:
    return program.project.is_reported(path) and role_of_folder(path) is not Role.VENDORED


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


def _ways_to_undo(graph: Any, cuttable: set[_Edge], most: int) -> Iterator[frozenset[_Edge]]:
    """Sets of imports without which no cycle is left. Each has one import of any given cycle."""
    import networkx

    try:
        path, target = networkx.find_cycle(graph)[0]
    except networkx.NetworkXNoCycle:
        yield frozenset()
        return
    for edge in pairwise([path, *networkx.shortest_path(graph, target, path)]) if most else ():
        if edge in cuttable:
            rest = networkx.restricted_view(graph, (), [edge])
            yield from (way | {edge} for way in _ways_to_undo(rest, cuttable, most - 1))


def _cost(program: Program, path: str, target: str) -> _Cost:
    imports = imports_between(program, path, target)
    module = imports[0][0].module
    names = tuple(dict.fromkeys(_bound_name(scope, value_id) for scope, value_id in imports))
    keys = (kind + name for name in names for kind in ("use:", "call:"))
    users = dict.fromkeys(scope for key in keys for scope in module.scopes_with(key))
    on_load = any(scope.kind in ("module", "class") and _evaluates(scope, names) for scope in users)
    is_exported = module.is_package or "*" in names or any(it.kind == "class" for it, _ in imports)
    functions = sum(it.kind in ("function", "lambda") and _evaluates(it, names) for it in users)
    return _Cost(on_load or is_exported, functions, names)


def _bound_name(scope: Scope, imported: int) -> str:
    bound = scope.get(imported + 1, v.Bound) if imported + 1 < len(scope.values) else None
    return bound.name if bound else "*"


def _evaluates(scope: Scope, names: tuple[str, ...]) -> bool:
    """Whether a scope reads one of a module's names other than in an annotation."""
    kinds = (v.Local, v.Outer) if scope.kind in ("module", "class") else v.Outer
    return any(
        isinstance(value, kinds)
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
