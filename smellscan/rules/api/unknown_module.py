"""An import that resolves nowhere."""

from collections.abc import Iterable

from smellscan.absence.absent_packages import (
    is_optional_by_design,
    is_side_door,
    is_tried,
    start_of,
)
from smellscan.absence.futile import ALWAYS_FAILS
from smellscan.absence.hosts import HostsTable, host_of
from smellscan.absence.missing_imports import (
    Absent,
    MissingImport,
    imports_of_package,
    is_import_excused,
    is_left_to_notice,
    missing_imports,
    unresolved_imports,
)
from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.repair import Repair, Replace
from smellscan.core.spelling import suggest
from smellscan.environment.distributions import normalised
from smellscan.environment.stdlib import lifetime
from smellscan.program.dependencies import Distributions, has_unknown_needs
from smellscan.program.names.imports import absolute_name, entries, follow
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.rules.base import Change, ChangeRule, ProgramRule
from smellscan.rules.evidence import handler_evidence, provider

_NO_GUESSING = (
    "do not install a package by a guessed name, since anyone can register one: check that it is"
    " the project you mean, then declare it"
)


class UnknownModule(ProgramRule, ChangeRule):
    name = "unknown-module"
    family = "api"
    level = Level.ERROR
    tolerates_drift = False  # it is about the release itself
    tables = (Distributions, HostsTable)

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        for missing, excuse in unresolved_imports(program, module):
            if excuse:
                yield self.exempt(excuse, _location(missing))
            elif not missing.package:
                yield self._missing_submodule(program, missing)
            elif not is_left_to_notice(program, missing.package):
                yield from self._absent_package(program, missing)

    def compare(self, change: Change) -> Iterable[Finding]:
        program = change.after
        for path in change.paths:
            module = program.project.module(path) if path.endswith((".py", ".ipynb")) else None
            for missing in missing_imports(program, module) if module else ():
                package = missing.package
                if not package or is_left_to_notice(program, package):
                    continue
                if next(imports_of_package(change.before, package), None) is None:
                    step = Evidence("this change is the first to import it")
                    yield self._package_finding(program, missing, Level.ERROR, [step])

    def _absent_package(
        self, program: Program, missing: MissingImport
    ) -> Iterable[Finding | Exemption]:
        if lifetime(missing.package):
            yield self._package_finding(program, missing, Level.ERROR, [])
            return
        chain = start_of(program, missing)
        every = list(imports_of_package(program, missing.package))
        is_optional = is_optional_by_design(program, every or [missing])
        if chain and not (is_optional and is_side_door(chain[0], program)):
            names = " imports ".join(f"`{one.name}`" for one in chain)
            steps = [Evidence(f"this always runs: {names}")] if len(chain) > 1 else []
            level = Level.ERROR
            if has_unknown_needs(program, missing.scope.module.path):
                level = Level.WARNING
                steps.append(Evidence("a declared package that is not installed may bring it in"))
            elif host := host_of(program, chain[0], missing.scope.module.path):
                level = Level.WARNING
                steps.append(Evidence(f"`{host}`, which loads this plug-in, may bring it in"))
            elif is_side_door(chain[0], program) and is_tried(program, chain[0]):
                level = Level.WARNING
                steps.append(Evidence(f"`{chain[0].name}` is itself imported as optional"))
            yield self._package_finding(program, missing, level, steps)
            return
        if is_optional:
            yield self.exempt(Absent.OPTIONAL, _location(missing))
        elif every[:1] == [missing] and not any(start_of(program, one) for one in every):
            others = [Evidence("also imported here", _location(one)) for one in every[1:4]]
            yield self._package_finding(program, missing, Level.WARNING, others)

    def _package_finding(
        self, program: Program, missing: MissingImport, level: Level, steps: list[Evidence]
    ) -> Finding:
        package = missing.package
        message = f"no module `{package}` is installed, declared or in the project"
        help_text = _package_help(program, package)
        if span := lifetime(package):
            first, last = span
            message = f"{provider(program, 'sys')} has no module `{package}`"
            is_removed = last is not None and last < program.libraries.environment.version
            help_text = (
                "it was last in Python {}.{}".format(*last)
                if last and is_removed
                else "it is new in Python {}.{}".format(*first)
            )
        return self.finding(
            message,
            _location(missing),
            level=level,
            evidence=[*steps, *handler_evidence(program, missing.scope, missing.value)],
            help=help_text,
            reproduce=f"import {package}",
            subject=package,
        )

    def _missing_submodule(self, program: Program, missing: MissingImport) -> Finding:
        parent, value = missing.parent, missing.value
        assert parent is not None
        dotted = ".".join(filter(None, (parent.name, missing.name)))
        owner = "the project" if parent.in_project else provider(program, parent.name)
        steps = []
        if value.level:
            written = "." * value.level + value.module
            steps = [
                Evidence(f"here `{written}` means `{absolute_name(missing.scope.module, value)}`")
            ]
        is_handled = is_import_excused(program, missing.scope, value)
        steps += [ALWAYS_FAILS] * is_handled
        location, better = _location(missing), _better_path(program, missing)
        alike = suggest(missing.name, entries(program, parent)).candidates
        hint = better or "` or `".join(f"{parent.name}.{name}".lstrip(".") for name in alike)
        can_rewrite = (
            better
            and value.name
            and location.end_column - location.column == len("." * value.level + value.module)
        )
        return self.finding(
            f"{owner} has no module `{dotted}`",
            location,
            level=Level.WARNING if is_handled else None,
            evidence=[*steps, *handler_evidence(program, missing.scope, value)],
            help=f"did you mean `{hint}`?" if hint else "",
            reproduce="" if parent.in_project else f"import {dotted}",
            repair=Repair(f"Import from `{better}`", (Replace(location, better),))
            if can_rewrite
            else None,
            subject=missing.name,
        )


def _location(missing: MissingImport) -> Location:
    """The module's path as written, or else the statement's first line."""
    scope, value = missing.scope, missing.value
    statement = scope.body.statements[scope.statement_of(missing.id)]
    line = statement.line if value.name else value.line
    written = "." * value.level + value.module
    text = scope.module.lines[line - 1]
    start = text.find(written, text.find("from", statement.col) + 4 if value.name else value.col)
    if start < 0:
        return scope.head(statement)
    return Location(scope.module.path, line, start + 1, line, start + 1 + len(written))


def _better_path(program: Program, missing: MissingImport) -> str:
    """The same path with another number of dots, else moved deeper, else with a slip mended."""
    importer, value, parent = missing.scope.module, missing.value, missing.parent
    assert parent is not None
    candidates = [(level, value.module) for level in (value.level + 1, value.level - 1)] * bool(
        value.level
    )
    siblings = entries(program, parent)
    parts = value.module.split(".")
    at = parts.index(missing.name)
    for names in (
        *([one, missing.name] for one in siblings if not one.startswith("_")),
        [suggest(missing.name, siblings).fix or missing.name],
    ):
        candidates.append((value.level, ".".join([*parts[:at], *names, *parts[at + 1 :]])))
    for level, dotted in candidates:
        if not follow(program, importer, level, dotted)[1]:
            return "." * level + dotted
    return ""


def _package_help(program: Program, package: str) -> str:
    installed = program.libraries.distributions().get(normalised(package))
    modules = [one for one in installed.modules if not one.startswith("_")] if installed else []
    if modules:
        return f"the installed package {package} is imported as `{modules[0]}`"
    known = program.knowledge.load(Distributions).providers.get(package)
    if known:
        return f"it comes from the package {known[0]}: declare and install that"
    for folder in program.project.layout.anywhere(package)[:1]:
        if not program.libraries.environment.serves(f"{folder}/{package}"):
            return f"`{folder}/{package}` is another project's: declare that as a dependency"
        return f"the project has `{folder}/{package}`: import it through its package"
    match = program.libraries.nearest_name(package, cutoff=0.85)
    return f"did you mean `{match}`? If not, {_NO_GUESSING}" if match else _NO_GUESSING
