"""Which of the project's modules each one loads when it is imported.

The answers depend on the files' `loads:` keys, not on their content (see `facts.loads`).
"""

from posixpath import dirname

from smellscan.core.location import Location
from smellscan.facts.loads import Load, imports_on_load, read_loads
from smellscan.facts.values import Id
from smellscan.program.names.imports import Importable, follow, submodule
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import key_mask, query

Graph = dict[str, list[str]]  # a path to the paths that it loads, sorted


@query(on_cycle={})
def loads_of(program: Program, path: str) -> dict[Load, str]:
    """Each import that runs when a file is loaded and that leads to another file of the project."""
    before = program.tracker.mask
    module = program.project.module(path)
    key, loads = read_loads(module.facts.index if module else {})
    if module is None or not key:
        return {}
    program.tracker.mask = before | key_mask(key)
    targets = ((load, target_of(program, module, load)) for load in loads)
    return {load: target for load, target in targets if target and target != path}


def target_of(program: Program, module: Module, load: Load) -> str:
    """The project's file that an import names; else empty."""
    first = load.module.partition(".")[0]
    program.tracker.mask |= key_mask("stem:" + first)
    layout = program.project.layout
    if not (load.level or layout.anywhere(first) or first == layout.root_name):
        return ""
    found, missing = follow(program, module, load.level, load.module)
    if found is None or missing or not found.in_project:
        return ""
    if load.name and found.is_package:
        found = submodule(program, found, load.name) or found
    is_sure = found.in_project and (load.level or _is_on_path(program, module, found))
    return found.source_path if is_sure else ""


def _is_on_path(program: Program, module: Module, found: Importable) -> bool:
    """False for what only a change to `sys.path` would reach."""
    layout, folder = program.project.layout, dirname(found.source_path)
    is_beside = folder == dirname(module.path) and not layout.is_package(folder)
    return is_beside or (
        bool(found.source_path) and layout.module_name(found.source_path) == found.name
    )


@query(on_cycle=frozenset())
def loaded_with(program: Program, start: str) -> frozenset[str]:
    """A file, and all that loading it leads to loading."""
    seen, pending = {start}, [start]
    while pending:
        fresh = [path for path in loads_of(program, pending.pop()).values() if path not in seen]
        seen.update(fresh)
        pending += fresh
    return frozenset(seen)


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
