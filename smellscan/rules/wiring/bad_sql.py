"""SQL that names what the project's schema lacks, or that does not fit the values it is given."""

from collections.abc import Iterable

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.dataflow.sinks import Sql
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.wiring._reporting import reported


class BadSql(ProgramRule):
    name = "bad-sql"
    family = "wiring"
    level = Level.ERROR
    suffixes = (".sql",)
    tables = (Sql,)

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        if program.project.paths_with("sql:*"):
            from smellscan.frameworks.sql.verdicts import module_verdicts

            yield from reported(self, program, module_verdicts(program, module))

    def check_file(self, path: str, program: Program) -> Iterable[Finding | Exemption]:
        from smellscan.frameworks.sql.verdicts import file_verdicts

        return reported(self, program, file_verdicts(program, path))
