"""A template, a tag library or a variable that is named and is not there."""

from collections.abc import Iterable

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.frameworks.wiring import TEMPLATE_SUFFIXES, may_have_templates
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.wiring._reporting import reported


class UnknownTemplate(ProgramRule):
    name = "unknown-template"
    family = "wiring"
    level = Level.ERROR
    suffixes = TEMPLATE_SUFFIXES

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        if not _has_engine(program):
            return
        from smellscan.frameworks.templates import context, names, renders

        for render in renders.renders_in(program, module):
            yield from reported(self, program, names.check_render(program, render))
            yield from reported(self, program, context.check_context(program, render))

    def check_file(self, path: str, program: Program) -> Iterable[Finding | Exemption]:
        if not _has_engine(program):
            return
        from smellscan.frameworks.templates import names, tag_libraries

        yield from reported(self, program, names.check_references(program, path))
        yield from reported(self, program, tag_libraries.check_words(program, path))


def _has_engine(program: Program) -> bool:
    if not may_have_templates(program):
        return False
    from smellscan.frameworks.templates.engines import engines

    return bool(engines(program))
