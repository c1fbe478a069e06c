"""Text from outside that becomes part of a shell command."""

from collections.abc import Iterator

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.security._injection import exemptions, injection_finding
from smellscan.rules.security._taint import tables
from smellscan.rules.security._taint.injections import injections, spared_flows
from smellscan.rules.security._taint.search import Flow


class StringBuiltCommand(ProgramRule):
    """See rules/security/string-built-command.md."""

    name = "string-built-command"
    family = "security"
    level = Level.ERROR
    tags = ("CWE-78", "external/cwe/cwe-078")
    security_severity = 9.8
    tables = (tables.Flow, tables.Shell)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        yield from exemptions(self, spared_flows(program, tables.Shell, module))
        for injection in injections(program, tables.Shell, module):
            yield injection_finding(self, injection, "a shell command", _help(injection.flows[0]))


def _help(flow: Flow) -> str:
    splice = flow.splice
    if splice is None:
        return "let the request choose among fixed commands"
    quoted = f"`shlex.quote({splice.scope.path(splice.piece) or '...'})`"
    if splice.quote:
        quoted += ", without the quotes that are around it now"
    return f"pass an argument list that no shell reads, or splice {quoted}"
