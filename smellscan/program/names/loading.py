"""Which of the project's modules each one loads when it is imported.

The answers depend on the files' `loads:` keys, not on their content (see `facts.loads`).
"""

from posixpath import dirname, join

from smellscan.facts.loads import Load, read_loads
from smellscan.facts.values import Imported
from smellscan.program.names.imports import Importable, follow, submodule
from smellscan.program.program import Program
from smellscan.program.store.masks import key_mask
from smellscan.program.store.module import Module
from smellscan.program.store.tracking import query


@query(on_cycle={})
def loads_of(program: Program, path: str) -> dict[Load, str]:
    """Each import that runs when a file is loaded and that leads to another file of the project."""
    with program.tracker.recording():
        module = program.project.module(path)
        key, loads = read_loads(module.facts.index if module else {})
    if module is None or not key:
        program.project.module(path)
        return {}
    program.tracker.consult(key_mask(key))
    targets = ((load, target_of(program, module, load)) for load in loads)
    return {load: target for load, target in targets if target and target != path}


def is_deferred(program: Program, imported: Imported) -> bool:
    """Whether, in this environment, an import runs and fails only when its name is first read."""
    is_list_obeyed = program.libraries.environment.version >= (3, 15)
    return imported.lazy == "written" or (imported.lazy == "listed" and is_list_obeyed)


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
    if is_beside or not found.source_path:
        return is_beside
    # From a root, a folder without `__init__.py` may be the first part of the name.
    stem = found.source_path.rpartition(".")[0].removesuffix("/__init__")
    roots = filter(layout.is_root, layout.search_path(module.path))
    is_from_root = any(join(root, *found.name.split(".")) == stem for root in roots)
    return is_from_root or layout.module_name(found.source_path) == found.name


@query(on_cycle=frozenset())
def loaded_with(program: Program, start: str) -> frozenset[str]:
    """A file, and all that loading it leads to loading."""
    seen, pending = {start}, [start]
    while pending:
        fresh = [path for path in loads_of(program, pending.pop()).values() if path not in seen]
        seen.update(fresh)
        pending += fresh
    return frozenset(seen)


def early_submodule(
    program: Program, importer: Module, package: Importable, value: Imported
) -> Importable | None:
    """What `from package import name` gives if it runs before `__init__` has rebound the name."""
    if not (package.in_project and package.is_package and package.source_path):
        return None
    inner = submodule(program, package, value.name)
    init = program.project.module(package.source_path) if inner else None
    if init is None or value.name not in init.scope.body.bindings:
        return None
    top = importer.scope
    is_on_load = any(top.values[number] is value for number in top.body.imports)
    return inner if is_on_load and importer.path in loaded_with(program, init.path) else None
