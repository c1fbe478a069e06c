"""An ORM field, lookup or relation that a string or a keyword names, and the model lacks."""

from collections.abc import Iterable

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.frameworks.schema import orms
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.wiring._reporting import reported


class UnknownField(ProgramRule):
    name = "unknown-field"
    family = "wiring"
    level = Level.ERROR

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        for orm in orms(program):
            yield from reported(self, program, orm.check_fields(program, module))

    def check_project(self, program: Program) -> Iterable[Finding | Exemption]:
        for orm in orms(program):
            yield from reported(self, program, orm.check_models(program))
