"""An installed package that shipped code imports and no dependency list names."""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.dataflow import conditions, exceptions
from smellscan.dataflow.conditions.environment import asked_about
from smellscan.environment.declared import Declaration
from smellscan.environment.distributions import normalised
from smellscan.environment.model import Distribution
from smellscan.facts import values as v
from smellscan.program.dependencies import (
    Distributions,
    by_name,
    declarations,
    declarations_for,
    declared_for,
    is_shipped,
    own_names,
    popular_packages,
    required_by,
)
from smellscan.program.names.imports import absolute_name, follow
from smellscan.program.program import Program
from smellscan.program.store.layout import is_inside
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.base import ProgramRule

_LONGEST_GUARDED_BLOCK = 3  # a broad handler around more statements is not about the import
_IMPORTS_SHOWN = 3


class Spared(Reason):
    """Why an import of an undeclared package is not reported."""

    GUARDED = "guarded-use"
    OPTIONAL = "optional-module"
    COVERED = "part-of-declared"
    EXTRA = "asked-for-by-extra"
    COMPANION = "used-with-its-requirer"


class _Use(Struct, frozen=True):
    package: Distribution
    manifest: str  # the list that should name it
    name: str  # as imported
    location: Location
    reason: Spared | None


class UndeclaredDependency(ProgramRule):
    """One finding for each package and list, since one line there mends every import."""

    name = "undeclared-dependency"
    family = "api"
    level = Level.WARNING
    tables = (Distributions,)

    def check_project(self, program: Program) -> Iterable[Finding | Exemption]:
        """Start from the installed names, which are few, and look only at files that use them."""
        groups: dict[tuple[str, str], list[_Use]] = {}
        for name in program.libraries.installed_names():
            for use in _undeclared_uses(program, name):
                if use.reason:
                    yield self.exempt(use.reason, use.location)
                else:
                    groups.setdefault((use.package.name, use.manifest), []).append(use)
        for uses in groups.values():
            if _is_companion(program, uses[0].package, {use.location.path for use in uses}):
                yield from (self.exempt(Spared.COMPANION, use.location) for use in uses)
            else:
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
            message += f"; it comes in through `{requirer.spelling}`"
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
    paths = program.project.paths_with(f"import:{name}")
    for path in () if not paths or _is_declared_for_all(program, name) else paths:
        module = program.project.module(path)
        if module and is_shipped(program, module) and (manifest := _main_list(program, path)):
            uses += _uses_in(program, module, name, manifest)
    return tuple(uses)


def _is_declared_for_all(program: Program, name: str) -> bool:
    """Settled without reading a module, so that an edit of one does not raise the question anew."""
    top_level, everywhere = program.libraries.find(name), _declared_at_root(program)
    # A namespace says nothing of which package an import is from.
    package = program.libraries.distribution(name) if top_level and top_level.source else None
    return normalised(name) in everywhere or (package is not None and package.name in everywhere)


@query(on_cycle=frozenset())
def _declared_at_root(program: Program) -> frozenset[str]:
    lists = (manifest for manifest in declarations(program) if "/" not in manifest.path)
    return own_names(program).union(*(by_name(manifest.requirements) for manifest in lists))


def _uses_in(program: Program, module: Module, name: str, manifest: Declaration) -> Iterator[_Use]:
    if normalised(name) in declared_for(program, module.path):
        return
    imports = [
        (scope, number, value)
        for scope, number, value in _imports_naming(module, name)
        if not value.level and value.module.partition(".")[0] == name
    ]
    statements = set()
    for scope, number, value in imports:
        package = _undeclared_package(program, module, value)
        statement = scope.body.statements[scope.statement_of(number)]
        if package is None or (package.name, statement.line) in statements:
            continue
        statements.add((package.name, statement.line))
        reason = None
        # A module's other imports of a package run only once a probe for it has worked.
        probes = (_is_probe(program, inner, other) for inner, _, other in imports)
        if _is_covered(program, module, name, package):
            reason = Spared.COVERED
        elif _is_asked_for(program, module, package):
            reason = Spared.EXTRA
        elif any(probes) or _is_guarded(program, scope, value):
            reason = Spared.GUARDED
        elif _is_optional(program, module):
            reason = Spared.OPTIONAL
        yield _Use(package, manifest.path, value.module, scope.head(statement), reason)


def _imports_naming(module: Module, name: str) -> Iterator[tuple[Scope, v.Id, v.Imported]]:
    for scope in module.scopes_with(f"import:{name}"):
        for number, value in scope.each(scope.body.imports, v.Imported):
            if name == value.name or name in value.module.split("."):
                yield scope, number, value


def _undeclared_package(program: Program, module: Module, value: v.Imported) -> Distribution | None:
    found, _ = follow(program, module, 0, value.module)
    if found is None or found.in_project or found.is_stdlib:
        return None
    package = program.libraries.distribution(f"{value.module}.{value.name}".rstrip("."))
    is_named = package and package.name in {
        *declared_for(program, module.path),
        *own_names(program),
    }
    return None if is_named else package


def _is_covered(program: Program, module: Module, name: str, package: Distribution) -> bool:
    """Whether a declared package is another build of it, has it as a part, or only bundles it."""
    declared, installed = declared_for(program, module.path), program.libraries.distributions()
    table, top_level = program.knowledge.load(Distributions), program.libraries.find(name)
    # A namespace says nothing of which code is in it.
    builds = table.providers.get(name, []) if top_level and top_level.source else []
    if any(other in declared for other in (*builds, *table.part_of.get(package.name, ()))):
        return True
    # `flask-babel` wraps `babel`, and `azure-core` is the base of each `azure-` package.
    family = package.name.removesuffix("core") if package.name.endswith("-core") else None
    wrappers = [
        requirement
        for key, requirement in declared.items()
        if requirement.kind == "main"
        and (key.endswith("-" + package.name) or (family and key.startswith(family)))
    ]
    bundles = (
        one for key, one in declared.items() if key in installed and not installed[key].modules
    )
    return package.name in required_by(program, (*wrappers, *bundles))


def _is_asked_for(program: Program, module: Module, package: Distribution) -> bool:
    """Whether a list asks for an extra that brings it, as `celery[redis]` does."""
    lists = declarations_for(program, module.path)
    return any(
        package.name in required_by(program, [requirement])
        and package.name not in required_by(program, [replace(requirement, extras=())])
        for manifest in lists
        for requirement in manifest.requirements
        if requirement.extras and requirement.kind != "dev"
    )


def _is_companion(program: Program, package: Distribution, paths: set[str]) -> bool:
    """Whether a little-known package is only ever imported beside a declared one that needs it."""
    declared, project = declared_for(program, min(paths)), program.project
    return package.name not in popular_packages(program) and any(
        paths <= {path for top in host.modules for path in project.paths_with("import:" + top)}
        for name, host in program.libraries.distributions().items()
        if name in declared and declared[name].kind != "dev"
        if any(need.name == package.name and not need.for_extra for need in host.requires)
    )


def _main_list(program: Program, path: str) -> Declaration | None:
    """The nearest list that a file's imports belong in, if all its lists could be read."""
    lists = [one for one in declarations_for(program, path) if is_inside(path, one.folder)]
    if lists and lists[0].path == path:
        return lists[0]
    if not all(one.is_complete for one in lists):
        return None
    # `requirements-gpu.txt` only adds to the plain list beside it.
    plain = tuple(
        one.path.removesuffix(".txt")
        for one in lists
        if one.path.endswith("requirements.txt")
        and any(requirement.kind == "main" for requirement in one.requirements)
    )
    for one in lists:
        if one.path.startswith(plain) and one.path.removesuffix(".txt") not in plain:
            continue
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
        or conditions.may_not_run_here(program, scope, value)
        or any(
            asked_about(program, inner, test)
            for inner, test, _ in conditions.tests_around(scope, value)
        )
    )


@query(on_cycle=False)
def _is_optional(program: Program, module: Module) -> bool:
    """Whether shipped code imports a module, and only ever under a guard."""
    name = module.name.rpartition(".")[2]
    imports = [
        (scope, value)
        for path in program.project.paths_with(f"import:{name}")
        if (importer := program.project.module(path)) and not importer.is_test
        for scope, _, value in _imports_naming(importer, name)
        if f"{absolute_name(importer, value)}.{value.name}.".startswith(f"{module.name}.")
        and not conditions.is_for_type_checkers(scope, value)
    ]
    # One that nothing surrounds is quick to judge, and mostly settles it.
    imports.sort(key=lambda found: (found[0].parent is not None, bool(found[1].context)))
    return bool(imports) and all(_is_guarded(program, scope, value) for scope, value in imports)
