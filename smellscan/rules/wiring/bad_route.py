"""A route that cannot work as it is declared."""

from collections.abc import Iterable

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.frameworks.routing import web_frameworks
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.wiring._reporting import reported


class BadRoute(ProgramRule):
    name = "bad-route"
    family = "wiring"
    level = Level.ERROR

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        for framework in web_frameworks(program):
            yield from reported(self, program, framework.check_routes(program, module))
