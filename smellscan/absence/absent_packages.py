"""What the absence of a whole package means: whether it is optional, or a start must import it."""

import re

from smellscan.absence.abstract import is_made
from smellscan.absence.missing_imports import IMPORT_ERRORS, MissingImport
from smellscan.core.patterns import regex
from smellscan.dataflow.conditions import ConditionsTable
from smellscan.dataflow.exceptions import is_anticipated
from smellscan.dataflow.reach import below
from smellscan.environment.distributions import normalised
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.calls.graphs import imports_to
from smellscan.program.dependencies import (
    Distributions,
    could_be_imported_as,
    entry_point_modules,
    popular_packages,
)
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import known_ancestors, subclasses

_IMPORTERS = ("importlib.import_module", "builtins.__import__", "pytest.importorskip")
_INSTALLING = regex(r"\b(?:pip3? install|uv add|--with) (.*)")
_MAX_IMPORTERS = 200


def is_optional_by_design(program: Program, imports: list[MissingImport]) -> bool:
    """Whether the project shows that it knows an absent package to be one that users may lack."""
    package = imports[0].package.rpartition(".")[2]
    if _is_probed_for(program, package) or any(_is_adapter(one, package) for one in imports):
        return True
    if all(_is_in_back_end(program, missing.scope) for missing in imports):
        return True
    is_known = package in program.knowledge.load(Distributions).providers or (
        normalised(package) in popular_packages(program)
    )
    modules = {missing.scope.module for missing in imports}
    return all(map(_is_accessory, modules)) and (
        is_known or any(_says_to_install(program, module, package) for module in modules)
    )


def _says_to_install(program: Program, module: Module, package: str) -> bool:
    return any(
        could_be_imported_as(program, normalised(word), package)
        for command in _INSTALLING.findall(module.facts.docstring)
        for word in re.findall(r"[\w.-]+", command)
    )


def is_side_door(module: Module, program: Program) -> bool:
    """Whether a script is an example, or a library's module that can also be run."""
    is_entry = module.name in entry_point_modules(program) or module.path.endswith("__main__.py")
    is_in_library = program.project.layout.is_package(module.path.rpartition("/")[0])
    is_beside = is_in_library and not is_entry and not module.is_package
    return is_beside or _is_accessory(module)


def _is_accessory(module: Module) -> bool:
    return module.role in (Role.TEST, Role.EXAMPLE, Role.SCRIPT)


def _is_probed_for(program: Program, package: str) -> bool:
    """Whether some other place imports a package under a guard, or asks if it is there."""
    project = program.project
    for scope in project.scopes_with("import:" + package):
        for _, value in scope.each(scope.body.imports, v.Imported):
            is_same = not value.level and package in value.module.split(".")[:2]
            if is_same and is_anticipated(program, scope, value, *IMPORT_ERRORS):
                return True
    return any(
        package in map(scope.literal, call.args) and _looks_for_module(program, scope, call_id)
        for scope in project.scopes_with("text:" + package)
        for call_id, call in scope.calls()
    )


def _looks_for_module(program: Program, scope: Scope, call_id: Id) -> bool:
    """Whether a call finds or imports a module by name, itself or through the project's helpers."""
    finders = program.knowledge.load(ConditionsTable).environment.union(_IMPORTERS)
    helpers = (site.callee for site in callees(program, scope, call_id))
    inside = (
        (reached.scope, inner)
        for helper in helpers
        if helper.module.in_project
        for reached in below(program, helper, depth=2)
        for inner in reached.scope.body.calls
    )
    return any(finders & dotted_names(program, *call) for call in ((scope, call_id), *inside))


def is_tried(program: Program, module: Module) -> bool:
    """Whether some other module is ready for an import of this one to fail."""
    return any(
        is_anticipated(program, edge.scope, edge.scope.values[edge.id], *IMPORT_ERRORS)
        for edge in imports_to(program, module)
        if not edge.scope.module.is_test
    )


def _is_adapter(missing: MissingImport, package: str) -> bool:
    """A module named after a package, or offering it by name, is for those who chose it."""
    scope = missing.scope
    word = re.sub(r"^py(?=...)|\d+$", "", package.lower())
    is_in_package = "." in scope.module.name and not scope.module.is_test
    is_named_after = word in scope.module.name.partition(".")[2].lower()
    is_offered = scope.kind == "function" and "text:" + package in scope.module.facts.index
    return is_in_package and (is_named_after or is_offered)


def _is_in_back_end(program: Program, scope: Scope) -> bool:
    """In the constructor of one of a package's subclasses that only its users make."""
    cls = scope.owner if scope.name == "__init__" and "." in scope.module.name else None
    return bool(
        cls
        and any(base.module.in_project for base in known_ancestors(program, cls)[1:])
        and not any(is_made(program, heir) for heir in (cls, *subclasses(program, cls)))
    )


def start_of(program: Program, missing: MissingImport) -> list[Module]:
    """A chain of imports from a script, entry point or package root that must run this one."""
    if not _is_unconditional(missing.scope, missing.value):
        return []
    chains = [[missing.scope.module]]
    seen = {missing.scope.module}
    for chain in chains:
        if _is_start(program, chain[0]):
            return chain
        for edge in imports_to(program, chain[0]) if len(seen) < _MAX_IMPORTERS else ():
            importer = edge.scope.module
            if importer not in seen and _is_unconditional(edge.scope, edge.scope.values[edge.id]):
                seen.add(importer)
                chains.append([importer, *chain])
    return []


def _is_unconditional(scope: Scope, value: v.Value) -> bool:
    if scope.kind == "function" and not scope.outer.parent:
        return bool(scope.outer.calls_named(scope.name)) and not value.context
    return scope.kind == "module" and all(
        context.kind is Within.PASSED for context in scope.contexts(value)
    )


def _is_start(program: Program, module: Module) -> bool:
    if module.is_test or module.is_notebook:  # its kernel may be another environment
        return False
    if module.name in entry_point_modules(program) or module.path.endswith("__main__.py"):
        return True
    if module.is_package:
        return "." not in module.name
    layout = program.project.layout
    folder = module.path.rpartition("/")[0]
    if module.scope in module.scopes_with("text:__main__"):
        return "._" not in module.name  # a private one is a tool for the maintainers
    is_loose = layout.import_root(module.path) == folder and "." not in module.name
    return is_loose and not program.project.paths_with("import:" + module.name)
