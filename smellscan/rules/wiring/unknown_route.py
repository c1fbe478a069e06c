"""A route that is asked for by a name, or with arguments, that no route has."""

from collections.abc import Iterable

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.frameworks.routing import web_frameworks
from smellscan.frameworks.wiring import TEMPLATE_SUFFIXES, Miswiring, may_have_templates
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.wiring._reporting import reported


class UnknownRoute(ProgramRule):
    name = "unknown-route"
    family = "wiring"
    level = Level.ERROR
    suffixes = TEMPLATE_SUFFIXES

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        for framework in web_frameworks(program):
            yield from reported(self, program, framework.check_lookups(program, module))

    def check_file(self, path: str, program: Program) -> Iterable[Finding | Exemption]:
        if not may_have_templates(program):
            return
        from smellscan.frameworks.templates.callers import is_rendered
        from smellscan.frameworks.templates.uses import route_uses

        frameworks = list(web_frameworks(program))
        for use in route_uses(program, path):
            asked = [it.check_use(program, use) for it in frameworks if it.resolves(program, use)]
            # Any of them may render the template, so the mildest verdict stands.
            verdicts = sorted(filter(None, asked), key=lambda it: isinstance(it, Miswiring))
            if verdicts and len(verdicts) == len(asked) and is_rendered(program, path):
                yield from reported(self, program, verdicts[:1])
