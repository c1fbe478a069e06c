"""Text from outside that becomes part of a SQL statement."""

import re
from collections.abc import Iterator

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.core.repair import Repair
from smellscan.dataflow.sinks import Sql
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.security._binding import binding_repair, bound_form, placeholder_style
from smellscan.rules.security._injection import exemptions, injection_finding
from smellscan.rules.security._taint import tables
from smellscan.rules.security._taint.injections import injections, spared_flows
from smellscan.rules.security._taint.search import Flow


class StringBuiltSql(ProgramRule):
    """See rules/security/string-built-sql.md."""

    name = "string-built-sql"
    family = "security"
    level = Level.ERROR
    tags = ("CWE-89", "external/cwe/cwe-089")
    security_severity = 8.8
    tables = (tables.Flow, Sql)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        yield from exemptions(self, spared_flows(program, Sql, module))
        for injection in injections(program, Sql, module):
            first = injection.flows[0]
            advice = _help(first, placeholder_style(program, first))
            repair = _repair(program, [first, *injection.repeats])
            yield injection_finding(self, injection, "SQL", advice, repair)


def _repair(program: Program, flows: list[Flow]) -> Repair | None:
    """One repair for all the expressions that can be mended."""
    found = (binding_repair(program, flow, placeholder_style(program, flow)) for flow in flows)
    repairs = list(filter(None, found))
    edits = tuple(edit for repair in repairs for edit in repair.edits)
    return Repair(repairs[0].title, edits) if repairs else None


def _help(flow: Flow, style: str) -> str:
    splice = flow.splice
    if splice is None:
        return "let the request choose among fixed statements, and bind its values"
    if not splice.is_value:
        name = splice.scope.path(splice.piece) or "name"
        return (
            "a name or a clause cannot be bound, so check it against an allow-list first: "
            f"`if {name} not in ALLOWED: raise ValueError({name})`"
        )
    if flow.sink.scope.last_name(flow.sink.id) == "copy_expert":
        value = splice.scope.path(splice.piece) or "value"
        return (
            "`copy_expert` takes no parameters, so let the driver quote the value: "
            f'`cursor.mogrify("... %s ...", [{value}])`'
        )
    if re.search(r"(?i)\bin\s*\(['\" ]*$", splice.before):
        if style == "$1":
            return 'bind the list as one array: `fetch("... = ANY($1)", values)`'
        if style in ("", "?", "%s"):
            marks = f'", ".join(["{style or "?"}"] * len(values))'
            return f"splice only the placeholders, `{marks}`, and pass the values as parameters"
    note = "" if style else ", with your driver's placeholder"
    return f"bind it as a parameter{note}: `{bound_form(flow, splice, style)}`"
