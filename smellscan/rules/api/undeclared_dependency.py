"""An installed package that shipped code imports and no dependency list names."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.dataflow import exceptions, guards
from smellscan.environment.declared import Declaration
from smellscan.environment.distributions import normalised
from smellscan.environment.model import Distribution
from smellscan.facts import values as v
from smellscan.program.dependencies import (
    Distributions,
    declarations_for,
    declared_for,
    is_shipped,
    own_names,
    required_by,
)
from smellscan.program.names.imports import absolute_name, follow
from smellscan.program.program import Program
from smellscan.program.store.layout import is_inside
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.rules.base import ProgramRule

_ENVIRONMENT_TESTS = ("sys.version", "sys.platform", "os.name", "platform.")
_LONGEST_GUARDED_BLOCK = 3  # a broad handler around more statements is not about the import
_IMPORTS_SHOWN = 3


class _Use(Struct, frozen=True):
    package: Distribution
    manifest: str  # the list that should name it
    name: str  # as imported
    location: Location


class UndeclaredDependency(ProgramRule):
    """One finding for each package and list, since one line there mends every import."""

    name = "undeclared-dependency"
    family = "api"
    level = Level.WARNING
    tables = (Distributions,)

    def check_project(self, program: Program) -> Iterable[Finding]:
        """Start from the installed names, which are few, and look only at files that use them."""
        groups: dict[tuple[str, str], list[_Use]] = {}
        for name in program.libraries.installed_names():
            for use in _undeclared_uses(program, name):
                groups.setdefault((use.package.name, use.manifest), []).append(use)
        for uses in groups.values():
            yield self._finding(program, sorted(uses, key=lambda use: use.location))

    def _finding(self, program: Program, uses: list[_Use]) -> Finding:
        first, package = uses[0], uses[0].package
        declared = declared_for(program, first.location.path)
        main = (one for one in declared.values() if one.kind == "main")
        requirer = required_by(program, main).get(package.name)
        requirer = requirer or required_by(program, declared.values()).get(package.name)
        evidence = [Evidence(f"`{first.name}` comes from {package.name} {package.version}")]
        message = f"the package `{package.name}` is imported, but no dependency list names it"
        if requirer:
            message += f"; it comes only with `{requirer.spelling}`"
            evidence.append(Evidence(f"`{requirer.spelling}` requires it", requirer.location))
        evidence += [Evidence("also imported", use.location) for use in uses[1:][:_IMPORTS_SHOWN]]
        if len(uses) > _IMPORTS_SHOWN + 1:
            evidence.append(Evidence(f"it is imported in {len(uses)} places in all"))
        return self.finding(
            message,
            first.location,
            level=Level.NOTE if requirer else None,
            evidence=evidence,
            help=f"add `{package.name}` to {first.manifest}",
            subject=package.name,
        )


@query(on_cycle=())
def _undeclared_uses(program: Program, name: str) -> tuple[_Use, ...]:
    uses: list[_Use] = []
    for path in program.project.paths_with(f"import:{name}"):
        module = program.project.module(path)
        if module and is_shipped(program, module) and (manifest := _main_list(program, path)):
            uses += _uses_in(program, module, name, manifest)
    return tuple(uses)


def _uses_in(program: Program, module: Module, name: str, manifest: Declaration) -> Iterator[_Use]:
    if normalised(name) in declared_for(program, module.path):
        return
    imports = [
        (scope, value)
        for scope, value in _imports_naming(module, name)
        if not value.level and value.module.partition(".")[0] == name
    ]
    if any(_is_probe(program, scope, value) for scope, value in imports):
        return  # the module's other imports of it run only once that one has worked
    statements = set()
    for scope, value in imports:
        package = _undeclared_package(program, module, value)
        if package and not _is_guarded(program, scope, value):
            statement = scope.body.statements[_statement_of(scope, value)]
            if (package.name, statement.line) not in statements and not _is_optional(
                program, module
            ):
                statements.add((package.name, statement.line))
                yield _Use(package, manifest.path, value.module, scope.head(statement))


def _statement_of(scope: Scope, value: v.Imported) -> int:
    return scope.statement_of(next(at for at in scope.body.imports if scope.values[at] is value))


def _imports_naming(module: Module, name: str) -> Iterator[tuple[Scope, v.Imported]]:
    for scope in module.scopes_with(f"import:{name}"):
        for _, value in scope.each(scope.body.imports, v.Imported):
            if name == value.name or name in value.module.split("."):
                yield scope, value


def _undeclared_package(program: Program, module: Module, value: v.Imported) -> Distribution | None:
    found, _ = follow(program, module, 0, value.module)
    if found is None or found.in_project or found.is_stdlib:
        return None
    declared, installed = declared_for(program, module.path), program.libraries.distributions()
    table = program.knowledge.load(Distributions)
    # Any build of the same code will do, such as psycopg2-binary; a namespace says nothing of that.
    top_level = program.libraries.find(value.module.partition(".")[0])
    builds = table.providers.get(top_level.name, []) if top_level and top_level.source else []
    if any(name in declared for name in builds):
        return None
    package = program.libraries.distribution(f"{value.module}.{value.name}".rstrip("."))
    if package is None or package.name in declared or package.name in own_names(program):
        return None
    if table.part_of.get(package.name) in declared:
        return None
    metapackages = (
        one for name, one in declared.items() if name in installed and not installed[name].modules
    )
    return None if package.name in required_by(program, metapackages) else package


def _main_list(program: Program, path: str) -> Declaration | None:
    """The nearest list that a file's imports belong in, if all its lists could be read."""
    lists = [one for one in declarations_for(program, path) if is_inside(path, one.folder)]
    if lists and lists[0].path == path:
        return lists[0]
    if not all(one.is_complete for one in lists):
        return None
    for one in lists:
        if any(requirement.kind == "main" for requirement in one.requirements):
            return one
        if one.names and one.requirements:
            return one
    return None


def _is_probe(program: Program, scope: Scope, value: v.Imported) -> bool:
    """Whether the code is ready for this import to fail."""
    statements = scope.body.statements
    return exceptions.is_anticipated(
        program, scope, value, "ImportError", "ModuleNotFoundError"
    ) or any(
        handler.is_broad
        and handler.statement - statements[handler.statement].parent <= _LONGEST_GUARDED_BLOCK + 1
        for handler in exceptions.handlers_around(program, scope, value)
    )


def _is_guarded(program: Program, scope: Scope, value: v.Imported) -> bool:
    return (
        _is_probe(program, scope, value)
        or guards.may_not_run_here(program, scope, value)
        or guards.is_behind_availability_flag(scope, value)
        or any(
            inner.path(part).startswith(_ENVIRONMENT_TESTS)
            for inner, test, _ in guards.tests_around(scope, value)
            for part in guards.parts_of_test(inner, test)
        )
    )


@query(on_cycle=False)
def _is_optional(program: Program, module: Module) -> bool:
    """Whether shipped code imports a module, and only ever under a guard."""
    name = module.name.rpartition(".")[2]
    are_guarded = [
        _is_guarded(program, scope, value)
        for path in program.project.paths_with(f"import:{name}")
        if (importer := program.project.module(path)) and not importer.is_test
        for scope, value in _imports_naming(importer, name)
        if f"{absolute_name(importer, value)}.{value.name}.".startswith(f"{module.name}.")
        and not guards.is_for_type_checkers(scope, value)
    ]
    return bool(are_guarded) and all(are_guarded)
