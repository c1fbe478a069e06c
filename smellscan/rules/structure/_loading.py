"""The graph of the imports that run when the project's modules are loaded."""

from posixpath import dirname, join

from smellscan.core.location import Location
from smellscan.facts.loads import Load, imports_on_load
from smellscan.facts.values import Id
from smellscan.program.names.loading import loads_of
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

Graph = dict[str, list[str]]  # a path to the paths that it loads, sorted


def dependencies_of(program: Program, path: str) -> dict[Load, str]:
    """`loads_of`, where a name taken from the file's own package leads to the module that has it.

    That package is loading already, so the file does not depend on the package as a whole.
    """
    found = {}
    for load, target in loads_of(program, path).items():
        if _is_own_package(target, path):
            exported = loads_of(program, target).items()
            target = next((to for one, to in exported if load.name and one.name == load.name), "")
        if target and target != path and not _is_own_package(target, path):
            found[load] = target
    return found


def is_loaded_first(program: Program, path: str, other: str) -> bool:
    """Whether the package of `other` loads `path` before it, whichever of them is asked for."""
    package = join(dirname(other), "__init__.py")
    targets = loads_of(program, package)
    in_order = (
        (targets.get(load) for _, _, load in _imports_in(program, package)) if targets else ()
    )
    return next((target for target in in_order if target in (path, other)), "") == path


def _is_own_package(target: str, path: str) -> bool:
    folder, _, file = target.rpartition("/")
    return file == "__init__.py" and (not folder or path.startswith(folder + "/"))


@query(on_cycle={})
def load_graph(program: Program) -> Graph:
    """The `dependencies_of` every file."""
    paths = (path for path in program.project.files() if path.endswith(".py"))
    return {path: sorted(set(dependencies_of(program, path).values())) for path in paths}


def imports_between(program: Program, path: str, target: str) -> list[tuple[Scope, Id]]:
    """The Imported values behind one edge of `load_graph`, in source order."""
    targets = dependencies_of(program, path)
    return [
        (scope, value_id)
        for scope, value_id, load in _imports_in(program, path)
        if targets.get(load) == target
    ]


def import_location(program: Program, path: str, target: str) -> Location:
    """The first line of the first import behind an edge."""
    scope, value_id = imports_between(program, path, target)[0]
    return scope.head(scope.body.statements[scope.statement_of(value_id)])


@query(on_cycle=[])
def _imports_in(program: Program, path: str) -> list[tuple[Scope, Id, Load]]:
    module = program.project.module(path)
    assert module is not None
    scopes = [module.scope]
    for scope in scopes:
        scopes += [child for child in scope.children if child.kind == "class"]
    found = imports_on_load({scope.number: scope.body for scope in scopes}, 0)
    return [
        (module.numbered(number), value_id, Load(value.level, value.module, value.name))
        for number, value_id, value in found
    ]
