"""Migrations that cannot be run to one end, or that leave out what a model declares."""

from collections.abc import Iterable

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.frameworks.migrations import graph_faults
from smellscan.frameworks.schema import orms
from smellscan.frameworks.wiring import Miswiring
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.rules.base import ProgramRule
from smellscan.rules.wiring._reporting import reported


class BrokenMigration(ProgramRule):
    name = "broken-migration"
    family = "wiring"
    level = Level.ERROR
    reports_generated = True

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        """An editor shows this before the project is checked."""
        faults = graph_faults(program) if module.role is Role.MIGRATION else ()
        own = (fault for fault in faults if fault.location.path == module.path)
        return reported(self, program, (fault for fault in own if isinstance(fault, Miswiring)))

    def check_project(self, program: Program) -> Iterable[Finding | Exemption]:
        yield from reported(self, program, graph_faults(program))
        if any(orms(program)):
            from smellscan.frameworks.unmigrated import unmigrated

            yield from reported(self, program, unmigrated(program))
