"""The import graph and the call graph of the whole project."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from msgspec import Struct

from smellscan.core.result import Graph
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import project_calls
from smellscan.program.names.imports import imported_module, submodule
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_MAX_LINKED = 50


class ImportEdge(Struct, frozen=True):
    """An import of one project file by another."""

    scope: Scope
    id: Id  # the Imported
    target: str  # the path of the imported file


@query(on_cycle=())
def imports_of(program: Program, module: Module) -> tuple[ImportEdge, ...]:
    """A module's imports of the project's other files."""
    edges = []
    for scope in importing_scopes(module):
        for number, value in scope.each(scope.body.imports, v.Imported):
            source = imported_module(program, module, value)
            if source and source.in_project and value.name and source.is_package:
                source = submodule(program, source, value.name) or source
            if source and source.in_project and source.source_path not in ("", module.path):
                edges.append(ImportEdge(scope, number, source.source_path))
    return tuple(edges)


def imports_to(program: Program, module: Module) -> Iterator[ImportEdge]:
    """The imports of a module by the project's other files."""
    for user in filter(None, map(program.project.module, possible_importers(program, module.name))):
        yield from (edge for edge in imports_of(program, user) if edge.target == module.path)


def is_imported(program: Program, module: Module) -> bool:
    """Whether any file of the project imports a module."""
    return any(imports_to(program, module))


def possible_importers(program: Program, dotted: str) -> Sequence[str]:
    """The files whose imports spell a module's last name, wherever those lead."""
    return program.project.paths_with("import:" + dotted.rpartition(".")[2])


def importing_scopes(module: Module) -> list[Scope]:
    """The scopes of a project's module that hold imports."""
    return module.scopes_with("import:*")


def may_be_linked(program: Program, start: Module, is_goal: Callable[[Module], bool]) -> bool:
    """Whether imports, followed either way, lead to some file. A search that is cut short may."""
    project, reached = program.project, [start]
    for module in reached:
        if is_goal(module) or len(reached) > _MAX_LINKED:
            return True
        imported = map(project.module, (edge.target for edge in imports_of(program, module)))
        importers = (edge.scope.module for edge in imports_to(program, module))
        for other in chain(filter(None, imported), importers):
            if other not in reached:
                reached.append(other)
            if len(reached) > _MAX_LINKED:
                break
    return False


def import_graph(*programs: Program) -> Graph:
    """Which of the modules that can draw findings import which."""
    modules = _reported(programs)
    names = _unique_names({module.path: module.name for module in modules})
    edges = {
        (names[module.path], names[edge.target])
        for module, program in modules.items()
        for edge in imports_of(program, module)
        if edge.target in names
    }
    return Graph(dict(sorted((name, path) for path, name in names.items())), tuple(sorted(edges)))


def call_graph(*programs: Program) -> Graph:
    """Which of the project's functions, and module bodies, may call which."""
    modules = _reported(programs)
    names = _unique_names({module.path: module.name for module in modules})

    def name_of(scope: Scope) -> str:
        while scope.kind in ("lambda", "class"):
            scope = scope.outer
        return ".".join(filter(None, (names[scope.module.path], scope.qualname)))

    nodes, edges = {}, set()
    for module, program in modules.items():
        for scope in module.scopes:
            sites = [
                one for one in project_calls(program, scope) if one.callee.module.path in names
            ]
            edges |= {(name_of(scope), name_of(site.callee)) for site in sites}
            if sites or scope.kind == "function":
                nodes[name_of(scope)] = module.path
            nodes |= {name_of(site.callee): site.callee.module.path for site in sites}
    return Graph(dict(sorted(nodes.items())), tuple(sorted(edges)))


def _reported(programs: Iterable[Program]) -> dict[Module, Program]:
    """Each with the program that checks it."""
    return {
        module: program
        for program in programs
        for module in program.project.modules()
        if program.project.is_reported(module.path) and not module.is_stub
    }


def _unique_names(names: dict[str, str]) -> dict[str, str]:
    """Scripts in different folders may share a module name; those go by their paths."""
    first: dict[str, str] = {}
    shared = {name for path, name in names.items() if first.setdefault(name, path) != path}
    return {path: path if name in shared else name for path, name in names.items()}
