"""Imports whose use cannot be checked. The engine adds skipped files and stopped rules."""

from collections.abc import Iterable, Iterator

from smellscan.absence.missing_imports import is_import_excused, is_left_to_notice, missing_imports
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.environment.manifests.model import Requirement
from smellscan.environment.model import BrokenPin
from smellscan.environment.pins import Wanted, wanted_in
from smellscan.facts import values as v
from smellscan.program.calls.graphs import importing_scopes
from smellscan.program.dependencies import (
    Damage,
    Distributions,
    could_be_imported_as,
    damage_around,
    damaged_lists,
    declarations,
    is_shipped,
    might_provide,
    own_names,
    required_by,
    script_declaration,
)
from smellscan.program.names.imports import broken_pin, follow
from smellscan.program.program import Program
from smellscan.program.store.layout import is_inside
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.base import ProgramRule

_OR_CHOOSE = "or choose another environment with --python"
_INSTALL = f"install the project's dependencies, {_OR_CHOOSE}"
_SYNC = f"install the versions that the project asks for, {_OR_CHOOSE}"
_NAME_ONE = "no project environment was found: activate it, or name it with --python"


class UncheckedCode(ProgramRule):
    """One finding an import. The engine joins those with one help, and makes notes notices."""

    name = "unchecked-code"
    family = "meta"
    level = Level.WARNING
    tables = (Distributions,)

    def check(self, module: Module, program: Program) -> Iterable[Finding]:
        for scope in importing_scopes(module):
            for number, value in scope.each(scope.body.imports, v.Imported):
                if value.level:
                    continue
                found, missing = follow(program, module, 0, value.module)
                is_namespace = found and not (found.source_path or found.stub_path)
                if found and (found.in_project or found.is_stdlib or not is_namespace):
                    continue
                place = scope.head(scope.body.statements[scope.statement_of(number)])
                if missing:
                    yield from self._absent(program, scope, value, place)
                elif pin := broken_pin(program, module, f"{value.module}.{value.name}".rstrip(".")):
                    yield from self._forbidden(program, module, pin, place)

    def check_project(self, program: Program) -> Iterable[Finding]:
        """A package that no file imports is still reached through others, as botocore is."""
        for damage in damaged_lists(program):
            # Further down it may be a template or a test's sample, until an import rests on it.
            level = Level.NOTE if "/" in damage.path else Level.WARNING
            yield self._damaged(damage, Location(damage.path, 1, 1, 1, 1), level)
        for pin in program.libraries.broken_pins:
            wanted = _by_folder(program).get(pin.folder) if not pin.folder else None
            for requirement in _stating(pin, wanted) if wanted else ():
                yield self._wrong_version(program, requirement, requirement.location, Level.NOTE)

    def _damaged(self, damage: Damage, place: Location, level: Level) -> Finding:
        return self.finding(
            f"`{damage.path}` cannot be read, so what it declares is not checked: {damage.cause}",
            place,
            level=level,
            help=f"mend `{damage.path}`",
            subject=damage.path,
        )

    def _forbidden(
        self, program: Program, module: Module, pin: BrokenPin, place: Location
    ) -> Iterator[Finding]:
        for requirement in _stating(pin, _wanted_for(program, module))[:1]:
            level = Level.WARNING if is_shipped(program, module) else Level.NOTE
            yield self._wrong_version(program, requirement, place, level)

    def _wrong_version(
        self, program: Program, requirement: Requirement, place: Location, level: Level
    ) -> Finding:
        version = program.libraries.distributions()[requirement.name].version
        return self.finding(
            f"`{requirement.name}` {version} is installed but the project asks for"
            f" `{requirement.specifier}`, so its use is not checked",
            place,
            level=level,
            evidence=[Evidence(f"`{requirement.name}` is pinned here", requirement.location)],
            help=_SYNC,
            subject=requirement.name,
        )

    def _absent(
        self, program: Program, scope: Scope, value: v.Imported, place: Location
    ) -> Iterator[Finding]:
        module, top = scope.module, value.module.partition(".")[0]
        damaged = damage_around(program, module.path)
        for damage in damaged:
            level = Level.WARNING if is_shipped(program, module) else Level.NOTE
            yield self._damaged(damage, place, level)
        wanted = _wanted_for(program, module)
        name, advice, evidence = top, _INSTALL, []
        is_required: bool | None = None  # None leaves it to the import's excuses, which are costly
        if source := _source(program, wanted.required, top):
            name, requirement = source
            is_required = name == requirement.name or None
            evidence = [Evidence(f"`{requirement.name}` is required here", requirement.location)]
        elif source := _source(program, wanted.optional, top):
            name, is_required = source[0], False
        elif any(missing.value is value for missing in missing_imports(program, module)):
            if not is_left_to_notice(program, top) or not _is_whole_package(program, module, value):
                return  # `unknown-module` judges it
            advice = _NAME_ONE
        elif (
            damaged
            or _is_for_elsewhere(program, top)
            or not might_provide(program, top, module.path)
        ):
            return
        else:  # only a lock file, or a guess at what an absent package brings, accounts for it
            absent = list(_not_installed(program, wanted.required).values())[:1]
            is_required = None if absent else False
            evidence = [
                Evidence(f"an absent package such as `{host.name}` may bring it", host.location)
                for host in absent
            ]
        if not is_shipped(program, module):
            is_required = False
        elif is_required is None:
            is_required = not is_import_excused(program, scope, value)
        yield self.finding(
            f"`{name}` is not installed, so its use is not checked",
            place,
            level=Level.WARNING if is_required else Level.NOTE,
            evidence=evidence,
            help=advice,
            subject=name,
        )


@query(on_cycle={})
def _by_folder(program: Program) -> dict[str, Wanted]:
    return dict(wanted_in(declarations(program), program.libraries.environment))


def _wanted_for(program: Program, module: Module) -> Wanted:
    """What the lists above a file ask for. A script's own list is for another environment."""
    lists = _by_folder(program)
    above = [lists[folder] for folder in lists if is_inside(module.path, folder)]
    script = script_declaration(program, module.path)
    inline = script.requirements if script else ()
    return Wanted(
        [requirement for wanted in above for requirement in wanted.required],
        [*inline, *(requirement for wanted in above for requirement in wanted.optional)],
    )


def _stating(pin: BrokenPin, wanted: Wanted) -> list[Requirement]:
    return [
        requirement
        for requirement in (*wanted.required, *wanted.optional)
        if (requirement.name, requirement.specifier) == (pin.package, pin.specifier)
    ]


def _not_installed(program: Program, requirements: list[Requirement]) -> dict[str, Requirement]:
    """The absent packages of a list, then those that it brings, each with the line that asks."""
    here = {*program.libraries.distributions(), *own_names(program)}
    named = {requirement.name: requirement for requirement in requirements}
    absent = {name: requirement for name, requirement in named.items() if name not in here}
    # An installed package's own needs may be for other platforms, so they are not counted.
    brought = required_by(program, absent.values())
    return absent | {name: brought[name] for name in brought if name not in here | named.keys()}


def _source(
    program: Program, requirements: list[Requirement], top: str
) -> tuple[str, Requirement] | None:
    absent = _not_installed(program, requirements)
    names = (name for name in absent if could_be_imported_as(program, name, top))
    return next(((name, absent[name]) for name in sorted(names, key=len)), None)


def _is_whole_package(program: Program, module: Module, value: v.Imported) -> bool:
    return follow(program, module, 0, value.module)[0] is None


def _is_for_elsewhere(program: Program, top: str) -> bool:
    """Whether a list names it, though none that applies to this file and this environment."""
    return any(
        could_be_imported_as(program, requirement.name, top)
        for declaration in declarations(program)
        for requirement in declaration.requirements
    )
