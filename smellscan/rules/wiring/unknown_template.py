"""A template, a tag library or a variable that is named and is not there."""

from collections.abc import Iterable

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.frameworks.templates.context import check_context
from smellscan.frameworks.templates.names import check_references, check_render
from smellscan.frameworks.templates.renders import renders_in
from smellscan.frameworks.templates.tag_libraries import check_words
from smellscan.frameworks.templates.uses import SUFFIXES
from smellscan.program.program import Program
from smellscan.program.store.scope import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.wiring._reporting import reported


class UnknownTemplate(ProgramRule):
    name = "unknown-template"
    family = "wiring"
    level = Level.ERROR
    suffixes = SUFFIXES

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        for render in renders_in(program, module):
            yield from reported(self, program, check_render(program, render))
            yield from reported(self, program, check_context(program, render))

    def check_file(self, path: str, program: Program) -> Iterable[Finding | Exemption]:
        yield from reported(self, program, check_references(program, path))
        yield from reported(self, program, check_words(program, path))
