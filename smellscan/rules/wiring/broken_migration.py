"""Migrations that cannot be run to one end, or that leave out what a model declares."""

from collections.abc import Iterable

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.frameworks.migrations import graph_faults, migrators
from smellscan.frameworks.unmigrated import unmigrated
from smellscan.program.program import Program
from smellscan.rules.base import ProgramRule
from smellscan.rules.wiring._reporting import reported


class BrokenMigration(ProgramRule):
    name = "broken-migration"
    family = "wiring"
    level = Level.ERROR

    def check_project(self, program: Program) -> Iterable[Finding | Exemption]:
        for migrator in migrators(program):
            for history in migrator.histories(program):
                yield from reported(self, program, graph_faults(history))
        yield from reported(self, program, unmigrated(program))
