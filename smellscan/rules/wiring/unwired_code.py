"""Code that nothing but tests can reach."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.wording import counted
from smellscan.frameworks.audience import is_library
from smellscan.frameworks.entry_points import entry_point
from smellscan.frameworks.listed import EntryPoints
from smellscan.frameworks.routing import web_frameworks
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.wiring._unwired import definitions, modules
from smellscan.rules.wiring._unwired.reasons import Spared
from smellscan.rules.wiring._unwired.users import (
    members,
    modules_with,
    outside_importers,
)
from smellscan.rules.wording import listed, named

_TWIN_STATEMENTS = 3
# Shares of `min-statements`. A method is the likeliest to be kept for a whole interface's sake.
_MODULE_SHARE = _TESTED_SHARE = 2 / 3
_METHOD_SHARE = 2
# In a module that is loaded in another way, we cannot tell which names its loader asks for.
_OPEN_TO_SEARCH = (Spared.ENTRY_POINT, Spared.PUBLIC, Spared.CONVENTION, Spared.STRING)


class UnwiredOptions(RuleOptions, frozen=True):
    """The size from which an island is worth a finding."""

    min_statements: Annotated[int, Meta(ge=1)] = 15


class UnwiredCode(ProgramRule):
    """Reports the head of each island: what nothing names, with all that only it leads to."""

    name = "unwired-code"
    family = "wiring"
    level = Level.NOTE
    level_when_added = Level.WARNING
    options_type = UnwiredOptions
    options: UnwiredOptions
    tables = (EntryPoints,)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        if not modules.is_product(program, module):
            return
        if modules.is_unimported(program, module):
            if any(  # then the package is judged as a whole
                modules.is_unimported(program, package)
                and modules.way_in(program, package) in (None, Spared.TEST_SUPPORT)
                for package in modules.packages_above(program, module)
            ):
                return
            yield from self._check_module(program, module)
            if modules.way_in(program, module) not in _OPEN_TO_SEARCH:
                return
        inner = [*self._check_routers(program, module), *self._check_definitions(program, module)]
        is_found = any(isinstance(verdict, Finding) for verdict in inner)
        if not (is_found and modules.is_dead(program, module)):
            yield from inner

    def _check_module(self, program: Program, module: Module) -> Iterator[Finding | Exemption]:
        heads = [child for member in members(program, module) for child in _defined_in(member)]
        if not heads:
            return
        place = (heads[0] if heads[0].module is module else module.scope).name_location
        if reason := modules.way_in(program, module):
            yield self.exempt(reason, place)
            return
        routers = list(_routers(program, module))
        entries = (entry_point(program, head) for head in heads if head.header.decorators)
        registered = [entry.scope for entry in entries if entry]
        if routers:
            place = routers[0][1]
        elif registered and registered[0].module is module:
            place = registered[0].name_location
        island = modules.island_of(program, module)
        size = _size(member.scope for member in island)
        if size < self.options.min_statements * _MODULE_SHARE and not registered:
            yield self.exempt(Spared.SMALL, place)
            return
        tests = list(dict.fromkeys(outside_importers(program, module, tests=True)))
        kind = "package" if module.is_package else "module"
        name = module.path if module.name == "__init__" else module.name
        message = f"{'Only tests import' if tests else 'Nothing imports'} the {kind} `{name}`"
        if routers:
            message += ", so its routes are never served"
        elif registered:
            message += f", so {named(registered[0])} is never registered"
        yield self.finding(
            message,
            place,
            evidence=_evidence([member.name for member in island[1:]], size, tests),
            help=_advice("import it where it is meant to take effect", tests),
            subject="module",
        )

    def _check_routers(self, program: Program, module: Module) -> Iterator[Finding | Exemption]:
        for name, place in _routers(program, module):
            if definitions.is_handed_over(program, module, name):
                continue
            if any(modules_with(program, "text:" + name)):
                yield self.exempt(Spared.STRING, place)
            elif is_library(program, module):
                yield self.exempt(Spared.PUBLIC, place)
            elif reason := modules.loader_of(program, module):
                yield self.exempt(reason, place)
            else:
                yield self.finding(
                    f"No application includes `{name}`, so its routes are never served",
                    place,
                    help="include it in the application, or delete it with its routes",
                    subject=name,
                )

    def _check_definitions(self, program: Program, module: Module) -> Iterator[Finding | Exemption]:
        reported: list[Scope] = []
        heads = sorted(definitions.unnamed(program, module), key=lambda head: bool(head.owner))
        for head in heads:
            if head.owner in reported:
                continue
            if definitions.is_registered(program, head):
                yield self.exempt(Spared.REGISTERED, head.name_location)
                continue
            island = definitions.island_of(program, head)
            size, tests = _size(island), definitions.tests_of(program, head)
            twin = definitions.twin_of(program, head) if size >= _TWIN_STATEMENTS else None
            share = (_METHOD_SHARE if head.owner else 1) * (_TESTED_SHARE if tests else 1)
            least = self.options.min_statements * share
            is_small = size < least and not (twin and not head.owner)
            reason = Spared.SMALL if is_small else definitions.way_in(program, head)
            if reason := reason or (Spared.SMALL if all(map(_only_declares, island)) else None):
                yield self.exempt(reason, head.name_location)
                continue
            reported += island
            files = [test for test, _ in tests]
            evidence = _evidence([member.qualname for member in island[1:]], size, files)
            if twin:
                likeness = f"{named(twin)} is much alike, and is used"
                evidence.append(Evidence(likeness, twin.name_location))
            yield self.finding(
                f"{'Only tests use' if tests else 'Nothing uses'} {named(head)}",
                head.name_location,
                evidence=evidence,
                help=_advice("use it where it is meant to take effect", files),
                subject=head.qualname,
            )


def _only_declares(scope: Scope) -> bool:
    """A class without methods has nothing to run, and often mirrors a protocol or a schema."""
    return all(inner.kind == "class" for inner in scope.walk())


def _defined_in(module: Module) -> list[Scope]:
    return [child for child in module.scope.children if child.kind != "lambda"]


def _routers(program: Program, module: Module) -> Iterator[tuple[str, Location]]:
    """The top-level variables that hold a group of routes."""
    for framework in web_frameworks(program):
        for bound in framework.route_groups(program, module):
            yield bound.name, module.scope.head(bound)


def _size(island: Iterable[Scope]) -> int:
    """In statements, imports aside."""
    scopes = dict.fromkeys(scope for member in island for scope in member.walk())
    return sum(it.kind != "import" for scope in scopes for it in scope.body.statements)


def _evidence(others: Sequence[str], size: int, tests: Sequence[Module]) -> list[Evidence]:
    company = f"with {listed(others)}, which nothing in use leads to, " if others else ""
    evidence = [Evidence(f"{company}it has {counted(size, 'statement')}")]
    if tests:
        paths = sorted(test.path for test in tests)
        evidence.append(Evidence(f"the tests are in {listed(paths)}"))
    return evidence


def _advice(wiring: str, tests: Sequence[Module]) -> str:
    return f"{wiring}, or delete it{' with its tests' if tests else ''}"
